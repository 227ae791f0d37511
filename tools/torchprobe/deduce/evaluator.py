"""Tries examples on the real code, and notes how far each got."""

import inspect
import math
import re
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import pytest
import torch

from torchprobe.contracts import formulas
from torchprobe.contracts.helpers import CpuForCuda, reseed, with_layers_in_eval
from torchprobe.deduce.code import HELPERS, TargetCode, has_variadic, named_parameters
from torchprobe.deduce.example import ExampleSpec
from torchprobe.deduce.tracing import LineLog, WorkCounter, blame
from torchprobe.schema import Place

MAX_WEIGHTS = 150_000_000
MANY_WEIGHTS = 1_500_000
"""Past this, a model is built once for all tries, and gets only the cheap checks."""
MUCH_WORK = 4_000_000
"""A model whose call computes more elements than this also gets only the cheap checks."""
MAX_ELEMENTS = 1_000_000


class TooLarge(Exception):
    pass


@dataclass
class Attempt:
    """How one try of an example ended: with a value, or with an error."""

    example: ExampleSpec
    value: Any = None
    error: BaseException | None = None
    lines: frozenset[tuple[str, int]] = frozenset()
    """The lines that ran."""
    place: Place | None = None
    """The innermost line of the user's code in the traceback."""
    deliberate: bool = False
    """Whether that line is a `raise` or an `assert`."""
    layers: int = 0
    """How many layers were entered before the error. One line may run a whole `Sequential`."""

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def progress(self) -> int:
        return len(self.lines) + self.layers

    @property
    def message(self) -> str:
        return f"{type(self.error).__name__}: {self.error}" if self.error else ""

    @property
    def needs_gpu(self) -> bool:
        """Whether the error says that there is no GPU. The words differ by torch build and machine."""
        return bool(re.search("not compiled with CUDA|no NVIDIA driver|No CUDA GPUs", self.message))


@cache
def _compiled(source: str) -> types.CodeType:
    return compile(source, "<example>", "eval")


@contextmanager
def _weights_limited() -> Iterator[None]:
    """Layers register a weight before they fill it, so a huge model is stopped before it takes the memory."""
    count = 0

    def add(module: torch.nn.Module, name: str, weight: torch.Tensor | None) -> None:
        nonlocal count
        count += 0 if weight is None or torch.nn.parameter.is_lazy(weight) else weight.numel()
        if count > MAX_WEIGHTS:
            raise TooLarge(f"it has over {MAX_WEIGHTS:,} weights, too many for a quick test")

    with torch.nn.modules.module.register_module_parameter_registration_hook(add):
        yield


def is_lazy(model: Any) -> bool:
    if not isinstance(model, torch.nn.Module):
        return False
    return any(map(torch.nn.parameter.is_lazy, [*model.parameters(), *model.buffers()]))


def weight_count(model: Any) -> int:
    weights = model.parameters() if isinstance(model, torch.nn.Module) else ()
    return sum(weight.numel() for weight in weights if not torch.nn.parameter.is_lazy(weight))


class Evaluator:
    """Evaluates source text among the same names that the suite will have."""

    def __init__(self, code: TargetCode, via: str = "", parts: Sequence[inspect.Parameter] = ()) -> None:
        """`via` is the source of an unusual call, in terms of `model` and the inputs.

        `parts` are the inputs, if `via` assembles the call's arguments from several of them.
        """
        self.code, self.via, self.parts = code, via, parts
        self._large: tuple[str, Any] = ("", None)
        self._costly: dict[str, bool] = {}
        self._defaults = list(code.empty_defaults.values())
        ours = {"torch": torch, "pytest": pytest, "SimpleNamespace": types.SimpleNamespace}
        ours.update(F=torch.nn.functional, math=math, contracts=formulas)
        self.names: dict[str, Any] = {**vars(code.module), **HELPERS, **ours, code.alias: code.value}

    def evaluate(self, source: str, **local: Any) -> Any:
        return eval(_compiled(source), {**self.names, **local} if local else self.names)

    @cached_property
    def by_position(self) -> bool:
        """Whether the call cannot take its arguments by name."""
        parameters = named_parameters(self.code.function)
        starred = not parameters and has_variadic(self.code.function, inspect.Parameter.VAR_POSITIONAL)
        return self.code.kind == "autograd" or starred or any(p.kind == p.POSITIONAL_ONLY for p in parameters)

    @cached_property
    def call_source(self) -> str:
        """The call, in terms of `model` and `inputs`."""
        code = self.code
        method = "" if code.method in ("forward", "__call__") else f".{code.method}"
        callee = {"function": code.alias, "autograd": f"{code.alias}.apply"}.get(code.kind, f"model{method}")
        call = f"{callee}(*inputs.values())" if self.by_position else f"{callee}(**inputs)"
        return f"next({call})" if inspect.isgeneratorfunction(code.function) else call

    def call_as_typed(self, example: ExampleSpec) -> str:
        """The call's arguments, as the user would type them."""
        if not self.parts:
            return example.call
        text = self.via.partition("(")[2][:-1]
        sources = {name: value.source for name, value in example.inputs.items()}
        return re.sub(r'(?<!")\b\w+\b(?![=("])', lambda word: sources.get(word[0], word[0]), text)

    def build(self, example: ExampleSpec) -> Any:
        """A new object, in eval mode if it has one; None for a function."""
        if self.code.kind in ("function", "autograd"):
            return None
        construction = example.construction(self.code.alias)
        known, model = self._large
        if known != construction + example.setup:
            reseed(0)
            with _weights_limited(), self._devices():
                model = self.evaluate(construction)
            if example.setup:
                self.evaluate(example.setup, model=model)
            if weight_count(model) > MANY_WEIGHTS:
                self._large = construction + example.setup, model
        if isinstance(model, torch.nn.Module):
            model.eval()
            model.zero_grad()
        return model

    def inputs(self, example: ExampleSpec, seed: int = 1) -> dict[str, Any]:
        # What one try leaves in a default argument must not spoil the next.
        for default in self._defaults:
            default.clear()
        reseed(seed)
        scope = {**self.names, **example.sizes}
        made = {name: eval(_compiled(value.source), scope) for name, value in example.inputs.items()}
        return dict(with_layers_in_eval(made))

    def call(self, model: Any, inputs: dict[str, Any]) -> Any:
        scope = {"model": model, **(inputs if self.via else {"inputs": inputs})}
        with self._devices():
            return eval(_compiled(self.via or self.call_source), self.names, scope)

    def _devices(self) -> AbstractContextManager[object]:
        return CpuForCuda() if self.code.on_cpu else nullcontext()

    def is_costly(self, example: ExampleSpec) -> bool:
        key = example.key
        if key not in self._costly:
            model = self.build(example)
            self._costly[key] = weight_count(model) > MANY_WEIGHTS
            if not self._costly[key]:
                with WorkCounter(self.code.owns) as work:
                    self.try_call(example, model)
                self._costly[key] = work.elements > MUCH_WORK
        return self._costly[key]

    def try_build(self, example: ExampleSpec) -> Attempt:
        return self.attempt(example, lambda: self.build(example))

    def try_call(self, example: ExampleSpec, model: Any = None) -> Attempt:
        """Call `model`, or a new one, on the example's inputs."""

        def run() -> Any:
            if example.elements > MAX_ELEMENTS:
                raise TooLarge(f"its input would have over {MAX_ELEMENTS:,} elements")
            with torch.no_grad() if model is not None and not self._differentiates else torch.enable_grad():
                called, inputs = self.build(example) if model is None else model, self.inputs(example)
                reseed(0)
                return self.call(called, inputs)

        return self.attempt(example, run)

    @cached_property
    def _differentiates(self) -> bool:
        return bool(re.search(r"autograd\.grad|\bgrad\(", self.code.body))

    def attempt(self, example: ExampleSpec, action: Callable[[], Any], traced: bool = True) -> Attempt:
        log = LineLog(lambda file: self.code.owns(file) or file.endswith("functional.py"))
        try:
            with warnings.catch_warnings(), log if traced else nullcontext():
                warnings.simplefilter("ignore")
                warnings.filterwarnings("error", "Using a target size")
                return Attempt(example, action(), lines=frozenset(log.lines))
        except (Exception, SystemExit) as error:
            place, deliberate = blame(error, self.code.owns)
            lines, layers = frozenset(log.lines), len(log.layers)
            return Attempt(example, None, error.with_traceback(None), lines, place, deliberate, layers)
