"""What one command said beside its numbers, taken apart into the words that the guards compare."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from paperlab.claims.flags import settings_of
from paperlab.drafting.likeness import tokens
from paperlab.drafting.plan.wording import stated_split
from paperlab.names.parsing import anchor_of, parse_name
from paperlab.outputs.printed import CHATTER
from paperlab.outputs.reading import STDOUT, Outputs, Reading, RunBehaviour, Statement
from paperlab.outputs.rows import label_of

Words = frozenset[str]

_ALARM = re.compile(r"(?i)\W*(?:\w*warn\w*|error|critical)(?!\w)")  # the levels of Python's logging
_PATH = re.compile(r"\S*(?:[\w.]/[A-Za-z]|\w\.[a-z]{2,}\b)\S*")
_ACTIVITY = re.compile(r"^\W*[A-Za-z]+ing\b")  # "Loading data" says no more than "data"
_COUNTED = re.compile(r"(?<=\d )[a-z]+s$")


@dataclass(frozen=True)
class Remark:
    statement: Statement
    words: Words  # with each number tied to its word, and negations marked
    prose: Words  # the plain words of a sentence, or of a setting's value
    split: str = ""
    metric: str = ""
    in_paths: Words = frozenset()
    is_alarm: bool = False
    is_chatter: bool = False  # "Saved the model"

    @property
    def is_setting(self) -> bool:
        return bool(self.statement.field)

    def __str__(self) -> str:
        file, text = self.statement.file, str(self.statement)[:120]
        place = "The log" if file == STDOUT else f"`{file}`"
        return f"{place} says “{text}”" if file else f"The run has `{text}`"


class LogWords:
    """The command's own flags count too."""

    def __init__(self, run: Outputs, command: int, preparation: Sequence[RunBehaviour]) -> None:
        flags = settings_of(run.commands[command - 1]) if command <= len(run.commands) else {}
        given = [
            Statement("", None, value or "true", name.lstrip("-"))
            for name, value in flags.items()
            if " " not in name + value
        ]
        stated = run.behaviour[command].statements if command in run.behaviour else ()
        self.remarks = list(map(remark_of, (*given, *stated)))
        read = run.behaviour[command].read if command in run.behaviour else frozenset()
        earlier = [
            behaviour for at, behaviour in run.behaviour.items() if at < command and behaviour.written & read
        ]
        sentences = (
            one
            for behaviour in (*preparation, *earlier)
            for one in behaviour.statements
            if one.file == STDOUT and not one.field
        )
        self.earlier = list(map(remark_of, sentences))  # of the commands that made its files
        self.settings = [one for one in self.remarks if one.is_setting]

    @cached_property
    def words(self) -> Words:
        return frozenset(word for one in self.remarks for word in one.words)

    def names(self, label: str) -> bool:
        wanted = tokens(label)
        return self._tokens.issuperset(wanted) or "".join(wanted) in self._tokens

    @cached_property
    def _tokens(self) -> Words:
        found = [tokens(str(one.statement)) for one in self.remarks]
        return frozenset(
            "".join(own[at : at + size]) for own in found for at in range(len(own)) for size in (1, 2)
        )


@lru_cache(maxsize=8192)
def remark_of(statement: Statement) -> Remark:
    text, field = statement.text, statement.field
    if field:
        label, value = label_of(field, text), parse_name(text)
        words = frozenset(
            (
                *parse_name(f"{field} {label}" if label == text else label).words,
                *value.words * (label == text),
            )
        )
        if label != text or CHATTER.search(text):  # a number, a switch, or "done"
            return Remark(statement, words, frozenset())
        split, metric = ("", "") if value.words else (value.split, value.metric)
        return Remark(
            statement, words, plain_words(text), split, metric, _in_paths(text), bool(_ALARM.match(field))
        )
    name, is_alarm = parse_name(_PATH.sub(" ", text)), bool(_ALARM.match(text))
    if CHATTER.search(text) and not is_alarm and not re.search(r"[.;] \w", text):
        prose = plain_words(CHATTER.sub("", text))
        return Remark(
            statement, frozenset(name.words), prose if len(prose) > 1 else frozenset(), is_chatter=True
        )
    return Remark(
        statement,
        frozenset(name.words),
        plain_words(_COUNTED.sub("", text)),
        stated_split(text) or name.split * name.is_held_out,
        name.metric,
        _in_paths(text),
        is_alarm or any(word.startswith("!") for word in name.words),
    )


def is_from_a_log(reading: Reading) -> bool:
    return reading.file == STDOUT or reading.file.endswith((".log", ".out"))


def plain_words(text: str, is_sentence: bool = True) -> Words:
    """Those that are no metric, split, number or path, and long enough to mean something."""
    return _plain(parse_name(_PATH.sub(" ", _ACTIVITY.sub("", text) if is_sentence else text)).words)


def _in_paths(text: str) -> Words:
    stems = (path.rstrip("/.").rpartition("/")[2].partition(".")[0] for path in _PATH.findall(text))
    return _plain(word for stem in stems for word in parse_name(stem).words)


def _plain(words: Iterable[str]) -> Words:
    bare = (word.lstrip("!") for word in words if anchor_of(word) is None)
    return frozenset(word for word in bare if len(word) > 2 or not word.isascii())
