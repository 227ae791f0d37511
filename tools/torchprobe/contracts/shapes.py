"""The code runs, and its outputs have the right shapes."""

import math

import pytest
import torch

from torchprobe.contracts.helpers import finite, floats, stored, tensors


def runs(example, training=False):
    """The signature allows this call, so someone will make it."""
    assert tensors(example.run(example.model(training), example.inputs())), "It returns no tensor."


def runs_and_leaves_no_nan(example):
    """A call that returns no tensor is judged by what it leaves behind."""
    model = example.model()
    output = example.run(model, example.inputs())
    held = [stored(model), list(model.parameters()) if isinstance(model, torch.nn.Module) else ()]
    spoiled = any(tensor.isnan().any() for tensor in floats(held))
    assert not spoiled, "The call leaves NaN in the object."
    assert not (isinstance(output, float) and math.isnan(output)), "An ordinary input gives NaN."


def output_is_finite(example, masked=False):
    """One NaN spreads to every weight at the next step. A mask may hold infinity on purpose."""
    output = example.run(example.model(), example.inputs())
    assert not any(tensor.isnan().any() for tensor in floats(output)), "An ordinary input gives NaN."
    assert masked or finite(output), "An ordinary input gives infinity."


def output_is_not_empty(example):
    """`[:-n]` gives nothing at all when `n` is zero."""
    assert example.output(example.model(), example.inputs()).numel(), "The output is empty."


def output_shape(example, shapes):
    """Distinct sizes show a swapped axis, and a batch of one a bare squeeze. None is any size."""
    found = [tuple(tensor.shape) for tensor in tensors(example.run(example.model(), example.inputs()))]
    why = f"The output has the shape {found}, so an axis is lost or misplaced."
    assert list(map(len, found)) == list(map(len, shapes)), why
    for shape, axes in zip(found, shapes, strict=True):
        for size, axis in zip(shape, axes, strict=True):
            assert axis is None or size == example.sizes.get(axis, axis), why


def output_has_the_documented_shape(example, shape, words, position=0):
    """Callers rely on the docs."""
    found = tuple(tensors(example.run(example.model(), example.inputs()))[position].shape)
    expected = tuple(example.sizes.get(axis, axis) for axis in shape)
    assert found == expected, f"The output has the shape {found}, but its docs say ({words})."


def takes_an_odd_width(example, axis, width):
    """Halving a width twice does not give it back when it is odd."""
    found = example.output(example.model(), example.inputs()).shape[axis]
    assert found == width, f"At a width of {width} the output is {found} wide."


def keeps_the_size(example, x, axes):
    """It promises an output as large as its input, whatever the kernel."""
    inputs = example.inputs()
    output = example.output(example.model(), inputs)
    before, after = ([tensor.shape[axis] for axis in axes] for tensor in (inputs[x], output))
    assert after == before, f"An input of size {before} comes out as {after}."


def refuses_the_wrong_width(example, x, axis, error):
    """A mismatch must fail loudly, not broadcast."""
    model, inputs = example.model(), example.inputs()
    inputs[x] = torch.cat([inputs[x], inputs[x].narrow(axis, 0, 1)], dim=axis)
    with pytest.raises(error):
        example.run(model, inputs)


def refuses_invalid_options(example, error):
    """Its own checks turn a silent mistake into a message."""
    with pytest.raises(error):
        example.run(example.new(), example.inputs())
