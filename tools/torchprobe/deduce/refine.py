"""Improves an example that runs: finds the batch axis, and adds masks and other optional tensors."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from torchprobe.contracts.helpers import finite, floats, padding_mask, tensors
from torchprobe.deduce import roles
from torchprobe.deduce.evaluator import Evaluator
from torchprobe.deduce.example import SIZES, ExampleSpec, Input, Shape
from torchprobe.deduce.inputs import InputFinder

_WORTH_ADDING = (
    r"context|memory|kv|key|value|enc\w*|cond\w*|\w*weights?|labels?|targets?|\w*emb|\w*_ids|hx?|h0|state"
    r"|hidden"
)


def _main(evaluator: Evaluator, model: Any, inputs: dict[str, Any]) -> torch.Tensor:
    torch.default_generator.manual_seed(0)
    with torch.no_grad():
        output = evaluator.call(model, inputs)
    main: torch.Tensor = (floats(output) or tensors(output))[0]
    return main


def keeps_samples_apart(evaluator: Evaluator, example: ExampleSpec) -> bool:
    def compare() -> bool:
        model, inputs = evaluator.build(example), evaluator.inputs(example)
        rest = {
            name: inputs[name].narrow(value.shape.index("batch"), 1, example.sizes["batch"] - 1).contiguous()
            for name, value in example.inputs.items()
            if value.is_tensor and "batch" in value.shape
        }
        whole, part = (
            _main(evaluator, model, inputs),
            _main(evaluator, model, {**evaluator.inputs(example), **rest}),
        )
        axis = next(i for i in range(whole.dim()) if whole.shape[i] != part.shape[i])
        return torch.allclose(whole.narrow(axis, 1, part.shape[axis]), part, rtol=1e-3, atol=1e-4)

    return bool(evaluator.attempt(example, compare).value)


def oriented(finder: InputFinder, example: ExampleSpec) -> ExampleSpec:
    """Swaps the first two axes if that keeps samples apart, as for torch's own recurrent layers."""
    if not {"batch", "length"} <= set(example.symbols):
        return example
    # Docs that offer both orders of the axes settle nothing.
    first = {
        words[0].lower()[0]
        for words in [*finder.hints.inputs.values(), *finder.hints.loose]
        if len(words) > 2
    }
    if (finder.hints.names_batch and len(first) < 2) or keeps_samples_apart(finder.evaluator, example):
        return example
    # That is more likely a slip than a sign of which axis is time.
    if finder.code.body_matches(r"([sS]oftmax|normalize)\((.*[ ,=])?0\)") and not finder.code.docs_match(
        "att|pool|seq|time"
    ):
        return example

    def swapped(value: Input) -> Input:
        leads = "batch" in value.shape[:2] and not {"length", "context"}.isdisjoint(value.shape[:2])
        if not leads or value.role == "mask":
            return value
        return replace(value, shape=(value.shape[1], value.shape[0], *value.shape[2:]))

    other = replace(example, inputs={name: swapped(value) for name, value in example.inputs.items()})
    return other if keeps_samples_apart(finder.evaluator, other) else example


def lead_shape(example: ExampleSpec) -> Shape:
    shapes = (value.shape for value in example.inputs.values() if value.shape and value.role != "mask")
    return next(shapes, ("batch", "length"))


def _optional_values(finder: InputFinder, example: ExampleSpec, name: str) -> Iterator[Input]:
    lead, shape = lead_shape(example), finder.bound()[0].get(name)
    if shape and "context" not in example.symbols and finder.roles[name] in ("mask", "lengths"):
        shape = tuple("length" if axis == "context" else axis for axis in shape)
    if shape:
        yield from finder.options(name, lead, shape)[:3]
    if finder.roles[name] == "mask":
        siblings = any(re.match("(context|memory|key|kv|enc).*mask", other) for other in finder.parameters)
        for_queries = re.match("tgt|q", name) or (siblings and name in ("mask", "attn_mask", "src_mask"))
        keys = "context" if "context" in example.symbols and not for_queries else None
        yield from roles.masks(finder.code, name, roles.mask_shapes(name, lead, keys))
    else:
        tokens = [replace(v, role="target") for v in example.inputs.values() if v.fill == "ids"]
        yield from tokens[:1] if finder.roles[name] == "target" else ()
        yield from finder.options(name, lead)[:5]


def _with(finder: InputFinder, example: ExampleSpec, name: str) -> ExampleSpec | None:
    """The example with an optional tensor that leaves the output's shape as it was."""
    before = [tensor.shape for tensor in tensors(finder.attempt(example).value)]
    for value in _optional_values(finder, example, name):
        other = example.with_input(name, value)
        result = finder.attempt(other)
        unchanged = [tensor.shape for tensor in tensors(result.value)][:1] == before[:1]
        if result.ok and tensors(result.value) and (unchanged or value.role == "target"):
            return other
    return None


def _optional(finder: InputFinder, example: ExampleSpec) -> list[str]:
    skips = finder.evaluator.by_position
    return [
        n for n, p in finder.parameters.items() if p.default is None and n not in example.inputs and not skips
    ]


def with_masks(finder: InputFinder, example: ExampleSpec) -> tuple[ExampleSpec, dict[str, Input]]:
    """The example with its masks, and the masks that only work on a batch of one."""
    broken = {}
    for name in (n for n in _optional(finder, example) if finder.roles[n] in ("mask", "lengths")):
        if found := _with(finder, example, name):
            value = found.inputs[name]
            taken = [
                (v.fill == "triangle", v.masked_axis)
                for v in example.inputs.values()
                if v.role in ("mask", "lengths")
            ]
            documented = finder.bound()[0].get(name, ())
            if "batch" in documented and "batch" not in value.shape:
                broken[name] = next(_optional_values(finder, example, name))
            elif (value.fill == "triangle", value.masked_axis) not in taken:
                example = found
        elif found := _with(finder, example.with_sizes(batch=1), name):
            broken[name] = found.inputs[name]
    for name, value in example.inputs.items():
        if (
            value.fill in ("padding", "triangle")
            and not value.text.startswith("add")
            and not (value.given or value.known)
        ):
            example = _polarised(finder, example, name)
    return example, broken


def _polarised(finder: InputFinder, example: ExampleSpec, name: str) -> ExampleSpec:
    """Unless the docs say, picks the mask's meaning (keep, hide or add) with which padding leaks least."""
    if roles.documented_polarity(finder.code, name) is not None:
        return example
    value = example.inputs[name]
    readings = [
        value,
        replace(value, hides=not value.hides),
        replace(value, hides=False, text="additive({})"),
    ]
    examples = [example.with_input(name, reading) for reading in readings]
    return min(examples, key=lambda one: _leak(finder.evaluator, one, name))


def _leak(evaluator: Evaluator, example: ExampleSpec, name: str) -> float:
    """The share of the output that moves when hidden positions change; over 1 if the output is unusable."""
    mask = example.inputs[name]

    def measure() -> float:
        model, inputs, fresh = (
            evaluator.build(example),
            evaluator.inputs(example),
            evaluator.inputs(example, seed=5),
        )
        before = _main(evaluator, model, evaluator.inputs(example))
        size = example.size(mask.masked_axis)
        hidden = ~padding_mask(example.sizes["batch"], size)
        if mask.fill == "triangle":
            hidden = (torch.arange(size) == size - 1).expand_as(hidden)
        for key, value in example.inputs.items():
            other_sequence = name.startswith("tgt") and value.role == "context"
            if (
                value.role != "mask"
                and not other_sequence
                and {"batch", mask.masked_axis} <= set(value.shape)
            ):
                axes = (value.shape.index("batch"), value.shape.index(mask.masked_axis))
                inputs[key].movedim(axes, (0, 1))[hidden] = fresh[key].movedim(axes, (0, 1))[hidden]
        after = _main(evaluator, model, inputs)
        if not finite(before) or not before.any():
            return 2.0
        return float((~torch.isclose(before, after, atol=1e-6)).float().mean())

    result = evaluator.attempt(example, measure)
    return float(result.value) if result.ok else 3.0


def with_extras(finder: InputFinder, example: ExampleSpec) -> Iterator[tuple[str, ExampleSpec]]:
    """Further ways to call it, each with one optional tensor that is documented or has a well-known name."""
    kept = {
        n: v for n, v in example.inputs.items() if n in finder.required or v.role not in ("mask", "lengths")
    }
    plain = replace(example, inputs=kept)
    for name in _optional(finder, example):
        wanted = (
            name in finder.hints.documented
            or finder.roles[name] != "data"
            or re.fullmatch(_WORTH_ADDING, name)
        )
        if wanted and finder.roles[name] not in ("mask", "lengths", "setting"):
            found = _with(finder, replace(plain, sizes={**plain.sizes, "context": SIZES["context"]}), name)
            if found:
                yield name, found
