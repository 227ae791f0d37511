"""Tries one mutant as if it had been saved to disk: imported from the start, with the tests in order."""

import ast
import contextlib
import os
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType

import pytest

from .reach import Tracer
from .request import Edit, TrialRequest
from .session import CaseOutcome, Session
from .swap import locate
from .verdict import Results, judge


def try_fresh(request: TrialRequest) -> None:
    [edit] = request.edits
    mutated = request.mutated_source(edit)
    tracer = Tracer([edit.file])

    def fails_to_import(session: Session) -> bool:
        return not session.has_collected or not set(session.collection_errors) <= set(request.known_errors)

    def work(session: Session) -> None:
        if fails_to_import(session):
            return
        tests = [test for test in session.tests if test.nodeid in request.usual_seconds]
        tracer.start()
        with contextlib.closing(session.run(sorted(tests, key=session.is_pinning))) as results:
            verdict, deciding_test = judge(
                _without_bystanders(results, tracer, edit, mutated), session.is_pinning
            )
        request.log(
            "judged", number=edit.number, verdict=verdict, test=deciding_test and deciding_test.nodeid
        )

    session = Session(request, work)
    _serve(edit, mutated)
    session.start(tracer)
    if fails_to_import(session):
        request.log("judged", number=edit.number, verdict="unbuildable")


def _without_bystanders(
    results: Results, tracer: Tracer, edit: Edit, mutated: str
) -> Iterator[tuple[pytest.Item, CaseOutcome]]:
    """A test that passes without running the changed line does not show that the mutant can be built."""
    place = locate(ast.parse(mutated), edit.line)
    for test, result in results:
        reached = tracer.take(test)
        if (
            result is not CaseOutcome.PASSED
            or place is None
            or any((edit.file, line) in reached for line in place.lines)
        ):
            yield test, result


def _serve(edit: Edit, mutated: str) -> None:
    """Give the mutant to whatever imports that file, under any name."""
    usual_code = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        if os.path.realpath(self.path) == edit.file:
            return compile(mutated, self.path, "exec", dont_inherit=True)
        return usual_code(self, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
