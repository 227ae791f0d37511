"""Which samples each model was trained on, as fingerprints of its first batches."""

from __future__ import annotations

import os

import torch

from . import models, rows
from .log import emit
from .windows import clock

MAX_KEPT_VALUES = 2**18


class _Kept:
    batches: list[tuple[int, int, torch.Tensor]] = []  # noqa: RUF012
    """The model, the step and the inputs of the latest backward passes, until the next report."""
    values = 0


def install() -> None:
    os.register_at_fork(after_in_child=_Kept.batches.clear)


def keep() -> None:
    for model in models.fingerprinted:
        if model.last_rows is not None:
            _Kept.batches.append((model.id, clock.steps, model.last_rows))
            _Kept.values += model.last_rows.numel()
            model.last_rows = None
    models.fingerprinted.clear()
    if _Kept.values > MAX_KEPT_VALUES:
        record()


def record() -> None:
    """Many batches at once, which takes a fraction of the time that one in each step would."""
    for model, step, batch in _Kept.batches:
        emit("trained", model=model, step=step, rows=rows.of_tensor(batch))
    _Kept.batches.clear()
    _Kept.values = 0
