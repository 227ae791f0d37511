"""The result of one test-architect job: its findings, headline, exit code and JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torchprobe import dismissals
from torchprobe.examination import Examination
from torchprobe.judge import Finding, JudgedTarget
from torchprobe.model_tests.review import ModelTestResults
from torchprobe.schema import Place
from torchprobe.scoring import Scores

MAX_LISTED = 12
MAX_SURVIVORS = 5


def count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'s' * (number != 1 and number != 0)}"


def printable(text: str) -> str:
    """The text with a space for each control character, which neither a terminal nor XML should get."""
    return "".join(character if character.isprintable() else " " for character in text)


def percent(part: int, whole: int) -> str:
    """Rounded up, so that the share of untested lines never looks smaller than it is."""
    return f"{-(-100 * part // whole)}%"


def limited(items: list[str], limit: int = MAX_LISTED) -> list[str]:
    """The first items, and a line that counts the rest."""
    more = [f"…and {len(items) - limit} more, which `--json` lists."] * (len(items) > limit)
    return [*items[:limit], *more]


@dataclass(frozen=True)
class WatchSummary:
    """What was found by watching the commands given with `--run`."""

    findings: Sequence[Finding] = ()
    ran: bool = False
    text: str = ""
    view: str = ""
    data: Sequence[dict[str, Any]] = ()


@dataclass(frozen=True)
class Answer:
    examination: Examination
    model_tests: ModelTestResults
    scores: Scores = field(default_factory=Scores)
    watched: WatchSummary = field(default_factory=WatchSummary)
    fixed: Sequence[Finding] = ()
    """The bugs whose fixes the user applied during this job."""

    def display_path(self, path: Path | str) -> str:
        return self.examination.codebase.display_path(path)

    def where(self, place: Place) -> str:
        return f"{self.display_path(place.file)}:{place.line}"

    @cached_property
    def _every_finding(self) -> list[Finding]:
        """Bugs first. A generic finding that a model's verified fix cures is merged into the model's bug."""
        dismissed = self.examination.dismissals
        models = {
            finding.id: replace(finding, tests=list(finding.tests)) for finding in self.model_tests.findings
        }
        tools = []
        for report in self.examination.reports:
            for finding in (finding for judged in report.judged_targets for finding in judged.findings):
                cure = self.model_tests.cured.get(f"{report.suite and report.suite.name}::{finding.tests[0]}")
                if cure in models and not dismissals.is_accepted(finding, dismissed):
                    models[cure].tests += finding.tests
                else:
                    tools.append(finding)
        every = [
            dismissals.demoted(one, dismissed) for one in (*self.watched.findings, *tools, *models.values())
        ]
        return sorted(every, key=lambda finding: finding.severity != "bug")

    @property
    def findings(self) -> list[Finding]:
        return [
            one for one in self._every_finding if not dismissals.is_accepted(one, self.examination.dismissals)
        ]

    @property
    def accepted(self) -> list[Finding]:
        """The findings that the user dismissed. The advice of each is the user's reason."""
        return [
            one for one in self._every_finding if dismissals.is_accepted(one, self.examination.dismissals)
        ]

    def of(self, severity: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == severity]

    @property
    def suite(self) -> list[Path]:
        return [report.suite for report in self.examination.reports if report.suite] + self.model_tests.files

    @property
    def outcomes(self) -> dict[str, str]:
        """How each test ended, by `file::node`."""
        ended: dict[str, str] = {}
        for report in (report for report in self.examination.reports if report.suite):
            assert report.suite
            ended |= {f"{report.suite.name}::{node}": outcome for node, outcome in report.outcomes.items()}
            ended |= dict.fromkeys(report.change.tests if report.change else (), "failed")
        return ended | {result.node: result.outcome for result in self.model_tests.results}

    @property
    def tests(self) -> Counter[str]:
        return Counter(self.outcomes.values())

    @cached_property
    def judged_targets(self) -> list[JudgedTarget]:
        """Every target, with the lines that a model's tests run counted as covered."""
        return [_with_lines_run(judged, self.model_tests.lines) for judged in self.examination.judged_targets]

    @cached_property
    def targets(self) -> list[dict[str, Any]]:
        """A JSON row for each target. A file that could not be imported gets one row of its own."""
        unimported = [
            {
                "name": report.source.only or self.display_path(report.source.file),
                "exercised": False,
                "reason": report.draft.error,
                "file": str(report.source.file),
                "kind": "file",
                "not_run": [],
            }
            for report in self.examination.reports
            if report.draft.error
        ]
        return sorted([*unimported, *map(_target_json, self.judged_targets)], key=self._position)

    def _position(self, row: dict[str, Any]) -> int:
        files = [str(report.source.file) for report in self.examination.reports]
        return files.index(row["file"]) if row["file"] in files else len(files)

    def has_model_tests(self, row: dict[str, Any]) -> bool:
        return row["name"] in self.model_tests.reached(Path(row["file"]))

    @property
    def gaps(self) -> list[JudgedTarget]:
        """The targets whose lines ran only in part, the least tested first."""
        in_part = [
            v for v in self.judged_targets if v.missed and (v.exercised or len(v.missed) < v.statements)
        ]
        return sorted(in_part, key=lambda judged: (-len(judged.not_run), -len(judged.missed)))

    @property
    def exit_code(self) -> int:
        if self.of("bug") or self.examination.changes:
            return 1
        if (
            self.watched.ran
            or self.model_tests.lines
            or any(judged.exercised for judged in self.judged_targets)
        ):
            return 0
        return 3 if self.targets else 0 if self.examination.codebase.changed_since else 2

    @property
    def headline(self) -> str:
        exercised = sum(judged.exercised for judged in self.judged_targets)
        counts = [count(len(self.of("bug")), "bug"), count(len(self.of("warning")), "warning")]
        counts += [f"{count(len(self.fixed), 'bug')} fixed"] * bool(self.fixed)
        counts += [f"{len(self.accepted)} accepted"] * bool(self.accepted)
        changes = self.examination.changes
        found = f"behaviour changed in {count(len(changes), 'file')}; " * bool(changes) + ", ".join(counts)
        found = found[0].upper() + found[1:]
        if not exercised and (self.watched.ran or self.watched.findings):
            return f"{found} in the watched run; no target was exercised"
        if not exercised and (self.model_tests.lines or self.findings or changes):
            return f"{found}; no target was exercised" + ", but a model's tests ran" * bool(
                self.model_tests.lines
            )
        if not self.targets and (ref := self.examination.codebase.changed_since):
            return f"Nothing to test: no PyTorch code differs from {ref}"
        if not self.targets:
            return "Nothing to test: no class or function works on tensors, or serves a training loop"
        if not exercised:
            return "Nothing could be tested"
        partly = sum(judged.exercised and bool(judged.not_run) for judged in self.judged_targets)
        total, missed = (
            sum(v.statements for v in self.judged_targets),
            sum(len(v.missed) for v in self.judged_targets),
        )
        reach = f"{exercised} of {count(len(self.targets), 'target')} exercised"
        by_model = sum(not row["exercised"] and self.has_model_tests(row) for row in self.targets)
        reach += f", {partly} only in part" * bool(partly) + f", and {by_model} more by a model" * bool(
            by_model
        )
        parts = [found, reach]
        parts += [f"{percent(missed, total)} of their lines never ran"] if missed else []
        skipped = self.examination.skipped
        return "; ".join([*parts, *[f"{count(len(skipped), 'file')} skipped"] * bool(skipped)])

    def data(self) -> dict[str, Any]:
        mutation = self.scores.ours.to_json() if self.scores.ours else None
        if mutation and self.scores.theirs:
            mutation["existing_tests"] = self.scores.theirs.to_json()
        changes = [
            {"file": c.place.file, "line": c.place.line, "targets": c.targets, "message": c.message}
            | {"tests": c.tests, "diff": c.diff}
            for c in self.examination.changes
        ]
        return {
            "suite": list(map(str, self.suite)),
            "targets": self.targets,
            "skipped": [{"file": str(file), "reason": reason} for file, reason in self.examination.skipped],
            "findings": [
                _finding_json(f, "fix" if f.severity == "bug" else "question") for f in self.findings
            ],
            "accepted": [
                _finding_json(finding, "reason") | {"severity": "accepted"} for finding in self.accepted
            ],
            "fixed": [_finding_json(finding, "fix") for finding in self.fixed],
            "changes": changes,
            "tests": {outcome: self.tests[outcome] for outcome in ("passed", "failed", "xfailed", "skipped")},
            "mutation": mutation,
            "runs": list(self.watched.data),
        }


def _with_lines_run(judged: JudgedTarget, lines: set[Place]) -> JudgedTarget:
    target = judged.target
    ran = {line for file, line in lines if file == target.place.file}
    spans = (span for statements in target.statements.values() for span in statements)
    reached = {start for start, end in spans if not ran.isdisjoint(range(start, end + 1))}
    not_run = [name for name in judged.not_run if reached.isdisjoint(s for s, _ in target.statements[name])]
    return replace(judged, missed=[line for line in judged.missed if line not in reached], not_run=not_run)


def _target_json(judged: JudgedTarget) -> dict[str, Any]:
    target = judged.target
    row = {"name": target.name, "exercised": judged.exercised, "reason": judged.reason}
    row.update(file=target.place.file, kind=target.kind, not_run=judged.not_run)
    row.update(lines={"total": judged.statements, "not_run": judged.missed})
    for group in target.groups[:1]:
        row["example"] = {
            "build": group.build,
            "call": group.call,
            "sizes": group.sizes,
            "origin": target.example,
        }
    return row


def _finding_json(finding: Finding, advice_key: str) -> dict[str, Any]:
    return {
        "id": finding.id,
        "target": finding.target,
        "severity": finding.severity,
        "kind": finding.kind,
        "message": finding.message,
        "file": finding.place.file,
        "line": finding.place.line,
        advice_key: finding.advice,
        "example": finding.example,
        "tests": finding.tests,
        "origin": finding.origin,
        "fix_verified": bool(finding.diff),
        "diff": finding.diff,
    }
