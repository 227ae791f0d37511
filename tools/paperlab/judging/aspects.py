"""The four aspects of the summary."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Literal

from paperlab.evidence import Evidence
from paperlab.judging.assessment import Assessment
from paperlab.judging.classes import OVERFLOW, Class, Verdict
from paperlab.judging.length import shortfall
from paperlab.judging.observed import code_of, watched
from paperlab.measuring.measurer import better_of
from paperlab.outputs.reader import losses
from paperlab.runs.record import Runs
from paperlab.runs.suite import Case
from paperlab.wording import count, listed

STILL_FALLING = 0.15  # of the whole fall
MIN_POINTS_FOR_A_SLOPE = 10

Answer = Literal["yes", "partly", "no", "not checked"]


@dataclass(frozen=True)
class Aspect:
    name: str
    answer: Answer
    basis: str


def aspects(assessment: Assessment) -> list[Aspect]:
    evidence = assessment.evidence
    return [
        Aspect("Code runs without errors", *_code_runs(evidence.runs)),
        Aspect("Model architecture correct", *_model_tested(evidence)),
        Aspect("Training converges", *_converges(assessment)),
        Aspect("Results comparable to paper", *_comparable(assessment)),
    ]


def tally(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(verdict.grade for verdict in verdicts)
    in_order = sorted(counts, key=lambda grade: (grade is Class.OUT_OF_SCOPE, list(Class).index(grade)))
    return ", ".join(f"{counts[grade]} {grade}" for grade in in_order)


def tests_passed(cases: Sequence[Case]) -> str:
    counts = Counter(case.outcome for case in cases)
    ran = counts["passed"] + counts["failed"]
    skipped = f" ({counts['skipped']:,} skipped)" if counts["skipped"] else ""
    return f"{counts['passed']:,} of {count(ran, 'test')} passed{skipped}" if ran else "No test ran"


def loss_curves(evidence: Evidence) -> list[Sequence[float]]:
    """What `backward` was called on; for a command where that was not seen, the losses that it logged."""
    seen = [
        ((one.seed, one.number), training.loss.values)
        for one in watched(evidence)
        for training in one.summary.trainings
        if len(training.loss.values) > 1
    ]
    commands = {command for command, _ in seen}
    logged = [
        [point.value for point in reading.points] + [math.nan] * (not reading.finite)
        for seed, outputs in evidence.outputs.items()
        for reading in losses(outputs)
        if (seed, reading.command) not in commands
    ]
    return [*(values for _, values in seen), *logged]


def falls(values: Sequence[float]) -> bool:
    """From the first fifth to the last, by more than the noise of single steps could."""
    first, _, last = _fifths(values)
    return all(abs(value) < OVERFLOW for value in values) and mean(first) - mean(last) > _noise(last)


def still_falls(values: Sequence[float]) -> bool:
    """A straight line makes a quarter of its fall in its last fifth."""
    first, before, last = _fifths(values)
    steep = max(STILL_FALLING * (mean(first) - mean(last)), _noise(last))
    return len(values) >= MIN_POINTS_FOR_A_SLOPE and mean(before) - mean(last) > steep


def _noise(stretch: Sequence[float]) -> float:
    """Two standard errors of the difference between two such means."""
    return 2 * stdev(stretch) * math.sqrt(2 / len(stretch)) if len(stretch) > 2 else 0.0


def _fifths(values: Sequence[float]) -> tuple[Sequence[float], Sequence[float], Sequence[float]]:
    """The first, the fourth and the last."""
    fifth = max(1, len(values) // 5)
    return values[:fifth], values[-2 * fifth : -fifth], values[-fifth:]


def _code_runs(runs: Runs) -> tuple[Answer, str]:
    if runs.crashed:
        return "no", f"{listed([record.label for record in runs.crashed]).capitalize()} crashed"
    if not runs.seeds:
        return "not checked", "There is no command to run"
    if runs.seeds[0].imported:
        return "not checked", "The results were imported"
    return "yes", f"{count(len(runs.seeds), 'run')} ended with exit code 0"


def _model_tested(evidence: Evidence) -> tuple[Answer, str]:
    """The model is the modules that training ran, or with none, all the classes and functions that it ran."""
    outcomes, passed = {case.outcome for case in evidence.cases}, tests_passed(evidence.cases)
    if "failed" in outcomes:
        return "no", passed
    if "passed" not in outcomes:
        return "not checked", passed
    tests = watched(evidence, [evidence.runs.tests])
    if not tests:
        return "not checked", f"{passed}, but nothing shows which code they ran"
    tested, used = code_of(tests), code_of(watched(evidence))
    model = [code for code in used if code.kind == "module"]
    what = "modules" if model else "classes and functions"
    model = model or used
    reached = {(code.place.file, code.name) for code in tested}
    missed = [code.name for code in model if (code.place.file, code.name) not in reached]
    if not model and (modules := [code for code in tested if code.kind == "module"]):
        ran = listed([f"`{code.name}`" for code in modules], most=4)
        return "partly", f"{passed}. They ran {ran}, but no run shows that this is the model"
    if len(missed) == len(model):
        return "not checked", f"{passed}, but none ran the model's code"
    if missed:
        share = f"{passed}. They ran {len(model) - len(missed)} of the {len(model)} {what} that the runs used"
        return "partly", f"{share}, but not {listed([f'`{name}`' for name in missed], most=4)}"
    names = listed([f"`{code.name}`" for code in model], most=4)
    return "yes", f"{passed}. They ran all the {what} that the runs used: {names}"


def _converges(assessment: Assessment) -> tuple[Answer, str]:
    curves = loss_curves(assessment.evidence)
    if not curves:
        return "not checked", "No run showed a loss over time"

    def some(number: int) -> str:
        return f" in {number:,} of {len(curves):,} trainings" if len(curves) > 1 else ""

    if broken := sum(not all(abs(value) < OVERFLOW for value in values) for values in curves):
        return "no", f"The loss is not finite{some(broken)}"
    falling = [values for values in curves if falls(values)]
    if not falling:
        # In reinforcement learning and adversarial training, the loss need not fall.
        if improving := next((v.claim.name for v in assessment.measured if _improves(assessment, v)), ""):
            return "partly", f"The loss does not fall, but “{improving}” improves"
        return "no", "The loss does not fall"
    if unfinished := sum(map(still_falls, falling)):
        return "partly", f"The loss was still falling at the end{some(unfinished)}"
    if shortfall(assessment.evidence):
        return "partly", f"The loss falls{some(len(falling))}, but training was cut short"
    return "yes" if len(falling) == len(curves) else "partly", f"The loss falls{some(len(falling))}"


def _improves(assessment: Assessment, verdict: Verdict) -> bool:
    measurement = assessment.evidence.pairing.measurements[verdict.claim.name]
    better = measurement.output and better_of(verdict.claim, measurement.output)
    sign = -1 if better == "higher" else 1
    readings = [sample.reading for sample in measurement.samples.values()]
    return bool(better) and all(
        one.count > 2 and falls([sign * point.value for point in one.points]) for one in readings
    )


def _comparable(assessment: Assessment) -> tuple[Answer, str]:
    verdicts = assessment.verdicts
    if not assessment.measured:
        return "not checked", tally(verdicts) or "There is no number to compare with"
    if any(ruling.reversed for ruling in assessment.rulings):
        return "no", f"{tally(verdicts)}; an ordering is reversed"
    if assessment.having(Class.INVESTIGATE):
        return "no", tally(verdicts)
    all_match = len(assessment.having(Class.MATCH, Class.OUT_OF_SCOPE)) == len(verdicts)
    return "yes" if all_match else "partly", tally(verdicts)
