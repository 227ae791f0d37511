"""Our end of one worker: sends it calls from any thread and hands each its answer."""

import contextlib
import itertools
import json
import os
import queue
import threading
import time
from pathlib import Path
from typing import Any

from runbox import sandbox
from runbox.errors import Cancelled, CannotFinish
from runbox.job import Job
from runbox.sandbox import limits
from runbox.venv import Environment
from runbox.warm.call import KEPT_BYTES, MAX_OUTPUT_BYTES, Call, Finished, join_output
from runbox.warm.cold import cold_args
from runbox.warm.config import WorkerConfig, entry_args, is_read_late

# JSON spends up to six characters on a byte.
_MAX_ANSWER_BYTES = 16 * KEPT_BYTES
_POLL_SECONDS = 0.05
_CANCEL_SECONDS = 1.0
# Importing torch from a cluster's network disk can take minutes.
_START_SECONDS = 600.0
# The worker holds each call to the memory limit, so its own is only a backstop.
_CALLS_AT_THE_LIMIT = 8


class Unavailable(Exception):
    """This worker cannot answer. `outdated` if a new one could, since only the installed packages changed."""

    def __init__(self, outdated: bool = False) -> None:
        self.outdated = outdated


class Worker:
    def __init__(self, config: WorkerConfig, environment: Environment, job: Job) -> None:
        self._memory = job.options.memory or limits.default_memory()
        spec = sandbox.Spec(
            argv=[str(environment.python), *entry_args("server")],
            cwd=config.writable,
            stdout=Path(os.devnull),
            readable=config.readable,
            writable=[config.writable],
            env=dict(config.env),
            memory=self._memory * _CALLS_AT_THE_LIMIT,
        )
        self._process = sandbox.start(environment.apply(spec), Job(config.options))
        self._numbers = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self._sending = threading.Lock()
        self._ended = threading.Event()
        threading.Thread(target=self._deliver_answers, name="warm worker", daemon=True).start()

    @property
    def alive(self) -> bool:
        return not self._ended.is_set()

    def run(self, call: Call, job: Job) -> Finished:
        number = next(self._numbers)
        seconds = call.timeout or job.options.timeout or limits.DEFAULT_TIMEOUT
        self._waiting[number] = queue.SimpleQueue()
        try:
            self._send(self._request(number, call, seconds))
            answer = self._await(number, seconds + _START_SECONDS, job)
        except (Cancelled, KeyboardInterrupt):
            self._cancel(number)
            raise
        finally:
            del self._waiting[number]
        return _finished(answer)

    def stop(self) -> None:
        self._ended.set()
        with contextlib.suppress(CannotFinish):
            self._process.stop()
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def _request(self, number: int, call: Call, seconds: float) -> dict[str, Any]:
        return {
            "id": number,
            "args": list(call.args),
            "cold_args": cold_args(call),
            "cwd": str(call.cwd),
            "packages": [str(folder) for folder in call.packages],
            "common": [str(file) for file in call.common],
            "preload": list(call.preload),
            "env": {name: value for name, value in call.env.items() if is_read_late(name)},
            "seconds": seconds,
            "memory_bytes": self._memory,
            "output_bytes": MAX_OUTPUT_BYTES,
            "kept_bytes": KEPT_BYTES,
        }

    def _send(self, request: dict[str, Any]) -> None:
        try:
            with self._sending:
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
                self._process.stdin.flush()
        except (OSError, ValueError):
            self._ended.set()

    def _await(self, number: int, seconds: float, job: Job) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        while self.alive and time.monotonic() < deadline:
            job.stop_if_cancelled()
            with contextlib.suppress(queue.Empty):
                return self._waiting[number].get(timeout=_POLL_SECONDS)
        self.stop()
        raise Unavailable

    def _cancel(self, number: int) -> None:
        """Return only when the call's processes are gone, even if that costs the worker."""
        self._send({"id": number, "cancel": True})
        with contextlib.suppress(Unavailable):
            self._await(number, _CANCEL_SECONDS, Job())

    def _deliver_answers(self) -> None:
        # The worker shares a sandbox with the code under test, so anything may come from it.
        garbled = (OSError, ValueError, TypeError, LookupError, RecursionError)
        with contextlib.suppress(*garbled), self._process.stdout as answers:
            while line := answers.readline(_MAX_ANSWER_BYTES):
                answer = json.loads(line)
                if waiting := self._waiting.get(answer["id"]):
                    waiting.put(answer)
        self._ended.set()


def _finished(answer: dict[str, Any]) -> Finished:
    if "declined" in answer:
        raise Unavailable(outdated=answer["declined"] == "outdated")
    try:
        output = join_output(str(answer["head"]), int(answer["left_out"]), str(answer["tail"]))
        stopped = answer["stopped"] if answer["stopped"] in ("time", "memory", "output") else None
        return Finished(int(answer["exit_code"]), float(answer["seconds"]), stopped, output)
    except (ValueError, TypeError, LookupError):
        raise Unavailable from None
