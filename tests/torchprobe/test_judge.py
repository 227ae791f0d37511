import pytest

from torchprobe import judge, schema
from torchprobe.schema import CaseResult, Group, Place, Target


def check(name, **fields):
    return schema.Test(name, **{"kind": name, **fields})


def judged(tests, failures, name="Net", lines=(1, 20), reaches=()):
    """`failures` gives the fields of each failed test's ending; the other tests pass."""
    group = Group("TestNet", "", "", "Net()", "", "x=torch.randn(batch, 4)", {"batch": 3}, tests)
    target = Target(name, "module", Place("m.py", lines[0]), lines[1], [group], reaches=list(reaches))
    target.statements = {"forward": [(3, 3), (4, 5)], "generate": [(8, 8)]}
    endings = [
        CaseResult(
            f"f.py::TestNet::{t.name}",
            "failed" if t.kind in failures else "passed",
            **failures.get(t.kind, {"lines": [5]}),
        )
        for t in tests
    ]
    return judge.judge(target, endings)


CRASH = {"error": "RuntimeError", "message": "sizes differ", "place": Place("m.py", 7)}


@pytest.mark.parametrize(
    ("fields", "failure", "severity"),
    [
        ({}, {"message": "Wrong."}, "bug"),
        ({"if_wrong": "suggested"}, {"message": "Odd."}, "warning"),
        ({"if_crash": "promised"}, CRASH, "bug"),
        ({"if_crash": "promised"}, {**CRASH, "deliberate": True}, "warning"),
        ({"inputs": "observed"}, {"message": "Wrong."}, "bug"),
        ({"inputs": "guessed"}, {"message": "Wrong."}, "warning"),
        ({"if_wrong": "suggested", "inputs": "declared"}, {"message": "Odd."}, "warning"),
        ({"if_crash": "promised", "inputs": "guessed"}, CRASH, "warning"),
        ({"if_crash": "promised"}, {**CRASH, "message": "CUDA out of memory on device 0"}, None),
        ({}, CRASH, None),
        ({"if_crash": "promised"}, {**CRASH, "place": None}, None),
        ({"if_crash": "promised", "crash_pattern": "device"}, CRASH, None),
    ],
)
def test_what_a_failure_means(fields, failure, severity):
    verdict = judged([check("a", **fields), check("b")], {"a": failure})
    assert [finding.severity for finding in verdict.findings] == [severity] * bool(severity)
    assert len(verdict.target.groups[0].tests) == (2 if severity else 1)
    assert bool(verdict.warned) == (severity == "warning")


def test_one_cause_is_one_finding_and_two_are_two():
    tests = [check("a"), check("b", explains=("a",)), check("c", place=Place("m.py", 9))]
    verdict = judged(tests, {name: {"message": "Wrong."} for name in "abc"})
    assert [(f.kind, len(f.tests)) for f in verdict.findings] == [("b", 2), ("c", 1)]


def test_a_warning_never_absorbs_a_bug():
    tests = [check("a", if_wrong="suggested", explains=("b",)), check("b", place=Place("m.py", 9))]
    assert judged(tests, {"a": {}, "b": {}}).has_bug


def test_a_layers_bug_is_not_reported_again_for_its_model():
    layer = judged([check("a")], {"a": {}}, "Layer", (1, 10))
    model = judged([check("a")], {"a": {}}, "Model", (11, 20), reaches=[Place("m.py", 5)])
    judge.fold_across_targets([model, layer])
    assert (len(layer.findings), model.findings, model.has_bug) == (1, [], True)


def test_the_example_has_the_smallest_sizes():
    (finding,) = judged([check("a")], {"a": {"smallest": {"batch": 2}}}).findings
    assert finding.example == "Net()(x=torch.randn(2, 4))"


@pytest.mark.parametrize(("count", "exercised"), [(2, False), (3, True)])
def test_exercised_takes_three_checks_beyond_running(count, exercised):
    tests = [check("output_is_finite"), check("pinned_x"), *(check(name) for name in "abc"[:count])]
    assert judged(tests, {}).exercised is exercised


def test_two_causes_of_one_kind_are_two_findings():
    tests = [check(name, kind="numerics", clue="nonfinite", explains=("numerics",)) for name in "ab"]
    group = Group("TestNet", "", "", "Net()", "", "", {}, tests)
    endings = [
        CaseResult(f"f.py::TestNet::test_{name}", "failed", clues={"nonfinite": Place("m.py", line)})
        for name, line in (("a", 4), ("b", 9))
    ]
    verdict = judge.judge(Target("Net", "module", Place("m.py", 1), 20, [group]), endings)
    assert [finding.place.line for finding in verdict.findings] == [4, 9]


def test_what_never_ran_is_counted():
    verdict = judged([check("a")], {})
    assert (verdict.not_run, verdict.missed, verdict.statements) == (["generate"], [3, 8], 3)


def test_a_findings_id_outlives_edits_elsewhere():
    first, moved, other = (
        judged([check(name, place=Place("m.py", line))], {name: {}}).findings[0].id
        for name, line in (("a", 4), ("a", 9), ("b", 4))
    )
    assert first == moved != other
