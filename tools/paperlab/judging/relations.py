"""Whether the paper's orderings, gaps and ratios hold in our numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean

from paperlab.claims.schema import Relation
from paperlab.judging.classes import ACCEPTABLE_UP_TO, MATCH_BELOW, rounded
from paperlab.measuring.measurement import Seed


@dataclass(frozen=True)
class RelationVerdict:
    relation: Relation
    holds: bool | None
    reason: str = ""  # why it is unmeasured
    means: tuple[float, ...] = ()  # one for each term
    observed: float | None = None  # the gap or the ratio
    reversed: bool = False
    seeds_holding: int = 0
    seeds: int = 0


def judge_relation(
    relation: Relation, measured: Mapping[str, Mapping[Seed, float]], error_bar: float = 0.0
) -> RelationVerdict:
    """`measured` has the quantities that every seed gave. Within `error_bar`, two values are the same."""
    if not relation.terms:
        return RelationVerdict(relation, None, "The statement could not be tied to measured numbers.")
    if absent := [term for term in relation.terms if term not in measured]:
        return RelationVerdict(relation, None, f"Not measured: {'; '.join(absent)}.")
    terms = [measured[term] for term in relation.terms]
    means = tuple(rounded(mean(values.values())) for values in terms)
    if relation.kind == "ratio" and means[1] == 0:
        return RelationVerdict(relation, None, f"{relation.terms[1]} is zero, so there is no ratio.", means)
    by_seed = [[rounded(values[seed]) for values in terms] for seed in terms[0]]
    return RelationVerdict(
        relation,
        holds=_holds(relation, means, error_bar),
        means=means,
        observed=_observed(relation, means),
        reversed=_is_reversed(relation, means) and not _holds(relation, means, error_bar),
        seeds_holding=sum(_holds(relation, values, error_bar) for values in by_seed),
        seeds=len(by_seed),
    )


def _observed(relation: Relation, values: Sequence[float]) -> float | None:
    if relation.kind == "order" or (relation.kind == "ratio" and values[1] == 0):
        return None
    return rounded(values[0] / values[1] if relation.kind == "ratio" else values[0] - values[1])


def _holds(relation: Relation, values: Sequence[float], error_bar: float) -> bool:
    if relation.kind == "order":
        ties = relation.bound == "at_least"
        return all(first > second or (ties and first == second) for first, second in pairwise(values))
    observed, stated = _observed(relation, values), relation.value or 0.0
    if observed is None:
        return False
    if relation.kind == "same":
        return abs(observed) <= (relation.tolerance or max(error_bar, MATCH_BELOW * max(map(abs, values))))
    if relation.bound == "at_least":
        return observed >= stated
    if relation.bound == "at_most":
        return observed <= stated
    return rounded(abs(observed - stated)) <= (relation.tolerance or rounded(ACCEPTABLE_UP_TO * abs(stated)))


def _is_reversed(relation: Relation, values: Sequence[float]) -> bool:
    """A gap or a ratio implies an ordering, which is reversed if ours points the other way."""
    if relation.kind == "order":
        return any(first < second for first, second in pairwise(values))
    observed = _observed(relation, values)
    if relation.kind == "same" or observed is None or relation.value is None:
        return False
    neutral = 1.0 if relation.kind == "ratio" else 0.0
    if relation.bound == ("at_most" if relation.value > neutral else "at_least"):
        return False
    return (observed - neutral) * (relation.value - neutral) < 0
