"""Tries many mutants in one pytest session, forked once for each core."""

import ast
import contextlib
import gc
import os
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator

import pytest

from .reach import Reach, Tracer, run_baseline
from .request import Edit, TrialRequest
from .session import CaseOutcome, Session
from .swap import CannotSwap, EditLocation, LiveFunctions, locate
from .verdict import judge

# A fork pays for itself once it has about this much to do.
_SECONDS_PER_FORK = 0.3
_TICKET_BYTES = 4


def try_quickly(request: TrialRequest) -> int:
    tracer = Tracer(request.sources)

    def work(session: Session) -> None:
        reach = run_baseline(session, tracer, request)
        if reach.passing:
            _share_out(_TrialProcess(request, session, reach), request, reach)

    tracer.start()
    return Session(request, work).start(tracer)


def _share_out(process: "_TrialProcess", request: TrialRequest, reach: Reach) -> None:
    most_work = len(request.edits) * sum(reach.seconds.values())
    processes = (
        min(request.cores, len(request.edits), 1 + int(most_work / _SECONDS_PER_FORK)) if _can_fork() else 1
    )
    deadline = time.monotonic() + request.seconds
    gc.freeze()
    # The forks share this file's position, so each ticket is read by one of them.
    with tempfile.TemporaryFile(buffering=0) as tickets:
        tickets.write(b"".join(index.to_bytes(_TICKET_BYTES, "big") for index in range(len(request.edits))))
        tickets.seek(0)

        def edits() -> Iterator[Edit]:
            while time.monotonic() < deadline and (ticket := tickets.read(_TICKET_BYTES)):
                yield request.edits[int.from_bytes(ticket, "big")]

        forks = [_fork(process, edits()) for _ in range(processes - 1)]
        process.work_through(edits())
        for pid in forks:
            os.waitpid(pid, 0)


def _can_fork() -> bool:
    torch = sys.modules.get("torch")
    return sys.platform == "linux" and (torch is None or not torch.cuda.is_initialized())


def _fork(process: "_TrialProcess", edits: Iterator[Edit]) -> int:
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    try:
        # A test that set the number of threads may have left a pool that the fork does not have.
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        process.work_through(edits)
    except BaseException:
        traceback.print_exc()
    os._exit(0)


class _TrialProcess:
    """Tries mutants one after another. A mutant that it leaves without a verdict gets a new process later."""

    def __init__(self, request: TrialRequest, session: Session, reach: Reach) -> None:
        self._request = request
        self._session = session
        self._reach = reach
        self._functions = LiveFunctions(request.sources)
        self._modules = {file: ast.parse(source) for file, source in request.sources.items()}
        self._kills: Counter[tuple[pytest.Item, object]] = Counter()
        self._tries: Counter[tuple[pytest.Item, object]] = Counter()

    def work_through(self, edits: Iterator[Edit]) -> None:
        for edit in edits:
            place = locate(self._modules[edit.file], edit.line)
            if place is None or any(
                (edit.file, line) in self._reach.at_import for line in place.whole_function
            ):
                self._start(edit, self._reach.passing)
                continue
            reaching = set().union(*(self._reach.tests_at.get((edit.file, line), ()) for line in place.lines))
            tests = [test for test in self._reach.passing if test in reaching]
            if edit.file in self._reach.reloaded or any(
                (edit.file, line) in self._reach.unsteady for line in place.lines
            ):
                self._start(edit, self._reach.passing)
                continue
            self._start(edit, tests)
            if not self._try(edit, place, tests):
                return

    def _start(self, edit: Edit, tests: list[pytest.Item]) -> None:
        self._request.log("started", number=edit.number, files=sorted({str(test.path) for test in tests}))

    def _try(self, edit: Edit, place: EditLocation, tests: list[pytest.Item]) -> bool:
        """False if this process can no longer be trusted."""
        if not tests:
            self._request.log("judged", number=edit.number, verdict="not_reached")
            return True
        source, mutated = self._request.sources[edit.file], self._request.mutated_source(edit)
        try:
            with self._functions.swapped(edit, place, source, mutated):
                verdict, deciding_test = self._judge(edit, place, tests)
        except CannotSwap:
            return True
        except SyntaxError:
            verdict, deciding_test = "unbuildable", None
        # The failure is this mutant's doing only if the test passes again without it.
        if deciding_test is not None and [result for _, result in self._session.run([deciding_test])] != [
            CaseOutcome.PASSED
        ]:
            return False
        self._request.log(
            "judged", number=edit.number, verdict=verdict, test=deciding_test and deciding_test.nodeid
        )
        return True

    def _judge(
        self, edit: Edit, place: EditLocation, tests: list[pytest.Item]
    ) -> tuple[str, pytest.Item | None]:
        scopes = (place.function, (edit.file, edit.line))
        ordered = sorted(
            tests, key=lambda test: (self._session.is_pinning(test), -self._kills_per_second(test, scopes))
        )
        verdict, deciding_test = self._verdict_of(ordered)
        if self._session.last_result is CaseOutcome.FAILED_TO_BUILD and deciding_test is not None:
            # Whether it can be built is for the suite's first test to say, in whatever order we ran them.
            return self._verdict_of(
                list(dict.fromkeys([min(tests, key=self._session.is_pinning), deciding_test]))
            )
        if deciding_test is not None:
            for scope in scopes:
                self._tries.update((test, scope) for test in ordered[: ordered.index(deciding_test) + 1])
                self._kills[deciding_test, scope] += 1
        return verdict, deciding_test

    def _verdict_of(self, tests: list[pytest.Item]) -> tuple[str, pytest.Item | None]:
        with contextlib.closing(self._session.run(tests)) as results:
            return judge(results, self._session.is_pinning)

    def _kills_per_second(self, test: pytest.Item, scopes: tuple[object, ...]) -> float:
        """Kills to expect for each second, going by how the test did in this function and on this line."""
        if self._request.in_order:
            return 0
        chance = 0.1
        for scope in scopes:
            chance = (self._kills[test, scope] + chance) / (self._tries[test, scope] + 1)
        return chance / self._reach.seconds[test]
