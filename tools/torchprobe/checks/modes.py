"""Training and evaluation differ where they should, and nowhere else."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.drafting import across, promised, use
from torchprobe.checks.topic import CALLABLES, EVERYTHING, METHODS, Topic
from torchprobe.contracts import modes
from torchprobe.contracts.helpers import floats, stored
from torchprobe.deduce import settings as table
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.draft import Ground, Test

topic = Topic(
    "Train and eval",
    "evaluation is repeatable and changes nothing",
    "mode",
    rank=33,
)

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


def _switches_mode(s: Subject, variant: Variant, training: bool) -> bool:
    """Whether a call that starts in this mode leaves the model in the other."""
    call = s.evaluator.attempt(s.example, lambda: s.watch(variant, training), traced=False)
    return call.ok and call.value.model.training != training


def _chooses_its_mode(s: Subject) -> bool:
    """Whether its options can set either mode. That is a design, unlike an `eval()` that is never undone."""
    return (s.run.model.training or not s.training_run.model.training) and all(
        any(_switches_mode(s, variant, training) for variant in s.variants) for training in (False, True)
    )


def _randomness(s: Subject, variant: Variant) -> Ground:
    if s.code.says(_ALWAYS_ON):
        return "unfounded"
    if _chooses_its_mode(s):
        return "suggested"
    operation = s.watch(variant).clues.operations.get("random", "")
    regularises = re.search("dropout|attention|rrelu", operation) or s.code.titled(
        r"drop|stochastic.?depth|zoneout"
    )
    augments = s.weights and not s.code.titled("aug") and s.ran(r"self\.\w*augment\w*\(")
    # In a whole model, a remark about training may be about anything.
    stated = (s.code.says if len(s.layers) == 1 else s.code.titled)(_TRAINING_ONLY + "|regulari[sz]")
    if (
        regularises
        or s.ran(r"if .*self\.(train|eval)\b(?!\()")
        or (s.kind == "module" and (augments or stated))
    ):
        return "promised"
    if s.code.says(_SAMPLES) or s.is_loss or s.kind == "method":
        return "unfounded"
    return promised(operation.startswith("bernoulli"))


@topic.check("module", "method", cheap=True)
def eval_is_repeatable(s: Subject) -> Iterator[Test]:
    if s.random:
        yield use(modes.eval_is_repeatable).test(
            "Pass `training=self.training` to that operation, or skip it unless `self.training`.",
            "Is it meant to be random in eval mode?",
            clue="random",
            explains=("mode",),
            cases=across(s.variants, [_randomness(s, variant) for variant in s.variants]),
        )


@topic.check("function", once=True)
def training_argument(s: Subject) -> Iterator[Test]:
    if "training" in s.settings:
        rates = {name: "0.25" for name in s.settings if re.fullmatch(table.DROPOUT + "|p", name)}
        yield use(modes.eval_is_repeatable).test(
            "Pass `training` on to that operation.",
            clue="random",
            cases=across([Variant(arguments={**rates, "training": "False"})]),
        )


@topic.check(*CALLABLES, *METHODS)
def seeded(s: Subject) -> Iterator[Test]:
    if s.kind == "object" or "random" in s.training_run.clues.found or s.ran(r"random\.|manual_seed"):
        reseeds = s.ran(r"torch\.manual_seed\(\d")
        yield use(modes.seed_decides_the_result, varies=reseeds).test(
            "Leave seeding to the caller.",
            "Does it have a generator of its own?",
            wrong=promised(reseeds and s.kind == "module", "unfounded"),
            place=s.suspect(r"manual_seed|random\."),
        )


@topic.check("module")
def eval_changes_nothing(s: Subject) -> Iterator[Test]:
    writes = (
        "write" in s.training_run.clues.found
        or s.ran(r"self\.[\w.]+ *[-+*]?= ")
        or list(s.run.model.buffers())
    )
    if s.run.model.state_dict() and writes:
        meant = s.code.says(
            r"cache|memory|queue|counter|observer|spectral|max.?norm|stateful|test.time adapt"
        )
        meant = (meant or s.ran("cache|spectral")) and not s.code.says(
            r"running|\bema\b|moving|" + _TRAINING_ONLY
        )
        yield use(modes.eval_changes_no_state).test(
            "Update it only `if self.training`.",
            "Is that state meant to move in eval mode?",
            wrong=promised(not meant),
            clue="inplace",
            place=s.suspect(r"batch_norm\(", r"self\.[\w.]+ *[-+*]?= ", r"\w_\("),
            explains=tuple(
                kind for kind in EVERYTHING if kind not in ("numerics", "dtype-or-device", "input-mutation")
            ),
            cases=across([v for v in s.variants if not v.arguments and "max_norm" not in v.name]),
        )


@topic.check("module", once=True)
def running_statistics(s: Subject) -> Iterator[Test]:
    names = [
        n for n, v in stored(s.run.model).items() if re.fullmatch(r"(running|moving)_mean", n) and floats(v)
    ]
    if names and s.keeps_shape and len(s.layers) == 1 and not s.code.says("frozen|fixed"):
        yield use(modes.running_mean_follows_the_data, x=s.reals[0], name=names[0]).test(
            "Update the buffer in place: `running_mean.lerp_(batch_mean, momentum)`.",
            place=s.suspect(names[0]),
        )


@topic.check("module", "method")
def mode_is_kept(s: Subject) -> Iterator[Test]:
    if s.ran(pattern := r"\.(eval|train)\(|\.training = "):
        meant = s.code.says(_ALWAYS_ON + "|frozen|teacher|target net|pretrained") or s.ran(
            r"(teacher|target|ema|frozen|backbone)\w*\.eval"
        )
        # A method for inference may leave the mode to its caller, unless it sets out to restore it.
        is_careless = (s.ran(r"self\.eval\(") or not meant) and (
            s.kind == "module" or s.ran(r"= self\.training")
        )
        yield use(modes.mode_is_the_callers_to_set).test(
            "Note `self.training` first, and restore it afterwards.",
            "Does the caller set the mode again afterwards?",
            wrong=promised(is_careless and not _chooses_its_mode(s)),
            place=s.suspect(pattern),
        )


@topic.check("module", once=True)
def train_override(s: Subject) -> Iterator[Test]:
    for block in list(s.code.methods("train"))[:1]:
        yield use(modes.train_and_eval_keep_their_contract, frozen=s.code.titled("frozen|fixed")).test(
            "Call `super().train(mode)`, and return `self`.",
            place=s.suspect(".", among=[place for place, _ in block.statements]),
        )


@topic.check("module", once=True)
def frozen_layers(s: Subject) -> Iterator[Test]:
    norm, dropout = torch.nn.modules.batchnorm._BatchNorm, torch.nn.modules.dropout._DropoutNd
    fix = "Override `train()` to keep the frozen layers in eval mode."
    sensitive = any(isinstance(layer, norm | dropout) for layer in s.layers.values())
    if sensitive and s.code.does(r"\.eval\(\)") and not s.ran(r"\.eval\(\)"):
        switches = {n: "True" for n, v in s.settings.items() if re.search("freez|froz", n) and v is False}
        yield use(modes.frozen_layers_stay_in_eval_mode).test(
            fix, place=s.suspect(r"\.eval\(\)"), explains=("mode",), cases=across([Variant(switches)])
        )
    norms = (name for name, layer in s.layers.items() if isinstance(layer, norm))
    frozen = [n for n in norms if f"{n}.weight" in s.weights and not s.weights[f"{n}.weight"].requires_grad]
    if frozen and s.code.says("froz|freez|fixed"):
        stated = s.code.says(
            r"statistic|\bstats\b|(not|never) (\w+ )?(chang|updat|mov)|(fully|entirely) froz"
        )
        yield use(modes.frozen_statistics_stay_frozen, name=frozen[0]).test(
            fix,
            "Are its statistics meant to adapt?",
            wrong=promised(stated),
            place=s.suspect("requires_grad", among=s.code.places),
        )


@topic.check(*CALLABLES)
def no_grad(s: Subject) -> Iterator[Test]:
    yield use(modes.no_grad_changes_no_value).test(
        question="Is it meant to depend on the gradient mode?",
        wrong="suggested" if s.ran("is_grad_enabled") else "unfounded",
    )
