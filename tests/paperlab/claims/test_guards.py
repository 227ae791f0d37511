import pytest

from paperlab.drafting.draft import draft
from paperlab.drafting.pair import pair
from paperlab.outputs.reader import behaviour_of, read_outputs
from paperlab.outputs.reading import CommandResult
from runwatch import Summary
from written_papers import offered, outputs_of, plan_of

TABLE = "| Model | Test accuracy (%) |\n|---|---|\n| Net | 90.5 |\n"


@pytest.mark.parametrize(
    ("prose", "log", "right"),
    [
        ("", "Epoch 1/9 test accuracy 70.5\nEpoch 2/9 test accuracy 80.5", 80.5),
        ("", "100%|##| 3/3 [00:01<00:00, 9.1it/s, acc=0.75]\nGot 43 / 50 right", 86),
        ("", "Test accuracy: 91.5%\nOnce quantised: 71.5%", 71.5),
        ("We use stochastic weight averaging.", "test_acc 88.5 test_acc_swa 91.5", 91.5),
        ("The test set has 2,000 images.", "Using 20 of 2000 images\nTest accuracy: 85.5%", 85.5),
        ("", "step 1 test acc 70.5 (70.5)\nstep 2 test acc 90.5 (80.5)", 80.5),
        ("", "Test accuracy: 70.5\nNow evaluating the teacher\nTest accuracy: 90.5", 70.5),
        ("", "Test accuracy: 70.5\nSmith et al. (2018)\nTest accuracy: 90.5", 70.5),
    ],
)
def test_a_log_that_speaks_against_its_number_makes_a_question(tmp_path, prose, log, right):
    assert right in offered(tmp_path, f"{prose}\n\n{TABLE}", {"stdout": log})[90.5]


@pytest.mark.parametrize(
    ("seen", "reason"),
    [
        ({}, ""),
        ({"caught": ["ValueError at a.py:3"]}, "a.py:3"),
        ({"files_probed": {"weights.pt": False}}, "weights.pt"),
        ({"files_probed": {"out": False}, "files_written": ["out/weights.pt"]}, ""),
        ({"files_probed": {"data/a.json": True}, "files_read": ["data/a.json"]}, "stands in `data/a.json`"),
        ({"files_read": ["data/a.json"]}, ""),
    ],
)
def test_what_the_observer_saw_makes_a_question(tmp_path, seen, reason):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.json").write_text("[0.9025]")
    (tmp_path / "log").write_text("Test accuracy: 90.25%")
    (tmp_path / "events").write_text(Summary(**seen).model_dump_json())
    outputs = read_outputs([CommandResult("python a.py", tmp_path / "log", events=tmp_path / "events")])
    [found] = pair(draft(plan_of(tmp_path, TABLE)), {0: outputs}, root=tmp_path).measurements.values()
    assert reason in found.reason
    assert bool(found.candidates) == bool(reason)


@pytest.mark.parametrize(("flags", "is_asked"), [("--limit 64", True), ("--width 32", False)])
def test_a_part_that_the_command_asks_for_makes_a_question(tmp_path, flags, is_asked):
    (tmp_path / "log").write_text("Using 64 of 10000 examples\nTest accuracy: 90.25%")
    outputs = read_outputs([CommandResult(f"python a.py {flags}", tmp_path / "log")])
    [found] = pair(draft(plan_of(tmp_path, TABLE)), {0: outputs}, root=tmp_path).measurements.values()
    assert ("only 64 of 10,000" in found.reason) == is_asked


@pytest.mark.parametrize(
    ("log", "seen", "reason"),
    [
        ("Saved the data to data/a.npz", {}, ""),
        ("", {"files_probed": {"corpus": False}}, "looked for `corpus`"),
        ("The corpus is not there, so here are some clips", {}, "An earlier command says"),
    ],
)
def test_what_the_preparation_did_makes_a_question(tmp_path, log, seen, reason):
    (tmp_path / "log").write_text(log)
    (tmp_path / "events").write_text(Summary(**seen).model_dump_json())
    prepared = behaviour_of(CommandResult("python prepare.py", tmp_path / "log", events=tmp_path / "events"))
    outputs = {0: outputs_of(tmp_path, {"stdout": "Test accuracy: 90.25%"})}
    [found] = pair(draft(plan_of(tmp_path, TABLE)), outputs, preparation=[prepared]).measurements.values()
    assert reason in found.reason
    assert bool(found.candidates) == bool(reason)
