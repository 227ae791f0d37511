"""Looks closely for short stretches, through Python's profiling hook.

Inside a window every call is seen, with its arguments however they were passed, and nothing of torch needs
patching. That costs too much to keep up, so a window opens when something new happens, less and less often
when it happens again, and all windows draw on one budget.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from itertools import islice
from types import CodeType, FrameType
from typing import Any, Callable, Hashable

from . import code, places, variables
from .patching import TORCH
from .values import identity

GLANCE = 5000
"""Profiling events in a window over set-up code."""
LOOK = 60_000
"""Events in a window over training or evaluation."""
STARTING_CREDIT = 300_000
CREDIT_FOR_GLANCES = 80_000
CREDIT_PER_CPU_SECOND = 10_000
MAX_KEYS = 20_000

Handler = Callable[[FrameType], None]


class _Clock:
    """What all parts share about where the training stands."""

    steps = 0
    """Of all optimizers together."""
    in_step = False
    in_backward = False
    detailed_until = 0
    """Each backward pass and step is recorded in full up to this step."""


clock = _Clock()


class _Window:
    left = 0
    spent = 0
    until_step = 0
    paused = False
    forwards = 0
    """Forward passes since the window opened, or since the last backward pass."""


window = _Window()


on_call: dict[int, Handler] = {}
"""By the id of a function's code."""
on_forward: Handler = lambda frame: None  # noqa: E731
on_return: dict[FrameType, Callable[[Any], None]] = {}
"""For a running frame, what to tell its result."""
on_builtin: dict[tuple[str, str], Callable[[FrameType, Any], None]] = {}
"""By `c_call` or `c_return`, and the name of the function."""
on_close: Callable[[], None] = lambda: None  # noqa: E731

_handlers: dict[int, tuple[Handler | None, CodeType]] = {}
_counts: dict[Hashable, int] = {}
_main_thread = threading.get_ident()


def is_due(key: Hashable) -> bool:
    """True the first three times, and then at each power of four."""
    count = _counts.get(key, 0) + 1
    if count == 1 and len(_counts) >= MAX_KEYS:
        return False
    _counts[key] = count
    return count <= 3 or (count & (count - 1) == 0 and count.bit_length() % 2 == 1 and count > 4)


def skip_ahead(key: Hashable) -> int:
    """How many times from now `key` is not due. They are counted here, so the caller need not ask."""
    count = _counts.get(key, 0)
    if count < 4:
        return 0
    _counts[key] = 4 ** ((count.bit_length() + 1) // 2) - 1
    return _counts[key] - count


def stack_key(depth: int = 3) -> tuple[tuple[str, int], ...]:
    return tuple((frame.f_code.co_filename, frame.f_lineno) for frame in islice(places.callers(), depth))


def glance(reason: str) -> None:
    if not window.left and window.spent < CREDIT_FOR_GLANCES and is_due((reason, stack_key(1))):
        look(GLANCE, 0)


def look(events: int = LOOK, steps: int = 1) -> None:
    """Open a window, or keep it open, for this many events and optimizer steps at most."""
    credit = STARTING_CREDIT + CREDIT_PER_CPU_SECOND * time.process_time() - window.spent
    if credit <= 0 or threading.get_ident() != _main_thread or not TORCH.on or clock.in_backward:
        return
    if sys.getprofile() not in (None, _profile):
        return  # the user is profiling
    if not window.left:
        stack = list(places.frames(places.direct_caller()))
        if any(frame.f_code.co_name == "forward" for frame in stack):
            return  # a part of a model would be taken for the whole
        if any(variables.keeps_its_snapshot(frame.f_code) for frame in stack):
            return
        for frame in stack:
            if places.user_file(frame.f_code.co_filename):
                code.CODE.run(code.note, frame, False)
    window.spent += max(0, events - window.left)
    window.left = max(events, window.left)
    if steps:
        window.forwards = 0
        window.until_step = max(window.until_step, clock.steps + steps)
    if not window.paused:
        sys.setprofile(_profile)


def shorten(events: int) -> None:
    window.spent -= max(0, window.left - events)
    window.left = min(events, window.left)


def close(being_profiled: FrameType | None = None) -> None:
    shorten(0)
    on_return.clear()
    if sys.getprofile() is _profile:
        sys.setprofile(None)
    on_close()
    variables.release(being_profiled)


def close_for_good() -> None:
    """Before the interpreter takes its modules apart."""
    window.spent = sys.maxsize
    close()


def pause() -> None:
    window.paused = True
    if window.left and sys.getprofile() is _profile:
        sys.setprofile(None)


def resume() -> None:
    window.paused = False
    if window.left and sys.getprofile() is None and threading.get_ident() == _main_thread:
        sys.setprofile(_profile)


def _user_function(frame: FrameType) -> None:
    code.CODE.run(code.note, frame, True)
    if frame.f_code.co_name == "forward":
        on_forward(frame)


def _handler_for(function: CodeType) -> Handler | None:
    if id(function) in on_call:
        return on_call[id(function)]
    if variables.keeps_its_snapshot(function):
        return close
    if places.user_file(function.co_filename):
        return _user_function
    if function.co_name == "forward":
        return on_forward
    if function.co_filename.endswith(os.path.join("_dynamo", "convert_frame.py")):
        return close  # the compiler would use up the whole budget
    return None


def _profile(frame: FrameType, event: str, argument: Any) -> None:
    try:
        window.left -= 1
        if event == "call":
            function = frame.f_code
            entry = _handlers.get(identity(function))
            if entry is None:
                entry = (_handler_for(function), function)
                if len(_handlers) < MAX_KEYS:
                    _handlers[identity(function)] = entry  # holding the code keeps its identity its own
            if entry[0] is not None:
                entry[0](frame)
        elif event == "return":
            if frame in on_return:
                on_return.pop(frame)(argument)
        elif (event, getattr(argument, "__name__", "")) in on_builtin:
            on_builtin[event, argument.__name__](frame, argument)
        if window.left <= 0 or not TORCH.on:
            window.left = 0
            close(frame)
    except Exception as error:
        sys.setprofile(None)
        window.left = 0
        TORCH.step_aside(f"looking at {frame.f_code.co_name} raised {error!r}")


def _after_fork() -> None:
    global _main_thread
    _main_thread = threading.get_ident()
    if window.left:
        close()


os.register_at_fork(after_in_child=_after_fork)
