"""Forward passes: of which model, in which mode, on what, and what became of the result."""

from __future__ import annotations

import os
import sys
import weakref
from types import FrameType
from typing import Any, Callable

import torch
from torch import nn

from . import code, growth, loaders, losses, patching, places, rows, values, windows
from .log import emit, serial
from .patching import TORCH, after
from .values import identity
from .windows import clock, window

MAX_MODELS = 500
MAX_FORWARDS = 5000
FORWARDS_IN_A_WINDOW = 4
BATCHES_OF_AN_EVALUATION = 64
MAX_ROWS_OF_A_FORWARD = 512
CALLS_FINGERPRINTED = 128
MARK = "runwatch"


class Model:
    def __init__(self, module: nn.Module) -> None:
        self.id = serial()
        self.module = weakref.ref(module)
        self.called: dict[int, int] = {}
        """The order in which its layers ran, by their ids."""
        self.layers: list[weakref.ref[nn.Module]] = []
        """The layers that ran, whether it registers them or not."""
        self.forwards = 0
        self.fingerprinted = 0
        self.quiet_calls: dict[tuple[int, bool, bool], int] = {}
        """For each line and mode that it is called in, how many of the coming calls need no attention."""
        self.last_rows: torch.Tensor | None = None
        self.sums: dict[int, float] = {}


class _Now:
    forward: dict[str, Any] | None = None
    model: Model | None = None
    layer: nn.Module | None = None
    forwards = 0


now = _Now()


known: dict[int, Model] = {}
built_at: dict[int, places.Site] = {}
before_forward: list[Callable[[], None]] = []
_reported: set[tuple[str, str]] = set()


def install() -> None:
    after(nn.Module, "__init__", TORCH, _built)
    windows.on_forward, windows.on_close = _entering, _forget_forward
    os.register_at_fork(after_in_child=known.clear)
    losses.install(lambda: now.forward is not None)


def _built(_: None, module: nn.Module, *__: Any, **___: Any) -> None:
    if len(built_at) >= values.MAX_REMEMBERED:
        return
    outermost = None
    for frame in places.frames(places.direct_caller()):
        if frame.f_code.co_name != "__init__" or code.first_argument(frame) is not module:
            break
        outermost = frame
        if places.user_file(frame.f_code.co_filename):
            code.CODE.run(code.note, frame, True)
    built_at[id(module)] = places.site(frame)
    given = {} if outermost is None else code.arguments(outermost)
    given = {name: value for name, value in given.items() if value is not module}
    needs: dict[str, str] = {}
    values.built_with[id(module)] = (type(module), values.expressions(given, needs), needs)
    windows.glance("module")


def model_of(module: nn.Module) -> Model | None:
    """None for a module without weights, such as a loss."""
    model = known.get(identity(module))
    if model is not None and model.module() is module:
        return model
    for key in [key for key, each in known.items() if each.module() is None]:
        del known[key]
    if (
        len(known) >= MAX_MODELS
        or "_parameters" not in vars(module)
        or not any(True for _ in module.parameters())
    ):
        return None
    model = known[identity(module)] = Model(module)
    dropouts = (
        each for each in module.modules() if isinstance(each, nn.modules.dropout._DropoutNd) and each.p
    )
    dropout = built_at.get(id(next(dropouts, None)))
    emit("model", id=model.id, name=_name(module), site=built_at.get(id(module)), dropout=dropout)
    return model


def _name(module: nn.Module) -> str:
    """A library's wrapper around one model, such as DistributedDataParallel, takes that model's name."""
    children = list(module.children())
    is_users = places.user_file(getattr(sys.modules.get(type(module).__module__), "__file__", None) or "<")
    is_wrapper = not (is_users or isinstance(module, nn.Sequential) or module._parameters)
    return _name(children[0]) if is_wrapper and len(children) == 1 else type(module).__name__


def _entering(frame: FrameType) -> None:
    module = code.first_argument(frame)
    if not isinstance(module, nn.Module):
        return
    if now.forward is None:
        _begin(module, frame)
    model = now.model
    if model is not None and now.forward is not None:
        now.layer = module
        if id(module) not in model.called and len(model.called) < values.MAX_REMEMBERED:
            model.called[id(module)] = len(model.called)
            model.layers.append(weakref.ref(module))
        if isinstance(module, (nn.RNNBase, nn.MultiheadAttention)):
            _sequence_layer(module, frame, now.forward)


def _sequence_layer(layer: Any, frame: FrameType, forward: dict[str, Any]) -> None:
    if layer.dropout and getattr(layer, "num_layers", 2) > 1:  # applied in C
        mode_matters("dropout", layer.training, frame)
    given = rows.first_tensor(list(code.arguments(frame).values()))
    time_first = given is not None and given.dim() == 3 and not getattr(layer, "batch_first", False)
    if given is not None and time_first and forward["loader"] is None and forward["batch"] == len(given):
        forward["batch"] = given.shape[1]


def mode_matters(kind: str, active: bool, frame: FrameType, stated: bool = True) -> None:
    if now.forward is not None and len(now.forward["modes"]) < 8:
        entry = {"kind": kind, "active": bool(active), "stated": stated, "site": places.site(frame)}
        if not any(
            all(each[key] == entry[key] for key in ("kind", "active", "stated"))
            for each in now.forward["modes"]
        ):
            now.forward["modes"].append(entry)


def _begin(module: nn.Module, frame: FrameType) -> None:
    model = model_of(module) if now.forwards < MAX_FORWARDS else None
    if model is None:
        return
    given = [value for value in code.arguments(frame).values() if value is not module]
    if any(isinstance(value, torch.Tensor) and not values.is_tensor(value) for value in given[:1]):
        return  # being traced or transformed
    for hook in before_forward:
        hook()
    forwards = window.forwards
    windows.look()
    window.forwards = forwards + 1
    now.forwards += 1
    model.forwards += 1
    clock.detailed_until = max(clock.detailed_until, clock.steps + 2)
    inputs, this_pass = rows.first_tensor(given), loaders.current()
    batched = inputs is not None and inputs.dim() > 0
    now.model, windows.on_return[frame] = model, _returned
    now.forward = {
        "id": serial(),
        "model": model.id,
        "site": places.site(frame.f_back),
        "step": clock.steps,
        "training": module.training,
        "grad": torch.is_grad_enabled(),
        "batch": len(inputs) if inputs is not None and batched else None,
        "rows": rows.of_tensor(inputs[:MAX_ROWS_OF_A_FORWARD]) if inputs is not None and batched else [],
        "loader": this_pass and this_pass.loader.id,
        "pass_number": this_pass and this_pass.number,
        "batch_number": this_pass and this_pass.batches,
        "modes": [],
        "checksum": None if id(module) in built_at else _checksum(module),
    }
    record_device(inputs)
    _watch_calls(type(module))


def _checksum(module: nn.Module) -> float | None:
    parameters = [each for each in module.parameters() if values.is_tensor(each)]
    ends = [*parameters[:2], *parameters[-2:]]
    return sum(map(values.checksum, ends)) if ends else None


def record_device(tensor: torch.Tensor | None) -> None:
    if tensor is None:
        return
    precision = str(tensor.dtype)[6:] if tensor.is_floating_point() else ""
    kind = tensor.device.type
    if hasattr(torch, "get_autocast_dtype") and kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind):
        precision = f"{str(torch.get_autocast_dtype(kind))[6:]} autocast"
    elif kind == "cuda" and torch.is_autocast_enabled():
        precision = "autocast"
    if (str(tensor.device), precision) not in _reported:
        _reported.add((str(tensor.device), precision))
        name = f" ({torch.cuda.get_device_name(tensor.device)})" if tensor.is_cuda else ""
        emit("device", device=f"{tensor.device}{name}", precision=precision)


def _returned(result: Any) -> None:
    forward = now.forward
    _forget_forward()
    if forward is None:
        return
    outputs = list(dict.values(result)) if isinstance(result, dict) else result
    for output in list(outputs)[:16] if isinstance(outputs, (list, tuple)) else [outputs]:
        tensor = rows.first_tensor(output)
        if tensor is not None and tensor.grad_fn is not None:
            node: Any = tensor.grad_fn
            node.metadata.setdefault(MARK, []).append(forward["id"])
            if not forward["training"]:
                growth.follow(node, forward)
    emit("forward", **forward)
    losses.after_forward(forward["id"])
    this_pass = loaders.current()
    # An evaluation's first pass is followed to its end, for the value that each batch adds.
    whole = this_pass is not None and this_pass.number == 1 and not this_pass.loader.trained_on
    if window.forwards >= (BATCHES_OF_AN_EVALUATION if whole else FORWARDS_IN_A_WINDOW):
        windows.shorten(0 if window.forwards > BATCHES_OF_AN_EVALUATION else 300)
        window.until_step = clock.steps


def _forget_forward() -> None:
    now.forward = now.model = now.layer = None


def _watch_calls(kind: Any) -> None:
    """Between windows, only a model's own calls are seen: one from a new line or in a new mode opens one.

    The hook goes on the class, since one on the instance would be pickled and copied with it.
    """
    is_generated = hasattr(kind, "graph") or kind.__module__.startswith("torch.jit")
    if kind.__call__ is nn.Module.__call__ and not is_generated:
        kind.__call__ = _watched_call


def _watched_call(self: Any, *args: Any, **kwargs: Any) -> Any:
    if not patching.is_compiling():
        model = known.get(identity(self))
        if model is not None:
            how = (sys._getframe(1).f_lasti, self.training, torch.is_grad_enabled())
            if model.quiet_calls.get(how):
                model.quiet_calls[how] -= 1
                model.last_rows = None
            else:
                TORCH.run(_calling, model, self, args or kwargs, how)
    return nn.Module.__call__(self, *args, **kwargs)


def _calling(model: Model, module: nn.Module, inputs: Any, how: tuple[int, bool, bool]) -> None:
    if now.forward is not None or clock.in_backward or model.module() is not module:
        return
    if windows.is_due((model.id, how)) and not window.left:
        windows.look()
    model.last_rows = None
    if torch.is_grad_enabled() and model.fingerprinted < CALLS_FINGERPRINTED:
        model.fingerprinted += 1
        batch = rows.first_tensor(inputs)
        if batch is not None and batch.dim() > 0:
            kept = rows.matrix(
                batch if len(batch) <= MAX_ROWS_OF_A_FORWARD else batch[:MAX_ROWS_OF_A_FORWARD]
            )
            model.last_rows = None if kept is None else kept.clone()  # the script may refill its buffer
            fingerprinted.append(model)
    elif len(model.quiet_calls) < values.MAX_REMEMBERED:
        model.quiet_calls[how] = windows.skip_ahead((model.id, how))


fingerprinted: list[Model] = []
"""The models whose last input is not yet known to have been trained on."""
