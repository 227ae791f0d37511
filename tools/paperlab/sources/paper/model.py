"""What is read from a paper. Places on a page are in points, from its top left corner."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    def overlap(self, other: "Box") -> float:
        """How far the two share their horizontal extent; the gap between them is negative."""
        return min(self.right, other.right) - max(self.left, other.left)

    def holds(self, other: "Box") -> bool:
        """Whether the other's centre lies in this one."""
        return self.left <= other.x <= self.right and self.top <= other.y <= self.bottom

    def grown(self, margin: float) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


class Phrase(NamedTuple):
    """Words that stand together on one line: a cell, a label, a line of prose."""

    text: str
    box: Box
    size: float
    bold: bool = False
    upright: bool = True


@dataclass(frozen=True)
class Page:
    number: int
    box: Box
    phrases: tuple[Phrase, ...] = ()
    images: tuple[Box, ...] = ()
    turn: int = 0  # quarter turns clockwise that set its text upright


class Entry(NamedTuple):
    text: str = ""
    bold: bool = False
    box: Box | None = None


@dataclass(frozen=True)
class TableRow:
    """A label that spans several rows is repeated in each."""

    entries: tuple[Entry, ...]
    band: str = ""  # the heading across the table that it stands under
    line: int = 0


@dataclass(frozen=True)
class PaperTable:
    """One with no rows is there, but only as a picture or in a layout that could not be rebuilt."""

    label: str  # "Table 2"
    caption: str
    headings: tuple[tuple[str, ...], ...] = ()  # of each column, from the top down
    rows: tuple[TableRow, ...] = ()
    file: str = ""  # the .tex file
    page: int | None = None
    box: Box | None = None  # with its caption
    is_picture: bool = False


@dataclass(frozen=True)
class PlottedLine:
    label: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    is_cut: bool = False  # it starts outside the axes, so that its first point here is not its first


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Plot:
    """One pair of axes of a vector figure."""

    title: str
    x: Axis
    y: Axis
    lines: tuple[PlottedLine, ...]


@dataclass(frozen=True)
class PaperFigure:
    label: str  # "Figure 3"
    caption: str
    page: int | None = None
    box: Box | None = None  # with its caption
    plots: tuple[Plot, ...] = ()  # none where it can only be compared by eye


@dataclass(frozen=True)
class Paragraph:
    text: str
    page: int | None = None
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class Paper:
    title: str = ""
    paragraphs: tuple[Paragraph, ...] = ()
    tables: tuple[PaperTable, ...] = ()
    figures: tuple[PaperFigure, ...] = ()
    pages: tuple[Page, ...] = ()  # none for LaTeX that comes without its PDF
    notes: tuple[str, ...] = ()  # what could not be read
    inputs: dict[str, str] = field(default_factory=dict)  # the hash of each .tex file; empty if missing


@dataclass(frozen=True)
class StoredPaper:
    """A paper as one workspace keeps it."""

    name: str  # its path in the workspace, its file name, or "arXiv:1706.03762"
    paper: Paper
    folder: Path  # holds the reading, a copy of the PDF and the pictures drawn from it
    prefix: str = ""  # stands before the names of its .tex files

    def place(self, file: str, line: int) -> str:
        """As a claim's `source` gives it."""
        return f"{self.prefix}{file}:{line}" if file and line else self.name

    def page_picture(self, page: int) -> Path:
        return self.folder / f"page-{page}.png"

    def figure_picture(self, figure: PaperFigure) -> Path:
        return self.folder / f"figure-{''.join(filter(str.isalnum, figure.label.partition(' ')[2]))}.png"


class Unreadable(Exception):
    """Ends the sentence "FILE ...", with the cause and the fix."""
