"""`python -m torchprobe.inside.model_tests REQUEST`: runs test files with pytest's usual output."""

import json
import sys
import traceback
from collections.abc import Generator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import pytest
import torch

from torchprobe.deduce.tracing import LineLog, blame
from torchprobe.inside import loading
from torchprobe.inside.isolation import OutOfTime, isolated, report, time_limit

MAX_VALUE_CHARACTERS = 600
PYTEST_OPTIONS = ["-q", "--tb=short", "--color=no", "--capture=sys", "--import-mode=importlib"]
PYTEST_OPTIONS += ["-c", "/dev/null", "-p", "no:cacheprovider", "-p", "no:warnings", "-p", "no:faulthandler"]


class Recorder:
    """A pytest plugin that notes how each test ends, and which of the project's lines it runs."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        self.note, self.seconds = partial(report, Path(request["results"])), request["seconds"]
        owners = [loading.ownership(source) for source in request["code"]]
        self.owns = cache(lambda file: any(owns(file) for owns in owners))
        self.ended: dict[str, Any] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, Any]:
        with time_limit(self.seconds):
            return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            said = [line[1:].strip() for line in str(report.longrepr).splitlines() if line.startswith("E ")]
            self.note(node=report.nodeid, outcome="failed", error="CollectionError", message=" ".join(said))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self.note(node=item.nodeid, outcome="failed", error="Crash", message="it ended the interpreter")
        self.ended, self.log = {"outcome": "passed"}, LineLog(self.owns)
        result = yield
        self.note(node=item.nodeid, lines=list(self.log.lines), **self.ended)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        with time_limit(self.seconds), self.log:
            return (yield)

    pytest_runtest_setup = pytest_runtest_call

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        made = yield
        if made.skipped:
            self.ended = {"outcome": "xfailed" if hasattr(made, "wasxfail") else "skipped"}
        elif made.failed and self.ended["outcome"] == "passed":
            error = call.excinfo.value if call.excinfo else AssertionError(made.longreprtext)
            made.sections += _compared_values(error)
            place = blame(error, self.owns)[0]
            is_own = place is None and isinstance(error, AssertionError | pytest.fail.Exception)
            slow = f"it did not finish in {self.seconds:g} seconds"
            self.ended = {
                "outcome": "failed",
                "error": "" if is_own else type(error).__name__,
                "message": slow if isinstance(error, OutOfTime) else str(error)[:2000],
                "place": place,
            }
        return made

    def pytest_sessionfinish(self) -> None:
        files = [
            vars(module).get("__file__") for module in [*sys.modules.values()] if hasattr(module, "__dict__")
        ]
        self.note(imported=[file for file in files if isinstance(file, str) and self.owns(file)])


def _compared_values(error: BaseException) -> list[tuple[str, str]]:
    """The two values that `assert_close` compared. Its own message gives only their greatest difference."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    given = [frame.f_locals for frame in frames if frame.f_code is torch.testing.assert_close.__code__]
    return [
        (
            "Compared",
            "\n".join(f"{side}: {str(one[side])[:MAX_VALUE_CHARACTERS]}" for side in ("actual", "expected")),
        )
        for one in given
    ]


def main() -> None:
    """Each file gets an interpreter of its own, so that a crash in one leaves the others their results."""
    request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    torch.set_num_threads(1)
    sys.path[:0] = request["import_from"]
    folder = request["folder"]
    for file in request["files"]:
        arguments = [
            *PYTEST_OPTIONS,
            f"--rootdir={folder}",
            f"--confcutdir={folder}",
            *request["options"],
            file,
        ]
        if abnormal_end := isolated(partial(pytest.main, arguments, plugins=[Recorder(request)])):
            print(f"\n{Path(file).name} {abnormal_end}.")


if __name__ == "__main__":
    main()
