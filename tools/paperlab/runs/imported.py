"""Makes records of training that was finished elsewhere."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from paperlab import stored
from paperlab.outputs.file_kinds import BINARIES, holds_numbers, is_large_binary
from paperlab.runs import record
from paperlab.runs.collect import MAX_FILES
from paperlab.runs.record import RECORD, Record, Step, log_name, output_name
from paperlab.wording import listed
from paperlab.workspace import state
from runbox.errors import InputError
from runbox.files import sha256
from runbox.folders import remove_tree

_SEED = re.compile(r"^(?P<folder>\d{1,10})/|seed[-_= ]?(?P<number>\d{1,10})", re.IGNORECASE)
_PRINTED = re.compile(r"stdout(\.\w+)?|.*\.out")


def import_results(root: Path, folder: Path, commands: Sequence[str]) -> list[Record]:
    """`folder` holds one run's files, or those of several whose paths name their seeds."""
    names, command = _outputs(folder), " && ".join(commands)
    by_seed: dict[int, list[str]] = defaultdict(list)
    unnamed = []
    for name in names:
        if found := _SEED.search(name):
            by_seed[int(found["number"] or found["folder"])].append(name)
        else:
            unnamed.append(name)
    if len(by_seed) < 2:
        return [_import_run(root, *_within(folder, names), next(iter(by_seed), None), command, ())]
    notes = (f"These imported files name no seed: {listed(unnamed)}.",) if unnamed else ()
    return [_import_run(root, *_within(folder, by_seed[s]), s, command, notes) for s in sorted(by_seed)]


def _within(folder: Path, names: list[str]) -> tuple[Path, list[str]]:
    """A seed's own folder stands for the workspace, so that paths read as in a run of ours."""
    top = names[0].partition("/")[0] + "/"
    if _SEED.search(top) and all(name.startswith(top) for name in names):
        return folder / top, [name.removeprefix(top) for name in names]
    return folder, names


def _import_run(
    root: Path, source: Path, names: list[str], seed: int | None, command: str, notes: tuple[str, ...]
) -> Record:
    files = {name: sha256(source / name) for name in names}
    name = f"imported{'' if seed is None else seed}-{stored.digest([files, seed, command, notes])[:12]}"
    if found := record.find(root, name):
        return found
    work = state(root, "work", "local", name)
    remove_tree(work)
    work.mkdir(parents=True)
    printed = [file for file in files if _PRINTED.fullmatch(file)]
    log = None
    if len(printed) == 1:
        log = files.pop(printed[0])
        shutil.copyfile(source / printed[0], work / log_name(1))
    for file in files:
        (work / output_name(1, file)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, work / output_name(1, file))
    step = Step(command=command, log=log, files=files)
    made = Record(name=name, kind="seed", seed=seed, steps=(step,), imported=True, notes=notes)
    stored.save(work / RECORD, made)
    record.put_on_file(work, state(root, "runs", name))
    return made


def _holds_weights(path: Path) -> bool:
    return is_large_binary(path) or (path.suffix in BINARIES and not holds_numbers(path.name))


def _outputs(source: Path) -> list[str]:
    names = []
    for folder, folders, files in os.walk(source):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(folder, name) for name in files):
            if path.is_file() and not path.is_symlink() and not _holds_weights(path):
                names.append(str(path.relative_to(source)))
        if len(names) > MAX_FILES:
            raise InputError(
                f"{source} holds over {MAX_FILES:,} files. Name a folder with the outputs alone."
            )
    if not names:
        raise InputError(f"{source} holds no outputs. Put the run's result files or its log there.")
    return sorted(names)
