"""Numbers in CSV and TSV files."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat

from paperlab.names.units import unit_named
from paperlab.outputs.rows import HEAD_ROWS, MAX_MATRIX, add_record, naming_fields, number_in
from paperlab.outputs.series import Collector

_FIRST_COLUMN = "(column 1)"  # of a file with no header
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:[,'\s]\d{3})+\.\d+|[-+]?\d{1,3}(?:,\d{3}){2,}")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:[.\s]\d{3})+),\d+(?:[eE][-+]?\d+)?\s?%?")


def add_delimited(collector: Collector, lines: Iterable[str], skip: int = 0) -> None:
    """Reads rows under their header. The first `skip` lines are an earlier command's."""
    records = _records(lines)
    head = list(islice(records, HEAD_ROWS))
    settings = naming_fields([record for _, record in head if _FIRST_COLUMN not in record])
    for line, record in chain(head, records):
        if line > skip:
            is_bare = _FIRST_COLUMN in record
            add_record(collector.unnamed if is_bare else collector, record, line, settings=settings)


def _records(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, str]]]:
    lines = iter(lines)
    head = list(islice(lines, HEAD_ROWS))
    delimiter = max(";\t,|", key=lambda mark: sum(mark in line for line in head))
    rows = csv.reader(chain(head, lines), delimiter=delimiter, skipinitialspace=True)
    header: list[str] = []
    names: list[str] = []
    has_data = False
    for cells in _filled(rows):
        cells = [_plain_number(cell) for cell in cells]
        numbers = [number_in(cell) is not None for cell in cells]
        if not any(numbers) or (not header and _heads_numbered_columns(cells, numbers)):
            if not has_data or all(cells):
                header = _next_header([] if has_data else header, cells) or header
                names = _distinct(header)
            continue
        has_data = True
        if header or (len(cells) == 2 and not numbers[0]):
            yield rows.line_num, dict(zip(names or ("name", "value"), chain(cells, repeat("")), strict=False))
        elif len(cells) <= MAX_MATRIX:
            yield rows.line_num, {f"(column {place})": cell for place, cell in enumerate(cells, 1)}


def _next_header(above: list[str], cells: list[str]) -> list[str]:
    """The header after one more row of text, which may give units or a second level, or follow a title."""
    if above and all(map(_is_unit, cells)):
        return [
            f"{name} ({unit})" if unit_named(unit) else name for name, unit in zip(above, cells, strict=False)
        ]
    if len(list(filter(None, cells))) < 2:
        return []
    if len(above) != len(cells) or len(set(cells)) == len(cells):
        return cells
    header, spanning = [], ""
    for upper, lower in zip(above, cells, strict=True):
        spanning = upper or spanning
        header.append(f"{spanning} {lower}".strip())
    return header


def _plain_number(cell: str) -> str:
    if _GROUPED.fullmatch(cell):
        return re.sub(r"[,'\s]", "", cell)
    return re.sub(r"[.\s]", "", cell).replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell


def _is_unit(cell: str) -> bool:
    return cell in ("", "-") or bool(unit_named(cell))


def _filled(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    for row in rows:
        cells = [cell.strip() for cell in row]
        if any(cells) and not (cells[0].startswith("#") and len(cells) == 1):
            yield cells


def _heads_numbered_columns(cells: list[str], numbers: list[bool]) -> bool:
    """A header such as `method,96,192`."""
    return len(cells) > 2 and not numbers[0] and all(cell.isdecimal() for cell in cells[1:])


def _distinct(cells: list[str]) -> list[str]:
    seen: set[str] = set()
    names = []
    for place, cell in enumerate(cells, 1):
        name = cell.lstrip("# ")
        names.append(f"{name} (column {place})" if name in seen else name)
        seen.add(name)
    return names
