"""Reads the records of a replication into memory. A report follows from this and nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from paperlab import stored
from paperlab.claims.schema import Claims
from paperlab.deviations import Deviation
from paperlab.journal import Examination, Note
from paperlab.measuring.measurement import Pairing, Seed
from paperlab.model_edits import Edit
from paperlab.outputs.reader import behaviour_of, read_outputs
from paperlab.outputs.reading import Outputs, RunBehaviour
from paperlab.runs.inventory import Inventory
from paperlab.runs.record import Record, Runs
from paperlab.runs.suite import Case
from paperlab.sources.plan import Plan
from runwatch.summary import Summary


class Circumstances(stored.Part):
    """What a report tells of its own making, which no run records."""

    date: str = ""
    full: bool = False
    flags: tuple[str, ...] = ()  # of the job, which no record holds
    stale: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    set_aside: str = ""
    notes: tuple[Note, ...] = ()
    examination: Examination | None = None
    test_writing: Examination | None = None


@dataclass(frozen=True)
class Evidence:
    root: Path
    plan: Plan
    claims: Claims  # with our own pairings filled in
    files: Inventory
    runs: Runs
    cases: tuple[Case, ...]
    outputs: Mapping[Seed, Outputs]  # of the commands that ended well
    pairing: Pairing
    experiments: tuple[Pairing, ...]  # one for each in the claims file
    circumstances: Circumstances
    deviations: tuple[Deviation, ...] = ()
    problems: tuple[str, ...] = ()  # what the check before the runs found

    @cached_property
    def summaries(self) -> dict[str, list[Summary | None]]:
        """What the observer saw of each command, by the name of its record."""
        return {record.name: record.watched(self.root) for record in self.runs.all()}


def preparation_of(root: Path, runs: Runs) -> list[RunBehaviour]:
    return list(map(behaviour_of, runs.prepare.produced(root / runs.prepare.folder))) if runs.prepare else []


def outputs_of(root: Path, records: Sequence[Record], store: Path | None = None) -> dict[Seed, Outputs]:
    """`store` is where the records lie, if not among the workspace's own."""
    return {
        record.seed: read_outputs(record.produced(store / record.name if store else root / record.folder))
        for record in records
    }
