"""Runs a step in a child process, so that a crash or a hang costs only that step."""

import ctypes
import json
import mmap
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

Item = TypeVar("Item")

# Waiting on a busy machine is no hang, so the clock on the wall gets more than the processor's.
_WALL_FACTOR = 4
_GRACE_SECONDS = 5
_ROOM_BYTES = 3 * 2**30


class OutOfTime(BaseException):
    """Not an `Exception`, so that the user's code does not catch it."""


on_limit: list[Callable[[], object]] = []
"""Called whenever a step runs out of time, or ends its process."""


def _tell_of_a_limit() -> None:
    for listener in on_limit:
        listener()


def _time_is_up(*_: object) -> NoReturn:
    # If the exception is swallowed, the next alarm ends the process.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, _GRACE_SECONDS)
    _tell_of_a_limit()
    raise OutOfTime


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in Python code; native code that never returns is ended by a signal soon after."""
    signal.signal(signal.SIGPROF, _time_is_up)
    signal.signal(signal.SIGALRM, _time_is_up)
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    timers = {
        signal.ITIMER_PROF: seconds,
        signal.ITIMER_REAL: seconds * _WALL_FACTOR,
        signal.ITIMER_VIRTUAL: seconds + _GRACE_SECONDS,
    }
    for timer, limit in timers.items():
        signal.setitimer(timer, limit)
    try:
        yield
    finally:
        for timer in timers:
            signal.setitimer(timer, 0)


def limit_memory() -> None:
    """A guess that runs away then gets a `MemoryError`, before the sandbox ends every target's work."""
    with suppress(OSError, ValueError):
        used = int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE
        resource.setrlimit(
            resource.RLIMIT_DATA, (used + _ROOM_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1])
        )


def isolated(step: Callable[[], object]) -> str:
    """Empty if the step ran to its end; else what happened, as in "It crashed the interpreter"."""
    sys.stdout.flush()
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            step()
            os.write(writer, b"done")
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(0)
    os.close(writer)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.set_blocking(reader, False)
    with os.fdopen(reader, "rb") as pipe:
        if pipe.read():
            return ""
    _tell_of_a_limit()
    if -code in (signal.SIGALRM, signal.SIGVTALRM):
        return "did not finish in time"
    if -code == signal.SIGKILL:
        return "was killed, most likely for the memory that it took"
    return f"crashed the interpreter ({signal.Signals(-code).name})" if code < 0 else "ended the interpreter"


def each_isolated(items: Sequence[Item], step: Callable[[Item], object]) -> Iterator[tuple[Item, str]]:
    """Runs the step on each item in a child process, and starts a new child if one dies.

    Yields each item that ended its child, with what happened.
    """
    finished = ctypes.c_int.from_buffer(mmap.mmap(-1, 4))

    def take_the_rest() -> None:
        for item in items[finished.value :]:
            step(item)
            finished.value += 1

    while finished.value < len(items) and (abnormal_end := isolated(take_the_rest)):
        yield items[finished.value], abnormal_end
        finished.value += 1


def report(results: Path, **record: Any) -> None:
    """Appends one JSON line to the results at once, so that it survives a crash."""
    with results.open("a", encoding="utf-8") as file:
        file.write(json.dumps(record) + "\n")
