"""Reads the number that each pairing points at, on every seed. Nothing here guesses."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from statistics import mean

from paperlab.claims.schema import Better, Claims, Output, Quantity
from paperlab.measuring.measurement import Measurement, Option, Pairing, Sample, Seed
from paperlab.measuring.patterns import fits
from paperlab.measuring.picks import mean_of_last, pick_point, point_at_best
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.outputs.reading import Outputs, Point, Reading
from paperlab.wording import listed

_PICKS = {
    "last": "the last value",
    "best": "the best value",
    "first": "the first value",
    "min": "the lowest value",
    "max": "the highest value",
    "mean": "the mean of all values",
    "convergence": "the step at which it converges",
}


def measure(claims: Claims, outputs: Mapping[Seed, Outputs]) -> Pairing:
    measurer = Measurer(outputs)
    quantities = (*claims.claims, *claims.quantities)
    return Pairing({one.name: measurer.measure(one, one.output) for one in quantities}, claims.figures)


class Measurer:
    """The outputs of every seed, ready to be looked up."""

    def __init__(self, outputs: Mapping[Seed, Outputs]) -> None:
        self.outputs = outputs
        self._keyed: dict[Seed, dict[str, list[Reading]]] = {seed: defaultdict(list) for seed in outputs}
        for seed, run in outputs.items():
            for reading in run.readings:
                self._keyed[seed][reading.key].append(reading)

    def measure(self, quantity: Quantity, output: Output | None) -> Measurement:
        if output is None:
            return Measurement(reason=self.crash() or "No output is paired with it.")
        if not self.outputs:
            return Measurement(output=output, reason="No run finished.")
        found = {seed: self._sample(quantity, output, seed) for seed in self.outputs}
        samples = {seed: one for seed, one in found.items() if isinstance(one, Sample)}
        lacking = {seed: one for seed, one in found.items() if isinstance(one, str)}
        how = f"Paired by the {output.origin}, in the claims file."
        if not lacking:
            return Measurement(samples, output, how)
        seed, reason = next(iter(lacking.items()))
        if not self.find(output, seed) and (crash := self.crash(output.command, among=list(lacking))):
            return Measurement(samples, output, how, crash)
        return Measurement(samples, output, how, f"Seed {seed}: {reason}" if samples else reason)

    def option(self, quantity: Quantity, output: Output) -> Option:
        measurement = self.measure(quantity, output)
        first = next(iter(measurement.samples.values()), None)
        if first is None:
            return Option(output, None)
        ours = None if measurement.reason else mean(one.value for one in measurement.samples.values())
        note = checkpoint_of(quantity, output) if first.reading.count > 1 else ""
        if output.pooled:
            pool = len(self.find(output, next(iter(measurement.samples))))
            note = ", ".join(filter(None, (note, f"averaged over {pool} outputs")))
        return Option(output, ours and float(f"{ours:.12g}"), first.line, note, first.reading)

    def find(self, output: Output, seed: Seed) -> list[Reading]:
        keyed, key = self._keyed[seed], output.key
        is_pattern = key not in keyed and ("*" in key or "{seed}" in key)
        keys = [other for other in keyed if fits(key, other, seed)] if is_pattern else [key]
        return [
            reading
            for one in keys
            for reading in keyed.get(one, ())
            if output.command in (None, reading.command) and fits(output.file, reading.file, seed)
        ]

    def crash(self, command: int | None = None, among: list[Seed] | None = None) -> str:
        """Why a command, or else any, gave nothing. Empty if none crashed."""
        failures = {
            seed: next((why for at, why in run.failures.items() if command in (None, at)), "")
            for seed, run in self.outputs.items()
            if among is None or seed in among
        }
        crashed = [seed for seed, why in failures.items() if why]
        if not crashed:
            return ""
        who = listed(["the run" if seed is None else f"seed {seed}" for seed in crashed])
        return f"{who.capitalize()} crashed. {failures[crashed[0]]}"

    def _sample(self, quantity: Quantity, output: Output, seed: Seed) -> Sample | str:
        found = self.find(output, seed)
        if len(found) != 1 and not (found and output.pooled):
            many = f"{len(found)} outputs of the run answer" if found else "No output of the run answers"
            fix = " Give the pairing its `command`." if len({one.command for one in found}) > 1 else ""
            return f"{many} to `{output.key}` in {output.file}.{fix}"
        samples = [self._sample_of(quantity, output, seed, reading) for reading in found]
        good = [sample for sample in samples if isinstance(sample, Sample)]
        if len(good) < len(samples) or len(samples) == 1:
            return next((why for why in samples if isinstance(why, str)), samples[0])
        value, raw = mean(one.value for one in good), mean(one.raw for one in good)
        return replace(good[0], value=float(f"{value:.12g}"), raw=raw)

    def _sample_of(self, quantity: Quantity, output: Output, seed: Seed, reading: Reading) -> Sample | str:
        if output.by:
            validation = self._validation_series(output, reading, seed)
            if validation is None:
                return f"No single series answers to `{output.by}` in {output.by_file or output.file}."
            better = output.by_better or known.better_of(metric_of(validation)) or better_of(quantity, output)
            point = point_at_best(reading, validation, better)
        else:
            point = _point(quantity, output, reading)
        where = f"`{reading.key}` in {reading.file}"
        if point is None:
            return f"{where} has no such point, or the claim does not say which way is `better`."
        value = output.offset + output.scale * point.value
        if not math.isfinite(value):
            return f"{where} is {value}, not a finite number."
        return Sample(float(f"{value:.12g}"), point.value, point.line, point.step, reading)

    def _validation_series(self, output: Output, reading: Reading, seed: Seed) -> Reading | None:
        wanted = {"key": output.by, "file": output.by_file or output.file, "command": reading.command}
        found = self.find(output.model_copy(update=wanted), seed)
        if output.pooled:  # each of the pool has its own, which is known by the numbers in its name
            return next((other for other in found if _numbers_in(other) == _numbers_in(reading)), None)
        # Our own pairings name no file where the validation series is in a `val.csv` beside a `test.csv`.
        is_elsewhere = output.origin == "tool" and not parse_name(output.by).split
        if not output.by_file and (not found or is_elsewhere):
            beside = self.find(output.model_copy(update={**wanted, "file": "*"}), seed)
            folder = PurePosixPath(reading.file).parent
            found = [
                o for o in beside if o.file != reading.file and PurePosixPath(o.file).parent == folder
            ] or found
        return found[0] if len(found) == 1 else None


def _numbers_in(reading: Reading) -> list[str]:
    return re.findall(r"\d+", f"{PurePosixPath(reading.file).parent} {reading.key}")


def metric_of(reading: Reading) -> str:
    return next((name.metric for name in map(parse_name, reversed(reading.labels)) if name.metric), "")


def better_of(quantity: Quantity, output: Output) -> Better | None:
    """Which way the output's own values are better."""
    better = quantity.better or known.better_of(parse_name(quantity.metric or quantity.name).metric)
    if better is None:
        return known.better_of(parse_name(output.key).metric)
    return better if output.scale >= 0 else "lower" if better == "higher" else "higher"


def checkpoint_of(quantity: Quantity, output: Output) -> str:
    """Which value of a series a pairing takes, in words."""
    if output.by:
        return f"the value where `{output.by}` is best"
    if output.last:
        return f"the mean of the last {output.last:,} values"
    if output.pick is None and quantity.at is not None:
        return f"the value at step {quantity.at:g}"
    return _PICKS[output.pick or quantity.pick]


def _point(quantity: Quantity, output: Output, reading: Reading) -> Point | None:
    if reading.count == 1:
        return reading.points[0]
    if output.last:
        return mean_of_last(reading, output.last)
    at = quantity.at if output.pick is None else None
    return pick_point(reading, output.pick or quantity.pick, better_of(quantity, output), at)
