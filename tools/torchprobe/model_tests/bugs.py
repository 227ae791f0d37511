"""Checks a bug that a model reports, and makes a finding of it for as long as its test fails."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runbox.errors import InputError
from torchprobe import sources
from torchprobe.codebase import Codebase, with_project_path
from torchprobe.examination import Examination
from torchprobe.judge import Finding
from torchprobe.model_tests import fixes, patching, records, running, writing
from torchprobe.model_tests.records import Bug, Edit
from torchprobe.schema import CONTRACTS, CaseResult, Place

MAX_REASON = 1000
_FAULTS_OF_THE_TEST = ("NameError", "ImportError", "ModuleNotFoundError", "FixtureLookupError")


def report(
    examination: Examination, test: str, file: Path, line: int, why: str, edits: Sequence[Edit]
) -> tuple[Finding, str]:
    """Stores the bug, replacing any for that test. Returns its finding, and why its fix is unverified."""
    codebase, out = examination.codebase, examination.out
    lines = _code_of(codebase, file)
    if not 1 <= line <= len(lines):
        raise InputError(f"{file.name} has lines 1 to {len(lines)}. Give the line that is wrong.")
    if not (why := "".join(filter(str.isprintable, " ".join(why.split())))[:MAX_REASON]):
        raise InputError("Say in `why` what the code should do, and what it does instead.")
    test, failures, ran = _failures(codebase, test)
    kept = records.load(out)
    bug = Bug(
        test=test, file=records.stored_path(out, file), line=line, code=lines[line - 1].strip(), why=why
    )
    found, fault = finding_of(examination, bug.model_copy(update={"edits": tuple(edits)}), failures)[:2]
    is_broken = any(failure.error in _FAULTS_OF_THE_TEST and not failure.place for failure in failures)
    # A fix that makes the test pass proves the link too, as it must for a constant.
    if not found.diff and (is_broken or str(file) not in ran):
        why_not = "the test itself is broken" if is_broken else f"the test runs no line of {file.name}"
        raise InputError(
            f"Not reported: {why_not}{f', and {fault}' * bool(fault)}. {running.summary(failures[0])}."
        )
    bug = bug.model_copy(update={"edits": tuple(edits) if found.diff else ()})
    kept.bugs = [*(other for other in kept.bugs if other.test != test), bug]
    records.save(out, kept)
    return found, fault


def withdraw(out: Path, tests: Sequence[str]) -> bool:
    """Removes the bugs that were reported with these tests. False if there were none."""
    kept = records.load(out)
    others = [bug for bug in kept.bugs if bug.test not in tests]
    if len(others) == len(kept.bugs):
        return False
    records.save(out, kept.model_copy(update={"bugs": others}))
    return True


def _code_of(codebase: Codebase, file: Path) -> list[str]:
    if not is_project_code(codebase, file):
        raise InputError(
            f"{codebase.display_path(file)} is not among the code under test. Give the file that is wrong."
        )
    return sources.text_of(file).split("\n")


def is_project_code(codebase: Codebase, file: Path) -> bool:
    is_test = file.name.startswith(("test_", "conftest", CONTRACTS)) and file not in codebase.files
    is_seen = any(map(file.is_relative_to, codebase.sandbox.readable))
    return file.is_file() and file.suffix in (".py", ".ipynb") and is_seen and not is_test


def _failures(codebase: Codebase, test: str) -> tuple[str, list[CaseResult], set[str]]:
    """The test's full name, its failing cases, and the files that they ran."""
    name, separator, function = test.strip().partition("::")
    if not separator:
        raise InputError("Name the test as file::function, such as test_by_hand.py::test_last_step.")
    file = writing.file_named(codebase, name)
    if not file.is_file():
        raise InputError(f"There is no {file.name}. Write the test first, with write_tests.")
    run = running.run_file(codebase, file)
    if not (cases := run.of(f"{file.name}::{function}")):
        known = ", ".join(dict.fromkeys(running.without_case(result.node) for result in run.failures))
        raise InputError(f"{file.name} ran no test called {function}. These fail: {known or 'none'}.")
    if not (failures := [case for case in cases if case.outcome == "failed"]):
        raise InputError(f"Not reported: {function} does not fail on the code, so it shows no bug.")
    whole = failures[0].node if "[" in function else running.without_case(failures[0].node)
    return whole, failures, {place.file for case in failures for place in run.lines.get(case.node, ())}


def place_of(out: Path, bug: Bug) -> Place:
    """The bug's line today, found by its text, since the file may have been edited."""
    file = records.real_path(out, bug.file)
    same = [n for n, text in enumerate(sources.text_of(file).split("\n"), 1) if text.strip() == bug.code]
    return Place(str(file), min(same, key=lambda number: abs(number - bug.line), default=bug.line))


def definitions_at(file: Path, lines: Sequence[int]) -> list[str]:
    """The file's classes and functions that hold any of these lines."""
    try:
        body = ast.parse(sources.text_of(file)).body if lines else []
    except (InputError, SyntaxError, ValueError, RecursionError):
        body = []
    definitions = (node for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef))
    return [d.name for d in definitions if any(d.lineno <= line <= (d.end_lineno or 0) for line in lines)]


def definition_at(place: Place) -> str:
    return [*definitions_at(Path(place.file), [place.line]), Path(place.file).name][0]


def as_finding(project: Path, out: Path, bug: Bug, evidence: str = "") -> Finding:
    place = place_of(out, bug)
    advice = "The model gave no fix that could be verified."
    finding = Finding(
        definition_at(place), "bug", "formula", bug.why, place, advice, evidence, [bug.test], origin="model"
    )
    return with_project_path(finding, project)


def finding_of(
    examination: Examination, bug: Bug, failures: Sequence[CaseResult]
) -> tuple[Finding, str, set[str]]:
    """The bug's finding, why its fix is not verified, and the tests that pass with the fix."""
    codebase = examination.codebase
    finding = as_finding(codebase.project, codebase.out, bug, running.summary(failures[0]))
    if not bug.edits:
        return finding, "", set()
    file = Path(finding.place.file)
    try:
        patch = patching.patch_of(file, bug.edits, finding.place.line)
    except InputError as error:
        return finding, str(error).rstrip("."), set()
    trial = fixes.try_fix(
        examination, bug.test, patch, writing.written_for(codebase, records.load(codebase.out))
    )
    if trial.fault:
        return finding, trial.fault, set()
    advice = "; ".join(f"replace `{edit.old.strip()}` with `{edit.new.strip()}`" for edit in bug.edits)
    advice = " ".join(f"R{advice[1:]}.".split())
    return replace(finding, advice=advice, diff=patch.diff(codebase.display_path(file))), "", trial.passing
