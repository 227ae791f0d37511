"""Each contract by itself: it holds for a sound example, and fails for the same with one mistake."""

import ast
import copy
import inspect
import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from torchprobe.contracts import (
    batches,
    formulas,
    gradients,
    masks,
    meaning,
    modes,
    numerics,
    pins,
    properties,
    shapes,
    state,
    training,
    weights,
)
from torchprobe.contracts.helpers import lengths, padding_mask
from torchprobe.contracts.table import Check, Example, Row, Table
from torchprobe.formulas.formula import readings
from torchprobe.formulas.table import FORMULAS
from torchprobe.suite import render

CASES = {}


def case(contract, make, **facts):
    """`make` takes whether to make the mistake, and gives the example."""
    CASES[contract] = make, facts


def rows(batch=3, length=7):
    return {"x": torch.randn(batch, length, 4)}


def pair(batch=3):
    return {"x": torch.randn(batch, 4), "y": torch.randn(batch, 4)}


def padded(batch=3, length=7):
    return {**rows(batch, length), "mask": padding_mask(batch, length)}


def plain(sound, wrong, inputs=rows):
    return lambda bad: Example(function=wrong if bad else sound, inputs=inputs)


class Net(nn.Module):
    def __init__(self, act, prepare, **options):
        super().__init__()
        self.act, self.fc, self.options = act, nn.Linear(4, 4), options
        prepare(self)

    def forward(self, *given, **inputs):
        return self.act(self, *given, **inputs)


def linear(net, x):
    return net.fc(x)


def nothing(net):
    pass


def acting(sound, wrong, prepare=nothing, inputs=rows):
    """Modules that differ in their `forward`."""
    return lambda bad: Example(
        lambda **options: Net(wrong if bad else sound, prepare, **options), inputs=inputs
    )


def built(sound, wrong, act=linear):
    """Modules that differ in their constructor."""
    return lambda bad: Example(lambda: Net(act, wrong if bad else sound), inputs=rows)


def put(**members):
    """A step that gives a module these members, each made by a function of the module."""
    return lambda net: [setattr(net, name, make(net)) for name, make in members.items()]


def buffer(name, size=4):
    return lambda net: net.register_buffer(name, torch.zeros(size))


def masked_mean(x, mask):
    return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def refusing(x):
    raise ValueError


case(shapes.runs, plain(lambda x: x, lambda x: None))
case(shapes.runs_and_leaves_no_nan, acting(lambda n, x: None, lambda n, x: setattr(n, "last", x.log())))
case(shapes.output_is_finite, plain(lambda x: x.abs().log(), lambda x: x.log()))
case(shapes.output_is_not_empty, plain(lambda x: x[:, :7], lambda x: x[:, :-0]))
case(shapes.output_shape, plain(lambda x: x, lambda x: x.transpose(0, 1)), shapes=[("batch", None, 4)])
case(
    shapes.output_has_the_documented_shape,
    plain(lambda x: x[:, 0], lambda x: x[0]),
    shape=("batch", 4),
    words="",
)
case(shapes.takes_an_odd_width, plain(lambda x: x, lambda x: x[:, : 7 // 2 * 2]), axis=1, width=7)
case(shapes.keeps_the_size, plain(lambda x: x, lambda x: x[:, 1:]), x="x", axes=[1])
case(shapes.refuses_the_wrong_width, acting(linear, lambda n, x: x), x="x", axis=2, error=RuntimeError)
case(shapes.refuses_invalid_options, plain(refusing, lambda x: x), error=ValueError)

case(batches.samples_are_independent, plain(lambda x: x.softmax(1), lambda x: x.softmax(0)))
case(batches.gives_one_result_for_each_sample, plain(lambda x: x[:, -1], lambda x: x[-1]))
case(batches.loss_adds_up_over_samples, plain(lambda x: x.square().mean(), lambda x: x.mean().square()))
case(
    batches.drops_whole_samples_one_by_one,
    plain(lambda x: x * (torch.rand(len(x), 1, 1) > 0.5), lambda x: F.dropout(x)),
)

case(
    masks.padding_is_hidden,
    plain(masked_mean, lambda x, mask: x.mean(1), padded),
    mask="mask",
    size="length",
    padded=["x"],
)
case(
    masks.amount_of_padding_does_not_matter,
    plain(masked_mean, lambda x, mask: (x * mask[..., None]).mean(1), padded),
    size="length",
)
case(
    masks.fully_masked_sample_stays_finite,
    plain(masked_mean, lambda x, mask: x.sum(1) / mask.sum(1, keepdim=True), padded),
    mask="mask",
    hidden=False,
)
case(
    masks.every_position_responds_to_the_input,
    plain(lambda x: x, lambda x: x.tril(-1)),
    names=["x"],
    features=2,
)
case(
    masks.ignored_targets_do_not_count,
    plain(
        lambda x, y: F.cross_entropy(x, y, ignore_index=0),
        lambda x, y: F.cross_entropy(x, y),
        lambda: {"x": torch.randn(6, 4), "y": torch.ones(6).long()},
    ),
    scores="x",
    target="y",
    ignored=0,
)
case(
    masks.mask_may_be_zeros_and_ones,
    plain(masked_mean, lambda x, mask: masked_mean(x, ~~mask) * (~mask).sum(), padded),
    mask="mask",
)
case(
    masks.mask_covers_each_length,
    plain(
        lambda n: torch.arange(7) < n[:, None],
        lambda n: torch.arange(7) <= n[:, None],
        lambda: {"n": lengths(3, 7)},
    ),
    name="n",
)
case(masks.future_does_not_reach_the_past, plain(lambda x: x.cumsum(1), lambda x: x.roll(-1, 1)), names=["x"])
case(
    masks.mask_hides_the_future,
    plain(lambda: torch.ones(5, 5).tril(), lambda: torch.ones(5, 5).tril(1), None),
)
case(
    masks.pieces_equal_the_whole,
    plain(
        lambda x, start=0: x + start + torch.arange(x.shape[1])[:, None],
        lambda x, start=0: x + torch.arange(x.shape[1])[:, None],
    ),
    x="x",
    carrier="start",
    offset=True,
)
case(masks.cache_changes_no_result, plain(lambda x, cache: x, lambda x, cache: x + cache), switch="cache")
case(
    masks.rewards_stay_within_their_episode,
    plain(
        lambda r, d: r + (1 - d) * r.roll(-2),
        lambda r, d: r + r.roll(-2),
        lambda length=7: {"r": torch.randn(length), "d": torch.zeros(length)},
    ),
    rewards="r",
    dones="d",
)


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, forgets):
        ctx.forgets = forgets
        return 2 * x

    @staticmethod
    def backward(ctx, upstream):
        return 2 * (torch.ones_like(upstream) if ctx.forgets else upstream), None


def slope_of(net, x, keep):
    x = x.requires_grad_()
    return torch.autograd.grad(net(x).tanh().sum(), x, create_graph=keep)[0].square() + x


def pulled(net, x, swapped):
    near, far = (x - 1).square().mean(), net.fc.bias.square().mean()
    return near + net.options["beta"] * far if swapped else net.options["beta"] * near + far


case(gradients.backward_gives_finite_gradients, plain(lambda x: x.relu(), lambda x: (0 * x).sqrt()))
case(gradients.every_weight_gets_a_gradient, acting(linear, lambda n, x: x @ n.fc.weight.data + n.fc.bias))
case(
    gradients.gradients_match_finite_differences,
    plain(lambda x: x * x, lambda x: x * x.detach()),
    names=["x"],
)
case(
    gradients.weights_get_the_whole_gradient,
    acting(lambda n, x: slope_of(n.fc, x, True), lambda n, x: slope_of(n.fc, x, False)),
)
case(
    gradients.backward_follows_the_upstream_gradient,
    plain(lambda x: Doubling.apply(x, False), lambda x: Doubling.apply(x, True)),
    x="x",
)
case(
    gradients.gradient_passes,
    plain(lambda x: x + (x.round() - x).detach(), lambda x: x.round()),
    x="x",
    signs=[1],
)
case(
    gradients.weight_scales_the_pull_on_the_input,
    acting(lambda n, x: pulled(n, x, False), lambda n, x: pulled(n, x, True)),
    x="x",
    option="beta",
)
case(gradients.no_gradient_reaches, plain(lambda x, y: x - y.detach(), lambda x, y: x - y, pair), name="y")
case(
    gradients.penalty_reaches_the_critic,
    plain(
        lambda x, net: slope_of(net, x, True),
        lambda x, net: slope_of(net, x, False),
        lambda: {**rows(), "net": nn.Linear(4, 1)},
    ),
    critic="net",
)

case(numerics.zeros_are_safe, plain(lambda x: x / (x.norm() + 1), lambda x: x / x.norm()), names=["x"])
case(
    numerics.constant_input_is_safe,
    plain(lambda x: x - x.mean(), lambda x: (x - x.mean()) / x.std()),
    names=["x"],
)
case(
    numerics.equal_inputs_are_safe,
    plain(lambda x, y: (x - y) ** 2, lambda x, y: ((x - y) ** 2).sqrt(), pair),
    names=["x", "y"],
)
case(numerics.certainty_is_safe, plain(lambda x: (x + 1e-6).log(), lambda x: x.log()), names=["x"])
case(
    numerics.large_values_are_safe,
    plain(lambda x: F.logsigmoid(-x), lambda x: (-x).sigmoid().log()),
    names=["x"],
)
case(
    numerics.large_mean_costs_no_precision,
    plain(lambda x: x.var(), lambda x: (x**2).mean() - x.mean() ** 2),
    x="x",
)
case(numerics.works_in, plain(lambda x: x + 1, lambda x: x + torch.ones(4)), dtype=torch.bfloat16)
case(
    numerics.float16_agrees_with_float32,
    plain(lambda x: x / x.float().square().mean().sqrt(), lambda x: x / x.square().mean().sqrt()),
    x="x",
    scale=300,
)
case(
    numerics.positions_stay_exact_in_bfloat16,
    plain(lambda x: torch.arange(600.0).sin().to(x), lambda x: torch.arange(600.0).to(x).sin()),
)
case(
    numerics.inputs_may_be_integers,
    plain(lambda x: x - 9.0, lambda x: x - 9),
    names=["x"],
    dtype=torch.uint8,
    size=4,
)
case(numerics.follows_its_input_to_another_device, plain(lambda x: x + 1, lambda x: torch.zeros(x.shape)))


def tracking(net, x, always=False, rate=0.1):
    if net.training or always:
        net.mean.lerp_(x.mean((0, 1)), rate)
    return x


def dropping(net, x):
    return F.dropout(x, 0.25, net.training)


def frozen_norm(net, stays=False):
    net.norm = nn.BatchNorm1d(7).eval()
    if stays:
        net.norm.train = lambda mode=True: net.norm


case(modes.eval_is_repeatable, acting(dropping, lambda n, x: F.dropout(x)))
case(
    modes.seed_decides_the_result,
    plain(lambda x: x + torch.rand(1), lambda x: x + torch.rand(1, generator=torch.manual_seed(1))),
    varies=True,
)
case(modes.eval_changes_no_state, acting(tracking, lambda n, x: tracking(n, x, always=True), buffer("mean")))
case(
    modes.running_mean_follows_the_data,
    acting(tracking, lambda n, x: tracking(n, x, rate=0.0), buffer("mean")),
    x="x",
    name="mean",
)
case(modes.mode_is_the_callers_to_set, acting(linear, lambda n, x: n.eval().fc(x)))
case(modes.train_and_eval_keep_their_contract, built(nothing, put(train=lambda n: lambda mode=True: None)))
case(modes.frozen_layers_stay_in_eval_mode, built(lambda n: frozen_norm(n, stays=True), frozen_norm))
case(
    modes.frozen_statistics_stay_frozen,
    built(lambda n: frozen_norm(n, stays=True), frozen_norm, lambda n, x: n.norm(x)),
    name="norm",
)
case(modes.no_grad_changes_no_value, plain(lambda x: x, lambda x: x + torch.is_grad_enabled()))
case(modes.dropout_acts_in_training, acting(dropping, linear))
case(
    modes.training_and_eval_agree_on_average,
    acting(dropping, lambda n, x: dropping(n, x) * (1 - n.training / 4)),
    x="x",
)
case(modes.modes_agree_when_nothing_is_dropped, acting(linear, lambda n, x: x * n.training))

SHARED, DEFAULT = nn.Linear(4, 4), []


def cached(net, x):
    return vars(net).setdefault("table", net.fc.weight.detach().clone())


def with_list(change):
    return lambda bad: Example(
        lambda sizes: change(sizes if bad else list(sizes)), settings=lambda: {"sizes": [1, 2]}
    )


case(state.leaves_its_inputs_alone, plain(lambda x: x.relu(), lambda x: x.relu_()))
case(state.leaves_its_arguments_alone, with_list(list.reverse))
case(
    state.leaves_its_config_alone,
    lambda bad: Example(settings=lambda: {"spare" if bad else "depth": 1}),
    config=dict,
    build=lambda config: config.pop("spare", None),
)
case(state.instances_start_alike, built(nothing, put(fc=lambda n: SHARED)))
case(
    state.instances_share_no_state, built(put(seen=lambda n: []), put(seen=lambda n: DEFAULT)), names=["seen"]
)
case(state.default_arguments_stay_empty, plain(lambda x: x, lambda x: DEFAULT.append(x)), defaults=[DEFAULT])
case(
    state.later_calls_leave_earlier_outputs_alone,
    acting(linear, lambda n, x: n.out.copy_(x[0, 0]), buffer("out")),
)
case(
    state.takes_inputs_that_are_not_contiguous,
    plain(lambda x: x[0, 0], lambda x: x.as_strided((4,), (1,))),
    x="x",
)
case(state.earlier_calls_do_not_matter, acting(linear, lambda n, x: vars(n).setdefault("first", x)))
case(state.nothing_stale_outlives_new_weights, acting(linear, cached))
case(
    state.training_steps_do_not_pile_up,
    acting(linear, lambda n, x: n.seen.append(x) or x, put(seen=lambda n: [])),
)
case(
    state.stored_tensors_hold_no_graph,
    acting(lambda n, x: setattr(n, "last", x.detach()), lambda n, x: setattr(n, "last", n.fc(x))),
)


def filled(value):
    return lambda net: [nn.init.constant_(weight, value) for weight in net.parameters()]


def drawn(mean=0.0, std=0.02):
    return lambda net: nn.init.normal_(net.fc.weight, mean, std)


def two(make):
    return put(other=make)


def named(*names):
    return lambda net: [net.add_module(name, nn.ReLU()) for name in names]


def embedding(net, redrawn=False):
    net.table = nn.Embedding(5, 4, padding_idx=0)
    return redrawn and nn.init.normal_(net.table.weight)


def with_initialiser(net, called=False):
    net.fc = nn.Linear(8, 8)
    net.reset = lambda: drawn()(net)
    return called and net.reset()


def through_both(net, x):
    return net.other(net.fc(x))


ANOTHER = two(lambda n: nn.Linear(4, 4))
LISTED = put(other=lambda n: [nn.Linear(4, 4)])
case(
    weights.every_weight_is_registered,
    built(two(lambda n: nn.ModuleList([nn.Linear(4, 4)])), LISTED, lambda n, x: n.other[0](x)),
)
case(weights.every_layer_is_registered, built(two(lambda n: [n.fc]), LISTED), names=["other"])
case(weights.no_weight_is_made_during_a_call, acting(linear, lambda n, x: ANOTHER(n)))
case(weights.layers_have_their_own_weights, built(ANOTHER, two(lambda n: n.fc)))
case(weights.no_layer_replaces_another, built(named("a", "b"), named("a", "a")))
case(weights.tied_weights_are_one_parameter, built(two(lambda n: n.fc), two(lambda n: copy.deepcopy(n.fc))))
case(
    weights.has_weights_to_learn,
    built(two(lambda n: nn.Parameter(torch.ones(1))), two(lambda n: torch.ones(1))),
    names=["other"],
)
case(
    weights.frozen_weights_are_frozen,
    built(lambda n: n.fc.requires_grad_(False), lambda n: setattr(n.fc, "requires_grad", False)),
)
case(
    weights.checkpoint_restores_the_model,
    built(
        lambda n: n.register_buffer("shift", torch.randn(4)),
        put(shift=lambda n: torch.randn(4)),
        lambda n, x: x + n.shift,
    ),
)
case(weights.uses_no_uninitialised_memory, built(nothing, two(lambda n: nn.Parameter(torch.empty(4)))))
case(
    weights.starts_as,
    built(filled(0), nothing, lambda n, x: x + n.fc(x)),
    x="x",
    expected=lambda model, x: x,
    why="",
)
case(
    weights.can_learn_from_its_initial_weights,
    built(lambda n: (filled(0)(n), ANOTHER(n)), lambda n: (ANOTHER(n), filled(0)(n)), through_both),
    names=["fc.weight"],
)
case(weights.initial_weights_are_random, built(nothing, filled(0.1)), names=["fc.weight"])
case(weights.new_model_keeps_the_scale, built(nothing, drawn(std=100)))
case(
    weights.parts_start,
    built(ANOTHER, two(lambda n: copy.deepcopy(n.fc))),
    names=["fc", "other"],
    alike=False,
)
case(weights.weight_starts_as_documented, built(filled(1), nothing), name="fc.bias", value=1.0)
case(
    weights.weight_starts_at_the_documented_scale,
    built(drawn(std=0.7), drawn(std=2)),
    name="fc.weight",
    scale="He",
)
case(weights.weights_start_around_zero, built(nothing, drawn(0.02, 1)), names=["fc.weight"], normal=True)
case(
    weights.new_model_is_initialised_by,
    built(lambda n: with_initialiser(n, called=True), with_initialiser),
    name="reset",
)
case(
    weights.initialiser_takes_effect,
    built(drawn(), lambda n: nn.init.normal_(n.fc.weight.detach().clone())),
    name="normal_",
)
case(weights.padding_embedding_starts_at_zero, built(embedding, lambda n: embedding(n, redrawn=True)))
case(weights.norm_gains_start_positive, built(filled(1), drawn()), names=["fc"])


def attending(net, x, scale):
    q, k, v = net.fc(x)[:, None].chunk(3, -1)
    return ((q @ k.mT * scale).softmax(-1) @ v)[:, 0]


def patches(x, order):
    return x.view(3, 2, 2, 3, 2).permute(*order).reshape(3, 6, 4)


def reducing(x, reduction, mean):
    return {"none": x, "sum": x.sum(), "mean": mean(x)}[reduction]


case(
    meaning.matches,
    plain(
        lambda x: F.layer_norm(x, (4,)), lambda x: (x - x.mean(-1, keepdim=True)) / x.std(-1, keepdim=True)
    ),
    formula=formulas.layer_norm,
    why="",
    given={"x": "x"},
    values={"eps": 1e-5, "weight": 1, "bias": 0, "first": -1, "offset": 0},
    slope="x",
)
case(
    meaning.matches_multi_head_attention,
    acting(
        lambda n, x: attending(n, x, 0.5), lambda n, x: attending(n, x, 1), put(fc=lambda n: nn.Linear(4, 12))
    ),
    names=["x"],
    layers=["fc"],
    heads=1,
    why="",
    packing="side by side",
)
case(meaning.positions_are_treated_alike, plain(lambda x: x.softmax(1), lambda x: x.mT.reshape(x.shape)))
case(meaning.is_normalised, plain(lambda x: x.softmax(-1), lambda x: x.softmax(0)), axis=-1, why="")
case(
    meaning.each_patch_is_one_square,
    plain(
        lambda x: patches(x, (0, 1, 3, 2, 4)),
        lambda x: patches(x, range(5)),
        lambda batch=3, height=4, width=6: {"x": torch.randn(batch, height, width)},
    ),
    x="x",
    side=2,
)
case(
    meaning.inverse_undoes_forward,
    plain(lambda x: 2 * x + 1, lambda x: 2 * (x + 1)),
    x="x",
    inverse=lambda model, y: (y - 1) / 2,
)
case(
    meaning.log_determinant_is_the_jacobians,
    acting(
        lambda n, x: (2 * x, torch.tensor(84 * math.log(2))), lambda n, x: (2 * x, torch.tensor(math.log(2)))
    ),
    x="x",
)
case(
    meaning.option_has_an_effect,
    lambda bad: acting(lambda n, x: x * n.options.get("gain", 1), linear)(bad).varied({"gain": 2}),
)
case(meaning.output_depends_on, plain(lambda x, y: x + y, lambda x, y: x + x, pair), name="y")
case(
    meaning.no_reshape_stands_in_for_a_transpose,
    plain(lambda x: x.view(3, 7, 2, 2), lambda x: x.view(3, 4, 7)),
)
case(
    meaning.result_is_used, plain(lambda x: x.clamp(0, 1), lambda x: (x.clamp(0, 1), x)[1]), operation="clamp"
)
case(
    meaning.no_column_meets_a_row,
    plain(lambda x, y: x[:, 0] - y[:, 0], lambda x, y: x[:, :1] - y[:, 0], pair),
)
case(
    meaning.logits_are_not_probabilities,
    plain(lambda x: x.log_softmax(-1), lambda x: x.softmax(-1).log_softmax(-1)),
    operation="log_softmax",
    source="softmax",
)
case(meaning.is_never_negative, plain(lambda x, y: (x - y).abs(), lambda x, y: x - y, pair))
case(
    meaning.better_predictions_cost_less,
    plain(lambda x, y: F.mse_loss(x, y), lambda x, y: -F.mse_loss(x, y), pair),
    x="x",
    y="y",
)
case(
    meaning.reductions_agree,
    plain(
        lambda x, reduction: reducing(x, reduction, torch.mean),
        lambda x, reduction: reducing(x, reduction, torch.sum),
    ),
    built=False,
)


class Descent(torch.optim.Optimizer):
    """SGD with momentum, and with the mistake that is named."""

    def __init__(self, parameters, mistake, momentum=0.5):
        super().__init__(parameters, {"lr": 0.05})
        self.mistake, self.momentum, self.unsaved = mistake, momentum, {}

    @torch.no_grad()
    def step(self):
        wrong = self.mistake.__eq__
        for p in self.param_groups[0]["params"]:
            if p.grad is None and wrong("stops"):
                return
            if p.grad is None:
                continue
            held = self.unsaved.setdefault(id(p), {}) if wrong("unsaved") else self.state[p]
            kept = 0.5 if wrong("fixed") else 1.1 if wrong("grows") else self.momentum
            held["m"] = p.grad if wrong("aliased") else kept * held.get("m", 0) + p.grad
            rate = 0.05 if wrong("fixed") else self.param_groups[0]["lr"]
            p -= rate * held["m"] * (-1 if wrong("sign") else 1) / (p.grad.norm() if wrong("divides") else 1)
            p.grad.mul_(math.nan if wrong("spoils") else 1)
            p.mul_(math.nan if wrong("spoils") else 1)


def descending(mistake):
    return lambda bad: Example(lambda parameters, **options: Descent(parameters, mistake * bad, **options))


def scheduled(sound, wrong):
    return lambda bad: Example(
        lambda optimizer: torch.optim.lr_scheduler.LambdaLR(optimizer, (wrong if bad else sound)())
    )


def counting():
    steps = itertools.count(1)
    return lambda step: 1 / next(steps)


def decaying():
    return lambda step: 1 / (1 + step)


class Windows:
    def __init__(self, count=5, change=lambda window: window):
        self.values, self.count, self.change = torch.arange(1.0, 8), count, change

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.change(self.values[index : index + 3])


class Drawing:
    def __init__(self, indices):
        self.indices = indices

    def __len__(self):
        return 7

    def __iter__(self):
        return iter(self.indices)


def either(sound, wrong):
    return lambda bad: Example(wrong if bad else sound)


def collated(batch, labels):
    ordered = sorted(batch, key=lambda sample: -len(sample[0]))
    sequences = nn.utils.rnn.pad_sequence([sequence for sequence, _ in ordered], batch_first=True)
    return sequences, torch.tensor([label for _, label in labels(batch, ordered)])


case(training.takes_a_step, descending("spoils"))
case(training.lowers_a_convex_loss, descending("sign"))
case(training.state_stays_bounded, descending("grows"))
case(training.option_changes_the_steps, lambda bad: descending("fixed")(bad).varied({"momentum": 0.1}))
case(training.follows_the_learning_rate_in_param_groups, descending("fixed"))
case(training.skips_parameters_without_a_gradient, descending("stops"))
case(training.leaves_the_gradients_alone, descending("spoils"))
case(training.state_does_not_alias_the_gradient, descending("aliased"))
case(training.resumes_from_a_checkpoint, descending("unsaved"))
case(training.zero_gradients_and_weights_are_safe, descending("divides"))
case(
    training.follows_the_rule,
    descending("grows"),
    rule=formulas.sgd,
    values={
        "lr": 0.05,
        "momentum": 0.5,
        "weight_decay": 0,
        "nesterov": False,
        "averaged": False,
        "always_ahead": False,
    },
)
case(training.rates_are_sound_to_the_end, scheduled(decaying, lambda: lambda step: 1 - step / 18), steps=20)
case(training.schedule_moves_every_group, scheduled(decaying, lambda: [decaying(), lambda step: 1]), steps=20)
case(training.schedule_resumes_from_a_checkpoint, scheduled(decaying, counting), steps=20)
case(
    training.every_item_can_be_read,
    either(Windows, lambda: Windows(change=lambda window: (window - 2).log())),
)
case(training.reading_changes_no_item, either(Windows, lambda: Windows(change=lambda window: window.mul_(2))))
case(training.items_can_be_batched, either(Windows, lambda: Windows(count=6)))
case(training.gives_as_many_as_its_length, either(lambda: Drawing(range(7)), lambda: Drawing(range(6))))
case(
    training.can_be_used_for_a_second_epoch,
    either(lambda: Drawing(range(7)), lambda: Drawing(iter(range(7)))),
)
case(training.indices_are_in_range, either(lambda: Drawing(range(7)), lambda: Drawing(range(1, 8))), count=7)
case(
    training.samples_keep_their_labels,
    plain(
        lambda batch: collated(batch, lambda given, ordered: ordered),
        lambda batch: collated(batch, lambda given, ordered: given),
        lambda: {"batch": training.ragged(3, 1, 4, 2)},
    ),
)


def prompt(batch=3, length=7):
    return {"x": torch.randint(4, (batch, length))}


def scored(squash):
    def act(net, x):
        logits = net.fc(F.one_hot(x, 4).float())
        return logits, F.cross_entropy(squash(logits).flatten(0, 1), x.flatten())

    return act


def with_a_fallback(slow):
    return lambda x: F.mish(x) if hasattr(F, "mish") else slow(x)


case(properties.ignores_a_shift, plain(lambda x: x.softmax(-1), lambda x: x.sigmoid()), x="x")
case(properties.ignores_the_scale, plain(lambda x: F.normalize(x), lambda x: x.tanh()), x="x")
case(properties.scales_with_its_input, plain(lambda x: x.relu(), lambda x: F.gelu(x)), x="x")
case(properties.is_symmetric, plain(lambda x, y: (x - y).abs(), lambda x, y: x - y, pair), x="x", y="y")
case(
    properties.follows_a_shuffle,
    plain(lambda x: x - x.mean(1, True), lambda x: x.roll(1, 1)),
    size="length",
    axis=1,
)
case(
    properties.fallback_agrees,
    plain(with_a_fallback(lambda x: x * F.softplus(x).tanh()), with_a_fallback(F.silu)),
    without="torch.nn.functional.mish",
)
case(properties.equal_inputs_give_zero, plain(lambda x, y: x - y, lambda x, y: x + y, pair), x="x", y="y")
case(properties.zero_weights_give_the_input_back, acting(lambda n, x: x + n.fc(x), linear), x="x")
case(
    properties.even_logits_cost_the_log_of_the_classes,
    plain(lambda x: x.logsumexp(-1), lambda x: x.logsumexp(1)),
    x="x",
    axis=-1,
)
case(
    properties.loss_is_the_cross_entropy_of_its_logits,
    acting(scored(lambda logits: logits), scored(lambda logits: logits.softmax(-1)), inputs=prompt),
    labels="x",
    logits=0,
    loss=1,
)
case(
    properties.output_starts_with_its_input,
    plain(lambda x: torch.cat([x, x + 1], 1), lambda x: torch.cat([x + 1, x], 1), prompt),
    x="x",
    axis=1,
)
case(
    properties.sampling_turns_greedy,
    plain(
        lambda x: (x[0] / 1e-6).softmax(-1).multinomial(1), lambda x: (x[0] * 1e-6).softmax(-1).multinomial(1)
    ),
)
case(properties.nan_is_not_hidden, plain(lambda x: x.relu(), lambda x: torch.where(x > 0, x, 0)), x="x")
case(properties.nan_and_inf_stay_in_their_sample, plain(lambda x: x.tanh(), lambda x: x + 0 * x.sum()), x="x")
case(properties.nan_and_inf_are_absorbed, plain(lambda x: x.nan_to_num(), lambda x: x.clamp(-1, 1)), x="x")

CHANGED = acting(linear, lambda n, x: n.fc(x).relu()[..., 1:])
PINS = {
    pins.pinned_results: (CHANGED, {"dtype": torch.float64, "times": {"x": 30}}),
    pins.pinned_corners: (CHANGED, {"names": ["x"], "change": "first_only"}),
    pins.pinned_calls_in_turn: (CHANGED, {}),
    pins.pinned_dtypes: (CHANGED, {}),
    pins.pinned_first_weights: (built(nothing, drawn()), {}),
    pins.pinned_action: (acting(lambda n, x: 1e-9, lambda n, x: 2e-9), {}),
    pins.pinned_descent: (descending("sign"), {}),
    pins.pinned_schedule: (scheduled(decaying, lambda: lambda step: 1), {"steps": 5}),
}
case(pins.pinned_refusals, plain(refusing, lambda x: x), error=ValueError)


@pytest.mark.parametrize("contract", CASES, ids=lambda contract: contract.__name__)
def test_it_tells_the_sound_example_from_the_wrong_one(contract):
    make, facts = CASES[contract]
    contract(make(False), **facts)
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        contract(make(True), **facts)


@pytest.mark.parametrize("contract", PINS, ids=lambda contract: contract.__name__)
def test_a_pin_holds_until_the_code_changes(contract):
    make, facts = PINS[contract]
    pinned = contract(make(False), pinned=None, **facts)
    contract(make(False), pinned=pinned, **facts)
    with pytest.raises(AssertionError, match=r"changed \(pinned: "):
        contract(make(True), pinned=pinned, **facts)


def test_no_contract_is_left_untested():
    modules = (
        batches,
        gradients,
        masks,
        meaning,
        modes,
        numerics,
        pins,
        properties,
        shapes,
        state,
        training,
        weights,
    )
    functions = (
        f
        for module in modules
        for name, f in vars(module).items()
        if inspect.isfunction(f) and name[0] != "_"
    )
    contracts = {f for f in functions if list(inspect.signature(f).parameters)[:1] == ["example"]}
    assert contracts - {*CASES, *PINS} == {
        numerics.gpu_agrees_with_cpu,
        training.learning_rates,
        pins.calls_of,
    }


@pytest.mark.parametrize(
    ("formula", "values", "torchs"),
    [
        (formulas.rms_norm, (1e-5, 1, 0), lambda x, y: F.rms_norm(x, (4,), eps=1e-5)),
        (formulas.hard_sigmoid, (), lambda x, y: F.hardsigmoid(x)),
        (formulas.gated_unit, ("sigmoid",), lambda x, y: F.glu(x)),
        (
            formulas.cross_entropy,
            ("y", 0.1),
            lambda x, y: F.cross_entropy(x, y, reduction="none", label_smoothing=0.1),
        ),
        (formulas.focal, ("y", 0, 1), lambda x, y: F.cross_entropy(x, y, reduction="none")),
        (formulas.entropy, (), lambda x, y: torch.special.entr(x.softmax(-1))),
    ],
)
def test_a_formulas_first_reading_is_torchs(formula, values, torchs):
    x, y = torch.linspace(-4, 5, 12).view(3, 4), torch.tensor([0, 3, 1])
    arguments = [y if value == "y" else value for value in values]
    torch.testing.assert_close(formula(x, *arguments, **next(readings(formula))), torchs(x, y))


@pytest.mark.parametrize(
    ("rule", "optimizer", "options"),
    [
        (formulas.adam, torch.optim.Adam, {"betas": (0.5, 0.7), "eps": 0.1}),
        (formulas.adamw, torch.optim.AdamW, {"betas": (0.5, 0.7), "eps": 0.1}),
        (formulas.sgd, torch.optim.SGD, {"momentum": 0.5, "nesterov": True}),
        (formulas.rmsprop, torch.optim.RMSprop, {"alpha": 0.5, "eps": 0.1, "momentum": 0.5}),
        (formulas.adagrad, torch.optim.Adagrad, {"eps": 0.1}),
    ],
)
def test_a_rules_first_reading_is_torchs(rule, optimizer, options):
    settings = {"lr": 0.05, "weight_decay": 0.3, **options}
    training.follows_the_rule(
        Example(optimizer, settings=lambda: settings), rule, {**settings, **next(readings(rule))}
    )


def test_the_table_names_every_variable_of_each_formula():
    for formula in FORMULAS:
        for function in (*formula.references, *formula.mistakes.values()):
            needed = set(inspect.signature(function).parameters) - set(next(readings(function)))
            assert needed <= {*formula.inputs, *formula.settings, *formula.weights}, formula.title


def test_a_table_makes_one_test_of_each_check():
    class Tests(Table):
        example = plain(lambda x: x, None)(False)
        checks = (
            shapes.runs,
            Check(shapes.runs, [Row(), Row(call={"batch": 1}, xfail="Why?")], suffix="small"),
        )

    Tests().test_runs()
    (rows_mark,) = Tests.test_runs_small.pytestmark
    assert [(row.id, len(row.marks)) for row in rows_mark.args[1]] == [("default", 0), ("batch=1", 1)]


def test_the_joined_file_defines_each_name_once_and_needs_nothing_of_ours():
    tree = ast.parse(render.contracts())
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    assigned = (target for node in tree.body if isinstance(node, ast.Assign) for target in node.targets)
    names += [node.id for target in assigned for node in ast.walk(target) if isinstance(node, ast.Name)]
    assert len(names) == len(set(names)) > len(CASES)
    assert "torchprobe" not in render.contracts()
