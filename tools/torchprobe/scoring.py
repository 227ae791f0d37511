"""Grades the written suite by mutation, and the user's own tests beside it."""

from dataclasses import dataclass
from pathlib import Path

from torchprobe import existing_tests, mutation
from torchprobe.codebase import fingerprint
from torchprobe.examination import Examination, FileReport
from torchprobe.model_tests.review import ModelTestResults
from torchprobe.pin_survivors import pin_survivors
from torchprobe.sandbox import ENV
from torchprobe.schema import CONTRACTS


@dataclass(frozen=True)
class Scores:
    ours: mutation.Grade | None = None
    theirs: mutation.Grade | None = None
    """The grade of the tests that the user already had."""


_last: dict[object, Scores] = {}


def _grade_ours(
    examination: Examination, names: dict[Path, list[str]], suite: list[Path]
) -> mutation.Grade | None:
    if not suite:
        return None
    sandbox, arguments = examination.sandbox, mutation.isolated_pytest_args(examination.out)
    # Nobody watched what an edited suite reads, or a model's tests.
    drafted = (r for r in examination.reports if r.suite and r.suite not in r.edited)
    shared = set(examination.out.glob(f"{CONTRACTS}*.py"))
    reads = {r.suite: sandbox.read_by(r.source) | shared for r in drafted if r.suite}
    task = mutation.GradingTask(
        names, suite, sandbox.cwd, sandbox.readable, ENV, arguments, reads=reads, cache=sandbox.cache
    )
    return pin_survivors(examination, task, mutation.grade(task, sandbox.environment, sandbox.job))


def _grade_theirs(
    examination: Examination, names: dict[Path, list[str]], suite: list[Path]
) -> mutation.Grade | None:
    if not suite:
        return None
    task = existing_tests.grading_task(examination, names, suite)
    return mutation.grade(task, examination.sandbox.environment, examination.sandbox.job)


def _sound(report: FileReport, model_tests: ModelTestResults) -> list[str]:
    """The targets to mutate. Notebooks, scripts and code with a bug or a change are left out."""
    if report.change or report.source.as_script or report.source.file.suffix != ".py":
        return []
    buggy = {finding.target for finding in model_tests.findings if finding.severity == "bug"}
    buggy |= {judged.target.name for judged in report.judged_targets if judged.has_bug}
    tested = [judged.target.name for judged in report.judged_targets if judged.target.groups]
    reached = [] if report.source.only else model_tests.reached(report.source.file)
    return [name for name in dict.fromkeys([*tested, *reached]) if name not in buggy]


def score(examination: Examination, model_tests: ModelTestResults) -> Scores:
    names = {
        report.source.file: sound for report in examination.reports if (sound := _sound(report, model_tests))
    }
    if not names:
        return Scores()
    reports = [report for report in examination.reports if report.source.file in names]
    ours = [report.suite for report in reports if report.suite] + model_tests.files
    theirs = list(existing_tests.find([report.source for report in reports], examination.out))
    watched = [*names, *ours, *theirs, *existing_tests.steering_files(examination)]
    key = (id(examination.reports), str(names), fingerprint(watched))
    if key not in _last:
        scores = Scores(_grade_ours(examination, names, ours), _grade_theirs(examination, names, theirs))
        # Grading may have added tests to the suites.
        key = (*key[:-1], fingerprint(watched))
        _last.clear()
        _last[key] = scores
    return _last[key]
