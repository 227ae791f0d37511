"""Objects if the last value of a series may not be the result: training went on, or it is a sweep."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from paperlab.claims.schema import Claim, Quantity
from paperlab.drafting.candidates.series import speaks_of_a_window
from paperlab.drafting.likeness import likeness, tokens
from paperlab.judging.classes import Class, by_distance
from paperlab.measuring.measurement import Measurement, Sample, Seed
from paperlab.measuring.measurer import Measurer, metric_of
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of, parse_name
from paperlab.outputs.reader import losses
from paperlab.outputs.reading import STDOUT, Reading
from paperlab.sources.document import sentences

MAX_SEARCHED = 200  # the last readings of a run
MAX_REPEATS = 12  # more values with no steps between them are a curve

_NEAR_LINES = 5
_AXIS = "|".join(known.AXES)
_AFTER_STEPS = re.compile(rf"(?i)\b(?:after|at) (?:(\d+) (?:{_AXIS})|(?:{_AXIS}) (\d+))\b")


class FinalPointGuard:
    def __init__(self, measurer: Measurer, prose: Sequence[str]) -> None:
        self._measurer = measurer
        self._losses: dict[tuple[Seed, int], list[Reading]] = defaultdict(list)
        for seed, run in measurer.outputs.items():
            for loss in losses(run):
                self._losses[seed, loss.command].append(loss)
        every = [one for text in prose for one in sentences(text)]
        self._window = next(filter(speaks_of_a_window, every), "")
        self._at_a_step = [(one, found) for one in every if (found := _AFTER_STEPS.search(one))]

    def doubt_about(self, claim: Quantity, measurement: Measurement) -> str:
        if not isinstance(claim, Claim) or claim.at is not None or claim.pick in ("first", "convergence"):
            return ""
        is_last = claim.pick == "last" and not (measurement.output and measurement.output.pick)
        for seed, sample in measurement.samples.items():
            doubt = is_last and (
                _repeated(sample.reading)
                or _worsens(sample.reading)
                or _at_a_setting(claim, sample.reading, self._measurer.outputs[seed].commands)
                or self._other_point(claim, sample.reading)
            )
            if doubt := doubt or self._training_after(claim, sample, seed):
                return doubt
        return ""

    def _other_point(self, claim: Claim, series: Reading) -> str:
        if series.count == 1:
            return ""
        earlier = {point.step for point in series.points[:-2]}
        metric = parse_name(claim.metric).metric
        said = [
            sentence
            for sentence, found in self._at_a_step
            if float(found[1] or found[2]) in earlier and parse_name(sentence).metric == metric
        ]
        sentence = self._window or next(iter(said), "")
        return (
            sentence and f"The last value of its series may not be the one that is meant: “{sentence[:200]}”"
        )

    def _training_after(self, claim: Claim, sample: Sample, seed: Seed) -> str:
        own = sample.reading
        for loss in self._losses[seed, own.command]:
            if (
                loss is own
                or not set(loss.labels[:-1]) <= set(own.labels)
                or not set(loss.context) <= set(own.context)
            ):
                continue
            if (
                not math.isfinite(loss.points[-1].value)
                and by_distance(claim, sample.value) is not Class.INVESTIGATE
            ):
                return f"`{loss.key}` ends as {loss.points[-1].value}, so the number may be from before that."
            if _is_of_the_training(claim, own, loss):
                return f"It names no split and is logged with `{loss.key}`, so it may be of the training set."
            if loss.file == own.file and _goes_on(loss, own) and not self._is_scored_after(loss, own, seed):
                return f"`{loss.key}` goes on after it, so it may be from before the training ended."
        return ""

    def _is_scored_after(self, loss: Reading, own: Reading, seed: Seed) -> bool:
        """If another score follows the later losses, they belong to the training of another model."""
        return any(
            (other.file, other.command) == (own.file, own.command)
            and (other.points[-1].line or 0) >= (loss.points[-1].line or 0)
            and other.labels != own.labels
            and metric_of(other) == metric_of(own)
            and not any(parse_name(label).split in ("train", "validation") for label in other.labels)
            for other in self._measurer.outputs[seed].readings[-MAX_SEARCHED:]
        )


def _is_of_the_training(claim: Claim, own: Reading, loss: Reading) -> bool:
    is_beside = loss.file == own.file == STDOUT and loss.points[-1].line == own.points[-1].line
    has_split = any(parse_name(text).split for text in (*own.labels, *own.context, *loss.labels))
    return is_beside and own.count > 1 and not has_split and parse_name(claim.metric).is_held_out


def _repeated(series: Reading) -> str:
    """A few values with no step between them may be of several runs or models."""
    values = [point.value for point in series.points]
    if series.points[-1].line is None or series.count > MAX_REPEATS or len(set(values)) == 1:
        return ""
    first, last = series.points[0], series.points[-1]
    small, large = sorted((abs(first.value), abs(last.value)))
    is_a_curve = large > 2 * small and (last.line or 0) - (first.line or 0) > _NEAR_LINES
    is_a_curve = is_a_curve or (series.file != STDOUT and _improves(series))
    if is_a_curve or any(point.step is not None for point in series.points):
        return ""
    span = f"from {first.value:g} to {last.value:g}"
    return f"It is given {series.count} times, {span}, and nothing tells them apart."


def _at_a_setting(claim: Claim, series: Reading, commands: Sequence[str]) -> str:
    """The cell "ε = 3" may be any point of a series that does not have that number in its name."""
    told = tokens(
        " ".join((series.key, series.file, *series.context, *commands[series.command - 1 : series.command]))
    )
    for label in claim.of if series.count > 1 and series.file == STDOUT else ():
        is_a_setting = any(anchor_of(word) in known.SETTINGS for word in parse_name(label).words)
        if is_a_setting and not any(
            token[0].isdecimal() and likeness(token, told) for token in tokens(label)
        ):
            return f"Nothing says which value of its series is the one for “{label}”."
    return ""


def _worsens(series: Reading) -> str:
    """Training makes a score better at some point. One that only gets worse is more likely a sweep."""
    better = known.better_of(metric_of(series))
    values = [point.value * (1 if better == "higher" else -1) for point in series.points]
    if (
        better
        and series.file == STDOUT
        and len(values) > 2
        and all(after < before for before, after in pairwise(values))
    ):
        return "Its series only gets worse, so its values may be of different settings."
    return ""


def _improves(series: Reading) -> bool:
    values = [point.value for point in series.points]
    return values == sorted(values, reverse=known.better_of(metric_of(series)) != "higher")


def _goes_on(loss: Reading, own: Reading) -> bool:
    last = own.points[-1]
    later = [point for point in loss.points if (point.line or 0) > (last.line or math.inf)]
    if own.count == 1:
        return len(later) > 1
    steps = [point.step for point in own.points if point.step is not None]
    stride = max((after - before for before, after in pairwise(steps)), default=math.inf)
    return bool(later) and loss.axis == own.axis and (later[-1].step or 0) >= (last.step or 0) + stride
