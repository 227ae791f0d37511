"""Gives a record for each spec. Only the commands with no current record on file are run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from paperlab import preflight, stored
from paperlab.run_options import RunOptions
from paperlab.runs import git, inventory, joining, record, reuse, version_1, view
from paperlab.runs.attempt import Attempt, JobSetup
from paperlab.runs.inventory import Inventory
from paperlab.runs.launch import NOTEBOOK_PACKAGES, WorkFolder
from paperlab.runs.patches import Applied, Replacement, patched, plain
from paperlab.runs.record import PREPARED, Record
from paperlab.runs.spec import RunSpec
from paperlab.runs.suite import pytest_files
from paperlab.runs.view import Layout
from paperlab.wording import listed
from paperlab.workspace import CLAIMS, PLAN, state
from runbox import devices, user_env, venv
from runbox.executors import Executor, LocalExecutor
from runbox.folders import remove_tree
from runbox.job import Job
from runbox.sandbox.variables import inherited
from runbox.venv import Environment

_RUNS = "runs"
_WHO = ("USER", "LOGNAME")  # a colleague's copy of the workspace costs no training


@dataclass
class _Run:
    """A spec, and the records of those of its commands that have ended."""

    spec: RunSpec
    parts: list[Record] = field(default_factory=list)
    is_new: bool = False
    key: str = ""  # of the command that it waits for

    @property
    def has_ended(self) -> bool:
        return len(self.parts) == len(self.spec.commands)

    @property
    def next(self) -> RunSpec:
        return self.spec.alone(len(self.parts))


@dataclass
class Runner:
    root: Path
    files: Inventory
    environment: Environment
    device: str
    job: Job
    retry: bool = False  # run again what failed last time
    store: str = _RUNS  # the folder of records, under our state folder
    prepared: Record | None = None
    patches: tuple[Applied, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)  # from --env
    ran: list[Record] = field(default_factory=list)  # the runs of which a command was run now
    _waiting: dict[RunSpec, str] = field(default_factory=dict)  # the label of each run under way

    def with_patches(self, more: Sequence[Replacement]) -> "Runner":
        patches = (*self.patches, *plain(more))
        patched(self.files, patches)  # refuses one that does not fit, before anything is run
        return replace(self, patches=patches)

    def repeat(self, records: Sequence[Record], executor: Executor) -> list[Record]:
        """The seeds of a replication or an experiment again, with their patches and preparation."""
        specs = [
            RunSpec(one.kind, tuple(step.command for step in one.steps), one.seed, one.seeds_overridden)
            for one in records
        ]
        patches = tuple(dict.fromkeys(patch for one in records for patch in one.patches))
        prepared = next(
            (record.load(self.root, one.prepared) for one in records if one.prepared), self.prepared
        )
        return replace(self, patches=patches, prepared=prepared).obtain(specs, executor)

    def obtain(self, specs: Sequence[RunSpec], executor: Executor) -> list[Record]:
        """Each command is put on file as soon as it ends, so a killed job loses only those under way."""
        records = dict(self._of_version_1(specs))
        runs = [_Run(spec) for spec in dict.fromkeys(specs) if spec not in records]
        made: dict[str, Record] = {}
        with ExitStack() as stack:
            given = None
            while runs := self._advance(runs, made, records):
                given = given or self._conditions(executor, stack)
                self._waiting |= {run.spec: record.label(run.spec.kind, run.spec.seed) for run in runs}
                self._tell_progress()
                for part in self._run_next(runs, given, executor):
                    made[part.key] = part
                    runs = self._advance(runs, made, records)
                    self._tell_progress()
        return [records[spec] for spec in specs]

    def _advance(
        self, runs: list[_Run], made: dict[str, Record], records: dict[RunSpec, Record]
    ) -> list[_Run]:
        """Takes each run as far as there are records, and gives those that have not ended."""
        for run in runs:
            while not run.has_ended and (not run.key or run.key in made):
                run.key = self._key(run)
                if part := made.get(run.key) or self._on_file(run, run.key):
                    run.parts.append(part)
                    run.is_new, run.key = run.is_new or run.key in made, ""
            if run.has_ended:
                store, work = state(self.root, self.store), state(self.root, "work", "local")
                records[run.spec] = joining.join(run.spec, run.parts, store, work)
                self.ran += [records[run.spec]] * run.is_new
                self._waiting.pop(run.spec, None)
        return [run for run in runs if not run.has_ended]

    def _key(self, run: _Run) -> str:
        """Stands for all that the next command depends on, but the workspace's files and the packages."""
        one = run.next
        earlier = list(filter(None, map(_effect, self._before(run))))
        repeats = run.spec.commands[: len(run.parts)].count(one.commands[0])
        variables = {name: value for name, value in inherited(network=False).items() if name not in _WHO}
        variables |= self.variables
        granted = sorted(str(path.resolve()) for path in self.job.options.read)
        setting = [] if one.kind == "prepare" else [self.environment.python_version, self.device]
        return stored.digest([astuple(one), repeats, earlier, variables, granted, setting])

    def _before(self, run: _Run) -> list[Record]:
        """The commands that the next one builds on: those of the preparation, and then its own run's."""
        if self.prepared is None or run.spec.kind == "prepare":
            return run.parts
        return [
            *([record.load(self.root, name) for name in self.prepared.parts] or [self.prepared]),
            *run.parts,
        ]

    def _on_file(self, run: _Run, key: str) -> Record | None:
        folders = state(self.root, _RUNS).glob(f"{_stem(run.next, key)}*") if self.store == _RUNS else ()
        for folder in sorted(folders, key=lambda folder: -folder.stat().st_mtime_ns):
            old = record.find(self.root, folder.name)
            if (
                old
                and old.key == key
                and reuse.has_its_packages(old, self.environment.packages, self.files)
                and reuse.is_current(self.root, old, run.spec, self.files, self.patches)
            ):
                # What a crashed command should have made must not come from an earlier day instead.
                is_stand_in = not old.outside.keys().isdisjoint(self.files.earlier_results)
                is_void = is_stand_in and any(part.failure for part in self._before(run))
                return None if is_void or (old.failure and self.retry) else old
        return None

    def _of_version_1(self, specs: Sequence[RunSpec]) -> Iterator[tuple[RunSpec, Record]]:
        if self.store != _RUNS or self.patches or self.variables or self.job.options.read:
            return
        python, prepared = self.environment.python_version, self.prepared and (self.prepared.name, True)
        for old in version_1.on_file(self.root):
            spec = RunSpec(old.kind, tuple(step.command for step in old.steps), old.seed)
            setting = [] if old.kind == "prepare" else [python, old.setting.packages, self.device, prepared]
            if (
                spec in specs
                and reuse.has_its_packages(old, self.environment.packages, self.files)
                and version_1.is_current(self.root, old, spec, self.files, setting)
            ):
                yield spec, old

    def _conditions(self, executor: Executor, stack: ExitStack) -> JobSetup:
        return JobSetup(
            root=self.root,
            files=stack.enter_context(view.frozen(self.files, state(self.root, "work", "local"))),
            environment=self.environment,
            options=self.job.options,
            variables=self.variables,
            patches=self.patches,
            checkout=git.checkout_of(self.root),
            prepared=self.prepared.name if self.prepared else "",
            place="local" if isinstance(executor, LocalExecutor) else "slurm",
        )

    def _run_next(self, runs: list[_Run], given: JobSetup, executor: Executor) -> Iterator[Record]:
        """The next command of each run, side by side. Runs that are identical so far share one."""
        by_key = {run.key: run for run in runs}
        every = (self._attempt(run, key, given) for key, run in by_key.items())
        attempts = list({attempt.work: attempt for attempt in every}.values())
        while attempts:
            tasks = [attempt.task() for attempt in attempts]
            by_name, attempts = {task.name: one for task, one in zip(tasks, attempts, strict=True)}, []
            for finished in executor.run(tasks, self.job):
                attempt = by_name[finished.task.name]
                made = attempt.conclude(finished)
                if isinstance(made, Attempt):
                    attempts.append(made)
                    continue
                record.put_on_file(attempt.work.record, state(self.root, self.store, made.name))
                remove_tree(attempt.work.folder)
                yield made

    def _attempt(self, run: _Run, key: str, given: JobSetup) -> Attempt:
        marks = {
            name: item.fingerprint for name, item in self.files.items.items() if name not in (PLAN, CLAIMS)
        }
        code = stored.digest(
            [marks, self.environment.packages, [patch.model_dump() for patch in self.patches]]
        )
        # The commands of one run follow each other in one place, since their files may hold absolute paths.
        every = map(run.spec.alone, range(len(run.spec.commands)))
        first = next(one.commands for one in every if one.seed == run.next.seed)
        work = state(self.root, "work", given.place, _stem(run.next, stored.digest([first, code])))
        crashed = any(part.failure for part in self._before(run))
        name = _stem(run.next, key) + code[:6]
        return Attempt(name, key, run.next, self._layout(run, given.files), WorkFolder(work), given, crashed)

    def _layout(self, run: _Run, files: Inventory) -> Layout:
        """What a command made anew lies over what the workspace holds. A crashed one's files are not seen."""
        layout = Layout()
        layout.add(inventory.of_data(state(self.root, "downloads")))
        layout.add(files)
        if run.spec.kind == "tests":
            layout.contents |= {
                n: text.encode() for n, text in pytest_files(files).items() if n not in files.items
            }
        layout.contents |= patched(files, self.patches)
        for part in self._before(run):
            is_own = part.kind == run.spec.kind
            folder = state(self.root, self.store if is_own else _RUNS, part.name)
            if part.failure:
                layout.remove([name for name in part.steps[0].files if name not in layout.ages])
                continue
            layout.remove(part.removed)
            for name in ("1", PREPARED) if is_own else (PREPARED,):
                layout.add(inventory.of_data(folder / name, writable=is_own), in_order=True)
        return layout

    def _tell_progress(self) -> None:
        labels, done = list(self._waiting.values()), len(self.ran)
        message = f"In progress: {listed(list(dict.fromkeys(labels)))}" if labels else "Every run has ended"
        self.job.progress(message, done, done + len(labels))


def runner_for(
    root: Path,
    files: Inventory,
    job: Job,
    options: RunOptions,
    patches: Sequence[Replacement] = (),
    commands: Sequence[str] = (),
    declared: venv.Declared | None = None,
) -> Runner:
    """`commands` are all that it may be asked to run, which decide what the environment needs."""
    patched(files, patches)  # refuses one that does not fit, before anything is installed
    variables = user_env.variables(job.options)
    scripts = preflight.scripts(root, commands)
    extras = NOTEBOOK_PACKAGES if any(script.suffix == ".ipynb" for script in scripts) else ()
    environment = venv.prepare(
        root, job, declared=declared or venv.Declared(), scripts=scripts, extras=extras
    )
    # What a killed job left. A cluster may still be writing in its own folder, so that one stays.
    remove_tree(state(root, "work", "local"))
    if options.executor == "slurm":
        device = "cuda" if options.gpus else "cpu"
    else:
        job, why_on_the_cpu = venv.on_usable_device(environment, job)
        environment = replace(
            environment, deviations=(*environment.deviations, *filter(None, [why_on_the_cpu]))
        )
        device = devices.choose(job.options).name.partition(":")[0]
    return Runner(root, files, environment, device, job, patches=plain(patches), variables=variables)


def _stem(spec: RunSpec, key: str) -> str:
    return f"{spec.kind}{'' if spec.seed is None else spec.seed}-{key[:6]}"


def _effect(part: Record) -> object:
    """Stands for what a command leaves to later ones. Of one that crashed, they get no file."""
    if part.failure:
        return sorted(part.steps[0].files)
    return joining.seal(part) if part.version == 1 or part.left or part.removed or part.steps[0].files else ""
