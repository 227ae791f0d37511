"""A repository as published, read by the user at a terminal, by a model, or by nobody."""

import os
import subprocess
import sys

import pexpect
import pytest

from paper_workspaces import CLAIMS, PLAN, Paper, orchestrate
from scripted_model import ScriptedModel, call, say
from toolbelt import papers
from toolbelt.tool import Context, Unattended

README = """# Flat filters

| | Birch | Cedar |
|---|---|---|
| DeepNet | 84.9 | 66.1 |
| **FGF** | **84.2** | **67.7** |

我们的模型在桦树数据上的损失为0.35。

```bash
cd code
python fit.py --data birch
python fit.py --data cedar
```
"""
FIT = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--data")
score = {"birch": 0.84, "cedar": 0.68}[parser.parse_args().data]
for epoch, (val, test) in enumerate([(0.5, 0.5), (0.9, score), (0.6, 0.6)]):
    print(f"epoch {epoch} val acc {val} test acc {test} loss {0.55 - epoch / 10:.2f}")
"""
ROW = "| FGF | 84.2 | 67.7 |"


@pytest.fixture
def repository(tmp_path):
    return Paper(tmp_path, files={PLAN: None, "src/train.py": None, "README.md": README, "code/fit.py": FIT})


def claim(name="Birch", paper=84.2, quote=ROW, command=1, **output):
    address = {"file": "stdout", "key": "test acc", "command": command, "by": "val acc", "scale": 100}
    return {"name": name, "paper": paper, "quote": quote, "output": address | output}


def with_model(repository, *turns, flags=("--yes",)):
    with ScriptedModel([*turns, say("Done.")]) as server:
        result = repository.run(*server.flags("chat"), "--context", "200000", *flags)
    return result, server.requests[-1]


def test_with_nobody_there_the_json_gives_the_candidates_and_no_file_changes(repository):
    before = repository.own_files()
    result = repository.run()
    assert (result["status"], [one["ours"] for one in result["claims"]]) == ("Partial", [None] * 4)
    birch = result["claims"][2]
    assert birch["source"] == {"file": "README.md", "line": 6, "quote": "| **FGF** | **84.2** | **67.7** |"}
    assert 84 in [one["ours"] for one in birch["candidates"][:3]]
    assert result["commands"] == [f"cd code && python fit.py --data {name}" for name in ("birch", "cedar")]
    assert repository.own_files() == before


@pytest.mark.slow
def test_at_a_terminal_five_keys_settle_the_table_and_nothing_is_trained_again(repository):
    env = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": "1"}
    words = ["-P", "-m", "orchestrator", "--agent", "test-runner", "paper", "--model", "none"]
    child = pexpect.spawn(
        sys.executable, words, cwd=repository.project, env=env, encoding="utf-8", timeout=120
    )
    child.expect("Enter")
    child.send("\r")
    child.expect("baseline")
    stamps = repository.stamps()
    child.send("x1v\r\r")
    child.expect(pexpect.EOF)
    assert child.wait() == 0
    assert [one["ours"] for one in repository.run()["claims"]] == [None, None, 84, 68]
    assert repository.stamps() == stamps
    assert repository.verify()["verified"]


def test_a_git_url_is_cloned_and_its_commands_can_be_given(repository, tmp_path):
    for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@a", "commit", "-m", "a"]):
        subprocess.run(["git", *words], cwd=repository.root, check=True, capture_output=True)
    run = ["--run", "python code/fit.py --data birch", "--run", "python absent.py"]
    result = orchestrate(
        tmp_path, "--agent", "test-runner", repository.root.as_uri(), *run, "--dry-run", "--model", "none"
    )
    assert result["commands"][:2] == run[1::2]
    assert "absent.py" in result["problems"][0]
    assert "absent.py" in (tmp_path / "workspace/paper" / CLAIMS).read_text()


def test_a_command_is_called_assumed_only_until_the_user_gives_one(tmp_path):
    paper = Paper(tmp_path, files={PLAN: "| Model | Accuracy |\n|---|---|\n| MLP | 90.0 |\n"})
    [note] = paper.run("--dry-run")["notes"]
    assert note.startswith(f"{PLAN} gives no command, so ")
    assert paper.run("--dry-run", "--run", "python src/train.py --seed {seed}")["notes"] == []
    paper.run(seeds="0")
    assert "was assumed" not in paper.read()


def test_a_command_that_cannot_start_gets_no_tests_written(tmp_path):
    paper = Paper(
        tmp_path,
        files={"tests/test_sum.py": None, "src/net.py": "import torch\nclass N(torch.nn.Linear): ..."},
    )
    result = paper.run("--run", "python src/absent.py")
    assert (result["status"], (paper.root / "tests").exists()) == ("Needs Investigation", False)
    assert "src/absent.py" in result["problems"][0]


def test_one_call_replaces_the_reading_and_counts_once_accepted(repository):
    loss = claim("Loss", 0.35, "桦树数据上的损失为0.35", key="test / loss", by="", scale=1)
    declared = call("set_claims", claims=[claim(), claim("Cedar", 67.7, command=2), loss])
    result, request = with_model(repository, declared, flags=())
    assert [(one["ours"], one["by_model"]) for one in result["claims"]] == [
        (84, True),
        (68, True),
        (0.35, True),
    ]
    assert (result["status"], "DeepNet" in result["deviations"][0]) == ("Partial", True)
    assert "set_claims" in request.tools and "pair_claim" not in request.tools  # noqa: PT018
    assert "of command 2, the value where" in repository.read()
    assert repository.run("--yes")["status"] == "Complete"


def test_each_false_declaration_is_refused_with_its_cause(repository):
    false = {
        "stands in no plan": claim("a", 99.1, "| FGF | 99.1 |"),
        "does not stand in its quotation": claim("b", 84.0),
        "84 does not stand": claim("c", 84, "| FGF | 84"),
        "No output of the run answers": claim("d", key="absent"),
        "no change of unit": claim("e", scale=100.3),
        "Only the user": claim("f") | {"tolerance": 9},
        "already answers": claim("g", 67.7),
        "is not a key": claim("h") | {"ours": 84.2},
        "my own notes": claim("i", 99.5, "FGF gets 99.5"),
    }
    notes = call("write", path="paper/notes.md", content="FGF gets 99.5")
    result, request = with_model(
        repository, notes, call("set_claims", claims=[claim(), {"name": "FGF, Cedar"}, *false.values()])
    )
    refusals = dict(
        line.split(": ", 1) for line in request.results[1].splitlines() if line.startswith("Refused")
    )
    for cause, one in false.items():
        assert cause.replace("my own notes", "stands in no plan") in refusals[f'Refused "{one["name"]}"']
    assert [one["name"] for one in result["claims"]] == ["FGF, Cedar", "Birch"]


def test_the_users_commands_and_pairings_outlast_a_model(repository):
    repository.run("--run", "python code/fit.py --data birch")
    repository.replace(CLAIMS, "# candidate: ", "")
    [name] = [one["name"] for one in repository.run()["claims"] if one["ours"]]
    declared = call(
        "set_claims", claims=[claim(name, 84.9, "| DeepNet | 84.9"), claim()], commands=["echo 1"]
    )
    result, request = with_model(repository, declared)
    assert "The user has paired this claim" in request.results[0]
    assert result["commands"] == ["python code/fit.py --data birch", "echo 1"]
    assert [(one["name"], one["ours"]) for one in result["claims"]] == [(name, 84), ("Birch", 84)]


def test_a_model_reads_the_log_repairs_the_copy_and_cannot_patch_what_runs(repository):
    repository.append("code/fit.py", "raise ValueError('old')\n")
    repair = {"file": "code/fit.py", "old": "raise ValueError('old')", "new": "pass", "why": "It is old"}
    boost = {"file": "code/fit.py", "old": "0.84", "new": "0.842"}
    turns = [call("run_replication"), call("set_environment", patches=[repair]), call("run_replication")]
    result, request = with_model(repository, *turns, call("set_environment", patches=[repair, boost]))
    log = request.results[0].partition("Log: ")[2].split()[0]
    assert "ValueError: old" in (repository.project / log).read_text()
    assert 'key="test acc": 3 values' in request.results[2]
    assert "this is no repair" in request.results[3]
    assert result["deviations"] == ["`code/fit.py` was patched in each run's copy. It is old."]
    assert "raise" in repository.read("code/fit.py")


class AtATerminal(Unattended):
    """Presses Enter on each screen, and gives these answers."""

    has_screen = True

    def __init__(self, *answers):
        self.answers = list(answers)

    def show(self, screen):
        screen.press("enter")

    def ask(self, question, choices=()):
        return self.answers.pop(0)


def test_after_a_crash_the_user_can_type_a_requirement(repository):
    repository.append("code/fit.py", "raise ValueError('old')\n")
    context = Context(repository.project, session=AtATerminal("packaging>=1", None))
    papers.read_claims(context, workspace="paper")
    papers.run_replication(context, workspace="paper")
    assert 'requirement = "packaging>=1"' in repository.read(CLAIMS)
    assert not context.session.answers


def test_a_number_in_the_users_request_can_be_claimed_and_is_marked_unchecked(repository):
    declared = call("set_claims", claims=[claim(paper=84.5, quote="gives 84.5")])
    result, _ = with_model(repository, declared, flags=("The paper gives 84.5.",))
    assert [(one["ours"], one["source"]["file"]) for one in result["claims"]] == [(84, "the user's request")]
    assert "unchecked = true" in repository.read(CLAIMS)
