"""Notes how real code builds and calls the project's modules and functions, and makes examples of that."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from types import FrameType
from typing import Any

import torch

from torchprobe.deduce import declared_examples, refine
from torchprobe.deduce.code import named_parameters
from torchprobe.deduce.describing import Describer, Indescribable, tensor_like
from torchprobe.deduce.evaluator import Attempt, Evaluator, weight_count
from torchprobe.deduce.example import SIZES, Axis, ExampleSpec, Input, literal
from torchprobe.deduce.inputs import InputFinder
from torchprobe.schema import ObservedCall

_REPAIRS = 15


def _passed(frame: FrameType, function: Any) -> dict[str, Any]:
    """The arguments of a call that has just begun, less those left at their defaults."""
    names, rest, keywords, values = inspect.getargvalues(frame)
    if rest and values[rest]:
        raise Indescribable
    defaults = {parameter.name: parameter.default for parameter in named_parameters(function)}
    passed = {
        **{name: values[name] for name in names if name not in ("self", "ctx")},
        **(values[keywords] if keywords else {}),
    }
    return {name: value for name, value in passed.items() if value is not defaults.get(name, ...)}


class Observer:
    """Keeps, for each module class and function, the first call of its smallest instance."""

    def __init__(self, owns: Callable[[str], bool]) -> None:
        self.owns, self.describer = owns, Describer()
        self.seen: dict[tuple[str, str], ObservedCall] = {}
        self._called: set[object] = set()

    def __enter__(self) -> "Observer":
        sys.settrace(self._enter)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def _enter(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        # An argument may be anything at all, and describing it must not disturb the run.
        with suppress(Exception):
            if code.co_name == "__init__":
                self._note_construction(frame)
            elif self.owns(code.co_filename):
                self._note_call(frame)

    def _note_construction(self, frame: FrameType) -> None:
        instance, built = frame.f_locals["self"], self.describer.built
        if id(instance) not in built:
            built[id(instance)] = instance, None
            built[id(instance)] = instance, self.describer.arguments(_passed(frame, type(instance).__init__))

    def _note_call(self, frame: FrameType) -> None:
        code, instance = frame.f_code, frame.f_locals.get("self")
        is_layer = code.co_name == "forward" and isinstance(instance, torch.nn.Module)
        holder: Any = type(instance) if is_layer else getattr(frame.f_locals.get("ctx"), "_forward_cls", None)
        function = holder.forward if holder else frame.f_globals[code.co_name]
        key = id(instance) if is_layer else code
        if key in self._called or inspect.unwrap(function).__code__ is not code:
            return
        self._called.add(key)
        owner = holder or function
        arguments = {"call": self.describer.arguments(_passed(frame, function))}
        if is_layer:
            if (build := self.describer.built[id(instance)][1]) is None:
                return
            arguments["build"] = build
        observed_call = ObservedCall(
            inspect.getfile(inspect.unwrap(owner)), owner.__name__, arguments, weight_count(instance)
        )
        known = self.seen.setdefault((observed_call.file, observed_call.name), observed_call)
        if observed_call.weights < known.weights:
            self.seen[observed_call.file, observed_call.name] = observed_call


def _input(finder: InputFinder, name: str, source: str) -> Input:
    value, role = finder.evaluator.evaluate(source), finder.roles.get(name, "data")
    parts = list(value) if isinstance(value, list | tuple) else [value]
    if not parts or not all(isinstance(part, torch.Tensor) for part in parts):
        return literal(source)
    first, *others = (tensor_like(part, name) for part in parts)
    if any(other.shape != first.shape for other in others):
        return literal(source)
    if parts[0] is not value:
        slots = ", ".join([first.text or "{}"] * len(parts))
        return replace(first, text=f"[{slots}]" if isinstance(value, list) else f"({slots},)", role="data")
    named = role not in ("setting", "mask", "lengths", "data") and first.role in ("data", "ids")
    return replace(first, role=role) if named else first


def _renamed(example: ExampleSpec, size: int, name: str, where: slice) -> ExampleSpec:
    """With the name in place of that size, on the axes chosen."""

    def rename(value: Input) -> Input:
        if value.fill == "literal":
            return replace(value, text=name) if value.text == str(size) and name == "length" else value
        chosen = range(len(value.shape))[where]
        shape: tuple[Axis, ...] = tuple(
            name if i in chosen and a == size else a for i, a in enumerate(value.shape)
        )
        return replace(
            value, shape=shape, high=name if value.fill == "lengths" and value.high == size else value.high
        )

    return replace(example, inputs={key: rename(value) for key, value in example.inputs.items()})


def _ways(example: ExampleSpec, name: str, hint: int | None) -> Iterator[ExampleSpec]:
    """Readings in which some axes have the named size, the likeliest first."""
    lead, every = refine.lead_shape(example), slice(None)
    if name == "batch":
        sizes, places = [hint or lead[0]], [slice(1), every]
        # Its caller may have folded another axis into the batch.
        sizes += [lead[0]] if hint and isinstance(lead[0], int) and lead[0] % hint == 0 else []
    elif name == "height":
        if len(lead) > 3 and isinstance(lead[-2], int) and isinstance(lead[-1], int):
            wide = _renamed(
                _renamed(example, lead[-1], "width", slice(-1, None)), lead[-2], name, slice(-2, -1)
            )
            yield from (wide, wide.with_sizes(height=lead[-2], width=lead[-1]))
        return
    else:
        sizes, places = (
            [hint] if hint else list(lead[1:]) if name == "length" and len(lead) < 4 else [],
            [every],
        )
    for size in sizes:
        for named in (_renamed(example, size, name, where) for where in places if isinstance(size, int)):
            yield from [named.with_sizes(**{name: SIZES[name] + (size == SIZES[name])})] * (named != example)


def _generalised(finder: InputFinder, example: ExampleSpec, hints: Mapping[str, int]) -> ExampleSpec:
    """With a name for each size that turns out to be free, and our own small value for it."""
    for name in ("batch", "length", "context", "height"):
        if name == "height" and "length" in example.symbols:
            continue
        ways = list(_ways(example, name, hints.get(name)))
        if name == "batch" and len({way.call for way in ways}) > 1:
            ways.sort(key=lambda way: not refine.keeps_samples_apart(finder.evaluator, way))
        for way in ways:
            if finder.attempt(way).ok:
                usual = way.with_sizes(**{name: SIZES[name]})
                example = usual if name != "height" and finder.attempt(usual).ok else way
                break
    return example


def example_of(evaluator: Evaluator, observed_call: ObservedCall) -> tuple[InputFinder, Attempt] | None:
    """The observed call as an example, if similar arguments can be made here and they run."""

    def shortened(found: re.Match[str]) -> str:
        """What the target's own file has a name for is called by that name."""
        held = vars(evaluator.code.module).get(found[2])
        return (
            found[2]
            if getattr(held, "__module__", "") in (found[1], evaluator.code.module.__name__)
            else found[0]
        )

    texts = {
        key: re.sub(r"imported\('([\w.]*):(\w+)'\)", shortened, text)
        for key, text in observed_call.arguments.items()
    }

    def made() -> tuple[InputFinder, ExampleSpec]:
        built = replace(declared_examples.construction(evaluator, texts.get("build", "")), origin="observed")
        finder = InputFinder(evaluator, built, evaluator.build(built))
        arguments, unnamed = declared_examples.arguments_of(texts["call"], list(finder.parameters))
        arguments = {**{f"x{index}": source for index, source in enumerate(unnamed)}, **arguments}
        inputs = {name: _input(finder, name, source) for name, source in arguments.items()}
        if observed_call.trusted:
            inputs = {name: replace(value, known="observed") for name, value in inputs.items()}
        return finder, replace(built, inputs=inputs)

    result = evaluator.attempt(ExampleSpec(), made, traced=False)
    if not result.ok:
        return None
    finder, example = result.value
    if not finder.attempt(example).ok:
        # The caller prepared the model in a way that we did not see. Any input that we change counts as
        # guessed.
        mended = finder.mended(example, refine.lead_shape(example), _REPAIRS)
        if not mended.ok:
            return None
        inputs = {
            n: v if v == example.inputs[n] else replace(v, known="") for n, v in mended.example.inputs.items()
        }
        example = replace(mended.example, inputs=inputs)
    example = _generalised(finder, example, observed_call.sizes)
    attempt = evaluator.try_call(example if observed_call.sizes else refine.oriented(finder, example))
    return (finder, attempt) if attempt.ok else None
