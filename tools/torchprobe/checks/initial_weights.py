"""Checks on the weights of a new model: they are filled, random, of a sane scale, and able to learn."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import ALL_FINDING_KINDS, Category
from torchprobe.checks.drafting import RawCode, across, bind, first_passing, promised
from torchprobe.contracts import weights
from torchprobe.contracts.helpers import backward
from torchprobe.deduce import project
from torchprobe.deduce.code import line_at
from torchprobe.deduce.subject import Subject
from torchprobe.schema import Place, Test

category = Category("Initialisation", "initialisation", rank=28, needs_real_layers=False)

_ALLOCATES = r"Tensor\(|empty|skip_init|\.new\(|def reset_param"
_STARTS_NEUTRAL = (
    r"(start|begin|initiali[sz]|at init)\w*\W+(\w+\W+){0,7}(identity|no-?op|unchanged)"
    r"|(identity|no-?op)\W+(\w+\W+){0,4}(at|on|upon|after) (init|the start|construction)|"
    r"identity.init"
)


def _allocates(subject: Subject) -> bool:
    """Whether the constructor allocates unfilled memory. If not, a NaN may come from our settings."""
    lines = (line_at(Place(*line)) for line in subject.evaluator.try_build(subject.example).lines)
    return subject.code.body_matches(_ALLOCATES) or any(re.search(_ALLOCATES, line) for line in lines)


@category.check("module", once=True, cheap=True)
def memory_is_filled(subject: Subject) -> Iterator[Test]:
    if subject.run.model.state_dict():
        # The parent model, or a call that the user makes, may fill the weights later.
        filled_later = subject.code.body_matches(
            r"def \w*(init_\w+|reset_param\w+)"
        ) and not subject.code.body_matches(r"self\.\w*(init|reset_param)")
        is_filled = (filled_later and subject.example.origin_is_known) or project.only_loads_weights(
            subject.code
        )
        yield bind(weights.uses_no_uninitialised_memory).test(
            "Fill them with `nn.init`, or create them with `torch.zeros` or `torch.randn`.",
            "Does a checkpoint, or the model that holds it, always fill them?",
            if_wrong=promised(not is_filled) if _allocates(subject) else "unfounded",
            place=subject.likely_line(r"Tensor\(|empty\(", among=subject.code.places),
            explains=ALL_FINDING_KINDS,
            cases=across(
                [variant for variant in subject.variants if not variant.arguments and variant.switches]
            ),
        )


@category.check("module", once=True)
def starts_neutral(subject: Subject) -> Iterator[Test]:
    if not subject.float_inputs or not subject.weights:
        return
    pattern = r"base\w*|linear|orig\w*|pretrained|layer|conv|wrapped|frozen|module|fc"
    bases = [
        f"model.{n}(x)"
        for n, layer in subject.layers.items()
        if re.fullmatch(pattern, n) and hasattr(layer, "weight")
    ]
    if "weight" in subject.weights and subject.weights["weight"].dim() == 2:
        bases.append('F.linear(x, model.weight, getattr(model, "bias", None))')
    if bases and subject.code.title_matches(r"lo_?ra|low.?rank adapt|\bdora"):
        why = "A new adapter already changes its base layer's output."
        yield bind(
            weights.starts_as,
            x=subject.float_inputs[0],
            expected=RawCode(f"lambda model, x: {bases[0]}"),
            why=why,
        ).test(
            "Start the second factor (B) at zero.",
            suffix="its_base_layer",
            place=subject.likely_line(
                r"init\.\w+\(.*(B|_b|up)\b",
                r"(B|_b|up)\w* = ",
                r"init\.",
                "Parameter",
                among=subject.code.places,
            ),
        )
    elif subject.keeps_shape and (
        subject.code.docs_match(_STARTS_NEUTRAL) or subject.code.name_matches("re_?zero")
    ):
        why = "A new model is not the identity that its docs promise."
        readings = [
            bind(
                weights.starts_as,
                x=subject.float_inputs[0],
                expected=RawCode(f"lambda model, x: {result}"),
                why=why,
                tolerance=0.05,
            )
            for result in ("x", "x.relu()", "0 * x", "F.layer_norm(x, x.shape[-1:])")
        ]
        yield first_passing(subject, readings).test(
            "Zero the last layer's weight and bias, after any general initialisation.",
            suffix="the_identity",
            place=subject.likely_line(r"\.apply\(", r"init\.", "Parameter", among=subject.code.places),
        )


@category.check("module", once=True)
def can_learn(subject: Subject) -> Iterator[Test]:
    zeroed = [
        name for name, weight in subject.build().named_parameters() if weight.dim() > 1 and not weight.any()
    ]
    if not zeroed:
        return
    moved = subject.watch(training=True)
    backward(moved.output)
    slopes = {name: moved.model.get_parameter(name).grad for name in zeroed}
    if names := [
        n for n, slope in slopes.items() if slope is not None and slope.to_dense().abs().max() > 1e-4
    ]:
        yield bind(weights.can_learn_from_its_initial_weights, names=names).test(
            "Start one of them at random values.",
            # The rows for two classes only move apart if the labels include those classes.
            if_wrong=promised(
                not subject.inputs_where(lambda value: value.role == "target" and not value.known),
                "unfounded",
            ),
            relies_on=("stand-ins",),
            place=subject.likely_line("zero", among=subject.code.places),
        )


@category.check("module", once=True)
def symmetry_is_broken(subject: Subject) -> Iterator[Test]:
    dense = (torch.nn.Linear, torch.nn.modules.conv._ConvNd, torch.nn.Embedding)
    layers = {
        f"{n}.weight".lstrip("."): x.weight
        for n, x in subject.build().named_modules()
        if isinstance(x, dense)
    }
    names = [
        n for n, w in layers.items() if n in subject.weights and w.requires_grad and w.any() and len(w) > 1
    ]
    constant = [name for name in names if layers[name].min() == layers[name].max()]
    flat = constant and not subject.code.docs_match("constant|ones|averag|uniform(ly)? weight")
    if names:
        yield bind(weights.initial_weights_are_random, names=constant or names[:2]).test(
            "Draw them at random, and leave seeding to the caller.",
            if_wrong=promised(flat or subject.code.body_matches(r"torch\.manual_seed\(\d"), "unfounded"),
            place=subject.likely_line(
                "manual_seed", r"constant_|fill_|ones|uniform_", among=subject.code.places
            ),
        )


@category.check("module", once=True)
def scale_is_sane(subject: Subject) -> Iterator[Test]:
    if (
        subject.weights
        and subject.float_inputs
        and subject.main_output.is_floating_point()
        and subject.main_output.dim() > 1
        and not subject.is_loss
        and subject.main_output.abs().max() < 1e8
    ):
        yield bind(weights.new_model_keeps_the_scale).test(
            question="Should its weights be scaled by 1 / sqrt(fan_in)?",
            if_wrong="suggested",
            place=subject.likely_line("randn|normal_", among=subject.code.places),
        )


@category.check("module", once=True)
def copies(subject: Subject) -> Iterator[Test]:
    """Of two parts with the same layers, a frozen one must start as a copy. Two trained ones must differ."""
    alike: dict[str, list[str]] = {}
    for name, layer in subject.layers.items():
        if name and any(weight.dim() > 1 and weight.any() for weight in layer.parameters()):
            alike.setdefault(f"{name.rpartition('.')[0]} {layer}", []).append(name)
    names = next((names for names in alike.values() if len(names) > 1), [])
    frozen = [name for name in names if not any(w.requires_grad for w in subject.layers[name].parameters())]
    follows = subject.code.docs_match(
        r"moving average|\bema\b|momentum (encoder|update)|polyak|target (net|critic|q)"
    )
    if (
        frozen
        and len(frozen) < len(names)
        and follows
        and not subject.code.docs_match(r"random\w* (\w+ )?target|\brnd\b|distillation")
    ):
        readings = [
            bind(weights.parts_start, names=[n, frozen[0]], alike=True) for n in names if n not in frozen
        ]
        yield first_passing(subject, readings).test(
            "Make it with `copy.deepcopy`, or load the other's `state_dict()` into it.",
            suffix="alike",
            place=subject.likely_line(rf"self\.{frozen[0]}\b.*=", among=subject.code.places),
        )
    elif names and subject.code.docs_match(
        r"ensemble|independent|twin|double.?q|experts|members|critics|branches"
    ):
        yield bind(weights.parts_start, names=names[:2], alike=False).test(
            "Build each member anew, rather than copying one.",
            suffix="apart",
            if_wrong=promised(not subject.code.docs_match("target|teacher|identical|upcycl"), "unfounded"),
            place=subject.likely_line("deepcopy|clone"),
        )
