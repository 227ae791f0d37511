"""A disk cache of sandbox results. An entry is valid while the files behind it are unchanged."""

import contextlib
import hashlib
import itertools
import json
import os
import platform
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from runbox.errors import CannotFinish
from runbox.files import sha256, write_file
from runbox.job import Options
from runbox.user_folders import user_folder
from runbox.venv import Environment
from torchprobe import searches
from torchprobe.schema import CONTRACTS

VERSION = 1
MAX_LISTED = 20_000
MAX_HASHED_BYTES = 2**24
_KEPT_SECONDS = 14 * 86_400
_FAULTS = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def content_hash(file: Path) -> str:
    """A file's SHA-256, or for a large file its size and times. Empty if it cannot be read."""
    try:
        info = file.stat()
        small = file.is_file() and info.st_size <= MAX_HASHED_BYTES
        return sha256(file) if small else f"{info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"
    except (OSError, ValueError):
        return ""


@cache
def _our_code() -> str:
    return digest([content_hash(file) for file in sorted(Path(__file__).parent.rglob("*.py"))])


@cache
def _forget_the_old(folder: Path) -> None:
    with contextlib.suppress(OSError):
        for file in folder.iterdir():
            if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                file.unlink()


def _listing(root: Path, out: Path) -> Iterator[object]:
    """The project's file names, and the times of its data files, which native code may read unseen."""
    for parent, folders, names in os.walk(root):
        here = Path(parent)
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__pycache__")) and not (here / name / "pyvenv.cfg").exists()
        )
        for name in sorted(name for name in names if not name.startswith(".")):
            is_code = name.endswith((".py", ".ipynb"))
            is_ours = name.endswith(".toml") or (is_code and name.startswith(("test_", CONTRACTS)))
            if here != out or not is_ours:
                with contextlib.suppress(OSError):
                    yield parent, name, is_code or (here / name).stat().st_ctime_ns


@dataclass(frozen=True)
class Dependencies:
    """The files and searches that a result was computed from."""

    started_ns: int = 0
    read: Collection[Path] = ()
    searches: Sequence[Sequence[Any]] = ()
    written: Collection[Path] = ()
    """Files that the result depends on, and that we wrote ourselves after the work started."""


class Cache:
    """The results for one project, in one environment. A fault in the cache is only ever a miss."""

    def __init__(
        self, readable: Sequence[Path], out: Path, environment: Environment, options: Options
    ) -> None:
        self._readable, self._out = [*readable, *options.read], out
        self._setting = environment, options, platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES")
        self._texts: dict[tuple[str, ...], dict[str, str]] = {}
        self._opened_ns = time.time_ns()
        self._folder = user_folder("cache") / "test-architect"
        self._is_on = os.environ.get("ORCHESTRATE_CACHE") != "0" and not options.network

    @cached_property
    def _context(self) -> str | None:
        """A digest of our code, the environment and the file list. None turns the cache off."""
        every = (entry for root in self._readable for entry in _listing(root, self._out))
        listed = list(itertools.islice(every, MAX_LISTED)) if self._is_on else []
        if not self._is_on or len(listed) == MAX_LISTED:
            return None
        _forget_the_old(self._folder)
        return digest([VERSION, _our_code(), repr(self._setting), self._readable, listed])

    def _file(self, key: object) -> Path:
        return self._folder / f"{digest([self._context, key])}.json"

    def _texts_in(self, roots: Sequence[str]) -> dict[str, str]:
        """The roots come from sandboxed code, so any that the sandbox could not read are refused."""
        if (key := tuple(roots)) not in self._texts:
            if not all(any(map(Path(root).resolve().is_relative_to, self._readable)) for root in roots):
                raise LookupError(roots)
            self._texts[key] = searches.texts(map(Path, roots))
        return self._texts[key]

    def _found(self, asked: Iterable[Sequence[Any]]) -> str:
        every = (searches.Search(*search) for search in asked)
        return digest([searches.found_by(search, self._texts_in(search.roots)) for search in every])

    def get(self, key: object) -> Any:
        """None unless a result is kept, and all that it read and searched for is unchanged."""
        if self._context is None:
            return None
        with contextlib.suppress(*_FAULTS):
            kept = json.loads(self._file(key).read_bytes())
            is_whole = kept["version"] == VERSION and kept["checksum"] == digest(kept["value"])
            is_fresh = is_whole and all(content_hash(Path(name)) == was for name, was in kept["read"].items())
            if is_fresh and self._found(kept["searches"]) == kept["found"]:
                return kept["value"]
        return None

    def put(self, key: object, value: object, dependencies: Dependencies | None = None) -> None:
        """Nothing is kept if a file has changed since the work on it started."""
        if self._context is None:
            return
        dependencies = dependencies or Dependencies()
        with contextlib.suppress(CannotFinish, *_FAULTS):
            hashes = {str(file): content_hash(file) for file in (*dependencies.read, *dependencies.written)}
            kept = {"version": VERSION, "read": hashes, "checksum": digest(value), "value": value}
            kept.update(searches=dependencies.searches, found=self._found(dependencies.searches))
            searched = {Path(file) for search in dependencies.searches for file in self._texts_in(search[0])}
            since = dict.fromkeys(
                (file for file in dependencies.read if hashes[str(file)]), dependencies.started_ns
            )
            since |= dict.fromkeys(searched, min(dependencies.started_ns, self._opened_ns))
            if all(file.stat().st_ctime_ns < time_ns for file, time_ns in since.items()):
                write_file(self._file(key), json.dumps(kept), private=True)
