"""What a subject takes, gives and is built of, for the docstrings of its suite."""

from collections.abc import Iterator

import torch

from torchprobe.checks.category import CALLABLES, METHODS
from torchprobe.deduce.example import Shape
from torchprobe.deduce.outputs import DERIVED
from torchprobe.deduce.subject import Subject

_CONTAINERS = (torch.nn.Sequential, torch.nn.ModuleList, torch.nn.ModuleDict)
_MAX_SHAPES = 3


def _shown(shape: Shape) -> str:
    return f"({', '.join(map(str, shape)).replace(DERIVED, '*')})" if shape else "a scalar"


def summary(subject: Subject, name: str) -> str:
    """A sentence such as "`Head` maps x (batch, 12) to (batch, 3)."."""
    origin = " The example is a declared one." * (subject.example.origin == "declared")
    if subject.kind not in (*CALLABLES, *METHODS):
        return f"`{name}`, at small sizes.{origin}"
    given = {key: value.shape for key, value in subject.example.inputs.items() if value.is_tensor}
    inputs = " and ".join(f"{key} {_shown(shape)}" if shape else key for key, shape in given.items())
    shapes = subject.outputs.shapes
    outputs = " and ".join([*map(_shown, shapes[:_MAX_SHAPES]), *["more"] * (len(shapes) > _MAX_SHAPES)])
    outputs = "the same shape" if list(given.values()) == shapes and len(shapes) == 1 else outputs
    return f"`{name}` {f'maps {inputs} to' if inputs else 'gives'} {outputs}.{origin}"


def _layers(module: torch.nn.Module) -> Iterator[str]:
    for child in module.children():
        yield from _layers(child) if type(child) in _CONTAINERS else [type(child).__name__]


def parts(subject: Subject) -> list[str]:
    """The classes of the layers that it holds."""
    if subject.kind != "module" or subject.suffix:
        return []
    return [name for name in dict.fromkeys(_layers(subject.run.model)) if name.isidentifier()]
