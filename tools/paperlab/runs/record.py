"""What is known of one finished run. Its logs and outputs lie beside it, in the same folder.

Each command has a record of its own. A run of several commands has one more, which joins theirs.
"""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from paperlab import stored
from paperlab.outputs.file_kinds import is_large_binary
from paperlab.outputs.reading import CommandResult
from paperlab.runs import fingerprints
from paperlab.runs.patches import Applied
from paperlab.workspace import STATE, state
from runbox.files import sha256
from runbox.folders import remove_tree
from runwatch import Summary
from runwatch.summary import load as load_summary

RECORD = "record.json"
PREPARED = "prepared"  # the folder of what a command left for later ones, beside its outputs

Kind = Literal["prepare", "tests", "reference", "seed"]


class Step(stored.Part):
    """One command of a run."""

    command: str  # with `{seed}` where the seed goes
    exit_code: int | None = None  # None if we did not run it
    seconds: float = 0.0
    log: str | None = None  # the fingerprint of what it printed
    files: dict[str, str] = Field(default_factory=dict)  # the fingerprint of each file that it wrote
    failure: str = ""  # why it does not count, whatever its exit code
    events: str | None = None  # the fingerprint of what the observer saw


class Platform(stored.Part):
    """Where a run ran."""

    python: str = ""
    packages: dict[str, str] = Field(default_factory=dict)
    device: str = ""
    threads: int | None = None
    machine: str = ""
    sandbox: str = ""
    executor: str = ""
    deviations: tuple[str, ...] = ()  # how the environment differs from the one that the code asks for


class Caution(stored.Part):
    """Something that a reader must know before trusting the run's numbers."""

    title: str
    text: str


class Record(stored.Stored):
    version: int = 2
    name: str
    kind: Kind
    seed: int | None = None
    steps: tuple[Step, ...]
    failure: str = ""  # the first of its steps'
    sources: dict[str, str] = Field(default_factory=dict)  # the workspace's files that it read, unpatched
    setting: Platform = Platform()
    finished: str = ""
    imported: bool = False
    notes: tuple[str, ...] = ()
    cautions: tuple[Caution, ...] = ()
    patches: tuple[Applied, ...] = ()  # those of the files that it read
    seeds_overridden: bool = False  # the observer moved the script's own seeds by this run's
    outside: dict[str, str] = Field(default_factory=dict)  # other inputs, such as data under --read
    parts: tuple[str, ...] = ()  # the records that this one joins
    prepared: str = ""  # the record of the preparation that it ran after
    # The rest decides whether the record of one command can be used again.
    key: str = ""  # stands for all that it depends on but files
    unread: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    left: str = ""  # a digest of the names and sizes in its PREPARED folder

    @classmethod
    def migrated(cls, content: dict[str, Any]) -> dict[str, Any]:
        """Version 1 stopped at the first command that failed, and told of that for the whole run."""
        if content["version"] > 1 or not content.get("failure"):
            return content
        steps = content["steps"]
        last = max(0, sum(step["exit_code"] is not None for step in steps) - 1)
        failures = [*[""] * last, content["failure"], *["An earlier command crashed."] * len(steps)]
        return content | {"steps": [step | {"failure": f} for step, f in zip(steps, failures, strict=False)]}

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)

    @property
    def label(self) -> str:
        return label(self.kind, self.seed)

    @property
    def folder(self) -> str:
        """Relative to the workspace."""
        return f"{STATE}/runs/{self.name}"

    def contents(self) -> dict[str, str]:
        """The fingerprint of each file in the record's folder."""
        found = {}
        for number, step in enumerate(self.steps, start=1):
            if step.log is not None:
                found[log_name(number)] = step.log
            if step.events is not None:
                found[events_name(number)] = step.events
            found.update({output_name(number, name): mark for name, mark in step.files.items()})
        return found

    def output(self, name: str) -> str | None:
        """Where the last version of a file that the run wrote is kept, relative to the workspace."""
        writers = [number for number, step in enumerate(self.steps, start=1) if name in step.files]
        return f"{self.folder}/{output_name(writers[-1], name)}" if writers else None

    def watched(self, root: Path) -> list[Summary | None]:
        """What the observer saw of each command."""
        files = (one.events for one in self.produced(root / self.folder))
        return [load_summary(file) if file else None for file in files]

    def produced(self, folder: Path) -> list[CommandResult]:
        return [
            CommandResult(
                step.command,
                None if step.log is None else folder / log_name(number),
                {name: folder / output_name(number, name) for name in step.files},
                None if step.events is None else folder / events_name(number),
                step.failure,
            )
            for number, step in enumerate(self.steps, start=1)
        ]


@dataclass(frozen=True)
class Runs:
    """The records that one report rests on."""

    seeds: tuple[Record, ...] = ()
    tests: Record | None = None
    reference: Record | None = None
    prepare: Record | None = None
    experiments: tuple[tuple[Record, ...], ...] = ()  # in the order of the claims file

    @property
    def crashed(self) -> list[Record]:
        """An experiment or a reference script that fails says nothing against the replication."""
        return [record for record in (self.prepare, *self.seeds) if record and record.failure]

    def all(self) -> list[Record]:
        records = chain((self.prepare, *self.seeds, self.tests, self.reference), *self.experiments)
        return list({record.name: record for record in records if record}.values())


def label(kind: Kind, seed: int | None) -> str:
    if seed is not None:
        return f"seed {seed}"
    return {"prepare": "preparation", "reference": "reference plots", "seed": "the run"}.get(kind, kind)


def log_name(command: int) -> str:
    return f"{command}.log"


def events_name(command: int) -> str:
    return f"{command}.watched.json"


def output_name(command: int, name: str) -> str:
    return f"{command}/{name}"


def fingerprint(file: Path) -> str:
    """No number is read from large weights, so their size will do."""
    return f"{file.stat().st_size} bytes" if is_large_binary(file) else sha256(file)


def load(root: Path, name: str) -> Record:
    return stored.load(state(root, "runs", name, RECORD), Record)


def altered_files(root: Path, record: Record) -> list[str]:
    """The logs and outputs that are not as the run left them, relative to the workspace."""
    return [f"{record.folder}/{name}" for name in _altered(state(root, "runs", record.name), record)]


def _altered(folder: Path, record: Record) -> list[str]:
    return [
        name
        for name, mark in record.contents().items()
        if not _is_plain_file(folder / name) or fingerprint(folder / name) != mark
    ]


def changed_inputs(root: Path, record: Record) -> list[str]:
    """Those of `record.outside` that are not as the run found them."""
    return [path for path, mark in record.outside.items() if fingerprints.of_path(root / path, root) != mark]


def put_on_file(folder: Path, target: Path) -> None:
    remove_tree(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    folder.replace(target)


def find(root: Path, name: str) -> Record | None:
    """The record of that name, if there is one and nothing in it has changed."""
    return find_in(state(root, "runs", name).parent, name)


def find_in(store: Path, name: str) -> Record | None:
    try:
        record = stored.load(store / name / RECORD, Record)
    except (FileNotFoundError, stored.Altered):
        return None
    return record if record.name == name and not _altered(store / name, record) else None


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and path.resolve() == path
