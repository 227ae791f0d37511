"""Optimizer steps. All are counted, and some are recorded with the gradients and the weights."""

from __future__ import annotations

import os
from typing import Any

import torch

from . import loaders, memory, models, optimizers, patching, progress, values, weights, windows
from .log import emit
from .loop import FIRST_STEPS, emit_detail, is_detailed, now
from .optimizers import Optimizer, alive, every, groups_of, tracker
from .patching import TORCH, after, surrounded
from .windows import clock, window

WEIGHTS_AT_STEPS = (1, 3, 8, 64, 1024)


def install() -> None:
    after(torch.optim.Optimizer, "__init__", TORCH, _built)
    os.register_at_fork(after_in_child=lambda: setattr(now, "stepper", None))


def _built(_: None, optimizer: Any, *__: Any, **___: Any) -> None:
    if not optimizers.register(optimizer):
        return
    now.wants_loss = True
    if not getattr(type(optimizer).step, "watched", False):
        _watch_steps(type(optimizer))
    clock.detailed_until = max(clock.detailed_until, clock.steps + 2)
    windows.look(windows.GLANCE)


def _watch_steps(kind: Any) -> None:
    """Most steps are only counted. That is done in place: in a small loop, each further call shows."""
    original = kind.step
    in_full = surrounded(original, _before_step, _after_step)

    def step(*args: Any, **kwargs: Any) -> Any:
        this = None if patching.is_compiling() else now.stepper
        if (
            this is None
            or not (this.quiet_steps and args and this.optimizer() is args[0])
            or clock.in_step
            or window.left
            or clock.steps < clock.detailed_until
            or loaders.now.latest is not this.last_pass
        ):
            return in_full(*args, **kwargs)
        this.quiet_steps -= 1
        this.steps += 1
        now.missed += 1
        this.stepping = clock.in_step = True
        try:
            return original(*args, **kwargs)
        finally:
            this.stepping = clock.in_step = now.scaled = False
            now.stepped = True
            now.wants_loss = now.wants_loss or not this.quiet_steps
            clock.steps += 1

    patching.replace(kind, "step", step)


def _before_step(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    this = tracker(args[0]) if args else None
    if this is None or this.stepping:
        return None
    this.stepping, outer, clock.in_step = True, clock.in_step, True
    this.steps += 1
    rate = args[0].param_groups[0].get("lr") if args[0].param_groups else None
    if not (clock.steps < clock.detailed_until or this.steps in WEIGHTS_AT_STEPS):
        now.missed += 1
        return (this, outer, rate, None, False)
    has_closure = any(callable(each) for each in (*args[1:], *kwargs.values()))
    windows.pause()
    if this.steps == 1:
        emit("groups", optimizer=this.id, groups=groups_of(args[0]))
        models.record_device(next(filter(values.is_tensor, this.parameters()), None))
    if not has_closure:
        _record_weights(this)
    holding = this.holding_gradients() if is_detailed() else None
    if has_closure:
        windows.resume()
    return (this, outer, rate, holding, has_closure)


def _after_step(token: Any) -> None:
    this, clock.in_step, rate, holding, has_closure = token
    this.stepping, now.stepped, now.scaled = False, True, False
    if has_closure:  # the gradients exist only now, as under Lightning or L-BFGS
        windows.pause()
        _record_weights(this)
    if holding is not None:
        emit_detail("step", optimizer=this.id, holding=holding, closure=has_closure)
    clock.steps += 1
    if this is not now.stepper:
        now.stepper, now.taking_turns = this, this.steps > 1
    latest = loaders.now.latest
    if latest is not this.last_pass and latest is not None and not latest.ended:
        _new_epoch(this, latest)
    if this.steps % this.stride == 0:
        progress.add_point(this, rate)
    now.wants_loss = now.taking_turns or (this.steps + 1) % this.stride == 0
    # Only the step that gives the next point is looked at. The last quiet one asks for its loss.
    this.quiet_steps = 0 if now.wants_loss else this.stride - this.steps % this.stride - 1
    if this.steps <= FIRST_STEPS and len(every) <= 32:
        memory.record(this.id)
        clock.detailed_until = max(clock.detailed_until, clock.steps + 3)
        if this.steps < FIRST_STEPS // 2 + 2:
            windows.look()
    if window.left and clock.steps >= window.until_step:
        windows.close()
    if window.paused:
        windows.resume()


def _record_weights(this: Optimizer) -> None:
    if this.steps in WEIGHTS_AT_STEPS:
        progress.record_misplaced(this)
        weights.record(this.id, {each.id: each.parameters() for each in alive()})


def _new_epoch(this: Optimizer, latest: loaders.Pass) -> None:
    this.last_pass = latest
    this.epochs += 1
    this.batch_size = this.batch_size or latest.loader.batch_size
    if latest.loader.id is not None:
        this.loaders.add(latest.loader.id)
