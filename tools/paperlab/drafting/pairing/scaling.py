"""Converts a reading into a claim's unit, from the units that both state.

A value's size can rule a conversion out (91.2 is no fraction) or put it in doubt.
It never chooses between two.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from paperlab.drafting.pairing.profiles import ClaimProfile, ReadingProfile
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.names.units import PERCENT, size_of
from paperlab.outputs.file_kinds import kind_of


class Conversion(NamedTuple):
    scale: float = 1.0
    offset: float = 0.0
    note: str = ""


class Magnitudes:
    """The largest value that any run gave under each name. One name in one kind of file has one unit."""

    def __init__(self, offers: Iterable[ReadingProfile]) -> None:
        rows: dict[tuple[str, str], dict[object, float]] = defaultdict(lambda: defaultdict(float))
        for offer in offers:
            reading, column = offer.reading, rows[self._name(offer)]
            sizes = [abs(point.value) for point in reading.points if math.isfinite(point.value)]
            row = reading.key, reading.command
            column[row] = max([column[row], *sizes])
        self._largest = {name: sorted(column.values())[-2:] for name, column in rows.items()}
        self._totals = {name: sum(column.values()) for name, column in rows.items()}

    def largest(self, offered: ReadingProfile) -> float:
        """A row that is the sum of the others, or too large for a percentage, says nothing of their unit."""
        name = self._name(offered)
        *others, top = self._largest.get(name, [0.0])
        is_stray = top > 100 or math.isclose(2 * top, self._totals.get(name, 0.0), rel_tol=0.01)
        return others[0] if is_stray and self.rests_on_one_row(offered) else top

    def rests_on_one_row(self, offered: ReadingProfile) -> bool:
        """Whether all but one of the rows, and this one among them, could be fractions."""
        *others, top = self._largest.get(self._name(offered), [0.0])
        is_small = not any(abs(point.value) > 1 for point in offered.reading.points)
        return bool(others) and others[0] <= 1 < top and is_small

    @staticmethod
    def _name(offered: ReadingProfile) -> tuple[str, str]:
        reading = offered.reading
        kind = kind_of(reading.file)
        if not reading.named:
            return "", reading.key
        return kind, reading.labels[-1] if parse_name(reading.labels[-1]).metric else reading.key


def conversions(wanted: ClaimProfile, offered: ReadingProfile, magnitudes: Magnitudes) -> list[Conversion]:
    """One conversion if the units settle it; none or several if they do not."""
    largest = magnitudes.largest(offered)
    if wanted.quantity.pick == "convergence":
        return [Conversion()]
    unit = wanted.quantity.unit
    paper = abs(getattr(wanted.quantity, "paper", 0.0))
    metric = known.METRICS.get(wanted.metric)
    is_share = is_complement(wanted, offered) or wanted.metric == "top" or bool(metric and metric.share)
    if is_share and size_of(unit)[0] == "scale" and size_of(unit)[1] == 0.01:
        unit = PERCENT  # "F1 ×100"
    if PERCENT in (unit, offered.unit) or (is_share and not unit):
        unit = unit or (PERCENT if paper > 1 else "")
        is_mixed = magnitudes.rests_on_one_row(offered) and paper > (0.02 if unit != PERCENT else 2)
        sizes = (1.0, largest) if is_mixed else (largest,)
        return list(
            dict.fromkeys(one for size in sizes for one in _shares(wanted, offered, unit, size, paper))
        )
    if is_complement(wanted, offered):
        return []
    (kind, size), (own_kind, own_size) = size_of(unit), size_of(offered.unit)
    if unit and offered.unit:
        return [_scaled(own_size / size, f"{offered.unit} to {unit}")] if kind == own_kind else []
    if own_kind == "scale":
        return [_scaled(own_size, f"given in {offered.unit}")]
    looks_off = paper > 0 and largest > 0 and not 1 / 30 < largest / paper < 30
    if kind == "scale":
        scaled = _scaled(1 / size, f"the plan's unit is {unit}")
        return [scaled] if _is_plausible(scaled, Conversion(), wanted, offered) else [scaled, Conversion()]
    from_base_unit = _scaled(1 / size, f"to {unit}")
    if size != 1 and (looks_off or not _is_plausible(Conversion(), from_base_unit, wanted, offered)):
        return [Conversion(), from_base_unit]
    may_be_share = looks_off and not unit and wanted.metric in ("", "error")
    if may_be_share and largest <= 1 < paper <= 100:
        return [Conversion(), _scaled(100, "a fraction, as a percentage")]
    if may_be_share and paper <= 1 < largest <= 100 and not wanted.metric:
        return [Conversion(), _scaled(0.01, "a percentage, as a fraction")]
    return [Conversion()]


def _is_plausible(
    stated: Conversion, other: Conversion, wanted: ClaimProfile, offered: ReadingProfile
) -> bool:
    """Whether what the units say leaves the value at least as near the paper's magnitude as the other way."""
    point = offered.reading.points[0 if wanted.quantity.pick == "first" else -1]
    paper = getattr(wanted.quantity, "paper", 0.0)
    ratio = abs(point.value / paper) if paper else 0.0
    if not 0 < ratio < math.inf:
        return True
    return abs(math.log(ratio) + math.log(stated.scale)) <= abs(math.log(ratio) + math.log(other.scale))


def is_complement(wanted: ClaimProfile, offered: ReadingProfile) -> bool:
    metric = "accuracy" if offered.metric == "top" else offered.metric
    return bool(metric) and known.COMPLEMENTS.get(wanted.metric) == metric


def _scaled(scale: float, note: str) -> Conversion:
    scale = float(f"{scale:.12g}")
    return Conversion(scale, 0.0, "" if scale == 1 else f"times {scale:g} ({note})")


def _shares(
    wanted: ClaimProfile, offered: ReadingProfile, unit: str, largest: float, paper: float
) -> list[Conversion]:
    whole, last = 100.0 if unit == PERCENT else 1.0, offered.reading.points[-1].value
    is_too_large = max(largest, paper) > 100 and wanted.metric in known.COMPLEMENTS
    if offered.unit not in ("", PERCENT, "fraction") or is_too_large:
        return []
    if not offered.unit and 1 < largest < 1.5 and paper > 45:
        wholes = [1.0, 100.0]  # a fraction that overshoots, or a run that failed?
    elif offered.unit or largest > 1:
        wholes = [1.0 if offered.unit == "fraction" else 100.0]
    elif unit == PERCENT and 0 < paper <= 2 and last > 0.1 and not is_complement(wanted, offered):
        wholes = [1.0, 100.0]  # an error of 0.8: under one percent, or eighty?
    else:
        wholes = [1.0]
    options = []
    for own_whole in wholes:
        one = _scaled(
            whole / own_whole,
            "a fraction, as a percentage" if whole > own_whole else "a percentage, as a fraction",
        )
        if is_complement(wanted, offered):
            note = f"{wanted.metric} is {whole:g} minus {offered.metric}"
            one = Conversion(-one.scale, whole, ", ".join(filter(None, (one.note, note))))
        options.append(one)
        if wanted.metric == "error" and offered.metric == "top" and last <= own_whole / 2:
            options.append(Conversion(-one.scale, 0.0, "if it is an error already"))
        # A bare "test 91.5%" beside an error of 8.7% may well be the accuracy.
        is_high = last > own_whole / 2 and paper < whole / 2
        if wanted.metric == "error" and not offered.metric and is_high:
            options.append(Conversion(-one.scale, whole, "if it is an accuracy"))
    return options


def agree(first: float, second: float) -> bool:
    """Whether two numbers are the same result, one of them perhaps rounded for printing."""
    if not (math.isfinite(first) and math.isfinite(second)):
        return not math.isfinite(first) and not math.isfinite(second)
    slack = 0.51 * 10.0 ** -min(decimals(first), decimals(second))
    return abs(first - second) <= min(slack, 0.02 * max(abs(first), abs(second)))


def decimals(value: float) -> int:
    digits, _, exponent = f"{value:.10e}".partition("e")
    return len(digits.partition(".")[2].rstrip("0")) - int(exponent or 0)
