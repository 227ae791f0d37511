"""Builds plain data from YAML's events: keys keep their lines, and size and depth are bounded."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from orchestrator.permissions.source import FileMessages, Key

MAX_DEPTH = 20
MAX_VALUES = 5_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_CONSTANTS |= {"yes": True, "no": False, "on": True, "off": False}


class NotYaml(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class Pairs(list[tuple[Key, Any]]):
    """A mapping as written, duplicate keys included."""


def parse(text: str, first_line: int, source: FileMessages) -> Any:
    """Scalars, lists and `Pairs`. Raises `NotYaml` for bad syntax, and `InputError` past a limit."""
    try:
        events = yaml.parse(text, Loader=_Loader)
        start = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        value = _Builder(events, first_line, source).build(start, 0) if start else None
        if any(isinstance(event, yaml.NodeEvent) for event in events):
            raise NotYaml(first_line, "it holds a second document")
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it holds a control character"
        raise NotYaml(first_line + (mark.line if mark else 0), problem) from None
    return value


class _Builder:
    def __init__(self, events: Iterator[Any], first_line: int, source: FileMessages) -> None:
        self.events = events
        self.first_line = first_line
        self.source = source
        self.count = 0
        self.anchors: dict[str, tuple[Any, int]] = {}

    def build(self, event: Any, depth: int) -> Any:
        line = self.first_line + event.start_mark.line
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise NotYaml(line, "a text that starts with * needs quotes")
            value, size = self.anchors[str(event.anchor)]
            self._spend(size, depth + _depth_of(value), line)
            return value
        if event.tag:
            raise NotYaml(line, "a text that starts with ! needs quotes")
        before = self.count
        self._spend(1, depth, line)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _plain(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.build(item, depth + 1) for item in self._items()]
        else:
            value = Pairs((self._key(key), self.build(next(self.events), depth + 1)) for key in self._items())
        if event.anchor:
            self.anchors[event.anchor] = (value, self.count - before)
        return value

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _key(self, event: Any) -> Key:
        line = self.first_line + event.start_mark.line
        if not isinstance(event, yaml.ScalarEvent) or event.tag or event.anchor:
            raise NotYaml(line, "a key that starts with *, !, &, [ or { needs quotes")
        if event.value == "<<":
            raise self.source.refusal(line, "Merge keys (`<<`) are not read. Write the values out.")
        text = event.value.strip()
        if not event.style and text[:1] in ("“", "‘", "„") and text[-1] in "”’“":
            self.source.warn(line, f"Read the curly quotes of {text} as plain ones, which the hosts need.")
            text = text[1:-1]
        return Key(text, line)

    def _spend(self, values: int, depth: int, line: int) -> None:
        self.count += values
        if self.count > MAX_VALUES or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, aliases expanded, in {MAX_DEPTH} levels"
            raise self.source.refusal(
                line, f"The front matter is too large: the limit is {limits}. Shorten it."
            )


def _depth_of(value: object) -> int:
    if not isinstance(value, list):
        return 0
    items = [item for _, item in value] if isinstance(value, Pairs) else value
    return 1 + max(map(_depth_of, items), default=0)


def _plain(text: str) -> object:
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,17})", text):
        return int(text)
    return float(text) if re.fullmatch(r"[-+]?[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?", text) else text
