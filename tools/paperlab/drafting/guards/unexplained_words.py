"""Objects if a run prints words that neither the claim nor the plan explains, such as "with EMA weights"."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from paperlab.claims.schema import Claim, Quantity
from paperlab.drafting.candidates.index import NamedReading
from paperlab.drafting.guards.contradictions import is_named
from paperlab.drafting.guards.log_words import LogWords, Remark, Words, is_from_a_log, plain_words
from paperlab.drafting.likeness import tokens
from paperlab.drafting.pairing.lexicon import Lexicon
from paperlab.drafting.plan.wording import metric_phrases, stated_split
from paperlab.measuring.measurement import Measurement
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of, parse_name
from paperlab.names.subjects import subject_of
from paperlab.outputs.printed import CHATTER
from paperlab.outputs.reading import STDOUT, Reading, Statement
from paperlab.sources.values import numbers_in

_GENERAL = {*known.FILLERS, *known.ROUTINE, *known.SETTINGS, *known.AXES.values(), "mean", "std"}
_HARDWARE = {sign + word for word in ("cpu", "gpu", "cuda", "device") for sign in ("", "!")}


class UnexplainedWordsGuard:
    """A word of the run counts as explained if the plan's prose has it. A README's prose does not count."""

    def __init__(
        self, quantities: Sequence[Quantity], found: Mapping[str, Measurement], source: str, is_plan: bool
    ) -> None:
        self._is_plan = is_plan
        names = {
            text for one in quantities for text in (one.metric, one.key, *one.of, *subject_of(one.group))
        }
        self._lexicon = Lexicon(sorted(parse_name(text).label for text in names))
        labels = {label for one in quantities for label in one.of}
        uses = Counter(word for label in labels for word in set(tokens(label)))
        self._in_one_label = {word for word, count in uses.items() if count == 1}
        self._in_names = _GENERAL | _words_of(names)
        self._in_prose = _words_of(source.split() if is_plan else {one.group for one in quantities})
        readings = (sample.reading for one in found.values() for sample in list(one.samples.values())[:1])
        carried = Counter(
            word for one in readings for word in _in_key(one.labels if is_plan else one.labels[:-1])
        )
        self._carried = {word for word, count in carried.items() if count > 1}  # they set no result apart
        clauses = [one for one in re.split(r"\n|[.;] ", source) if "|" not in one]
        self._stated = numbers_in(source)
        self._sizes = {
            (split, size)
            for one in clauses
            if (split := stated_split(one[:1000]))
            for size in numbers_in(one)
        }
        self._qualifiers = _qualifiers(clauses)
        self._unexplained = cache(self._unexplained_of)

    def doubt_about(
        self, claim: Claim, own: NamedReading, log: LogWords, reading: Reading, is_alone: bool
    ) -> str:
        """`is_alone`: the table has just this row, so no other pairing confirms how the run names things."""
        command = frozenset(own.shared)
        key = _in_key(reading.labels[-1:] if self._is_plan else reading.labels)
        if odd := self._unexplained(key, command) - self._in_prose - self._carried:
            return f"Its name, `{reading.key}`, has a word that the claim lacks: “{min(odd)}”."
        if self._unexplained(_words_of([CHATTER.split(reading.rest)[0]]), command):
            return f"“{reading.rest.strip()[:80]}” stands beside it, and may bear on this number."
        if smaller := next((one for one in log.settings if self._is_a_smaller_set(one.statement)), None):
            return f"{smaller}, and the text gives a larger set."
        lacking = self._lacking(claim, own, log, is_alone)
        if lacking and not self._is_plan and not (own.split and parse_name(claim.metric).split):
            return f"Nothing in the run names “{lacking}”, so this may be the score of something else."
        return self._in_remarks(own, log, reading, bool(lacking), is_alone)

    def _in_remarks(
        self, own: NamedReading, log: LogWords, reading: Reading, lacking: bool, is_alone: bool
    ) -> str:
        command = frozenset(own.shared)
        is_saved = self._is_plan and not is_from_a_log(reading)
        for one in (one for one in log.remarks if one.statement.file in (STDOUT, reading.file)):
            if is_saved and one.is_chatter:
                continue
            unexplained = self._unexplained(one.prose | one.in_paths if lacking else one.prose, command)
            unexplained -= self._in_prose if is_saved or not (lacking or is_alone) else set()
            if unexplained and (lacking or _may_matter(one, len(unexplained), own, self._is_plan, is_alone)):
                return f"{one}, which may bear on this number."
        for one in log.earlier:
            unexplained = self._unexplained(one.prose, command) - self._in_prose
            if unexplained and (
                _is_alarming(one)
                or (not is_saved and not one.is_chatter and (lacking or len(unexplained) > 1))
            ):
                return f"An earlier command says “{one.statement.text[:120]}”, which may bear on this number."
        return self._other_names(log) if is_alone and not is_saved else ""

    def _other_names(self, log: LogWords) -> str:
        """For a lone claim, the name of each option and printed setting must be accounted for too."""
        for one in log.settings:
            file, _, value, name, _ = one.statement
            unexplained = self._unexplained(_words_of([name]), frozenset())
            if value not in ("False", "0") and (
                unexplained if file == STDOUT else not file and unexplained - self._in_prose
            ):
                return f"{one}, which may bear on this number."
        return ""

    def _unexplained_of(self, words: Words, command: Words) -> Words:
        left = words - self._in_names - command
        return frozenset(word for word in left if not self._lexicon.translate((word,)).found)

    def _lacking(self, claim: Claim, own: NamedReading, log: LogWords, is_alone: bool) -> str:
        """A label of the claim, or a word that the source puts beside its metric, that the run lacks."""
        name = parse_name(claim.metric)
        beside = [word for word in name.words if word != "mean" and anchor_of(word) is None]
        # To name one of a plan's rows, a key needs only a word that no other row has: `logistic`.
        telling = self._in_one_label.intersection(own.key) if self._is_plan and not is_alone else set()
        rows = (label for label in claim.of if telling.isdisjoint(tokens(label)))
        labels = (*rows, *beside, *sorted(self._qualifiers.get(name.metric, ())))
        return next((one for one in labels if parse_name(one).words and not is_named(one, own, log)), "")

    def _is_a_smaller_set(self, setting: Statement) -> bool:
        if not (self._sizes and setting.text.isdecimal() and len(setting.text) < 12):
            return False
        name, size = parse_name(setting.field), int(setting.text)
        is_a_count = name.is_held_out and not name.metric and set(name.words) <= {"n", "size"}
        is_smaller = any(split == name.split and 0 < 2 * size <= stated for split, stated in self._sizes)
        return is_a_count and is_smaller and size not in self._stated


def _may_matter(remark: Remark, unexplained: int, own: NamedReading, is_plan: bool, is_alone: bool) -> bool:
    """Whether a remark may change what the number is. A saved result tolerates more than a printed one."""
    is_saved, is_planned_table = is_plan and not is_from_a_log(own.reading), is_plan and not is_alone
    if _is_alarming(remark):
        return True
    if remark.is_setting:
        return is_alone and not is_saved
    if remark.split not in ("", "train", own.split) or (remark.metric and remark.metric == own.metric):
        return True
    is_remote = remark.statement.is_routine or (is_saved and remark.statement.file == STDOUT)
    return unexplained > (
        2 if is_remote else 1 if is_planned_table and remark.statement.file == STDOUT else 0
    )


def _is_alarming(remark: Remark) -> bool:
    """That there is no GPU changes no number."""
    return remark.is_alarm and remark.words.isdisjoint(_HARDWARE)


def _words_of(texts: Iterable[str]) -> Words:
    return frozenset(word for text in texts for word in plain_words(text, is_sentence=False))


def _in_key(labels: Sequence[str]) -> Words:
    return frozenset(word for label in labels if "=" not in label for word in plain_words(label))


def _qualifiers(clauses: Sequence[str]) -> dict[str, set[str]]:
    """For each metric, the words with which a sentence makes it one of its kinds: "F1 is macro-averaged"."""
    found: dict[str, set[str]] = {}
    for clause in clauses:
        words = plain_words(clause) & {"macro", *known.QUALIFIERS} - known.SETTINGS
        for phrase in metric_phrases(clause[:400]) if words else ():
            found.setdefault(parse_name(phrase.text).metric, set()).update(words)
    return found
