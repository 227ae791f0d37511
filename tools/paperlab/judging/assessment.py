"""Judges every claim and relation of a replication, and gives it its status."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from paperlab.claims.schema import Cause, Claim, Claims, Entry, Experiment, Output, Quantity
from paperlab.evidence import Evidence
from paperlab.judging.classes import OVERFLOW, Class, Trial, Verdict, judge, try_out
from paperlab.judging.observed import watched
from paperlab.judging.relations import RelationVerdict, judge_relation
from paperlab.measuring.measurement import Measurement, Seed
from paperlab.measuring.measurer import checkpoint_of
from paperlab.runs.record import Record
from paperlab.runs.spec import RunSpec
from paperlab.wording import count
from paperlab.workspace import CLAIMS


class Status(StrEnum):
    COMPLETE = "Complete"
    PARTIAL = "Partial"
    NEEDS_INVESTIGATION = "Needs Investigation"


@dataclass(frozen=True)
class Assessment:
    evidence: Evidence
    verdicts: tuple[Verdict, ...]
    rulings: tuple[RelationVerdict, ...]
    status: Status
    reasons: tuple[str, ...]  # why it is not Complete, each a clause
    by_model: frozenset[str]  # the claims and quantities that rest on a model's work
    awaiting: tuple[str, ...]  # that work, where the user has not accepted it

    @property
    def measured(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.ours is not None]

    @property
    def failed_relations(self) -> list[str]:
        return [ruling.relation.name for ruling in self.rulings if ruling.holds is False]

    def mark(self, verdict: Verdict) -> str:
        """What follows a number that rests on a model's work."""
        return " †" if verdict.values and verdict.claim.name in self.by_model else ""

    def having(self, *grades: Class) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.grade in grades]


def assess(evidence: Evidence) -> Assessment:
    claims = evidence.claims
    causes = causes_by_claim(claims.causes)
    fixes = [
        _changes_code(evidence, *one)
        for one in zip(claims.experiments, evidence.runs.experiments, strict=True)
    ]
    verdicts = tuple(_verdict(evidence, claim, causes[claim.name], fixes) for claim in claims.claims)
    rulings = _rulings(evidence)
    awaiting = _awaiting(evidence, verdicts)
    faults, gaps = _faults(evidence, verdicts, rulings), _gaps(evidence, verdicts, awaiting)
    status = Status.NEEDS_INVESTIGATION if faults else Status.PARTIAL if gaps else Status.COMPLETE
    return Assessment(
        evidence, verdicts, rulings, status, (*faults, *gaps), _by_model(evidence, verdicts), awaiting
    )


def causes_by_claim(causes: Sequence[Cause]) -> Mapping[str, list[Cause]]:
    found = defaultdict(list)
    for cause in causes:
        for name in cause.claims:
            found[name].append(cause)
    return found


def proposals(claims: Claims) -> list[tuple[str, Entry]]:
    """The entries by a model on which a number or a class can rest, each with what the model did."""
    entries: list[tuple[str, Entry]] = []
    entries += [(f"added the command `{c.run}`", c) for c in (*claims.prepare, *claims.commands)]
    for quantity in (*claims.claims, *claims.quantities):
        quote = getattr(quantity, "quote", "")
        entries.append(
            (f"added the claim “{quantity.name}”" + f", quoting “{quote[:120]}”" * bool(quote), quantity)
        )
        if reason := getattr(quantity, "out_of_scope", ""):
            entries[-1] = (f"set the claim “{quantity.name}” aside as out of scope: {reason[:200]}", quantity)
        if output := quantity.output:
            entries.append((f"paired “{quantity.name}” with {_pairing(quantity, output)}", output))
    entries += [(f"left out the claim “{one.name}” ({one.paper:g})", one) for one in claims.omissions]
    entries += [(f"patched `{p.file}`: `{p.old[:200]}` became `{p.new[:200]}`", p) for p in claims.patches]
    entries += [(f"installed `{one.requirement}`", one) for one in claims.packages]
    entries += [(f"tested a cause with `{' && '.join(e.commands)}`", e) for e in claims.experiments]
    return [(what, entry) for what, entry in entries if entry.origin == "model"]


def _pairing(quantity: Quantity, output: Output) -> str:
    """With all that changes the number, so that the user knows what they accept."""
    parts = [
        f"`{output.key}` in `{output.file}`" + f" of command {output.command}" * bool(output.command),
        checkpoint_of(quantity, output),
        "pooled" * output.pooled,
        f"times {output.scale:g}" * (output.scale != 1),
        f"plus {output.offset:g}" * bool(output.offset),
    ]
    return ", ".join(filter(None, parts))


def values_of(measurement: Measurement) -> dict[Seed, float]:
    return {seed: sample.value for seed, sample in measurement.samples.items()}


def _verdict(evidence: Evidence, claim: Claim, causes: Sequence[Cause], fixes: Sequence[bool]) -> Verdict:
    values = values_of(evidence.pairing.measurements[claim.name])
    missing = _missing(evidence, claim.name)
    return judge(claim, values, missing, causes, [] if missing else _trials(evidence, claim, values, fixes))


def _missing(evidence: Evidence, name: str) -> str:
    if not evidence.runs.seeds:
        return f"There is no command to run. Give one with `--run`, or add it to {CLAIMS}."
    if not any(outputs.readings or outputs.failures for outputs in evidence.outputs.values()):
        return "No number was read from the run. What it writes outside the workspace, as in /tmp, is lost."
    return _lacking(evidence.pairing.measurements[name])


def _lacking(measurement: Measurement) -> str:
    largest = max(map(abs, values_of(measurement).values()), default=0.0)
    return measurement.reason or (f"A run diverged: it gave {largest:.1e}." if largest >= OVERFLOW else "")


def _trials(
    evidence: Evidence, claim: Claim, usual: Mapping[Seed, float], fixes: Sequence[bool]
) -> list[Trial]:
    trials = []
    for experiment, pairing, is_fix in zip(
        evidence.claims.experiments, evidence.experiments, fixes, strict=True
    ):
        measurement = pairing.measurements[claim.name]
        concerns_it = not experiment.claims or claim.name in experiment.claims
        if concerns_it and not _lacking(measurement):
            trials.append(try_out(claim, experiment, usual, values_of(measurement), is_fix))
    return trials


def _changes_code(evidence: Evidence, experiment: Experiment, records: Sequence[Record]) -> bool:
    """Other ways to patch than `patches`: to rewrite a source, or for a model, to run code of its own."""

    def own_code(records: Sequence[Record]) -> set[str]:
        code = {
            name for record in records for step in record.steps for name in step.files if name.endswith(".py")
        }
        if experiment.origin == "model":
            added = {edit.name for edit in evidence.circumstances.edits if edit.name.endswith(".py")}
            code |= {
                name
                for name in added
                for r in records
                if RunSpec(r.kind, tuple(s.command for s in r.steps)).names(name)
            }
            started = (
                process.argv[:1] for one in watched(evidence, records) for process in one.summary.processes
            )
            code |= {argv[0] for argv in started if argv in (["-c"], ["-"])}
        return code

    return bool(own_code(records) - own_code(evidence.runs.seeds))


def _rulings(evidence: Evidence) -> tuple[RelationVerdict, ...]:
    measured = {
        name: values_of(measurement)
        for name, measurement in evidence.pairing.measurements.items()
        if measurement.samples and not _missing(evidence, name)
    }
    bars = {claim.name: claim.error or 0.0 for claim in evidence.claims.claims}
    return tuple(
        judge_relation(relation, measured, max((bars.get(term, 0.0) for term in relation.terms), default=0.0))
        for relation in evidence.claims.relations
    )


def _faults(evidence: Evidence, verdicts: Sequence[Verdict], rulings: Sequence[RelationVerdict]) -> list[str]:
    missed = [verdict for verdict in verdicts if verdict.grade is Class.INVESTIGATE]
    tallies = (
        (sum(case.outcome == "failed" for case in evidence.cases), "test", "failed"),
        (len(evidence.runs.crashed), "run", "crashed"),
        (sum(bool(v.fixes) for v in missed), "claim", "missed the paper because of a bug in the code"),
        (sum(not v.fixes for v in missed), "claim", "missed the paper without explanation"),
        (sum(ruling.reversed for ruling in rulings), "ordering", "came out reversed"),
    )
    return [f"{count(number, noun)} {what}" for number, noun, what in tallies if number]


def _gaps(evidence: Evidence, verdicts: Sequence[Verdict], awaiting: Sequence[str]) -> list[str]:
    gaps = []
    if all(case.outcome == "skipped" for case in evidence.cases):
        gaps.append("no test ran")
    if all(verdict.ours is None for verdict in verdicts):
        gaps.append("no claim was measured")
    elif unmeasured := sum(verdict.grade is Class.NOT_MEASURED for verdict in verdicts):
        gaps.append(f"{count(unmeasured, 'claim')} went unmeasured")
    if awaiting:
        gaps.append("a model's work awaits the user's acceptance")
    return gaps


def _awaiting(evidence: Evidence, verdicts: Sequence[Verdict]) -> tuple[str, ...]:
    """An experiment needs the user's consent only once a class rests on it."""
    relied_on = {trial.experiment for verdict in verdicts for trial in verdict.relied_on}
    work = [f"{edit.kind} {edit.name}" for edit in evidence.circumstances.edits if edit.awaits_user]
    for what, entry in proposals(evidence.claims):
        if entry.awaits_user and (not isinstance(entry, Experiment) or entry in relied_on):
            work.append(what)
    return tuple(work)


def _by_model(evidence: Evidence, verdicts: Sequence[Verdict]) -> frozenset[str]:
    """Any file that a run can import may change any of its numbers, so one such edit marks them all."""
    claims = evidence.claims
    everything = any(edit.touches == "numbers" for edit in evidence.circumstances.edits) or any(
        entry.origin == "model" for entry in (*claims.prepare, *claims.commands, *claims.patches)
    )
    explained = {v.claim.name for v in verdicts if any(trial.by_model for trial in v.relied_on)}
    return frozenset(explained).union(
        quantity.name
        for quantity in (*claims.claims, *claims.quantities)
        if everything or quantity.origin == "model" or (quantity.output and quantity.output.origin == "model")
    )
