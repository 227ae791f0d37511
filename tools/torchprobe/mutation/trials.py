"""Sends mutants to the runner in the sandbox, and turns how it ended into verdicts."""

import json
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torchprobe
from runbox import warm
from runbox.files import write_file
from runbox.job import Job
from runbox.venv import Environment
from torchprobe.mutation.grades import PINNING_PREFIX, GradingTask, MutantVerdict
from torchprobe.mutation.log import Baseline, Log, read_log
from torchprobe.mutation.mutants import Mutant
from torchprobe.schema import contracts_beside

_RUNNER = Path(__file__).parent / "mutant_runner"
# With torchprobe itself listed, these calls get the worker that test-architect has already started.
_PACKAGES = (Path(torchprobe.__file__).parent, _RUNNER)
_BASELINE_SECONDS = 900.0
_FRESH_SPARE_SECONDS = 60.0
_SECONDS_BETWEEN_REPORTS = 0.25
_LIMIT_NAMES = {"time": "ran out of time", "memory": "ran out of memory", "output": "printed too much"}


class Trials:
    """Tries mutants until each has a verdict or the time is up."""

    def __init__(
        self, task: GradingTask, environment: Environment, job: Job, seconds: float, cores: int
    ) -> None:
        self.verdicts: dict[Mutant, MutantVerdict] = {}
        self.deciding_tests: dict[Mutant, str] = {}
        self.baseline: Baseline | None = None
        self.unfinished_baseline: warm.Finished | None = None
        self._task = task
        self._environment = environment
        self._job = job
        self._calls_job = replace(job, cancel=threading.Event())
        self._seconds = seconds
        self._started = time.monotonic()
        self._total = 0
        self._cores = cores

    def run(self, mutants: Sequence[Mutant]) -> None:
        self._total = len(mutants)
        waiting = list(mutants)
        with self._threads() as pool:
            # A round ends early only if mutants have crashed or spoiled its processes.
            while waiting and self._seconds_left() > 0:
                log = self._quick_round(waiting, pool)
                taken = {
                    waiting[number]: files for number, files in log.started.items() if number < len(waiting)
                }
                if not taken:
                    return
                left = {mutant: files for mutant, files in taken.items() if mutant not in self.verdicts}
                self._wait_for([pool.submit(self._try_fresh, *pair) for pair in left.items()], lambda: 0)
                waiting = [mutant for mutant in waiting if mutant not in taken]

    def notes(self) -> Iterator[str]:
        """What was left out, and why."""
        if finished := self.unfinished_baseline:
            lines = finished.output.strip().splitlines()
            ending = _LIMIT_NAMES.get(finished.stopped or "", f"ended with exit code {finished.exit_code}")
            last_words = f" ({lines[-1].strip()[:200]})" if lines else ""
            advice = "Run pytest to see why."
            yield f"On the original code, the suite {ending} before its end{last_words}. {advice}"
        if (baseline := self.baseline) is None:
            return
        for error in baseline.collection_errors:
            yield f"Left out, since it cannot be collected: {error}."
        if baseline.failing:
            others = f" and {len(baseline.failing) - 1} more" if len(baseline.failing) > 1 else ""
            yield f"Left out, for failing on the original code: {baseline.failing[0]}{others}."
        if not baseline.usual_seconds:
            yield "No test passes on the original code."

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        pool = ThreadPoolExecutor(self._cores)
        try:
            yield pool
        finally:
            self._calls_job.cancel.set()
            pool.shutdown(cancel_futures=True)

    def _seconds_left(self) -> float:
        return self._seconds - (time.monotonic() - self._started)

    def _quick_round(self, mutants: list[Mutant], pool: ThreadPoolExecutor) -> Log:
        timeout = self._job.options.timeout or _BASELINE_SECONDS + self._seconds
        with warm.scratch() as folder:
            suite = list(map(str, self._task.suite))
            call = pool.submit(self._call, "quick", folder, self._request(mutants, suite, {}), timeout)
            self._wait_for([call], lambda: len(_log_in(folder).verdicts))
            log = _log_in(folder)
        self.baseline = self.baseline or log.baseline
        if self.baseline is None:
            self.unfinished_baseline = call.result()
        self._take_verdicts(log, mutants)
        return log

    def _take_verdicts(self, log: Log, mutants: list[Mutant]) -> None:
        for number, mutant in enumerate(mutants):
            if number in log.verdicts:
                self.verdicts[mutant] = log.verdicts[number]
            if number in log.deciding_tests:
                self.deciding_tests[mutant] = log.deciding_tests[number]

    def _try_fresh(self, mutant: Mutant, files: list[str]) -> None:
        # The slow way gets as much time again, so that the cut-off does not fall on one kind of mutant.
        if self.baseline is None or self._seconds_left() < -self._seconds:
            return
        usual = self.baseline.usual_seconds
        timeout = self._job.options.timeout or _FRESH_SPARE_SECONDS + 10 * sum(usual.values())
        with warm.scratch() as folder:
            finished = self._call("fresh", folder, self._request([mutant], files, usual), timeout)
            self._take_verdicts(_log_in(folder), [mutant])
        ran_out = finished.stopped is not None or finished.exit_code == 128 + signal.SIGALRM
        # Otherwise the mutant crashed the interpreter, and no suite stays green through that.
        self.verdicts.setdefault(mutant, MutantVerdict.TIMED_OUT if ran_out else MutantVerdict.KILLED)

    def _wait_for(self, calls: Sequence[Future[Any]], judged_meanwhile: Callable[[], int]) -> None:
        while wait(calls, _SECONDS_BETWEEN_REPORTS).not_done:
            self._job.progress("Trying mutants", len(self.verdicts) + judged_meanwhile(), self._total)
        for call in calls:
            call.result()

    def _request(self, mutants: list[Mutant], suite: list[str], usual: Mapping[str, float]) -> dict[str, Any]:
        return {
            "sources": {str(mutant.file): mutant.source for mutant in mutants},
            "edits": [_edit(number, mutant) for number, mutant in enumerate(mutants)],
            "suite": suite,
            "pytest_args": list(self._task.pytest_args),
            "deselect": list(self._task.deselect),
            "pinning_prefix": PINNING_PREFIX,
            "usual_seconds": usual,
            "known_errors": self.baseline.collection_errors if self.baseline else [],
            "in_order": self._task.in_order,
            "cores": self._cores,
            "seconds": self._seconds_left(),
        }

    def _call(self, mode: str, folder: Path, request: dict[str, Any], timeout: float) -> warm.Finished:
        write_file(folder / "request.json", json.dumps({**request, "log": str(folder / "log.jsonl")}))
        call = warm.Call(
            args=("-m", _RUNNER.name, mode, str(folder / "request.json")),
            cwd=self._task.cwd,
            readable=self._task.readable,
            packages=_PACKAGES,
            env=self._task.env,
            timeout=timeout,
            common=contracts_beside(self._task.suite),
        )
        return warm.run(call, self._environment, self._calls_job)


def _log_in(folder: Path) -> Log:
    return read_log(folder / "log.jsonl", folder.parent)


def _edit(number: int, mutant: Mutant) -> dict[str, Any]:
    return {
        "number": number,
        "file": str(mutant.file),
        "line": mutant.line,
        "start": mutant.start,
        "end": mutant.end,
        "replacement": mutant.replacement,
    }
