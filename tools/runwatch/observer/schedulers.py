"""Learning-rate schedulers: their settings, and how often they step."""

from __future__ import annotations

import contextlib
import os
import weakref
from typing import Any

import torch

from . import optimizers, places, progress, values
from .log import emit, serial
from .patching import TORCH, after

MAX_SCHEDULERS = 400
MAX_ARGUMENTS = 64


class Scheduler:
    def __init__(self, scheduler: Any) -> None:
        self.id = serial()
        self.scheduler = weakref.ref(scheduler)
        self.steps = 0
        self.reported = 0
        self.position: Any = None
        self.site: places.Site | None = None
        self.arguments: list[float] = []


_known: dict[int, Scheduler] = {}
_every: list[Scheduler] = []


def install() -> None:
    module = torch.optim.lr_scheduler
    for kind in (getattr(module, "LRScheduler", None) or module._LRScheduler, module.ReduceLROnPlateau):
        after(kind, "__init__", TORCH, _built)
    progress.on_report.append(_report)
    for inherited in (_known, _every):
        os.register_at_fork(after_in_child=inherited.clear)


def _built(_: None, scheduler: Any, *__: Any, **___: Any) -> None:
    owner = optimizers.tracker(getattr(scheduler, "optimizer", None))
    if owner is None or len(_every) >= MAX_SCHEDULERS:
        return
    this = _known[id(scheduler)] = Scheduler(scheduler)
    _every.append(this)
    settings = {
        name: sorted(value) if name == "milestones" else value
        for name, value in vars(scheduler).items()
        if not name.startswith("_") and name not in ("last_epoch", "verbose", "best", "mode_worse")
        if name == "milestones" or isinstance(value, (int, float, str))
    }
    name = type(scheduler).__name__
    emit(
        "scheduler",
        id=this.id,
        optimizer=owner.id,
        name=name,
        site=places.site(),
        settings=values.plain(settings),
        lengths=[
            number for function in vars(scheduler).get("lr_lambdas", ())[:1] for number in _held(function)
        ],
    )
    # Each scheduler may inherit `step`, and must be counted once.
    if not getattr(type(scheduler).step, "watched", False):
        after(type(scheduler), "step", TORCH, _stepped)


def _held(function: Any) -> list[int]:
    """The whole numbers that a schedule's function was made with, one of which is its length."""
    held = [*getattr(function, "keywords", {}).values(), *getattr(function, "args", ())]
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # not yet assigned
            held.append(cell.cell_contents)
    return [number for number in held if type(number) is int]


def _stepped(_: None, scheduler: Any, *args: Any, **kwargs: Any) -> None:
    this = _known.get(id(scheduler))
    if this is None or this.scheduler() is not scheduler:
        return
    this.steps += 1
    this.position = getattr(scheduler, "last_epoch", None)
    if this.site is None:
        this.site = places.site()
    if (args or kwargs) and len(this.arguments) < MAX_ARGUMENTS:
        given = values.plain(next(iter((*args, *kwargs.values()))))
        if isinstance(given, (int, float)):
            this.arguments.append(given)


def _report() -> None:
    for this in _every:
        if this.steps > this.reported:
            this.reported = this.steps
            position = values.plain(this.position)
            emit(
                "scheduled",
                scheduler=this.id,
                steps=this.steps,
                position=position if isinstance(position, (int, float)) else this.steps,
                site=this.site,
                arguments=this.arguments,
            )
