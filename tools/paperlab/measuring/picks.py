"""Takes one number from a series."""

import math
from collections.abc import Sequence

from paperlab.claims.schema import Better, Pick
from paperlab.outputs.reading import Point, Reading

SETTLED = 0.05  # of a curve's whole range


def convergence_step(steps: Sequence[float], values: Sequence[float]) -> float | None:
    """The first step from which a curve stays within 5% of its range of its final value."""
    if len(values) < 3 or not all(map(math.isfinite, values)):
        return None
    band = SETTLED * (max(values) - min(values))
    strays = [place for place, value in enumerate(values) if abs(value - values[-1]) > band]
    return steps[strays[-1] + 1 if strays else 0]


def pick_point(reading: Reading, pick: Pick, better: Better | None, at: float | None = None) -> Point | None:
    """None where the series has no such point. `better` is said of the reading's own values."""
    points = reading.points
    if at is not None:
        return next((point for point in reversed(points) if point.step == at), None)
    if pick == "convergence":
        steps = [place if point.step is None else point.step for place, point in enumerate(points, 1)]
        step = convergence_step(steps, [point.value for point in points])
        return None if step is None else points[steps.index(step)]._replace(value=step)
    if pick == "mean":
        return Point(reading.mean, None, points[-1].line)
    if pick in ("last", "first") or len(points) == 1:
        return points[0 if pick == "first" else -1]
    if pick == "best" and better is None:
        return None
    extreme = max if pick == "max" or (pick == "best" and better == "higher") else min
    finite = [point for point in points if math.isfinite(point.value)]
    return extreme(finite, key=lambda point: point.value, default=points[-1])


def point_at_best(reading: Reading, validation: Reading, better: Better | None) -> Point | None:
    """The point of `reading` at the step where `validation` is best, as early stopping takes it."""
    best = pick_point(validation, "best", better)
    if best is None or reading.count > len(reading.points):
        return None
    if best.step is not None and not (reading.restarts or validation.restarts):
        return pick_point(reading, "last", None, at=best.step)
    return reading.points[validation.points.index(best)] if reading.count == validation.count else None


def mean_of_last(reading: Reading, count: int) -> Point | None:
    """None where the series is shorter, or so long that those values were not all kept."""
    values = (
        [point.value for point in reading.points] if reading.count == len(reading.points) else reading.tail
    )
    if count > len(values):
        return None
    return reading.points[-1]._replace(value=sum(values[-count:]) / count)
