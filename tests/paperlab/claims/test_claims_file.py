import json
import shutil
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paperlab.claims import store
from paperlab.claims.editor import output_line
from paperlab.claims.schema import Command, Figure, Output
from paperlab.declaring import entries
from paperlab.drafting.draft import give_commands, record_pairing, write_draft
from paperlab.drafting.pair import pair
from paperlab.sources.texts import Texts
from runbox.errors import InputError
from written_papers import outputs_of, plan_of

PLAN = """
| Model | Test accuracy |
|---|---|
| MLP | 68% |
| CNN | 94% |

With 4,000 examples:

```
python train.py --seed 0
```
"""
MLP, CNN = "MLP: Test accuracy", "CNN: Test accuracy"
RESULTS = {"r.json": '{"mlp": {"test_acc": 0.6}, "net_b": {"test_acc": 0.94}}'}


def refresh(folder, plan=PLAN):
    read = plan_of(folder, plan)
    stale = tuple(write_draft(Texts(folder), read, {}))
    opened = store.load(folder)
    return SimpleNamespace(path=opened.path, claims=opened.claims, line_of=opened.line_of, stale=stale)


def edit(folder, old, new):
    path = folder / store.CLAIMS_FILE
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def run(folder, results=RESULTS):
    claims = store.load(folder).claims
    pairing = pair(claims, {0: outputs_of(folder, results)})
    record_pairing(folder, claims, pairing)
    return pairing.measurements


def test_drafting_and_pairing_again_change_nothing(tmp_path):
    path = refresh(tmp_path).path
    run(tmp_path)
    before = path.read_text()
    again = refresh(tmp_path)
    run(tmp_path)
    assert (path.read_text(), again.stale) == (before, ())
    assert {entry.origin for entry in (*again.claims.claims, *again.claims.commands)} == {"tool"}
    assert before.splitlines()[again.line_of(CNN)] == f'name = "{CNN}"'


def test_the_nearest_value_is_only_a_candidate_until_the_user_takes_it(tmp_path):
    refresh(tmp_path)
    assert not run(tmp_path)[CNN].samples
    edit(tmp_path, "# candidate: ", "")
    measurement = run(tmp_path)[CNN]
    assert (measurement.samples[0].value, measurement.output.origin) == (94, "user")


def test_an_edited_pairing_is_the_user_s_and_is_followed(tmp_path):
    refresh(tmp_path)
    run(tmp_path)
    edit(tmp_path, '"r.json", key = "mlp.', '"r.json", key = "net_b.')
    assert run(tmp_path)[MLP].samples[0].value == 94
    assert "No output" in run(tmp_path, {"r.json": '{"mlp": {"test_acc": 0.6}}'})[MLP].reason


def test_our_own_pairing_follows_the_code(tmp_path):
    refresh(tmp_path)
    run(tmp_path)
    assert run(tmp_path, {"stdout": "MLP test accuracy 61%"})[MLP].samples[0].value == 61


def test_when_the_plan_changes_edits_and_comments_stay_and_the_rest_follows(tmp_path):
    refresh(tmp_path)
    edit(tmp_path, "paper = 68", "paper = 67  # erratum")
    edit(tmp_path, "paper = 94", "# checked\npaper = 94  # Table 1")
    edit(tmp_path, 'run = "python train.py', 'run = "python train.py --fast')
    changed = (
        PLAN.replace("68", "70")
        .replace("| CNN | 94% |", "| CNN | 95% |\n| GRU | 91% |")
        .replace("train", "main")
    )
    opened = refresh(tmp_path, changed)
    assert [(claim.paper, claim.origin) for claim in opened.claims.claims] == [
        (67, "user"),
        (95, "tool"),
        (91, "tool"),
    ]
    assert opened.claims.commands == (Command(run="python train.py --fast --seed {seed}"),)
    assert "# checked\npaper = 95  # Table 1" in opened.path.read_text()
    assert len(opened.stale) == 4
    still_stale = refresh(tmp_path, changed).stale
    assert len(still_stale) == 2
    assert "paper: 67 here, 70 in the plan" in still_stale[1]


def test_a_deleted_claim_stays_deleted_and_one_gone_from_the_plan_is_removed(tmp_path):
    text = refresh(tmp_path).path.read_text()
    edit(tmp_path, text[text.index("\n[[claims]]") : text.rindex("\n[[claims]]")], "")
    assert [claim.name for claim in refresh(tmp_path).claims.claims] == [CNN]
    assert not refresh(tmp_path, PLAN.replace("| CNN | 94% |\n", "")).claims.claims


def test_a_file_written_by_hand_is_left_alone_and_followed_on_every_seed(tmp_path):
    plan_of(tmp_path, PLAN)
    sample = Path(__file__).parents[1] / "samples/claims-v1.toml"
    shutil.copy(sample, tmp_path / store.CLAIMS_FILE)
    opened = refresh(tmp_path)
    assert opened.path.read_text() == sample.read_text()
    runs = {
        seed: outputs_of(
            tmp_path, {f"runs/seed{seed}/a.json": json.dumps({"net": {"acc": [0.5, best, 0.6]}})}
        )
        for seed, best in ((0, 0.9), (1, 0.8))
    }
    samples = pair(opened.claims, runs).measurements["MLP: test error"].samples
    assert {seed: sample.value for seed, sample in samples.items()} == {0: 10, 1: 20}
    run(tmp_path, {"stdout": "cnn test error 3"})
    assert len(refresh(tmp_path).claims.claims) == 2


def test_one_seed_s_nan_leaves_the_claim_unmeasured_and_the_others_listed(tmp_path):
    claims = refresh(tmp_path).claims
    values = enumerate(["0.6", "NaN"])
    runs = {
        seed: outputs_of(tmp_path, {f"s{seed}.json": f'{{"mlp_test_acc": {value}}}'})
        for seed, value in values
    }
    measurement = pair(claims, runs).measurements[MLP]
    assert (list(measurement.samples), measurement.output.file) == ([0], "s{seed}.json")
    assert measurement.reason.startswith("Seed 1:")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("paper = 68", "papr = 68", r"claims\.toml:19: `papr` is not a key"),
        ("paper = 68", "paper = 68,5", r"not valid TOML.*line 19"),
        pytest.param("paper = 68", f"paper = {'9' * 5000}", "not valid TOML", id="endless number"),
        ("paper = 68", "paper = nan", "`paper` is wrong"),
        ("version = 2", "version = 3", "Upgrade"),
        (f'name = "{CNN}"', f'name = "{MLP}"', "2 claims are called"),
        (
            "\n[[commands]]",
            '\n[[causes]]\nclaims = ["GRU"]\ncause = "x"\n[[commands]]',
            "no claim is called 'GRU'",
        ),
    ],
)
def test_a_mistake_is_named_and_the_file_kept(tmp_path, old, new, message):
    path = refresh(tmp_path).path
    edit(tmp_path, old, new)
    before = path.read_text()
    with pytest.raises(InputError, match=message):
        refresh(tmp_path)
    assert path.read_text() == before


def test_a_model_s_pairing_awaits_the_user_and_then_stands(tmp_path):
    refresh(tmp_path)
    output = Output(file="r.json", key="net_b.test_acc", scale=100, accepted=True)
    entries.propose_pairing(tmp_path, CNN, output)
    assert run(tmp_path)[CNN].output.awaits_user
    store.accept(tmp_path)
    assert not run(tmp_path)[CNN].output.awaits_user
    with pytest.raises(InputError, match="that stands"):
        entries.propose_pairing(tmp_path, CNN, output)


def test_figures_pair_by_number_or_name_and_never_across_metrics(tmp_path):
    names = ["fig1_loss", "fig2_samples", "table1_test_accuracy"]
    figures = [Figure(name=name, reference=f"ref/{name}.png", origin="tool") for name in names]
    claims = refresh(tmp_path).claims.model_copy(update={"figures": tuple(figures)})
    outputs = outputs_of(
        tmp_path, dict.fromkeys(["out/accuracy.png", "out/figure_2.png", "out/psnr.png"], b"")
    )
    ours = [figure.ours for figure in pair(claims, {0: outputs}).figures]
    assert ours == ["", "out/figure_2.png", "out/accuracy.png", "out/psnr.png"]


@given(st.text(min_size=1), st.floats(allow_nan=False, allow_infinity=False))
def test_any_text_or_number_is_written_as_itself(key, scale):
    output = Output(file="a", key=key, scale=scale)
    assert Output(**tomllib.loads(output_line(output))["output"]) == output


def pair_by_hand(folder, name, command):
    with store.editing(folder) as editor:
        index = [claim.name for claim in editor.entries("claims")].index(name)
        editor.change("claims", index, output=Output(file="stdout", key="acc", command=command))


@pytest.mark.parametrize(
    ("commands", "places"),
    [
        (["python p.py", "python t.py --net a", "python t.py --net b"], [2, 3]),
        (["python t.py --net b --steps 9", "python t.py --net a --steps 9"], [2, 1]),
        (["python t.py --net b"], [None, 1]),
        (["python t.py --net a", "python t.py --net c"], [1, None]),
    ],
)
def test_a_pairing_follows_its_command_and_never_slips_to_another(tmp_path, commands, places):
    refresh(tmp_path)
    give_commands(Texts(tmp_path), ["python t.py --net a", "python t.py --net b"])
    pair_by_hand(tmp_path, MLP, 1)
    pair_by_hand(tmp_path, CNN, 2)
    give_commands(Texts(tmp_path), commands)
    opened = refresh(tmp_path)
    assert [claim.output and claim.output.command for claim in opened.claims.claims] == places
    assert [command.run for command in opened.claims.commands] == commands


def test_given_commands_replace_typed_ones_without_losing_them(tmp_path):
    path = refresh(tmp_path).path
    edit(tmp_path, 'run = "python train.py', 'run = "python train.py --mine')
    give_commands(Texts(tmp_path), ["python a.py"])
    give_commands(Texts(tmp_path), ["python b.py"])
    assert '# replaced: run = "python train.py --mine' in path.read_text()
    assert "a.py" not in path.read_text()


def test_a_section_that_lost_its_last_entry_can_be_filled_again(tmp_path):
    refresh(tmp_path)
    assert refresh(tmp_path, "Nothing yet.").claims.claims == ()
    opened = refresh(tmp_path)
    assert [claim.name for claim in opened.claims.claims] == [MLP, CNN]
    assert [command.run for command in opened.claims.commands] == ["python train.py --seed {seed}"]
