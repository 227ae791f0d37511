"""What a report was made from and what it consists of, so that it can be checked later."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import Field

from paperlab import stored
from paperlab.claims.schema import Claims, Output
from paperlab.evidence import Circumstances
from paperlab.measuring.measurement import Pairing, Seed
from paperlab.runs.record import Record, Runs
from paperlab.workspace import state

FILE = "report.json"


class RunNames(stored.Part):
    seeds: tuple[str, ...] = ()
    tests: str | None = None
    reference: str | None = None
    prepare: str | None = None
    experiments: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of(cls, runs: Runs) -> Self:
        return cls(
            seeds=tuple(record.name for record in runs.seeds),
            tests=runs.tests.name if runs.tests else None,
            reference=runs.reference.name if runs.reference else None,
            prepare=runs.prepare.name if runs.prepare else None,
            experiments=tuple(tuple(record.name for record in trial) for trial in runs.experiments),
        )

    def among(self, records: Mapping[str, Record]) -> Runs:
        return Runs(
            seeds=tuple(records[name] for name in self.seeds),
            tests=records.get(self.tests or ""),
            reference=records.get(self.reference or ""),
            prepare=records.get(self.prepare or ""),
            experiments=tuple(tuple(records[name] for name in trial) for trial in self.experiments),
        )


class Published(stored.Part):
    sha256: str
    chart: str = ""  # a digest of the data from which it was drawn


class Result(stored.Part):
    """Where a claim or quantity was read, and what stood there."""

    output: Output
    values: tuple[tuple[Seed, float], ...]


class ResultSet(stored.Part):
    """The numbers of the usual commands, or of one experiment."""

    results: dict[str, Result]  # by name
    relied_on: bool = True  # some class rests on it, so a rerun repeats it

    @classmethod
    def of(cls, pairing: Pairing, relied_on: bool = True) -> Self:
        results = {
            name: Result(
                output=found.output, values=tuple((seed, one.value) for seed, one in found.samples.items())
            )
            for name, found in pairing.measurements.items()
            if found.output and found.samples
        }
        return cls(results=results, relied_on=relied_on)

    def pinned(self, claims: Claims) -> Claims:
        """The claims with these pairings and no others."""
        outputs = {name: result.output for name, result in self.results.items()}
        return claims.with_outputs(lambda quantity: outputs.get(quantity.name))


class Manifest(stored.Stored):
    version: int = 2
    circumstances: Circumstances
    runs: RunNames
    records: dict[str, str]  # the hash of each record, by its name
    sources: dict[str, str]  # the fingerprint of each file that the report depends on
    files: dict[str, Published]  # by their path in the report's folder
    # Version 1 has none of the rest; `report_version_1.py` reads what it can from the report itself.
    status: str = ""
    classes: dict[str, str] = Field(default_factory=dict)
    batches: tuple[ResultSet, ...] = ()  # the usual commands, then each experiment
    text: str = ""  # the report's markdown


def is_code(name: str) -> bool:
    """A new file of this name could change a result without changing any file that we know."""
    return name.startswith(("src/", "tests/")) and name.endswith(".py")


def load(root: Path) -> Manifest:
    return stored.load(state(root, FILE), Manifest)
