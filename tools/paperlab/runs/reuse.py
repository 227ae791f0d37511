"""Decides what a command's result depends on, and so whether a record on file still stands for it."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from paperlab.runs import fingerprints, record
from paperlab.runs.inventory import CODE, Inventory
from paperlab.runs.patches import Applied
from paperlab.runs.record import PREPARED, Record
from paperlab.runs.spec import RunSpec, is_prose
from paperlab.stored import digest
from paperlab.workspace import CLAIMS, PLAN


def sources(spec: RunSpec, files: Inventory, read: Collection[str], sure: bool) -> dict[str, str]:
    """`spec` holds one command. Unless we are `sure` of what it `read`, nearly every file counts."""
    # A copy by reference, as `cp` makes on some disks, reads nothing.
    shell = "\n".join([*spec.commands, *(files.text(name) for name in read if name.endswith(".sh"))])
    return {
        name: item.fingerprint
        for name, item in files.items.items()
        if name != CLAIMS and (name in read or name in shell or (not sure and spec.could_read(name)))
    }


def outside(root: Path, granted: Sequence[Path], opened: Iterable[Path], line: str) -> dict[str, str]:
    """The fingerprints of data under --read: the folders that it opened files in, or else all of them."""
    used = {path.parent for path in opened} | {Path(word) for word in re.findall(r"/[^\s'\"=,]+", line)}
    paths: list[Path] = []
    for grant in map(Path.resolve, granted):
        within = {path for path in used if path.is_relative_to(grant) and not path.is_relative_to(root)}
        paths += [path for path in within if within.isdisjoint(path.parents)] or [grant]
    return {str(path): fingerprints.of_path(path, but=root) for path in sorted(paths)}


def is_current(root: Path, old: Record, whole: RunSpec, files: Inventory, patches: Sequence[Applied]) -> bool:
    """`old` is the record of one command, and `whole` the run that wants it."""
    alone = RunSpec(old.kind, (old.steps[0].command,))
    if any(
        name not in files.items or files.items[name].fingerprint != old.sources[name] for name in old.sources
    ):
        return False
    if old.patches != tuple(patch for patch in patches if patch.file in old.sources):
        return False
    # That a file is there, or is not, can change a result too.
    known, read_prose = {*old.sources, *old.unread}, any(map(is_prose, old.sources))
    gone = (name for name in old.unread if name not in files.items)
    new = (name for name in files.items if name not in known and name not in (PLAN, CLAIMS))
    for name in (*gone, *new):
        matters = alone.depends_on(name) or (read_prose and is_prose(name))
        if matters and not _is_anothers_script(name, old, whole, files):
            return False
    return old.left == left_digest(root / old.folder) and not record.changed_inputs(root, old)


def left_digest(folder: Path) -> str:
    listing = []
    for here, folders, names in os.walk(folder / PREPARED):
        sizes = {name: Path(here, name).lstat().st_size for name in names}
        listing.append((os.path.relpath(here, folder), sorted(folders), sizes))
    return digest(sorted(listing)) if listing else ""


def has_its_packages(old: Record, packages: Mapping[str, str], files: Inventory) -> bool:
    """Packages that were added since do not count, so installing one does not repeat the training."""
    had = old.setting.packages
    if old.kind == "prepare" or had == packages:
        return True
    if old.failure or old.kind == "tests" or not had.items() <= packages.items():
        return False
    added = (re.escape(name.replace("-", "_")) for name in packages.keys() - had.keys())
    could_use = re.compile(
        rf"\b(ImportError|ModuleNotFoundError|find_spec|(import|from) ({'|'.join(added)}))\b"
    )
    return not any(could_use.search(files.text(name)) for name in old.sources if name.endswith(CODE))


def _is_anothers_script(name: str, old: Record, whole: RunSpec, files: Inventory) -> bool:
    """A script that only another command runs does not count, so adding one repeats no earlier command."""
    stem = PurePosixPath(name).stem
    if not name.endswith(CODE) or old.kind == "tests" or stem.startswith("__"):
        return False
    if not (
        old.kind == "prepare"
        or name in old.unread
        or whole.names(PurePosixPath(name).name)
        or whole.names(name)
    ):
        return False
    code = [old.steps[0].command, *(files.text(source) for source in old.sources if source.endswith(CODE))]
    return not any(
        re.search(rf"(import|from)\b.*\b{re.escape(stem)}\b|{re.escape(stem)}\.(py|sh)", text)
        for text in code
    )
