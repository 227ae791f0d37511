"""Decides what a model's edits of the workspace may do to a verdict.

What the replication is measured against (the plan, the reference figures, the user's tests) is used as it
was before the model came, unless a person agrees to the edit. Everything else that the model wrote is used,
and what rests on it is marked until the user accepts it.
"""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Protocol

from pydantic import BeforeValidator

from paperlab import journal, stored
from paperlab.outputs.file_kinds import IMAGES
from paperlab.runs.inventory import is_earlier_result, is_readable_result
from paperlab.runs.spec import RunSpec
from paperlab.runs.suite import steers_pytest
from paperlab.sources.texts import is_page
from paperlab.workspace import (
    CLAIMS,
    PLAN,
    REFERENCE_IMAGES,
    REFERENCE_SCRIPT,
    REPORT,
    REPORT_PAGE,
    REPORTS,
    state,
)
from runbox.errors import InputError
from runbox.files import sha256, write_file
from runbox.text import read_text

MAX_DIFF_LINES = 40

# The criteria are the files that the code is judged by. Older reports have another word for them.
Touches = Annotated[
    Literal["criteria", "numbers", "tests", "nothing"],
    BeforeValidator(lambda word: "criteria" if word == "yardstick" else word),
]


class Change(Protocol):
    """A file that still is as a model left it."""

    @property
    def path(self) -> Path: ...
    @property
    def kind(self) -> str: ...
    @property
    def model(self) -> str: ...
    @property
    def original(self) -> Path | None: ...


class Edit(stored.Part):
    name: str
    kind: str
    model: str
    touches: Touches
    identity: str  # changes with the file, so that consent to one edit is no consent to the next
    accepted: bool | None = None  # None until the user has answered
    diff: str = ""

    @property
    def awaits_user(self) -> bool:
        return self.touches in ("numbers", "tests") and not self.accepted


@dataclass(frozen=True)
class EditedFiles:
    edits: tuple[Edit, ...]
    instead: Mapping[str, Path | None]  # the originals that stand in for edits not agreed to
    pages: Mapping[str, Path | None] = field(default_factory=dict)  # likewise, for what a claim may quote


def review(root: Path, changes: Sequence[Change], imported: Path | None) -> EditedFiles:
    """`imported` is the folder of finished results, if the job reads one."""
    answers = journal.load(root).answers
    edits, instead, pages = [], {}, {}
    for change in changes:
        edit = _edit(root, change, is_imported=bool(imported and change.path.is_relative_to(imported)))
        edits.append(edit.model_copy(update={"accepted": answers.get(edit.identity)}))
        if edit.touches == "criteria" and not edits[-1].accepted:
            instead[edit.name] = change.original
        elif edit.touches != "criteria" and edit.name != PLAN and _may_be_quoted(edit.name):
            pages[edit.name] = change.original
    return EditedFiles(tuple(edits), instead, pages)


def is_judged_by(name: str) -> bool:
    return _touches(name, "changed") == "criteria"


def _may_be_quoted(name: str) -> bool:
    return is_page(name) or name.lower().endswith(IMAGES)


def answer(root: Path, edits: Sequence[Edit], accepted: bool) -> None:
    answers = journal.load(root).answers | {edit.identity: accepted for edit in edits}
    journal.update(root, answers=answers)


def put_back_claims(root: Path, edited: EditedFiles) -> EditedFiles:
    """We write the claims file too, so an original cannot stand in for it: it has to take its place."""
    if CLAIMS not in edited.instead:
        return edited
    file, original = root / CLAIMS, edited.instead[CLAIMS]
    journal.update(root, set_aside=next(edit.diff for edit in edited.edits if edit.name == CLAIMS))
    if file.is_file() and not file.is_symlink():
        write_file(state(root, "set-aside", file.name), file.read_bytes())
    if original is None:
        file.unlink(missing_ok=True)
    else:
        write_file(file, original.read_bytes())
    instead = {name: source for name, source in edited.instead.items() if name != CLAIMS}
    return replace(edited, edits=tuple(edit for edit in edited.edits if edit.name != CLAIMS), instead=instead)


def _edit(root: Path, change: Change, is_imported: bool) -> Edit:
    path = change.path
    name = str(path.relative_to(root)) if path.is_relative_to(root) else path.name
    is_plain = path.is_file() and not path.is_symlink()
    content = sha256(path) if is_plain else str(path.readlink()) if path.is_symlink() else None
    touches = "numbers" if is_imported else _touches(name, change.kind)
    shows_diff = touches == "criteria" or (touches != "nothing" and change.kind == "changed")
    return Edit(
        name=name,
        kind=change.kind,
        model=change.model,
        touches=touches,
        identity=stored.digest([name, content])[:24],
        diff=_diff(change.original, path if is_plain else None) if shows_diff else "",
    )


def _touches(name: str, kind: str) -> Touches:
    states_the_paper = name in (PLAN, REFERENCE_SCRIPT) or name.startswith(f"{REFERENCE_IMAGES}/")
    is_test = name.startswith("tests/")
    if name == CLAIMS or (steers_pytest(name) and name != "pyproject.toml"):
        return "criteria"
    if kind != "added" and (states_the_paper or is_test or name == "pyproject.toml"):
        return "criteria"
    if is_test:
        return "tests"
    path = PurePosixPath(name)
    is_report = name in (REPORT, REPORT_PAGE) or name.startswith(
        (f"{REPORTS}/figures/", f"{REPORTS}/examination/")
    )
    if is_report or (is_earlier_result(path) and is_readable_result(path)):
        return "nothing"
    return "numbers" if states_the_paper or RunSpec("seed", ()).could_read(name) else "nothing"


def _diff(before: Path | None, after: Path | None) -> str:
    try:
        old, new = (read_text(path, limit=2**20).splitlines() if path else [] for path in (before, after))
    except InputError:
        return ""
    lines = [line[:200] for line in difflib.unified_diff(old, new, lineterm="", n=0)][2:]
    more = [f"... and {len(lines) - MAX_DIFF_LINES} more lines"] if len(lines) > MAX_DIFF_LINES else []
    return "\n".join(lines[:MAX_DIFF_LINES] + more)
