"""Small tools that the contracts and the examples share."""

import contextlib
import pkgutil
import random
import sys
from types import SimpleNamespace

import pytest
import torch


def reseed(seed):
    """Seeds the CPU's generators. `torch.manual_seed` seeds every device, and is a hundred times slower."""
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def tensors(value):
    """Every dense tensor in a nested value, in order."""
    if isinstance(value, torch.Tensor):
        return [value] if value.layout == torch.strided else []
    if isinstance(value, dict):
        value = list(value.values())
    elif isinstance(value, torch.distributions.Distribution):
        # Read from `vars`, since asking for one parametrisation stores the other.
        held = [item for name, item in vars(value).items() if name in ("_param", "base_dist")]
        value = held or [item for name, item in vars(value).items() if not name.startswith("_")]
    elif hasattr(value, "__dataclass_fields__") and not isinstance(value, type):
        value = [getattr(value, name, None) for name in value.__dataclass_fields__]
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors(item)]
    return []


def floats(value):
    """The floating-point tensors in a nested value."""
    return [tensor for tensor in tensors(value) if tensor.is_floating_point()]


def each(function, value):
    """A nested value with `function` applied to every tensor in it."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: each(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(each(function, item) for item in value)
    return value


def copied(value):
    """A copy that shares no memory or history with the original."""
    return each(lambda tensor: tensor.detach().clone(), value)


def cast(value, dtype):
    """A copy with its floating-point tensors in `dtype`; ids and masks stay as they are."""
    return each(lambda t: t.to(dtype) if t.is_floating_point() else t, copied(value))


def main_tensor(value):
    """The first floating-point tensor of a nested value, or else its first tensor."""
    return (floats(value) or tensors(value))[0]


def with_layers_in_eval(inputs):
    """The inputs, with each layer among them in eval mode, since the caller sets a layer's mode."""
    return {
        name: value.eval() if isinstance(value, torch.nn.Module) else value for name, value in inputs.items()
    }


def along(axis, selection):
    """An index that selects along one axis."""
    return (slice(None),) * axis + (selection,)


def stand_in(kind="Object", /, **attributes):
    """An object of a class called `kind`, with only the attributes that the code reads."""
    return type(kind, (SimpleNamespace,), {})(**attributes)


class StandInLayer(torch.nn.Module):
    """A dummy layer that takes any arguments, and returns `results` tensors shaped like the first."""

    def __init__(self, results=1):
        super().__init__()
        self.results = results

    def forward(self, *args, **kwargs):
        output = tensors([args, kwargs])[0].tanh()
        return output if self.results == 1 else (output,) * self.results


def imported(name):
    """A class or function from another of the project's files, named as in "package.module:Name"."""
    return pkgutil.resolve_name(name)


def model_with(parameters):
    """A model with one layer for each of these parameters."""
    return torch.nn.Sequential(*(torch.nn.ParameterList([parameter]) for parameter in parameters))


def lengths(batch, length):
    """A different length for each sample, the first being full."""
    return (length - 2 * torch.arange(batch)).clamp(min=1)


def padding_mask(batch, length):
    """True at real positions. Samples are padded unequally, so a mixed-up row shows."""
    return torch.arange(length) < lengths(batch, length)[:, None]


def additive(visible):
    """A boolean mask as scores to add: 0 where visible, very negative elsewhere."""
    return torch.zeros(visible.shape).masked_fill(~visible, -1e4)


def one_hot(classes, batch, *size):
    """Random one-hot labels, with the classes on axis 1."""
    labels = torch.randint(classes, (batch, *size))
    return torch.nn.functional.one_hot(labels, classes).movedim(-1, 1).float().contiguous()


def nudge_weight(weight, generator):
    if weight.requires_grad and weight.is_floating_point() and weight.numel():
        # Wide layers move less, or their outputs would grow from layer to layer.
        step = min(0.1, (weight.numel() // len(weight) if weight.dim() > 1 else 1) ** -0.5)
        weight.detach().add_(step * torch.randn(weight.shape, generator=generator))


def nudged(model, seed=2):
    """The model with its weights moved as training would: initial zeros and ones hide mistakes."""
    generator = torch.Generator().manual_seed(seed)
    for weight in model.parameters():
        nudge_weight(weight, generator)
    return model


@contextlib.contextmanager
def lacking(name):
    """As if a library did not have the function with this dotted name, if one is given."""
    with pytest.MonkeyPatch.context() as patch:
        if name:
            patch.delattr(name)
        yield


def uneven(tensor):
    """Fixed weights of the same shape, all different: equal ones let errors cancel."""
    weights = torch.cos(1 + 2.4 * torch.arange(tensor.numel(), dtype=torch.float64))
    return weights.view(tensor.shape).to(tensor)


def widened(tensor):
    """The tensor with its elements scaled from small to large, to reach both sides of any threshold."""
    return tensor * torch.logspace(-0.8, 0.5, tensor.numel()).view(tensor.shape)


def total(output):
    """One number that depends on every element of the output."""
    return sum((tensor * uneven(tensor)).sum() for tensor in floats(output))


def backward(output):
    """Backpropagate from every output, with an upstream gradient that is not all ones."""
    loss = total(output)
    if isinstance(loss, torch.Tensor) and loss.requires_grad:
        loss.backward()


def slopes_agree(function, values, step=1e-6):
    """Whether autograd's slope along one direction for each value equals a central difference. Needs
    float64.
    """
    result = function(*values)
    gradients = [None] * len(values)
    if result.requires_grad:
        gradients = torch.autograd.grad(result, values, allow_unused=True)
    for i, gradient in enumerate(gradients):
        direction = uneven(values[i]).sin()
        ends = [function(*values[:i], values[i] + h * direction, *values[i + 1 :]) for h in (step, -step)]
        measured = (ends[0] - ends[1]).item() / (2 * step)
        claimed = 0 if gradient is None else (gradient * direction).sum().item()
        if not abs(claimed - measured) <= 1e-3 * abs(measured) + 1e-5:
            return False
    return True


def finite(value):
    """Whether there is no NaN or infinity anywhere in a nested value."""
    # A sum is far quicker, and settles all but the rare case.
    return all(tensor.detach().sum().isfinite() or tensor.isfinite().all() for tensor in floats(value))


def same(first, second):
    """Whether two nested values are equal to the last bit."""
    first, second = tensors(first), tensors(second)
    return len(first) == len(second) and all(
        a.shape == b.shape and torch.equal(a.nan_to_num(), b.nan_to_num())
        for a, b in zip(first, second, strict=True)
    )


def _surely_close(got, wanted, tolerance):
    """Far quicker than `assert_close`, and never more lenient."""
    plain = got.is_cpu and wanted.is_cpu and got.dtype in (torch.float32, torch.float64)
    return plain and torch.allclose(got.detach(), wanted.detach(), rtol=tolerance, atol=tolerance / 100)


def assert_same(actual, expected, why, tolerance=1e-4):
    """`assert_close` over nested values, at a tolerance that follows their magnitude."""
    for got, wanted in zip(tensors(actual), tensors(expected), strict=True):
        if got.shape == wanted.shape and got.dtype == wanted.dtype and _surely_close(got, wanted, tolerance):
            continue
        largest = wanted.detach().abs().nan_to_num().max() if floats(wanted) and wanted.numel() else 0
        torch.testing.assert_close(
            got,
            wanted,
            rtol=tolerance,
            atol=tolerance * min(max(float(largest), 0.01), 100),
            equal_nan=True,
            check_dtype=False,
            msg=lambda detail: f"{why}\n{detail}",
        )


def graph(value):
    """Every autograd node that a nested value keeps alive."""
    seen, waiting = set(), [tensor.grad_fn for tensor in tensors(value)]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [parent for parent, _ in node.next_functions]
    return seen


def stored(model):
    """Everything that the model and its layers hold besides their parameters, by name."""
    if not isinstance(model, torch.nn.Module):
        return dict(getattr(model, "__dict__", {}))
    held = dict(model.named_buffers())
    for prefix, layer in model.named_modules():
        for name, value in vars(layer).items():
            if name not in ("_parameters", "_buffers", "_modules"):
                held[f"{prefix}.{name}".lstrip(".")] = value
    return held


def footprint(model):
    """For each thing that the model holds: its entries, elements and autograd nodes together."""
    sizes = {}
    for name, value in stored(model).items():
        entries, held = len(value) if isinstance(value, list | dict) else 0, tensors(value)
        sizes[name] = entries + (len(graph(held)) + sum(t.numel() for t in held) if held else 0)
    return sizes


class OneDevice(torch.overrides.TorchFunctionMode):
    """Refuses to mix devices in one operation, as a GPU does."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        # A GPU does take indices in brackets, and sequence lengths, from the CPU.
        lenient = name == "__getitem__" or "pack" in name or name in ("lstm", "gru", "ctc_loss")
        operands = [t for t in (floats if lenient else tensors)([args, kwargs]) if t.dim() > 0]
        moves = name in ("to", "type_as", "copy_", "expand_as", "view_as", "__setitem__") or "new_" in name
        if not moves and len({tensor.device for tensor in operands}) > 1:
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}")
        return function(*args, **(kwargs or {}))


class CpuForCuda(torch.overrides.TorchFunctionMode):
    """Leaves on the CPU what the code sends to CUDA by name."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        def here(value):
            return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value

        if function is torch.Tensor.cuda:
            return args[0]
        return function(*map(here, args), **{name: here(value) for name, value in (kwargs or {}).items()})


def on_cpu(function):
    """The same function, for a machine that has no GPU."""

    def without_cuda(*args, **kwargs):
        with CpuForCuda():
            return function(*args, **kwargs)

    return without_cuda


def descend(optimizer, parameters, steps=6):
    """Take steps on a fixed, uneven bowl, and return where the parameters end."""
    for _ in range(steps):
        optimizer.zero_grad()
        bowl(parameters).backward()
        optimizer.step()
    return copied(parameters)


def bowl(parameters):
    """A convex loss whose curvature differs in every direction."""
    return sum(((1.5 + uneven(p)) * (p - 0.5) ** 2).sum() for p in parameters)


class Recording(torch.overrides.TorchFunctionMode):
    """Notes each operation in `steps`, as its name, its operands and its results."""

    def __init__(self):
        super().__init__()
        self.steps = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.steps.append((getattr(function, "__name__", ""), tensors([args, kwargs]), tensors(result)))
        return result


def unused(steps, output):
    """The indices of the steps with a result that neither a later step nor the output takes up."""
    used = {id(tensor) for _, operands, _ in steps for tensor in operands}
    used |= {id(tensor) for tensor in tensors(output)}
    return [i for i, (_, _, results) in enumerate(steps) if any(id(t) not in used for t in results)]


def scrambles(name, operands, results):
    """Whether a step is a reshape that moves an axis, rather than only splitting and merging axes."""
    if name not in ("view", "reshape", "view_as", "reshape_as") or not results[0].numel():
        return False
    shapes = operands[0].shape, results[0].shape
    before, after = ([(size, shape[i + 1 :].numel()) for i, size in enumerate(shape)] for shape in shapes)
    moved = any(size == other > 1 and a != b for size, a in before for other, b in after)
    return moved and any(a % b and b % a for _, a in before for _, b in after)


def broadcasts_to_square(operands, results):
    """Whether a step made an (n, n) table of an (n, 1) and an (n,)."""
    n = results[0].shape[0] if results and results[0].dim() else 0
    return n > 1 and results[0].shape == (n, n) and {t.shape for t in operands} == {(n, 1), (n,)}


def made_by(steps, tensor):
    """The name of the operation that computed a tensor, whatever has rearranged it since."""
    rearranging = ("view", "reshape", "flatten", "squeeze", "transpose", "permute", "contiguous", "float")
    for name, operands, results in reversed(steps):
        if any(result is tensor for result in results):
            if name not in rearranging:
                return name
            tensor = operands[0]
    return ""
