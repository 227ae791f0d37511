"""Training and evaluation differ where they should, and nowhere else."""

import torch

from torchprobe.contracts.helpers import assert_same, copied, main_tensor, reseed, same, stored


def eval_is_repeatable(example):
    """The same input must give the same prediction."""
    model, inputs = example.model(), example.inputs()
    first, *others = (example.call(model, copied(inputs)) for _ in range(8))
    for other in others:
        assert_same(other, first, "Two calls in eval mode give different outputs.", tolerance=1e-6)


def seed_decides_the_result(example, varies=False):
    """A run can only be repeated if all of its randomness comes from the seeded generators."""
    results = []
    for seed in (0, 0, 1, 2, 3)[: 5 if varies else 2]:
        model, inputs = example.model(training=True), example.inputs()
        reseed(seed)
        results.append(example.call(model, inputs))
    assert same(results[0], results[1]), "The same seed gives different results."
    assert not (varies and all(same(results[0], r) for r in results)), "Every seed gives the same result."


def eval_changes_no_state(example):
    """Statistics that move during validation leak the test set into the model."""
    model = example.model(training=True)
    example.run(model, example.inputs())
    before = copied(model.state_dict())
    model.eval()
    example.run(model, example.inputs(seed=5))
    moved = [name for name, value in model.state_dict().items() if not same(value, before.get(name))]
    assert not moved, f"A call in eval mode changes {', '.join(moved[:6])}."


def running_mean_follows_the_data(example, x, name):
    """Evaluation relies on the running mean, so training must move it towards the data."""
    model, inputs = example.model(training=True), example.inputs()
    for _ in range(30):
        example.run(model, {**inputs, x: inputs[x] + 5})
    mean = stored(model)[name].mean().item()
    assert 0.01 < mean < 5.5, f"After 30 batches with a mean of 5, `{name}` is {mean:.3g}."


def mode_is_the_callers_to_set(example):
    """A stray `eval()` switches off dropout and batch statistics for the rest of training."""
    for training in (True, False):
        model = example.model(training)
        before = [layer.training for layer in model.modules()]
        example.run(model, example.inputs())
        after = [layer.training for layer in model.modules()]
        assert after == before, "The call leaves the model in another mode than it found it in."


def train_and_eval_keep_their_contract(example, frozen=False):
    """`model = model.eval()` is everywhere, and it must reach every layer."""
    model = example.model()
    assert model.train() is model, "`train()` does not return the model."
    assert frozen or model.training, "`train()` does not switch the model to training mode."
    model.eval()
    awake = [name or "the model" for name, layer in model.named_modules() if layer.training]
    assert not awake, f"After `eval()`, {awake} is still in training mode."


def frozen_layers_stay_in_eval_mode(example):
    """Every training loop calls `train()`, which undoes an `eval()` in the constructor."""
    model = example.new()
    asleep = [name for name, layer in model.named_modules() if not layer.training]
    model.train()
    woken = [name for name in asleep if model.get_submodule(name).training]
    assert not woken, (
        f"`train()` wakes the frozen layer `{woken[0]}`, so its statistics or dropout act again."
    )


def frozen_statistics_stay_frozen(example, name):
    """`requires_grad = False` stops the optimizer, but not a batch norm's running statistics."""
    model = example.model(training=True)
    before = copied(model.get_submodule(name).state_dict())
    example.run(model, example.inputs())
    intact = same(model.get_submodule(name).state_dict(), before)
    assert intact, f"Training moves the statistics of the frozen layer `{name}`."


def no_grad_changes_no_value(example):
    """Inference runs under `no_grad`, and must give what was trained."""
    expected = example.run(example.model(), example.inputs())
    model = example.model()
    with torch.no_grad():
        output = example.run(model, example.inputs())
    assert_same(output, expected, "The output differs under `torch.no_grad()`.", tolerance=1e-3)


def dropout_acts_in_training(example, after_eval=True):
    """Validation comes between epochs, so dropout must come back after it."""
    model, inputs = example.model(), example.inputs()
    if after_eval:
        example.run(model, inputs)
    model.train()
    outputs = [example.call(model, copied(inputs)) for _ in range(8)]
    why = "Nothing is dropped in training mode" + " after one call in eval mode" * after_eval + "."
    assert not all(same(outputs[0], other) for other in outputs), why


def training_and_eval_agree_on_average(example, x):
    """Otherwise the next layer sees another scale at test time than it was trained on."""
    inputs = example.inputs()
    inputs[x] = torch.ones_like(inputs[x])
    expected, model = example.output(example.model(), inputs).mean(), example.model(training=True)
    mean = torch.stack([main_tensor(example.call(model, copied(inputs))).mean() for _ in range(400)]).mean()
    why = f"The mean output is {mean:.2f} in training and {expected:.2f} in eval mode."
    assert abs(mean / expected - 1) < 0.08, why


def modes_agree_when_nothing_is_dropped(example):
    """At a dropout rate of zero, training draws nothing and must equal evaluation."""
    outputs = [example.run(example.model(training), example.inputs()) for training in (False, True)]
    assert_same(*outputs, "At a rate of zero, evaluation still gives another result than training.")
