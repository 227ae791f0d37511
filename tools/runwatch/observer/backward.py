"""Backward passes. All are counted, and some are recorded with the gradients before and after."""

from __future__ import annotations

from typing import Any

import torch

from . import losses, memory, models, optimizers, patching, trained_rows, windows
from .log import emit
from .loop import FIRST_STEPS, emit_detail, is_detailed, now
from .patching import surrounded
from .windows import clock, window


def install() -> None:
    """Most passes are only counted. That is done in place: in a small loop, each further call shows."""
    original = torch.autograd.backward
    in_full = surrounded(original, _before_backward, _after_backward)

    def backward(*args: Any, **kwargs: Any) -> Any:
        if (
            patching.is_compiling()
            or now.wants_loss
            or clock.in_backward
            or models.fingerprinted
            or window.left
            or clock.steps < clock.detailed_until
        ):
            return in_full(*args, **kwargs)
        now.missed += 1
        clock.in_backward = True
        try:
            return original(*args, **kwargs)
        finally:
            clock.in_backward = False

    patching.replace(torch.autograd, "backward", backward)


def _before_backward(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if clock.in_backward:
        return None  # a checkpointed block
    clock.in_backward = True
    loss = args[0] if args else kwargs.get("tensors")
    loss = loss[0] if isinstance(loss, (list, tuple)) and loss else loss
    if now.stepped or clock.in_step:
        now.losses, now.stepped = [], False
    if type(loss) is torch.Tensor and len(now.losses) < 256:
        now.losses.append(loss.detach() if now.unscaled_loss is None else now.unscaled_loss)
    now.unscaled_loss = None
    if models.fingerprinted:
        trained_rows.keep()
    if clock.steps == 0:
        clock.detailed_until = max(clock.detailed_until, 1)
    if not is_detailed() or (clock.steps == 0 and now.detailed > 100):
        now.missed += 1
        if losses.now.forward is not None:
            emit("unfollowed", forward=losses.now.forward, step=clock.steps)
            losses.after_forward(None)
        if window.left:
            windows.close()
        return ()
    windows.pause()
    window.forwards = 0
    losses.after_forward(None)
    forwards, whole = memory.marks_behind(loss, models.MARK)
    return (optimizers.gradient_holders(), forwards, whole)


def _after_backward(token: Any) -> None:
    clock.in_backward = False
    if token:
        before, forwards, whole = token
        emit_detail(
            "backward",
            before=before,
            after=optimizers.gradient_holders(),
            forwards=forwards,
            whole=whole,
            in_step=clock.in_step,
        )
        windows.resume()
        if clock.steps < FIRST_STEPS:
            windows.look()
