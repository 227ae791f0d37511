"""Scores how well the names of a reading fit a claim."""

import math
from collections.abc import Iterator, Sequence

from paperlab.claims.schema import Quantity
from paperlab.drafting.candidates.index import MAX_SIBLINGS, NamedReading, ReadingIndex, labels_of
from paperlab.drafting.likeness import likeness, tokens
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.names.units import size_of
from paperlab.outputs.reading import STDOUT

_LOSSES = ("loss", "cross entropy", "nll", "mse")
_SPLIT_SCORES = {"test": 1.0, "held-out": 0.9, "": 0.6, "validation": 0.2, "train": -1.2}


def ranked(
    index: ReadingIndex, quantity: Quantity, among: Sequence[NamedReading] | None = None
) -> list[tuple[float, NamedReading]]:
    scored = [
        (_score(index, quantity, one), one) for one in (index.pool(quantity) if among is None else among)
    ]
    return sorted(scored, key=lambda pair: -pair[0])


def is_possible(index: ReadingIndex, quantity: Quantity, named: NamedReading) -> bool:
    """Seconds are no accuracy, and `--dataset cora` is not the row "Pubmed"."""
    traits = known.METRICS.get(parse_name(quantity.metric).metric)
    if traits and traits.share and size_of(named.reading.unit)[0] in ("time", "memory"):
        return False
    flags = named.places[1][0]
    for place, label in enumerate(quantity.of if flags else (), 1):
        others = list(index.labels[quantity.group, place])[:MAX_SIBLINGS]
        if named.likeness(label) < 0.3 and any(likeness(other, flags) == 1 for other in others):
            return False
    return True


def _score(index: ReadingIndex, quantity: Quantity, named: NamedReading) -> float:
    reading, wanted = named.reading, parse_name(quantity.metric or quantity.name)
    own = parse_name(reading.labels[-1])
    score = metric_score(quantity, named) + sum(_label_scores(index, quantity, named))
    split = next((name.split for name in (*map(parse_name, quantity.of), wanted) if name.split), "")
    if not split:
        score += _SPLIT_SCORES[named.split]
    elif named.split != split:
        is_near = not named.split or (
            "held-out" in (split, named.split) and "train" not in (split, named.split)
        )
        score -= 0.5 if is_near else 2.0 if "train" not in (split, named.split) else 3.0
    asked = tokens(" ".join((quantity.metric, *quantity.of)))
    extra = [word for word in own.words if word != "mean" and likeness(word, asked) < 0.5]
    score -= min(1.2, 0.4 * len(extra)) + 2.0 * ("std" in extra)
    score += 0.5 * likeness(quantity.group, (*named.key, *named.places[1][0], *named.places[2][0]))
    if quantity.key:
        score += 4 * likeness(quantity.key, named.key)
    if own.pick and quantity.pick != "last":
        score += 0.5 if own.pick == quantity.pick else -0.5
    # A script's own summary comes once and at the end, and a file has it with more digits.
    score += (
        0.5 * (reading.count == 1)
        - reading.restarts
        - 2.0 * named.repeats_its_command
        - 1.5 * (not reading.named)
        + 0.05 * (reading.file != STDOUT)
    )
    return score + 0.01 * math.log1p(reading.points[-1].line or 0) * (reading.file == STDOUT) / 3


def _label_scores(index: ReadingIndex, quantity: Quantity, named: NamedReading) -> Iterator[float]:
    for place, label in enumerate(labels_of(quantity)):
        siblings = list(index.labels[quantity.group, place])
        if not label and not any(siblings):
            continue
        rivals = [one for one in siblings[:MAX_SIBLINGS] if one != label]
        own = 0.0 if any(_has_addition(one, label, named) for one in rivals) else named.likeness(label)
        others = map(named.likeness, rivals)
        yield 3 * own - 4 * max(0.0, max(others, default=0.0) - own)
        if len(siblings) == len(index.commands) > 1 and label in siblings:  # rows tend to follow the commands
            yield 0.3 * (siblings.index(label) + 1 == named.reading.command)


def _has_addition(other: str, label: str, named: NamedReading) -> bool:
    """`resnet_mixup` has all of "ResNet", but it has more of "ResNet + mixup"."""
    own, longer = set(tokens(label)), tokens(other)
    added = " ".join(token for token in longer if token not in own)
    return own < set(longer) and named.likeness(added) > 0.6


def metric_score(quantity: Quantity, named: NamedReading) -> float:
    text = quantity.metric or ("" if quantity.of else quantity.name)
    wanted, given = parse_name(text).metric, named.metric
    shares = {wanted, given} <= {"accuracy", "top", "error"}
    if wanted and wanted == given:
        return 4.0
    if shares or {wanted, given} <= set(_LOSSES):
        return 3.5 if "top" in (wanted, given) else 2.5
    alike = max(likeness(text, named.key), likeness(named.reading.labels[-1], tokens(text)) * 0.8)
    if not wanted and alike >= 0.5:
        return 4.0 * alike
    traits = known.METRICS.get(given)
    if given in ("time", "memory", "throughput") or (traits and traits.is_count):
        return -3.0
    if given:
        return (-1.0 if wanted else 0.3 if given == "loss" else 1.2) + 2 * alike
    words = parse_name(named.reading.labels[-1]).words
    is_count = all(point.value.is_integer() for point in named.reading.points[-3:])
    is_setting = bool(words) and (words[-1] in known.SETTINGS or words[-1] in known.AXES.values())
    return 2 * alike + 0.5 - 1.5 * is_count - 2.0 * is_setting
