"""Repairs an input's size from the numbers in an error message."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from torchprobe.deduce.evaluator import Attempt
from torchprobe.deduce.example import SIZES, Axis, ExampleSpec

_USUAL_SIDES = (28, 32, 64, 84)


def resizings(failure: Attempt) -> Iterator[ExampleSpec]:
    """Replace a size that the error mentions by another that it mentions."""
    example = failure.example
    sizes = re.sub(r"(dimension|dim|number|argument|position) #?\d+|\d[dD]\b", "", failure.message)
    numbers = list(dict.fromkeys(int(n) for n in re.findall(r"(?<![\w.])\d+(?=x|\b)|(?<=\dx)\d+", sizes)))
    # Parts that an axis is split into add up to its size.
    numbers += [sum(map(int, parts.split(","))) for parts in re.findall(r"sizes=\[([\d, ]+)\]", sizes)]
    pairs = [
        (got, wanted) for got in numbers[:8] for wanted in reversed(numbers[:8]) if got != wanted and wanted
    ]
    if found := re.search(
        r"\(\d+x(\d+) and (\d+)x\d+\)|to have (\d+) channels, but got (\d+)", failure.message
    ):
        pairs = [(int(found[1] or found[4]), int(found[2] or found[3]))]
        pairs += [
            (a, a * pairs[0][1] // pairs[0][0])
            for a in _sizes(example)
            if pairs[0][0] and a * pairs[0][1] % pairs[0][0] == 0
        ]
    for got, wanted in [*_differences(failure.message), *pairs]:
        yield from _replaced(example, got, wanted)
    if found and len(example.inputs) > 1:
        yield from _widened(example, pairs[0][1] - pairs[0][0])
    if found and "height" in example.symbols:
        area = example.sizes["height"] * example.sizes["width"] * pairs[0][1] / max(pairs[0][0], 1)
        for side in sorted({round(math.sqrt(area)), 8, 16, *_USUAL_SIDES}, key=lambda s: abs(s * s - area)):
            yield example.with_sizes(height=max(side, 1), width=max(side, 1))
    if "is invalid for input of size" in failure.message and "height" in example.symbols:
        yield from (example.with_sizes(height=side, width=side) for side in _USUAL_SIDES)
    if re.search("out of (range|bounds)|smaller than", failure.message):
        for name, value in example.inputs.items():
            if value.fill == "ids" and value.high != 2:
                yield example.with_input(name, replace(value, high=2))
    # Ids may come as floating-point numbers, which the code casts.
    for name, value in (
        reversed(list(example.inputs.items())) if "out of range in self" in failure.message else ()
    ):
        if value.fill == "normal":
            yield example.with_input(name, replace(value, fill="float_ids", high=2))


def _differences(message: str) -> list[tuple[int, int]]:
    """Where an error shows two shapes of one rank, the sizes in which they differ."""
    shapes = [re.findall(r"\d+", text) for text in re.findall(r"\[\d+(?:, \d+)+\]", message)]
    if len(shapes) != 2 or len(shapes[0]) != len(shapes[1]):
        return []
    return [(int(a), int(b)) for a, b in zip(*shapes, strict=True) if a != b and int(b)]


def _widened(example: ExampleSpec, missing: int) -> Iterator[ExampleSpec]:
    """Where inputs are joined before a layer, any one of them may make up the difference."""
    for name, value in example.inputs.items():
        for index, axis in enumerate(value.shape):
            if value.is_real and isinstance(axis, int) and axis + missing > 0:
                shape = (*value.shape[:index], axis + missing, *value.shape[index + 1 :])
                yield example.with_input(name, replace(value, shape=shape))


def _sizes(example: ExampleSpec) -> list[int]:
    axes = dict.fromkeys(axis for value in example.inputs.values() for axis in reversed(value.shape))
    return [example.size(axis) for axis in axes if axis != "batch"]


def _replaced(example: ExampleSpec, got: int, wanted: int) -> Iterator[ExampleSpec]:
    symbol: Axis = next((name for name, size in example.symbols.items() if size == wanted), wanted)
    if any(got in value.shape for value in example.inputs.values()) and symbol != "batch":
        yield example.renamed({got: wanted})
    for name, size in example.symbols.items():
        if size == got and name != "batch" and name in SIZES:
            yield example.with_sizes(
                **({"height": wanted, "width": wanted} if name in ("height", "width") else {name: wanted})
            )
    for name, value in reversed(list(example.inputs.items())):
        for index, axis in enumerate(value.shape):
            if example.size(axis) == got and axis != "batch" and symbol != "batch":
                yield example.with_input(
                    name, replace(value, shape=(*value.shape[:index], symbol, *value.shape[index + 1 :]))
                )
