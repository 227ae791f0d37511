"""Numbers in what a command printed: lines, headings, tables and dumped dictionaries."""

import ast
import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from paperlab.names.parsing import parse_name
from paperlab.outputs.dialects import in_plain_words
from paperlab.outputs.lines import NUMBERS, Layout, layout_of
from paperlab.outputs.per_item_lines import SKIPPED, Layouts
from paperlab.outputs.reading import Point, Statement
from paperlab.outputs.rows import MAX_LABEL, add_record, number_in, opens_with_a_guess
from paperlab.outputs.series import Collector, Labels, LineDetails
from paperlab.outputs.statements import MAX_KINDS, Lines, in_document
from paperlab.outputs.structured import add_document, add_row
from paperlab.outputs.unnamed import WITHIN_WORDS, within_words

MAX_LINE = 2000  # longer lines are data, unless they are a dictionary
MAX_HEADINGS = 6
MAX_PARTS = 100
MAX_DUMP_LINES = 5000

Renamed = tuple[str, str] | None

_PYTHON_WARNING = re.compile(r".{1,500}:\d+: (\w*Warning: .*)")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LEVEL = r"\[?\b(?:INFO|DEBUG)\b\s*\]?(?::[\w.]+:|\s*[-|] [\w.:]+ [-|] )?[\s|:-]*"
_LOGGER = re.compile(
    rf"[\w ,./\[-]{{0,24}}\d\d:\d\d[^=]{{0,60}}?{_LEVEL}"
    r"|\[[\d/ -]{0,12}\d\d:\d\d:\d\d[^\]]{0,60}\]:? "
    r"|(?:\[?(?:[IWE]\d{4} |\d{2,4}[-/]\d\d(?:[-/]\d{2,4})?[ T])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]?[\s|:-]*)?"
    rf"(?:(?:\[[\w.]+\]|[\w.]+ [-|] )?{_LEVEL})?"
)
_PROGRESS_BAR = re.compile(
    r"\d+%\|[^|]*\|\s*\d+/\d+\s*\[[^,\]]*(?:,[^,\]]*/(?:s|it))?|\d+/\d+ (?:\[[=>.]+\]|━+)"
)
CHATTER = re.compile(
    r"(?i)\b(?:sav(?:ed|ing)|wr[oi]t(?:e|ing|ten)|download\w*|finished|done|complete[d]?|early stop\w*"
    r"|new best|improved|\w*warn\w*)\b"
)
_HEADING_KIND = re.compile(r"(\s*[^\w\s]*)\s*(?:([A-Za-z ]{1,20})[:=]\s*\w|(\w+ing)\b)?")
_BLANK = re.compile(r"(?<=[:= ])(?:None|null)\b|(?<=[:=])$")
_PART = re.compile(r"(?<![\w.,])(\d[\d,]{0,14}) (?:out )?of (?:the )?(\d[\d,]{0,14})(?!\.?\d)")
_RULES = "|│┃"
_CELL_BREAK = re.compile(rf"\s*[{_RULES}\t]\s*|\s{{2,}}")
_WRAPPED = re.compile(r"(?:np\.\w+|tensor)\(([^(),]*)[^()]*\)")


class LogReader:
    """Takes a log's lines in order."""

    def __init__(self, collector: Collector, settings: Sequence[str] = (), command: str = "") -> None:
        """`settings` are the numeric fields that say what a dumped row is about."""
        self.layouts = Layouts()
        self.parts: dict[float, float] = {}
        self._lines = Lines()
        self._fields: dict[tuple[str, str], Statement] = {}
        self._dumps = 0
        self._is_bar = False
        self._given = {_value(number) for number in NUMBERS.findall(command)}
        self._lone: dict[object, tuple[dict[str, Any], Labels, Labels, int] | None] = {}
        self._collector = collector
        self._settings = settings
        self._headings: dict[tuple[str | None, ...], str] = {}
        self._context: Labels = ()
        self._step: float | None = None
        self._axis = ""
        self._header = ""  # the line that may head a table
        self._row: list[str] = []  # the last one under it
        self._dump: list[str] = []

    def read(self, lines: Iterable[str], skip: int = 0) -> None:
        warning = None
        for number, line in enumerate(lines, 1):
            # Python prints the code under a warning, which shows whether the script itself gave it.
            if warning and line.startswith("  "):
                if "warn(" in line and "-packages/" not in warning[0]:
                    self._lines.add(warning[1], warning[1], number - 1)
                warning = None
                continue
            warning = _PYTHON_WARNING.match(line) if "Warning: " in line else None
            if warning or number <= skip:
                continue
            if "\x1b" in line:
                line = _COLOUR.sub("", line)
            # A progress bar redraws itself; what stays on the screen is the last drawing.
            line = line.rstrip().rpartition("\r")[2].replace("−", "-")
            line = line[_LOGGER.match(line).end() :]  # type: ignore[union-attr]
            line = in_plain_words(line) if len(line) <= MAX_LINE else line
            is_dump = (self._dump or "{" in line or line == "[") and self._read_dump(line, number)
            if not is_dump and len(line) <= MAX_LINE:
                self._read_line(line, number)
        for row, prefix, context, number in filter(None, self._lone.values()):
            add_row(self._collector, row, prefix, context, number, scores=list(row)[:1])
            # Stored pairings may have the first entry in their keys.
            add_row(self._collector.unnamed, row, prefix, context, number)

    def statements(self, file: str) -> list[Statement]:
        return [*self._lines.statements(file), *(one._replace(file=file) for one in self._fields.values())]

    def _note_fields(self, document: Any, line: int) -> None:
        self._dumps += 1
        if self._dumps <= MAX_KINDS:
            for one in in_document(document, "", line):
                self._fields.setdefault((one.field, one.text), one)

    def _read_line(self, line: str, number: int) -> None:
        self._is_bar = "%|" in line
        if " of " in line:
            self._note_parts(line)
        if self._is_bar or "[=" in line or "━" in line:
            line = _PROGRESS_BAR.sub("|", line)
        parts = NUMBERS.split(line)
        numbers = parts[1::2]
        if self._header and numbers and self._read_row(line, number):
            self._lines.drop(self._header)
            return
        may_be_blank = "None" in line or "null" in line or (numbers and line[-1] in ":=")
        if may_be_blank and self._read_blanks(line, number):
            return
        if not numbers:
            if WITHIN_WORDS.search(line):
                self._add_hidden(parts, number)
            self._read_text(line, number)
            return
        self._header = ""
        self._read_numbers(line, tuple(parts[::2]), numbers, number)

    def _read_numbers(self, line: str, gaps: tuple[str, ...], numbers: list[str], number: int) -> None:
        layout, renamed = self.layouts.of(gaps, tuple(map(str.isdecimal, numbers)))
        if layout is SKIPPED:
            return
        if not layout.has_score or layout.is_heading or "NaN" in line or line.startswith("Namespace("):
            self._lines.add(gaps, line, number)
        if layout.step is not None:
            self._step, self._axis = _value(numbers[layout.step]), layout.axis
        if layout.unnamed:
            self._add_unnamed(layout, numbers, number, renamed)
        if layout.hides_numbers:
            self._add_hidden(gaps, number)
        if line.startswith("Namespace("):  # a script's arguments are no results
            self._add_values(layout, numbers, number, renamed, self._collector.unnamed)
            return
        if layout.is_heading:
            self._note_heading(line)
        self._add_values(layout, numbers, number, renamed, self._collector)

    def _note_parts(self, line: str) -> None:
        for part, whole in _PART.findall(line):
            if len(self.parts) < MAX_PARTS or _value(whole) in self.parts:
                self.parts[_value(whole)] = max(_value(part), self.parts.get(_value(whole), 0))

    def _read_blanks(self, line: str, number: int) -> bool:
        """Reads a line that has `None` or nothing where earlier ones had a number."""
        parts = NUMBERS.split(_BLANK.sub(" NaN", line))
        numbers = parts[1::2]
        layout = layout_of(tuple(parts[::2]), tuple(map(str.isdecimal, numbers)))
        labels = _labels(layout, numbers)
        blanks = [one for one in layout.values if numbers[one.index] == "NaN"]
        if not blanks or any(labels + one.labels not in self._collector for one in blanks):
            return False
        if layout.step is not None:
            self._step, self._axis = _value(numbers[layout.step]), layout.axis
        for one in blanks:
            self._collector.add_blank(labels + one.labels, self._step, number)
        rest = [one for one in layout.values if one not in blanks]
        self._add_values(replace(layout, values=rest), numbers, number, None, self._collector)
        return True

    def _add_unnamed(self, layout: Layout, numbers: list[str], line: int, renamed: Renamed) -> None:
        for index, label, unit, has_comma, is_share in layout.unnamed:
            text = f"{numbers[index]}.{numbers[index + 1]}" if has_comma else numbers[index]
            labels = (label.replace(*renamed) if renamed else label,)
            value = _value(text) / (_value(numbers[index + 1]) or math.nan) if is_share else _value(text)
            point = Point(value, self._step, line)
            self._collector.unnamed.add(labels, point, unit, self._axis, self._context)

    def _add_hidden(self, gaps: Sequence[str], line: int) -> None:
        for label, value in within_words(gaps):
            point = Point(value, self._step, line)
            self._collector.unnamed.add((label,), point, "", self._axis, self._context)

    def _add_values(
        self, layout: Layout, numbers: list[str], line: int, renamed: Renamed, into: Collector
    ) -> None:
        shared = _labels(layout, numbers)
        horizon = None if layout.horizon is None else _value(numbers[layout.horizon])
        for value in layout.values:
            amount = _value(numbers[value.index])
            if value.out_of:
                amount /= _value(numbers[value.index + 1]) or float("nan")
            point = Point(amount, self._step, line)
            labels = shared + value.labels
            if renamed:
                labels = tuple([label.replace(*renamed) for label in labels])
            into.add(labels, point, value.unit, self._axis, self._context)
            caveat = ""
            if self._is_bar and not any(parse_name(label).split for label in value.labels):
                caveat = "It stands in a progress bar, which may show one batch alone."
            elif value.has_twin and layout.step is not None:
                caveat = "A second number stands beside it in brackets, as a running average does."
            rest = _filled(value.rest, numbers[value.index + 1 :]) if value.rest else ""
            into.add_details(labels, _details(value.per, caveat, horizon, rest))

    def _read_text(self, line: str, number: int) -> None:
        if not any(map(str.isalpha, line)):  # a rule or a blank line
            return
        cells, self._row = list(filter(None, _cells(line))), []
        self._lines.add(line, line, number)
        is_header = len(cells) > 1 or (
            len(line.split()) > 1 and any(parse_name(w).metric for w in line.split())
        )
        self._header = line if is_header else ""
        if len(cells) == 1:
            self._note_heading(line)

    def _note_heading(self, line: str) -> None:
        """A heading replaces the last one of its kind, so that nested ones both hold."""
        text = line.strip(" \t=#*~>-.:[]")[:MAX_LABEL]
        if CHATTER.search(text):
            return
        kind = _HEADING_KIND.match(line).groups()  # type: ignore[union-attr]
        self._headings.pop(kind, None)
        self._headings[kind] = text
        if len(self._headings) > MAX_HEADINGS:
            del self._headings[next(iter(self._headings))]
        context = tuple(reversed(self._headings.values()))
        is_evaluation = parse_name(text).is_held_out  # of the step that was logged last
        if not set(context) <= set(self._context) and not is_evaluation:
            self._step, self._axis = None, ""
        self._context = context

    def _read_row(self, line: str, number: int) -> bool:
        """Reads the line as a row under the header, if it fits."""
        header, cells = _cells(self._header), _cells(line)
        if len(header) == 1 or len(cells) not in (len(header), len(header) + 1):
            header, cells = self._header.split(), re.sub(r"\s*±\s*", "±", line).split()
            if not all(number_in(cell) for cell in cells[1:]):
                return False
        if len(cells) == len(header) + 1:  # a data frame's index has no heading
            header = ["", *header]
        has_numbers = any(number_in(cell) for cell in cells[1:])
        if (
            len(cells) != len(header)
            or not has_numbers
            or (len(_cells(self._header)) == 1 and ":" in self._header + line)
        ):
            return False
        blanks = next(place for place, cell in enumerate(cells) if cell)  # they continue the row above
        self._row = cells = [*self._row[:blanks], *cells[blanks:]] if len(self._row) == len(cells) else cells
        record = {name: cell for name, cell in zip(header, cells, strict=True) if cell not in ("±", "↑", "↓")}
        add_record(self._collector, record, number, context=self._context)
        return True

    def _read_dump(self, line: str, number: int) -> bool:
        """Reads a printed dictionary, on one line or indented over many."""
        if self._dump:
            if line[:1] in ("}", "]"):
                document = _parse_dump("\n".join([*self._dump[1:], line]))
                prefix = _prefix(self._dump[0])
                self._note_fields(document, number)
                add_document(self._collector, document, prefix, self._context, number - len(self._dump) + 1)
            if line[:1] not in (" ", "\t") or len(self._dump) > MAX_DUMP_LINES or len(line) > MAX_LINE:
                self._dump = []
                return line[:1] in ("}", "]")
            self._dump.append(line)
            return True
        if line.endswith("{") or line == "[":
            self._dump = [line[:-1], line[-1]]
            return True
        start = line.index("{")
        row = _parse_dump(line[start : line.rfind("}") + 1])
        if not isinstance(row, dict):
            return False
        self._note_fields(row, number)
        self._add_dumped(row, _prefix(line[:start]), number)
        if start or not line.endswith("}"):
            self._add_hidden([f"{line[:start]}{{…}}{line[line.rfind('}') + 1 :]}"[:MAX_LINE]], number)
        return True

    def _add_dumped(self, row: dict[str, Any], prefix: Labels, line: int) -> None:
        """A first entry names its row only if the command gave it, or another row needs telling apart."""
        first = number_in(next(iter(row.values()))) if opens_with_a_guess(row) else None
        if first and first[0] not in self._given and next(iter(row)) not in self._settings:
            kind = prefix, tuple(row), tuple(cell for cell in row.values() if isinstance(cell, str))
            if kind not in self._lone:
                self._lone[kind] = row, prefix, self._context, line
                return
            if earlier := self._lone[kind]:
                add_row(self._collector, *earlier, self._settings)
            self._lone[kind] = None
        add_row(self._collector, row, prefix, self._context, line, self._settings)


_details = lru_cache(maxsize=256)(LineDetails)


def _labels(layout: Layout, numbers: list[str]) -> Labels:
    return tuple([text if index is None else text + numbers[index] for text, index in layout.labels])


def _filled(gaps: Sequence[str], numbers: Sequence[str]) -> str:
    return gaps[0] + "".join(number + gap for number, gap in zip(numbers, gaps[1:], strict=False))


def _value(text: str) -> float:
    if "," in text:  # no thousands start with a zero
        text = text.replace(",", "." if text.lstrip("+-")[:2] == "0," and len(text) < 7 else "")
    return float(text) if text.count(".") < 2 else math.nan


def _cells(line: str) -> list[str]:
    line = line.strip()
    is_ruled = line[:1] in _RULES and line[-1:] in _RULES
    cells = re.split(f"[{_RULES}]", line[1:-1]) if is_ruled else _CELL_BREAK.split(line.strip(f" \t{_RULES}"))
    return [cell.strip("*` ") for cell in cells]


def _prefix(text: str) -> Labels:
    text = text.strip(" \t:=[]")[:MAX_LABEL]
    return (text,) if text else ()


def _parse_dump(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    if len(text) > 50 * MAX_LINE:
        return None
    try:
        return ast.literal_eval(re.sub(r"(?<=: )(nan|inf)\b", r"'\1'", _WRAPPED.sub(r"\1", text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
