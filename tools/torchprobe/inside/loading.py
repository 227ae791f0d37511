"""Imports a user's file as its suite will, and says plainly why that failed."""

import ast
import builtins
import importlib
import importlib.util
import itertools
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from torchprobe.contracts.notebooks import load_notebook
from torchprobe.contracts.scripts import load_script, names_needed, names_set, script_statements
from torchprobe.deduce.code import TargetCode, file_text
from torchprobe.inside.isolation import OutOfTime, isolated, limit_memory, time_limit
from torchprobe.inside.reads import Reads
from torchprobe.inside.targets import targets
from torchprobe.schema import CONTRACTS

SourceJson = Mapping[str, Any]
"""A `sources.SourceFile`, as JSON."""

# When torch's own layers are under test, the rest of torch is still the framework.
_TORCH = str(Path(torch.__file__).resolve().parent)
_TORCH_LAYERS = r"(nn|optim)/(?!modules/module\.py)"
_GUARD = 'Move that under `if __name__ == "__main__":`.'


class TrainingStarted(BaseException):
    pass


class NotImported(Exception):
    """The file could not be imported. The message says why, and what to do."""

    def __init__(self, why: str, is_a_script: bool) -> None:
        super().__init__(why)
        self.is_a_script = is_a_script
        """Whether it failed in work that its definitions may not need, rather than for a fault."""


@dataclass(frozen=True)
class Loaded:
    module: ModuleType
    targets: list[TargetCode]
    as_script: bool = False
    """Whether only what its targets need was run."""
    note: str = ""
    """Why it could not be imported whole."""


def ownership(source: SourceJson) -> Callable[[str], bool]:
    """Whether a file belongs to the same project as the source, rather than to a library or a suite."""
    home = source["home"]

    @cache
    def owns(file: str) -> bool:
        rest = file.removeprefix(home + "/")
        foreign = (
            "site-packages/" in rest
            or "/torchprobe/" in file
            or (home == _TORCH and not re.match(_TORCH_LAYERS, rest))
        )
        return file == source["file"] or (
            rest != file and not foreign and not Path(file).name.startswith(("test_", "conftest", CONTRACTS))
        )

    return owns


def refuse_training(*_: object) -> None:
    raise TrainingStarted


def _imported(source: SourceJson, name: str) -> ModuleType:
    sys.path[:] = dict.fromkeys([*source["roots"], *sys.path])
    if source["file"].endswith(".ipynb"):
        notebook: ModuleType = load_notebook(name, source["file"])
        return notebook
    if not source["by_path"]:
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(name, source["file"])
    assert spec
    assert spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _guarded(source: SourceJson, seconds: float, step: Callable[[], ModuleType]) -> ModuleType:
    try:
        with register_optimizer_step_pre_hook(refuse_training), time_limit(seconds):
            return step()
    except BaseException as error:
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if ownership(source)(frame.filename)
        ]
        top = [frame for frame in frames if frame.name == "<module>"]
        where = f" at line {top[-1].lineno} of {Path(top[-1].filename).name}" if top else ""
        is_a_fault = isinstance(error, ImportError | NameError | SyntaxError | OutOfTime)
        is_a_script = bool(top) and not is_a_fault and not (top[-1].line or "").startswith("raise")
        in_its_package = bool(top) and top[0].filename.endswith("__init__.py") and _stands_alone(source)
        raise NotImported(_explanation(error, where, seconds), is_a_script or in_its_package) from None


def _stands_alone(source: SourceJson) -> bool:
    """Whether it imports nothing from its own package, which may then fail without harm."""
    package = source["module"].partition(".")[0]
    imports = re.search(rf"(?m)^\s*(from|import) (\.|{package}\b)", file_text(source["file"]))
    return not imports and not source["file"].endswith("__init__.py")


def _lacks_globals(module: ModuleType, found: list[TargetCode]) -> bool:
    """Whether a target reads a name that only the main block sets."""
    statements = script_statements(module.__file__)
    read = names_needed(statements, [code.name for code in found])
    in_main = set().union(*(names_set(n) for n in statements if n.col_offset and not isinstance(n, ast.Expr)))
    return bool((read & in_main) - {*vars(module), *dir(builtins)})


def load(source: SourceJson, seconds: float) -> Loaded:
    """The source's module and its targets. Of a script, only what they need is run."""
    name, owns = source["module"], ownership(source)
    if not torch.cuda.device_count():  # A GPU's driver maps far more than it uses.
        limit_memory()

    def as_script(names: list[str], note: str) -> Loaded:
        module = _guarded(source, seconds, partial(load_script, name, source["file"], names))
        return Loaded(module, list(targets(module, owns, source["only"], source["traits_above"])), True, note)

    try:
        module, note = _guarded(source, seconds, partial(_imported, source, name)), ""
    except NotImported as why:
        if not why.is_a_script or source["file"].endswith(".ipynb"):
            raise
        note = f"Only the definitions in its file were run. {why}"
        if not (found := as_script([], note).targets):
            raise
    else:
        found = list(targets(module, owns, source["only"], source["traits_above"]))
        if source["file"].endswith(".ipynb") or not _lacks_globals(module, found):
            return Loaded(module, found)
    return as_script([code.name for code in found], note)


def _explanation(error: BaseException, where: str, seconds: float) -> str:
    if isinstance(error, TrainingStarted):
        return f"It trains a model when it is imported{where}. {_GUARD}"
    if isinstance(error, OutOfTime):
        return f"Its import hangs{where}, or needs over {seconds:g} seconds. {_GUARD}"
    if isinstance(error, SystemExit):
        return f"It exits when it is imported{where}. {_GUARD}"
    if isinstance(error, ModuleNotFoundError):
        fix = "Install it, or name an environment that has it with --python."
        return f"It imports `{error.name}`{where}, which is not installed. {fix}"
    text = " ".join(str(error).split())[:300]
    return (
        f"Its import raises {type(error).__name__}{where}: {text}. Fix that, or if it is a script's work: "
        f"{_GUARD}"
    )


def for_each_source(request: Mapping[str, Any], step: Callable[[SourceJson], object]) -> None:
    """Runs the step on each source. A package is imported only once, as that can take seconds."""

    homes = [source["home"] for source in request["sources"]]
    reads = Reads(Path(request["results"]), homes)

    def watched(source: SourceJson) -> None:
        reads.start(source["file"])
        step(source)

    def package_of(source: SourceJson) -> str:
        return str(source["module"].rpartition(".")[0])

    def together(package: str, sources: list[SourceJson]) -> None:
        reads.start(sources[0]["file"])
        _guarded(sources[0], request["seconds"], partial(_imported, sources[0], package))
        for source in sources:
            watched(source)

    for package, members in itertools.groupby(request["sources"], package_of):
        sources = list(members)
        if not package or len(sources) == 1 or isolated(partial(together, package, sources)):
            for source in sources:
                watched(source)
