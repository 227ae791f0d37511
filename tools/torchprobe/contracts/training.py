"""What a training loop expects of an optimizer, a scheduler, a dataset, a sampler and a collate function."""

import copy
import inspect
import math
from collections import defaultdict

import torch

from torchprobe.contracts.helpers import (
    assert_same,
    bowl,
    copied,
    descend,
    finite,
    floats,
    reseed,
    same,
    tensors,
)


def some_parameters():
    reseed(0)
    return [torch.nn.Parameter(torch.randn(3, 5)), torch.nn.Parameter(torch.randn(7))]


def _descended(example, steps=12):
    parameters = some_parameters()
    return descend(example.new(0, parameters), parameters, steps)


def takes_a_step(example):
    """Nothing else can be checked until the optimizer can take a step."""
    assert finite(_descended(example, steps=2)), "Two steps make the weights NaN."


def lowers_a_convex_loss(example, steps=20):
    """A wrong sign shows at once, and a slip in the stored moments only after hundreds of steps."""
    before, after = bowl(some_parameters()).item(), bowl(_descended(example, steps)).item()
    assert after < before, f"{steps} steps take a convex loss from {before:.4g} to {after:.4g}."


def state_stays_bounded(example, steps=300):
    """An average of bounded gradients is bounded. One that is corrected in place grows at every step."""
    parameters = some_parameters()
    optimizer = example.new(0, parameters)
    for _ in range(steps):
        for parameter in parameters:
            parameter.grad = torch.ones_like(parameter)
        optimizer.step()
    sizes = [tensor.abs().max().nan_to_num(math.inf).item() for tensor in floats(dict(optimizer.state))]
    largest = max(sizes, default=0)
    assert largest < 100 * steps**2, (
        f"After {steps} gradients of 1, the optimizer's state holds {largest:.3g}."
    )


def option_changes_the_steps(example):
    """An option that is accepted and ignored wastes a whole sweep."""
    usual = copy.copy(example)
    usual.options = {}
    assert not same(_descended(example), _descended(usual)), (
        "It is accepted, but has no effect on the update."
    )


def follows_the_learning_rate_in_param_groups(example):
    """Schedulers change the learning rate in `param_groups`, and nowhere else."""
    parameters = some_parameters()
    optimizer = example.new(0, parameters)
    optimizer.param_groups[0]["lr"] = 0.01
    ignored = same(descend(optimizer, parameters, 12), _descended(example))
    assert not ignored, "A new learning rate in `param_groups` is ignored."


def skips_parameters_without_a_gradient(example):
    """Frozen and unused weights have no gradient."""
    idle, parameters = torch.nn.Parameter(torch.ones(4)), some_parameters()
    after = descend(example.new(0, [idle, *parameters]), parameters, steps=12)
    assert torch.equal(idle, torch.ones(4)), "A parameter with no gradient is changed."
    assert not same(after, some_parameters()), "The parameters after one with no gradient are not updated."


def leaves_the_gradients_alone(example):
    """Logging, accumulation and a second optimizer all read them after the step."""
    parameters = some_parameters()
    optimizer = example.new(0, parameters)
    for _ in range(2):
        optimizer.zero_grad(set_to_none=False)
        bowl(parameters).backward()
        before = copied([p.grad for p in parameters])
        optimizer.step()
        assert same([p.grad for p in parameters], before), "`step()` overwrites the gradients."


def state_does_not_alias_the_gradient(example):
    """A momentum buffer that is the gradient itself is wiped by `zero_grad(set_to_none=False)`."""
    parameters = some_parameters()
    optimizer = example.new(0, parameters)
    descend(optimizer, parameters, steps=1)
    borrowed = {t.data_ptr() for p in parameters for t in (p, p.grad) if t is not None}
    held = [tensor.data_ptr() for tensor in floats(dict(optimizer.state))]
    assert not borrowed.intersection(held), (
        "The optimizer's state shares memory with a parameter or its gradient."
    )
    assert len(set(held)) == len(held), "Two of the optimizer's buffers are one tensor."


def resumes_from_a_checkpoint(example):
    """State outside `state_dict()` restarts from nothing."""
    parameters = some_parameters()
    optimizer = example.new(0, parameters)
    saved = [torch.nn.Parameter(tensor) for tensor in descend(optimizer, parameters, steps=3)]
    resumed = example.new(0, saved)
    resumed.load_state_dict(copied(optimizer.state_dict()))
    reseed(0)
    expected = descend(optimizer, parameters)
    reseed(0)
    assert_same(
        descend(resumed, saved), expected, "Training that resumes from `state_dict()` takes other steps."
    )


def zero_gradients_and_weights_are_safe(example):
    """Biases start at zero, and unused embeddings get zero gradients."""
    parameters = [torch.nn.Parameter(torch.zeros(3, 5)), torch.nn.Parameter(torch.ones(7))]
    optimizer = example.new(0, parameters)
    for parameter in parameters:
        parameter.grad = torch.zeros_like(parameter)
    optimizer.step()
    assert finite(parameters), "A gradient of zero makes the weights NaN."


def follows_the_rule(example, rule, values):
    """A slip in a moment or its correction still descends, only worse."""
    known = {**values, **example.options}
    settings = {name: known[name] for name in list(inspect.signature(rule).parameters)[4:]}
    expected = []
    for p in copied(some_parameters()):
        state = defaultdict(float)
        for t in range(1, 7):
            p = rule(p, torch.func.grad(bowl)([p])[0], state, t, **settings)
        expected.append(p)
    assert_same(
        _descended(example, steps=6), expected, f"Six steps end elsewhere than those of {rule.__name__}."
    )


def two_groups():
    """An optimizer whose groups have different learning rates."""
    first, second = some_parameters()
    return torch.optim.SGD([{"params": [first]}, {"params": [second], "lr": 0.02}], lr=0.1, momentum=0.9)


def learning_rates(example, steps, saved=None):
    """Each group's rate at each step, and the checkpoint after the last. `saved` is one to start from."""
    optimizer = two_groups()
    scheduler = example.new(0, optimizer)
    if saved:
        optimizer.load_state_dict(saved[0])
        scheduler.load_state_dict(saved[1])
    rates = []
    for _ in range(steps):
        rates.append([float(group["lr"]) for group in optimizer.param_groups])
        optimizer.step()
        scheduler.step()
    return rates, (optimizer.state_dict(), scheduler.state_dict())


def rates_are_sound_to_the_end(example, steps):
    """A schedule goes wrong where its phases meet, and at its last step."""
    for step, rates in enumerate(learning_rates(example, steps)[0]):
        sound = all(math.isfinite(rate) and rate > -1e-12 for rate in rates)
        assert sound, f"At step {step} the learning rates are {rates}."


def schedule_moves_every_group(example, steps):
    """A schedule that reads or writes only the first group leaves the others as they were."""
    moves = [len(set(rates)) > 1 for rates in zip(*learning_rates(example, steps)[0], strict=True)]
    assert all(moves) or not any(moves), (
        "The rate of one parameter group moves, and that of another does not."
    )


def schedule_resumes_from_a_checkpoint(example, steps):
    """What `state_dict()` leaves out starts again at every restart."""
    expected = learning_rates(example, steps)[0]
    for stop in (1, steps // 2):
        resumed = learning_rates(example, steps - stop, learning_rates(example, stop)[1])[0]
        why = f"A schedule that is saved and loaded at step {stop} goes on with other rates."
        assert_same(1000 * torch.tensor(resumed), 1000 * torch.tensor(expected[stop:]), why)


def tagged(count=7, width=4):
    """Pairs in which every value is the pair's own number, so that a mix-up shows."""
    return [(torch.full((width,), float(i)), i) for i in range(count)]


def _items(dataset, limit=50):
    if not hasattr(dataset, "__len__") or isinstance(dataset, torch.utils.data.IterableDataset):
        return [item for _, item in zip(range(limit), dataset, strict=False)]
    count = len(dataset)
    return [dataset[i] for i in sorted({*range(min(count, limit)), *range(max(count - 2, 0), count)})]


def every_item_can_be_read(example):
    """A loader asks for every index below `len()`, and the last ones are where an off-by-one shows."""
    items = _items(example.new())
    assert items, "It has no items."
    assert finite(items), "An item holds NaN or infinity."


def reading_changes_no_item(example):
    """An item that is changed in place is changed again in every epoch."""
    dataset, epochs = example.new(), []
    for _ in range(2):
        reseed(0)
        epochs.append(copied(_items(dataset)))
    assert same(*epochs), "With the same seed, the second epoch has other items than the first."


def items_can_be_batched(example):
    """The last item must be as long as the others, or the loader fails at the end of the epoch."""
    shapes = [[tuple(tensor.shape) for tensor in tensors(item)] for item in _items(example.new())]
    regular = all(shape == shapes[0] for shape in shapes[:-2])
    assert not regular or shapes[-1] == shapes[0], (
        f"The last item has the shape {shapes[-1]}, not {shapes[0]}."
    )


def _drawn(sampler):
    return [index for _, index in zip(range(100_000), sampler, strict=False)]


def gives_as_many_as_its_length(example):
    """Schedules and progress are computed from `len()`."""
    sampler = example.new()
    count, drawn = len(sampler), len(_drawn(sampler))
    assert drawn == count, f"`len()` is {count}, but it gives {drawn}."


def can_be_used_for_a_second_epoch(example):
    """A sampler that uses itself up leaves later epochs empty, without a word."""
    sampler = example.new()
    assert _drawn(sampler), "It gives nothing."
    assert _drawn(sampler), "It gives nothing in the second epoch."


def indices_are_in_range(example, count):
    """One past the end fails only when the loader reaches it."""
    batches = (drawn if isinstance(drawn, list) else [drawn] for drawn in _drawn(example.new()))
    stray = [index for batch in batches for index in batch if not 0 <= index < count]
    assert not stray, f"It gives the index {stray[0]}, for {count} items."


def ragged(*tags):
    """Sequences of unequal lengths in no order, each filled with its own tag, and that tag as the label."""
    return [(torch.full((1 + 2 * tag % 5,), tag), tag) for tag in tags]


def samples_keep_their_labels(example):
    """Sorting the sequences and not their labels trains on noise."""
    inputs = example.inputs()
    tags = sorted(label for _, label in next(iter(inputs.values())))
    fields = [t for t in tensors(example.run(example.model(), inputs)) if t.dim() and len(t) == len(tags)]
    rows = [field.reshape(len(tags), -1).amax(1).tolist() for field in fields]
    orders = [row for row in rows if sorted(row) == tags]
    assert orders, "No part of the batch holds each sample once."
    assert all(order == orders[0] for order in orders), (
        f"The parts of the batch are in other orders: {orders}."
    )
