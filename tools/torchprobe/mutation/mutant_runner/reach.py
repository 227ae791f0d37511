"""Runs the suite on the original code, to learn which tests pass and which lines each of them reaches."""

import functools
import inspect
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import pytest

from .request import TrialRequest
from .session import CaseOutcome, Session

Line = tuple[str, int]
LOADED = 0
"""The line that stands for a file's top level being run."""

_real_path = functools.cache(os.path.realpath)


class Tracer:
    """Notes the lines that run inside the functions of some files. It is a pytest plugin too."""

    def __init__(self, files: Collection[str]) -> None:
        self._files = files
        self._ignored: set[str] = set()
        self._lines: set[Line] = set()
        self._of_fixtures: dict[str, set[Line]] = defaultdict(set)

    def start(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> None:
        sys.settrace(None)
        threading.settrace(None)

    def take(self, test: pytest.Item | None = None) -> set[Line]:
        """The lines since the last call, and those of the test's shared fixtures, whenever they ran."""
        lines, self._lines = self._lines, set()
        return lines.union(*(self._of_fixtures.get(name, ()) for name in getattr(test, "fixturenames", ())))

    def forget_fixtures(self) -> None:
        self._of_fixtures.clear()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        earlier = self.take()
        yield
        if fixturedef.scope != "function":
            self._of_fixtures[fixturedef.argname] |= self._lines
        self._lines |= earlier

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Callable[..., Any] | None:
        # This runs for every call in the process, so other files are turned away first.
        if frame.f_code.co_filename in self._ignored:
            return None
        file = _real_path(frame.f_code.co_filename)
        if file not in self._files:
            self._ignored.add(frame.f_code.co_filename)
            return None
        if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
            if frame.f_code.co_name == "<module>":
                self._lines.add((file, LOADED))
            return None

        def on_line(frame: FrameType, event: str, argument: object) -> Callable[..., Any]:
            self._lines.add((file, frame.f_lineno))
            return on_line

        return on_line


@dataclass
class Reach:
    at_import: set[Line]
    passing: list[pytest.Item] = field(default_factory=list)
    seconds: dict[pytest.Item, float] = field(default_factory=dict)
    tests_at: dict[Line, set[pytest.Item]] = field(default_factory=lambda: defaultdict(set))
    unsteady: set[Line] = field(default_factory=set)
    """Lines that a test reaches on one run and not on the next, as behind a cache. A swap could go unseen."""
    reloaded: set[str] = field(default_factory=set)


def run_baseline(session: Session, tracer: Tracer, request: TrialRequest) -> Reach:
    """Run the suite twice, the second time backwards. Only the tests that pass both times judge mutants."""
    reach = Reach(at_import=tracer.take())
    first: dict[pytest.Item, set[Line]] = {}
    results: dict[pytest.Item, CaseOutcome] = {}
    for test, result, seconds in session.timed(session.tests):
        first[test], results[test] = tracer.take(test), result
        if result is CaseOutcome.PASSED:
            request.usual_seconds[test.nodeid] = seconds
    tracer.forget_fixtures()
    passed_once = [test for test in reversed(session.tests) if results[test] is CaseOutcome.PASSED]
    for test, result, seconds in session.timed(passed_once):
        second, results[test] = tracer.take(test), result
        reach.seconds[test] = seconds
        reach.reloaded |= {file for file, line in second if line == LOADED}
        reach.unsteady |= first[test] ^ second
        for line in (first[test] | second) if result is CaseOutcome.PASSED else ():
            reach.tests_at[line].add(test)
    tracer.stop()
    reach.passing = [test for test in session.tests if results[test] is CaseOutcome.PASSED]
    request.log(
        "baseline",
        usual_seconds={test.nodeid: request.usual_seconds[test.nodeid] for test in reach.passing},
        failing=[
            test.nodeid
            for test, result in results.items()
            if result not in (CaseOutcome.PASSED, CaseOutcome.SKIPPED)
        ],
        collection_errors=session.collection_errors,
    )
    return reach
