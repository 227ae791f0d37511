"""The tool `bash`, which runs a command in the sandbox."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from runbox.errors import Cancelled, InputError
from runbox.job import Job, Progress
from toolbelt import access, ledger
from toolbelt.tool import Context, Result, StoppedPartWay, tool

MAX_OUTPUT_BYTES = 16 * 2**20
_SHOWN_BYTES = 4096
_SECONDS_BETWEEN_LOOKS = 0.2


@tool("bash", subject="command")
def bash(context: Context, command: str, seconds: Annotated[int, "Time limit"] = 600) -> Result:
    """Run a command at the project's root, in a sandbox. Each call starts a new shell."""
    from runbox import sandbox, venv
    from runbox.sandbox.git import store_of_worktree
    from runbox.sandbox.limits import DEFAULT_TIMEOUT

    if "\0" in command:
        raise InputError("The command holds a NUL character. Remove it.")
    places = (context.project, *(context.roots or ()))
    may_edit = context.session.may_edit
    folders = tuple(place for place in places if place.is_dir()) if may_edit else ()
    time_limit = min(max(seconds, 1), context.job.options.timeout or DEFAULT_TIMEOUT)
    environment = venv.last_used(_home_of_the_code(context), context.job)
    with tempfile.TemporaryDirectory(prefix="orchestrate-") as scratch:
        spec = sandbox.Spec(
            argv=("bash", "-c", command),
            cwd=context.project,
            stdout=Path(scratch, "output"),
            readable=(*(place for place in places if place.exists()), *store_of_worktree(context.project)),
            writable=folders,
            protected=(access.agent_folder(context.project), *access.protected_paths(context.project)),
            protected_names=access.PROTECTED_NAMES,
            timeout=time_limit,
            max_output=MAX_OUTPUT_BYTES,
        )
        spec.stdout.touch()
        try:
            with ledger.watching(folders, context.model, time_limit), _shown_live(spec.stdout, context.job):
                outcome = sandbox.run(environment.apply(spec), context.job)
        except Cancelled:
            raise StoppedPartWay(_printed(spec.stdout, MAX_OUTPUT_BYTES)) from None
        output = _printed(spec.stdout, MAX_OUTPUT_BYTES)
    if outcome.ok:
        return Result(output or "Done, with no output.")
    notes = [outcome.reason or f"Exit code {outcome.exit_code}."]
    if not may_edit:
        notes.append("The project is read-only here, since this agent may not edit.")
    return Result("\n".join([" ".join(notes), output]).rstrip(), exit_code=1)


def _home_of_the_code(context: Context) -> Path:
    """The folder whose Python the shell gets: the agent's workspace if it has one, or else the project."""
    if name := context.session.inputs.get("workspace"):
        from toolbelt.paper_session import locate

        with suppress(InputError):
            return locate(context, str(name))
    return context.project


def _printed(log: Path, last_bytes: int) -> str:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - last_bytes))
        return file.read(last_bytes).decode(errors="replace").rstrip()


@contextmanager
def _shown_live(log: Path, job: Job) -> Iterator[None]:
    ended = threading.Event()

    def follow() -> None:
        shown, is_last_look = "", False
        while not is_last_look:
            is_last_look = ended.wait(_SECONDS_BETWEEN_LOOKS)
            if (output := _printed(log, _SHOWN_BYTES)) and output != shown:
                shown = output
                job.on_progress(Progress(output.splitlines()[-1], output=output))

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join()
