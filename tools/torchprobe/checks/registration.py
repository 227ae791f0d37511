"""Checks that every weight and layer is known to `parameters()`, `state_dict()` and `.to()`."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import ALL_FINDING_KINDS, Category
from torchprobe.checks.drafting import across, bind, promised
from torchprobe.contracts import weights
from torchprobe.contracts.helpers import stored, tensors
from torchprobe.deduce.subject import Subject
from torchprobe.schema import Test

category = Category("Registration and checkpoints", "registration", rank=25, needs_real_layers=False)

_DOWNSTREAM = ("registration", "dtype-or-device", "mode", "autograd", "memory-or-state", "initialisation")
_TIED = r"\btie[ds]?\b|tying|shar(e|ed|es|ing)\b|albert|universal|recurren|recursi|siamese|reus"


def _assignment(names: list[str]) -> list[str]:
    return [rf"self\.{name.split('.')[-1]}\b[^=]*=(?!=)" for name in names]


def _holds_weights(value: object) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return any(isinstance(item, torch.nn.Module) for item in items) or any(
        t.requires_grad for t in tensors(value)
    )


@category.check("module", once=True, cheap=True)
def weights_are_registered(subject: Subject) -> Iterator[Test]:
    differentiates = subject.ran(r"requires_grad(_\(|\s*=\s*True)|Variable\(") and (
        subject.is_loss or subject.ran(r"grad\(")
    )
    if not differentiates and not subject.takes_layers:
        plain = [name for name, value in stored(subject.run.model).items() if _holds_weights(value)]
        yield bind(weights.every_weight_is_registered).test(
            "Create them in `__init__`, in an `nn.ModuleList`, `nn.ModuleDict` or a bare `nn.Parameter`.",
            # A first state of zeros that asks for a gradient is no weight.
            if_wrong=promised(plain or not subject.ran(r"zeros.*requires_grad"), "unfounded"),
            relies_on=("settings",),
            place=subject.likely_line(
                *_assignment(plain), r"nn\.Parameter\(.*\)\s*[.*/]", r"nn\.[A-Z]\w+\(|requires_grad"
            ),
            explains=_DOWNSTREAM,
            cases=across(subject.variants),
        )


@category.check("module", once=True)
def weights_exist_from_the_start(subject: Subject) -> Iterator[Test]:
    if not subject.lazy and subject.ran(pattern := r"nn\.[A-Z]\w+\("):
        yield bind(weights.no_weight_is_made_during_a_call).test(
            "Create it in `__init__`, or use one of torch's lazy layers.",
            "Is the caller meant to run it once before building the optimizer?",
            if_wrong=promised(not subject.code.docs_match(r"lazy|lazily|dummy|dry.run|first (call|forward)")),
            place=subject.likely_line(pattern),
            explains=ALL_FINDING_KINDS,
        )


@category.check("module", once=True, cheap=True)
def layers_are_registered(subject: Subject) -> Iterator[Test]:
    def hidden(value: object) -> bool:
        items = list(
            value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        )
        layers = [
            item
            for item in items
            if isinstance(item, torch.nn.Module) and item not in subject.layers.values()
        ]
        return len(layers) == len(items) and any(
            layer.state_dict() or "Dropout" in repr(layer) for layer in layers
        )

    if names := [name for name, value in stored(subject.run.model).items() if hidden(value)]:
        meant = subject.code.docs_match(
            r"hid(e|den) (\w+ ){0,3}from|not (be )?register|avoid regist|out of (the )?state"
        )
        yield bind(weights.every_layer_is_registered, names=names).test(
            "Wrap them in `nn.ModuleList` or `nn.ModuleDict`.",
            if_wrong=promised(not meant, "unfounded"),
            relies_on=("settings",),
            place=subject.likely_line(*_assignment(names)),
            explains=_DOWNSTREAM,
        )


@category.check("module", once=True, cheap=True)
def weights_are_distinct(subject: Subject) -> Iterator[Test]:
    names: dict[int, list[str]] = {}
    for name, parameter in subject.run.model.named_parameters(remove_duplicate=False):
        names.setdefault(parameter.data_ptr(), []).append(name)
    if sum(map(len, names.values())) < 2 or 0 in names:
        return
    twins = [group for group in names.values() if len(group) > 1]
    slots = any(len({re.sub(r"\d+", "#", name) for name in group}) < len(group) for group in twins)
    aliases = len(subject.weights) > len(names)
    whole_stack = slots and subject.code.body_matches(
        r"\] ?\* ?\w|\* ?\[|\[\(?[\w.]+\)? for |append\([\w.]+\)|add_module\(.*, [\w.]+\)|\(\w+ for "
    )
    follower = any(re.search("ema|shadow|target|teacher|momentum", " ".join(group)) for group in twins)
    follows = follower and subject.code.docs_match(
        r"moving average|\bema\b|momentum|polyak|target (net|critic)|copy"
    )
    meant = subject.code.docs_match(_TIED) and not follows
    yield bind(weights.layers_have_their_own_weights).test(
        "Build a new layer for each slot, or `copy.deepcopy` it.",
        "Are they meant to be tied?",
        # One layer under two names, as in a Sequential made of named layers, is common and harmless.
        if_wrong=promised(not meant and (whole_stack or aliases or follows), "unfounded"),
        place=subject.likely_line(
            r"\] ?\* ?\w", r" for \w+ in range", r"append\(", r"\.weight = ", "nn.Parameter"
        ),
    )


@category.check("module", once=True)
def names_are_distinct(subject: Subject) -> Iterator[Test]:
    if subject.code.body_matches(pattern := r"add_module\(") and not subject.code.docs_match(
        "replac|swap|wrap|inject|convert|patch"
    ):
        yield bind(weights.no_layer_replaces_another).test(
            "Give each layer a name of its own.",
            place=subject.likely_line(r"add_module\(['\"]", pattern, among=subject.code.places),
        )


@category.check("module", once=True)
def tied_weights(subject: Subject) -> Iterator[Test]:
    switches = [
        n for n, v in subject.settings.items() if re.match("tie|.*_tying|.*_tied", n) and type(v) is bool
    ]
    # The other weight may belong to a model that it is given, and does not keep.
    given = (
        "|".join(
            p.name for p in subject.code.constructor if not subject.code.body_matches(rf"(?m)= {p.name}\s*$")
        )
        or "$^"
    )
    assigns = rf"\.weight(\.data)?( = |\.copy_\()(?!({given})\.).*\.weight"
    stated = subject.code.docs_match(r"\btie[ds]?\b|tying|shares? (its |the |their )?(\w+ )?weight")
    # A base class may tie weights that only its other subclasses have.
    if re.search(assigns, subject.code.blocks[0].text) and (switches or stated):
        conditional = not switches and subject.code.body_matches(r"if .*(tie|shar)")
        yield bind(weights.tied_weights_are_one_parameter).test(
            "Assign the parameter itself: `head.weight = embedding.weight`.",
            if_wrong=promised(not conditional, "unfounded"),
            place=subject.likely_line(assigns),
            cases=across([subject.variant(switches[0], "True")] if switches else subject.variants[:1]),
        )


@category.check("module", once=True)
def learnable_as_documented(subject: Subject) -> Iterator[Test]:
    learnable = r"(?<!non-)(?<!not )(?<!no )(?<!non)(?<!un)\b(learn(able|ed|t)|trainable)\b"
    held = [
        name
        for name, value in stored(subject.run.model).items()
        if isinstance(value, torch.Tensor) and value.is_floating_point() and "." not in name
    ]
    if any(re.search("learn|train", name) for name in subject.settings) or subject.code.docs_match(
        r"\bema\b|moving average|running"
    ):
        return
    names = [
        n
        for n in held
        if re.search(
            rf"{learnable} (\w+[ -]){{0,2}}\W?{n}\b|\b{n}\W? (is|are) (a |an )?{learnable}",
            subject.code.prose,
            re.I,
        )
    ]
    if (
        not names
        and not subject.weights
        and subject.code.title_matches(learnable)
        and "write" not in subject.training_run.clues.found
    ):
        names = held
    if names:
        yield bind(weights.has_weights_to_learn, names=names).test(
            "Wrap it in `nn.Parameter`.",
            place=subject.likely_line(*_assignment(names), "register_buffer"),
            explains=_DOWNSTREAM,
        )


@category.check("module", once=True)
def freezing_works(subject: Subject) -> Iterator[Test]:
    if subject.code.body_matches(pattern := r"\.requires?_?grads?_? = ") and "requires_grad" not in vars(
        subject.run.model
    ):
        yield bind(weights.frozen_weights_are_frozen).test(
            "Call `requires_grad_(False)`.",
            place=subject.likely_line(pattern),
            cases=across([v for v in subject.variants if re.search("^$|freez|froz|train|fix", v.name)]),
        )


@category.check("module", once=True)
def checkpoint(subject: Subject) -> Iterator[Test]:
    held = [
        n
        for n, v in stored(subject.training_run.model).items()
        if isinstance(v, torch.Tensor) and n not in subject.run.model.state_dict()
    ]
    outside_constructor = re.sub(r"(?s)def __init__.*?(?=\n    def |\Z)", "", subject.code.body)
    assigned = re.findall(r"self\.(\w+) *[-+*]?= ", outside_constructor)
    if subject.weights or held or assigned or subject.run.model.state_dict():
        transient = subject.code.docs_match(r"stateful|\breset|streaming") or subject.code.body_matches(
            r"def reset(?!_param)"
        )
        yield bind(weights.checkpoint_restores_the_model).test(
            "Keep that state in `register_buffer`, so that it is saved and loaded.",
            "Is that state meant to start afresh after loading?",
            if_wrong=promised(not transient),
            if_crash="promised",
            crash_pattern="state_dict",
            relies_on=("settings",),
            when="when its own checkpoint is loaded",
            place=subject.likely_line(
                *_assignment(assigned + held), "persistent=False", "rand", among=subject.code.places
            ),
            explains=("dtype-or-device",),
            cases=across(
                [variant for variant in subject.variants if not variant.arguments and variant.switches]
            ),
        )
