"""Changes the claims file through tomlkit, so that whatever we do not touch stays as it was typed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import tomlkit
from tomlkit.items import AoT, Item, Table

from paperlab.claims import seals
from paperlab.claims.parsing import parse_claims
from paperlab.claims.schema import VERSION, Claims, Entry, Output, Quantity
from paperlab.claims.seals import fields_of

CANDIDATE = "# candidate: "
HEADER = """\
# What is run, and which number is compared with which.
# Edit freely: what you change, add or delete here always wins, and comments are kept.
#
# To pair a claim, give it an output (in the paper's unit, a number is offset + scale * value):
#   output = { file = "results.json", key = "mlp.test_acc", scale = 100, pick = "best" }
# To name a cause, or to put one to the test, add:
#   [[causes]]                        [[experiments]]
#   claims = ["MLP: test accuracy"]   cause = "We train for fewer steps"
#   cause = "The data differ"         commands = ["python train.py --seed {seed} --steps 6000"]
"""


def output_line(output: Output) -> str:
    """The line that a user pastes under a claim to pair it so."""
    fields = output.model_dump(exclude_defaults=True, exclude={"origin", "accepted", "kept"})
    return f"output = {_item(fields).as_string()}"


class Editor:
    """`entries` follows every change, so an entry's index there is its index in the file."""

    def __init__(self, text: str, path: Path) -> None:
        self.path = path
        self.before: Claims = parse_claims(text, path, is_complete=False)
        body, self.seals = seals.split(text if text.strip() else f"{HEADER}\nversion = {VERSION}\n")
        # Candidates are ours, and are listed afresh whenever the outputs have been read.
        kept = (line for line in body.rstrip("\n").split("\n") if not line.startswith(CANDIDATE))
        self._document = tomlkit.parse("\n".join(kept) + "\n\n")
        self._entries: dict[str, list[Any]] = {}
        self._orphans: list[str] = []

    def entries(self, section: str) -> list[Any]:
        return self._entries.setdefault(section, list(getattr(self.before, section)))

    def quantities(self) -> list[tuple[str, int, Quantity]]:
        return [(s, at, one) for s in ("claims", "quantities") for at, one in enumerate(self.entries(s))]

    def add(self, section: str, entry: Entry, at: int | None = None) -> None:
        table = tomlkit.table()
        table.update({key: _item(value) for key, value in fields_of(entry).items()})
        table.add(tomlkit.nl())
        if not isinstance(self._document.get(section), AoT):
            self._document.pop(section, None)  # a section that lost its last entry reads `name = []`
            self._document[section] = tomlkit.aot()
        place = len(self.entries(section)) if at is None else at
        self._tables(section).insert(place, table)
        table.trivia.indent = ""
        self.entries(section).insert(place, entry)
        self._seal(section, entry)

    def change(self, section: str, index: int, **changes: Any) -> None:
        """A comment beside a field stays."""
        self.replace(section, index, self.entries(section)[index].model_copy(update=changes))

    def replace(self, section: str, index: int, entry: Entry) -> None:
        old, new = fields_of(self.entries(section)[index]), fields_of(entry)
        with _above_comments(self._tables(section)[index]) as table:
            for key in {**old, **new}:
                if key in new and old.get(key) != new[key]:
                    if isinstance(table.get(key), Table):
                        del table[key]
                    table[key] = _item(new[key])
                elif key not in new and key in table:
                    self._keep_comments(cast(Item, table.item(key)).trivia.comment)
                    del table[key]
        self.entries(section)[index] = entry
        self._seal(section, entry)

    def remove(self, section: str, index: int, as_comment: bool = False) -> None:
        """Its comments stay, and with `as_comment` so does all that it said."""
        table = self._tables(section)[index]
        if as_comment:
            lines = [f"[[{section}]]", *filter(None, table.as_string().split("\n"))]
            self._orphans += [f"# replaced: {line}" for line in lines]
        else:
            for key, item in table.value.body:
                self._keep_comments(item.as_string() if key is None else item.trivia.comment)
        del self._tables(section)[index]
        del self.entries(section)[index]

    def note(self, text: str) -> None:
        self._orphans.append(f"# {' '.join(text.split())}")

    def set_environment(self, **changes: Any) -> None:
        if "environment" not in self._document:
            self._document["environment"] = tomlkit.table().add(tomlkit.nl())
        environment: Any = self._document["environment"]
        for key, value in changes.items():
            if isinstance(environment, Table):
                with _above_comments(environment):
                    environment[key] = value
            else:
                environment[key] = value

    def list_candidates(self, section: str, index: int, outputs: Sequence[Output]) -> None:
        with _above_comments(self._tables(section)[index]) as table:
            last = [item for key, item in table.value.body if key and not isinstance(item, Table)][-1]
            last.trivia.trail += "".join(f"{CANDIDATE}{output_line(output)}\n" for output in outputs)

    def upgrade(self) -> None:
        """From version 1, whose pairings by the tool stay even where today's rules would ask."""
        if self._document.get("version", VERSION) != VERSION:
            self._document["version"] = VERSION
            for section, index, quantity in self.quantities():
                if quantity.output and quantity.output.origin == "tool":
                    self.change(section, index, output=quantity.output.model_copy(update={"kept": True}))

    def __str__(self) -> str:
        body = self._document.as_string().rstrip("\n")
        orphans = "".join(f"{line}\n" for line in self._orphans)
        return f"{body}\n" + (f"\n{orphans}" if orphans else "") + seals.footer(self.seals)

    def _tables(self, section: str) -> Any:
        return self._document[section]

    def _keep_comments(self, text: str) -> None:
        self._orphans += [text.strip()] if text.strip() else []

    def _seal(self, section: str, entry: Entry) -> None:
        if entry.origin == "tool":
            self.seals[seals.identity(section, entry)] = seals.content(entry)
        self.seals |= seals.model_seals(entry)
        if isinstance(entry, Quantity):
            if entry.output and entry.output.origin == "tool":
                self.seals[seals.output_identity(entry.name)] = seals.content(entry.output)
            else:
                self.seals.pop(seals.output_identity(entry.name), None)


@contextmanager
def _above_comments(table: Table) -> Iterator[Table]:
    """The comments and blank lines at a table's end belong to what follows, so new keys go before them."""
    body = table.value.body
    end = max((place for place, (key, _) in enumerate(body) if key), default=-1) + 1
    trailer = body[end:]
    del body[end:]
    yield table
    body += trailer


def _item(value: object) -> Item:
    if isinstance(value, dict):
        fields = ", ".join(f"{key} = {_item(inner).as_string()}" for key, inner in value.items())
        return tomlkit.value(f"{{ {fields} }}")
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return tomlkit.item(int(value))
    # JSON's escapes are valid in TOML 1.0, which tomllib reads; tomlkit would write 1.1's `\e`.
    return tomlkit.value(seals.spelt(value))
