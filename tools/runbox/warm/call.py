"""What is asked of a warm worker, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

KEPT_BYTES = 2**17
"""How much of the start of the output is kept, and how much of its end."""
MAX_OUTPUT_BYTES = 2**30


@dataclass(frozen=True)
class Call:
    """One run of `python SCRIPT ARGS` or `python -m MODULE ARGS` in the sandbox.

    It can write only its temporary folder and those from `scratch()`, so no worker can change a user's file.
    """

    args: Sequence[str]
    """What follows `python` on the command line."""
    cwd: Path
    readable: Sequence[Path] = ()
    """Name folders: a file that is granted alone needs a new worker whenever an editor replaces it."""
    packages: Sequence[Path] = ()
    """Folders of packages to make importable without their neighbours, which could hide the user's torch."""
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    """Seconds, not counting the worker's start. None takes the job's limit."""
    common: Sequence[Path] = ()
    """Large Python files that many calls import. The worker compiles each text once, and runs none."""
    preload: Sequence[str] = ()
    """Modules of `packages`, which the worker imports once for all calls. Never a user's."""


@dataclass(frozen=True)
class Finished:
    exit_code: int
    """128 + N if signal N ended it."""
    seconds: float
    stopped: Literal["time", "memory", "output"] | None
    output: str
    """Standard output and error together. The middle of a long one is left out."""


def join_output(head: str, left_out: int, tail: str) -> str:
    return f"{head}\n[{left_out:,} bytes left out]\n{tail}" if left_out else head + tail
