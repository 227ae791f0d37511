"""Guesses the conversion from a candidate's unit into the paper's."""

import math

from paperlab.claims.schema import Quantity
from paperlab.measuring.measurer import metric_of
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.names.units import PERCENT, size_of
from paperlab.outputs.reading import Reading


def conversion(quantity: Quantity, reading: Reading) -> tuple[float, float]:
    """The scale and offset into the paper's unit. Where none is stated, the sizes choose a power of ten."""
    paper = abs(getattr(quantity, "paper", 0.0))
    value = abs(reading.points[0 if quantity.pick == "first" else -1].value)
    wanted, given = parse_name(quantity.metric).metric, metric_of(reading)
    if quantity.pick == "convergence":
        return 1.0, 0.0
    if known.COMPLEMENTS.get(wanted) == ("accuracy" if given == "top" else given) and value <= 100:
        whole = 100.0 if quantity.unit == PERCENT or paper > 1 else 1.0
        if wanted == "accuracy" or given != "top" or value > (50 if value > 1 else 0.5):
            return -whole / (100.0 if value > 1 or reading.unit == PERCENT else 1.0), whole
    (kind, size), (own_kind, own_size) = size_of(quantity.unit), size_of(reading.unit)
    if quantity.unit and reading.unit and kind == own_kind:
        return float(f"{own_size / size:.12g}"), 0.0
    scales = [1.0, float(f"{1 / size:.12g}")]
    traits = known.METRICS.get(wanted or given)
    may_be_share = traits is None or traits.share or wanted in ("error", "top")
    if quantity.unit == PERCENT or (may_be_share and not quantity.unit):
        scales += [100.0] * (value <= 1 and reading.unit != PERCENT) + [0.01] * (paper <= 1 < value <= 100)
    if not 0 < value * paper < math.inf:
        return scales[-1] if quantity.unit else 1.0, 0.0
    return min(scales, key=lambda scale: abs(math.log(scale * value / paper))), 0.0
