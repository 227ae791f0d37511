"""Each optimizer's curve of loss and learning rate, written out every few seconds."""

from __future__ import annotations

import time
from typing import Any, Callable

import torch

from . import process, trained_rows, values
from .log import emit
from .loop import now
from .optimizers import Optimizer, every
from .patching import TORCH

POINTS_PER_DOUBLING = 64
SECONDS_BETWEEN_REPORTS = 2.0

on_report: list[Callable[[], None]] = []


class _Next:
    report = 0.0


def install() -> None:
    process.at_end.append((TORCH, _report))


def _point(this: Optimizer, rate: Any) -> tuple[int, float | None, float | None]:
    parts = now.losses
    readable = parts and all(values.is_tensor(each) and each.numel() == 1 for each in parts)
    loss = sum(each.item().real for each in parts) if readable else None
    is_number = isinstance(rate, (int, float)) or (values.is_tensor(rate) and rate.numel() == 1)
    return this.steps, loss, float(rate) if is_number else None


def add_point(this: Optimizer, rate: Any) -> None:
    """The stride doubles as the run goes on, so a long one costs few readings of the device."""
    this.points.append(_point(this, rate))
    if this.steps >= 2 * POINTS_PER_DOUBLING * this.stride:
        this.stride *= 2
    if len(this.points) >= POINTS_PER_DOUBLING or time.monotonic() > _Next.report:
        _report()


def record_misplaced(this: Optimizer) -> None:
    """torch's optimizers read their settings from the groups alone, whatever is set as `optimizer.lr`."""
    optimizer = this.optimizer()
    if optimizer is None or not type(optimizer).__module__.startswith("torch.optim."):
        return
    for name in optimizer.defaults.keys() & vars(optimizer).keys() - this.misplaced:
        value, used = vars(optimizer)[name], [group.get(name) for group in optimizer.param_groups]
        if all(type(each) in (int, float) for each in (value, *used)) and value not in used:
            this.misplaced.add(name)
            emit("misplaced", optimizer=this.id, name=name, value=value, used=used[0])


def _report() -> None:
    _Next.report = time.monotonic() + SECONDS_BETWEEN_REPORTS
    trained_rows.record()
    for this in every:
        if this.steps > this.reported:
            emit(
                "progress",
                optimizer=this.id,
                steps=this.steps,
                epochs=this.epochs,
                batch_size=this.batch_size,
                loaders=sorted(this.loaders),
                points=this.points,
            )
            this.points, this.reported = [], this.steps
            record_misplaced(this)
    for hook in on_report:
        hook()
    if every and torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        emit("device_memory", peak=torch.cuda.max_memory_allocated())
