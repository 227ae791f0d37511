"""Splits an agent file into its fields and its body. A key that restricts the agent is never lost."""

import re
import textwrap
from dataclasses import dataclass
from typing import Any

from orchestrator.agentfiles import keys, repair, yamltree
from orchestrator.agentfiles.yamltree import NotYaml, Pairs
from orchestrator.permissions.source import FileMessages, Key

MAX_FRONT_MATTER = 128 * 2**10

_FENCE = re.compile(r"-{3,}\s*")


@dataclass(frozen=True)
class Field:
    key: Key
    """As it was written."""
    value: Any


Fields = dict[str, Field]


def split(text: str, source: FileMessages) -> tuple[Fields, str]:
    """The fields by their standard names, and the body."""
    lines = text.split("\n")
    start = next((i for i, line in enumerate(lines) if line.strip()), 0)
    if not _FENCE.fullmatch(lines[start].lstrip("\ufeff \t")):
        fix = "Start the file with a line `---`, then `description: ...`, then another `---`."
        raise source.refusal(start + 1, f"There is no front matter. {fix}")
    if start:
        source.warn(1, "Remove the blank lines before `---`: the hosts lose the front matter.")
    end = next((i for i in range(start + 1, len(lines)) if _FENCE.fullmatch(lines[i])), None)
    if end is None:
        raise source.refusal(start + 1, "The front matter never ends. Put a line `---` after its last key.")
    head = textwrap.dedent(_with_plain_indents("\n".join(lines[start + 1 : end]), source))
    if len(head) > MAX_FRONT_MATTER:
        limit = f"{MAX_FRONT_MATTER:,} characters"
        raise source.refusal(start + 1, f"The front matter is longer than {limit}. Move text to the body.")
    fields = _fields(_pairs(head, start + 2, source), source)
    if not keys.GUARDED & fields.keys():
        _refuse_keys_in_body(lines, end + 1, source)
    return fields, "\n".join(lines[end + 1 :]).strip()


def _with_plain_indents(head: str, source: FileMessages) -> str:
    """Text copied from a web page is often indented with no-break spaces."""
    plain = re.sub(r"(?m)^[ \xa0\u3000]+", lambda indent: " " * len(indent[0]), head)
    if plain != head:
        source.warn(0, "Read the no-break spaces that indent the front matter as spaces. Retype them.")
    return plain


def _pairs(head: str, first_line: int, source: FileMessages) -> Pairs:
    trial = FileMessages(source.name)
    try:
        pairs = yamltree.parse(head + "\n", first_line, trial)
    except NotYaml:
        pairs = None
    if isinstance(pairs, Pairs) and not _swallows_a_key(pairs, head, first_line):
        source.warnings += trial.warnings
        return pairs
    return repair.read_entries(head, first_line, source)


def _swallows_a_key(pairs: Pairs, head: str, first_line: int) -> bool:
    """A quote left open can turn the lines after it into valid text."""
    starts = {key.line for key, _ in pairs}
    return any(
        number not in starts and line[:1].isalpha() and repair.guarded_key_on(line)
        for number, line in enumerate(head.split("\n"), first_line)
    )


def _fields(pairs: Pairs, source: FileMessages) -> Fields:
    fields: Fields = {}
    for key, written in pairs:
        name = keys.standard(key)
        value = _plain_data(written, name in keys.GUARDED, source)
        if name is None:
            _refuse_lost_rule(key, value, source)
            continue
        if name != key:
            source.warn(key, f"Read `{key}` as `{name}`, which is how the hosts need it spelt.")
        if name in fields:
            _duplicate(fields[name].key, key, name in keys.GUARDED and fields[name].value != value, source)
        fields[name] = Field(key, value)
    return fields


def _plain_data(value: object, guarded: bool, source: FileMessages) -> Any:
    if not isinstance(value, Pairs):
        return [_plain_data(item, guarded, source) for item in value] if isinstance(value, list) else value
    mapping: dict[Key, Any] = {}
    for key, written in value:
        item = _plain_data(written, guarded, source)
        if key in mapping:
            first = next(each for each in mapping if each == key)
            _duplicate(first, key, guarded and mapping.pop(key) != item, source)
        mapping[key] = item
    return mapping


def _duplicate(first: Key, second: Key, ambiguous: bool, source: FileMessages) -> None:
    message = f"`{second}` was already set on line {first.line}."
    if ambiguous:
        raise source.refusal(second, f"{message} Merge the two, or remove one.")
    source.warn(second, f"{message} The last one counts here, but opencode rejects both.")


def _refuse_lost_rule(key: Key, value: object, source: FileMessages) -> None:
    if meant := keys.near_miss(key):
        raise source.refusal(key, f"`{key}` is not a key. Write `{meant}`, or remove it.")
    if keys.is_stray_rule(key, value):
        raise source.refusal(key, f"`{key}` restricts nothing here. Indent it under `permission:`.")


def _refuse_keys_in_body(lines: list[str], start: int, source: FileMessages) -> None:
    """A `---` within a description ends the front matter early, and leaves its last keys in the body."""
    stray = None
    for number, line in enumerate(lines[start : start + 200], start + 1):
        if line.lstrip().startswith(("```", "~~~")):
            return
        if _FENCE.fullmatch(line) and stray:
            fix = f"Remove the `---` on line {start}, or move the key above it."
            raise source.refusal(stray, f"`{stray}` stands after the end of the front matter. {fix}")
        if (key := line.partition(":")[0]) in keys.GUARDED and ":" in line:
            stray = Key(key, number)
        elif not line.strip():
            stray = None
