"""Leads the examination of a codebase: drafts the tests, runs them, judges the failures and writes the
suites.
"""

import copy
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from runbox import warm
from runbox.errors import InputError
from runbox.executors.local import usable_cores
from torchprobe import dismissals, examples, judge, regressions
from torchprobe.codebase import Codebase, fingerprint
from torchprobe.judge import Finding, JudgedTarget
from torchprobe.mutation import PINNING_PREFIX
from torchprobe.regressions import BehaviourChange
from torchprobe.sandbox import Sandbox
from torchprobe.schema import CaseResult, FileDraft, ObservedCall, Target
from torchprobe.sources import Skipped, SourceFile
from torchprobe.suite import files, render

MAX_REMEMBERED = 8


@dataclass
class FileReport:
    """All that is known about one source file and its suite."""

    source: SourceFile
    suite_name: str
    draft: FileDraft
    judged_targets: list[JudgedTarget] = field(default_factory=list)
    outcomes: dict[str, str] = field(default_factory=dict)
    """How each test of the suite ended, by node."""
    suite: Path | None = None
    edited: list[Path] = field(default_factory=list)
    draft_checksum: str = ""
    """The checksum of the suite before grading adds to it."""
    change: BehaviourChange | None = None
    """Set if the code fails its earlier pins. The suite is then left as it is."""
    pins: list[CaseResult] = field(default_factory=list)
    """The results of the pins that were in the folder before this run."""
    checked: object = None
    """The fingerprint of the suite when its pins were last run."""
    written: object = None
    """The text that was last written and the file's fingerprint then, so that it is not written twice."""


@dataclass
class Examination:
    codebase: Codebase
    reports: list[FileReport]
    observed_calls: list[ObservedCall]
    dismissals: dismissals.Dismissals
    orphans: list[BehaviourChange] = field(default_factory=list)
    """The suites whose code is gone."""

    @property
    def sandbox(self) -> Sandbox:
        return self.codebase.sandbox

    @property
    def project(self) -> Path:
        return self.codebase.project

    @property
    def out(self) -> Path:
        return self.codebase.out

    @property
    def skipped(self) -> list[Skipped]:
        empty = "Nothing in it works on tensors alone, or serves a training loop."
        idle = [report for report in self.reports if report.draft.error or not report.judged_targets]
        return sorted(
            [*self.codebase.skipped, *(Skipped(r.source.file, r.draft.error or empty) for r in idle)]
        )

    @property
    def changes(self) -> list[BehaviourChange]:
        return [report.change for report in self.reports if report.change] + self.orphans

    @property
    def judged_targets(self) -> list[JudgedTarget]:
        return [judged for report in self.reports for judged in report.judged_targets]

    @property
    def findings(self) -> list[Finding]:
        return [finding for judged in self.judged_targets for finding in judged.findings]

    def find(self, name: str) -> tuple[FileReport, JudgedTarget]:
        for report in self.reports:
            for judged in report.judged_targets:
                if re.sub(r"\.\w+$", "", name) in (
                    judged.target.name,
                    f"{report.source.file.name}::{judged.target.name}",
                ):
                    return report, judged
        known = ", ".join(judged.target.name for judged in self.judged_targets[:30]) or "none"
        raise InputError(f"There is no target called {name}. The targets are: {known}.")


_drafted: dict[object, tuple[list[FileReport], list[ObservedCall]]] = {}
_selected: dict[object, list[FileReport]] = {}


def _without_pins(target: Target) -> Target:
    groups = [
        replace(group, tests=[test for test in group.tests if not test.pinned]) for group in target.groups
    ]
    return replace(target, groups=[group for group in groups if group.tests])


def _run_drafts(sandbox: Sandbox, reports: Sequence[FileReport]) -> dict[Path, list[CaseResult]]:
    with warm.scratch() as folder:
        drafts = {}
        for report in reports:
            if any(target.groups for target in report.draft.targets):
                file = folder / f"{report.suite_name}.py"
                render.write_draft(report.source, report.draft, file)
                drafts[report.source] = [file]
        return sandbox.test(drafts, folder, diagnose=True)


def draft_and_judge(
    sandbox: Sandbox,
    suite_names: dict[SourceFile, str],
    given: dict[str, examples.DeclaredExample],
    observed_calls: Sequence[ObservedCall],
) -> list[FileReport]:
    """Draft each source's tests, run them and judge them. Nothing is written to the user's folder."""
    written = {source.file: examples.for_file(given, source.file) for source in suite_names}
    file_drafts = sandbox.draft_tests(list(suite_names), written, observed_calls)
    reports = [
        FileReport(
            replace(source, as_script=file_drafts[source.file].as_script),
            suite_name,
            file_drafts[source.file],
        )
        for source, suite_name in suite_names.items()
    ]
    results = _run_drafts(sandbox, reports)
    for report in reports:
        own = results.get(report.source.file, [])
        report.outcomes = {result.node.partition("::")[2]: result.outcome for result in own}
        for target in report.draft.targets:
            example = written[report.source.file].get(target.name)
            target.example = example.origin if example else target.example
            report.judged_targets.append(judge.judge(target, own))
    judge.fold_across_targets([judged for report in reports for judged in report.judged_targets])
    return reports


def _select_tests(
    codebase: Codebase, drafts: list[FileReport], dismissed: dismissals.Dismissals
) -> list[FileReport]:
    """A copy of the reports with dismissals applied, and with only the tests that go into the suites."""
    reports = copy.deepcopy(drafts)
    judged_targets = [judged for report in reports for judged in report.judged_targets]
    for judged in judged_targets:
        judged.findings = list(map(codebase.with_project_path, judged.findings))
    if dismissed:
        dismissals.apply(judged_targets, dismissed)
    _run_pins(codebase, reports)
    for report in reports:
        ended, report.outcomes = report.outcomes, {}
        pinned = {result.node.split("::")[1] for result in report.pins if "::" in result.node}
        for judged in report.judged_targets:
            # Code with a bug gets no new pins. It keeps any that it had, so that its fix is still checked by
            # them.
            if judged.has_bug and pinned.isdisjoint(group.name for group in judged.target.groups):
                judged.target = _without_pins(judged.target)
            tests = ((group, test) for group in judged.target.groups for test in group.tests)
            for node in (judge.node(group, test, case) for group, test in tests for case in judge.rows(test)):
                report.outcomes[node] = "xfailed" if node in judged.warned else ended[node]
    return reports


def _run_pins(codebase: Codebase, reports: Sequence[FileReport]) -> None:
    """Runs the pins of each existing suite. Its other tests have just been drafted and run afresh."""
    standing = {}
    for report in reports:
        source = report.source
        suites = files.generated(source, codebase.out, report.suite_name)[-1:]
        if source.only and not suites:  # until one class has a suite of its own, its file's holds it
            whole = replace(source, only=None)
            suites = files.generated(whole, codebase.out, files.suite_names([whole], codebase.out)[whole])[
                -1:
            ]
        if fingerprint(suites) != report.checked:
            report.change, report.pins, report.checked = None, [], fingerprint(suites)
            standing[source] = suites
    results = codebase.sandbox.test(standing, codebase.out, only=PINNING_PREFIX)
    for report in reports:
        for suite in standing.get(report.source, ()):
            own = tuple(f"{suite.name}::{g.name}::" for target in report.draft.targets for g in target.groups)
            pins = results[report.source.file]
            report.suite = suite
            report.pins = [p for p in pins if p.node.startswith(own)] if report.source.only and own else pins
            report.change = regressions.change_of(
                report.source.file, suite, report.draft.targets, report.pins
            )


def write_suites(reports: Sequence[FileReport], codebase: Codebase, keep_graded: bool = False) -> None:
    """With `keep_graded`, a suite that differs from the draft only by what grading added stays as it is."""
    tested = [report for report in reports if any(judged.target.groups for judged in report.judged_targets)]
    if not tested:
        return
    shared, cache = files.write_contracts(codebase.out, render.contracts()), codebase.sandbox.cache

    def text_of(report: FileReport) -> str:
        key = "suite", repr((report.source, report.draft.names, report.judged_targets, shared))
        if (text := cache.get(key)) is None:
            text = render.tidied(render.suite(report.source, report.draft, report.judged_targets, shared))
            cache.put(key, text)
        return str(text)

    with ThreadPoolExecutor(usable_cores()) as pool:  # most of the time is ruff's
        for report, text in zip(tested, pool.map(text_of, tested), strict=True):
            if not report.suite or report.written != (text, fingerprint([report.suite])):
                _write_suite(report, text, shared, codebase, keep_graded)


def _write_suite(report: FileReport, text: str, shared: Path, codebase: Codebase, keep_graded: bool) -> None:
    out = codebase.out
    report.draft_checksum = report.draft_checksum or files.digest(text)
    stamp = files.stamp_of(report.suite) if report.suite else None
    if keep_graded and stamp and stamp.draft == report.draft_checksum and not stamp.is_edited:
        report.outcomes |= {result.node.partition("::")[2]: result.outcome for result in report.pins}
        # With any other name, an edited suite may stand beside it, which only `files.write` finds.
        if report.suite and report.suite.stem == report.suite_name and stamp.checksum == files.digest(text):
            report.written = text, fingerprint([report.suite])
    else:
        report.suite, report.edited = files.write(
            report.source, out, report.suite_name, text, report.draft_checksum
        )
        report.written = text, fingerprint([report.suite])
        if report.suite not in report.edited:
            tests = ((g, test) for v in report.judged_targets for g in v.target.groups for test in g.tests)
            pins = [
                judge.node(g, test, case) for g, test in tests if test.pinned for case in judge.rows(test)
            ]
            codebase.sandbox.keep_pins(report.source, report.suite, shared, pins)
    assert report.suite
    report.checked = fingerprint([report.suite])
    regressions.remember(report.source.file, report.suite)


def examine(
    codebase: Codebase, observed: Sequence[ObservedCall] = (), update: bool = False, will_grade: bool = False
) -> Examination:
    """Examines the code and writes its suites. A repeated call is cheap while nothing has changed.

    `observed` is how a real run called the code, and `update` accepts changed behaviour.
    """
    out, dismissed = codebase.out, dismissals.load(codebase.out)
    if not codebase.sources:
        return Examination(codebase, [], [], dismissed, regressions.orphans(codebase, update))
    given = examples.load(out)
    key = (codebase.fingerprint(out / examples.FILE_NAME), str(observed))
    if key not in _drafted:
        if len(_drafted) >= MAX_REMEMBERED:
            _drafted.clear()
            _selected.clear()
        written = {source.file: examples.for_file(given, source.file) for source in codebase.sources}
        render.contracts()  # Now, while the worker is importing torch.
        observed_calls = [*observed, *codebase.sandbox.observe(codebase.sources, written, codebase.own_tests)]
        _drafted[key] = (
            draft_and_judge(
                codebase.sandbox, files.suite_names(codebase.sources, out), given, observed_calls
            ),
            observed_calls,
        )
    drafts, observed_calls = _drafted[key]
    if (both := (key, tuple(dismissed.values()))) not in _selected:
        _selected[both] = _select_tests(codebase, drafts, dismissed)
    reports = _selected[both]
    _run_pins(codebase, reports)
    for report in reports:
        if report.change and update and not report.draft.error:
            _accept(report)
    write_suites([report for report in reports if not report.change], codebase, keep_graded=not will_grade)
    return Examination(codebase, reports, observed_calls, dismissed, regressions.orphans(codebase, update))


def _accept(report: FileReport) -> None:
    """Accepts changed behaviour. An unedited suite is removed if its file has no target left."""
    stamp = files.stamp_of(report.suite) if report.suite else None
    is_needless = not report.source.only and not any(judged.target.groups for judged in report.judged_targets)
    if report.suite and stamp and not stamp.is_edited and is_needless:
        report.suite.unlink()
    report.change, report.suite, report.pins = None, None, []


def try_example(examination: Examination, name: str, arguments: dict[str, str], origin: str) -> Path:
    """Keep an example if the target, or its method, runs on it. A model's never replaces a person's."""
    report, judged = examination.find(name)
    method = name.rpartition("::")[2].partition(".")[2]
    name, given = ".".join(filter(None, (judged.target.name, method))), examples.load(examination.out)
    if not arguments:
        raise InputError("Give `build`, `call` or both.")
    earlier = examples.for_file(given, report.source.file).get(name)
    if earlier and earlier.origin == "user" and origin != "user":
        raise InputError(
            f"The user wrote the example for {name}, and it stays. Tell them what you would change."
        )
    example, key = (
        examples.DeclaredExample(examples.checked(arguments, "`KEY`"), origin),
        f"{report.source.file.name}::{name}",
    )
    source = replace(report.source, only=name)
    (tried,) = draft_and_judge(
        examination.sandbox, files.suite_names([source]), {**given, key: example}, examination.observed_calls
    )
    if not any(judged.target.groups for judged in tried.judged_targets):
        raise InputError(
            f"Not kept. {tried.judged_targets[0].reason if tried.judged_targets else tried.draft.error}"
        )
    return examples.save(examination.out, key, example)


def rerun(codebase: Codebase) -> list[CaseResult]:
    """Runs the generated suites that are in the folder for this code, edited or not."""
    out = codebase.out
    suites = {
        source: [
            *files.generated(source, out, suite_name),
            *filter(Path.is_file, [files.added(out, suite_name)]),
        ]
        for source, suite_name in files.suite_names(codebase.sources, out).items()
    }
    return [result for results in codebase.sandbox.test(suites, out).values() for result in results]
