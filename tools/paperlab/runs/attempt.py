"""One command in one view: what it is given, and the record of what it did."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

import runwatch
from paperlab import stored
from paperlab.runs import cautions, collect, crashes, failure, fingerprints, inventory, reuse
from paperlab.runs.collect import Changes
from paperlab.runs.git import Checkout
from paperlab.runs.inventory import DATA_FOLDERS, MAX_CHECKPOINT, Inventory, Item
from paperlab.runs.launch import WorkFolder
from paperlab.runs.patches import Applied
from paperlab.runs.record import RECORD, Platform, Record, Step, events_name
from paperlab.runs.spec import RunSpec
from paperlab.runs.suite import pytest_environment
from paperlab.runs.view import Layout
from paperlab.wording import listed
from paperlab.workspace import state
from runbox.executors import Finished, Task
from runbox.files import sha256, write_file
from runbox.folders import remove_tree
from runbox.job import Options
from runbox.sandbox.variables import inherited
from runbox.venv import Environment
from runwatch import Summary


@dataclass(frozen=True)
class JobSetup:
    """What all commands of a job have in common."""

    root: Path
    files: Inventory
    environment: Environment
    options: Options
    variables: Mapping[str, str]
    patches: Sequence[Applied]
    checkout: Checkout | None
    prepared: str
    place: str


@dataclass(frozen=True)
class Attempt:
    name: str
    key: str
    spec: RunSpec  # of this command alone
    layout: Layout
    work: WorkFolder
    setup: JobSetup
    follows_a_crash: bool
    admitted: tuple[str, ...] = ()  # the files that a first attempt could not do without

    def task(self) -> Task:
        checkout = self.setup.checkout
        readable = (*self.layout.readable, *(checkout.readable if checkout else ()))
        env = {**self.setup.variables, **(pytest_environment() if self.spec.kind == "tests" else {})}
        spec = self.work.spec(self.spec.lines()[0], self.setup.environment, readable, env)
        if runwatch.switched_on():
            seed = self.spec.seed if self.spec.overrides_seeds else None
            spec = runwatch.observed(
                spec, self.work.events, self.work.view, seed, every_call=self.spec.kind == "tests"
            )
        name = f"{self.name}-again" if self.admitted else self.name
        return Task(name, (replace(spec, cache=state(self.setup.root, "cache")),), prepare=self._lay_out)

    def _lay_out(self) -> None:
        remove_tree(self.work.folder)
        self.layout.build(self.work.view)
        self.work.furnish(self.setup.environment)
        if self.setup.checkout:
            self.setup.checkout.lay_out(self.work.view)

    def conclude(self, finished: Finished) -> "Record | Attempt":
        """Its record, which then lies in `work.record` with all that belongs to it, or a second attempt."""
        watched = runwatch.read(self.work.events, [self.work.log])
        if self.spec.kind == "tests":
            fault = failure.of_tests(finished, self.work, self.setup.files)
        else:
            fault = failure.of_command(finished, self.work, self.setup.files, watched)
        may_retry = fault and not self.admitted and not finished.lost and not finished.outcomes[0].stopped
        return (self._again() if may_retry else None) or self._record(finished, fault, watched)

    def _again(self) -> "Attempt | None":
        """None unless it crashed for want of a file that we held back or linked read-only."""
        root, files = self.setup.root, self.setup.files
        error = crashes.last_words(self.work.log, self.work.view, files.items).error
        if re.search(crashes.REFUSED, error):
            names = [n for n, item in files.items.items() if item.how == "link" and item.source.is_file()]
        else:
            held_back = () if self.follows_a_crash else files.earlier_results
            names = [n for n in held_back if not inventory.is_readable_result(PurePosixPath(n))]
            names = [
                n for n in names if not os.path.lexists(self.work.view / n) and not (root / n).is_symlink()
            ]
        folders = {PurePosixPath(name).parent for name in names if _is_named(name, error)}
        layer = Inventory()
        for name in (name for name in names if PurePosixPath(name).parent in folders):
            layer.items[name] = Item(
                root / name, "copy" if (root / name).stat().st_size <= MAX_CHECKPOINT else "link", ""
            )
        if not layer.items:
            return None
        self.layout.add(layer)
        return replace(self, admitted=tuple(layer.items))

    def _record(self, finished: Finished, fault: str, watched: Summary) -> Record:
        setup, folder = self.setup, self.work.record
        folder.mkdir(parents=True, exist_ok=True)
        own = {*setup.files.items, *self.admitted}
        # A network disk may answer from its cache, which leaves no time of access.
        accessed = self.work.files_read(own) if setup.place == "local" else None
        read = own.intersection([*(accessed or ()), *watched.files_read, *self.admitted])
        changes = collect.changes_in(self.work.view, self.layout)
        marks, notes = self._keep_files(changes, fault)
        sources = reuse.sources(self.spec, setup.files, {*read, *changes.written}, accessed is not None)
        let_in = [name for name in self.admitted if name not in setup.files.items]
        line, old = self.spec.lines()[0], self._as_the_user_left(read)
        use = cautions.FileUse(line, setup.files, sources, old, changes.written, let_in, watched)
        opened = [Path(name) for name in watched.files_read if name.startswith("/")]
        made = Record(
            name=self.name,
            kind=self.spec.kind,
            seed=self.spec.seed,
            steps=(self._step(finished, fault, marks, watched),),
            failure=fault,
            sources=sources,
            setting=self._setting(finished),
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            notes=(*notes, *self._kept_out(), *cautions.notes_on_data(use), *watched.notes),
            cautions=(
                *cautions.of_earlier_results(use),
                *(
                    cautions.of_device(use, finished.device)
                    if self.spec.kind not in ("prepare", "tests")
                    else ()
                ),
                *cautions.of_variables(
                    setup.root, use, {*finished.task.specs[0].env, *inherited(setup.options.network)}
                ),
            ),
            patches=tuple(patch for patch in setup.patches if patch.file in sources),
            seeds_overridden=self.spec.overrides_seeds,
            outside={name: fingerprints.of_path(setup.root / name) for name in let_in}
            | reuse.outside(setup.root, setup.options.read, opened, line),
            prepared=setup.prepared,
            key=self.key,
            unread=tuple(name for name in setup.files.items if name not in sources),
            removed=tuple(changes.removed),
            left=reuse.left_digest(folder),
        )
        stored.save(folder / RECORD, made)
        return made

    def _keep_files(self, changes: Changes, fault: str) -> tuple[dict[str, str], list[str]]:
        view, folder = self.work.view, self.work.record
        if not fault:
            self._keep_downloads(changes)
        outputs = [] if self.spec.kind == "prepare" else changes.written
        kept = collect.keep_outputs(view, outputs, folder, self.setup.files.items)
        if not fault:
            collect.keep_the_rest(view, changes, folder)
        return kept

    def _step(self, finished: Finished, fault: str, marks: dict[str, str], watched: Summary) -> Step:
        if not finished.outcomes:
            return Step(command=self.spec.commands[0], files=marks, failure=fault)
        events = self.work.record / events_name(1)
        if watched.processes:
            write_file(events, watched.model_dump_json())
        return Step(
            command=self.spec.commands[0],
            exit_code=finished.outcomes[0].exit_code,
            seconds=round(finished.outcomes[0].seconds, 2),
            log=sha256(self.work.log),
            files=marks,
            failure=fault,
            events=sha256(events) if watched.processes else None,
        )

    def _as_the_user_left(self, names: set[str]) -> list[str]:
        """Without the files that an earlier command made anew, and the empty ones."""
        items, root = self.setup.files.items, self.setup.root
        own = (name for name in names if name in self.admitted or self.layout.items.get(name) == items[name])
        return [name for name in own if os.path.lexists(root / name) and (root / name).lstat().st_size]

    def _kept_out(self) -> list[str]:
        names = [name for name in self.setup.files.earlier_results if name not in self.admitted]
        is_told = names and self.spec.kind == "seed" and all(map(str.isprintable, names))
        return [f"The runs did not see these earlier results: {listed(names)}."] if is_told else []

    def _keep_downloads(self, changes: Changes) -> None:
        """New data that a run with the network fetched are there for later runs."""
        if not self.setup.options.network or self.spec.kind == "prepare":
            return
        for name in list(changes.written):
            path = PurePosixPath(name)
            is_result = inventory.is_earlier_result(PurePosixPath(path.name))
            if path.parts[0] in DATA_FOLDERS and not is_result and name not in self.layout.items:
                collect.move(self.work.view / name, state(self.setup.root, "downloads") / name)
                changes.written.remove(name)

    def _setting(self, finished: Finished) -> Platform:
        environment, place = self.setup.environment, self.setup.place
        return Platform(
            python=environment.python_version,
            packages=dict(environment.packages),
            device=finished.device,
            threads=finished.threads,
            machine=_this_machine() if place == "local" else "",
            sandbox=finished.sandbox,
            executor=place,
            deviations=environment.deviations,
        )


def _is_named(name: str, error: str) -> bool:
    """A library that loads a folder names only that."""
    path = PurePosixPath(name)
    return path.name in error or (len(path.parts) > 2 and str(path.parent) in error)


def _this_machine() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    processor = named[1] if named else platform.machine()
    return f"{platform.system()}, {processor}, {os.cpu_count()} cores"
