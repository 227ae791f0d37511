"""Watches the commands given with `--run`, each for a bounded time, on a throwaway copy of the project."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import runwatch
from runbox import sandbox, venv
from runbox.errors import CannotFinish, InputError
from runbox.sandbox import Outcome, Spec
from runbox.venv.environment import last_lines
from runwatch import Code, Finding, Place, Summary, Training
from toolbelt.tool import Context
from torchprobe.answer.answer import printable
from torchprobe.answer.markdown import code_span, plain

DEFAULT_SECONDS = 120
MAX_COPIED_BYTES = 2**20
"""A larger file is linked, and so can be read but not changed."""
MAX_ENTRIES = 2000
"""A folder with more entries than this is linked too."""
MAX_FOLDERS = 2000
_SUITES = ("test_", "torch_contracts", "conftest.py")


@dataclass(frozen=True)
class WatchedRun:
    command: str
    limit: float
    outcome: Outcome
    summary: Summary
    last_output: str

    @property
    def cut_short(self) -> bool:
        return self.outcome.stopped == "time"

    @property
    def ran(self) -> bool:
        return bool(self.summary.processes) and (self.outcome.ok or self.cut_short)

    @property
    def how_it_ended(self) -> str:
        if self.cut_short:
            return f"was watched for {self.limit:g} s and then stopped (`--timeout` gives it longer)"
        if self.outcome.ok:
            return f"was watched to its end, in {self.outcome.seconds:.0f} of the {self.limit:g} s allowed"
        reason = self.outcome.reason.rstrip(".") or f"exit code {self.outcome.exit_code}"
        return f"failed after {self.outcome.seconds:.0f} s: {reason}"

    def facts(self) -> list[str]:
        facts = [_described(training) for training in self.summary.trainings[:8]]
        if not self.summary.processes:
            facts.append("No Python was watched. `python -I` and `python -S` skip the observer.")
        elif not facts:
            facts.append("No optimizer took a step, so the checks of training had nothing to look at.")
        return facts + self.summary.notes


@dataclass(frozen=True)
class WatchedRuns:
    project: Path
    runs: Sequence[WatchedRun]

    @property
    def ran(self) -> bool:
        return bool(self.runs) and all(run.ran for run in self.runs)

    def _absolute(self, place: Place) -> Place:
        return Place(file=str(self.project / place.file), line=place.line)

    @property
    def findings(self) -> list[Finding]:
        distinct = {(each.kind, each.place): each for run in self.runs for each in run.summary.findings}
        return [each.model_copy(update={"place": self._absolute(each.place)}) for each in distinct.values()]

    @property
    def code(self) -> list[Code]:
        return [
            each.model_copy(update={"place": self._absolute(each.place)})
            for run in self.runs
            for each in run.summary.code
        ]

    def text(self) -> str:
        lines = []
        for run in self.runs:
            lines += [
                f"`{run.command}` {run.how_it_ended}.",
                *run.facts(),
                *([] if run.ran else [run.last_output]),
            ]
        return "\n".join(lines)

    def view(self) -> str:
        parts = ["### The watched run"] if self.runs else []
        for run in self.runs:
            parts += [
                f"{code_span(run.command)} {run.how_it_ended}.",
                "\n".join(f"- {plain(fact)}" for fact in run.facts()),
            ]
            if not run.ran and run.last_output:
                parts.append("\n".join(f"  {line}" for line in run.last_output.splitlines()))
        return "\n\n".join(parts)

    def data(self) -> list[dict[str, Any]]:
        shown = {"arguments", "seeds", "devices", "precisions", "peak_memory", "trainings", "notes"}
        return [
            {
                "command": run.command,
                "exit_code": None if run.cut_short else run.outcome.exit_code,
                "seconds": run.outcome.seconds,
                "limit": run.limit,
                **json.loads(run.summary.model_dump_json(include=shown), parse_constant=lambda _: None),
            }
            for run in self.runs
        ]


def _described(training: Training) -> str:
    rates = dict.fromkeys(
        f"{rate:g}" for group in training.groups if isinstance(rate := group.get("lr"), float)
    )
    settings = [f"learning rate {' and '.join(rates)}"] * bool(rates)
    settings += [f"batches of {training.batch_size}"] * bool(training.batch_size)
    settings += [f"{training.epochs} epochs"] * bool(training.epochs and training.epochs > 1)
    losses = training.loss.values
    return (
        f"{training.optimizer} took {training.steps:,} steps on {' and '.join(training.models) or 'a model'} "
        f"({', '.join([f'{training.parameters:,} parameters', *settings])})."
        + (f" The loss went from {losses[0]:.4g} to {losses[-1]:.4g}." if losses else "")
    )


def _python_files(project: Path) -> list[tuple[str, int]]:
    found = []
    for folder, folders, files in os.walk(project):
        folders[:] = [name for name in folders if not _is_hidden_or_venv(Path(folder, name))]
        paths = (
            Path(folder, name) for name in files if name.endswith(".py") and not name.startswith(_SUITES)
        )
        found += [(str(path), path.lstat().st_mtime_ns) for path in paths]
    return found


def _is_hidden_or_venv(folder: Path) -> bool:
    return (
        folder.name.startswith(".") or folder.name == "__pycache__" or os.path.lexists(folder / "pyvenv.cfg")
    )


def _copy(project: Path, copy: Path) -> None:
    """Copies the project, so that a script's outputs never overwrite the user's checkpoints.

    Hidden files are only linked, so the sandbox still decides whether they may be read.
    """
    folders = [project]
    for folder in folders:
        target = copy / folder.relative_to(project)
        target.mkdir()
        for entry in folder.iterdir():
            plain = not (entry.is_symlink() or entry.name.startswith(".")) and os.access(entry, os.R_OK)
            if plain and entry.is_file() and entry.stat().st_size <= MAX_COPIED_BYTES:
                shutil.copy(entry, target / entry.name)
            elif plain and entry.is_dir() and len(folders) < MAX_FOLDERS and _is_worth_copying(entry):
                folders.append(entry)
            else:
                (target / entry.name).symlink_to(entry)


def _is_worth_copying(folder: Path) -> bool:
    return (
        not _is_hidden_or_venv(folder) and len(list(islice(folder.iterdir(), MAX_ENTRIES + 1))) <= MAX_ENTRIES
    )


def _run(context: Context, commands: Sequence[str]) -> list[WatchedRun]:
    project, job = context.project, context.job
    limit = job.options.timeout or DEFAULT_SECONDS
    environment = venv.prepare(project, job, install=False)
    runs = []
    with tempfile.TemporaryDirectory(prefix="orchestrate-") as name:
        scratch = Path(name).resolve()
        copy = scratch / "project"
        try:
            _copy(project, copy)
        except OSError as error:
            raise CannotFinish(f"Cannot copy {error.filename} to watch it: {error.strerror}.") from None
        for number, command in enumerate(commands):
            job.progress(f"Watching `{printable(command)}` for up to {limit:g} s", number, len(commands))
            events = scratch / f"events-{number}"
            events.mkdir()
            spec = Spec(
                argv=("bash", "-c", command.replace("{seed}", "0")),
                cwd=copy,
                stdout=scratch / f"output-{number}",
                readable=(project,),
                writable=(copy,),
                timeout=limit,
            )
            outcome = sandbox.run(runwatch.observed(environment.apply(spec), events, copy), job)
            summary = runwatch.read(events, [spec.stdout])
            runs.append(
                WatchedRun(command, limit, outcome, summary, last_lines(spec.stdout).replace(f"{copy}/", ""))
            )
            if not (outcome.ok or runs[-1].cut_short):
                break
    return runs


_remembered: dict[object, WatchedRuns] = {}


def watch(context: Context, commands: Sequence[str]) -> WatchedRuns:
    """Run the commands in order, unless they were just run and the project's code is unchanged."""
    if not commands:
        return WatchedRuns(context.project, [])
    if not all(command.strip() and "\0" not in command for command in commands):
        raise InputError('--run needs a command, such as --run "python train.py".')
    if not runwatch.switched_on():
        raise InputError("--run watches a script, but ORCHESTRATE_WATCH switches the observer off. Unset it.")
    key = (context.project, tuple(commands), context.job.options, tuple(_python_files(context.project)))
    if key not in _remembered:
        _remembered.clear()
        _remembered[key] = WatchedRuns(context.project, _run(context, commands))
    return _remembered[key]
