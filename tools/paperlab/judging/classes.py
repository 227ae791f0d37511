"""The class of a claim, from its numbers and the evidence about them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import mean

from paperlab.claims.schema import Cause, Claim, Experiment
from paperlab.measuring.measurement import Seed

MATCH_BELOW = 0.02
ACCEPTABLE_UP_TO = 0.10
EXPLAINING_PERCENT = 50
FLOAT32_NOISE = 2e-7  # as a share of a value: torch gives 0.9 as 0.89999998
OVERFLOW = 1e100  # such a value comes of divergence, and sums of its squares cannot be computed


class Class(StrEnum):
    """From best to worst."""

    OUT_OF_SCOPE = "OUT_OF_SCOPE"
    MATCH = "MATCH"
    ACCEPTABLE = "ACCEPTABLE"
    EXPLAINABLE = "EXPLAINABLE"
    PAPER_ISSUE = "PAPER_ISSUE"
    NOT_MEASURED = "NOT_MEASURED"
    INVESTIGATE = "INVESTIGATE"


@dataclass(frozen=True)
class Trial:
    """What an experiment did to one claim."""

    experiment: Experiment
    before: float  # the usual commands, on the experiment's seeds
    after: float
    closed: float  # the share of the gap; negative if it grew
    changes_code: bool = False  # and not only its settings

    @property
    def cause(self) -> str:
        return self.experiment.cause

    @property
    def by_model(self) -> bool:
        return self.experiment.origin == "model"

    @property
    def percent_closed(self) -> int:
        """Rounded down, so that just under a half does not read as one."""
        return max(0, math.floor(round(100 * self.closed, 5)))

    @property
    def share_closed(self) -> str:
        growth = round(-100 * self.closed)
        return f"none (it grew by {growth:,}%)" if growth > 0 else f"{self.percent_closed}%"

    @property
    def explains(self) -> bool:
        return self.percent_closed >= EXPLAINING_PERCENT


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    grade: Class
    reason: str
    values: Mapping[Seed, float] = field(default_factory=dict)
    ours: float | None = None
    trials: tuple[Trial, ...] = ()
    untested: str = ""  # the user's cause, where the class rests on that alone

    @property
    def fixes(self) -> list[Trial]:
        """A gap that closes when the code is changed is a proved bug, not an explanation."""
        differs = self.grade in (Class.ACCEPTABLE, Class.INVESTIGATE)
        return [trial for trial in self.trials if differs and trial.explains and trial.changes_code]

    @property
    def relied_on(self) -> list[Trial]:
        """The experiments that the class rests on."""
        return [trial for trial in self.trials if trial.explains and self.grade is Class.EXPLAINABLE]

    @property
    def difference(self) -> float | None:
        return None if self.ours is None else gap(self.claim, self.ours)

    @property
    def relative(self) -> float | None:
        """Signed; None where there is no value, or the paper's is zero."""
        if self.difference is None or self.claim.paper == 0:
            return None
        return _relative(self.claim, self.difference)


def rounded(number: float) -> float:
    """Without the last bits of floating point, which would put 55 against 50 just over 10%."""
    return float(f"{number:.10g}")


def worst(classes: Sequence[Class]) -> Class:
    return max(classes, key=list(Class).index)


def gap(claim: Claim, value: float) -> float:
    """Ours less the paper's. A value on the right side of a stated limit has no gap."""
    difference = rounded(rounded(value) - claim.paper)
    if claim.bound == "at_least":
        return min(difference, 0.0)
    if claim.bound == "at_most":
        return max(difference, 0.0)
    return difference


def within(distance: float, margin: float | None, value: float) -> bool:
    """Whether `value` lies inside a margin, its edge included, when it is `distance` from the middle."""
    return margin is not None and abs(distance) <= margin + FLOAT32_NOISE * abs(value)


def _relative(claim: Claim, difference: float) -> float:
    """The gap as a share of the paper's number. Within float32 rounding of 2% or 10%, it is exactly that."""
    share = rounded(difference / abs(claim.paper))
    for limit in (MATCH_BELOW, ACCEPTABLE_UP_TO):
        if abs(abs(share) - limit) <= FLOAT32_NOISE:
            return math.copysign(limit, share)
    return share


def by_distance(claim: Claim, value: float) -> Class:
    """MATCH, ACCEPTABLE or INVESTIGATE, before any evidence is heard."""
    distance = abs(gap(claim, value))
    if claim.paper == 0:
        return Class.MATCH if within(distance, claim.tolerance or 0, value) else Class.INVESTIGATE
    relative = _relative(claim, distance)
    if relative < MATCH_BELOW:
        return Class.MATCH
    return Class.ACCEPTABLE if relative <= ACCEPTABLE_UP_TO else Class.INVESTIGATE


def try_out(
    claim: Claim,
    experiment: Experiment,
    usual: Mapping[Seed, float],
    changed: Mapping[Seed, float],
    changes_code: bool = False,
) -> Trial:
    """Compare like seeds with like, so that picking a lucky seed closes nothing."""
    before = mean([usual[seed] for seed in changed if seed in usual] or usual.values())
    after = mean(changed.values())
    whole = max(abs(gap(claim, before)), abs(gap(claim, mean(usual.values()))))
    closed = (abs(gap(claim, before)) - abs(gap(claim, after))) / whole if whole else 0.0
    return Trial(experiment, before, after, closed, changes_code or bool(experiment.patches))


def judge(
    claim: Claim,
    values: Mapping[Seed, float],
    missing: str = "",
    causes: Sequence[Cause] = (),
    trials: Sequence[Trial] = (),
) -> Verdict:
    """`missing` says why `values` lacks some seed or all of them."""
    if claim.out_of_scope:
        return Verdict(claim, Class.OUT_OF_SCOPE, claim.out_of_scope)
    if missing:
        return Verdict(claim, Class.NOT_MEASURED, missing, values)
    if claim.paper == 0 and claim.tolerance is None and claim.bound is None:
        reason = "The paper's value is zero, so no relative difference exists. Give the claim a `tolerance`."
        return Verdict(claim, Class.NOT_MEASURED, reason, values)
    ours = mean(values.values())
    causes = [cause for cause in causes if cause.origin != "model"]
    grade, reason = _grade(claim, ours, causes, trials)
    rests_on_a_word = grade is Class.EXPLAINABLE and not _evidence(claim, ours, trials)
    return Verdict(
        claim, grade, reason, values, ours, tuple(trials), causes[0].cause if rests_on_a_word else ""
    )


def _grade(claim: Claim, ours: float, causes: Sequence[Cause], trials: Sequence[Trial]) -> tuple[Class, str]:
    grade = by_distance(claim, ours)
    if grade is Class.MATCH:
        return grade, _why_it_matches(claim, ours)
    for cause in causes:
        if cause.paper_issue:
            return Class.PAPER_ISSUE, f"The user asserts: “{cause.cause}” Evidence: “{cause.evidence}”"
    if grade is Class.ACCEPTABLE:
        return grade, "Between 2% and 10% from the paper."
    if fixes := [trial for trial in trials if trial.explains and trial.changes_code]:
        best = max(fixes, key=lambda trial: trial.closed)
        proof = f"A change to the code closed {best.percent_closed}% of the gap, so the code has a bug"
        return Class.INVESTIGATE, f"{proof}: “{best.cause}”"
    if evidence := _evidence(claim, ours, trials):
        return Class.EXPLAINABLE, evidence
    if causes:
        return Class.EXPLAINABLE, f"The user ties this claim to a cause, untested here: “{causes[0].cause}”"
    distance = (
        f"Over {claim.tolerance or 0:g} from the paper's zero"
        if claim.paper == 0
        else "Over 10% from the paper"
    )
    return Class.INVESTIGATE, f"{distance}, and no evidence explains it."


def _why_it_matches(claim: Claim, ours: float) -> str:
    if claim.bound and gap(claim, ours) == 0:
        return "It meets the limit that the paper states."
    return f"Within {claim.tolerance:g} of zero." if claim.paper == 0 else "Under 2% from the paper."


def _evidence(claim: Claim, ours: float, trials: Sequence[Trial]) -> str:
    distance = abs(gap(claim, ours))
    explaining = [trial for trial in trials if trial.explains]
    if explaining:
        best = max(explaining, key=lambda trial: (not trial.by_model, trial.closed))
        return f"An experiment closed {best.percent_closed}% of the gap: “{best.cause}”"
    if within(distance, claim.error, ours):
        return f"Ours lies within the paper's error bar (± {claim.error:g})."
    if within(distance, claim.rounding, ours):
        return f"Ours lies within the rounding of the paper's value (± {claim.rounding:g})."
    if within(distance, claim.tolerance, ours):
        return f"Ours lies within the tolerance that the user set (± {claim.tolerance:g})."
    return ""
