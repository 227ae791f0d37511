"""Claims and settings from a paper's tables, whose layout says which columns name and which measure."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from paperlab.claims.schema import Claim
from paperlab.drafting.plan import wording
from paperlab.drafting.plan.cells import Cell, claims_from
from paperlab.drafting.plan.checkpoints import checkpoints
from paperlab.drafting.plan.hyperparameters import is_setting
from paperlab.drafting.plan.surroundings import Surroundings, stated_metric
from paperlab.names.parsing import parse_name
from paperlab.sources.document import sentences
from paperlab.sources.paper.anchors import row_text, values_of
from paperlab.sources.paper.cells import holds_numbers, is_blank, is_measured, is_number, without_citations
from paperlab.sources.paper.model import Paper, PaperTable, StoredPaper, TableRow
from paperlab.sources.plan import Hyperparameter

MAX_TITLE = 120
MAX_QUOTE = 200

_TICKED = re.compile(r"[✓✔√X]")
_CROSSED = re.compile(r"[✗✘×]")
_ADDS_TO_ROW = re.compile(r"[+–-]\s?[^\W\d]")
_SIZES = ("params", "flops", "macs")
_COSTS = ("", *_SIZES, "time", "memory")  # a table of data has these too


@dataclass(frozen=True)
class _Columns:
    names: list[int]
    values: list[int]


class _Metrics:
    """Which label of a cell is its metric. One row among many that sounds like a metric is still a method."""

    def __init__(self, table: PaperTable, rows: list[tuple[str, ...]], stated: str) -> None:
        self._stated = stated
        self._in_columns = any(_is_metric(text) for own in table.headings[1:] for text in own[-1:])
        written = {entry.text for row in table.rows for entry in row.entries} | {
            row.band for row in table.rows
        }
        places = [set(place) & written for place in zip_longest(*rows, fillvalue="")]
        self._in_rows = {
            name for place in places if 2 * sum(map(_is_metric, place)) > len(place) for name in place
        }

    def of(self, names: tuple[str, ...], headings: tuple[str, ...]) -> str:
        own = [*filter(_is_metric, reversed(headings)), *(name for name in names if name in self._in_rows)]
        beside_metrics = headings[-1] if self._in_columns and headings else ""
        return next(iter(own), "") or beside_metrics or self._stated


def _is_metric(label: str) -> bool:
    return bool(parse_name(label).metric) and not wording.is_proper_name(label)


def holds_results(table: PaperTable) -> bool:
    """Results carry deviations, arrows or a bold best, or are decimals under a metric or in most columns.

    Counts are whole numbers, and settings are of a different form in each row.
    """
    columns = [_column(table, at) for at in _columns(table).values]
    texts = [text for column in columns for text in column]
    headings = [text for own in table.headings for text in own]
    if not texts:
        return False
    is_marked = any(value.error is not None for text in texts for value in values_of(text))
    if is_marked or any(arrow in text for text in headings for arrow in "↑↓"):
        return True
    if _lists_settings(table):
        return False
    names = [
        *headings,
        *(row.entries[0].text for row in table.rows),
        wording.main_metric(_opening(table), False),
    ]
    if any(parse_name(name).metric not in _COSTS for name in names):
        return True
    bold = [row.entries[at].bold for row in table.rows for at in _columns(table).values]
    return (any(bold) and not all(bold)) or 2 * sum(map(_is_evenly_decimal, columns)) > len(columns)


def claims_of(edition: StoredPaper, table: PaperTable) -> list[Claim]:
    if not table.rows:
        return []
    columns = _columns(table)
    around = _surroundings(edition.paper, table)
    row_names = list(_row_names(table, columns.names))
    metrics = _Metrics(table, row_names, stated_metric(around))
    cells, rows = [], []
    for row, names in zip(table.rows, row_names, strict=True):
        for at in _without_descriptions(table, columns.values):
            values = values_of(row.entries[at].text)
            for value, headings in zip(values, _parted(table, at, len(values)), strict=False):
                metric = metrics.of(names, headings)
                labels = tuple(label for label in (*names, *headings) if label != metric)
                cells.append(Cell(value, labels, row.line, metric))
                rows.append(row)
    claims = claims_from(cells, around)
    return [
        claim.model_copy(
            update={
                "source": edition.place(table.file, row.line),
                "page": table.page,
                "quote": _quote(row, claim.paper),
                "tolerance": (claim.rounding or None) if claim.paper == 0 else None,
            }
        )
        for claim, row in zip(claims, rows, strict=True)
    ]


def settings_of(edition: StoredPaper, table: PaperTable) -> list[Hyperparameter]:
    """From a table that lists settings down its first column, or along its header."""
    where = f"{edition.name}, {table.label}" + (f", page {table.page}" if table.page else "")
    titles = [" ".join(headings) for headings in table.headings]
    is_list = bool(table.rows) and _lists_settings(table)
    if not is_list and not any(map(is_setting, titles[1:])):
        return []
    found = []
    for row in table.rows:
        for title, entry in list(zip(titles, row.entries, strict=True))[1:]:
            name, variant = (row.entries[0].text, title) if is_list else (title, row.entries[0].text)
            if not is_blank(entry.text):
                name = name if is_list and len(titles) == 2 else f"{name} ({variant})"
                found.append(Hyperparameter(name, entry.text, where))
    return found


def said_of(paper: Paper, table: PaperTable) -> list[str]:
    """Its caption, the paragraphs that refer to it, and what the paper says anywhere of its checkpoint."""
    number = re.escape(table.label.partition(" ")[2].rstrip("abcdefgh"))
    refers = re.compile(rf"\b(?:Table|Tab\.|TABLE)\s?{number}(?![\dIVX])")
    own = [one.text for one in paper.paragraphs if refers.search(one.text)]
    general = [
        sentence
        for one in paper.paragraphs
        if re.search(r"(?i)report|select", one.text)
        for sentence in sentences(one.text)
        if re.search(r"(?i)report|select", sentence) and checkpoints(sentence)
    ]
    return [table.caption, *own, *general]


def _surroundings(paper: Paper, table: PaperTable) -> Surroundings:
    caption, *prose = said_of(paper, table)
    asked = [one for text in prose for one in checkpoints(text) if one.by or one.pick == "last"]
    corner = table.headings[0][-1:] if table.headings[0] and parse_name(table.headings[0][-1]).metric else ()
    said = [one for text in prose for one in sentences(text)]
    # A sentence that picks the checkpoint by validation says nothing of the split but that it is the other.
    is_tested = any("test" in one.lower().split() and any(at.by for at in checkpoints(one)) for one in said)
    return Surroundings(
        title=title_of(table.label, caption),
        near=(*sentences(caption), *corner, *["test"] * is_tested),
        section=" ".join(one for one in said if table.label in one and not checkpoints(one)),
        checkpoints=(*checkpoints(caption), *(asked if len({one.pick for one in asked}) == 1 else ())),
    )


def title_of(label: str, caption: str) -> str:
    opening = sentences(caption)[0].rstrip(".")
    short = opening if len(opening) <= MAX_TITLE else opening[:MAX_TITLE].rpartition(" ")[0] + "…"
    return f"{label}: {short}" if short else label


def _opening(table: PaperTable) -> str:
    return sentences(table.caption)[0]


def _column(table: PaperTable, at: int) -> list[str]:
    return [row.entries[at].text for row in table.rows if not is_blank(row.entries[at].text)]


def _is_evenly_decimal(column: Sequence[str]) -> bool:
    places = Counter(len(found[1]) if (found := re.search(r"\.(\d+)", text)) else 0 for text in column)
    return bool(column) and 2 * places[0] < len(column)


def _lists_settings(table: PaperTable) -> bool:
    names = [row.entries[0].text for row in table.rows]
    named = sum(is_setting(name) or "param" in name.lower() for name in names)
    is_announced = re.search(r"(?i)hyper-?\s?param", " ".join((*table.headings[0], _opening(table))))
    is_mixed = not any(_is_evenly_decimal(_column(table, at)) for at in range(1, len(table.headings)))
    labels = [
        *(text for own in table.headings[1:] for text in own),
        *(name for name in names if not is_setting(name)),
    ]
    has_metric = any(parse_name(text).metric not in (*_COSTS, "loss") for text in labels)
    return not has_metric and (
        2 * named > len(names) or bool(is_announced and (named or is_mixed)) or (named > 1 and is_mixed)
    )


def _columns(table: PaperTable) -> _Columns:
    """Words before the first numbers name the rows. A later column does too, if they are alike without it."""
    every = range(len(table.headings))
    numeric = [at for at in every if _column(table, at) and holds_numbers(_column(table, at))]
    if numeric[:1] == [0] and len(numeric) > 1 and len(table.rows) > 1:
        numeric = numeric[1:]
    names = list(range(numeric[0] if numeric else 0))
    measured = [at for at in numeric if any(map(is_measured, _column(table, at)))]

    def kinds(columns: list[int]) -> int:
        return len({(row.band, *(row.entries[at].text for at in columns)) for row in table.rows})

    for at in every[len(names) :]:
        is_count = at not in measured and at < max(measured, default=0)
        is_named_metric = any(parse_name(text).metric for text in table.headings[at])
        if (at not in numeric or (is_count and not is_named_metric)) and kinds([*names, at]) > kinds(names):
            names.append(at)
    return _Columns(names, [at for at in numeric if at not in names])


def _without_descriptions(table: PaperTable, columns: list[int]) -> list[int]:
    """A model's size, or a whole number that stands before the results, describes the row."""
    first = next((at for at in columns if any(map(is_measured, _column(table, at)))), 0)
    metrics = {at: {parse_name(text).metric for text in table.headings[at]} - {""} for at in columns}
    is_alike = len({table.headings[at][:-1] for at in columns}) == 1 and not any(metrics.values())
    kept = [
        at for at in columns if not metrics[at] & set(_SIZES) and (at >= first or metrics[at] or is_alike)
    ]
    return kept or columns


def _row_names(table: PaperTable, columns: list[int]) -> Iterator[tuple[str, ...]]:
    base = ""
    for row in table.rows:
        names = [name for at in columns if (name := _name(table.headings[at], row.entries[at].text))]
        if names and _ADDS_TO_ROW.match(names[-1]):
            names[-1] = f"{base} {names[-1]}".strip()
        elif names:
            base = names[-1]
        yield (*filter(None, [without_citations(row.band)]), *names)


def _name(headings: tuple[str, ...], text: str) -> str:
    heading = without_citations(headings[-1]) if headings else ""
    if _TICKED.fullmatch(text) or _CROSSED.fullmatch(text):
        return heading if _TICKED.fullmatch(text) else f"no {heading}"
    if is_blank(text):
        return ""
    return f"{heading} {text}".strip() if is_number(text) else without_citations(text)


def _parted(table: PaperTable, at: int, count: int) -> list[tuple[str, ...]]:
    """The headings of each of a cell's numbers: "76.1 / 92.9" stands under "Top-1 / Top-5"."""
    headings = tuple(map(without_citations, table.headings[at]))
    if count < 2:
        return [headings]
    for place, heading in enumerate(headings):
        if len(parts := heading.split("/")) == count:
            return [(*headings[:place], part.strip(), *headings[place + 1 :]) for part in parts]
    parts = wording.paired_metrics(table.caption).split("/")
    if len(parts) != count:
        parts = [f"number {place} of {count}" for place in range(1, count + 1)]
    return [(*headings, part.strip()) for part in parts]


def _quote(row: TableRow, number: float) -> str:
    """The row, or of a wide one its names and the cell."""
    if len(row_text(row)) <= MAX_QUOTE:
        return row_text(row)
    kept = (
        one
        for one in row.entries
        if not is_measured(one.text) or any(v.number == number for v in values_of(one.text))
    )
    return row_text(replace(row, entries=tuple(kept)))
