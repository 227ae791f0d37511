"""Which samples each model was trained on, as fingerprints of its first batches."""

from __future__ import annotations

import os
from itertools import groupby, islice

import torch

from . import models, rows
from .log import emit_all
from .windows import clock

MAX_KEPT_VALUES = 2**16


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
    for _, group in groupby(_Kept.batches, lambda each: (each[2].shape[1], each[2].dtype, each[2].device)):
        alike = list(group)
        found = iter(rows.of_tensor(torch.cat([batch for _, _, batch in alike])))
        emit_all(
            "trained",
            [
                {"model": model, "step": step, "rows": list(islice(found, len(batch)))}
                for model, step, batch in alike
            ],
        )
    _Kept.batches.clear()
    _Kept.values = 0
