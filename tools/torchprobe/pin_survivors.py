"""Adds pinning tests for the mutants that survive: many are drafted, and those that kill one are kept."""

from collections.abc import Collection
from dataclasses import replace

from runbox import warm
from torchprobe import examples, judge, mutation
from torchprobe.examination import Examination, FileReport, write_suites
from torchprobe.schema import Group, Test
from torchprobe.suite import render


def pin_survivors(
    examination: Examination, task: mutation.GradingTask, grade: mutation.Grade
) -> mutation.Grade:
    """Write the suites again with the tests that were found, and give the grade that they then have."""
    sandbox = examination.sandbox
    # A suite that someone has edited is left alone.
    reports = [r for r in examination.reports if r.suite not in r.edited and _with_survivors(r, grade)]
    if not reports:
        return grade
    given = examples.load(examination.out)
    extras = sandbox.draft_tests(
        [report.source for report in reports],
        {report.source.file: examples.for_file(given, report.source.file) for report in reports},
        examination.observed_calls,
        extra={report.source.file: _with_survivors(report, grade) for report in reports},
    )
    with warm.scratch() as folder:
        for report in reports:
            draft, file = extras[report.source.file], folder / f"{report.suite_name}.py"
            for target in draft.targets:
                target.groups = [
                    group for group in target.groups if group.tests and group.name in _standing(report)
                ]
            render.write_draft(report.source, draft, file)
        drafts = replace(
            task,
            suite=[folder / f"{report.suite_name}.py" for report in reports],
            pytest_args=mutation.isolated_pytest_args(folder),
            in_order=True,
            reads={folder / f"{report.suite_name}.py": sandbox.read_by(report.source) for report in reports},
        )
        better = mutation.regrade(grade, drafts, sandbox.environment, sandbox.job)
    killers = {better.deciding_tests[mutant] for mutant in grade.survivors if mutant in better.deciding_tests}
    for report in reports:
        groups = [group for target in extras[report.source.file].targets for group in target.groups]
        _add(report, groups, killers)
    write_suites(reports, examination.codebase)
    return better


def _with_survivors(report: FileReport, grade: mutation.Grade) -> list[str]:
    file = report.source.file.resolve()
    return sorted({mutant.target for mutant in grade.survivors if mutant.file == file})


def _standing(report: FileReport) -> dict[str, Group]:
    return {group.name: group for judged in report.judged_targets for group in judged.target.groups}


def _add(report: FileReport, extras: list[Group], killers: Collection[str]) -> None:
    for extra in extras:
        group = _standing(report)[extra.name]
        for test in extra.tests:
            cases = [
                c for c in test.cases if f"{report.suite_name}.py::{judge.node(extra, test, c)}" in killers
            ]
            if cases:
                group.tests.append(kept := _fitted(replace(test, cases=cases), group))
                report.outcomes.update({judge.node(group, kept, case): "passed" for case in judge.rows(kept)})


def _fitted(test: Test, group: Group) -> Test:
    """Gives the test a name that is new in its class. A single row that only gives arguments is inlined."""
    while any(other.name == test.name for other in group.tests):
        test = replace(test, suffix=f"{test.suffix}_more".lstrip("_"))
    first, *others = test.cases
    if others or first.source.startswith(("build=", "call=")):
        return test
    return replace(test, cases=[], facts=", ".join(filter(None, (first.source, test.facts))))
