"""Gradients reach every weight that should learn, and they are correct."""

import torch

from torchprobe.contracts.helpers import (
    assert_same,
    backward,
    cast,
    finite,
    floats,
    slopes_agree,
    total,
    uneven,
)


def backward_gives_finite_gradients(example):
    """An in-place write, or the root of a zero, only shows on the way back."""
    model, inputs = example.model(training=True), example.tracked(example.inputs())
    backward(example.run(model, inputs))
    gradients = [tensor.grad for tensor in [*floats(inputs), *model.parameters()]]
    assert finite(gradients), "An ordinary input gives NaN or infinite gradients."


def every_weight_gets_a_gradient(example, unused=(), nonzero=False):
    """A weight that is cut off, or never used, keeps its random start for ever."""
    model = example.model(training=True)
    backward(example.run(model, example.inputs()))
    weights = {name: w for name, w in model.named_parameters() if w.requires_grad and name not in unused}
    starved = [name for name, w in weights.items() if w.grad is None or (nonzero and not w.grad.any())]
    assert not starved, f"No gradient reaches {', '.join(starved[:6])}, so it never learns."


def gradients_match_finite_differences(example, names, thorough=False):
    """A value can be right and its gradient wrong; training only gets worse."""
    model, inputs = example.model().double(), cast(example.inputs(), torch.float64)

    def function(*values):
        return total(example.run(model, {**inputs, **dict(zip(names, values, strict=True))}))

    values = [inputs[name].clone().requires_grad_() for name in names]
    agree = slopes_agree(function, values)
    # Second, because a gradcheck that fails goes on to work out the whole Jacobian.
    if agree and thorough:
        agree = torch.autograd.gradcheck(function, values, fast_mode=True, raise_exception=False)
    assert agree, "The gradient with respect to the input disagrees with finite differences."


def weights_get_the_whole_gradient(example):
    """Without `create_graph=True`, a term made of gradients changes the value and trains nothing."""
    model, inputs = example.model().double(), cast(example.inputs(), torch.float64)
    weights = dict(model.named_parameters())

    def function(*values):
        def changed(**given):
            return torch.func.functional_call(model, dict(zip(weights, values, strict=True)), (), given)

        return total(example.run(changed, inputs))

    agree = slopes_agree(function, list(weights.values()))
    assert agree, "The gradient with respect to the weights disagrees with finite differences."


def backward_follows_the_upstream_gradient(example, x):
    """With `.sum().backward()` the upstream gradient is all ones, which hides its absence."""
    inputs = example.tracked(example.inputs())
    output = example.output(example.model(), inputs)
    upstream = uneven(output)
    (once,) = torch.autograd.grad(output, inputs[x], upstream, retain_graph=True)
    intact = torch.equal(upstream, uneven(output))
    assert intact, "Backward overwrites the upstream gradient, which other branches share."
    twice = torch.autograd.grad(output, inputs[x], 2 * upstream)
    assert_same(twice, 2 * once, "Doubling the upstream gradient does not double the result of backward.")


def gradient_passes(example, x, signs):
    """An estimator is there to pass the gradient on: straight (1), reversed (-1), or at all (both)."""
    inputs = example.tracked(example.inputs())
    output = example.output(example.model(training=True), inputs)
    assert output.requires_grad, "The output is cut off from the input's gradient."
    (gradient,) = torch.autograd.grad(total(output), inputs[x], allow_unused=True)
    sign = 0 if gradient is None else (gradient * uneven(output)).sum().sign()
    assert sign in signs, f"The gradient is not {'passed straight through' if 1 in signs else 'reversed'}."


def weight_scales_the_pull_on_the_input(example, x, option):
    """Swapped stop-gradients give the same value, and the wrong gradients."""
    pulls = []
    for weight in (0.25, 0.5):
        inputs = example.tracked(example.inputs())
        output = example.run(example.varied({option: weight}).new(), inputs)
        loss = next(tensor for tensor in floats(output) if tensor.dim() == 0 and tensor.requires_grad)
        pulls += torch.autograd.grad(loss, inputs[x])
    why = f"The gradient to the input does not grow with `{option}`: the stop-gradients are swapped."
    assert_same(pulls[1], 2 * pulls[0], why)


def no_gradient_reaches(example, name):
    """The docs make this input a fixed target. A target that can move collapses towards the prediction."""
    inputs = example.tracked(example.inputs())
    backward(example.run(example.model(), inputs))
    flows = inputs[name].grad is not None and inputs[name].grad.any()
    assert not flows, f"A gradient flows into `{name}`, which should be a fixed target."


def penalty_reaches_the_critic(example, critic):
    """Without `create_graph=True` a gradient penalty is a constant."""
    inputs = example.inputs()
    backward(example.run(example.model(), inputs))
    trained = any(weight.grad is not None for weight in inputs[critic].parameters())
    assert trained, "The penalty gives the critic no gradient."
