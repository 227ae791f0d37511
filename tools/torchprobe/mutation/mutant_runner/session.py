"""A pytest session in which we choose the tests, their order and how often they run."""

import enum
import itertools
import os
import random
import signal
import sys
import time
import traceback
import unittest
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from types import TracebackType
from typing import Any

import pytest

from .plain import plain_calls
from .request import TrialRequest

# A test may take this many times its usual time, plus the spare seconds, before it counts as hung.
_SLOWDOWN = 10
_SPARE_CPU_SECONDS = 2.0
_SPARE_SECONDS = 30.0

# Each with the fixtures that need it.
_REPORTING_PLUGINS: dict[str, set[str]] = {
    "terminalreporter": set(),
    "logging-plugin": {"caplog"},
    "capturemanager": {"capsys", "capsysbinary", "capteesys", "capfd", "capfdbinary"},
}


class CaseOutcome(enum.Enum):
    PASSED = enum.auto()
    FAILED = enum.auto()
    FAILED_TO_BUILD = enum.auto()
    """A constructor of the code under test raised."""
    SKIPPED = enum.auto()
    TIMED_OUT = enum.auto()


class _OutOfTime(BaseException):
    pass


class Session:
    """Collects the suite, and then calls `work` in place of pytest's own loop."""

    def __init__(self, request: TrialRequest, work: Callable[["Session"], None]) -> None:
        self.tests: list[pytest.Item] = []
        self.collection_errors: list[str] = []
        self.has_collected = False
        self._request = request
        self._work = work
        self._plain: dict[pytest.Item, Callable[[], object]] = {}
        self.last_result = CaseOutcome.PASSED

    def start(self, *plugins: object) -> int:
        ours = ["--assert=plain", "--capture=no", "--continue-on-collection-errors", "--maxfail=0"]
        return pytest.main(
            [*self._request.pytest_args, *ours, *self._request.suite], plugins=[self, *plugins]
        )

    def is_pinning(self, test: pytest.Item) -> bool:
        return test.name.startswith(self._request.pinning_prefix)

    def run(self, tests: Sequence[pytest.Item]) -> Generator[tuple[pytest.Item, CaseOutcome], None, None]:
        """Run each test when its result is asked for. Close the generator to take the fixtures down."""
        others = [test for test in tests if test not in self._plain]
        following = dict(itertools.pairwise(others))
        try:
            for test in tests:
                yield test, self._run_one(test, following.get(test))
        finally:
            if others:
                _take_down(tests[0].session)

    def _run_one(self, test: pytest.Item, following: pytest.Item | None) -> CaseOutcome:
        self.last_result = CaseOutcome.PASSED
        _seed()
        if (usual := self._request.usual_seconds.get(test.nodeid)) is not None:
            # CPU time, so that a busy machine changes no verdict. The alarm ends the process, and
            # is for tests that sleep or are stuck in compiled code.
            signal.signal(signal.SIGPROF, self._interrupt)
            signal.setitimer(signal.ITIMER_PROF, _SLOWDOWN * usual + _SPARE_CPU_SECONDS)
            signal.setitimer(signal.ITIMER_REAL, _SLOWDOWN * usual + _SPARE_SECONDS)
        try:
            if test in self._plain:
                self._call(self._plain[test])
            else:
                test.ihook.pytest_runtest_protocol(item=test, nextitem=following)
        except _OutOfTime:
            pass
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
        return self.last_result

    def _call(self, test: Callable[[], object]) -> None:
        try:
            with warnings.catch_warnings(record=True):
                test()
        except (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest):
            self.last_result = CaseOutcome.SKIPPED
        except (Exception, SystemExit, pytest.fail.Exception) as error:
            if self.last_result is not CaseOutcome.TIMED_OUT:
                self.last_result = self._failure(error.__traceback__)

    def _failure(self, trace: TracebackType | None) -> CaseOutcome:
        codes = [frame.f_code for frame, _ in traceback.walk_tb(trace)]
        files = [os.path.realpath(code.co_filename) for code in codes if code.co_name == "__init__"]
        return (
            CaseOutcome.FAILED_TO_BUILD
            if any(file in self._request.sources for file in files)
            else CaseOutcome.FAILED
        )

    def timed(self, tests: Sequence[pytest.Item]) -> Iterator[tuple[pytest.Item, CaseOutcome, float]]:
        started = time.perf_counter()
        for test, result in self.run(tests):
            yield test, result, time.perf_counter() - started
            started = time.perf_counter()

    def _interrupt(self, *_: object) -> None:
        self.last_result = CaseOutcome.TIMED_OUT
        raise _OutOfTime

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        # pytest-cov would replace our tracer.
        early_config.known_args_namespace.cov_source = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        # pytest-xdist would collect in other processes, and --pdb would wait for a person.
        vars(config.option).update(numprocesses=0, dist="no", usepdb=False, cov_source=[])
        yield

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.collection_errors.append(f"{report.nodeid}: {report.longreprtext.strip().splitlines()[-1]}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.has_collected = True
        _stop_reporting(session)
        self.tests = [test for test in session.items if not self._is_deselected(test.nodeid)]
        for test in self.tests:
            # Describing a failure takes pytest longer than running most tests.
            vars(test).update(repr_failure=_no_description, _repr_failure_py=_no_description)
        self._plain = plain_calls(session.config, self.tests)
        self._work(self)
        return True

    def _is_deselected(self, name: str) -> bool:
        return any(
            name == left or name.startswith((f"{left}::", f"{left}[")) for left in self._request.deselect
        )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and self.last_result in (CaseOutcome.PASSED, CaseOutcome.SKIPPED):
            self.last_result = CaseOutcome.FAILED
        elif report.skipped and self.last_result is CaseOutcome.PASSED:
            self.last_result = CaseOutcome.SKIPPED

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if self.last_result is CaseOutcome.FAILED and call.excinfo is not None:
            self.last_result = self._failure(call.excinfo.tb)


def _stop_reporting(session: pytest.Session) -> None:
    """Nobody reads this session's output, and making it takes most of a small test's time."""
    used = {name for test in session.items for name in getattr(test, "fixturenames", ())}
    for name, fixtures in _REPORTING_PLUGINS.items():
        if not used & fixtures and (plugin := session.config.pluginmanager.get_plugin(name)):
            session.config.pluginmanager.unregister(plugin)
    # Each `torch.manual_seed` formats the whole stack once for every kind of accelerator.
    sys.tracebacklimit = 0


def _no_description(*_: object, **__: object) -> str:
    return "failed"


def _take_down(session: pytest.Session) -> None:
    """Pytest keeps the fixtures that the next test would have used. They were built from the last mutant."""
    try:
        session._setupstate.teardown_exact(None)
    except (Exception, pytest.fail.Exception):
        traceback.print_exc()


def _seed() -> None:
    """A test that draws without a seed sees the same numbers with a mutant as without."""
    random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(0)
