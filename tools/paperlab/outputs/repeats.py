"""Tells a curve from the scores of folds, seeds, classes or settings, where no step says which it is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.outputs.reading import Reading
from paperlab.outputs.rows import axis_named, number_in, setting_named

SHORT = 10  # a longer list is a curve unless the document says otherwise

_REPEAT = r"(?:seed|fold|run|trial|split|subject|repeat|repetition|replicate|class(?:e)?|task|client)"
_COUNTS_REPEATS = re.compile(rf"(?i)(?:[a-z]+[ _])?{_REPEAT}s")
_NAMES_REPEATS = re.compile(
    rf"(?i)per[\W_]?(?:{_REPEAT}|layer|sample)|(?:seeds|folds|runs|trials|classes)\b"
    r"|(?:seed|fold|run|trial)[ _](?!\d)"
)
_NAMES_CURVE = re.compile(r"(?i)hist|curve|trace|trajector|progress|epoch|step|iter|round|episode|logs?\b")

Lengths = Mapping[int, bool]  # whether lists of a length are repeats


def lengths_stated(fields: Mapping[Any, Any]) -> dict[int, bool]:
    """What a mapping says of the lists in and under it: `n_folds: 5`, `epochs: 20`, a loss curve, a mean."""
    repeats, curves = set(), set()
    numbers = [parse_name(str(key)) for key, value in fields.items() if isinstance(value, float)]
    summed_up = {name.metric for name in numbers if name.words in (("mean",), ("std",))}
    for key, value in fields.items():
        name, is_list = str(key), isinstance(value, list)
        length = len(value) if is_list else value
        if not isinstance(length, int):
            continue
        if axis_named(name) or (is_list and parse_name(name).metric == "loss"):
            curves.add(length)
        elif _COUNTS_REPEATS.fullmatch(name) or (is_list and summed_up & {"", parse_name(name).metric}):
            repeats.add(length)
    return {**dict.fromkeys(repeats, True), **dict.fromkeys(curves, False)}


def are_repeats(labels: Sequence[str], items: Sequence[Any], lengths: Lengths) -> bool:
    if len(items) < 2:
        return False
    if any(map(_NAMES_REPEATS.search, labels)):
        return True
    if any(map(_NAMES_CURVE.search, labels)):
        return False
    if len(items) in lengths:
        return lengths[len(items)]
    return len(items) <= SHORT and not _looks_like_a_curve(labels, items)


def with_sweeps_marked(readings: list[Reading]) -> list[Reading]:
    """Scores that follow each change of a setting, with no step to count them, are of separate runs."""
    loose = [one for one in readings if one.count > 1 and one.named and one.points[-1].step is None]
    sweeps = {one.count for one in loose if _is_swept(one)}
    swept = {id(one) for one in loose if one.count in sweeps}
    return [replace(one, restarts=True) if id(one) in swept else one for one in readings]


def _is_swept(reading: Reading) -> bool:
    name, values = parse_name(reading.labels[-1]), [point.value for point in reading.points]
    if name.metric or name.split or reading.unit or any(a == b for a, b in pairwise(values)):
        return False
    if any(map(_NAMES_CURVE.search, reading.labels)):
        return False
    if setting_named(reading.labels[-1]):
        return all(value == float(f"{value:.3g}") or value.is_integer() for value in values)
    is_a_counter = all(after - before == 1 for before, after in pairwise(values))
    return not is_a_counter and all(value == float(f"{value:.1g}") for value in values)


def _looks_like_a_curve(labels: Sequence[str], items: Sequence[Any]) -> bool:
    """True if its first score is its worst, or it only rises or only falls. Scores of folds do neither."""
    values = [number[0] for number in map(number_in, items) if number]
    metric = next((name.metric for name in map(parse_name, reversed(labels)) if name.metric), "")
    better = known.better_of(metric)
    is_steady = len(values) > 3 and values in (sorted(values), sorted(values, reverse=True))
    if is_steady or metric == "loss" or better is None:
        return True
    return not any(value < values[0] if better == "higher" else value > values[0] for value in values)
