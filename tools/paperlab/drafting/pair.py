"""Pairs the claims that nobody has paired, where the run names them, and gives the rest their candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from paperlab.claims.commands import counterparts
from paperlab.claims.schema import Claim, Claims, Output, Quantity
from paperlab.drafting.candidates.crashes import crashed_command
from paperlab.drafting.candidates.index import ReadingIndex
from paperlab.drafting.candidates.shortlist import candidates_for
from paperlab.drafting.guards.apply import Guards
from paperlab.drafting.pairing.pictures import pair_figures
from paperlab.drafting.pairing.propose import Proposal, propose
from paperlab.measuring.measurement import Measurement, Pairing, Seed
from paperlab.measuring.measurer import Measurer
from paperlab.outputs.reading import Outputs, RunBehaviour
from paperlab.sources.plan import Plan

MAX_WITH_CANDIDATES = 500  # open claims; nobody settles more, and each costs a ranking


def pair(
    claims: Claims,
    outputs: Mapping[Seed, Outputs],
    is_trial: bool = False,
    plan: Plan | None = None,
    root: Path | None = None,
    preparation: Sequence[RunBehaviour] = (),
) -> Pairing:
    """A pairing that a user or a model gave is used as it is. Our own are worked out afresh.

    With `is_trial`, the outputs are an experiment's: no guard runs, and no candidates are listed.
    """
    quantities = (*claims.claims, *claims.quantities)
    measurer = Measurer(outputs)
    index = ReadingIndex(quantities, measurer)
    proposals = propose(claims, outputs)
    found = {one.name: _measure(one, proposals[one.name], measurer, claims.version) for one in quantities}
    if is_trial:
        return Pairing(found, claims.figures)
    for one in quantities:
        if (output := found[one.name].output) and not found[one.name].reason:
            found[one.name] = replace(found[one.name], rivals=index.rivals.of(one, output))
    guards = Guards(quantities, found, index, plan, root, preparation)
    ranked = 0
    for one in quantities:
        measurement = found[one.name]
        output = measurement.output
        is_ours = bool(output and output.origin == "tool" and not _is_kept(one, output, claims.version))
        doubt, rival = guards.doubt_about(one, measurement) if is_ours else ("", None)
        is_open = doubt or (
            measurement.reason and not measurement.samples and not _is_explained(one, measurement, measurer)
        )
        if is_open and not output and (crashed := crashed_command(index, one)):
            found[one.name] = Measurement(reason=measurer.crash(crashed))
        elif doubt or (is_open and not getattr(one, "out_of_scope", "")):
            ranked += 1
            first = output if doubt else None
            options = candidates_for(index, one, first, rival) if ranked <= MAX_WITH_CANDIDATES else ()
            if not options and not doubt and (crash := measurer.crash()):
                measurement = replace(measurement, reason=crash)
            found[one.name] = replace(Measurement(reason=doubt) if doubt else measurement, candidates=options)
    return Pairing(found, pair_figures(claims, outputs))


def filled_in(claims: Claims, pairing: Pairing) -> Claims:
    """Adds the pairings. Clears `out_of_scope` on a claim that has candidates, or that the user paired."""

    def in_scope(claim: Claim) -> Claim:
        is_asked = bool(pairing.measurements[claim.name].candidates)
        is_wanted = claim.origin == "tool" and claim.output is not None and claim.output.origin == "user"
        return claim.model_copy(update={"out_of_scope": ""}) if is_asked or is_wanted else claim

    scoped = claims.model_copy(update={"claims": tuple(map(in_scope, claims.claims))})
    return scoped.with_outputs(lambda quantity: pairing.measurements[quantity.name].output)


def for_commands(claims: Claims, usual: Pairing | None, old: Sequence[str], new: Sequence[str]) -> Claims:
    """The claims for a run of the `new` commands. Each pairing moves to the counterpart of its command."""
    moved = counterparts(old, new)

    def adapted(quantity: Quantity) -> Output | None:
        output = quantity.output
        if output is None or output.origin == "tool":
            return output if list(old) == list(new) else None
        samples = usual.measurements[quantity.name].samples.values() if usual else ()
        command = next((sample.reading.command for sample in samples), output.command)
        if command in moved:
            return output.model_copy(update={"command": moved[command]})
        # Its command has no counterpart. If it named one of several, point it past the last, so that it
        # matches nothing. Otherwise its file and key are enough to find it.
        return output.model_copy(
            update={"command": len(new) + 1 if output.command and len(old) > 1 else None}
        )

    return claims.with_outputs(adapted)


def _is_kept(quantity: Quantity, output: Output, version: int) -> bool:
    stored = quantity.output
    is_same = stored is not None and (stored.file, stored.key) == (output.file, output.key)
    return is_same and stored is not None and (stored.kept or version == 1)


def _measure(quantity: Quantity, proposal: Proposal, measurer: Measurer, version: int) -> Measurement:
    stored = quantity.output
    if stored and stored.origin != "tool":
        return measurer.measure(quantity, stored)
    is_kept = stored and _is_kept(quantity, proposal.output or stored, version)
    if is_kept and not (kept := measurer.measure(quantity, stored)).reason:
        return replace(kept, how=proposal.how or kept.how)
    if proposal.output is None:
        return Measurement(reason=proposal.reason)
    measurement = measurer.measure(quantity, proposal.output)
    if any(proposal.values.get(seed, one.value) != one.value for seed, one in measurement.samples.items()):
        return Measurement(
            reason=proposal.reason or "Its output cannot be told from the others of that name."
        )
    return replace(measurement, how=proposal.how)


def _is_explained(quantity: Quantity, measurement: Measurement, measurer: Measurer) -> bool:
    """True if candidates would not help: its output is known but gave no number, or it is not run."""
    output = measurement.output
    return bool(quantity.not_run) or bool(
        output and any(measurer.find(output, seed) for seed in measurer.outputs)
    )
