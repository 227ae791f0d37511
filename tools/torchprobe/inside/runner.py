"""`python -m torchprobe.inside.runner REQUEST`: runs suites under pytest, and looks into each failure."""

import contextlib
import json
import sys
from collections.abc import Generator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pytest
import torch
from _pytest.runner import runtestprotocol

from torchprobe.deduce.example import SIZES
from torchprobe.deduce.tracing import CluesOfATest, LineLog, blame
from torchprobe.inside import loading
from torchprobe.inside.isolation import OutOfTime, isolated, report, time_limit
from torchprobe.inside.loading import SourceJson
from torchprobe.schema import CaseResult

MAX_RESTARTS = 5
MAX_SHRUNK = 12
_UNUSED_PLUGINS = (
    "cacheprovider faulthandler junitxml logging terminal threadexception unraisableexception warnings"
)
PYTEST_OPTIONS = [
    *(f"-pno:{plugin}" for plugin in _UNUSED_PLUGINS.split()),
    *("--assert=plain", "--capture=no", "--noconftest", "--import-mode=importlib", "-c", "/dev/null"),
]


class Recorder:
    """A pytest plugin that reports how each test ends."""

    def __init__(self, request: Mapping[str, Any], source: SourceJson, done: set[str]) -> None:
        self.results = Path(request["results"])
        self.seconds, self.diagnose = request["seconds"], request["diagnose"]
        self.source, self.done = source, done
        self.owns = loading.ownership(source)
        self.raised: BaseException | None = None
        self.shrunk: set[str] = set()
        self.watcher: contextlib.AbstractContextManager[object] = contextlib.nullcontext()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        with self.watcher:
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        if call.excinfo:
            self.raised = call.excinfo.value
        return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            last_lines = [line for line in str(report.longrepr).splitlines() if line.startswith("E ")]
            self._report(
                CaseResult(
                    report.nodeid, "failed", "CollectionError", "\n".join(last_lines[-3:]).lstrip("E ")
                )
            )

    def pytest_runtest_protocol(self, item: pytest.Function, nextitem: pytest.Item | None) -> bool:
        if item.nodeid in self.done:
            return True
        report(self.results, file=self.source["file"], started=item.nodeid)
        # Only the tests that a model adds need proof that they reach the code, wherever in the project.
        log = LineLog(self.owns if item.cls is None else self.source["file"].__eq__)
        # Tracing is slow. The lines of our own tests are counted when they are drafted, and not again.
        tracing = log if self.diagnose or item.cls is None else contextlib.nullcontext()
        # pytest's own steps run none of the user's code unless there are fixtures.
        has_fixtures = not set(item.fixturenames) <= {"row"}
        self.watcher = contextlib.nullcontext() if has_fixtures else tracing
        with tracing if has_fixtures else contextlib.nullcontext():
            result = self._run(item, nextitem)
        self.watcher = contextlib.nullcontext()
        result.ran_source = item.cls is not None or bool(log.lines)
        result.lines = [line for file, line in log.lines if file == self.source["file"]]
        if result.outcome == "failed" and self.diagnose and result.error != "OutOfTime":
            self.watcher = clues = CluesOfATest(self.owns)
            self._run(item, nextitem)
            self.watcher, result.clues = contextlib.nullcontext(), clues.found
            result.smallest = self._shrink(item, nextitem, result)
        self._report(result)
        return True

    def _report(self, result: CaseResult) -> None:
        report(self.results, file=self.source["file"], result=asdict(result))

    def _run(self, item: pytest.Function, nextitem: pytest.Item | None) -> CaseResult:
        self.raised = None
        item.repr_failure = item._repr_failure_py = lambda *_, **__: ""  # type: ignore[method-assign, assignment]
        with time_limit(self.seconds):
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
        error: BaseException | None = self.raised
        if any(r.skipped for r in reports):
            return CaseResult(
                item.nodeid, "xfailed" if any(hasattr(r, "wasxfail") for r in reports) else "skipped"
            )
        if error is None:
            return CaseResult(item.nodeid, "passed")
        place, deliberate = blame(error, self.owns)
        own = place is None and isinstance(error, AssertionError | pytest.fail.Exception)
        message = (
            f"it did not finish in {self.seconds:g} seconds" if isinstance(error, OutOfTime) else str(error)
        )
        return CaseResult(
            item.nodeid, "failed", "" if own else type(error).__name__, message[:2000], place, deliberate
        )

    def _shrink(
        self, item: pytest.Function, nextitem: pytest.Item | None, result: CaseResult
    ) -> dict[str, int]:
        """Lower the default sizes of the class's inputs for as long as the test fails in the same way."""
        defaults: dict[str, Any] = getattr(getattr(item.cls, "example", None), "default_sizes", {})
        test = item.nodeid.split("[")[0]
        if not defaults or test in self.shrunk or len(self.shrunk) >= MAX_SHRUNK:
            return {}
        self.shrunk.add(test)
        original, sizes = dict(defaults), dict(defaults)
        for name in (name for name in sizes if name in SIZES):
            for smaller in (size for size in (1, 2, 3, 4) if size < sizes[name]):
                defaults.update({**sizes, name: smaller})
                if _gist(self._run(item, nextitem)) == _gist(result):
                    sizes[name] = smaller
                    break
        defaults.update(original)
        return {name: size for name, size in sizes.items() if name in SIZES}


def _gist(result: CaseResult) -> tuple[object, ...]:
    return result.outcome, result.error, result.place, "".join(filter(str.isalpha, result.message))[:40]


def _unfinished(results: Path, source: SourceJson) -> tuple[set[str], list[str]]:
    """The tests that were started, and those of them that never ended."""
    records = [json.loads(line) for line in results.read_text(encoding="utf-8").splitlines()]
    ours = [record for record in records if record["file"] == source["file"]]
    started = {record["started"] for record in ours if "started" in record}
    return started, sorted(started - {record["result"]["node"] for record in ours if "result" in record})


def run_suites(request: Mapping[str, Any], source: SourceJson) -> None:
    """A test that ends the interpreter is reported, and the rest run in a new one."""
    results, root = Path(request["results"]), request["root"]
    # Without confcutdir, pytest lists every folder above the suite, and Landlock does not let it.
    arguments = [*PYTEST_OPTIONS, f"--rootdir={root}", f"--confcutdir={root}", *source["suites"]]
    arguments += ["-k", request["only"]] * bool(request["only"])
    done: set[str] = set()
    for _ in range(MAX_RESTARTS):
        abnormal_end = isolated(partial(pytest.main, arguments, plugins=[Recorder(request, source, done)]))
        if not abnormal_end:
            return
        done, lost = _unfinished(results, source)
        for node in lost:
            report(
                results,
                file=source["file"],
                result=asdict(CaseResult(node, "failed", "Crash", f"it {abnormal_end}")),
            )


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    torch.set_num_threads(1)
    loading.for_each_source(request, partial(run_suites, request))


if __name__ == "__main__":
    main()
