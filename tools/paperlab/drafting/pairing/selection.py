"""Takes a claim's number from the readings that answer it best, provided that they agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from paperlab.claims.schema import Output
from paperlab.drafting.pairing.ownership import Match
from paperlab.drafting.pairing.profiles import ClaimProfile, ReadingProfile
from paperlab.drafting.pairing.ranking import best_of, own_better
from paperlab.drafting.pairing.scaling import Conversion, Magnitudes, agree, conversions, decimals
from paperlab.drafting.pairing.validation_series import ByMetric, validation_series_for
from paperlab.measuring.measurement import Sample
from paperlab.measuring.picks import pick_point, point_at_best
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.outputs.reading import STDOUT, Point, Reading

MAX_COMPARED = 200  # readings of one claim; more are ambiguous however they compare


@dataclass(frozen=True)
class Selection:
    """One run's number for a claim, or why it has none."""

    sample: Sample | None = None
    output: Output | None = None
    how: str = ""
    reason: str = ""


def choose(matches: list[Match], by_metric: ByMetric, magnitudes: Magnitudes) -> Selection:
    wanted = matches[0].wanted
    if any(match.offered.metric and not match.is_doubtful for match in matches):
        matches = [match for match in matches if match.offered.metric or not wanted.metric]
    # One in doubt cannot be chosen, but it can show that another is one of several: `fold 0`, `fold 1`.
    has_exact = any(not match.is_doubtful and not match.extra for match in matches)
    matches = [
        match for match in matches if not match.is_doubtful or (match.offered.metric and not has_exact)
    ]
    if len(matches) > MAX_COMPARED:
        return unpaired(wanted, [match.offered for match in matches], magnitudes)
    best = best_of(matches)
    if all(match.is_doubtful for match in best):
        return unpaired(wanted, [match.offered for match in best], magnitudes)
    options = [
        _evaluate(match, conversion, by_metric)
        for match in best
        for conversion in conversions(wanted, match.offered, magnitudes)
    ]
    if not options:
        reason = (
            f"{_where(best[0].offered.reading)} has its name, but not a unit that converts to the plan's."
        )
        return Selection(reason=reason)
    return options[0] if len(options) == 1 else _reconcile(options, len(best))


def _reconcile(options: list[Selection], outputs: int) -> Selection:
    """One result is often both written and printed; the file is then the more exact."""
    samples = [option.sample for option in options if option.sample]
    if len(samples) == len(options) and all(agree(samples[0].value, sample.value) for sample in samples):
        exact = min(samples, key=lambda sample: (sample.reading.file == STDOUT, -decimals(sample.value)))
        return options[samples.index(exact)]
    if not samples:
        reason = options[0].reason
    elif outputs == 1:
        reason = "Its unit is not stated, and could be either of two."
    else:
        reason = f"{outputs} outputs fit its name equally well, and they differ."
    return Selection(reason=reason)


def unpaired(wanted: ClaimProfile, spare: Sequence[ReadingProfile], magnitudes: Magnitudes) -> Selection:
    """Says why nothing was paired, going by the spare reading that shares most words with the claim."""
    if wanted.quantity.not_run:
        return Selection(reason=f"Not run by the default commands. {wanted.quantity.not_run}")

    def distance(offer: ReadingProfile) -> tuple[int, bool]:
        return -len(wanted.words & offer.words), offer.split != wanted.split

    plausible = [one for one in spare[:MAX_COMPARED] if one.split != "train" or wanted.split in ("", "train")]
    nearest = min(
        (one for one in plausible if conversions(wanted, one, magnitudes)), key=distance, default=None
    )
    if nearest is None:
        return Selection(reason="Nothing that the run wrote or printed has its name.")
    if nearest.is_one_of_many or nearest.holds_events:
        key = nearest.reading.key
        return Selection(
            reason=f"`{key}` seems to hold a score for each fold, run or episode, rather than a curve."
        )
    return Selection(reason="None of the run's outputs is clearly named after it.")


def _converted(point: Point | None, reading: Reading, output: Output, how: str) -> Selection:
    """The point in the paper's unit, if it is a number."""
    if point is None:
        reason = f"{_where(reading)} has no such point, or the plan does not say which way is better."
        return Selection(output=output, reason=reason)
    value = output.offset + output.scale * point.value
    if not math.isfinite(value):
        return Selection(output=output, reason=f"{_where(reading)} is {value}, not a finite number.")
    return Selection(
        Sample(float(f"{value:.12g}"), point.value, point.line, point.step, reading), output, how
    )


def _evaluate(match: Match, conversion: Conversion, by_metric: ByMetric) -> Selection:
    offered, quantity, reading = match.offered, match.wanted.quantity, match.offered.reading
    output = _output(offered, conversion)
    if reading.restarts:
        return Selection(
            output=output, reason=f"{_where(reading)} holds several runs that nothing tells apart."
        )
    point: Point | None
    if not offered.is_series:
        point, taken = reading.points[-1], ""
    elif offered.pick or offered.at is not None:  # a running best, say
        point, taken = reading.points[-1], "its last value"
        output = output.model_copy(update={"pick": "last"})
    elif quantity.by and quantity.pick == "best":
        validation = validation_series_for(match, by_metric)
        if validation is None:
            reason = (
                f"The plan picks the checkpoint by {quantity.by}, "
                f"and nothing beside {_where(reading)} gives it."
            )
            return Selection(reason=reason)
        point = point_at_best(
            reading, validation.reading, known.better_of(validation.metric or match.wanted.metric)
        )
        taken = f"read where `{validation.reading.key}` is best"
        output = output.model_copy(update={"by": validation.reading.key})
    else:
        point = pick_point(reading, quantity.pick, own_better(match.wanted, offered), quantity.at)
        taken = f"its {quantity.pick} value" if quantity.at is None else f"its value at step {quantity.at:g}"
    how = "; ".join(filter(None, (_names_shared(match), taken, conversion.note)))
    return _converted(point, reading, output, f"{how}.")


def _names_shared(match: Match) -> str:
    offered = match.offered
    labels = [
        label for label in match.wanted.quantity.of if match.named.intersection(parse_name(label).label)
    ]
    metric = " ".join(filter(None, (offered.pick, offered.split, offered.metric)))
    return "Paired by name: " + (", ".join(filter(None, (*labels, metric))) or offered.reading.key)


def _output(offered: ReadingProfile, conversion: Conversion) -> Output:
    reading = offered.reading
    return Output(
        file=reading.file,
        key=reading.key,
        command=reading.command,
        pick="mean" if offered.is_one_of_many or offered.holds_events else None,
        scale=conversion.scale,
        offset=conversion.offset,
        origin="tool",
    )


def _where(reading: Reading) -> str:
    return f"`{reading.key}` in {reading.file}"
