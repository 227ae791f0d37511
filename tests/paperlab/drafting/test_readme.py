"""A repository with no plan: what is drafted from its README, and what else is on offer."""

import pytest

from paperlab.drafting.draft import draft
from paperlab.drafting.plan.reader import read_plan
from paperlab.drafting.undrafted import find_undrafted
from paperlab.sources.texts import Texts

TABLE = "| Net | Accuracy |\n|---|---|\n| MLP | 68.5 |\n"


def drafted(folder, readme, files=()):
    for name, text in {
        "README.md": readme,
        **dict.fromkeys(files, ""),
        **(files if isinstance(files, dict) else {}),
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return draft(read_plan(folder))


@pytest.mark.parametrize(
    ("lines", "files", "commands"),
    [
        ("git clone x\ncd net\npython net/fit.py", ["net/fit.py"], ["python net/fit.py"]),
        ("cd net\npython fit.py --seed 1", ["net/fit.py"], ["cd net && python fit.py --seed {seed}"]),
        ("python fit.py", ["deep/er/fit.py"], ["cd deep/er && python fit.py"]),
        ("python fit.py --data <yours>\npython fit.py", ["fit.py"], ["python fit.py"]),
        ("mkdir data\nwget x/y.zip\npython fit.py", ["fit.py"], ["python fit.py"]),
        ("jupyter notebook study.ipynb", ["study.ipynb"], ["study.ipynb"]),
        ("sh all.sh", {"all.sh": "python a.py\npython b.py"}, ["python a.py", "python b.py"]),
        ("sh one.sh", {"one.sh": "python a.py --seed 7"}, ["python a.py --seed {seed}"]),
        ("source env.sh\npython a.py", ["env.sh", "a.py"], ["source env.sh && python a.py"]),
        ("pip install .", {"main.py": 'add_argument("--seed")'}, ["python main.py --seed {seed}"]),
        ("\n".join(f"python s{n}.py" for n in range(9)), [], []),
    ],
)
def test_its_commands_run_from_the_root(tmp_path, lines, files, commands):
    claims = drafted(tmp_path, f"```bash\n{lines}\n```\n", files)
    assert [command.run for command in (*claims.prepare, *claims.commands)] == commands


def test_its_tables_come_before_its_sentences_and_other_pages_are_on_offer(tmp_path):
    files = {
        "docs/more.md": TABLE.replace("68.5", "70.1"),
        "go.sh": "python a.py\npython b.py",
        "c.py": "__main__",
    }
    claims = drafted(tmp_path, f"An old version reached an accuracy of 61.2%.\n\n{TABLE}", files)
    found = find_undrafted(Texts(tmp_path), claims)
    assert [(claim.paper, claim.unread) for claim in claims.claims] == [(68.5, False), (61.2, True)]
    assert [(claim.paper, claim.source) for claim in found.claims] == [(70.1, "docs/more.md:3")]
    assert list(found.commands) == ["python a.py", "python b.py", "python c.py"]


def test_a_shown_output_is_claimed_and_a_citation_is_not(tmp_path):
    claims = drafted(
        tmp_path, "```\n{'fdr': 0.0, 'tpr': 0.95}\n```\n\n```\n@article{a,\n year = 2018\n}\n```\n"
    )
    assert [(claim.metric, claim.paper, claim.tolerance) for claim in claims.claims] == [
        ("fdr", 0, 0.05),
        ("tpr", 0.95, None),
    ]


def test_whole_numbers_under_a_spanning_heading_name_the_columns(tmp_path):
    table = "MSE:\n\n| Net | Wind | | Rain | |\n|---|---|---|---|---|\n| | 24 | 48 | 24 | 48 |\n"
    table += "| MLP | .31 | .42 | .53 | .64 |"
    assert [(claim.of, claim.paper) for claim in drafted(tmp_path, table).claims][1:3] == [
        (("MLP", "Wind", "48"), 0.42),
        (("MLP", "Rain", "24"), 0.53),
    ]


def test_a_line_of_names_and_one_number_keeps_its_names(tmp_path):
    readme = "## Links\n\n* Birch (Test AUC=93.79):\n\n`python a.py`\n\n"
    readme += "* Cedar (Test AUC: 95.17):\n\n* Note: lr = 0.1"
    assert [(claim.of, claim.metric, claim.paper) for claim in drafted(tmp_path, readme).claims] == [
        (("Birch",), "Test AUC", 93.79),
        (("Cedar",), "Test AUC", 95.17),
    ]
