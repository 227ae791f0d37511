"""`dismissed.toml`, beside the suite: the findings that a person accepts, or that a model calls false."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

from runbox.errors import InputError
from runbox.files import write_file
from runbox.text import read_text
from torchprobe import toml_files
from torchprobe.judge import Finding, JudgedTarget

FILE_NAME = "dismissed.toml"
VERSION = 1
_HEADER = f"""\
# Findings of test-architect that need no action. Commit this file; delete an entry to see its finding again.
version = {VERSION}
"""


class Dismissal(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    id: Annotated[str, StringConstraints(to_lower=True)]
    reason: Annotated[str, StringConstraints(min_length=1)]
    by: Literal["user", "model"] = "user"
    finding: str = ""
    """The finding's message, for whoever reads the file."""


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = VERSION
    dismissed: list[Dismissal] = []


Dismissals = Mapping[str, Dismissal]


def load(out: Path) -> Dismissals:
    """By id. A person's entry beats a model's."""
    entries = toml_files.load(out / FILE_NAME, _File, VERSION).dismissed
    return {entry.id: entry for entry in sorted(entries, key=lambda entry: entry.by == "user")}


def save(out: Path, findings: Sequence[Finding], reason: str, by: Literal["user", "model"]) -> Path:
    """Entries are appended, so the rest of the file stays as it is."""
    import tomlkit

    if not (reason := " ".join(reason.split())):
        raise InputError("Give a reason, so that the next reader knows why this needs no action.")
    file, known = out / FILE_NAME, load(out)
    document = tomlkit.parse(read_text(file) if file.exists() else _HEADER)
    for finding in {finding.id: finding for finding in findings}.values():
        if finding.id not in known or (known[finding.id].by, by) == ("model", "user"):
            said = f"{Path(finding.place.file).name}, {finding.target}: {finding.message}"[:200]
            entry = {"id": finding.id, "finding": said, "reason": reason, "by": by}
            document.setdefault("dismissed", tomlkit.aot()).append(entry)
    write_file(file, tomlkit.dumps(document))
    return file


def demoted(finding: Finding, dismissals: Dismissals) -> Finding:
    """A dismissed finding as a warning, with the reason as its advice. Any other finding is unchanged."""
    if (entry := dismissals.get(finding.id)) is None:
        return finding
    advice = entry.reason if entry.by == "user" else f"A model dismissed this: {entry.reason}"
    return replace(finding, severity="warning", advice=advice)


def is_accepted(finding: Finding, dismissals: Dismissals) -> bool:
    return finding.id in dismissals and dismissals[finding.id].by == "user"


def apply(judged_targets: Sequence[JudgedTarget], dismissals: Dismissals) -> None:
    """Marks the tests of dismissed findings as xfail, so that the suite passes and gets its pins."""
    reasons: dict[str, str] = {}
    for judged in judged_targets:
        judged.findings = [demoted(finding, dismissals) for finding in judged.findings]
        reasons |= {test: f.advice for f in judged.findings if f.id in dismissals for test in f.tests}
    failing = {test for v in judged_targets for f in v.findings if f.severity == "bug" for test in f.tests}
    for judged in judged_targets:
        groups = tuple(f"{group.name}::" for group in judged.target.groups)
        judged.warned |= {
            test: reason
            for test, reason in reasons.items()
            if test.startswith(groups) and test not in failing
        }
        judged.has_bug = judged.has_bug and any(test.startswith(groups) for test in failing)
