"""Puts hooks around other people's functions, so that a fault in a hook never reaches the run."""

from __future__ import annotations

import functools
import gc
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

from .log import emit

Hook = Callable[..., Any]

LARGE_IMPORTS = ("torch", "torch._dynamo")


class Part:
    """Hooks that depend on each other, and so step aside together."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.on = True

    def step_aside(self, why: str) -> None:
        self.on = False
        with suppress(Exception):
            emit("fault", part=self.name, why=why[:300])

    def run(self, hook: Hook, *args: Any, **kwargs: Any) -> Any:
        if not self.on:
            return None
        try:
            return hook(*args, **kwargs)
        except Exception as error:
            self.step_aside(f"{getattr(hook, '__name__', 'a hook')} raised {error!r}")
            return None


TORCH = Part("training")


def is_compiling() -> bool:
    """Replaced by torch's own, which its compiler reads as True, so that it traces no hook."""
    return False


def replace(owner: Any, name: str, function: Hook) -> None:
    original = getattr(owner, name)
    functools.update_wrapper(function, original)
    if isinstance(owner, ModuleType):  # pickle finds a function by its name, as for a pool's workers
        function.__module__, function.__qualname__ = owner.__name__, name
    function.watched = True  # type: ignore[attr-defined]
    setattr(owner, name, function)


def after(owner: Any, name: str, part: Part, hook: Hook) -> None:
    """Call `hook(result, *args, **kwargs)` each time that `owner.name` returns, if there is one."""
    original = getattr(owner, name, None)
    if original is None:
        return

    def watched(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if not is_compiling() and part.on:
            try:
                hook(result, *args, **kwargs)
            except Exception as error:
                part.step_aside(f"watching {name} raised {error!r}")
        return result

    replace(owner, name, watched)


def around(owner: Any, name: str, before: Hook, afterwards: Hook) -> None:
    replace(owner, name, surrounded(getattr(owner, name), before, afterwards))


def surrounded(original: Hook, before: Hook, afterwards: Hook) -> Hook:
    """Calls `before(args, kwargs)`, and however the call ends, `afterwards` with what that gave, if any."""
    name = getattr(original, "__name__", "a function")

    def watched(*args: Any, **kwargs: Any) -> Any:
        token = None
        if not is_compiling() and TORCH.on:
            try:
                token = before(args, kwargs)
            except Exception as error:
                TORCH.step_aside(f"watching {name} raised {error!r}")
        if token is None:
            return original(*args, **kwargs)
        try:
            return original(*args, **kwargs)
        finally:
            try:
                afterwards(token)
            except Exception as error:
                TORCH.step_aside(f"watching {name} raised {error!r}")

    return watched


class _Loader:
    """Stands in for a module's loader just long enough to learn that the module has run."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__spec__.loader = module.__loader__ = self.loader
        # None of the user's code runs in these libraries' imports, and tracing would double their time.
        paused = sys.gettrace() if getattr(sys.gettrace(), "may_pause", False) else None
        if paused:
            sys.settrace(None)
        # Importing torch makes much to keep and little garbage, so collecting meanwhile is wasted time.
        pauses_collector = gc.isenabled() and module.__spec__.name in LARGE_IMPORTS
        if pauses_collector:
            gc.disable()
        try:
            self.loader.exec_module(module)
        finally:
            if pauses_collector:
                gc.enable()
            if paused and sys.gettrace() is None:
                sys.settrace(paused)
        for part, hook in _waiting.pop(module.__spec__.name, ()):
            part.run(hook, module)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


_waiting: dict[str, list[tuple[Part, Hook]]] = {}
_finder = _Finder()


def when_imported(name: str, part: Part, hook: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        part.run(hook, sys.modules[name])
        return
    _waiting.setdefault(name, []).append((part, hook))
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
