"""What a reader must be told about the files and variables that a command did or did not get."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from paperlab.runs.inventory import CODE, SETTINGS, Inventory, is_named_like_a_result
from paperlab.runs.record import Caution
from paperlab.wording import listed
from runbox.errors import InputError
from runbox.text import read_text
from runwatch import Summary

_SAVED_STATE = (".pt", ".pth", ".ckpt", ".safetensors", ".pkl", ".pickle", ".joblib")
_FROM_PYTHON = re.compile(r"""(?:environ(?:\.get)?|getenv)\s*[(\[]\s*\\?["'](\w+)""")
_FROM_A_SHELL = re.compile(r"\$\{?(?:oc\.env:)?([A-Za-z_]\w*)")
_TESTED_IN_A_SHELL = re.compile(r"""(?:\[|test)(?: !)? -[efs] ["']?(?:\./)?([^\s"';]+)""")
# Every shell or sandbox sets its own.
_OF_THE_PLACE = {"HOME", "PATH", "PWD", "OLDPWD", "SHELL", "SHLVL", "TMPDIR", "HOSTNAME", "USER", "TERM", "_"}
_OF_THE_PLACE |= {"CUDA_VISIBLE_DEVICES"}


@dataclass(frozen=True)
class FileUse:
    """What a command did with the workspace."""

    line: str
    files: Inventory
    sources: Collection[str]
    read: Collection[str]  # files that were as the user left them
    written: Collection[str]
    let_in: Collection[str]
    watched: Summary

    def texts(self, *suffixes: str) -> list[str]:
        return [self.files.text(name) for name in self.sources if name.endswith(suffixes)]

    def optional(self) -> set[str]:
        """The files that it looked for before reading them, and so might have done without."""
        shell = "\n".join([self.line, *self.texts(".sh")])
        found = {name for name, exists in self.watched.files_probed.items() if exists}
        found |= set(_TESTED_IN_A_SHELL.findall(shell))
        forgiving = "\n".join(text for text in self.texts(".py") if "except FileNotFoundError" in text)
        return found | {name for name in self.read if PurePosixPath(name).name in forgiving}


def of_earlier_results(use: FileUse) -> Iterator[Caution]:
    telling = {*use.let_in, *use.written}
    optional = use.optional()
    names = sorted(
        name
        for name in use.read
        if not name.endswith((*CODE, *SETTINGS))
        and (name in telling or (not is_data(name) and (name in optional or name.endswith(_SAVED_STATE))))
    )
    if names:
        yield Caution(
            title="Earlier files were read",
            text=f"A run read {_quoted(names)}, which the workspace already held. If an earlier run saved "
            "that, these numbers may be that run's: move it away, and run again.",
        )


def notes_on_data(use: FileUse) -> Iterator[str]:
    """Most such files are downloads, but one may be derived from data that have changed since."""
    if names := sorted(name for name in use.optional() if name in use.files.items and is_data(name)):
        yield f"The code found {listed(names)} in the workspace, and so may have skipped making that anew."


def of_variables(root: Path, use: FileUse, given: Collection[str]) -> Iterator[Caution]:
    """`given` names the variables that the command got. No value is ever stored."""
    shell, code = (
        "\n".join([use.line, *use.texts(".sh", ".yaml", ".yml")]),
        "\n".join(use.texts(".py", ".ipynb")),
    )
    by_python = use.watched.absent_variables if use.watched.processes else _FROM_PYTHON.findall(code)
    asked = {*by_python, *_FROM_A_SHELL.findall(shell)} - {
        *re.findall(r"(\w+)=", shell),
        *given,
        *_OF_THE_PLACE,
    }
    if withheld := sorted(asked & os.environ.keys()):
        yield Caution(
            title="Variables not passed",
            text=f"The code asks for {_quoted(withheld)}, which you have set but runs do not get. "
            f"Pass each one with `--env`, as in `--env {withheld[0]}`.",
        )
    with suppress(InputError):  # there is none, or it is not text
        named = set(re.findall(r"(?m)^(?:export +)?(\w+) *=", read_text(root / ".env")))
        if named & asked or (named - set(given) and re.search(r"dotenv|\.env\b", code + shell)):
            yield Caution(
                title="`.env` not passed",
                text="Runs do not see `.env`, since it may hold secrets. Give its path to `--env`.",
            )


def of_device(use: FileUse, given: str) -> Iterator[Caution]:
    if given != "cpu" and use.watched.devices == ["cpu"]:
        yield Caution(
            title="The run stayed on the CPU",
            text=f"A run was given {given}, but computed on the CPU. Check the script's own choice "
            "of device, and run `orchestrate doctor`.",
        )


def is_data(name: str) -> bool:
    path = PurePosixPath(name.lower())
    return "data" in str(path.parent) and not is_named_like_a_result(path.name)


def _quoted(names: list[str]) -> str:
    return listed([f"`{name}`" for name in names])
