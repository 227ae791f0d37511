"""A contract that is written wrongly says so, and does not just vanish."""

import pytest

from torchprobe import judge, schema
from torchprobe.checks import general
from torchprobe.contracts.table import holds_for


@pytest.mark.parametrize(
    ("subject", "fields", "wrong"),
    [
        ("modules", {"kind": "shape"}, "modules"),
        ("module", {"kind": "shapes"}, "shapes"),
        ("module", {"kind": "shape", "relies_on": ("axes",)}, "axes"),
    ],
)
def test_a_misspelt_word_is_refused(subject, fields, wrong):
    with pytest.raises(ValueError, match=f"does not know '{wrong}'. Use: "):
        general.register(holds_for(subject, fix="Fix it.", **fields)(lambda example: None))


def test_a_contract_that_raises_is_named_in_the_answer():
    tests = [schema.Test(name, "", category=schema.GENERAL_CHECKS) for name in ("broken", *"abcde")]
    group = schema.Group("TestNet", "", "", "", "", "", [], tests)
    target = schema.Target("Net", "module", schema.Place("model.py", 1), 9, groups=[group])
    results = [schema.CaseResult(f"x.py::TestNet::{test.name}", "passed") for test in tests[1:]]
    results.append(schema.CaseResult("x.py::TestNet::test_broken", "failed", "AttributeError", "no forward"))
    judged = judge.judge(target, results)
    assert (judged.exercised, judged.findings) == (True, [])
    assert judged.reason == "test_broken is left out, since it raised AttributeError: no forward"
