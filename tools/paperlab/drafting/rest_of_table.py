"""Extends one answer to the rest of its table, by changing what names the row or the column and no more."""

from collections.abc import Sequence
from dataclasses import dataclass

from paperlab.claims.schema import Claim, Output
from paperlab.drafting.candidates.index import NamedReading, ReadingIndex, labels_of
from paperlab.drafting.candidates.outputs import output_for, pooled
from paperlab.drafting.candidates.ranking import metric_score, ranked
from paperlab.drafting.likeness import likeness, tokens
from paperlab.measuring.measurement import Option
from paperlab.names.parsing import parse_name

_NAMED = 0.5  # the likeness from which a run counts as naming a label
_IN_ORDER = "the commands, in order"


@dataclass(frozen=True)
class Extended:
    option: Option
    by: tuple[str, ...]  # what names the labels in which the cell differs from the answered one


def extend(
    index: ReadingIndex, answered: Claim, answer: Option, table: Sequence[Claim], others: Sequence[Claim]
) -> dict[str, Extended]:
    """`table` has the claims that are in scope, and `others` those of them that need an answer."""
    start = next((one for one in index.named if _is_at(one, index, answer.output)), None)
    if start is None:
        return {}
    found: dict[str, tuple[Claim, NamedReading, tuple[str, ...]]] = {}
    for claim in others:
        step = _Step(index, table, answered, claim)
        if (end := step.from_(start)) and end is not start and step.reversed().from_(end) in (start, None):
            found[claim.name] = claim, end, step.explained(start, end)
    ends = [end for _, end, _ in found.values()]
    extended = {}
    for name, (claim, end, by) in found.items():
        option = _read_alike(index, claim, end, answered, answer.output) if ends.count(end) == 1 else None
        if option and option.ours is not None:
            extended[name] = Extended(option, by)
    return extended


def _is_at(named: NamedReading, index: ReadingIndex, output: Output) -> bool:
    return any(named.reading is reading for reading in index.measurer.find(output, index.seed))


def _read_alike(
    index: ReadingIndex, claim: Claim, end: NamedReading, answered: Claim, given: Output
) -> Option | None:
    output = output_for(index, claim, end.reading)
    output = pooled(index, output) if given.pooled else output
    if (claim.metric, claim.unit) == (answered.metric, answered.unit):
        output = output.model_copy(update={"scale": given.scale, "offset": given.offset})
    if given.by and end.reading.count > 1:
        ways = [one for one in index.rivals.checkpoints(claim, output) if one.output.by]
        return max(
            ways, key=lambda one: len(set(tokens(one.output.by)) & set(tokens(given.by))), default=None
        )
    same = {"pick": given.pick, "last": given.last} if claim.pick == answered.pick else {}
    return index.measurer.option(claim, output.model_copy(update=same))


@dataclass(frozen=True)
class _Step:
    """From one cell of a table to another."""

    index: ReadingIndex
    table: Sequence[Claim]
    old: Claim
    new: Claim

    def reversed(self) -> "_Step":
        return _Step(self.index, self.table, self.new, self.old)

    def from_(self, start: NamedReading) -> NamedReading | None:
        if len(self.old.of) != len(self.new.of):
            return None
        pool = self.index.pool(self.new)
        scored = sorted(
            ((self._merit(start, one), at) for at, one in enumerate(pool) if self._fits(start, one)),
            reverse=True,
        )
        is_clear = len(scored) == 1 or (len(scored) > 1 and scored[0][0] > scored[1][0])
        return pool[scored[0][1]] if is_clear else None

    def explained(self, start: NamedReading, end: NamedReading) -> tuple[str, ...]:
        found = [self._place_of(new, start, end) for _, old, new in self._labels() if old != new]
        return tuple(dict.fromkeys([*found, *["the output's name"] * self._changes_metric()]))

    def _labels(self) -> list[tuple[int, str, str]]:
        return [
            (place, *pair)
            for place, pair in enumerate(zip(labels_of(self.old), labels_of(self.new), strict=True))
        ]

    def _changes_metric(self) -> bool:
        old, new = parse_name(self.old.metric), parse_name(self.new.metric)
        return (old.metric, old.split, old.metric or old.words) != (
            new.metric,
            new.split,
            new.metric or new.words,
        )

    def _fits(self, start: NamedReading, end: NamedReading) -> bool:
        if self._changes_metric():
            split = parse_name(self.new.metric).split
            if metric_score(self.new, end) < 2.5 or (split and end.split not in (split, "", "held-out")):
                return False
        elif end.metric != start.metric:
            return False
        for place, old, new in self._labels():
            if old == new:
                fits = end.likeness(new) >= start.likeness(new) - 0.25
            else:
                fits = self._names(end, place, new) or (not new and not self._names(end, place, old))
                fits = fits or self._is_in_order(start, end, place)
            if not fits:
                return False
        return self._changes_metric() or any(old != new for _, old, new in self._labels())

    def _names(self, named: NamedReading, place: int, label: str) -> bool:
        own = named.likeness(label)
        return own >= _NAMED and all(named.likeness(other) <= own for other in self._siblings(place))

    def _siblings(self, place: int) -> list[str]:
        labels = (labels_of(claim) for claim in self.table)
        return list(dict.fromkeys(one[place] for one in labels if place < len(one)))

    def _is_in_order(self, start: NamedReading, end: NamedReading, place: int) -> bool:
        """Where no command names a row, and there is one for each, they may simply follow the table."""
        siblings = self._siblings(place)
        alike = [one for one in self.index.named if one.reading.labels == start.reading.labels]
        commands = sorted({one.reading.command for one in alike})
        if len(commands) != len(siblings) or end.reading.command not in commands:
            return False
        old, new = (siblings.index(labels_of(claim)[place]) for claim in (self.old, self.new))
        is_unnamed = all(one.likeness(label) < _NAMED for one in (start, end) for label in siblings)
        return is_unnamed and (commands[old], commands[new]) == (start.reading.command, end.reading.command)

    def _merit(self, start: NamedReading, end: NamedReading) -> tuple[float, ...]:
        named = sum(end.likeness(new) for _, old, new in self._labels() if old != new)
        suits = ranked(self.index, self.new, [end])[0][0] if self._changes_metric() else 0.0
        distance = sum(
            len(set(ours) ^ set(theirs))
            for (ours, _), (theirs, _) in zip(start.places, end.places, strict=True)
        )
        distance += 2 * (start.split != end.split and not parse_name(self.new.metric).split)
        distance += 2 * ((start.reading.count > 1) != (end.reading.count > 1))
        return round(named), round(2 * suits), -distance

    def _place_of(self, label: str, start: NamedReading, end: NamedReading) -> str:
        changed = {flag: value for flag, value in end.flags.items() if start.flags.get(flag) != value}
        scores = {
            flag: likeness(label, tokens(f"{flag} {value}")) - 0.001 * len(value)
            for flag, value in changed.items()
        }
        flag = max(scores, key=scores.__getitem__, default="")
        if flag and scores[flag] >= _NAMED - 0.1:
            return flag if " " in flag else f"`{flag}`"
        if likeness(label, end.key) >= _NAMED:
            return "the output's name"
        return "the output's file or heading" if end.likeness(label) >= _NAMED else _IN_ORDER
