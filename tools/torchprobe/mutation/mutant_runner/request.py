"""What we were asked to do, and the log that we answer in."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Edit:
    number: int
    file: str
    line: int
    start: int
    end: int
    replacement: str


class TrialRequest:
    def __init__(self, path: Path) -> None:
        fields = json.loads(path.read_text(encoding="utf-8"))
        self.sources: dict[str, str] = fields["sources"]
        self.edits = [Edit(**edit) for edit in fields["edits"]]
        self.suite: list[str] = fields["suite"]
        self.pytest_args: list[str] = fields["pytest_args"]
        self.deselect: list[str] = fields["deselect"]
        self.pinning_prefix: str = fields["pinning_prefix"]
        self.usual_seconds: dict[str, float] = fields["usual_seconds"]
        self.known_errors: list[str] = fields["known_errors"]
        self.in_order: bool = fields["in_order"]
        self.cores: int = fields["cores"]
        self.seconds: float = fields["seconds"]
        self._log = os.open(fields["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def mutated_source(self, edit: Edit) -> str:
        source = self.sources[edit.file]
        return source[: edit.start] + edit.replacement + source[edit.end :]

    def log(self, event: str, **fields: Any) -> None:
        """One write for each line, so that lines from several processes do not mix."""
        os.write(self._log, json.dumps({"event": event, **fields}).encode() + b"\n")
