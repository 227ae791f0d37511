"""Checks that training and eval mode differ where they should, and nowhere else."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import ALL_FINDING_KINDS, CALLABLES, METHODS, Category
from torchprobe.checks.drafting import across, bind, promised
from torchprobe.contracts import modes
from torchprobe.contracts.helpers import floats, stored
from torchprobe.deduce import setting_rules
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Ground, Test

category = Category("Train and eval", "mode", rank=33)

_SAMPLES = (
    r"sampl(?!es?\b)|sampler|reparam|\bvae|variational|gumbel|noise|noisy|random|stochastic|augment"
    r"|diffusion|bayes|monte|fractional|jitter|mixup|\blsh"
)
_ALWAYS_ON = (
    r"monte.?carlo|\bmc\b|mc.?drop|always|(even|also) (in|at|during) (eval|test|infer)|prenet"
    r"|both (in )?train"
)
_TRAINING_ONLY = (
    r"(during|in|while|when|at) train|train\w* (only|time|mode)"
    r"|(eval|inference|test.time)\w*\W+(\w+\W+){0,5}(determin|identity|no.?op|mean|unchanged|disabled"
    r"|off)|determin\w+ (\w+ ){0,2}(eval|infer|test)"
)


def _switches_mode(subject: Subject, variant: Variant, training: bool) -> bool:
    """Whether a call that starts in this mode leaves the model in the other."""
    call = subject.evaluator.attempt(subject.example, lambda: subject.watch(variant, training), traced=False)
    return call.ok and call.value.model.training != training


def _chooses_its_mode(subject: Subject) -> bool:
    """Whether its options can set either mode. That is a design, unlike an `eval()` that is never undone."""
    if not subject.run.model.training and subject.training_run.model.training:
        return False
    # A large model has no variants, so its switches are flipped here.
    flipped = [
        subject.variant(n, str(not value)) for n, value in subject.settings.items() if type(value) is bool
    ]
    variants = [*subject.variants, *flipped]
    return all(any(_switches_mode(subject, v, training) for v in variants) for training in (False, True))


def _randomness(subject: Subject, variant: Variant) -> Ground:
    if subject.code.docs_match(_ALWAYS_ON):
        return "unfounded"
    if _chooses_its_mode(subject):
        return "suggested"
    operation = subject.watch(variant).clues.operations.get("random", "")
    regularises = re.search("dropout|attention|rrelu", operation) or subject.code.title_matches(
        r"drop|stochastic.?depth|zoneout"
    )
    augments = (
        subject.weights and not subject.code.title_matches("aug") and subject.ran(r"self\.\w*augment\w*\(")
    )
    # In a whole model, a remark about training may be about anything.
    stated = (subject.code.docs_match if len(subject.layers) == 1 else subject.code.title_matches)(
        _TRAINING_ONLY + "|regulari[sz]"
    )
    if (
        regularises
        or subject.ran(r"if .*self\.(train|eval)\b(?!\()")
        or (subject.kind == "module" and (augments or stated))
    ):
        return "promised"
    if subject.code.docs_match(_SAMPLES) or subject.is_loss or subject.kind == "method":
        return "unfounded"
    return promised(operation.startswith("bernoulli"))


@category.check("module", "method", cheap=True)
def eval_is_repeatable(subject: Subject) -> Iterator[Test]:
    if subject.random:
        yield bind(modes.eval_is_repeatable).test(
            "Pass `training=self.training` to that operation, or skip it unless `self.training`.",
            "Is it meant to be random in eval mode?",
            clue="random",
            explains=("mode",),
            cases=across(subject.variants, [_randomness(subject, variant) for variant in subject.variants]),
        )


@category.check("function", once=True)
def training_argument(subject: Subject) -> Iterator[Test]:
    if "training" in subject.settings:
        rates = {
            name: "0.25" for name in subject.settings if re.fullmatch(setting_rules.DROPOUT + "|p", name)
        }
        yield bind(modes.eval_is_repeatable).test(
            "Pass `training` on to that operation.",
            clue="random",
            cases=across([Variant(arguments={**rates, "training": "False"})]),
        )


@category.check(*CALLABLES, *METHODS)
def seeded(subject: Subject) -> Iterator[Test]:
    if (
        subject.kind == "object"
        or "random" in subject.training_run.clues.found
        or subject.ran(r"random\.|manual_seed")
    ):
        reseeds = subject.ran(r"torch\.manual_seed\(\d")
        yield bind(modes.seed_decides_the_result, varies=reseeds).test(
            "Leave seeding to the caller.",
            "Does it have a generator of its own?",
            if_wrong=promised(reseeds and subject.kind == "module", "unfounded"),
            place=subject.likely_line(r"manual_seed|random\."),
        )


@category.check("module")
def eval_changes_nothing(subject: Subject) -> Iterator[Test]:
    writes = (
        "write" in subject.training_run.clues.found
        or subject.ran(r"self\.[\w.]+ *[-+*]?= ")
        or list(subject.run.model.buffers())
    )
    if subject.run.model.state_dict() and writes:
        meant = subject.code.docs_match(
            r"cache|memory|queue|counter|observer|spectral|max.?norm|stateful|test.time adapt"
        )
        meant = (meant or subject.ran("cache|spectral")) and not subject.code.docs_match(
            r"running|\bema\b|moving|" + _TRAINING_ONLY
        )
        yield bind(modes.eval_changes_no_state).test(
            "Update it only `if self.training`.",
            "Is that state meant to move in eval mode?",
            if_wrong=promised(not meant),
            clue="inplace",
            place=subject.likely_line(r"batch_norm\(", r"self\.[\w.]+ *[-+*]?= ", r"\w_\("),
            explains=tuple(
                kind
                for kind in ALL_FINDING_KINDS
                if kind not in ("numerics", "dtype-or-device", "input-mutation")
            ),
            cases=across([v for v in subject.variants if not v.arguments and "max_norm" not in v.name]),
        )


@category.check("module", once=True)
def running_statistics(subject: Subject) -> Iterator[Test]:
    names = [
        n
        for n, v in stored(subject.run.model).items()
        if re.fullmatch(r"(running|moving)_mean", n) and floats(v)
    ]
    if (
        names
        and subject.keeps_shape
        and len(subject.layers) == 1
        and not subject.code.docs_match("frozen|fixed")
    ):
        yield bind(modes.running_mean_follows_the_data, x=subject.float_inputs[0], name=names[0]).test(
            "Update the buffer in place: `running_mean.lerp_(batch_mean, momentum)`.",
            place=subject.likely_line(names[0]),
        )


@category.check("module", "method")
def mode_is_kept(subject: Subject) -> Iterator[Test]:
    if subject.ran(pattern := r"\.(eval|train)\(|\.training = "):
        meant = subject.code.docs_match(_ALWAYS_ON + "|frozen|teacher|target net|pretrained") or subject.ran(
            r"(teacher|target|ema|frozen|backbone)\w*\.eval"
        )
        # A method for inference may leave the mode to its caller, unless it sets out to restore it.
        is_careless = (subject.ran(r"self\.eval\(") or not meant) and (
            subject.kind == "module" or subject.ran(r"= self\.training")
        )
        yield bind(modes.mode_is_the_callers_to_set).test(
            "Note `self.training` first, and restore it afterwards.",
            "Does the caller set the mode again afterwards?",
            if_wrong=promised(is_careless and not _chooses_its_mode(subject)),
            place=subject.likely_line(pattern),
        )


@category.check("module", once=True)
def train_override(subject: Subject) -> Iterator[Test]:
    for block in list(subject.code.methods("train"))[:1]:
        yield bind(
            modes.train_and_eval_keep_their_contract, frozen=subject.code.title_matches("frozen|fixed")
        ).test(
            "Call `super().train(mode)`, and return `self`.",
            place=subject.likely_line(".", among=[place for place, _ in block.statements]),
        )


@category.check("module", once=True)
def frozen_layers(subject: Subject) -> Iterator[Test]:
    norm, dropout = torch.nn.modules.batchnorm._BatchNorm, torch.nn.modules.dropout._DropoutNd
    fix = "Override `train()` to keep the frozen layers in eval mode."
    sensitive = any(isinstance(layer, norm | dropout) for layer in subject.layers.values())
    if sensitive and subject.code.body_matches(r"\.eval\(\)") and not subject.ran(r"\.eval\(\)"):
        switches = {
            n: "True" for n, v in subject.settings.items() if re.search("freez|froz", n) and v is False
        }
        yield bind(modes.frozen_layers_stay_in_eval_mode).test(
            fix,
            place=subject.likely_line(r"\.eval\(\)"),
            explains=("mode",),
            cases=across([Variant(switches)]),
        )
    norms = (name for name, layer in subject.layers.items() if isinstance(layer, norm))
    frozen = [
        n
        for n in norms
        if f"{n}.weight" in subject.weights and not subject.weights[f"{n}.weight"].requires_grad
    ]
    if frozen and subject.code.docs_match("froz|freez|fixed"):
        stated = subject.code.docs_match(
            r"statistic|\bstats\b|(not|never) (\w+ )?(chang|updat|mov)|(fully|entirely) froz"
        )
        yield bind(modes.frozen_statistics_stay_frozen, name=frozen[0]).test(
            fix,
            "Are its statistics meant to adapt?",
            if_wrong=promised(stated),
            place=subject.likely_line("requires_grad", among=subject.code.places),
        )


@category.check(*CALLABLES)
def no_grad(subject: Subject) -> Iterator[Test]:
    yield bind(modes.no_grad_changes_no_value).test(
        question="Is it meant to depend on the gradient mode?",
        if_wrong="suggested" if subject.ran("is_grad_enabled") else "unfounded",
    )
