"""Reads the runner's log. The code under test shares its sandbox, so any line may be wrong."""

import contextlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runbox.errors import InputError
from runbox.paths import inside
from runbox.text import read_text
from torchprobe.mutation.grades import MutantVerdict

_MAX_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Baseline:
    """How the suite did on the original code."""

    usual_seconds: dict[str, float]
    """For each test that passes."""
    failing: list[str]
    collection_errors: list[str]


@dataclass
class Log:
    baseline: Baseline | None = None
    started: dict[int, list[str]] = field(default_factory=dict)
    """For each mutant that was taken up, the test files that can notice it."""
    verdicts: dict[int, MutantVerdict] = field(default_factory=dict)
    deciding_tests: dict[int, str] = field(default_factory=dict)

    def add(self, entry: dict[str, Any]) -> None:
        if entry["event"] == "baseline":
            self.baseline = Baseline(
                {str(test): float(seconds) for test, seconds in dict(entry["usual_seconds"]).items()},
                list(map(str, entry["failing"])),
                list(map(str, entry["collection_errors"])),
            )
        elif entry["event"] == "started":
            self.started[int(entry["number"])] = list(map(str, entry["files"]))
        elif entry["event"] == "judged":
            self.verdicts[int(entry["number"])] = MutantVerdict(entry["verdict"])
            if entry.get("test"):
                self.deciding_tests[int(entry["number"])] = str(entry["test"])


def read_log(path: Path, root: Path) -> Log:
    log = Log()
    with contextlib.suppress(InputError):
        for line in read_text(inside(root, path), _MAX_BYTES).split("\n"):
            with contextlib.suppress(ValueError, TypeError, LookupError, OverflowError, RecursionError):
                log.add(json.loads(line))
    return log
