"""Where the training loop stands, and whether it is being recorded in full."""

from __future__ import annotations

from typing import Any

import torch

from . import places
from .log import emit
from .optimizers import Optimizer
from .windows import clock

FIRST_STEPS = 8
"""So many steps of each optimizer are recorded in full."""
MAX_DETAILED = 3000


class _Now:
    losses: list[torch.Tensor] = []  # noqa: RUF012
    """What `backward` was called on for the coming step."""
    wants_loss = True
    stepper: Optimizer | None = None
    taking_turns = False
    """Several optimizers step in turn, so any backward pass may be for a point of some curve."""
    stepped = False
    unscaled_loss: torch.Tensor | None = None
    scaled = False
    detailed = 0
    missed = 0
    """Changes whenever something goes unrecorded, so that a gap is never taken for an omission."""


now = _Now()


def is_detailed() -> bool:
    detailed = clock.steps < clock.detailed_until and now.detailed < MAX_DETAILED
    now.missed += not detailed
    return detailed


def emit_detail(event: str, **fields: Any) -> None:
    now.detailed += 1
    emit(event, site=places.site(), step=clock.steps, missed=now.missed, **fields)
