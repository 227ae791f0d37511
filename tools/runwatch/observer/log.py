"""Each process appends its events to a file of its own, one JSON object a line."""

from __future__ import annotations

import json
import os
import time
from itertools import count
from typing import Any

FORMAT = 1
MAX_BYTES = 64 * 2**20

serial = count(1).__next__
"""Numbers the optimizers, models, loaders and forward passes that events refer to."""
_as_json = json.JSONEncoder(default=str, skipkeys=True).encode


class _Log:
    def __init__(self) -> None:
        self.folder = os.environ["RUNWATCH_EVENTS"]
        self.start_anew()

    def start_anew(self) -> None:
        self.path = os.path.join(self.folder, f"{time.time_ns()}-{os.getpid()}.jsonl")
        self.descriptor = -1
        self.inode = -1
        self.written = 0

    def _is_open(self) -> bool:
        """A script may close every descriptor, and the number may then belong to a file of its own."""
        try:
            return os.fstat(self.descriptor).st_ino == self.inode
        except OSError:
            return False

    def write(self, events: list[dict[str, Any]]) -> None:
        if self.written > MAX_BYTES:
            return
        line = "\n".join(map(_as_json, events))
        self.written += len(line)
        if self.written > MAX_BYTES:
            line = json.dumps({"event": "fault", "part": "the rest", "why": "its events passed 64 MB"})
        if not self._is_open():
            self.descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
            self.inode = os.fstat(self.descriptor).st_ino
        os.write(self.descriptor, line.encode() + b"\n")


_log = _Log()
FOLDER = _log.folder
os.register_at_fork(after_in_child=_log.start_anew)


def emit(event: str, **fields: Any) -> None:
    _log.write([{"event": event, **fields}])


def emit_all(event: str, several: list[dict[str, Any]]) -> None:
    _log.write([{"event": event, **fields} for fields in several])
