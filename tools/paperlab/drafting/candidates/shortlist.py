"""Picks the few candidates that an open claim is shown with, and their order."""

import re

from paperlab.claims.schema import Output, Quantity
from paperlab.drafting.candidates.index import ReadingIndex
from paperlab.drafting.candidates.outputs import output_for, pooled
from paperlab.drafting.candidates.ranking import is_possible, ranked
from paperlab.drafting.candidates.series import ways_to_read
from paperlab.drafting.likeness import tokens
from paperlab.measuring.measurement import Option
from paperlab.measuring.measurer import metric_of
from paperlab.outputs.reading import IN_BRACKETS, Reading

MAX_CANDIDATES = 6
FAR_BEHIND = 5.0  # points of score, past which an output is left to the search


def candidates_for(
    index: ReadingIndex, quantity: Quantity, first: Output | None = None, rival: Reading | None = None
) -> tuple[Option, ...]:
    """`first` is an output that the run names, and whose checkpoint or standing is in doubt.

    `rival` is the reading that put it in doubt.
    """
    best = [
        pair
        for pair in ranked(index, quantity)[: 3 * MAX_CANDIDATES]
        if is_possible(index, quantity, pair[1])
    ]
    best = best[:3] + [pair for pair in best[3:] if pair[0] > best[0][0] - FAR_BEHIND]
    leads = [first] * bool(first) + [output_for(index, quantity, one.reading) for _, one in best]
    readings = [
        ways_to_read(index, quantity, lead)
        for lead in dict.fromkeys(pooled(index, one) for one in leads if one)
    ]
    if leads and (alone := leads[0]) and pooled(index, alone) != alone:
        readings.insert(2, ways_to_read(index, quantity, alone))
    # Where the best output stands clear of the rest, the question is how to read it, not which it is.
    is_clear = bool(first) or len(best) < 2 or best[0][0] - best[1][0] > 1.5
    depth = 3 if first or len(best) < 2 else 2 if is_clear else 1
    ordered = [
        *(readings[0][:depth] if readings else ()),
        *(option for ways in readings[1:3] for option in ways[:1]),
        *(option for ways in readings[:1] for option in ways),
        *(option for ways in readings[3:] for option in ways[:1]),
    ]
    # Second place goes to what the ranking cannot see: the cause of the doubt, or a mean never printed.
    if leads and leads[0]:
        ordered[1:1] = _mean_of_siblings(index, quantity, leads[0])
    if best and not rival:
        twin = best[0][1].reading.labels[-1] + IN_BRACKETS
        rival = next((one.reading for one in reversed(index.named) if one.reading.labels[-1] == twin), None)
    if rival:
        ordered[1:1] = ways_to_read(index, quantity, output_for(index, quantity, rival))[:1]
    distinct: dict[object, Option] = {}
    for option in ordered:
        if option.reading:
            # A number that is both printed and written is offered once.
            same = (
                option.reading.command,
                metric_of(option.reading),
                _raw(option),
                option.reading.labels[:-1],
            )
            distinct.setdefault(same, option)
    return tuple(distinct.values())[:MAX_CANDIDATES]


def _mean_of_siblings(index: ReadingIndex, quantity: Quantity, output: Output) -> list[Option]:
    """Outputs that differ in one number, which the claim lacks, may be shards, subjects or stages."""
    if pooled(index, output) != output or any(map(str.isdecimal, tokens(" ".join(quantity.of)))):
        return []
    for part in ("key", "file"):
        name = getattr(output, part)
        for number in re.finditer(r"\d+", name):
            pattern = f"{name[: number.start()]}*{name[number.end() :]}"
            pool = output.model_copy(update={part: pattern, "pooled": True})
            found = index.measurer.find(pool, index.seed)
            if len(found) > 2 and len({re.sub(r"\d+", "", one.file + one.key) for one in found}) == 1:
                return ways_to_read(index, quantity, pool)[:1]
    return []


def _raw(option: Option) -> str:
    """The run's own number, to three digits, whatever the unit."""
    return f"{((option.ours or 0.0) - option.output.offset) / option.output.scale:.6g}"
