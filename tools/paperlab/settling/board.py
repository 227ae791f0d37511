"""The screen after the runs: the table, and for the cell under the cursor its candidates."""

from collections.abc import Callable, Sequence

from paperlab.claims.flags import as_typed, differing
from paperlab.measuring.measurement import Option
from paperlab.measuring.rivals import window_for
from paperlab.settling.answers import BASELINE, NOT_RUN, Answers, Preview
from paperlab.settling.grid import Cell
from paperlab.settling.widgets import Field, Line, fit, window, wrapped
from paperlab.wording import count

_MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_CELL_WIDTH = 20
_KEYS = (
    "1-9 take   / search all outputs   x baseline row   X leave out the open  Tab next open   u undo   q done"
)


class Board:
    def __init__(self, answers: Answers, log_line: Callable[[Option], str]) -> None:
        self.answers = answers
        self._log_line = log_line
        self._flags = differing(answers.index.commands)
        self._field: Field | None = None
        self._preview: Preview | None = None
        self._options: Sequence[Option] = ()
        self._first = 0  # of the options on screen
        self._room = 3
        self._go_to(next(iter(answers.open_cells()), next(iter(answers.tables.values()))[0]))

    def press(self, key: str) -> bool:
        if self._field:
            self._field = None if self._field.press(key) else self._field
        elif self._preview:
            self._press_in_preview(key, self._preview)
        elif key == "q" or (key == "enter" and not self.answers.open_cells()):
            return True
        elif key in _MOVES:
            self._move(*_MOVES[key])
        elif key == "enter" or (key.isascii() and key.isdigit()):
            self._take(self._first + (0 if key == "enter" else int(key) - 1))
        else:
            self._press_other(key)
        return False

    def lines(self, width: int, height: int) -> list[Line]:
        left = len(self.answers.open_cells())
        status = f"{count(left, 'cell')} open" if left else "Nothing is open. Enter writes the report"
        head = wrapped(f"{status}. {self._cell.claim.group}", width, "bold", most=1)
        table = self._table(width, max(3, (height - 8) // 2))
        if self._preview:
            middle, keys = self._previewed(self._preview, width)
        else:
            self._room = max(1, min(9, (height - len(table) - 8) // 2))
            middle, keys = self._listed(width), _KEYS
        foot = self._field.lines(width) if self._field else wrapped(keys, width, "dim", most=2)
        return [*head, *table, [], *middle, [], *foot]

    def _press_other(self, key: str) -> None:
        open_cells = self.answers.open_cells()
        if key == "/":
            self._field = Field("Search all outputs by name, file, flag or value:", self._search)
        elif key == "x":
            row = [one for one in self._cells if one.row == self._cell.row]
            self._give({one.claim.name: BASELINE for one in row})
        elif key == "X":
            self._give({one.claim.name: NOT_RUN for one in open_cells})
        elif key == "u":
            self.answers.undo()
            self._go_to(self._cell)
        elif key == "tab":
            self._go_to_next_open()
        elif key == " ":
            self._first = self._first + self._room if self._first + self._room < len(self._options) else 0
        elif key == "escape":
            self._go_to(self._cell)

    def _press_in_preview(self, key: str, preview: Preview) -> None:
        name = self._cell.claim.name
        ways = self._ways(preview.options[name])
        if key in ("enter", "o"):
            self._give(preview.options if key == "enter" else {name: preview.options[name]})
        elif key == "m" and key in ways:
            reading = ways[key].reading
            self._field = Field(
                "The mean of how many last values?", self._average, str(reading and window_for(reading))
            )
        elif key in ways:
            self._preview = self.answers.preview(self._cell, ways[key])
        elif key in ("escape", "q"):
            self._preview = None

    def _ways(self, option: Option, window: int | None = None) -> dict[str, Option]:
        found: dict[str, Option] = {}
        for way in self.answers.index.rivals.checkpoints(self._cell.claim, option.output, window):
            key = (
                "v"
                if way.output.by
                else "m"
                if way.output.last
                else "b"
                if way.output.pick == "best"
                else "l"
            )
            found.setdefault(key, way)
        return found

    def _average(self, text: str) -> str | None:
        assert self._preview
        size = int(text) if text.isascii() and text.isdecimal() and len(text) < 9 else 0
        way = self._ways(self._preview.options[self._cell.claim.name], size).get("m") if size else None
        if way is None:
            return "Give a whole number, up to the length of the series (or 1,000 for a very long one):"
        self._preview = self.answers.preview(self._cell, way)
        return None

    def _search(self, text: str) -> str | None:
        if not (found := self.answers.search(self._cell.claim, text)):
            return "No output has all those words. Try others, or press Esc:"
        self._options, self._first = found, 0
        return None

    def _take(self, place: int) -> None:
        if self._first <= place < len(self._options):
            preview = self.answers.preview(self._cell, self._options[place])
            if len(preview.options) > 1 or self._ways(self._options[place]):
                self._preview = preview
            else:
                self._give(preview.options)

    def _give(self, answers: "dict[str, Option] | dict[str, str]") -> None:
        self.answers.give(answers)
        self._preview = None
        self._go_to_next_open()

    def _go_to(self, cell: Cell) -> None:
        self._cell, self._cells = cell, self.answers.tables[cell.claim.group]
        self._options = self.answers.options(cell.claim)
        self._first = 0

    def _go_to_next_open(self) -> None:
        every = [cell for cells in self.answers.tables.values() for cell in cells]
        after = every.index(self._cell) + 1
        is_open = (one for one in every[after:] + every[:after] if self.answers.state(one.claim) is None)
        self._go_to(next(is_open, self._cell))

    def _move(self, down: int, right: int) -> None:
        rows: dict[tuple[str, str], list[Cell]] = {}
        for group, cells in self.answers.tables.items():
            for cell in cells:
                rows.setdefault((group, cell.row), []).append(cell)
        lines = list(rows.values())
        line = next(at for at, cells in enumerate(lines) if self._cell in cells)
        cells = lines[max(0, min(line + down, len(lines) - 1))]
        self._go_to(cells[max(0, min(lines[line].index(self._cell) + right, len(cells) - 1))])

    def _table(self, width: int, room: int) -> list[Line]:
        rows = list(dict.fromkeys(cell.row for cell in self._cells))
        columns = list(dict.fromkeys(cell.column for cell in self._cells))
        margin = min(max(map(len, rows)) + 2, width // 2)
        columns = [
            columns[at]
            for at in window(columns.index(self._cell.column), len(columns), (width - margin) // _CELL_WIDTH)
        ]
        placed = {(cell.row, cell.column): cell for cell in self._cells}
        titles = "".join(
            fit(column or "paper → ours", _CELL_WIDTH - 1).ljust(_CELL_WIDTH) for column in columns
        )
        lines: list[Line] = [[("dim", " " * margin + titles)]]
        for at in window(rows.index(self._cell.row), len(rows), room):
            spans = [self._span(placed.get((rows[at], column))) for column in columns]
            lines.append([("", fit(rows[at], margin - 1).ljust(margin)), *spans])
        return lines

    def _span(self, cell: Cell | None) -> tuple[str, str]:
        if cell is None:
            return "", " " * _CELL_WIDTH
        previewed = self._preview.options.get(cell.claim.name) if self._preview else None
        state = previewed or self.answers.state(cell.claim)
        ours = "?" if state is None else "left out" if isinstance(state, str) else f"{state.ours:.4g}"
        style = (
            "bold" if previewed else "open" if state is None else "dim" if isinstance(state, str) else "good"
        )
        text = fit(f"{cell.claim.paper:g} → {ours}{'*' * bool(previewed)}", _CELL_WIDTH - 1)
        return "cursor" if cell is self._cell else style, text.ljust(_CELL_WIDTH)

    def _listed(self, width: int) -> list[Line]:
        claim = self._cell.claim
        reason = (
            self.answers.pairing.measurements[claim.name].reason if self.answers.state(claim) is None else ""
        )
        lines = wrapped(f"{claim.name}. {reason}", width, most=2)
        for number, option in enumerate(self._options[self._first : self._first + self._room], 1):
            lines += self._described(option, f"{number}.", width)
        if len(self._options) > self._room:
            lines.append([("dim", f"    Space shows more of the {len(self._options)}.")])
        return lines

    def _described(self, option: Option, mark: str, width: int) -> list[Line]:
        flags = as_typed(self._flags[option.reading.command - 1]) if option.reading else ""
        name = ", ".join(filter(None, (option.output.key, option.note, flags)))
        place = option.output.file + (f":{option.line}" if option.line else "")
        return [
            [("bold", f" {mark:2} {option.ours:<9.5g} "), ("", fit(name, width - 15))],
            [("dim", " " * 14 + fit(f"{place}  {self._log_line(option)}", width - 15))],
        ]

    def _previewed(self, preview: Preview, width: int) -> tuple[list[Line], str]:
        option = preview.options[self._cell.claim.name]
        lines = self._described(option, "", width)
        keys = "Enter apply"
        if more := len(preview.options) - 1:
            rule = f": {preview.rule}" if preview.rule else ""
            lines += wrapped(f"This also settles {count(more, 'other cell')}, marked *{rule}.", width)
            keys += " to all   o only this cell"
        names = {"l": "last", "b": "best", "v": "best by validation", "m": "mean of the last N"}
        ways = [f"{key} {names[key]} ({way.ours:.4g})" for key, way in self._ways(option).items()]
        return [*lines, *wrapped(" | ".join(ways), width)], f"{keys}   Esc back"
