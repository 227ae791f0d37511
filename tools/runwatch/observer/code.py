"""Which of the user's classes and functions ran, and with what."""

from __future__ import annotations

import sys
import threading
from types import CodeType, FrameType
from typing import Any

from . import places, values, variables
from .log import emit
from .patching import Part

CODE = Part("the code that ran")
MAX_FUNCTIONS = 5000
_TAKES_ARGS, _TAKES_KWARGS = 0x4, 0x8

_seen: dict[tuple[str, int, str], bool] = {}
"""Whether each function's arguments were recorded too."""


def arguments(frame: FrameType) -> dict[str, Any]:
    """A call's arguments by name, however they were passed. Extra positional ones stand under `*`."""
    code, held = frame.f_code, variables.of(frame)
    count = code.co_argcount + code.co_kwonlyargcount
    found = {name: held[name] for name in code.co_varnames[:count] if name in held}
    if code.co_flags & _TAKES_ARGS:
        if held.get(code.co_varnames[count]):
            found["*"] = held[code.co_varnames[count]]
        count += 1
    if code.co_flags & _TAKES_KWARGS and isinstance(held.get(code.co_varnames[count]), dict):
        found.update(held[code.co_varnames[count]])
    return found


def first_argument(frame: FrameType) -> Any:
    code = frame.f_code
    return variables.of(frame).get(code.co_varnames[0]) if code.co_argcount else None


def _defining_class(subject: Any, code: CodeType) -> type | None:
    for kind in (subject if issubclass(type(subject), type) else type(subject)).__mro__:
        member = vars(kind).get(code.co_name)
        member = getattr(member, "__func__", None) or getattr(member, "fget", None) or member
        for _ in range(10):
            inner = getattr(member, "__code__", None)
            if inner and (inner.co_filename, inner.co_firstlineno) == (code.co_filename, code.co_firstlineno):
                return kind
            member = getattr(member, "__wrapped__", None)
    return None


def note(frame: FrameType, fresh: bool) -> None:
    """Record a function once. Only a `fresh` call still has its arguments as they were given."""
    code = frame.f_code
    key = (code.co_filename, code.co_firstlineno, code.co_name)
    known = _seen.get(key)
    if known or (known is not None and not fresh) or len(_seen) >= MAX_FUNCTIONS:
        return
    _seen[key] = fresh
    if not code.co_flags & variables.IS_FUNCTION or code.co_name.startswith("<"):
        return
    owner = _defining_class(first_argument(frame), code)
    if owner is None and code.co_name not in frame.f_globals:
        return  # a closure or a static method: its parent stands for it
    given = arguments(frame) if fresh else {}
    if owner is not None and given:
        given.pop(code.co_varnames[0], None)
    module = getattr(sys.modules.get("torch.nn"), "Module", ())
    needs: dict[str, str] = {}
    emit(
        "ran",
        name=code.co_name,
        owner=owner and owner.__name__,
        is_module=owner is not None and issubclass(owner, module),
        place={"file": places.user_file(code.co_filename), "line": code.co_firstlineno},
        owner_line=owner and _class_line(owner, code),
        arguments=values.expressions(given, needs) if fresh else None,
        shapes={name: list(value.shape) for name, value in given.items() if values.is_tensor(value)},
        needs=needs,
    )


def _class_line(owner: type, method: CodeType) -> int:
    import linecache

    lines = linecache.getlines(method.co_filename)[: method.co_firstlineno]
    heads = tuple(f"class {owner.__name__}{mark}" for mark in "(:[ ")
    found = [number for number, line in enumerate(lines, 1) if line.lstrip().startswith(heads)]
    return found[-1] if found else method.co_firstlineno


def trace_every_call() -> None:
    """From when the first of the user's code runs. Traced, pytest's own start would take twice as long."""
    main_thread, waiting = threading.get_ident(), True

    def start() -> None:
        nonlocal waiting
        waiting = False
        if sys.gettrace() is None:
            sys.settrace(_trace_calls)

    def start_at_users_code(event: str, arguments: tuple[Any, ...]) -> None:
        is_running_code = waiting and event == "exec" and threading.get_ident() == main_thread
        if is_running_code and CODE.run(places.user_file, getattr(arguments[0], "co_filename", "<")):
            start()

    _trace_calls.may_pause = True  # type: ignore[attr-defined]
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(start_at_users_code)
    else:
        start()


def _trace_calls(frame: FrameType, event: str, argument: object) -> None:
    if places.user_file(frame.f_code.co_filename):
        CODE.run(note, frame, True)
