"""What is to be graded, the verdict on one mutant, and the grade of a suite."""

import enum
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchprobe.cache import Cache
from torchprobe.mutation.mutants import Mutant

PINNING_PREFIX = "test_pinned"
"""How the name of a test begins if all it does is hold today's values."""


@dataclass(frozen=True)
class GradingTask:
    sources: Mapping[Path, Collection[str] | None]
    """Each file to mutate, with the top-level names to keep to, or None for all of it."""
    suite: Sequence[Path]
    cwd: Path
    readable: Sequence[Path]
    env: Mapping[str, str] = field(default_factory=dict)
    pytest_args: Sequence[str] = ()
    deselect: Sequence[str] = ()
    """Node ids not to run. Tests that fail or are skipped on the original code are left out anyway."""
    in_order: bool = False
    """Whether to keep to the suite's order, so that the same test decides a mutant on every run."""
    reads: Mapping[Path, Collection[Path]] = field(default_factory=dict)
    """The files that each file of the suite imports or opens, as far as that is known."""
    cache: Cache | None = None


def isolated_pytest_args(folder: Path) -> tuple[str, ...]:
    """The options that run a suite in that folder without the user's pytest settings."""
    # Without the last, pytest lists every folder above the suite, and Landlock does not let it.
    return "--noconftest", "-c", "/dev/null", f"--rootdir={folder}", f"--confcutdir={folder}"


class MutantVerdict(enum.StrEnum):
    KILLED = enum.auto()
    KILLED_BY_PINNING = enum.auto()
    SURVIVED = enum.auto()
    NOT_REACHED = enum.auto()
    TIMED_OUT = enum.auto()
    """Or it ran out of memory. Part of the total, but no kill."""
    UNBUILDABLE = enum.auto()
    """It does not import, or its constructor raises in the first test. No part of the total."""

    @property
    def is_kill(self) -> bool:
        return self in (MutantVerdict.KILLED, MutantVerdict.KILLED_BY_PINNING)


@dataclass(frozen=True)
class Grade:
    verdicts: Mapping[Mutant, MutantVerdict]
    found: int
    """How many mutants there are. More than have verdicts if a sample was tried."""
    tests: int = 0
    """How many tests pass on the original code, and so took part. Verdicts from the cache add none."""
    notes: Sequence[str] = ()
    deciding_tests: Mapping[Mutant, str] = field(default_factory=dict)
    """The node id of the test that failed or hung on a mutant."""

    def count(self, verdict: MutantVerdict) -> int:
        return list(self.verdicts.values()).count(verdict)

    @property
    def killed(self) -> int:
        return sum(verdict.is_kill for verdict in self.verdicts.values())

    @property
    def killed_without_pinning(self) -> int:
        return self.count(MutantVerdict.KILLED)

    @property
    def timed_out(self) -> int:
        return self.count(MutantVerdict.TIMED_OUT)

    @property
    def unbuildable(self) -> int:
        return self.count(MutantVerdict.UNBUILDABLE)

    @property
    def total(self) -> int:
        return len(self.verdicts) - self.unbuildable

    @property
    def survivors(self) -> list[Mutant]:
        alive = (MutantVerdict.SURVIVED, MutantVerdict.NOT_REACHED)
        survivors = [mutant for mutant, verdict in self.verdicts.items() if verdict in alive]
        return sorted(survivors, key=lambda mutant: (mutant.file, mutant.start, mutant.replacement))

    def summary(self) -> str:
        """The score in a sentence or two of plain text, then the notes."""
        sentences = ["No mutant was tried."] if not self.verdicts else [self._score()]
        if unreached := self.count(MutantVerdict.NOT_REACHED):
            sentences.append(f"No test runs the lines of {unreached} of the {len(self.survivors)} left.")
        if self.timed_out:
            sentences.append(f"{self.timed_out} ran out of time or memory, which is no kill.")
        if self.unbuildable:
            sentences.append(f"{self.unbuildable} more could not be built.")
        if 0 < len(self.verdicts) < self.found:
            sentences.append(
                f"This is a random sample of {len(self.verdicts):,} of the {self.found:,} mutants."
            )
        return " ".join([*sentences, *self.notes])

    def _score(self) -> str:
        score = f"Killed {self.killed} of {self.total} mutants ({self._percent(self.killed)})"
        if self.killed == self.killed_without_pinning:
            return f"{score}."
        strict = self.killed_without_pinning
        return f"{score}, or {strict} ({self._percent(strict)}) without the pinning tests."

    def _percent(self, count: int) -> str:
        # Rounded down, so that 100% means all.
        return f"{100 * count // max(self.total, 1)}%"

    def to_json(self) -> dict[str, Any]:
        return {
            "killed": self.killed,
            "total": self.total,
            "killed_without_pinning": self.killed_without_pinning,
            "timed_out": self.timed_out,
            "unbuildable": self.unbuildable,
            "not_tried": self.found - len(self.verdicts),
            "survivors": [self._survivor_json(mutant) for mutant in self.survivors],
            "notes": list(self.notes),
        }

    def _survivor_json(self, mutant: Mutant) -> dict[str, Any]:
        return {
            "target": mutant.target,
            "file": str(mutant.file),
            "line": mutant.line,
            "operator": mutant.operator,
            "reached": self.verdicts[mutant] is MutantVerdict.SURVIVED,
            "diff": mutant.diff,
        }
