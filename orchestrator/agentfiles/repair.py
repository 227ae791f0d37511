"""Reads front matter that is not valid YAML, one key at a time, where it has only one meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.agentfiles import keys, yamltree
from orchestrator.agentfiles.yamltree import NotYaml, Pairs
from orchestrator.permissions.source import FileMessages, Key

_KEY_LINE = re.compile(r"""["']?([A-Za-z*][\w-]{0,60})["']? ?:(.*)""")
_LOOSE_KEY_LINE = re.compile(r"[\s\"'-]{0,80}([A-Za-z][\w -]{0,30})[\"']?[:=：](.*)")
_STAR_KEY = re.compile(r"^([ \t]+)(\*[^\"'\n]*?):(?=\s|$)", re.MULTILINE)
_STAR_VALUE = re.compile(r"((?:action|resource): )(\*[^\"'\n,}]*)")


@dataclass
class _Entry:
    key: Key
    lines: list[str]
    """What follows the colon, then the lines under it."""


def read_entries(text: str, first_line: int, source: FileMessages) -> Pairs:
    return Pairs((entry.key, _value(entry, source)) for entry in _entries(text, first_line, source))


def guarded_key_on(line: str) -> str | None:
    """The permission key that a line seems to set, however badly it is indented or spelt."""
    found = _LOOSE_KEY_LINE.fullmatch(line)
    if found is None:
        return None
    key = keys.standard(found[1]) or keys.near_miss(found[1])
    return found[1] if key in keys.GUARDED or keys.is_stray_rule(found[1], found[2]) else None


def _entries(text: str, first_line: int, source: FileMessages) -> Iterator[_Entry]:
    entry = None
    for number, line in enumerate(text.split("\n"), first_line):
        found = _KEY_LINE.fullmatch(line)
        # In a description, `user: "..."` and `Model: a CNN` are lines of an example, not keys.
        in_prose = entry is not None and keys.standard(entry.key) == "description"
        if found and (not in_prose or found[1] in keys.KNOWN or guarded_key_on(line)):
            if entry:
                yield entry
            entry = _Entry(Key(found[1], number), [found[2]])
        elif entry:
            entry.lines.append(line)
        elif line.strip() and not line.lstrip().startswith("#"):
            raise source.refusal(
                number, "This line of the front matter has no key. Write it as `key: value`."
            )
    if entry:
        yield entry


def _value(entry: _Entry, source: FileMessages) -> object:
    text = "\n".join(entry.lines)
    if text[:1].strip():
        source.warn(entry.key, f"`{entry.key}:` needs a space after its colon.")
    try:
        return _parse(text, entry.key, source)
    except NotYaml as error:
        fault = error
    if keys.standard(entry.key) in (*keys.GUARDED, "inputs", "playbook", "prompts", "hooks"):
        return _structure(entry, fault, source)
    return _prose(entry, source)


def _parse(text: str, key: Key, source: FileMessages) -> object:
    pairs = yamltree.parse(f"key: {text}\n", key.line, source)
    if len(pairs) > 1:
        raise NotYaml(pairs[1][0].line, "this line is not indented")
    return pairs[0][1]


def _structure(entry: _Entry, fault: NotYaml, source: FileMessages) -> object:
    key, text = entry.key, "\n".join(entry.lines)
    one_line = text.strip() == entry.lines[0].strip() and not text.strip().startswith(("[", "{", '"', "'"))
    if one_line and keys.standard(key) in ("tools", "disallowedTools") and ": " not in _unscoped(text):
        source.warn(key, f"Read `{key}` as text. Put it in quotes, since it is not valid YAML.")
        return text.strip()
    mended = _STAR_VALUE.sub(r"\1'\2'", _STAR_KEY.sub(r"\1'\2':", text))
    advice = "Put patterns that start with * in quotes"
    if "\n\t" in text and not re.search(r"\n\t* ", text):
        mended, advice = mended.replace("\t", "  "), "Indent with spaces, not tabs"
    try:
        value = _parse(mended, key, source)
    except NotYaml:
        fix = "Check its indentation, and put patterns in quotes."
        raise source.refusal(fault.line, f"`{key}` is not valid YAML: {fault}. {fix}") from None
    source.warn(fault.line, f"Repaired `{key}`. {advice}: opencode 1 drops all of this file's rules.")
    return value


def _unscoped(text: str) -> str:
    return re.sub(r"\([^()]*\)", "", text)


def _prose(entry: _Entry, source: FileMessages) -> str:
    for number, line in enumerate(entry.lines[1:], entry.key.line + 1):
        if swallowed := guarded_key_on(line):
            fix = f"Start the line with `{swallowed}: `, or put the text in quotes."
            raise source.refusal(number, f"`{swallowed}` may be a key or a part of `{entry.key}`. {fix}")
    text = "\n".join(line.strip() for line in entry.lines).strip()
    text = re.sub(r"\A[|>][-+]?\n", "", text)
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    fix = f"Write `{entry.key}: |` and indent the text under it."
    source.warn(entry.key, f"Read `{entry.key}` as text; it is not valid YAML, and a host may skip it. {fix}")
    return text
