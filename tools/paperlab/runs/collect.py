"""Moves what a finished command wrote out of its view, and into its record."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from paperlab.outputs.file_kinds import DELIMITED
from paperlab.runs.inventory import LARGE_FOLDER, Item
from paperlab.runs.record import PREPARED, fingerprint, output_name
from paperlab.runs.view import Layout, is_from_before

MAX_FILES = 10_000
MAX_DEPTH = 32


@dataclass
class Changes:
    """How a view differs from the way that it was laid out."""

    written: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # links, folders, and old files under a new name
    removed: list[str] = field(default_factory=list)


def changes_in(view: Path, layout: Layout) -> Changes:
    changes, present = Changes(), set()
    for name, info in _entries(view, "") if view.is_dir() else ():
        present.add(name)
        if stat.S_ISDIR(info.st_mode):
            changes.others += [] if name in layout.folders else [name]
        elif not layout.is_as_given(name, view / name):
            is_new = stat.S_ISREG(info.st_mode) and not is_from_before(info.st_mtime)
            (changes.written if is_new else changes.others).append(name)
    changes.written.sort(key=lambda name: name.count("/"))
    changes.removed = [name for name in layout.items if name not in present and name.isprintable()]
    return changes


def keep_outputs(
    view: Path, names: list[str], folder: Path, given: Mapping[str, Item]
) -> tuple[dict[str, str], list[str]]:
    """The fingerprint of each output, and notes. `given` are the workspace's own files."""
    marks, notes = {}, []
    if unnamed := [name for name in names if not name.isprintable()]:
        notes.append(f"{min(unnamed)!a} was not read, since its name is not plain text.")
    if len(names) > MAX_FILES:
        notes.append(f"A command wrote {len(names):,} files, of which {MAX_FILES:,} were read.")
    for name in [name for name in names if name.isprintable()][:MAX_FILES]:
        kept = folder / output_name(1, name)
        move(view / name, kept)
        if name in given and (added := _added_lines(kept, given[name].source)):
            (folder / PREPARED / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(kept, folder / PREPARED / name)
            kept.write_bytes(added)
            notes.append(f"The run appended to {name}; only the lines that it added count.")
        marks[name] = fingerprint(kept)
    return marks, notes


def keep_the_rest(view: Path, changes: Changes, folder: Path) -> None:
    """All else that later commands must find, although no number is read from it."""
    for name in (*changes.others, *changes.written):
        if (view / name).is_symlink() or (view / name).is_file():
            move(view / name, folder / PREPARED / name)
        elif (view / name).is_dir():
            (folder / PREPARED / name).mkdir(parents=True, exist_ok=True)


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    if not target.is_symlink():
        target.chmod(0o644 | target.stat().st_mode & 0o111)


def _entries(view: Path, prefix: str) -> Iterator[tuple[str, os.stat_result]]:
    """Plain files, folders and links. No link is followed."""
    (view / prefix).chmod(0o755)
    for entry in sorted(os.scandir(view / prefix), key=lambda entry: entry.name):
        info = entry.stat(follow_symlinks=False)
        if stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode):
            yield prefix + entry.name, info
        elif stat.S_ISDIR(info.st_mode) and entry.name not in ("__pycache__", ".git"):
            yield prefix + entry.name, info
            if prefix.count("/") < MAX_DEPTH:
                yield from _entries(view, f"{prefix}{entry.name}/")


def _added_lines(kept: Path, original: Path) -> bytes:
    """Lines from an earlier day must not count, although the run reopened their file."""
    if not original.is_absolute() or not original.is_file() or kept.stat().st_size > LARGE_FOLDER:
        return b""
    before, after = original.read_bytes(), kept.read_bytes()
    added = after[len(before) :]
    at_a_line_end = before.endswith(b"\n") or added.startswith((b"\n", b"\r\n"))
    if not (before and after.startswith(before) and at_a_line_end and added.strip()):
        return b""
    header = before.splitlines(keepends=True)[0] if kept.suffix in DELIMITED else b""
    return header + added.removeprefix(header)
