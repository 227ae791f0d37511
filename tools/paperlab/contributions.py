"""What a model may add to a replication. Each is checked against real runs before it is kept."""

import math
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import PurePosixPath

from paperlab import summary
from paperlab.claims.schema import Claim, Command, Experiment, Figure, Output
from paperlab.claims.seeds import place_seed
from paperlab.declaring import entries
from paperlab.declaring.claims import declared
from paperlab.declaring.environment import patches_from
from paperlab.declaring.quotes import find_value
from paperlab.evidence import Evidence
from paperlab.judging.assessment import Assessment
from paperlab.judging.classes import Class
from paperlab.measuring.measurer import Measurer
from paperlab.replication import Replication
from paperlab.report import numbers
from paperlab.report.originals import figure_at
from paperlab.report.prose import KnownNumbers
from paperlab.runs.record import Runs
from paperlab.wording import listed
from paperlab.workspace import REFERENCE_IMAGES
from runbox.errors import InputError

MAX_PROSE = 4000
MAX_EXPERIMENTS = 8
MAX_SUGGESTED = 12


def pair_claim(
    replication: Replication, name: str, file: str, key: str, scale: float, paper: float | None
) -> str:
    if not math.isfinite(scale) or not math.isfinite(paper or 0):
        raise InputError("The scale and the paper's value must be finite numbers.")
    assessment = replication.assess()
    output = Output(file=file, key=key, scale=scale, origin="model")
    known = {verdict.claim.name: verdict for verdict in assessment.verdicts}
    if name in known:
        if known[name].grade is not Class.NOT_MEASURED:
            raise InputError(
                f"“{name}” is {known[name].grade} and needs no pairing. If you doubt it, use explain."
            )
        _check_reads(assessment.evidence, known[name].claim.model_copy(update={"output": output}))
        entries.propose_pairing(replication.root, name, output)
    elif paper is None:
        raise InputError(f"There is no claim “{name}”. The nearest are: {_nearest(name, known)}.")
    else:
        place = find_value(replication.texts, paper)
        fields = {
            "name": name,
            "paper": paper,
            "output": output,
            "quote": place.quote,
            "source": place.source,
        }
        claim = declared(fields, replication.texts, None)
        _check_reads(assessment.evidence, claim)
        entries.propose(replication.root, "claims", claim)
    return summary.for_model(_assess_again(replication))


def pair_figure(replication: Replication, reference: str, ours: str) -> str:
    evidence = replication.assess().evidence
    record = evidence.runs.reference
    papers = {name for name in evidence.files.items if name.startswith(f"{REFERENCE_IMAGES}/")}
    papers |= {name for step in record.steps for name in step.files} if record else set()
    cropped = {
        f.name.partition(":")[0]: f.reference
        for f in evidence.plan.figures
        if figure_at(evidence, f.reference)
    }
    papers, reference = {*papers, *cropped.values()}, cropped.get(reference, reference)
    drawn = {name for outputs in evidence.outputs.values() for name in outputs.images}
    for name, options, whose in ((reference, papers, "the paper's"), (ours, drawn, "a run's")):
        if name not in options:
            raise InputError(f"{name} is not one of {whose} pictures. There are: {_nearest(name, options)}.")
    listed_figure = next((f for f in evidence.claims.figures if f.reference == reference), None)
    figure = listed_figure or Figure(name=PurePosixPath(reference).stem, reference=reference)
    entries.propose_figure(replication.root, figure.model_copy(update={"ours": ours}))
    return f"{ours} will stand beside {reference}."


def add_command(replication: Replication, command: str) -> str:
    command = _one_command(command)
    if command in replication.commands():
        raise InputError("That command is already part of every run.")
    _check_ran(replication.try_commands([*replication.commands(), command]))
    entries.propose(replication.root, "commands", Command(run=command))
    return summary.for_model(_assess_again(replication))


def try_cause(replication: Replication, cause: str, command: str, edits: Sequence[Mapping[str, str]]) -> str:
    patches = patches_from(edits)
    commands = (_one_command(command),) if command or not patches else ()
    if not cause.strip():
        raise InputError("The cause is empty. Say in one sentence what the changed command tests.")
    if len(replication.claims_file.claims.experiments) >= MAX_EXPERIMENTS:
        raise InputError(f"{MAX_EXPERIMENTS} causes have been tried, which is the limit. Write the report.")
    _check_ran(replication.try_commands(commands or replication.commands(), patches))
    entries.propose(
        replication.root, "experiments", Experiment(cause=cause[:300], commands=commands, patches=patches)
    )
    assessment = _assess_again(replication)
    lines = [
        f'"{verdict.claim.name}" went from {numbers.number(trial.before)} to {numbers.number(trial.after)}; '
        f"share of the gap closed: {trial.share_closed}. It is {verdict.grade}."
        for verdict in assessment.verdicts
        for trial in verdict.trials
        if trial.cause == cause[:300] and verdict.grade is not Class.MATCH
    ]
    return (
        "\n".join(lines[: summary.ROWS_FOR_A_MODEL]) or "It ran, but gave no number for a claim that differs."
    )


def explain(replication: Replication, section: str, text: str, model: str) -> str:
    if not text.strip() or len(text) > MAX_PROSE:
        raise InputError(f"The text has {len(text.strip()):,} characters. Write between 1 and {MAX_PROSE:,}.")
    unknown = KnownNumbers(replication.assess()).unknown_in(text)
    replication.add_note(section, text, model)
    flagged = f" No record holds {listed(unknown)}, and the report will say so." if unknown else ""
    return f"Added to the section on {section}.{flagged} Call write_report when you are done."


def _assess_again(replication: Replication) -> Assessment:
    replication.reload_claims()
    return replication.assess()


def _check_reads(evidence: Evidence, claim: Claim) -> None:
    if reason := Measurer(evidence.outputs).measure(claim, claim.output).reason:
        keys = {f"{r.file} {r.key}" for outputs in evidence.outputs.values() for r in outputs.readings}
        raise InputError(f"{reason} Files and keys like it: {_nearest(claim.name, keys)}.")


def _check_ran(runs: Runs) -> None:
    for record in runs.seeds:
        if record.failure:
            raise InputError(f"It was not kept, since {record.label} crashed. {record.failure}")


def _one_command(command: str) -> str:
    lines = command.strip().splitlines()
    if len(lines) != 1:
        raise InputError("Give one line of shell. Join several commands with &&.")
    return place_seed(lines[0])


def _nearest(name: str, options: Iterable[str]) -> str:
    return "; ".join(get_close_matches(name, sorted(options), MAX_SUGGESTED, cutoff=0)) or "none"
