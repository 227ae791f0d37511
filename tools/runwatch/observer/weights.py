"""For each layer of each model: who holds its weights, and whether they get gradients and move."""

from __future__ import annotations

from typing import Any, Iterator

import torch

from . import growth, models
from .log import emit
from .values import checksum, is_tensor

MAX_LAYERS = 2000


def size(parameter: torch.Tensor) -> int:
    return 0 if type(parameter).__name__.startswith("Uninitialized") else parameter.numel()


def _gradient(parameter: torch.Tensor) -> torch.Tensor | None:
    return parameter.grad if is_tensor(parameter) and parameter.is_leaf else None


def has_gradient(parameter: torch.Tensor) -> bool:
    gradient = _gradient(parameter)
    if gradient is not None and gradient.is_sparse:
        return gradient._nnz() > 0
    return gradient is not None and is_tensor(gradient) and bool(torch.count_nonzero(gradient))


def _layers(model: models.Model, root: torch.nn.Module) -> Iterator[tuple[str, torch.nn.Module, bool]]:
    """Each with its name, and whether the model registers it."""
    registered = set()
    for name, layer in root.named_modules():
        registered.add(id(layer))
        yield name, layer, True
    for reference in model.layers:
        stray = reference()
        if stray is not None and id(stray) not in registered:
            yield type(stray).__name__, stray, False


def record(optimizer: int, held: dict[int, list[torch.Tensor]]) -> None:
    """Called at a step of `optimizer`, while the gradients are in place."""
    holders: dict[int, set[int]] = {}
    for each, parameters in held.items():
        for parameter in parameters:
            holders.setdefault(id(parameter), set()).add(each)
    for model in list(models.known.values())[-32:]:
        root = model.module()
        if root is not None and model.forwards:
            layers = [_layer(model, holders, *entry) for entry in _layers(model, root)]
            emit("weights", model=model.id, optimizer=optimizer, layers=[*filter(None, layers)][:MAX_LAYERS])
            growth.record_hooks(model.id, root)


def _layer(
    model: models.Model, holders: dict[int, set[int]], name: str, layer: Any, registered: bool
) -> dict[str, Any] | None:
    parameters = [each for each in layer._parameters.values() if is_tensor(each) and each.requires_grad]
    if not parameters:
        return None
    unheld = [each for each in parameters if id(each) not in holders]
    loose = [each for each in unheld if has_gradient(each)]
    total = sum(checksum(each) for each in unheld or parameters)
    return {
        "name": name,
        "site": models.built_at.get(id(layer)),
        "registered": registered,
        "order": model.called.get(id(layer)),
        "optimizers": sorted({holder for each in parameters for holder in holders.get(id(each), ())}),
        "unheld": sum(each.numel() for each in loose),
        "reached": any(_gradient(each) is not None for each in parameters),
        "moved": model.sums.setdefault(id(layer), total) != total,
    }
