"""What the process read, wrote, looked for and started."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Iterator

from . import log, patching, places
from .log import emit
from .patching import Part, after, when_imported

FILES = Part("files")
MAX_FILES = 50_000

_AUDITED = frozenset(
    ["open", "os.listdir", "os.scandir", "subprocess.Popen", "os.system", "os.exec", "os.mkdir"]
)
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib", log.FOLDER)
_TEMPORARY = os.path.join(os.environ.get("TMPDIR", "/dev"), "")
_PREFIXES = tuple({os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix)} - {"/"})
_seen: set[tuple[str, str]] = set()


def install() -> None:
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_audit)
    else:
        FILES.run(emit, "touch", how="unknown", name="")
    for name in ("exists", "isfile", "isdir"):
        after(os.path, name, FILES, _probed)
    when_imported("pathlib", FILES, _watch_pathlib)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "__dict__"):
            _watch_stream(stream)
    os.environ._data = _Variables(os.environ._data)  # type: ignore[attr-defined]
    os.environb._data = os.environ._data  # type: ignore[attr-defined]


def _watch_pathlib(pathlib: ModuleType) -> None:
    for name in ("exists", "is_file", "is_dir"):
        after(pathlib.Path, name, FILES, _probed)


@contextmanager
def unrecorded() -> Iterator[None]:
    """For what the observer reads itself."""
    was_on, FILES.on = FILES.on, False
    try:
        yield
    finally:
        FILES.on = was_on


def _watch_stream(stream: Any) -> None:
    """Tracing every exception would be slow. One that matters is nearly always told of as it is handled."""
    original = stream.write

    def write(text: str) -> Any:
        error = sys.exc_info()[1]
        if error is not None and not patching.is_compiling():
            FILES.run(_told_of, error)
        return original(text)

    stream.write = write


def _told_of(error: BaseException) -> None:
    trace = error.__traceback__  # it starts at the frame that caught it
    file = trace and places.user_file(trace.tb_frame.f_code.co_filename)
    # Code does without optional packages all the time.
    if (
        not trace
        or not file
        or not isinstance(error, Exception)
        or isinstance(error, (ImportError, StopIteration))
    ):
        return
    if isinstance(error, FileNotFoundError) and error.filename:
        _touch_path("missed", error.filename)
    else:
        _touch("caught", f"{type(error).__name__} at {file}:{trace.tb_lineno}")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _AUDITED:
        FILES.run(_audited, event, arguments)


def _audited(event: str, arguments: tuple[Any, ...]) -> None:
    target = arguments[0]
    if event == "open":
        _touch_path("written" if arguments[2] & (os.O_WRONLY | os.O_CREAT) else "read", target)
    elif event == "os.mkdir":
        if isinstance(target, str) and ("missed", places.shown(os.path.abspath(target))) in _seen:
            _touch_path("found", target)
    elif event in ("os.listdir", "os.scandir"):
        if "importlib" not in places.direct_caller().f_code.co_filename:
            _touch_path("listed", target or ".")
    else:
        _touch("started", os.fsdecode(target)[:500])


def _probed(found: bool, *args: Any, **kwargs: Any) -> None:
    if args and places.user_file(places.direct_caller().f_code.co_filename):
        _touch_path("found" if found else "missed", args[0])


def _touch_path(how: str, target: object) -> None:
    if not isinstance(target, (str, bytes, os.PathLike)):
        return
    path = os.fsdecode(target)
    if places.is_installed(path) or path.startswith("<") or "\0" in path:
        return
    try:
        path = os.path.abspath(path)
    except OSError:  # the script removed its own working folder
        return
    folder, name = os.path.split(path)
    if os.path.basename(folder) == "__pycache__":
        if how != "read":
            return
        path = os.path.join(os.path.dirname(folder), name.partition(".")[0] + ".py")
    if how == "read" and os.access(os.path.join(path, "."), os.F_OK):
        return  # a folder
    inside = path.startswith(places.ROOT + os.sep) and not path.startswith(log.FOLDER)
    if inside or not path.startswith((*_SYSTEM, *_PREFIXES, _TEMPORARY)):
        _touch(how, places.shown(path))


def _touch(how: str, name: str) -> None:
    if len(_seen) >= MAX_FILES:
        how, name = "unknown", ""
    if (how, name) not in _seen:
        _seen.add((how, name))
        emit("touch", how=how, name=name)


def _asked_for(name: bytes) -> None:
    asker = places.direct_caller()
    while asker.f_back and asker.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
        asker = asker.f_back
    if places.user_file(asker.f_code.co_filename):
        _touch("absent", os.fsdecode(name))


class _Variables(dict):  # type: ignore[type-arg]
    def __missing__(self, name: bytes) -> bytes:
        if not patching.is_compiling():
            FILES.run(_asked_for, name)
        raise KeyError(name)
