"""What a call gives back, and how its shape follows the sizes of the inputs."""

from dataclasses import dataclass
from typing import Any

import torch

from torchprobe.contracts.helpers import floats, tensors
from torchprobe.deduce.evaluator import Evaluator
from torchprobe.deduce.example import Axis, ExampleSpec, Shape

DERIVED = "?"
"""An axis that depends on a size without being equal to it, as after a strided convolution."""


@dataclass(frozen=True)
class Outputs:
    shapes: list[Shape]
    """One for each tensor in the output."""
    free: dict[str, int]
    """The sizes that may vary, each with a second value that works."""
    follows: dict[str, list[int]]
    """For each of those, the axes of the main output that change with it."""
    main: int
    """The index of the first floating-point tensor."""

    @property
    def shape(self) -> Shape:
        return self.shapes[self.main]


def accessor(value: Any) -> str:
    """Source that picks the main tensor out of an output. `{}` marks the place of the output."""
    main = (floats(value) or tensors(value))[0]
    if value is main:
        return "{}"
    if isinstance(value, dict):
        steps = [(f'["{key}"]', item) for key, item in value.items() if str(key).isidentifier()]
    else:
        steps = [(f"[{i}]", item) for i, item in enumerate(value)] if isinstance(value, list | tuple) else []
    step = next((step for step, item in steps if item is main), None)
    return "{}" + step if step else "floats({})[0]" if floats(value) else "tensors({})[0]"


def _resized(
    evaluator: Evaluator, example: ExampleSpec, name: str, count: int
) -> tuple[int, list[torch.Tensor]] | None:
    size = example.sizes[name]
    for other in (size + 1,) if name == "batch" else (size + 2, size * 2):
        result = evaluator.try_call(example.with_sizes(**{name: other}))
        if result.ok and len(tensors(result.value)) == count:
            return other, tensors(result.value)
    return None


def observe(evaluator: Evaluator, example: ExampleSpec, value: Any) -> Outputs:
    """Change one size at a time, and see which axes of the output follow."""
    base = tensors(value)
    main = next((i for i, tensor in enumerate(base) if tensor.is_floating_point()), 0)
    shapes: list[list[Axis]] = [list(tensor.shape) for tensor in base]
    free: dict[str, int] = {}
    follows: dict[str, list[int]] = {}
    for name, size in example.symbols.items():
        if (found := _resized(evaluator, example, name, len(base))) is None:
            continue
        free[name], follows[name] = found[0], []
        for index, (before, after) in enumerate(zip(base, found[1], strict=True)):
            for axis, (old, new) in enumerate(zip(before.shape, after.shape, strict=False)):
                if old != new and before.dim() == after.dim():
                    plain = (old, new) == (size, found[0]) and shapes[index][axis] == old
                    shapes[index][axis] = name if plain else DERIVED
                    follows[name] += [axis] * (index == main)
    return Outputs([tuple(shape) for shape in shapes], free, follows, main)
