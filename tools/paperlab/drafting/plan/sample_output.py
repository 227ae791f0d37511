"""The numbers of a run's output, where a README shows one as a block of code."""

import re

from paperlab.drafting.plan.cells import Cell
from paperlab.outputs.printed import LogReader
from paperlab.outputs.reading import STDOUT, Reading
from paperlab.outputs.series import Collector
from paperlab.sources.document import Code
from paperlab.sources.values import Value, parse_value

# A flag, an assignment or a call belongs to a command or a program.
_TYPED = re.compile(r"\s*(?:[$>#%]|python|pip|conda|export )|.*(?:(?<!\S)--?[a-z]|\w = |\\$|[\w\]]\([^\d])")
_OUTPUT_LANGUAGES = ("", "text", "txt", "console", "log", "output", "json", "bash", "sh", "shell", "python")


def shown_cells(code: Code) -> list[Cell]:
    """Read as a run's log would be, so that the names are the run's own. Of a series, the last value."""
    if code.language not in _OUTPUT_LANGUAGES or code.text.lstrip().startswith("@"):  # or a citation
        return []
    lines = ["" if _TYPED.match(line) else line for line in code.text.splitlines()]
    collector = Collector()
    try:
        LogReader(collector).read(lines)
    except ValueError:  # nested too deep
        return []
    cells = []
    for reading in collector.readings(STDOUT, 1):
        if reading.named and (value := _as_written(reading, lines)):
            *labels, metric = reading.key.split(" / ")
            line = code.line + (reading.points[-1].line or 1) - 1
            cells.append(Cell(value, tuple(labels), line, metric, reading.unit))
    return cells


def _as_written(reading: Reading, lines: list[str]) -> Value | None:
    """The last value, with the digits that give its rounding."""
    last = reading.points[-1]
    text = " ".join(lines[(last.line or 1) - 1 :])
    values = map(parse_value, re.findall(r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?", text))
    return next((value for value in values if value and value.number == last.value), None)
