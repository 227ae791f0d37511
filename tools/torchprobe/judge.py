"""Turns the results of drafted tests into findings, and decides which tests to keep. It does no I/O."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from torchprobe.schema import GENERAL_CHECKS, Case, CaseResult, Ground, Group, Place, Provenance, Target, Test

Severity = Literal["bug", "warning"]

MIN_CHECKS = 3
_SMOKE = ("test_output_is_finite", "test_backward_gives_finite_gradients", "test_runs")
# What the machine or torch lacks is no fault of the code.
_NOT_THE_CODE = "not implemented for|meta tensor|Meta tensor|out of memory|can't allocate memory"
_RIGHT_INPUTS = "The inputs are a guess: would a real caller give them?"


@dataclass
class Finding:
    target: str
    severity: Severity
    kind: str
    message: str
    place: Place
    advice: str
    """The likely fix of a bug, or the question to answer about a warning."""
    example: str
    """The smallest call that shows it."""
    tests: list[str]
    """The tests that it breaks, the most telling first."""
    explains: tuple[str, ...] = ()
    exact: bool = False
    """Whether the line comes from a traceback or a traced operation, rather than from reading the code."""
    origin: str = "tool"
    diff: str = ""
    """A fix that was tried on a copy, where its test passed and no other broke."""

    project_path: str = ""
    """The file's path in the project, so that files of one name in two folders give different ids."""
    statement: str = ""
    """For a finding with no test: its line's text, so that two of one kind in one function differ."""

    @property
    def id(self) -> str:
        """A short hash that stays the same when other lines of the file are edited."""
        test = self.tests[0].partition("[")[0] if self.tests else self.statement
        named = f"{self.project_path or Path(self.place.file).name} {self.target} {self.kind} {test}"
        return hashlib.sha256(named.encode()).hexdigest()[:8]


@dataclass
class JudgedTarget:
    """A target with its findings, its coverage, and only the tests that go into its suite."""

    target: Target
    findings: list[Finding] = field(default_factory=list)
    exercised: bool = False
    reason: str = ""
    has_bug: bool = False
    """True also if the bug is reported for another target that this one runs."""
    warned: dict[str, str] = field(default_factory=dict)
    """The tests that are expected to fail, by node, each with its question."""
    not_run: list[str] = field(default_factory=list)
    """Its methods that no test enters."""
    statements: int = 0
    missed: list[int] = field(default_factory=list)
    """The first line of each statement that no test runs."""


def node(group: Group, test: Test, case: Case) -> str:
    return f"{group.name}::{test.name}" + (f"[{case.label}]" if case.label else "")


def rows(test: Test) -> list[Case]:
    return test.cases or [Case()]


def severity(ground: Ground, inputs: Provenance) -> Severity | None:
    """The one place that decides what is a bug: a broken promise, on inputs that are not a guess."""
    if ground == "unfounded":
        return None
    return "bug" if ground == "promised" and inputs != "guessed" else "warning"


def ground_of(test: Test, case: Case, result: CaseResult) -> Ground:
    """How firm the expectation was that this failure broke."""
    if not result.error:
        return case.ground or test.if_wrong
    expected = re.search(test.crash_pattern, result.message) if test.crash_pattern else result.place
    lacking = result.error in ("Crash", "OutOfTime", "MemoryError") or re.search(
        _NOT_THE_CODE, result.message
    )
    if test.if_crash == "unfounded" or lacking or not expected:
        return "unfounded"
    ground = case.ground if case.ground and case.ground != "promised" else test.if_crash
    refused = result.deliberate or "divisible" in result.message
    return "suggested" if refused and ground == "promised" else ground


def provenance_of(test: Test, case: Case) -> Provenance:
    """A row with a guessed option counts as guessed, unless no option can affect what the test relies on."""
    return (
        "guessed"
        if case.guessed and set(test.relies_on) - {"layout", "masks", "precision", "use"}
        else test.inputs
    )


def _message(test: Test, case: Case, result: CaseResult) -> str:
    first = " ".join(result.message.strip().split("\n")[0].split())[:300]
    varied, setting = case.label not in ("", "default"), case.label
    if result.error:
        circumstances = " ".join(filter(None, (test.when, f"with {setting}" if varied else "")))
        return f"It raises {result.error} {circumstances}".rstrip() + f": {first.rstrip('.')}." * bool(first)
    gap = re.search(r"(?:Greatest absolute|Absolute) difference: (\S+)", result.message)
    notes = [f"with {setting}"] * bool(varied) + (
        [f"off by up to {float(gap[1]):.2g}"] if gap and gap[1] != "nan" else []
    )
    first = first or f"It fails {test.name}"  # a bare `assert` has no message
    return first.rstrip(".") + (f" ({'; '.join(notes)})." if notes else ".")


def _example(target: Target, group: Group, case: Case, result: CaseResult) -> str:
    sizes = {**group.sizes, **result.smallest}
    changes = dict(re.findall(r"(\w+)=([^,]+)", case.label))
    sizes.update({name: int(value) for name, value in changes.items() if name in sizes and value.isdigit()})
    call = re.sub(r"\b([a-z]+)\b(?!=)", lambda word: str(sizes.get(word[1], word[1])), group.call)
    is_called = target.kind not in ("optimizer", "scheduler", "dataset", "sampler")
    return f"{group.build or target.name}{group.method}({call})" if is_called else group.build


def _question(test: Test, ground: Ground) -> str:
    asks_about_use = {"precision", "use"} & {*test.relies_on} and "values" not in test.relies_on
    return _RIGHT_INPUTS if ground == "promised" and not asks_about_use else test.question


def _finding(target: Target, group: Group, test: Test, case: Case, result: CaseResult) -> Finding | None:
    ground = ground_of(test, case, result)
    if (grade := severity(ground, provenance_of(test, case))) is None:
        return None
    exact = result.place if result.error and result.place else result.clues.get(test.clue)
    return Finding(
        target.name,
        grade,
        test.kind,
        _message(test, case, result),
        exact or test.place or target.place,
        test.fix if grade == "bug" else _question(test, ground),
        _example(target, group, case, result),
        [node(group, test, case)],
        test.explains,
        exact=bool(exact),
    )


def _contract(finding: Finding) -> str:
    return finding.tests[0].partition("::")[2].partition("[")[0]


def _accounts_for(cause: Finding, other: Finding) -> bool:
    """Whether `cause` explains `other`. Two of one kind that are traced to different lines stay apart."""
    if cause.severity == "warning" and other.severity == "bug":
        return False
    if cause.place == other.place and (cause.exact or cause.kind == other.kind):
        return True
    if cause.exact and other.exact and other.kind == cause.kind:
        return False
    return other.kind in cause.explains or _contract(cause) == _contract(other)


def _merged(failures: list[Finding]) -> list[Finding]:
    """Merges failures with one cause into one finding, led by the failure that explains the most."""
    kept: list[Finding] = []
    for failure in sorted(failures, key=lambda failure: (failure.severity != "bug", -len(failure.explains))):
        if cause := next((finding for finding in kept if _accounts_for(finding, failure)), None):
            cause.tests += failure.tests
        else:
            kept.append(failure)
    return kept


def _coverage(target: Target, lost: list[CaseResult]) -> tuple[bool, str]:
    """Whether the target counts as exercised, and why not or what was left out."""
    if target.reason or not target.groups:
        return False, target.reason
    names = [test.name for test in target.groups[0].tests]
    if names == ["test_runs_and_leaves_no_nan_at_all"] or names == ["test_takes_a_step"]:
        return False, "It crashes on any input, so nothing else could be checked."
    checks = [
        name for name in names if name not in _SMOKE and not name.startswith(("test_pinned", "test_gpu"))
    ]
    if broken := [
        result
        for result in lost
        if result.node.split("[")[0].endswith(_SMOKE) and "[" not in result.node.replace("[default]", "")
    ]:
        return (
            False,
            f"Its basic test could not run: {broken[0].error}: {broken[0].message[:200]}. Which "
            "inputs suit it?",
        )
    if len(checks) < (MIN_CHECKS if target.groups[0].computes else 1):
        return False, f"Only {len(checks)} checks could run on it. Which inputs would a real caller give it?"
    ended = (e for e in lost if e.error in ("Crash", "OutOfTime"))
    notes = [*target.left_out, *(f"{e.node.split('::')[-1]} is left out: {e.message}" for e in ended)]
    return True, "; ".join(dict.fromkeys(notes))


def _count_lines(judged: JudgedTarget, results: Sequence[CaseResult]) -> None:
    ran = {line for result in results for line in result.lines}
    for name, statements in judged.target.statements.items():
        missed = [first for first, last in statements if ran.isdisjoint(range(first, last + 1))]
        judged.statements += len(statements)
        judged.missed += missed
        judged.not_run += [name] * (len(missed) == len(statements))


def judge(target: Target, results: Sequence[CaseResult]) -> JudgedTarget:
    """Judges one target. `results` cover the whole file, since a model's tests also run its layers."""
    by_node = {result.node.partition("::")[2]: result for result in results}
    judged, failures, lost = JudgedTarget(target), [], []
    raised: list[str] = []

    def stands(group: Group, test: Test, case: Case) -> bool:
        result = by_node.get(node(group, test, case))
        if result is None or result.outcome != "failed":
            return result is not None
        if (finding := _finding(target, group, test, case, result)) is None:
            lost.extend([result] if group is target.groups[0] else [])
            if test.category == GENERAL_CHECKS and result.error:
                raised.append(
                    f"{test.name} is left out, since it raised {result.error}: {result.message[:200]}"
                )
            return False
        failures.append(finding)
        if finding.severity == "warning":
            judged.warned[node(group, test, case)] = finding.advice
        return True

    groups = []
    for group in target.groups:
        kept = ((test, [case for case in rows(test) if stands(group, test, case)]) for test in group.tests)
        tests = [replace(test, cases=cases if test.cases else []) for test, cases in kept if cases]
        groups += [replace(group, tests=tests)] if tests else []
    shown = {test for failure in failures for test in failure.tests}
    _count_lines(judged, [e for name, e in by_node.items() if e.outcome == "passed" or name in shown])
    judged.findings = _merged(failures)
    judged.has_bug = any(finding.severity == "bug" for finding in judged.findings)
    judged.target = replace(target, groups=groups, left_out=[*target.left_out, *raised])
    judged.exercised, judged.reason = _coverage(judged.target, lost)
    methods = [name for name in target.statements if name != "__init__"]
    if judged.exercised and not groups[0].computes and 2 * len(judged.not_run) > len(methods):
        judged.exercised = False
        judged.reason = (
            f"Most of it could not be called: {', '.join(judged.not_run)}. Which inputs suit them?"
        )
    if target.groups and not groups:
        judged.reason = (
            f"Its tests could not run: {results[0].message[:300] if results else 'pytest gave no result'}."
        )
    return judged


def _holds(target: Target, place: Place) -> bool:
    return place.file == target.place.file and target.place.line <= place.line <= target.last_line


def fold_across_targets(judged_targets: Sequence[JudgedTarget]) -> None:
    """Merges a model's finding into that of one of its layers, if the layer's fault is the cause."""
    troubled = [judged for judged in judged_targets if judged.findings]
    for outer in troubled:
        for inner in troubled:
            runs_it = inner is not outer and any(
                _holds(inner.target, place) for place in outer.target.reaches
            )
            for finding in list(outer.findings) if inner is not outer else ():
                own = _holds(outer.target, finding.place)
                for cause in inner.findings:
                    same_line = cause.place == finding.place and not own and _accounts_for(cause, finding)
                    if same_line or (
                        runs_it and not (own and finding.exact) and _accounts_for(cause, finding)
                    ):
                        cause.tests += finding.tests
                        outer.findings.remove(finding)
                        break
