"""What a run wrote or printed, as named numbers that remember where they stood."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

STDOUT = "stdout"
TRACKERS = ("wandb", "mlflow")  # stand for a file too; what TensorBoard got is read from its own files
REPEATS = "repeats"  # the axis of a list of folds, seeds or classes, whose last entry is no result
IN_BRACKETS = " in brackets"  # ends the name of the second number in `acc 71.9 (76.1)`


@dataclass(frozen=True)
class CommandResult:
    """What one command left behind."""

    command: str  # as the claims file gives it
    log: Path | None = None
    # Each file that it wrote, by its path in the workspace, as it stood when the command ended.
    files: Mapping[str, Path] = field(default_factory=dict)
    events: Path | None = None  # the observer's summary of the command, as JSON
    failure: str = ""  # why it did not end well; nothing that it left counts then


class Point(NamedTuple):
    value: float  # may be NaN or infinite
    step: float | None = None
    line: int | None = None


@dataclass(frozen=True)
class Reading:
    """A single number, or a series of them under one name."""

    file: str  # a path in the workspace, or STDOUT
    key: str
    labels: tuple[str, ...]  # the key's parts, outermost first; the last names the number itself
    points: tuple[Point, ...]  # a long series is thinned, but keeps its ends and its extremes
    count: int = 1  # before thinning
    mean: float = 0.0  # likewise
    finite: bool = True  # likewise
    unit: str = ""  # as printed beside the number
    axis: str = ""  # what `step` counts
    command: int = 1  # counted from 1
    context: tuple[str, ...] = ()  # what stood around it: a heading, or the run's settings
    restarts: bool = False  # its steps start again, so it holds several runs that nothing tells apart
    # False where its key only says where it stood. It can be pointed at, but no tool pairs it.
    named: bool = True
    tail: tuple[float, ...] = ()  # the last values of a series that was thinned
    per: str = ""  # what its unit is divided by, as in `ms/batch`
    caveat: str = ""  # what in the log says that its last value is no result
    rest: str = ""  # what follows its last value on the line, or is noted in its row


class Statement(NamedTuple):
    """A sentence of a run, or one of its settings."""

    file: str  # empty for an argument that the observer saw
    line: int | None
    text: str
    field: str = ""  # the setting's name
    is_routine: bool = False  # it is printed again and again

    def __str__(self) -> str:
        return f"{self.field}={self.text}" if self.field else self.text


@dataclass(frozen=True)
class RunBehaviour:
    """What was seen of one command, beside its numbers."""

    read: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()
    probed: Mapping[str, bool] = field(default_factory=dict)  # what it looked for, and whether it was there
    caught: tuple[str, ...] = ()  # errors that it spoke of and went on from
    parts: Mapping[float, float] = field(default_factory=dict)  # "50 of 10000": each whole's largest part
    statements: tuple[Statement, ...] = ()


@dataclass(frozen=True)
class Outputs:
    """Everything that one seed's commands left."""

    commands: tuple[str, ...] = ()
    readings: tuple[Reading, ...] = ()
    images: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # files that could not be read, and limits that were reached
    failures: Mapping[int, str] = field(default_factory=dict)  # by command, counted from 1
    behaviour: Mapping[int, RunBehaviour] = field(default_factory=dict)  # likewise
