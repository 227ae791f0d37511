"""The other ways to read an output: at another checkpoint, or on the other split.

They are offered for an open claim, and named beside a settled one as a guard against picking the nearest.
"""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

from paperlab.claims.schema import Output, Quantity
from paperlab.measuring.measurement import Option, Seed
from paperlab.measuring.measurer import Measurer, metric_of
from paperlab.measuring.patterns import covering
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.outputs.file_kinds import chosen_stem
from paperlab.outputs.reading import Reading

PLAIN: dict[str, Any] = {"pick": None, "last": None, "by": "", "by_file": "", "by_better": None}


def split_of(reading: Reading) -> str:
    names = (*reversed(reading.labels), PurePosixPath(reading.file).stem)
    split = next((name.split for name in map(parse_name, names) if name.split), "")
    return split or parse_name(PurePosixPath(reading.file).parent.name).split


def window_for(reading: Reading) -> int:
    """The N of "the mean of the last N", until someone gives another."""
    return 100 if reading.count >= 200 else 10 if reading.count >= 20 else min(reading.count, 3)


class Rivals:
    def __init__(self, measurer: Measurer) -> None:
        self._measurer = measurer
        self._by_numbers: dict[Seed, dict[frozenset[str], list[Reading]]] = {}
        self._groups: dict[tuple[Seed, frozenset[str]], dict[tuple[object, ...], list[Reading]]] = {}

    def of(self, quantity: Quantity, output: Output) -> tuple[Option, ...]:
        """Only the readings that give another number."""
        own = self._measurer.option(quantity, output)
        if own.reading is None or own.ours is None or quantity.pick in ("first", "convergence"):
            return ()
        seed = self._seed_of(output)
        others = [
            self._measurer.option(quantity, output.model_copy(update=self._address(other, seed)))
            for other in self._siblings(own.reading, seed)
            if metric_of(other) == metric_of(own.reading)
            and {split_of(other), split_of(own.reading)} <= {"test", "validation", "held-out"}
        ]
        checkpoints = self.checkpoints(quantity, output) if quantity.at is None else []
        found = {option.ours: option for option in reversed([*checkpoints, *others])}
        return tuple(option for ours, option in reversed(found.items()) if ours not in (None, own.ours))

    def checkpoints(self, quantity: Quantity, output: Output, window: int | None = None) -> list[Option]:
        """The last value, the one at the best validation step, the best, and the mean of the last N."""
        seed = self._seed_of(output)
        found = self._measurer.find(output, seed) if self._measurer.outputs else []
        if len(found) != 1 or found[0].count == 1:
            return []
        ways: list[dict[str, Any]] = [
            {"pick": "last"},
            *self._by_validation(found[0], seed),
            {"pick": "best"},
            {"last": window or window_for(found[0])},
        ]
        options = [
            self._measurer.option(quantity, output.model_copy(update={**PLAIN, **way})) for way in ways
        ]
        return [option for option in options if option.ours is not None]

    def _by_validation(self, reading: Reading, seed: Seed) -> list[dict[str, Any]]:
        if split_of(reading) in ("validation", "train"):
            return []
        validations = [
            other
            for other in self._siblings(reading, seed)
            if other.count > 1
            and split_of(other) in ("validation", *["held-out"] * (split_of(reading) == "test"))
            and (known.better_of(metric_of(other)) or metric_of(other) == metric_of(reading))
        ]
        validations.sort(
            key=lambda other: (metric_of(other) != metric_of(reading), metric_of(other) != "loss")
        )
        return [
            {
                "by": covering({seed: one.key}),
                "by_file": covering({seed: one.file}) * (one.file != reading.file),
            }
            for one in validations[:2]
        ]

    def _siblings(self, reading: Reading, seed: Seed) -> list[Reading]:
        """The readings of the same training run whose names differ only in their split and metric."""
        # Parsing a name is slow, so those with other numbers in them (a line for each image) are left alone.
        if seed not in self._by_numbers:
            self._by_numbers[seed] = defaultdict(list)
            for one in self._measurer.outputs[seed].readings:
                self._by_numbers[seed][_numbers_in(one)].append(one)
        numbers = _numbers_in(reading)
        if (seed, numbers) not in self._groups:
            groups = self._groups[seed, numbers] = defaultdict(list)
            for one in self._by_numbers[seed][numbers]:
                groups[_training_run(one)].append(one)
        return [
            other for other in self._groups[seed, numbers][_training_run(reading)] if other is not reading
        ]

    def _seed_of(self, output: Output) -> Seed:
        return next(
            (seed for seed in self._measurer.outputs if self._measurer.find(output, seed)),
            next(iter(self._measurer.outputs), None),
        )

    @staticmethod
    def _address(reading: Reading, seed: Seed) -> dict[str, Any]:
        return {**PLAIN, "file": covering({seed: reading.file}), "key": covering({seed: reading.key})}


def _numbers_in(reading: Reading) -> frozenset[str]:
    """A single digit may belong to the metric: `top1`, `f1`."""
    return frozenset(re.findall(r"\d\d+", f"{reading.file} {reading.key}"))


def _training_run(reading: Reading) -> tuple[object, ...]:
    path = PurePosixPath(reading.file)
    parts = (
        *reading.key.replace(".", " / ").split(" / "),
        *path.parent.parts,
        chosen_stem(reading.file),
    )
    words = frozenset(word for part in parts for word in parse_name(part).words) - {"mean"}
    return reading.command, words, any(parse_name(label).pick for label in reading.labels)
