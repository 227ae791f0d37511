"""The optimizers that the run built: their settings, their parameters and how far each has come."""

from __future__ import annotations

import os
import weakref
from typing import Any

import torch

from . import loaders, places, values, weights
from .log import emit, serial
from .windows import clock

MAX_OPTIMIZERS = 200
SAMPLED_PARAMETERS = 24


class Optimizer:
    def __init__(self, optimizer: Any) -> None:
        self.id = serial()
        self.optimizer = weakref.ref(optimizer)
        self.steps = 0
        self.stride = 1
        self.stepping = False
        self.quiet_steps = 0
        """How many of the coming steps need only be counted."""
        self.epochs = 0
        self.last_pass: loaders.Pass | None = None
        self.loaders: set[int] = set()
        self.batch_size: int | None = None
        self.points: list[tuple[int, float | None, float | None]] = []
        self.reported = 0
        self.misplaced: set[str] = set()

    def parameters(self) -> list[torch.Tensor]:
        groups = getattr(self.optimizer(), "param_groups", ())
        return [parameter for group in groups for parameter in group["params"]]

    def holding_gradients(self) -> list[int]:
        """Which of a fixed sample of its parameters have a gradient that is not zero."""
        parameters = self.parameters()
        sample = range(0, len(parameters), len(parameters) // SAMPLED_PARAMETERS + 1)
        return [index for index in sample if weights.has_gradient(parameters[index])]


known: dict[int, Optimizer] = {}
every: list[Optimizer] = []


def install() -> None:
    for inherited in (known, every):
        os.register_at_fork(after_in_child=inherited.clear)


def tracker(optimizer: Any) -> Optimizer | None:
    found = known.get(values.identity(optimizer))
    return found if found is not None and found.optimizer() is optimizer else None


def alive() -> list[Optimizer]:
    return [each for each in known.values() if each.optimizer() is not None]


def register(optimizer: Any) -> bool:
    """False if there are too many to follow."""
    if len(every) >= MAX_OPTIMIZERS:
        return False
    this = Optimizer(optimizer)
    parameters = this.parameters()
    shared = {id(parameter) for parameter in parameters}
    same = [each.id for each in alive() if {id(parameter) for parameter in each.parameters()} == shared]
    known[values.identity(optimizer)] = this
    every.append(this)
    emit(
        "optimizer",
        id=this.id,
        name=type(optimizer).__name__,
        site=places.site(),
        step=clock.steps,
        groups=groups_of(optimizer),
        defaults=[str(name) for name in optimizer.defaults],
        replaces=same,
    )
    return True


def groups_of(optimizer: Any) -> list[dict[str, Any]]:
    return [
        {
            **{
                key: values.plain(value)
                for key, value in group.items()
                if key not in ("params", "param_names")
            },
            "parameters": sum(weights.size(parameter) for parameter in group["params"]),
        }
        for group in optimizer.param_groups[:200]
    ]


def gradient_holders() -> dict[int, list[int]]:
    return {each.id: each.holding_gradients() for each in alive()[-8:]}
