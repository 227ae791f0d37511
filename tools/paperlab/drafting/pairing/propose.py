"""Proposes an output for each claim whose names fit one, on every seed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from paperlab.claims.schema import Claims, Output
from paperlab.drafting.pairing.initials import Initials
from paperlab.drafting.pairing.matching import Matcher
from paperlab.drafting.pairing.profiles import claim_profile, reading_profiles
from paperlab.drafting.pairing.scaling import Magnitudes
from paperlab.drafting.pairing.selection import Selection
from paperlab.measuring.measurement import Seed
from paperlab.measuring.patterns import covering
from paperlab.outputs.reading import Outputs

UNREAD = "It looks like a result, but the words around it could not be read. If it is none, leave it out."


@dataclass(frozen=True)
class Proposal:
    output: Output | None = None
    how: str = ""  # why that output
    reason: str = ""  # why there is none, or why it gives no number
    values: Mapping[Seed, float | None] = field(default_factory=dict)  # what the output is meant to give


def propose(claims: Claims, runs: Mapping[Seed, Outputs]) -> dict[str, Proposal]:
    quantities = (*(claim for claim in claims.claims if not claim.unread), *claims.quantities)
    matcher = Matcher([claim_profile(quantity) for quantity in quantities])
    initials = Initials(phrase for one in quantities for phrase in (one.metric, *one.of, one.group))
    offers = {
        seed: reading_profiles(run.readings, _labelled(run, claims), initials) for seed, run in runs.items()
    }
    magnitudes = Magnitudes(offer for found in offers.values() for offer in found)
    selections = {seed: matcher.choose(found, magnitudes) for seed, found in offers.items()}
    found = {
        one.name: _combine({seed: selections[seed][one.name] for seed in runs}, runs) for one in quantities
    }
    return found | {claim.name: Proposal(reason=UNREAD) for claim in claims.claims if claim.unread}


def _labelled(run: Outputs, claims: Claims) -> list[tuple[str, str]]:
    labels = {command.run: command.label for command in claims.commands}
    count = max((reading.command for reading in run.readings), default=0)
    commands = [*run.commands, *[""] * (count - len(run.commands))]
    return [(command, labels.get(command, "")) for command in commands]


def _combine(selections: Mapping[Seed, Selection], runs: Mapping[Seed, Outputs]) -> Proposal:
    """Only the seeds with the fewest crashes count, since the others lack some outputs."""
    fewest = min((len(run.failures) for run in runs.values()), default=0)
    selections = {
        seed: selection for seed, selection in selections.items() if len(runs[seed].failures) == fewest
    }
    outputs = {seed: selection.output for seed, selection in selections.items() if selection.output}
    lacking = next(
        ((seed, selection) for seed, selection in selections.items() if selection.sample is None), None
    )
    reason = (
        " ".join((lacking[1].reason, *runs[lacking[0]].notes[:2] * (not lacking[1].output)))
        if lacking
        else ""
    )
    if not outputs:
        return Proposal(reason=reason or "No run finished.")
    if len({_kind(one) for one in outputs.values()}) > 1:
        return Proposal(reason="The seeds' outputs go by different names.")
    first = next(iter(outputs.values()))
    address = {
        part: covering({seed: getattr(one, part) for seed, one in outputs.items()})
        for part in ("file", "key", *["by"] * bool(first.by))
    }
    is_only_command = all(len(run.commands) <= 1 for run in runs.values())
    output = first.model_copy(update={**address, "command": None if is_only_command else first.command})
    values = {
        seed: selection.sample.value if selection.sample else None for seed, selection in selections.items()
    }
    return Proposal(output, next((one.how for one in selections.values() if one.how), ""), reason, values)


def _kind(output: Output) -> tuple[object, ...]:
    return re.sub(r"\d+", "", output.key).split(" / ")[-1], output.scale, output.offset, output.command
