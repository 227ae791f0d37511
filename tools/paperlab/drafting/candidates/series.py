"""Which value to take from a series: the last, the best by validation, or a mean."""

from itertools import pairwise

from paperlab.claims.schema import Output, Quantity
from paperlab.drafting.candidates.index import ReadingIndex
from paperlab.drafting.likeness import tokens
from paperlab.measuring.measurement import Option
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.outputs.reading import REPEATS, Reading

USUAL_WINDOWS = (10, 5)  # for a mean of the last values, where the plan has no figure for how many


def ways_to_read(index: ReadingIndex, quantity: Quantity, output: Output) -> list[Option]:
    """The ways to take a number from one output, the likeliest first."""
    plain = index.measurer.option(quantity, output)
    if plain.reading is None or quantity.pick in ("first", "convergence") or quantity.at is not None:
        return [plain] if plain.ours is not None else []
    others = index.rivals.checkpoints(quantity, output)
    if plain.reading.axis == REPEATS or (plain.reading.count > 1 and not plain.reading.axis):
        mean = index.measurer.option(quantity, output.model_copy(update={"pick": "mean"}))
        others.insert(0 if plain.reading.axis == REPEATS else len(others), mean)
    by_validation = [one for one in others if one.output.by][:1]
    jumps = is_noisy(plain.reading) or (plain.reading.count >= 20 and _are_episodes(quantity, plain.reading))
    smoothed = [one for one in others if one.output.last] if jumps else []
    if plain.reading.axis == REPEATS:
        leads = others[:1]
    elif "mean" in parse_name(said := quantity.doubt or quantity.group).words and plain.reading.count > 2:
        stated = [int(word) for word in tokens(said) if word.isdecimal()]
        sizes = dict.fromkeys((*stated, *(one.output.last or 0 for one in smoothed), *USUAL_WINDOWS))
        windows = [size for size in sizes if 1 < size < plain.reading.count][:2]
        means = [output.model_copy(update={"last": size}) for size in windows]
        # A "mean return" that the run logs is a mean already, unless it jumps or the text asks for more.
        options = [index.measurer.option(quantity, one) for one in means]
        if jumps or speaks_of_a_window(said):
            leads = by_validation + options
        else:
            leads, others = by_validation, [*options, *others]
    elif jumps:
        leads = smoothed
    else:
        leads = by_validation if quantity.doubt or quantity.by else []
    explicit = [one for one in others if one.ours == plain.ours and one.note == plain.note] or [plain]
    return [one for one in (*leads, *explicit[:1], *others) if one.ours is not None]


def _are_episodes(quantity: Quantity, reading: Reading) -> bool:
    """An average is claimed of values that come at uneven steps."""
    steps = [point.step or 0 for point in reading.points]
    return "mean" in parse_name(quantity.metric).words and len({b - a for a, b in pairwise(steps)}) > 2


def is_noisy(reading: Reading) -> bool:
    """Whether its last values jump over much of its whole range, as the returns of single episodes do."""
    values = [point.value for point in reading.points]
    if len(values) < 20 or not reading.finite:
        return False
    end = list(reading.tail or values)[-10:]
    turns = sum((b - a) * (c - b) < 0 for a, b, c in zip(end, end[1:], end[2:], strict=False))
    return turns >= 2 and max(end) - min(end) > 0.3 * (max(values) - min(values))


def speaks_of_a_window(sentence: str) -> bool:
    """As "the median of the last five epochs" does."""
    words = [known.ALIASES.get((word,), word) for word in tokens(sentence)]
    is_plural = [word in known.AXES and word.endswith("s") for word in words]
    has_last = any(known.PICKS.get(word) and any(is_plural[at + 1 : at + 4]) for at, word in enumerate(words))
    return has_last and not {"mean", "median"}.isdisjoint(words)
