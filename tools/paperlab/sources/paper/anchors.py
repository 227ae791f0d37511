"""Finds a number in the paper, in line with its row's label. No table needs to be rebuilt for that."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from paperlab.sources.paper.cells import is_measured, is_number, plain, without_citations
from paperlab.sources.paper.model import Box, Entry, Page, Paper, PaperTable, Phrase, StoredPaper, TableRow
from paperlab.sources.values import Value, parse_value

IN_LINE = 0.8  # ems between the middles of a label and its number; the next row is over one away

_TOKEN = re.compile(r"\d*\.\d+|\d+|[^\W\d_]+|[+*†✓✗]")
_PARTLY, _WHOLLY = 1, 2


@dataclass(frozen=True)
class Anchor:
    source: str
    page: int | None
    quote: str  # the row, or the line of the page
    text: str  # the cell
    value: Value
    table: PaperTable | None = None
    box: Box | None = None


@dataclass(frozen=True)
class _Cell:
    table: PaperTable
    row: TableRow
    entry: Entry
    values: list[Value]
    in_row: list[str]
    in_column: tuple[str, ...]
    numbered: list[str]  # the numbers before it with their headings, as "Depth 110"

    def fits(self, labels: Sequence[str]) -> list[int]:
        return [self._fit(label, [*self.in_row, *self.in_column]) for label in labels]

    def is_in_row(self, labels: Sequence[str]) -> bool:
        """A table of one row may have no label for it."""
        return any(self._fit(label, self.in_row or self.in_column) for label in labels)

    def _fit(self, label: str, texts: Sequence[str]) -> int:
        return _WHOLLY if _fit(label, self.numbered) == _WHOLLY else _fit(label, texts)


def row_text(row: TableRow) -> str:
    return " | ".join(entry.text for entry in row.entries)


@lru_cache(maxsize=2**14)
def values_of(text: str) -> list[Value]:
    """ "76.1 / 92.9" is two."""
    text = without_citations(text).lstrip("*†‡")
    whole = parse_value(text)
    return [whole] if whole else [value for part in re.split(r"[/|]", text) if (value := parse_value(part))]


class Finder:
    def __init__(self, edition: StoredPaper) -> None:
        self._edition, self._paper = edition, edition.paper
        self._cells = list(_cells(edition.paper))

    def anchor(self, number: float, labels: Sequence[str], page: int | None = None) -> Anchor | None:
        """Where the number stands in line with one of the labels, and with most of them."""
        cells = [
            (sum(cell.fits(labels)), -place, cell, value)
            for place, cell in enumerate(self._cells)
            for value in cell.values
            if value.number == number
            and (page is None or cell.table.page in (page, None))
            and cell.is_in_row(labels)
        ]
        if cells:
            *_, cell, value = max(cells, key=lambda found: found[:2])
            return self._of_cell(cell, value)
        pages = [one for one in self._paper.pages if page in (None, one.number)]
        return next((found for one in pages for found in self._on_page(one, number, labels)), None)

    def named(self, labels: Sequence[str], table: PaperTable | None = None) -> list[Anchor]:
        """The cells that all of the labels name, and name best. There must be one for the row."""
        cells = [
            (sum(fits), cell)
            for cell in self._cells
            if table in (None, cell.table) and all(fits := cell.fits(labels)) and cell.is_in_row(labels)
        ]
        best = max((fit for fit, _ in cells), default=0)
        return [self._of_cell(cell, value) for fit, cell in cells if fit == best for value in cell.values]

    def knows(self, label: str, table: PaperTable | None = None) -> bool:
        """Whether a row or column has this label."""
        return any(cell.fits([label])[0] for cell in self._cells if table in (None, cell.table))

    def _of_cell(self, cell: _Cell, value: Value) -> Anchor:
        table, box = cell.table, cell.entry.box
        if box is None and table.page:
            page = self._paper.pages[table.page - 1]
            boxes = [one.box for one in self._on_page(page, value.number, cell.in_row[-1:]) if one.box]
            boxes = [one for one in boxes if table.box and table.box.holds(one)]
            box = boxes[0] if len(boxes) == 1 else None
        source = self._edition.place(table.file, cell.row.line)
        return Anchor(source, table.page, row_text(cell.row), cell.entry.text, value, table, box)

    def _on_page(self, page: Page, number: float, labels: Sequence[str]) -> Iterator[Anchor]:
        for phrase in page.phrases:
            text = _trailing_number(phrase.text)
            for value in values_of(text) if text else ():
                if value.number != number:
                    continue
                tables = (one for one in self._paper.tables if one.page == page.number and one.box)
                table = next((one for one in tables if one.box and one.box.holds(phrase.box)), None)
                line = _line_up_to(phrase, page, table.box if table else None)
                if any(
                    _fit(label, [one.text for one in line if not is_measured(one.text)]) for label in labels
                ):
                    quote = " | ".join(one.text for one in line)
                    yield Anchor(self._edition.name, page.number, quote, text, value, table, phrase.box)


def _trailing_number(text: str) -> str:
    """A narrow table may set a number so close to its label that they are one phrase."""
    if not any(map(str.isdigit, text[-12:])) and not is_number(text):
        return ""
    return text if is_number(text) else last if is_measured(last := text.rpartition(" ")[2]) else ""


def _line_up_to(phrase: Phrase, page: Page, table: Box | None) -> list[Phrase]:
    line = (
        one
        for one in page.phrases
        if abs(one.box.y - phrase.box.y) < IN_LINE * phrase.size
        and one.box.left <= phrase.box.left
        and (table is None or table.holds(one.box))
    )
    return sorted(line, key=lambda one: one.box.left)


def _cells(paper: Paper) -> Iterator[_Cell]:
    for table in paper.tables:
        for row in table.rows:
            names = [row.band] if row.band else []
            numbered: list[str] = []
            for place, (entry, headings) in enumerate(zip(row.entries, table.headings, strict=False)):
                if values := values_of(entry.text):
                    yield _Cell(table, row, entry, values, list(names), headings, list(numbered))
                if entry.text and (not is_measured(entry.text) or (place == 0 and len(table.rows) > 1)):
                    names.append(entry.text)
                if headings and is_number(entry.text):
                    numbered.append(f"{headings[-1]} {entry.text}")


@lru_cache(maxsize=2**14)
def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(plain(without_citations(text)).casefold())


def _fit(label: str, texts: Sequence[str]) -> int:
    """Wholly if it is one of the texts; partly if it has all the words of one, or they have all of its."""
    own, others = _tokens(label), [tokens for text in texts if (tokens := _tokens(text))]
    if not own:
        return 0
    if any("".join(own) == "".join(other) for other in others):
        return _WHOLLY
    is_within = set(own) <= {token for other in others for token in other}
    holds_one = any(set(other) <= set(own) and any(map(str.isalpha, other)) for other in others)
    return _PARTLY if is_within or holds_one else 0
