"""The worker: it reads requests as lines of JSON, forks for each, holds each to its limits and answers."""

import contextlib
import json
import os
import select
import shutil
import signal
import tempfile
import time
import warnings
from dataclasses import dataclass, field
from typing import Any

from ... import process_tree
from . import bytecode, fork, orphans, preload

_WATCH_SECONDS = 0.1


@dataclass
class _Running:
    request: dict[str, Any]
    pid: int
    pipe: int
    temporary: str
    started: float = field(default_factory=time.monotonic)
    pipe_is_open: bool = True
    stopped: str | None = None
    written: int = 0
    head: bytes = b""
    tail: bytes = b""

    def read(self) -> bool:
        """Take what is waiting in the pipe, keeping the first and the last of it. False at its end."""
        chunk = os.read(self.pipe, 2**16)
        kept = self.request["kept_bytes"]
        room = kept - len(self.head)
        self.written += len(chunk)
        self.head += chunk[:room]
        self.tail = (self.tail + chunk[room:])[-kept:]
        self.pipe_is_open = bool(chunk)
        return self.pipe_is_open

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        os.kill(self.pid, signal.SIGKILL)

    def answer(self, status: int) -> dict[str, Any]:
        code = os.waitstatus_to_exitcode(status)
        return {
            "id": self.request["id"],
            "exit_code": code if code >= 0 else 128 - code,
            "seconds": time.monotonic() - self.started,
            "stopped": self.stopped,
            "head": self.head.decode(errors="replace"),
            "tail": self.tail.decode(errors="replace"),
            "left_out": self.written - len(self.head) - len(self.tail),
        }


class _Server:
    def __init__(self) -> None:
        # Libraries print when imported, so the protocol moves off the standard descriptors.
        self._requests, self._answers = os.dup(0), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._child_ended, self._wake = os.pipe()
        self._unread = b""
        self._running: dict[int, _Running] = {}
        self._next_memory_check = 0.0
        self._stamp = preload.installation_stamp()

    def serve(self) -> None:
        preload.load()
        orphans.adopt()
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            while self._step():
                pass
        finally:
            orphans.end(spared=())

    def _step(self) -> bool:
        """Wait for something to happen and deal with it. False once our caller has gone."""
        pipes = {call.pipe: call for call in self._running.values() if call.pipe_is_open}
        patience = _WATCH_SECONDS if self._running else None
        ready, _, _ = select.select([self._requests, self._child_ended, *pipes], [], [], patience)
        for pipe in pipes.keys() & set(ready):
            pipes[pipe].read()
        if self._child_ended in ready:
            os.read(self._child_ended, 4096)
            self._answer_ended_calls()
        self._enforce_limits()
        return self._requests not in ready or self._take_requests()

    def _take_requests(self) -> bool:
        chunk = os.read(self._requests, 2**16)
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        for line in lines:
            request = json.loads(line)
            if request.get("cancel"):
                self._cancel(request["id"])
            elif not preload.can_fork():
                self._send({"id": request["id"], "declined": "cannot fork"})
            elif preload.installation_stamp() != self._stamp:
                self._send({"id": request["id"], "declined": "outdated"})
            else:
                self._start(request)
        return bool(chunk)

    def _cancel(self, number: int) -> None:
        for call in self._running.values():
            if call.request["id"] == number:
                call.stop("time")

    def _start(self, request: dict[str, Any]) -> None:
        bytecode.compile_ahead(request["common"])
        for module in request["preload"]:
            preload.load_ours(module, tuple(request["packages"]))
        reader, writer = os.pipe()
        temporary = tempfile.mkdtemp(prefix="")
        with warnings.catch_warnings():
            # Python warns of numpy's idle threads, which have fork handlers of their own.
            warnings.simplefilter("ignore", DeprecationWarning)
            pid = os.fork()
        if pid == 0:
            ours = [self._requests, self._answers, self._child_ended, self._wake, reader]
            for descriptor in ours + [call.pipe for call in self._running.values()]:
                os.close(descriptor)
            fork.become(request, writer, temporary)
        os.close(writer)
        self._running[pid] = _Running(request, pid, reader, temporary)

    def _enforce_limits(self) -> None:
        now = time.monotonic()
        for call in self._running.values():
            if now - call.started > call.request["seconds"]:
                call.stop("time")
            elif call.written > call.request["output_bytes"]:
                call.stop("output")
        if self._running and now >= self._next_memory_check:
            before = time.thread_time()
            self._enforce_memory_limits()
            self._next_memory_check = now + process_tree.pause_after(time.thread_time() - before)

    def _enforce_memory_limits(self) -> None:
        children = process_tree.children_by_parent()
        for call in self._running.values():
            pids = {call.pid, *process_tree.descendants(call.pid, children)}
            if process_tree.hold_more_than(pids, call.request["memory_bytes"]):
                call.stop("memory")

    def _answer_ended_calls(self) -> None:
        for call in list(self._running.values()):
            pid, status = os.waitpid(call.pid, os.WNOHANG)
            if pid == 0:
                continue
            del self._running[pid]
            orphans.end(spared=self._running)
            os.set_blocking(call.pipe, False)
            with contextlib.suppress(BlockingIOError):
                while call.read():
                    pass
            os.close(call.pipe)
            self._send(call.answer(status))
            with contextlib.suppress(RecursionError):  # what is left goes with the sandbox
                shutil.rmtree(call.temporary, ignore_errors=True)

    def _send(self, answer: dict[str, Any]) -> None:
        with os.fdopen(self._answers, "wb", closefd=False) as stream:
            stream.write(json.dumps(answer).encode() + b"\n")


def main() -> None:
    _Server().serve()
    os._exit(0)
