"""Training and evaluation mode: when a script switches, and which layers act on the mode."""

from __future__ import annotations

import linecache
from types import FrameType
from typing import Any

import torch
from torch import nn

from . import growth, losses, patching, windows
from .models import mode_matters, now
from .patching import TORCH, after
from .windows import clock, window

_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")


class _State:
    switching_mode = False
    random_state: list[torch.Tensor] | None = None


def install() -> None:
    patching.around(nn.Module, "train", _switching_mode, _switched_mode)
    _watch_no_grad()
    after(getattr(torch, "inference_mode", None), "__enter__", TORCH, _gradients_off)
    windows.on_builtin["c_call", "scaled_dot_product_attention"] = _attending
    windows.on_builtin["c_return", "scaled_dot_product_attention"] = _attended
    for name in _DROPOUTS:
        losses.on_call(name, _dropout)
    losses.on_call("batch_norm", _batch_norm)


def _switching_mode(*_: Any) -> bool | None:
    if _State.switching_mode:
        return None  # one of its layers
    _State.switching_mode = True
    return True


def _switched_mode(_: bool) -> None:
    _State.switching_mode = False
    growth.record_evaluations()
    if windows.is_due(("mode", windows.stack_key())):
        windows.look()


def _watch_no_grad() -> None:
    """Through what `no_grad` calls, since TorchScript compiles the source of `no_grad` itself."""
    original = torch.set_grad_enabled.__init__

    def __init__(self: Any, mode: bool) -> None:
        original(self, mode)
        if not (mode or patching.is_compiling() or clock.in_step):
            TORCH.run(_gradients_off)

    patching.replace(torch.set_grad_enabled, "__init__", __init__)


def _gradients_off(*_: Any) -> None:
    if now.forward is None and not window.left and windows.is_due(("grad", windows.stack_key(2))):
        windows.look(windows.GLANCE)


def _dropout(frame: FrameType) -> None:
    given, caller = frame.f_locals, frame.f_back
    if isinstance(given.get("p"), (int, float)) and given["p"] > 0 and caller is not None:
        stated = True
        if given.get("training") and now.layer is not None and not now.layer.training:
            # `training` defaults to True, and only the call's own text tells whether that was meant.
            line = linecache.getline(caller.f_code.co_filename, caller.f_lineno)
            stated = "True" in line or "training" in line or line.count("(") != line.count(")")
        mode_matters("dropout", bool(given.get("training")), frame, stated)


def _random_state() -> list[torch.Tensor]:
    on_gpu = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if on_gpu else [])]


def _attending(*_: Any) -> None:
    _State.random_state = (
        _random_state() if now.forward is not None and len(now.forward["modes"]) < 2 else None
    )


def _attended(frame: FrameType, _: Any) -> None:
    """The arguments of a function written in C cannot be seen, but attention draws numbers only to drop."""
    if (
        _State.random_state
        and now.layer is not None
        and not all(map(torch.equal, _State.random_state, _random_state()))
    ):
        mode_matters("dropout", True, frame, stated=now.layer.training)


def _batch_norm(frame: FrameType) -> None:
    if frame.f_locals.get("running_mean") is not None:
        mode_matters("batch norm", bool(frame.f_locals.get("training")), frame)
