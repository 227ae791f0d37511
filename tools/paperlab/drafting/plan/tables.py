"""Reads the numbers of a table of results, each with its row's and column's names."""

import re
from collections.abc import Iterator
from dataclasses import replace

from paperlab.drafting.plan.cells import Cell
from paperlab.drafting.plan.columns import EMPTY, PAPERS, Column, columns_of, is_round, named_values
from paperlab.drafting.plan.scope import EXCLUDED, without_exclusion
from paperlab.names.parsing import Name, parse_name
from paperlab.names.units import split_unit, unit_named
from paperlab.sources.document import Table
from paperlab.sources.grids import Row
from paperlab.sources.values import Value, parse_value, uses_decimal_commas
from paperlab.workspace import PLAN
from runbox.errors import InputError

MAX_CELLS = 20_000

_BLAND = re.compile(r"(?i)[\s()/,]*(?:values?|results?|numbers?|wert|mean(?: ± (?:std|sd))?)?[\s()/,]*")
_DITTO = ("", '"', "〃", "″", "''", "↳", "same", "ditto")
_YES = re.compile(r"(?i)[✓✔✅☑]\ufe0f?|yes|y|true|on")
_NO = re.compile(r"(?i)[✗✘❌×]|no\b.*|n|false|off|out\b.*|skip\w*")
_ADDS_TO_ROW = re.compile(r"[+−–-]\s?\w|w/o? |with(?:out)? ")

Headings = tuple[str, ...]


def table_cells(table: Table, paired_metrics: str = "") -> tuple[list[Cell], list[str]]:
    """The table's numbers, and notes on the cells that look like numbers but cannot be read.

    `paired_metrics` is what the caption says of cells that hold several numbers: "PSNR / SSIM".
    """
    if len(table.rows) * len(table.rows[0].cells) > MAX_CELLS:
        raise InputError(
            f"{PLAN}:{table.line}: the table has over {MAX_CELLS:,} cells. Keep those to replicate."
        )
    columns, body = columns_of(table)
    commas = uses_decimal_commas([cell for row in body for cell in row.cells])
    places = [place for place, column in enumerate(columns) if column.role == "value"]
    cells: list[Cell] = []
    notes: list[str] = []
    for row, labels, metric in _named_rows(columns, body):
        for place in places:
            text, headings = row.cells[place], columns[place].headings
            found = _values(headings, text, commas) or _values((*headings, paired_metrics), text, commas)
            for names, value in found:
                cell = Cell(_with_spread(value, columns, row, place), labels, row.line, metric)
                cells.append(_with_remarks(_under(cell, names), columns, row, len(places)))
            if not found and re.search(r"\d", text):
                notes.append(f"Line {row.line}: {text[:60]!r} is not a single number, so it is no claim.")
    return cells, notes


def other_cells(table: Table) -> list[Cell]:
    """The numbers that `table_cells` leaves, but for spreads and the round ones that name a row."""
    columns, body = columns_of(table)
    commas = uses_decimal_commas([cell for row in body for cell in row.cells])
    cells = []
    for row, labels, metric in _named_rows(columns, body):
        for column, text in zip(columns, row.cells, strict=True):
            if column.role == "error" or (column.role == "label" and is_round(text)):
                continue
            found = _values(column.headings, text, commas)
            if column.role == "value" and found:
                continue
            if not found and column.role in ("value", "note"):  # "76.1 / 92.9", under a single name
                parts = [parse_value(part, commas) for part in text.split("/")]
                found = [((*column.headings, f"part {at}"), one) for at, one in enumerate(parts, 1) if one]
            names = tuple(label for label in labels if label != _label(column.headings[-1], text))
            cells += [Cell(value, (*names, *headings), row.line, metric) for headings, value in found]
    return cells


def _named_rows(columns: list[Column], body: list[Row]) -> Iterator[tuple[Row, tuple[str, ...], str]]:
    """Each row with its labels and its metric, where a column gives that."""
    above: dict[int, str] = {}
    band = base = ""
    for row in body:
        texts = set(row.cells) - {""}
        if texts == {row.cells[0]} and not parse_value(row.cells[0]):  # a heading across the table
            band, above = row.cells[0], {}
            continue
        above = _continued(columns, row, above)
        labels = [
            _label(columns[at].headings[-1], text)
            for at, text in above.items()
            if columns[at].role == "label"
        ]
        if labels and _ADDS_TO_ROW.match(labels[-1]):
            labels[-1] = f"{base} {labels[-1]}".strip()
        elif labels:
            base = labels[-1]
        yield (
            row,
            (band, *labels),
            next((text for at, text in above.items() if columns[at].role == "metric"), ""),
        )


def _continued(columns: list[Column], row: Row, above: dict[int, str]) -> dict[int, str]:
    """The row's names by column. A blank before the first of them continues the row above."""
    names = {}
    continues = True
    for place, column in enumerate(columns):
        if column.role in ("label", "metric"):
            text, earlier = row.cells[place], above.get(place, "")
            is_switch = _YES.fullmatch(earlier) or _NO.fullmatch(earlier)
            continues = continues and text.lower() in _DITTO and not is_switch
            names[place] = earlier if continues else text
    return names


def _label(heading: str, text: str) -> str:
    if _YES.fullmatch(text):
        return heading
    if _NO.fullmatch(text) and " " not in text:
        return f"no {heading}"
    if text == "∞":
        return f"{heading} {text}"
    if (value := parse_value(text)) and value.unit != "times":
        unit, name = split_unit(heading)
        name = re.sub(r"\(\s*\)|\[\s*\]", "", name).strip(" #")
        return f"{name} {text}{'%' if unit == '%' and not value.unit else ''}".strip()
    return "" if EMPTY.fullmatch(text) else text


def _values(headings: Headings, text: str, commas: bool) -> list[tuple[Headings, Value]]:
    """A cell's values under their headings: "76.1 / 92.9" under "Top-1 / Top-5 accuracy" is two."""
    if value := parse_value(text, commas):
        return [(headings, value)]
    if named := named_values(text, commas):
        telling = tuple(one for one in headings if parse_name(one) != Name())
        return [(telling, value) for value in named]
    parts = [parse_value(part, commas) for part in text.split("/")]
    heading = headings[-1]
    if re.search(r"\) ?/", heading):  # each name has its own unit
        heading = re.sub(r"\(([^()/]*)\)", r"[\1]", heading)
    found = re.fullmatch(r"(?:(.*)\()?([^()]*/[^()]*)\)?(.*)", heading)
    if not found or len(parts) != found[2].count("/") + 1:
        return []
    *names, last = (name.strip() for name in found[2].split("/"))
    shared = (
        re.sub(r"^\S+", "", last)
        if parse_name(names[0]).metric in ("", "top") and "[" not in names[0]
        else ""
    )
    titles = [f"{name} {found[1] or ''} {found[3]}".strip() for name in (*(n + shared for n in names), last)]
    return [((*headings[:-1], title), value) for title, value in zip(titles, parts, strict=True) if value]


def _with_spread(value: Value, columns: list[Column], row: Row, place: int) -> Value:
    is_beside = any(column.role == "error" for column in columns[place + 1 : place + 2])
    spread = parse_value(row.cells[place + 1].lstrip("± ")) if is_beside else None
    return replace(value, error=abs(spread.number)) if spread else value


def _under(cell: Cell, headings: Headings) -> Cell:
    """Adds a column's headings to a cell's labels. One that only says "Paper (%)" gives its unit alone."""
    labels, unit = list(cell.labels), ""
    for heading in headings:
        name = PAPERS.sub("", heading)
        stated, rest = split_unit(name)
        if _BLAND.fullmatch(rest):
            unit = unit or stated
        else:
            labels.append(re.sub(r"\(\s*\)", "", name).strip(" ,:"))
    return replace(cell, labels=tuple(labels), unit=unit)


def _with_remarks(cell: Cell, columns: list[Column], row: Row, value_columns: int) -> Cell:
    """Adds what the row's other columns say: its unit, tolerance, key and scope."""
    beside = {column.role: text for column, text in zip(columns, row.cells, strict=True) if text}
    notes = [
        text for column, text in zip(columns, row.cells, strict=True) if column.role in ("note", "scope")
    ]
    corner = next((column.title for column in columns if column.role == "metric"), "")
    unit = beside.get("unit", "")
    tolerance = parse_value(beside.get("tolerance", "").lstrip("±+/- "))
    remarks = [*cell.labels, cell.metric, cell.value.remark, *notes]
    excluded = next(filter(EXCLUDED.search, remarks), "")
    if _NO.fullmatch(beside.get("scope", "")):
        excluded = f"not to be replicated ({beside['scope']})"
    return replace(
        cell,
        labels=tuple(map(without_exclusion, cell.labels)),
        metric=without_exclusion(cell.metric),
        key=beside.get("key", "") if value_columns == 1 else "",
        unit=unit_named(unit) or split_unit(f"({unit})")[0] or cell.unit or split_unit(corner)[0],
        tolerance=tolerance.number if tolerance and tolerance.number > 0 and not tolerance.unit else None,
        out_of_scope=excluded and f"The plan's table says: {excluded}",
    )
