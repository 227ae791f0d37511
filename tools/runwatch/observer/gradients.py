"""What a script does to its gradients between backward passes and steps: zeroing, scaling and clipping."""

from __future__ import annotations

import inspect
from types import FrameType
from typing import Any

import torch

from . import patching, places, windows
from .log import emit
from .loop import emit_detail, is_detailed, now
from .optimizers import alive
from .patching import TORCH, after
from .windows import clock

NO_LIMIT = 1e6
"""Clipping to so large a norm is the usual way to measure it."""


def install() -> None:
    for name in ("clip_grad_norm_", "clip_grad_value_"):
        _watch_clipping(name)
    for owner in (torch.optim.Optimizer, torch.nn.Module):
        windows.on_call[id(inspect.unwrap(owner.zero_grad).__code__)] = _zeroing
    scaler = getattr(torch.amp, "GradScaler", None) if hasattr(torch, "amp") else None
    scaler = scaler or torch.cuda.amp.GradScaler
    after(scaler, "scale", TORCH, _scaled)
    after(scaler, "unscale_", TORCH, lambda *_, **__: setattr(now, "scaled", False))


def _scaled(_: Any, scaler: Any, outputs: Any) -> None:
    if isinstance(outputs, torch.Tensor) and scaler.is_enabled():
        now.unscaled_loss, now.scaled = outputs.detach(), True


def _zeroing(frame: FrameType) -> None:
    if is_detailed():
        now.detailed += 1
        emit("zero", site=places.site(frame), step=clock.steps)


def _watch_clipping(name: str) -> None:
    original = getattr(torch.nn.utils, name)

    def clip(parameters: Any, *args: Any, **kwargs: Any) -> Any:
        if not patching.is_compiling() and TORCH.on and is_detailed():
            if inspect.isgenerator(parameters):
                parameters = list(parameters) or parameters  # torch warns of a spent generator
            TORCH.run(_clipping, parameters, next(iter((*args, *kwargs.values())), None))
        return original(parameters, *args, **kwargs)

    patching.replace(torch.nn.utils.clip_grad, name, clip)
    setattr(torch.nn.utils, name, clip)


def _clipping(parameters: Any, limit: Any) -> None:
    if isinstance(limit, (int, float)) and limit >= NO_LIMIT:
        return
    if inspect.isgenerator(parameters):
        parameters = []
    if isinstance(parameters, (list, tuple)):
        clipped = {id(parameter) for parameter in parameters}
        holders = [each.id for each in alive() if any(id(held) in clipped for held in each.parameters())]
        emit_detail("clip", optimizers=holders, parameters=len(clipped), scaled=now.scaled)
