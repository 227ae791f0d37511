"""Decides what became of a mutant from its tests' results, reading no more of them than it needs."""

from collections.abc import Callable, Iterable

import pytest

from .session import CaseOutcome

Results = Iterable[tuple[pytest.Item, CaseOutcome]]


def judge(results: Results, is_pinning: Callable[[pytest.Item], bool]) -> tuple[str, pytest.Item | None]:
    """The verdict and the test that decided it. The pinning tests must come last."""
    was_built = False
    for test, result in results:
        if result is CaseOutcome.TIMED_OUT:
            return "timed_out", test
        # A constructor that fails with some options and not with others is a mistake like any other.
        if result is CaseOutcome.FAILED_TO_BUILD and not was_built:
            return "unbuildable", test
        if result in (CaseOutcome.FAILED, CaseOutcome.FAILED_TO_BUILD):
            return "killed_by_pinning" if is_pinning(test) else "killed", test
        was_built = was_built or result is CaseOutcome.PASSED
    return "survived", None
