"""Today's values. They prove nothing right, but they notice any change.

Given `pinned=None`, each gives the values to pin. None depends on the order in which layers are built.
"""

import contextlib
import copy
import zlib

import pytest
import torch

from torchprobe.contracts.helpers import (
    Recording,
    backward,
    cast,
    copied,
    descend,
    floats,
    lacking,
    nudge_weight,
    same,
    stored,
    tensors,
)
from torchprobe.contracts.summaries import (
    changed_calls,
    changed_parts,
    checksum,
    checksum_by_name,
    merged,
    operations,
    summary,
)
from torchprobe.contracts.training import learning_rates, some_parameters

CHANGES = {
    "all_zero": torch.zeros_like,
    "all_one": torch.ones_like,
    "first_only": lambda x: x * (torch.arange(x.numel()) == 0).view(x.shape),
    "first_is_minus_one": lambda x: x.flatten().index_fill(0, torch.tensor(0), -1).view(x.shape),
    "narrowed": lambda x: x[..., :1],
    "one_sample": lambda x: x[:1],
    "axis_removed": lambda x: x[0],
    "axis_added": lambda x: x[None],
}


def changed_inputs(inputs, names, change):
    return {**inputs, **{name: CHANGES[change](inputs[name]) for name in names}}


class _SameDraws(torch.overrides.TorchFunctionMode):
    """Gives a tensor the same random numbers, whichever were drawn before it."""

    weight, steps = None, 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        first = args[0] if args else (kwargs or {}).get("tensor")
        if isinstance(first, torch.nn.Parameter) and first is not self.weight:
            self.weight, self.steps = first, 0
        # A loop that draws until it is content must get other numbers in the end.
        self.steps += 1
        torch.default_generator.manual_seed(self.steps // 64)
        return function(*args, **(kwargs or {}))


def _weights_by_name(model):
    """A tied weight is listed under the first of its names in the alphabet."""
    owners = {"": model} if isinstance(model, torch.nn.Module) else stored(model)
    names = {}
    for prefix, owner in owners.items():
        if isinstance(owner, torch.nn.Module):
            for name, weight in owner.named_parameters(prefix, remove_duplicate=False):
                names[weight] = min(name, names.get(weight, name))
    return {name: weight for weight, name in names.items()}


def _model_to_pin(example, nudge=None):
    with _SameDraws():
        model = example.new()
    if isinstance(model, torch.nn.Module) and (example.nudge if nudge is None else nudge):
        for name, weight in _weights_by_name(model).items():
            nudge_weight(weight, torch.default_generator.manual_seed(zlib.crc32(name.encode())))
    return model


def _hold(measured, pinned, parts=(), floor=1e-8, cause=list):
    """The values may be given in `pinned`, or one by one. `cause` may find words for why they differ."""
    if pinned is not None and (changes := changed_parts(dict(pinned) | dict(parts), measured, floor)):
        advice = "If that is intended, run test-architect with --update."
        raise AssertionError(f"{' '.join([*cause(), *changes])}\n{advice}")
    return measured


def _saved_buffers(model):
    if not isinstance(model, torch.nn.Module) or next(model.buffers(), None) is None:
        return {}
    buffers = dict(model.named_buffers())
    return {name: value for name, value in model.state_dict().items() if name in buffers}


def _results(example, model, inputs, watched):
    inputs, before = example.tracked(inputs), copied(_saved_buffers(model))
    with Recording() if watched else contextlib.nullcontext() as recording:
        output = example.run(model, inputs)
    steps, parts = recording.steps if watched else [], tuple(summary(output, "output").values())
    found = {"output": parts[0] if len(parts) == 1 else parts}
    # A few samples can come out the same from other probabilities.
    if drawn_from := [operands[0] for name, operands, _ in steps if name == "multinomial"]:
        found["probabilities"] = checksum(drawn_from)
    backward(output)
    gradients = {name: weight.grad for name, weight in _weights_by_name(model).items()}
    gradients.update({f" {name}": [t.grad for t in floats(value)] for name, value in inputs.items()})
    if tensors(gradients):
        found["gradients"] = checksum_by_name(gradients)
    if moved := {name: now for name, now in _saved_buffers(model).items() if not same(now, before.get(name))}:
        found["buffers"] = checksum_by_name(moved)
    return found


def pinned_results(
    example,
    pinned=(),
    calls="",
    training=False,
    times=(),
    names=(),
    change=None,
    dtype=None,
    nudge=None,
    without=None,
    **parts,
):
    """Pins the `output`, the `gradients`, the `probabilities` that it samples from and its `buffers`.

    `calls` are the operations of the plain example, and serve only to explain a failure. Inputs are scaled
    as `times` says, and those in `names` get the `change`. A library is to lack the function in `without`.
    """
    with lacking(without):
        model, inputs = _model_to_pin(example, nudge), changed_inputs(example.inputs(), names, change)
        inputs.update({name: inputs[name] * factor for name, factor in dict(times).items()})
        if isinstance(model, torch.nn.Module):
            model.train(training)
        if dtype:
            model, inputs = model.to(dtype), cast(inputs, dtype)
        found = _results(example, model, inputs, watched=pinned is None or "probabilities" in parts)
    return _hold(found, pinned, parts, cause=lambda: changed_calls(calls, calls_of(example)) if calls else [])


def pinned_corners(example, pinned=(), training=True, dtype=torch.float64, **facts):
    """Like `pinned_results`, on edge values and sizes that kill a mutant which other tests missed."""
    return pinned_results(example, pinned, training=training, dtype=dtype, **facts)


def calls_of(example):
    """The operations that the plain example runs."""
    usual = copy.copy(example)
    usual.options, usual.arguments = {}, {}
    model, inputs = usual.model(), usual.inputs()
    with Recording() as recording:
        usual.run(model, inputs)
    return operations(recording.steps)


def pinned_first_weights(example, pinned=(), without=None, **parts):
    """Pins how many weights a new model has `trained`, how many tensors `saved`, and their `checksum`."""
    with lacking(without):
        model = _model_to_pin(example, nudge=False)
    trained, saved = sum(w.numel() for w in model.parameters() if w.requires_grad), model.state_dict()
    return _hold(
        {"trained": trained, "saved": len(saved), "checksum": checksum_by_name(saved)}, pinned, parts
    )


def _state(model):
    found = {}
    for name, value in {**stored(model), **_weights_by_name(model)}.items():
        if not name.rpartition(".")[2].startswith("_") or not isinstance(model, torch.nn.Module):
            found.update(summary(value, name))
    return found


def pinned_action(example, pinned):
    """Pins what a call that gives no tensor returns, and what it changes in the object."""
    model = _model_to_pin(example)
    if isinstance(model, torch.nn.Module):
        model.eval()
    before = _state(model)
    found = summary(example.run(model, example.inputs()), "result")
    moved = {name: value for name, value in sorted(_state(model).items()) if before.get(name) != value}
    return _hold(found | merged(moved, "state"), pinned, floor=0)


def pinned_calls_in_turn(example, pinned=(), **parts):
    """Pins what a new model answers as it is used, which shows what it keeps between calls."""
    model, outputs = _model_to_pin(example, nudge=False), []
    for seed, training in enumerate([False, True, True, False]):
        model.train(training)
        outputs.append(checksum(example.run(model, example.inputs(seed=seed))))
    return _hold({"output": tuple(outputs)}, pinned, parts)


def pinned_dtypes(example, pinned=(), dtype=torch.float32, **parts):
    """Pins each output's dtype and shape."""
    outputs = tensors(example.run(example.model().to(dtype), cast(example.inputs(), dtype)))
    layouts = (f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}" for tensor in outputs[:6])
    return _hold({"output": " ".join(layouts)}, pinned, parts)


def pinned_refusals(example, error, names=(), change=None):
    """Pins the code's own checks of its arguments. With no error named yet, it lets the error through."""
    inputs = changed_inputs(example.inputs(), names, change)
    if error is None:
        example.run(example.new(), inputs)
        return
    with pytest.raises(error):
        example.run(example.new(), inputs)


def pinned_descent(example, pinned=(), **parts):
    """Pins where six steps of the optimizer end."""
    parameters = some_parameters()
    return _hold({"checksum": checksum(descend(example.new(0, parameters), parameters))}, pinned, parts)


def pinned_schedule(example, pinned, steps):
    """Pins the first and the last learning rate, and a checksum of them all."""
    rates = learning_rates(example, steps)[0]
    whole = checksum(torch.tensor(rates, dtype=torch.float64))
    return _hold(
        {"first rate": rates[0][0], "last rate": rates[-1][0], "schedule": whole}, pinned, floor=1e-12
    )
