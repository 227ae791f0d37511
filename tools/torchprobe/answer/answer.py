"""All that one job found, with its headline, its exit code and its JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torchprobe import dismissals
from torchprobe.draft import Place
from torchprobe.examination import Examination
from torchprobe.judge import Finding, Verdict
from torchprobe.model_tests.review import Review
from torchprobe.scoring import Scores

MAX_LISTED = 12
MAX_SURVIVORS = 5


def count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'s' * (number != 1 and number != 0)}"


def printable(text: str) -> str:
    """The text with a space for each control character, which neither a terminal nor XML should get."""
    return "".join(character if character.isprintable() else " " for character in text)


def share(part: int, whole: int) -> str:
    """Rounded up, so that it never reads better than it is."""
    return f"{-(-100 * part // whole)}%"


def first(items: list[str], limit: int = MAX_LISTED) -> list[str]:
    more = [f"…and {len(items) - limit} more, which `--json` lists."] * (len(items) > limit)
    return [*items[:limit], *more]


@dataclass(frozen=True)
class Watched:
    """What was seen of the user's own commands."""

    findings: Sequence[Finding] = ()
    ran: bool = False
    text: str = ""
    view: str = ""
    data: Sequence[dict[str, Any]] = ()


@dataclass(frozen=True)
class Answer:
    examination: Examination
    added: Review
    scores: Scores = field(default_factory=Scores)
    watched: Watched = field(default_factory=Watched)
    fixed: Sequence[Finding] = ()
    """The bugs whose fixes the user applied during this job."""

    def shown(self, path: Path | str) -> str:
        return self.examination.codebase.shown(path)

    def where(self, place: Place) -> str:
        return f"{self.shown(place.file)}:{place.line}"

    @cached_property
    def _every_finding(self) -> list[Finding]:
        """A finding of the tools' that a model's verified fix cures is the model's bug, and joins it."""
        dismissed = self.examination.dismissals
        models = {finding.id: replace(finding, tests=list(finding.tests)) for finding in self.added.findings}
        tools = []
        for report in self.examination.reports:
            for finding in (finding for verdict in report.verdicts for finding in verdict.findings):
                cure = self.added.cured.get(f"{report.suite and report.suite.name}::{finding.tests[0]}")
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
        """Those that the user dismissed. Their advice is the user's reason."""
        return [
            one for one in self._every_finding if dismissals.is_accepted(one, self.examination.dismissals)
        ]

    def of(self, severity: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == severity]

    @property
    def suite(self) -> list[Path]:
        return [report.suite for report in self.examination.reports if report.suite] + self.added.files

    @property
    def outcomes(self) -> dict[str, str]:
        """How each test ended, by `file::node`."""
        ended: dict[str, str] = {}
        for report in (report for report in self.examination.reports if report.suite):
            assert report.suite
            ended |= {f"{report.suite.name}::{node}": outcome for node, outcome in report.outcomes.items()}
            ended |= dict.fromkeys(report.change.tests if report.change else (), "failed")
        return ended | {result.node: result.outcome for result in self.added.results}

    @property
    def tests(self) -> Counter[str]:
        return Counter(self.outcomes.values())

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """With the lines that a model's tests run counted too."""
        return [_also_running(verdict, self.added.lines) for verdict in self.examination.verdicts]

    @cached_property
    def targets(self) -> list[dict[str, Any]]:
        """A file that could not be imported stands as one target."""
        unimported = [
            {
                "name": report.source.only or self.shown(report.source.file),
                "exercised": False,
                "reason": report.survey.error,
                "file": str(report.source.file),
                "kind": "file",
                "not_run": [],
            }
            for report in self.examination.reports
            if report.survey.error
        ]
        return sorted([*unimported, *map(_target_json, self.verdicts)], key=self._position)

    def _position(self, row: dict[str, Any]) -> int:
        files = [str(report.source.file) for report in self.examination.reports]
        return files.index(row["file"]) if row["file"] in files else len(files)

    def has_model_tests(self, row: dict[str, Any]) -> bool:
        return row["name"] in self.added.reached(Path(row["file"]))

    @property
    def gaps(self) -> list[Verdict]:
        """The targets that ran, but not all of them, the least tested first."""
        in_part = [v for v in self.verdicts if v.missed and (v.exercised or len(v.missed) < v.statements)]
        return sorted(in_part, key=lambda verdict: (-len(verdict.not_run), -len(verdict.missed)))

    @property
    def exit_code(self) -> int:
        if self.of("bug") or self.examination.changes:
            return 1
        if self.watched.ran or self.added.lines or any(verdict.exercised for verdict in self.verdicts):
            return 0
        return 3 if self.targets else 0 if self.examination.codebase.changed_since else 2

    @property
    def headline(self) -> str:
        exercised = sum(verdict.exercised for verdict in self.verdicts)
        counts = [count(len(self.of("bug")), "bug"), count(len(self.of("warning")), "warning")]
        counts += [f"{count(len(self.fixed), 'bug')} fixed"] * bool(self.fixed)
        counts += [f"{len(self.accepted)} accepted"] * bool(self.accepted)
        changes = self.examination.changes
        found = f"behaviour changed in {count(len(changes), 'file')}; " * bool(changes) + ", ".join(counts)
        found = found[0].upper() + found[1:]
        if not exercised and (self.watched.ran or self.watched.findings):
            return f"{found} in the watched run; no target was exercised"
        if not exercised and (self.added.lines or self.findings or changes):
            return f"{found}; no target was exercised" + ", but a model's tests ran" * bool(self.added.lines)
        if not self.targets and (ref := self.examination.codebase.changed_since):
            return f"Nothing to test: no PyTorch code differs from {ref}"
        if not self.targets:
            return "Nothing to test: no class or function works on tensors, or serves a training loop"
        if not exercised:
            return "Nothing could be tested"
        partly = sum(verdict.exercised and bool(verdict.not_run) for verdict in self.verdicts)
        total, missed = sum(v.statements for v in self.verdicts), sum(len(v.missed) for v in self.verdicts)
        reach = f"{exercised} of {count(len(self.targets), 'target')} exercised"
        by_model = sum(not row["exercised"] and self.has_model_tests(row) for row in self.targets)
        reach += f", {partly} only in part" * bool(partly) + f", and {by_model} more by a model" * bool(
            by_model
        )
        parts = [found, reach]
        parts += [f"{share(missed, total)} of their lines never ran"] if missed else []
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


def _also_running(verdict: Verdict, lines: set[Place]) -> Verdict:
    target = verdict.target
    ran = {line for file, line in lines if file == target.place.file}
    spans = (span for statements in target.statements.values() for span in statements)
    reached = {start for start, end in spans if not ran.isdisjoint(range(start, end + 1))}
    not_run = [name for name in verdict.not_run if reached.isdisjoint(s for s, _ in target.statements[name])]
    return replace(verdict, missed=[line for line in verdict.missed if line not in reached], not_run=not_run)


def _target_json(verdict: Verdict) -> dict[str, Any]:
    target = verdict.target
    row = {"name": target.name, "exercised": verdict.exercised, "reason": verdict.reason}
    row.update(file=target.place.file, kind=target.kind, not_run=verdict.not_run)
    row.update(lines={"total": verdict.statements, "not_run": verdict.missed})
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
