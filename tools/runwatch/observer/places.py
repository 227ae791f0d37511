"""Which code is the user's, and which of their lines is running."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from types import FrameType
from typing import Any, Dict, Iterator

Site = Dict[str, Any]

ROOT = os.path.realpath(os.environ["RUNWATCH_ROOT"])
OURS = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = __name__.rpartition(".")[0] + "."
_TORCH = os.sep + "torch" + os.sep


def shown(path: str) -> str:
    path = os.path.abspath(path)
    if not path.startswith(ROOT + os.sep):
        path = os.path.realpath(path)
    return path[len(ROOT) + 1 :] if path.startswith(ROOT + os.sep) else "." if path == ROOT else path


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path or path.startswith(_LIBRARIES)


_LIBRARIES = (os.path.dirname(os.__file__), os.path.dirname(OURS) + os.sep)


@lru_cache(maxsize=8192)
def user_file(filename: str) -> str | None:
    """The name under the root of a file of the user's, or None. Cached before any change of folder."""
    if filename.startswith("<") or is_installed(filename):
        return None
    name = shown(filename)
    return name if not os.path.isabs(name) and os.access(os.path.join(ROOT, name), os.F_OK) else None


def frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    frame = frame or sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def user_frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    return (each for each in frames(frame or sys._getframe(1)) if user_file(each.f_code.co_filename))


def callers(frame: FrameType | None = None) -> Iterator[FrameType]:
    """The frames that are neither ours nor torch's: the user's, or a trainer library's."""
    for each in frames(frame or sys._getframe(1)):
        filename = each.f_code.co_filename
        if user_file(filename) or not (_TORCH in filename or filename.startswith(OURS)):
            yield each


def site_of(frame: FrameType) -> Site:
    code = frame.f_code
    file = user_file(code.co_filename) or code.co_filename
    return {"file": file, "line": frame.f_lineno or 0, "scope": code.co_name}


def site(frame: FrameType | None = None) -> Site:
    """The user's innermost running line, or failing that a library's."""
    frame = frame or sys._getframe(1)
    return site_of(next(user_frames(frame), None) or next(callers(frame), frame))


def direct_caller() -> FrameType:
    """Whoever called the function that is being watched."""
    frame = sys._getframe(1)
    # Reading `f_code` would call the audit hook.
    while frame.f_back is not None and str(frame.f_globals.get("__name__")).startswith(_PACKAGE):
        frame = frame.f_back
    return frame
