"""Imports the slow libraries once, in a way that leaves the process safe to fork."""

import contextlib
import functools
import gc
import importlib
import os
import sys
from pathlib import Path

from .launch import PackageFinder

# Optimizers import torch._dynamo. The rest are what pytest and assert_close load on first use.
_MODULES = ("torch", "torch._dynamo", "torch.testing", "pytest", "pdb", "unittest.mock")


def load() -> None:
    """Import what can be imported. A library that fails here fails again in the call, which reports it."""
    # Asking the CUDA runtime whether there is a GPU would make CUDA unusable in every fork.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    gc.disable()
    for name in _MODULES:
        _try_import(name)
    for plugin in getattr(sys.modules.get("_pytest.config"), "default_plugins", ()):
        _try_import(f"_pytest.{plugin}")
    # Without this, each fork's first collection would copy every page of those libraries.
    gc.freeze()
    gc.enable()


@functools.cache
def load_ours(module: str, packages: tuple[str, ...]) -> None:
    sys.meta_path.insert(0, finder := PackageFinder(packages))
    _try_import(module)
    sys.meta_path.remove(finder)
    gc.freeze()


def _try_import(name: str) -> None:
    with contextlib.suppress(Exception):
        importlib.import_module(name)


def can_fork() -> bool:
    """False if something that runs at start-up, such as a `.pth` file, has started CUDA."""
    torch = sys.modules.get("torch")
    return torch is None or not torch.cuda.is_initialized()


def reseed() -> None:
    """Give a fork random state of its own. Python does this for `random` by itself."""
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def installation_stamp() -> list[int]:
    """Changes when a package is installed or removed."""
    folders = [Path(folder) for folder in sys.path if Path(folder).name in ("site-packages", "dist-packages")]
    return [folder.stat().st_mtime_ns for folder in folders if folder.is_dir()]


def is_hidden_by(folders: list[str]) -> bool:
    """True if a cold start would import something from `folders` in place of a module that we hold."""
    for folder in folders:
        with contextlib.suppress(OSError):
            for path in Path(folder).iterdir():
                module = sys.modules.get(path.name.removesuffix(".py"))
                source = path if path.suffix == ".py" else path / "__init__.py"
                held = getattr(module, "__file__", None)
                if held and path.stem != "__main__" and held != str(source) and source.is_file():
                    return True
    return False
