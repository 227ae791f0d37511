"""Runs the tests that models have written for this code, and turns their failures into findings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from torchprobe.examination import Examination
from torchprobe.judge import Finding
from torchprobe.model_tests import bugs, one_test, records, running, writing
from torchprobe.model_tests.records import Records
from torchprobe.model_tests.running import PytestRun
from torchprobe.schema import CaseResult, Place


@dataclass
class ModelTestResults:
    files: list[Path] = field(default_factory=list)
    results: list[CaseResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    lines: set[Place] = field(default_factory=set)
    """The project's lines that these tests run."""
    cured: dict[str, str] = field(default_factory=dict)
    """For each test that passes with a verified fix, the id of that fix's finding."""

    def reached(self, file: Path) -> list[str]:
        """The file's classes and functions that these tests run."""
        return bugs.definitions_at(file, [line for name, line in self.lines if name == str(file)])


def lines_run(examination: Examination) -> ModelTestResults:
    """Runs the files, but makes no findings and so tries no fix."""
    codebase, review = examination.codebase, ModelTestResults()
    for file in writing.written_for(codebase, records.load(codebase.out)) if codebase.sources else ():
        run = running.run_file(codebase, file)
        review.files.append(file)
        review.results += run.results
        review.lines.update(*run.lines.values())
    return review


def review(examination: Examination) -> ModelTestResults:
    if not examination.codebase.sources:
        return ModelTestResults()
    found, kept = lines_run(examination), records.load(examination.out)
    claimed = _add_reported(examination, kept, found)
    for file in found.files:
        run = running.run_file(examination.codebase, file)
        found.findings += _unclaimed(file, run, kept, claimed | found.cured.keys())
    for file, results, findings in one_test.run(examination):
        found.files.append(file)
        found.results += results
        found.findings += findings
    found.findings = list(map(examination.codebase.with_project_path, found.findings))
    return found


def _add_reported(examination: Examination, kept: Records, found: ModelTestResults) -> set[str]:
    """Adds the reported bugs to `found`, and returns their failing tests. Equal reports are merged."""
    codebase, claimed = examination.codebase, set[str]()
    for bug in kept.bugs:
        file, test = records.real_path(codebase.out, bug.file), codebase.out / bug.test.partition("::")[0]
        is_ours = file in codebase.files or test in found.files
        if not (
            is_ours
            and test.parent == codebase.out
            and test.is_file()
            and bugs.is_project_code(codebase, file)
        ):
            continue
        failures = [
            case for case in running.run_file(codebase, test).of(bug.test) if case.outcome == "failed"
        ]
        if not failures:
            continue
        claimed.update(case.node for case in failures)
        finding, _, passing = bugs.finding_of(examination, bug, failures)
        if twin := next(
            (f for f in found.findings if (f.place, f.diff) == (finding.place, finding.diff)), None
        ):
            twin.tests += finding.tests
        else:
            found.findings.append(finding)
            found.cured |= dict.fromkeys(passing - found.cured.keys(), finding.id)
    return claimed


def _unclaimed(file: Path, run: PytestRun, kept: Records, explained: set[str]) -> Iterator[Finding]:
    """A failure that no bug accounts for: a regression if the test once passed, and otherwise a question."""
    failures = {running.without_case(one.node): one for one in run.failures if one.node not in explained}
    for test, failure in failures.items():
        lacks_package = failure.error == "CollectionError" and "ModuleNotFoundError" in failure.message
        is_new = not lacks_package and test.partition("::")[2] not in kept.files[file.name].failing
        place = failure.place or max(run.lines.get(failure.node, ()), default=Place(str(file), 1))
        yield Finding(
            bugs.definition_at(place),
            "bug" if is_new else "warning",
            "formula",
            f"The model's test {test} fails. {running.summary(failure)}.",
            place,
            "It did not fail when it was written, so look at what has changed since."
            if is_new
            else "No bug was reported for it. Is the test wrong, or the code?",
            test,
            [test],
            origin="model",
        )
