"""Turns this process into `python SCRIPT ARGS` or `python -m MODULE ARGS`."""

import importlib.machinery
import importlib.util
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from . import bytecode


def main() -> None:
    """The cold path. Its arguments are the folders of our packages, `--`, and the command."""
    divider = sys.argv.index("--")
    launch(sys.argv[divider + 1 :], sys.argv[1:divider])


def launch(args: Sequence[str], packages: Sequence[str]) -> None:
    bytecode.distrust_stale_caches()
    sys.meta_path.insert(0, PackageFinder(packages))
    sys.path.insert(0, first_import_folder(args))
    if args[0] == "-m":
        sys.argv = list(args[1:])
        runpy.run_module(args[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = list(args)
        runpy.run_path(str(Path(args[0]).absolute()), run_name="__main__")


def first_import_folder(args: Sequence[str]) -> str:
    return str(Path.cwd() if args[0] == "-m" else Path(args[0]).resolve().parent)


def import_folders(pythonpath: str) -> list[str]:
    return [str(Path(folder).absolute()) for folder in pythonpath.split(os.pathsep) if folder]


class PackageFinder:
    """Finds the given packages, and nothing that lies beside them."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._starts = {Path(folder).name: Path(folder, "__init__.py") for folder in folders}

    def find_spec(self, name: str, *_: object, **__: object) -> importlib.machinery.ModuleSpec | None:
        if name not in self._starts:
            return None
        return importlib.util.spec_from_file_location(name, self._starts[name])
