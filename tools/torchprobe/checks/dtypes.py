"""Checks that the code works in the precision and on the device of its input."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import across, bind, promised, row
from torchprobe.contracts import numerics
from torchprobe.contracts.helpers import tensors
from torchprobe.deduce import setting_rules
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Ground, Test

category = Category("Dtypes and devices", "dtype-or-device", rank=60)

_MISMATCH = (
    r"same (d|scalar )?type|expected (scalar type|m1|dtype)|should be the same|without overflow"
    r"|must match|dtypes? match|Found dtype|mixed dtype|to have the same|doesn't match"
    r"|unsupported ScalarType|input dtype"
)
_CREATES = (
    r"torch\.(zeros|ones|eye|arange|linspace|full|rand|randn|tensor|empty|\w*Tensor|\w+_window"
    r"|tri[lu]_indices)\("
)
_FORCES = r"\.float\(\)|float32|FloatTensor|\.double\(\)"


def _sure(subject: Subject) -> list[Variant]:
    return [
        variant
        for variant in subject.same_layout_variants
        if variant.switches and "tensor" not in variant.label
    ]


def _is_placed_by_the_caller(subject: Subject) -> bool:
    """Whether the subject uses a layer or tensor of the caller's, which the caller must cast and move."""
    given = tensors(
        [subject.evaluator.evaluate(text) for text in subject.example.settings.values() if "(" in text]
    )
    makes_a_weight = subject.kind == "function" and isinstance(subject.run.output, torch.nn.Parameter)
    return subject.takes_layers or makes_a_weight or bool(given or subject.example.setup)


def _keeps_precision(subject: Subject) -> Ground:
    """The ground for expecting the output in the precision of the input."""
    widens = subject.code.docs_match(r"(returns?|output|result)\W+(\w+\W+){0,5}(float32|fp32|full precision)")
    if widens or not subject.float_inputs or subject.is_loss or subject.main_output.dim() == 0:
        return "unfounded"
    stated = subject.code.docs_match(
        r"(same|input'?s?|original) (\w+ ){0,2}(dtype|precision)|dtype of|half|bf16|bfloat|fp16|float16"
        r"|mixed.precision"
    )
    # A layer hands its output to the next, whose weights are in the model's precision.
    return promised(
        stated
        or (
            subject.is_layer_part
            and subject.keeps_shape
            and subject.example.inputs[subject.float_inputs[0]].role == "data"
        )
    )


@category.check(*CALLABLES)
def precisions(subject: Subject) -> Iterator[Test]:
    if (
        _is_placed_by_the_caller(subject)
        or not subject.main_output.is_floating_point()
        or not (subject.float_inputs or subject.weights)
    ):
        return
    # Casting to a real type would drop the imaginary parts.
    if any(weight.is_complex() for weight in subject.weights.values()):
        return
    keeps = _keeps_precision(subject)
    # A cast that is written out is a choice, unless the docs promise otherwise.
    chosen = subject.ran(rf"^(?!.*finfo).*({_FORCES})") and not subject.code.docs_match(
        "half|bf16|bfloat|fp16|float16|precision|dtype|double|float64"
    )
    rows = [row(variant, dtype=torch.bfloat16) for variant in _sure(subject)]
    rows += [row(Variant(), dtype=torch.float16), row(Variant(), dtype=torch.float64)]
    yield bind(numerics.works_in, follows=keeps != "unfounded").test(
        "Take the dtype from the input, as in `dtype=x.dtype` or `torch.finfo(x.dtype)`, and cast back after "
        "working in float32.",
        "Is it meant to be used in that precision?",
        suffix="other_precisions",
        if_wrong=promised(keeps == "promised" and not chosen),
        if_crash=promised(not chosen),
        crash_pattern=_MISMATCH,
        relies_on=("precision",),
        place=subject.likely_line(_FORCES, _CREATES + "(?!.*dtype)"),
        cases=rows,
    )


@category.check("module", "function", once=True)
def half_precision_range(subject: Subject) -> Iterator[Test]:
    if subject.code.title_matches("norm") and subject.keeps_shape and len(subject.layers) <= 1:
        yield bind(numerics.float16_agrees_with_float32, x=subject.float_inputs[0]).test(
            "Compute the statistics in float32, and cast the result back.",
            "Is it meant to be used in float16?",
            if_wrong=promised(
                subject.code.docs_match(r"half|fp16|float16|mixed.precision|low.precision|in (float32|fp32)")
            ),
            place=subject.likely_line(r"pow\(2|\*\* ?2|square|norm\(|var\("),
            cases=[row(Variant(), scale=scale) for scale in (0, 300)],
        )


@category.check("module", "function", once=True)
def long_positions(subject: Subject) -> Iterator[Test]:
    counts = subject.code.title_matches("rotary|rope|sinus|position") and subject.ran("arange")
    if counts and "length" in subject.outputs.free and subject.float_inputs and not subject.weights:
        limits = {
            name: "600" for name in subject.example.settings if re.fullmatch(setting_rules.MAX_LENGTH, name)
        }
        yield bind(numerics.positions_stay_exact_in_bfloat16).test(
            "Build positions and angles in float32, and cast only the result.",
            "Is it meant to be used in bfloat16?",
            relies_on=("precision",),
            place=subject.likely_line("arange.*(dtype|type_as)", "arange"),
            cases=across([Variant(limits)]),
        )


@category.check(*CALLABLES, cheap=True)
def other_device(subject: Subject) -> Iterator[Test]:
    # The meta device cannot imitate a GPU where the code asks for a GPU, or names its own device.
    asks = subject.may_run(r"\.cpu\(\)|\.numpy\(\)|is_cuda|\.cuda\b|use_(cuda|gpu)|device\.type")
    named = subject.may_run(
        r"(\.to\(|device ?= ?)(self\.(\w+\.)?|\w*(args|config|cfg|opt)\.)?_?(device|DEVICE)\b"
    )
    own = subject.ran(r"(?<!self)\.device\b") and "device" not in subject.settings
    if (
        not _is_placed_by_the_caller(subject)
        and subject.inputs_where(lambda value: value.role != "lengths")
        and not (asks or subject.code.on_cpu)
    ):
        yield bind(numerics.follows_its_input_to_another_device).test(
            "Create that tensor with `device=x.device`, or register it as a buffer.",
            "Is it meant to run on the CPU only?",
            if_wrong=promised(subject.is_layer_part or subject.is_loss) if own or not named else "unfounded",
            if_crash=promised(
                subject.is_layer_part or subject.is_loss or subject.code.docs_match("device|gpu|cuda")
            )
            if own or not named
            else "unfounded",
            crash_pattern=r"same device|expected device|on device (cpu|meta)",
            when="on any device but the CPU",
            relies_on=("use",),
            place=subject.likely_line(_CREATES + "(?!.*device)"),
            cases=across(_sure(subject)),
        )


@category.check(*CALLABLES, once=True)
def gpu(subject: Subject) -> Iterator[Test]:
    roles = {value.role for value in subject.example.inputs.values() if value.is_tensor}
    if (
        roles
        and "lengths" not in roles
        and not (subject.random or subject.code.on_cpu or _is_placed_by_the_caller(subject))
    ):
        yield bind(numerics.gpu_agrees_with_cpu).test(
            "Create that tensor with `device=x.device`, or register it as a buffer.",
            "Is it meant to run on a GPU?",
            if_wrong="suggested",
            if_crash=promised(subject.is_layer_part and "device" not in subject.settings),
            crash_pattern="same device|expected device",
            when="on a GPU",
        )


@category.check("module", "function", once=True)
def integers(subject: Subject) -> Iterator[Test]:
    either = (
        r"(int\w*|uint8)\b.{0,24}\b(or|and) float|float\w*.{0,12}\b(or|and) u?int|any (numeric |real )?dtype"
    )
    abouts = {
        name: f"{subject.code.docs_about(name)} {subject.code.headline.lower()}"
        for name in (*subject.float_inputs[:2], *subject.constants)
    }
    names = [name for name, about in abouts.items() if re.search(either, about)]
    if names and not subject.ran(r"dtype ?[=!]=|is_floating"):
        size, dtype = (120, torch.uint8) if "uint8" in abouts[names[0]] else (4, torch.int64)
        size = 1 if names[0] in subject.constants else size
        yield bind(numerics.inputs_may_be_integers, names=names, dtype=dtype, size=size).test(
            "Convert to a floating-point type first.",
            if_crash="promised",
            when=f"on an integer `{names[0]}`",
            place=subject.likely_line("_like|new_", " - "),
        )
