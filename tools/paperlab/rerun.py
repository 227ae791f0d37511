"""Runs a report's commands again, and names each number that does not come again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from paperlab.claims.schema import Claim, Claims
from paperlab.evidence import outputs_of
from paperlab.manifest import Result, ResultSet
from paperlab.measuring.measurement import Pairing, Sample, Seed
from paperlab.measuring.measurer import measure
from paperlab.readiness import declared
from paperlab.report import numbers
from paperlab.run_options import RunOptions
from paperlab.runs import record
from paperlab.runs.inventory import Inventory
from paperlab.runs.record import Record, Runs
from paperlab.runs.runner import Runner, runner_for
from paperlab.wording import capital
from paperlab.workspace import state
from runbox.executors import LocalExecutor
from runbox.folders import remove_tree
from runbox.job import Job

_STORE = "rerun"


def run_again(
    root: Path, files: Inventory, job: Job, claims: Claims, runs: Runs, batches: Sequence[ResultSet]
) -> tuple[int, list[str]]:
    """Repeats the seeds, and each experiment that a class rests on. Counts the numbers compared."""
    commands = [step.command for run in runs.all() if run.kind in ("prepare", "seed") for step in run.steps]
    runner = replace(
        runner_for(root, files, job, RunOptions(), commands=commands, declared=declared(claims)),
        store=_STORE,
        prepared=runs.prepare,
    )
    owners = ["", *(f" of the experiment “{experiment.cause}”" for experiment in claims.experiments)]
    compared = 0
    problems: list[str] = []
    for whose, records, batch in zip(owners, (runs.seeds, *runs.experiments), batches, strict=True):
        if not batch.relied_on:
            continue
        again, after = _run_again(runner, batch.pinned(claims), records)
        problems += _changed_endings(records, again, whose)
        for claim in claims.claims:
            if not claim.out_of_scope and (before := batch.results.get(claim.name)):
                problems += _changed_values(claim, before, after.measurements[claim.name].samples, whose)
                compared += len(before.values)
    return compared, problems


def _run_again(runner: Runner, claims: Claims, records: Sequence[Record]) -> tuple[list[Record], Pairing]:
    folder = state(runner.root, _STORE)
    try:
        again = runner.repeat(records, LocalExecutor())
        return again, measure(claims, outputs_of(runner.root, again, folder))
    finally:
        remove_tree(folder)


def _changed_endings(records: Sequence[Record], again: Sequence[Record], whose: str) -> Iterator[str]:
    for before, after in zip(records, again, strict=True):
        if bool(before.failure) != bool(after.failure):
            outcome = f"crashed this time. {after.failure}" if after.failure else "did not crash this time."
            yield f"{capital(after.label)}{whose} {outcome}"


def _changed_values(claim: Claim, before: Result, after: Mapping[Seed, Sample], whose: str) -> Iterator[str]:
    """Compares to the digits that the report shows."""
    for seed, value in before.values:
        was = numbers.value(claim, value)
        now = numbers.value(claim, after[seed].value) if seed in after else "no number"
        if now != was:
            run = record.label("seed", seed)
            yield f"“{claim.name}”, {run}{whose}: {was} in the report, {now} this time."
