"""What the steps of a job pass on to each other: a model's notes, consents and test-architect's results."""

from pathlib import Path
from typing import Any

from pydantic import Field

from paperlab import stored
from paperlab.workspace import state

FILE = "journal.json"


class Note(stored.Part):
    """A model's prose, which lasts as long as the code and commands that it speaks of."""

    section: str
    text: str
    model: str
    about: str


class Finding(stored.Part):
    target: str
    severity: str
    message: str
    place: str


class Examination(stored.Part):
    """What test-architect made of `src/`."""

    sources: str = ""  # a digest of the code that it saw
    not_done: str = ""  # why it did not run
    targets: int = 0
    exercised: int = 0
    findings: tuple[Finding, ...] = ()
    suite: tuple[str, ...] = ()


class Journal(stored.Stored):
    notes: tuple[Note, ...] = ()
    answers: dict[str, bool] = Field(default_factory=dict)  # whether the user accepted each edit of a model's
    set_aside: str = ""  # the diff of a model's own edit of the claims file
    stale: tuple[str, ...] = ()  # how the plan and the claims file differ
    examination: Examination | None = None
    test_writing: Examination | None = None


def load(root: Path) -> Journal:
    file = state(root, FILE)
    return stored.load(file, Journal) if file.exists() else Journal()


def update(root: Path, **changes: Any) -> Journal:
    """The caller holds the workspace's lock."""
    before = load(root)
    after = before.model_copy(update=changes)
    if after != before:
        stored.save(state(root, FILE), after)
    return after


def start_job(root: Path, by_model: bool) -> None:
    """An edit that was set aside is told in that job's report alone, and a model cannot clear it."""
    update(root, stale=(), set_aside=load(root).set_aside if by_model else "")
