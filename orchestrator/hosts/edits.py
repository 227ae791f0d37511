"""Records in the ledger the files that change during a job in a host, as edits by the host's model.

We never see a host's edit tools, so this is the nearest that we can come. Changes from before the job count
as the user's.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolbelt import ledger
from toolbelt.snapshot import Snapshot

JOB_ENDS_AFTER_SECONDS = 30 * 60


class HostEdits:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._lock = threading.Lock()
        self._running: list[bool] = []
        """For each call, whether the host's model may be at work beside it."""
        self._snapshot: Snapshot | None = None
        self._taken = 0.0
        self._written_by_us: set[Path] = set()
        sys.addaudithook(self._note_own_write)

    @contextmanager
    def around_call(self, model: str, starts_job: bool, resume: bool, may_go_on: bool) -> Iterator[None]:
        """A call's own changes are not the model's. `resume` watches again after it."""
        is_watched = resume and may_go_on
        with self._lock:
            is_stale = time.time() - self._taken > JOB_ENDS_AFTER_SECONDS
            if any(self._running) or not (starts_job or is_stale):
                self._record(model)
            self._running.append(is_watched)
            self._watch(any(self._running))
        try:
            yield
        finally:
            with self._lock:
                self._record(model)
                self._running.remove(is_watched)
                self._watch(any(self._running) or (resume and not self._running))

    def _watch(self, is_wanted: bool) -> None:
        self._written_by_us.clear()
        self._snapshot, self._taken = Snapshot.of([self._project]) if is_wanted else None, time.time()

    def _record(self, model: str) -> None:
        if snapshot := self._snapshot:
            changed = snapshot.changed()
            ours = {path.resolve() for path in list(self._written_by_us)}
            theirs = [path for path in changed if ours.isdisjoint((path, *path.parents))]
            ledger.record_changes(snapshot, model, theirs)

    def _note_own_write(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Sandboxed code never writes the project, so all of a call's changes pass through here."""
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            names = arguments[:1]
        elif event in ("os.rename", "os.remove", "shutil.rmtree"):
            names = arguments[:2]
        else:
            return
        if any(self._running):
            # A relative name starts at some open folder, as when a run's copy is removed.
            paths = (Path(name) for name in names if isinstance(name, str | Path))
            self._written_by_us.update(path for path in paths if path.is_absolute())
