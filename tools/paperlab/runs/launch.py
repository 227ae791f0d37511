"""How one command is started in its view, and the traces that this leaves of what the command did."""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paperlab.runs import view
from paperlab.runs.record import log_name
from runbox.sandbox import Spec
from runbox.venv import Environment

MAX_TRACE_BYTES = 64 * 2**20
NOTEBOOK_PACKAGES = ("nbclient", "ipykernel")
_NOTEBOOK_RUNNER = Path(__file__).parent / "inside" / "notebook.py"
_BARE_NOTEBOOK = re.compile(
    r"""(^|&&|;)(\s*(?:\w+=\S*\s+)*)(?=([^\s"']+\.ipynb|(["'])[^"']+\.ipynb\4)(\s|;|$))"""
)
# In `python train.py; echo done` the exit code would be echo's. A failed `rm` or `mkdir` may pass.
_STOP_AT_A_CRASH = "trap 'case $BASH_COMMAND in *python*|*.py*|*.sh*) exit;; esac' ERR; "
# Stands first on the PATH, and so sees each program end, whatever the script that started it does next.
# `python -c`, pip and the like are how scripts ask questions, and may fail.
_WITNESS = """#!/bin/sh
case "$1 $2" in -c*|-[!m]" -c"|"- "*|-V*|--version*|"-m pip") exec {program} "$@";; esac
echo "$$ started {name} $*" >>{trace}
{program} "$@"
code=$?
echo "$$ ended $code" >>{trace}
exit $code
"""


@dataclass(frozen=True)
class Program:
    """A Python program that a command started by name."""

    line: str
    exit_code: int | None = None  # None if it was cut off


@dataclass(frozen=True)
class WorkFolder:
    """The folder in which one command runs."""

    folder: Path

    @property
    def view(self) -> Path:
        return self.folder / "view"

    @property
    def record(self) -> Path:
        return self.folder / "record"

    @property
    def log(self) -> Path:
        return self.record / log_name(1)

    @property
    def traces(self) -> Path:
        return self.folder / "traces"

    @property
    def events(self) -> Path:
        return self.folder / "events"

    @property
    def _programs(self) -> Path:
        return self.folder / "bin"

    def spec(
        self, line: str, environment: Environment, readable: Sequence[Path], env: Mapping[str, str]
    ) -> Spec:
        line = _BARE_NOTEBOOK.sub(r"\1\2jupyter execute ", line)
        touch = f"read -r _ <{shlex.quote(str(self.traces / 'link'))}; "
        spec = Spec(
            argv=("bash", "-o", "pipefail", "-c", touch + _STOP_AT_A_CRASH + line),
            cwd=self.view,
            stdout=self.log,
            writable=(self.view, self.traces),
            readable=(*readable, self._programs, _NOTEBOOK_RUNNER),
            env=env,
        )
        spec = environment.apply(spec)
        return replace(spec, env={**spec.env, "PATH": f"{self._programs}{os.pathsep}{spec.env['PATH']}"})

    def furnish(self, environment: Environment) -> None:
        for folder in (self.record, self.traces, self.events, self._programs):
            folder.mkdir(parents=True)
        (self.traces / "file").write_text("read me\n")
        (self.traces / "link").symlink_to("file")
        for name in ("file", "link"):
            view.date(self.traces / name)
        python = str(environment.python)
        programs = {name: [python] for name in ("python", "python3")}
        programs |= {name: [python, str(_NOTEBOOK_RUNNER), name] for name in ("jupyter", "papermill")}
        for name, words in programs.items():
            trace = shlex.quote(str(self.traces / "programs"))
            (self._programs / name).write_text(
                _WITNESS.format(name=name, program=shlex.join(words), trace=trace)
            )
            (self._programs / name).chmod(0o755)

    def files_read(self, names: Collection[str]) -> set[str] | None:
        """Those that any process read, by their times of access. None where the disk does not keep those."""
        if not all(_was_read(self.traces / name) for name in ("file", "link")):
            return None
        return {name for name in names if _was_read(self.view / name)}

    def programs(self) -> list[Program]:
        trace = self.traces / "programs"
        if trace.is_symlink() or not trace.is_file() or trace.stat().st_size > MAX_TRACE_BYTES:
            return []
        lines = trace.read_text(errors="replace").replace(f"{self.view}/", "").splitlines()
        running, ended = {}, []
        for process, event, rest in (line.split(" ", 2) for line in lines if line.count(" ") > 1):
            if event == "started":
                running[process] = rest.strip()
            elif event == "ended" and process in running and rest.isdecimal():
                ended.append(Program(running.pop(process), int(rest)))
        return [*ended, *map(Program, running.values())]


def _was_read(path: Path) -> bool:
    """True also for a file that has gone or is empty, since nothing shows whether that was read."""
    try:
        info = path.lstat()
    except OSError:
        return True
    return int(info.st_atime) != view.UNTOUCHED or not info.st_size
