"""What is switched on at once, and what waits for an import."""

from __future__ import annotations

import os
from types import ModuleType

from . import code, files, options, process, reporting, seeds, windows
from .patching import TORCH, when_imported

OLDEST_TORCH = (1, 7)


def start() -> None:
    for part in (process, files, seeds, options, reporting):
        part.install()
    process.at_end.append((process.PROCESS, windows.close_for_good))
    when_imported("torch", TORCH, _watch_torch)
    when_imported(
        "torch._dynamo", TORCH, lambda _: None
    )  # so that its import is neither traced nor collected
    if os.environ.get("RUNWATCH_EVERY_CALL"):
        code.trace_every_call()


def _watch_torch(torch: ModuleType) -> None:
    if tuple(int(number) for number in torch.__version__.split(".")[:2]) < OLDEST_TORCH:
        TORCH.step_aside(f"it needs torch 1.7 or later, and this is {torch.__version__}")
        return
    from . import (
        backward,
        checkpoints,
        compiler,
        gradients,
        loaders,
        models,
        modes,
        optimizers,
        progress,
        schedulers,
        steps,
        trained_rows,
    )

    training = (optimizers, steps, backward, gradients, trained_rows, progress, schedulers)
    for part in (models, modes, *training, loaders, checkpoints, compiler):
        part.install()
    progress.on_report.append(options.record_mentions_early)
