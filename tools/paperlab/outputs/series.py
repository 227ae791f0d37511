"""Gathers numbers into series in bounded memory, however long the output is."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from paperlab.outputs.reading import Point, Reading

MAX_POINTS = 2048  # kept of one series
MAX_TOTAL_POINTS = 250_000  # kept of one file; past this, every series is thinned further
MAX_SERIES = 50_000
MAX_ENTRIES = 12  # a series with no steps and no more points can also be read entry by entry
MAX_TAIL = 1000  # last values that outlive thinning, for a mean over them

Labels = tuple[str, ...]


class LineDetails(NamedTuple):
    """What the line of a series' latest value says of it."""

    per: str = ""
    caveat: str = ""
    horizon: float | None = None  # the 20 of `Epoch 3/20`
    rest: str = ""


_NO_DETAILS = LineDetails()


@dataclass(slots=True)
class _Series:
    labels: Labels
    context: Labels
    unit: str
    axis: str
    last: Point
    lowest: tuple[int, Point]
    highest: tuple[int, Point]
    kept: list[tuple[int, Point]] = field(default_factory=list)
    stride: int = 1
    count: int = 0
    total: float = 0.0
    restarts: bool = False
    tail: deque[float] | None = None
    blanks: int = 0  # rows since its last value that left it empty
    longest_blank: int = 0  # of the earlier such stretches
    last_blank: Point | None = None
    details: LineDetails = _NO_DETAILS

    @property
    def has_stopped(self) -> bool:
        """A sparse logger leaves gaps throughout, so only an unusually long one ends a series."""
        return self.blanks > 2 * self.longest_blank

    def caveat(self) -> str:
        steps = sorted({point.step for _, point in self.kept if point.step is not None})
        step, horizon = self.last.step, self.details.horizon
        if horizon and step is not None and len(steps) > 1:
            # It may count from 0, and print only every so often.
            stride = max(later - earlier for earlier, later in pairwise(steps))
            if step + stride < horizon:
                return f"Its series ends at {self.axis or 'step'} {step:g} of {horizon:g}."
        return self.details.caveat

    def thin(self) -> int:
        before = len(self.kept)
        if before > 1:
            self.tail = self.tail or deque((point.value for _, point in self.kept), MAX_TAIL)
            self.kept = self.kept[::2]
            self.stride *= 2
        return before - len(self.kept)

    def points(self) -> tuple[Point, ...]:
        if self.count == 1:
            return (self.last,)
        by_place = dict([*self.kept, self.lowest, self.highest, (self.count - 1, self.last)])
        return tuple(by_place[place] for place in sorted(by_place))


class Collector:
    """Takes one file's numbers in order, and gives its readings."""

    def __init__(self, separator: str = " / ", named: bool = True) -> None:
        self.separator = separator
        self.named = named
        self.overflowed = False
        self._open: dict[Labels, _Series] = {}
        self._under: dict[tuple[Labels, frozenset[str]], _Series] = {}
        self._all: list[_Series] = []
        self._kept = 0
        self._blank_at_first: dict[Labels, int] = defaultdict(int)

    @cached_property
    def unnamed(self) -> "Collector":
        """Takes the numbers that have no name. They are kept apart so as to change no other's key."""
        return Collector(self.separator, named=False) if self.named else self

    def __contains__(self, labels: Labels) -> bool:
        return labels in self._open

    def add_blank(self, labels: Labels, step: float | None = None, line: int | None = None) -> None:
        """Notes an empty cell, `null` or `None` where a series' next value should stand."""
        series = self._open.get(labels)
        if series is None:
            if len(self._blank_at_first) < MAX_SERIES:
                self._blank_at_first[labels] += 1
        elif step is None or step != series.last.step:
            series.blanks += 1
            series.last_blank = Point(math.nan, step, line)

    def add(self, labels: Labels, point: Point, unit: str = "", axis: str = "", context: Labels = ()) -> None:
        """Appends one value to the series with these labels, such as `("mlp", "test_acc")`."""
        series = self._open.get(labels)
        if series is not None and context is not series.context:
            series = self._continued(series, point, context)
        if series is None:
            if len(self._all) >= MAX_SERIES:
                self.overflowed = True
                return
            series = self._open[labels] = _Series(labels, context, unit, axis, point, (0, point), (0, point))
            self._under[labels, frozenset(context)] = series
            self._all.append(series)
        elif point.step is not None and series.last.step is not None and point.step < series.last.step:
            series.restarts = True
        if series.blanks:
            series.longest_blank, series.blanks = max(series.longest_blank, series.blanks), 0
        self._append(series, point)

    def add_details(self, labels: Labels, details: LineDetails) -> None:
        if series := self._open.get(labels):
            series.details = details

    def _append(self, series: _Series, point: Point) -> None:
        place = series.count
        # Written so that any number replaces a NaN, and a NaN replaces nothing.
        if point.value == point.value:
            if not point.value >= series.lowest[1].value:
                series.lowest = (place, point)
            if not point.value <= series.highest[1].value:
                series.highest = (place, point)
        series.last = point
        if series.tail:
            series.tail.append(point.value)
        series.total += point.value
        series.count += 1
        if place % series.stride == 0:
            self._keep(series, place, point)

    def _continued(self, latest: _Series, point: Point, context: Labels) -> _Series | None:
        """Headings may take turns, as data sets do at each validation. A series goes on while steps rise."""
        own = self._under.get((latest.labels, frozenset(context)), latest)
        last = own.last.step
        rises = point.step is not None and last is not None and point.step > last
        if not rises and (own is not latest or set(context) != set(own.context)):
            return None
        self._open[own.labels] = own
        return own

    def _keep(self, series: _Series, place: int, point: Point) -> None:
        series.kept.append((place, point))
        self._kept += 1
        if len(series.kept) > MAX_POINTS:
            self._kept -= series.thin()
        if self._kept > MAX_TOTAL_POINTS:
            self._kept -= sum(other.thin() for other in self._all)

    def readings(self, file: str, command: int) -> list[Reading]:
        """The named readings, then the others."""
        whole = [*self._whole(file, command), *self.unnamed._whole(file, command)]
        return [*whole, *(entry for reading in whole if reading.count > 1 for entry in _entries(reading))]

    def _whole(self, file: str, command: int) -> list[Reading]:
        namesakes: dict[Labels, list[_Series]] = defaultdict(list)
        for series in self._all:
            if series.last_blank and series.has_stopped:
                is_sparse = series.count == 1 and series.blanks <= 2 * self._blank_at_first[series.labels]
                if not is_sparse:
                    self._append(series, series.last_blank)
            namesakes[series.labels].append(series)
        readings = []
        for group in namesakes.values():
            for series, key in zip(group, self._keys(group), strict=True):
                readings.append(
                    Reading(
                        file=file,
                        key=key,
                        labels=series.labels,
                        points=series.points(),
                        count=series.count,
                        mean=series.total / series.count,
                        finite=math.isfinite(series.total),
                        unit=series.unit,
                        axis=series.axis,
                        command=command,
                        context=series.context,
                        restarts=series.restarts,
                        named=self.named,
                        tail=tuple(series.tail or ()),
                        per=series.details.per,
                        caveat=series.caveat(),
                        rest=series.details.rest,
                    )
                )
        return readings

    def _keys(self, namesakes: list[_Series]) -> list[str]:
        """Series of one name are told apart by their headings, or failing that by number."""
        if len(namesakes) == 1:
            return [self.separator.join(namesakes[0].labels) or "value"]
        shared = set.intersection(*(set(series.context) for series in namesakes))
        keys = []
        seen: dict[str, int] = defaultdict(int)
        for series in namesakes:
            own = [heading for heading in reversed(series.context) if heading not in shared]
            key = self.separator.join((*own, *series.labels)) or "value"
            seen[key] += 1
            keys.append(key if seen[key] == 1 else f"{key} #{seen[key]}")
        return keys


def _entries(reading: Reading) -> list[Reading]:
    """`acc [2]` is the second of a few values that no step tells apart."""
    if reading.count > MAX_ENTRIES or any(point.step is not None for point in reading.points):
        return []
    alone = replace(reading, count=1, axis="", restarts=False, named=False)
    return [
        replace(
            alone,
            key=f"{reading.key} [{place}]",
            points=(point,),
            mean=point.value,
            finite=math.isfinite(point.value),
        )
        for place, point in enumerate(reading.points, 1)
    ]
