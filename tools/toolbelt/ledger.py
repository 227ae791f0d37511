"""Remembers which files our model changed, and what they held before.

The ledger lies in the user's state folder, out of the sandbox's reach, and mirrors the files' paths.
"""

import hashlib
import json
import os
import secrets
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from runbox import lock
from runbox.errors import InputError
from runbox.files import sha256, write_file
from runbox.user_folders import user_folder
from toolbelt.snapshot import Snapshot, is_bytecode

VERSION = 1
_SECONDS_TO_START = 60


@dataclass(frozen=True)
class Change:
    path: Path
    kind: Literal["added", "changed", "deleted"]
    model: str
    original: Path | None
    """A copy from before the model's first change; None if there was no file, or it was too large to keep."""


@contextmanager
def watching(places: Sequence[Path], model: str | None, seconds: float = 0) -> Iterator[None]:
    """Records each change in `places` during the block as made by `model`. The block takes `seconds` at most.

    A locked note goes to disk first. If this process is killed, the next one finds the note and records the
    changes.
    """
    if model is None or not places:
        yield
        return
    _record_abandoned()
    snapshot = Snapshot.of(places)
    deadline = time.time() + seconds + _SECONDS_TO_START
    note = {"version": VERSION, "model": model, "places": list(map(str, places)), "deadline": deadline}
    note["stamps"] = {str(path): stamp for path, stamp in snapshot.stamps.items()}
    unlocked = _notes() / f"{secrets.token_hex(8)}.new"
    write_file(unlocked, json.dumps(note))
    with unlocked.open("r+b") as held:
        lock.take(held.fileno())
        file = unlocked.replace(unlocked.with_suffix(".json"))
        try:
            yield
        finally:
            _record_since(snapshot, model)
            file.unlink(missing_ok=True)


def record_changes(snapshot: Snapshot, model: str, paths: Sequence[Path]) -> None:
    """Records that `model` changed these paths since the snapshot."""
    for path in paths:
        if not is_bytecode(path):
            _record(path, model, snapshot.contents.get(path), existed=path in snapshot.stamps)


def _record_since(snapshot: Snapshot, model: str, deadline: float = float("inf")) -> None:
    changed = snapshot.changed(deadline * 1e9)
    # Python would run this bytecode in place of the source that the user reads. It is only a cache.
    for path in filter(is_bytecode, changed):
        with suppress(OSError):
            path.parent.chmod(path.parent.stat().st_mode | stat.S_IWUSR)
            path.unlink()
    record_changes(snapshot, model, changed)


def _record_abandoned() -> None:
    for file in _notes().glob("*.json"):
        with suppress(FileNotFoundError), file.open("r+b") as held:
            if not lock.take(held.fileno()):
                continue
            note = _read(file)
            stamps = {Path(name): tuple(stamp) for name, stamp in note["stamps"].items()}
            _record_since(
                Snapshot(list(map(Path, note["places"])), stamps, {}), note["model"], note["deadline"]
            )
            file.unlink()


def _notes() -> Path:
    return user_folder("state") / "watching"


def _fingerprint(path: Path) -> str | None:
    """What `path` holds, without following a link; None if there is no file."""
    try:
        if path.is_symlink():
            return f"link:{path.readlink()}"
        return sha256(path) if path.is_file() else None
    except PermissionError:
        return "unreadable"


def _record(path: Path, model: str, before: bytes | None, existed: bool) -> None:
    """Note that `model` has just changed `path`, which held `before` if that is known."""
    entry_file = _entry_file(path)
    copy = entry_file.with_suffix(".original")
    held = None if before is None else hashlib.sha256(before).hexdigest()
    entry = _read(entry_file) if entry_file.exists() else None
    unknown = existed and before is None
    if entry is None or not (unknown or entry["left"] == held):
        entry = {"version": VERSION, "path": str(path), "existed": existed, "original": held}
        copy.unlink(missing_ok=True)
        if before is not None:
            write_file(copy, before, private=True)
    write_file(entry_file, json.dumps({**entry, "model": model, "left": _fingerprint(path)}))


def model_changes(folder: Path) -> list[Change]:
    """The files under `folder` that still are as a model left them, and differ from what it found."""
    _record_abandoned()
    changes = []
    for entry_file in _mirror(folder.resolve()).rglob("*.change"):
        if not entry_file.is_file():
            continue
        entry = _read(entry_file)
        path, left = Path(entry["path"]), entry["left"]
        restored = left == entry["original"] and (left is not None or not entry["existed"])
        if restored or _fingerprint(path) != left:
            continue
        original = entry_file.with_suffix(".original") if entry["original"] else None
        kind: Any = "deleted" if left is None else "changed" if entry["existed"] else "added"
        changes.append(Change(path, kind, entry["model"], original))
    return sorted(changes, key=lambda change: change.path)


def _mirror(folder: Path) -> Path:
    return user_folder("state") / "changes" / folder.relative_to(folder.anchor)


def _entry_file(path: Path) -> Path:
    return _mirror(path.parent) / f"{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:24]}.change"


def _read(entry_file: Path) -> dict[str, Any]:
    try:
        entry: dict[str, Any] = json.loads(entry_file.read_bytes())
        known = entry["version"] <= VERSION
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{entry_file}, a note of a model's change, is damaged. Delete it.") from None
    if not known:
        raise InputError(f"{entry_file} was written by a newer orchestrate. Upgrade this one.")
    return entry
