"""Objects if the paired output itself looks wrong: in another unit, a placeholder, or used twice."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from paperlab.claims.schema import Claim, Quantity
from paperlab.drafting.candidates.series import is_noisy
from paperlab.drafting.likeness import likeness
from paperlab.drafting.pairing.scaling import agree
from paperlab.judging.classes import Class, by_distance
from paperlab.measuring.measurement import Measurement, Option
from paperlab.measuring.measurer import Measurer, metric_of
from paperlab.measuring.rivals import split_of
from paperlab.names.parsing import parse_name
from paperlab.names.units import unit_named
from paperlab.outputs.reading import Reading
from paperlab.wording import listed

_PLACEHOLDERS = (0.0, -1.0)
_FAR_FACTOR = 5
_MAX_ROWS = 200
_OF_THE_MODEL = ("params", "flops", "macs", "memory")
_NEVER_NEGATIVE = ("mse", "rmse", "mae", "error", "perplexity")
_MORE_DIGITS = re.compile(r"\s\d{3}(?![\d.])|\s?[x×*]\s?(?:10|1e)")
_NEXT_NUMBER = re.compile(
    r"(?P<between>(?:[^\w±+/]|[A-Za-z]{1,2}\b)*?)(?P<number>-?\d*\.\d+(?:e-?\d+)?)\s?(?P<word>/|[a-z]*)",
    re.IGNORECASE,
)


def doubt_about(quantity: Quantity, measurement: Measurement, measurer: Measurer) -> str:
    """Empty if nothing in the run speaks against the pairing."""
    if measurement.reason or measurement.output is None:
        return ""
    own = measurer.option(quantity, measurement.output)
    checks = (
        _open_checkpoint,
        _chooses_itself,
        _single_sample,
        _number_beside_it,
        _other_scale,
        _placeholder,
        _caveat,
    )
    found = (check(quantity, own, measurement) for check in checks) if isinstance(quantity, Claim) else ()
    return next(filter(None, found), "")


def change_from_a_row(quantity: Quantity, measurement: Measurement, column: Sequence[Claim]) -> str:
    """An ablation's table may give "−3.0" under "72.0", where the run prints 69.2."""
    if not isinstance(quantity, Claim) or not measurement.samples:
        return ""
    ours = next(iter(measurement.samples.values())).value
    if abs(ours) <= _FAR_FACTOR * abs(quantity.paper):
        return ""
    for other in column[:_MAX_ROWS]:
        if abs(ours - other.paper) < abs(other.paper) / 2:
            return f"It is near the paper's “{other.name}”, so this cell may give a change from that one."
    return ""


def shared_outputs(quantities: Sequence[Quantity], found: Mapping[str, Measurement]) -> dict[str, str]:
    """One output answers one claim. A number that two tables repeat is one claim."""
    takers: dict[object, list[Claim]] = defaultdict(list)
    for claim in quantities:
        measurement = found[claim.name]
        if isinstance(claim, Claim) and measurement.samples and measurement.output and not claim.out_of_scope:
            output, reading = measurement.output, next(iter(measurement.samples.values())).reading
            way = (output.pick or claim.pick, claim.at, output.by, output.last, output.scale < 0)
            # A plan may ask for two points of one curve. A README's far-apart numbers are of other runs.
            is_planned = claim.source.startswith("analysis/") or not claim.source
            takers[reading.command, reading.file, reading.key, way if is_planned else None].append(claim)
    doubts = {}
    for claims in takers.values():
        is_one_row = len({claim.source for claim in claims}) == 1 and len(
            {(c.pick, c.at) for c in claims}
        ) == len(claims)
        if len({claim.paper for claim in claims}) > 1 and not is_one_row:
            for claim in claims:
                others = listed([f"“{other.name}”" for other in claims if other is not claim], 3)
                doubts[claim.name] = f"The output that fits it fits {others} too."
    return _twins(takers.values(), found) | doubts


def _twins(groups: Iterable[Sequence[Claim]], found: Mapping[str, Measurement]) -> dict[str, str]:
    """Two commands that agree to every digit on every seed may have run the same thing."""
    alike: dict[object, dict[int, Claim]] = defaultdict(dict)
    for claim in (claims[0] for claims in groups):
        samples = list(found[claim.name].samples.values())
        if (
            all(float(f"{one.raw:.2g}") != one.raw for one in samples)
            and parse_name(claim.metric).metric not in _OF_THE_MODEL
        ):
            reading = samples[0].reading
            alike[metric_of(reading), tuple(one.raw for one in samples)][reading.command] = claim
    return {
        claim.name: "Another command gave the very same number, so its flags may have had no effect."
        for claims in alike.values()
        if len({claim.paper for claim in claims.values()}) > 1
        for claim in claims.values()
    }


def _changes_class(claim: Claim, own: Option, other: Option) -> bool:
    if own.ours is None or other.ours is None:
        return False
    return by_distance(claim, own.ours) != by_distance(claim, other.ours)


def _open_checkpoint(claim: Claim, own: Option, measurement: Measurement) -> str:
    is_assumed = claim.pick == "last" and "pick" not in claim.model_fields_set and claim.at is None
    if own.output.by or own.output.pick or not (is_assumed or claim.doubt):
        return ""
    for rival in measurement.rivals:
        if rival.output.by and (claim.doubt or _changes_class(claim, own, rival)):
            said = (
                f"The plan says: “{claim.doubt}”" if claim.doubt else "Nothing says which checkpoint counts."
            )
            return (
                f"The run logs a validation and a test series, and the checkpoint changes the number. {said}"
            )
    return ""


def _chooses_itself(claim: Claim, own: Option, measurement: Measurement) -> str:
    """We paired a validation score, but the plan may name validation only as what picks the checkpoint."""
    caption = parse_name(claim.group)
    says_more = caption.split == "validation" and bool(caption.words) and claim.group in claim.doubt
    if not (claim.by or says_more) or own.reading is None or split_of(own.reading) != "validation":
        return ""
    if any(rival.reading and split_of(rival.reading) == "test" for rival in measurement.rivals):
        return "If validation only chooses the checkpoint, the number is the test split's at that step."
    return ""


def _single_sample(claim: Claim, own: Option, measurement: Measurement) -> str:
    is_assumed = claim.pick == "last" and claim.at is None and not own.output.pick
    if not is_assumed or own.reading is None or "mean" in parse_name(own.reading.labels[-1]).words:
        return ""
    says_mean = "mean" in parse_name(claim.metric).words and parse_name(claim.metric).metric == "return"
    if says_mean or ("pick" not in claim.model_fields_set and is_noisy(own.reading)):
        for rival in measurement.rivals:
            if rival.output.last and _changes_class(claim, own, rival):
                return (
                    "Its values jump from one to the next, so the last alone may not be what the paper gives."
                )
    return ""


def _number_beside_it(claim: Claim, own: Option, measurement: Measurement) -> str:
    """In `acc: 70.5 -> 90.2` and `loss, acc: 0.35 0.90`, the name need not be the first number's."""
    for sample in measurement.samples.values():
        rest = sample.reading.rest
        if _MORE_DIGITS.match(rest):
            return f"Its line goes on with “{rest.strip()[:80]}”, which may be part of the number."
        if not (found := _NEXT_NUMBER.match(rest)) or found["word"] == "/" or unit_named(found["word"]):
            continue
        other, value = abs(float(found["number"])), abs(sample.reading.points[-1].value)
        is_spread = "(" in found["between"] and other < value / _FAR_FACTOR
        if not is_spread and not any(agree(value, other * scale) for scale in (1, 100, 0.01)):
            return f"Its line goes on with “{rest.strip()[:80]}”, and the name may be that number's."
    return ""


def _other_scale(claim: Claim, own: Option, measurement: Measurement) -> str:
    """A number that has the paper's digits and another sign or size is more often in another unit."""
    if not own.ours or not claim.paper or claim.bound or own.reading is None:
        return ""
    metric, ratio = parse_name(claim.metric).metric, own.ours / claim.paper
    if ratio < 0 and metric in _NEVER_NEGATIVE:
        return "It is negative, so it may be a logarithm, or have its sign turned."
    power = round(math.log10(abs(ratio)))
    raw = next(iter(measurement.samples.values())).raw
    if own.output.scale == 100 and ratio > 2 * _FAR_FACTOR and raw / claim.paper > 1 / _FAR_FACTOR:
        return "Its unit is not stated, and could be either of two."
    if (
        abs(power) > (0 if raw.is_integer() and ratio > 1 else 1)
        and by_distance(claim, own.ours / 10**power) is not Class.INVESTIGATE
    ):
        return f"It is about {10.0**power:g} times the paper's, so it may be in another unit, or a sum."
    return ""


def _placeholder(claim: Claim, own: Option, measurement: Measurement) -> str:
    values = {sample.raw for sample in measurement.samples.values()}
    is_far = own.ours is not None and claim.paper != 0 and by_distance(claim, own.ours) is Class.INVESTIGATE
    if not is_far or len(values) > 1:
        return ""
    value, ratio = values.pop(), abs((own.ours or 0.0) / claim.paper)
    is_odd = value.is_integer() and claim.rounding < 0.5 and not 1 / _FAR_FACTOR < ratio < _FAR_FACTOR
    if value in _PLACEHOLDERS or (is_odd and len(measurement.samples) > 1):
        return f"The output is exactly {value:g} in every run, which may be a value that was never filled in."
    return ""


def own_summary(quantity: Quantity, measurement: Measurement, measurer: Measurer) -> Reading | None:
    """A script may look at every epoch and print only some. Its own summary then knows better."""
    output = measurement.output
    if output is None or not output.by or (series := measurer.option(quantity, output).reading) is None:
        return None
    steps = [point.step for point in series.points if point.step is not None]
    if all(later - earlier <= 1 for earlier, later in pairwise(steps)):
        return None
    name = parse_name(series.labels[-1])
    for other in (reading for run in measurer.outputs.values() for reading in run.readings):
        if other.command == series.command and other.count == 1:
            summary = parse_name(other.labels[-1])
            is_alike = summary.metric == name.metric or not (summary.metric and name.metric)
            if name.split and summary.split == name.split and is_alike:
                return other
    return None


def _caveat(claim: Claim, own: Option, measurement: Measurement) -> str:
    if claim.at is not None or claim.pick == "first":
        return ""
    return next((one.reading.caveat for one in measurement.samples.values() if one.reading.caveat), "")


def other_rate(quantity: Quantity, measurement: Measurement, source: str) -> str:
    """`source` is the plan's text, where a heading still has the "/image" that a claim's unit lacks."""
    reading = next((sample.reading for sample in measurement.samples.values()), None)
    if reading is None or not reading.per or not quantity.metric:
        return ""
    stated = re.search(rf"(?i){re.escape(quantity.metric)}[^|\n]{{0,20}}?(?:[a-z]/ ?|\bper )([a-z]+)", source)
    paper, ours = (unit_named(word) or word.lower() for word in (stated[1] if stated else "", reading.per))
    if paper and not (likeness(paper, (ours,)) or likeness(ours, (paper,))):
        return f"The paper gives it per {paper}, and the run per {ours}."
    return ""
