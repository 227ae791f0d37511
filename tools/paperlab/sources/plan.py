"""What a plan says, apart from how it was written."""

from dataclasses import dataclass
from typing import Literal

from paperlab.claims.schema import Claim, Claims, Figure, Quantity, Relation
from paperlab.sources.paper.model import StoredPaper


@dataclass(frozen=True)
class Passage:
    """A paragraph or list item as plain text."""

    text: str
    line: int
    headings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Hyperparameter:
    name: str
    value: str
    source: str = ""  # empty where the plan names none
    line: int = 0


@dataclass(frozen=True)
class PlannedCommand:
    text: str  # with `{seed}` in place of its seed
    role: Literal["run", "prepare", "setup", "optional"]
    line: int
    label: str = ""  # the comment or table row that says what it is for


@dataclass(frozen=True)
class Plan:
    title: str = ""
    file: str = ""  # the plan, or the README that stands in for it
    passages: tuple[Passage, ...] = ()
    scaled_down: tuple[str, ...] = ()  # the sentences that say so
    hyperparameters: tuple[Hyperparameter, ...] = ()
    commands: tuple[PlannedCommand, ...] = ()
    claims: tuple[Claim, ...] = ()
    quantities: tuple[Quantity, ...] = ()
    relations: tuple[Relation, ...] = ()
    figures: tuple[Figure, ...] = ()
    notes: tuple[str, ...] = ()  # what looked like a result but could not be read
    command_notes: tuple[str, ...] = ()  # which commands were assumed or left out
    paper: StoredPaper | None = None

    def notes_for(self, claims: Claims) -> tuple[str, ...]:
        """What was said of the drafted commands no longer holds once someone has chosen others."""
        is_drafted = all(command.origin == "tool" for command in claims.commands)
        return (*self.notes, *(self.command_notes if is_drafted else ()))
