"""A model's whole reading of a paper in one call: its commands and claims, checked and then kept."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from paperlab.claims.schema import Claim
from paperlab.declaring import entries
from paperlab.declaring.claims import declared, declared_output
from paperlab.evidence import outputs_of
from paperlab.measuring.measurer import Measurer
from paperlab.replication import Replication
from runbox.errors import InputError

MAX_CLAIMS = 2000
MAX_COMMANDS = 200
MAX_SUGGESTED = 6


def set_commands(replication: Replication, commands: Sequence[str]) -> None:
    lines = [" ".join(command.replace("\\\n", " ").split("\n")).strip() for command in commands]
    if len(lines) > MAX_COMMANDS or not all(lines) or any("\0" in line for line in lines):
        raise InputError(f"Give up to {MAX_COMMANDS} commands, each one line of shell.")
    if any("\n" in command.replace("\\\n", "").strip() for command in commands):
        raise InputError("Give each command as one line of shell. Join its steps with &&.")
    entries.set_commands(replication.root, lines)
    replication.reload_claims()


def set_claims(replication: Replication, given: Sequence[Mapping[str, Any]], request: str) -> dict[str, str]:
    """Gives the claims that were refused, each with why. One that names an output needs the runs."""
    if len(given) > MAX_CLAIMS:
        raise InputError(f"That is {len(given):,} claims. Give up to {MAX_CLAIMS:,}.")
    known = {claim.name: claim for claim in replication.claims.claims}
    claims: dict[str, Claim] = {}
    refused: dict[str, str] = {}
    unchanged: list[str] = []
    for place, fields in enumerate(given, 1):
        name = str(fields.get("name") or f"claim {place}")
        if fields.keys() == {"name"} and name in known:
            unchanged.append(name)
            continue
        try:
            if name in claims or name in {one.name for one in replication.claims.quantities}:
                raise InputError("Another claim has that name. Give each its own.")
            claims[name] = _checked(fields, replication, known.get(name), request)
        except InputError as error:
            refused[name] = str(error)
    if any(claim.output for claim in claims.values()):
        runs = Measurer(outputs_of(replication.root, replication.run(with_checks=False)[0].seeds))
        for name, why in _unreadable(list(claims.values()), runs).items():
            refused[name] = why
            del claims[name]
    if claims or not refused:
        entries.set_claims(replication.root, list(claims.values()), spared=[*refused, *unchanged])
        replication.reload_claims()
    return refused


def _checked(fields: Mapping[str, Any], replication: Replication, known: Claim | None, request: str) -> Claim:
    if known and known.output and known.output.origin == "user":
        raise InputError("The user has paired this claim, and that stands.")
    if known and known.origin == "user":
        if fields.get("paper", known.paper) != known.paper or not fields.get("output"):
            raise InputError("The user wrote this claim, and that stands. You may only give it an `output`.")
        return declared_output(known, fields["output"])
    return declared(fields, replication.texts, known, replication.plan.paper, request)


def _unreadable(claims: Sequence[Claim], runs: Measurer) -> dict[str, str]:
    """A crashed command has no outputs to check against, so its claims wait for the next run."""
    refused: dict[str, str] = {}
    taken: dict[object, Claim] = {}
    for claim in claims:
        if claim.output is None or claim.out_of_scope:
            continue
        measurement = runs.measure(claim, claim.output)
        is_found = any(runs.find(claim.output, seed) for seed in runs.outputs)
        if measurement.reason and not runs.crash(claim.output.command) and "finite" not in measurement.reason:
            keys = {reading.key for run in runs.outputs.values() for reading in run.readings}
            like = "; ".join(
                get_close_matches(claim.output.key, sorted(keys)[:5000], MAX_SUGGESTED, cutoff=0)
            )
            refused[claim.name] = measurement.reason + (
                "" if is_found else f" Keys like it: {like or 'none'}."
            )
        elif sample := next(iter(measurement.samples.values()), None):
            way = claim.output.model_copy(update={"file": "-", "key": "-", "command": None})
            first = taken.setdefault((id(sample.reading), way, claim.pick, claim.at), claim)
            if first.paper != claim.paper:
                refused[claim.name] = (
                    f"Its output already answers “{first.name}”. One output answers one claim."
                )
    return refused
