"""The code computes what its docs say, and throws none of its results away."""

import copy
import inspect

import torch
import torch.nn.functional as F

from torchprobe.contracts.helpers import (
    Recording,
    along,
    assert_same,
    broadcasts_to_square,
    floats,
    made_by,
    main_tensor,
    reseed,
    same,
    scrambles,
    stored,
    tensors,
    total,
    unused,
    widened,
)

REDUCTIONS = {
    "none": lambda losses: losses,
    "mean": lambda losses: losses.mean(),
    "sum": lambda losses: losses.sum(),
    "sum of the last axis": lambda losses: losses.sum(-1),
    "mean of the last axis": lambda losses: losses.mean(-1),
    "mean of the sums of the last axis": lambda losses: losses.sum(-1).mean(),
    "mean of the samples' sums": lambda losses: losses.sum() / len(losses),
    "sum of each sample": lambda losses: losses.flatten(1).sum(1),
    "mean of each sample": lambda losses: losses.flatten(1).mean(1),
    "mean of the sums of axis 1": lambda losses: losses.sum(1).mean(),
}


def reference_value(formula, model, inputs, given, weights, values):
    """What a formula gives, with each of its variables taken from the inputs, the model or the values."""
    held = {**stored(model), **dict(model.named_parameters())}
    known = {"model": model, **values, **{variable: held[name] for variable, name in weights.items()}}
    known.update({variable: inputs[name] for variable, name in given.items()})
    reseed(0)
    return formula(**{name: known[name] for name in inspect.signature(formula).parameters})


def matches(
    example,
    formula,
    why,
    given=(),
    weights=(),
    values=(),
    reduction="none",
    widen=(),
    small=False,
    training=False,
    slope=None,
    tolerance=1e-5,
):
    """Code that is almost the formula still trains, only worse. On `small` inputs the small terms decide."""
    model, inputs = example.model(training), example.inputs()
    inputs.update({name: inputs[name] * 0.01 if small else widened(inputs[name]) for name in widen})
    inputs = example.tracked(inputs) if slope else inputs
    expected = reference_value(formula, model, inputs, dict(given), dict(weights), dict(values))
    expected, output = REDUCTIONS[reduction](expected), example.output(model, inputs)
    assert_same(output, expected, why, tolerance)
    if slope:
        slopes = [torch.autograd.grad(total(result), inputs[slope]) for result in (output, expected)]
        assert_same(*slopes, "The values are right, but the gradients are not the formula's.", tolerance=1e-3)


def matches_multi_head_attention(example, names, layers, heads, why, packing="", causal=False, scale=None):
    """With the same projections, it must give what torch's own attention gives.

    `layers` make the queries, keys and values, and then the output. `packing` says how fewer layers make all
    three. `scale` takes the queries.
    """
    model, inputs = example.model(), example.inputs()
    waiting = [model.get_submodule(name) for name in layers]
    sources = [inputs[names[0]], inputs[names[min(1, len(names) - 1)]], inputs[names[-1]]]
    if packing == "keys with values":
        q, (k, v) = waiting.pop(0)(sources[0]), waiting.pop(0)(sources[1]).chunk(2, dim=-1)
    elif packing == "side by side":
        q, k, v = waiting.pop(0)(sources[0]).chunk(3, dim=-1)
    elif packing == "head by head":
        q, k, v = (t.flatten(2) for t in waiting.pop(0)(sources[0]).unflatten(-1, (heads, 3, -1)).unbind(3))
    else:
        q, k, v = (waiting.pop(0)(source) for source in sources)
    q, k, v = (t.unflatten(-1, (heads, -1)).transpose(1, 2) for t in (q, k, v))
    attended = F.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale and scale(q))
    expected = torch.nn.Sequential(*waiting)(attended.transpose(1, 2).flatten(2))
    assert_same(example.output(model, inputs), expected, why)


def positions_are_treated_alike(example, axis=1):
    """Without position codes, shuffling the input must shuffle the output alike."""
    model, inputs = example.model(), example.inputs()
    expected = example.output(model, inputs).roll(2, axis)
    inputs.update({name: inputs[name].roll(2, at) for name, at in example.axes("length").items()})
    why = "The output depends on the order of positions: a reshape mixes them with heads or features."
    assert_same(example.output(model, inputs), expected, why)


def is_normalised(example, axis, why, norm=1, position=None):
    """A sum or a length taken over the wrong axis gives numbers that look just as plausible."""
    output = example.run(example.model(), example.inputs())
    output = main_tensor(output) if position is None else tensors(output)[position]
    sizes = output.sum(axis) if norm == 1 else output.norm(dim=axis)
    assert_same(sizes, torch.ones_like(sizes), why, tolerance=1e-3)


def each_patch_is_one_square(example, x, side):
    """Without a `permute` between the two reshapes, a patch is a strip of the image."""
    model, inputs, sizes = example.model(), example.inputs(), example.sizes
    count = sizes["batch"] * sizes["height"] * sizes["width"] // side**2
    before, corner = example.output(model, inputs).reshape(count, -1), inputs[x]
    for size, extent in (("batch", 1), ("height", side), ("width", side)):
        corner = corner[along(example.axes(size)[x], slice(extent))]
    corner += 1
    moved = (example.output(model, inputs).reshape(count, -1) != before).any(1).sum().item()
    assert moved == 1, f"One square of the image is spread over {moved} patches."


def inverse_undoes_forward(example, x, inverse):
    """A flow's samples are only right if the two directions agree. `inverse` takes a model and its output."""
    model, inputs = example.model(), example.inputs()
    restored = floats(inverse(model, example.output(model, inputs)))[0]
    assert_same(restored, inputs[x], "The inverse does not give back the input of `forward`.", tolerance=1e-3)


def log_determinant_is_the_jacobians(example, x):
    """A flow with a wrong log-determinant still trains, but its likelihood is wrong."""
    model, sample = example.model(), example.inputs()[x]
    jacobian = torch.autograd.functional.jacobian(lambda given: model(given)[0], sample)
    expected = jacobian.reshape(sample.numel(), -1).slogdet().logabsdet
    why = "The log-determinant is not that of the Jacobian."
    assert_same(model(sample)[1].sum(), expected, why, tolerance=1e-3)


def option_has_an_effect(example):
    """An ignored option wastes every experiment that varies it."""
    usual = copy.copy(example)
    usual.options, usual.arguments = {}, {}
    results = []
    for one in (usual, example):
        model = one.model(training=True)
        results.append([one.run(model, one.inputs()), model.state_dict()])
    assert not same(*results), "An option is accepted, but has no effect."


def output_depends_on(example, name):
    """With one name typed for another, a model trains happily on half of its data."""
    model, inputs = example.model(), example.inputs()
    changed = {**inputs, name: example.inputs(seed=5)[name]}
    assert not same(example.run(model, changed), example.run(model, inputs)), f"`{name}` has no effect."


def _steps(example):
    model, inputs = example.model(), example.inputs()
    with Recording() as recording:
        output = example.call(model, inputs)
    return recording.steps, output


def no_reshape_stands_in_for_a_transpose(example):
    """`view` and `reshape` give any shape that is asked for, but leave the elements in their order."""
    for name, operands, results in _steps(example)[0]:
        assert not scrambles(name, operands, results), (
            f"A {name} from {tuple(operands[0].shape)} to {tuple(results[0].shape)} mixes up the axes."
        )


def result_is_used(example, operation, spare=0):
    """An operation gives a new tensor, and leaves its operand as it was."""
    steps, output = _steps(example)
    lost = [steps[i][0] for i in unused(steps, output)]
    assert lost.count(operation) <= spare, f"A result of `{operation}` is computed and then thrown away."


def no_column_meets_a_row(example):
    """(n, 1) against (n,) broadcasts to (n, n) without a word, and a mean then hides it."""
    for name, operands, results in _steps(example)[0]:
        why = f"`{name}` broadcasts a column against a row, and so pairs each sample with every other."
        assert not broadcasts_to_square(operands, results), why


def logits_are_not_probabilities(example, operation, source):
    """The operation expects logits. Given probabilities, the model trains but never grows confident."""
    steps, _ = _steps(example)
    sources = [made_by(steps, operands[0]) for name, operands, _ in steps if name == operation]
    assert source not in sources, f"`{operation}` is given the output of a {source}."


def is_never_negative(example):
    """A loss of this kind is a distance or a divergence."""
    model = example.model()
    for seed in range(8):
        value = example.output(model, example.inputs(seed=seed)).min()
        assert value >= -1e-6, f"It gives {value:.3g}, but it cannot be negative."


def better_predictions_cost_less(example, x, y):
    """With a sign wrong, training runs smoothly away from the answer."""
    model, inputs = example.model(), example.inputs()
    target = inputs[y]
    if not target.is_floating_point():
        right = 4.0 * F.one_hot(target, inputs[x].shape[-1])
        wrong = -right
    elif target.min() < 0:
        right, wrong = target, -target
    else:
        right, wrong = 0.05 + 0.9 * target, 0.95 - 0.9 * target
    costs = [example.output(model, {**inputs, x: guess}).mean() for guess in (right, wrong)]
    assert costs[0] < costs[1], (
        f"A right prediction costs {costs[0]:.3g}, and a wrong one only {costs[1]:.3g}."
    )


def reductions_agree(example, built, names=("sum", "mean")):
    """`mean` and `sum` are those of what `none` gives."""

    def reduced(how):
        one = example.varied({"reduction": how}) if built else example.varied((), {"reduction": how})
        return one.output(one.model(), one.inputs())

    for how in names:
        why = f"With reduction='{how}' it is not the {how} of the unreduced loss."
        assert_same(reduced(how), REDUCTIONS[how](reduced("none")), why)
