"""Checks that padded and masked positions do not affect the output."""

import re
from collections.abc import Iterator

import torch

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import across, bind, promised
from torchprobe.contracts import masks
from torchprobe.deduce.example import Axis
from torchprobe.deduce.subject import Subject
from torchprobe.schema import Test

category = Category("Masks", "mask-or-causality", rank=50)

_MASKING = (r"^\s*[\w.]+\.masked_fill\(", r"masked_fill|where\(", r"mask\w*[^=]*\*|\*.*mask", r"mask|len")
_MAY_BE_EMPTY = (
    r"(fully|entirely|completely|wholly|all).{0,12}(mask|pad|ignor|false|zero|invalid)|empty"
    r"|no (valid|real|unmasked|visible)|(length|len)\w* (of |may be |can be )?(0|zero)|zero.length"
    r"|(may|can) (have|be|hold|contain) no(ne)?\b"
)


def _paddings(subject: Subject) -> list[str]:
    return subject.inputs_where(lambda value: value.fill in ("padding", "lengths"))


def _along(subject: Subject, axis: Axis) -> list[str]:
    return subject.inputs_where(
        lambda v: (
            v.role not in ("mask", "lengths", "positions") and "batch" in v.shape and v.shape.count(axis) == 1
        )
    )


def _means_padding(subject: Subject, name: str) -> bool:
    about = name + subject.code.docs_about(name)
    if re.search(r"replace|mask.?token|corrupt|reconstruct|to predict|drop", about):
        return False
    return (
        bool(re.search(r"pad|valid|real|len|ignor|count|attend|attn|attention|keep", about))
        or subject.is_loss
        or subject.code.title_matches("att|pool|mean|encoder|transformer|softmax|rnn|lstm|gru")
    )


@category.check(*CALLABLES)
def padding_is_ignored(subject: Subject) -> Iterator[Test]:
    inputs, shape = subject.example.inputs, subject.outputs.shape
    convolves = any(isinstance(layer, torch.nn.modules.conv._ConvNd) for layer in subject.layers.values())
    # An encoder's padding also needs the decoder's mask of its memory.
    has_memory = subject.finder is not None and any(
        re.match("memory.*mask", name) for name in subject.finder.parameters
    )
    for name in _paddings(subject):
        axis = inputs[name].masked_axis
        padded = _along(subject, axis)
        if keys := [n for n in padded if inputs[n].role == "context"]:
            padded = [n for n in padded if n not in keys] if re.match("tgt|target|dec|q", name) else keys
        if not padded or "?" in shape or shape.count(axis) > 1 or not isinstance(axis, str):
            continue
        kept = (shape.index("batch"), shape.index(axis)) if {"batch", axis} <= set(shape) else ()
        leaks_by_design = convolves and not subject.code.docs_match(r"pad\w+ (\w+ ){0,4}(not|never|no) ")
        sure = (
            _means_padding(subject, name)
            and not leaks_by_design
            and not (name.startswith("src") and has_memory)
        )
        # Positions that are drawn at random may need longer samples than ours.
        sure = sure and not (subject.random and inputs[name].fill == "lengths" and not inputs[name].known)
        yield bind(masks.padding_is_hidden, mask=name, size=axis, padded=padded, kept=kept).test(
            "Keep the masked result, mask before the softmax or the sum, and check which value of the mask "
            "means padding.",
            f"Does `{name}` mark padding?",
            suffix=f"by_{name}",
            if_wrong=promised(sure),
            relies_on=("masks", "layout"),
            place=subject.likely_line(*_MASKING),
            explains=("formula", "mask-or-causality"),
            cases=across(
                [
                    v
                    for v in subject.same_layout_variants
                    if v.name != name and not re.search("cross|mask", v.name) and v.is_significant
                ]
            ),
        )


@category.check(*CALLABLES, once=True)
def padding_changes_nothing(subject: Subject) -> Iterator[Test]:
    names, inputs, shape = _paddings(subject), subject.example.inputs, subject.outputs.shape
    if len(names) != 1 or subject.random or subject.example.sizes["batch"] < 2 or "?" in shape:
        return
    axis = inputs[names[0]].masked_axis
    if axis not in subject.outputs.free or shape.count(axis) > 1 or not _along(subject, axis):
        return
    if any(value.shape.count(axis) > 1 for value in inputs.values()):
        return
    stated = subject.code.docs_match(
        r"(mean|averag\w+|normali[sz]ed|pool\w*) (\w+ ){0,4}(valid|real|unmasked|non-?pad|unpadded"
        r"|counted|actual|true)"
    )
    # A layer that reads its neighbours, in code that takes the trouble to mask.
    neighbours = any(
        isinstance(layer, torch.nn.RNNBase | torch.nn.Conv1d) for layer in subject.layers.values()
    )
    over_time = any(re.match("(Batch|Group|Instance)Norm", type(x).__name__) for x in subject.layers.values())
    masks_neighbours = (
        neighbours
        and _means_padding(subject, names[0])
        and not over_time
        and subject.code.docs_match("pad|length")
    )
    averages = subject.code.title_matches(r"mean|average|avg|pool|last|norm") and not subject.is_loss
    signed = [
        n for n in _along(subject, axis) if inputs[n].fill == "normal" and subject.ran(r"\.a?max\(|max_?pool")
    ]
    position = shape.index(axis) if axis in shape else None
    yield bind(masks.amount_of_padding_does_not_matter, size=axis, axis=position, lowered=signed).test(
        "Count and index by the real positions, not by the padded length.",
        "Should padded positions count towards the length?",
        if_wrong=promised(stated or averages or masks_neighbours),
        relies_on=("masks", "layout"),
        place=subject.likely_line(r"\.mean\(", r"/.*(size|shape|len|numel)", r"-1\]", *_MASKING),
    )


@category.check(*CALLABLES, once=True)
def nothing_visible(subject: Subject) -> Iterator[Test]:
    sparse = subject.inputs_where(
        lambda value: value.role == "mask" and value.fill == "flags" and "batch" in value.shape
    )
    for name in [*_paddings(subject), *sparse][:1]:
        mask = subject.example.inputs[name]
        if (
            mask.text.startswith("add")
            or subject.main_output.isinf().any()
            or subject.code.title_matches("(?<!soft)max")
        ):
            continue
        # Every sequence that a transformer sees has a token. Code that only reduces under a mask cannot know.
        only_reduces = mask.fill == "padding" and (
            not subject.weights or mask.masked_axis not in subject.outputs.shape
        )
        delegated = subject.ran(r"cross_entropy|nll_loss|matmul|bmm|einsum| @ ") or len(subject.layers) > 3
        excluded = subject.code.docs_match(r"at least (one|1)|never empty|non-?empty|>= ?1|positive length")
        hidden = mask.fill != "lengths" and mask.hides
        yield bind(
            masks.fully_masked_sample_stays_finite,
            mask=name,
            hidden=hidden,
            every=subject.main_output.dim() == 0,
        ).test(
            "Fill with `torch.finfo(dtype).min` rather than -inf, and clamp the count to at least one.",
            "Can a sample be all padding?",
            if_wrong=promised(
                not excluded and (subject.code.docs_match(_MAY_BE_EMPTY) or (only_reduces and not delegated))
            ),
            relies_on=("masks",) if subject.code.docs_match(_MAY_BE_EMPTY) else ("masks", "use"),
            clue="nonfinite",
            kind="numerics",
        )


@category.check("module", "function", once=True)
def attention_sees_its_input(subject: Subject) -> Iterator[Test]:
    widths = [axis for axis, size in enumerate(subject.outputs.shape) if isinstance(size, int)]
    masked = subject.inputs_where(lambda value: value.role in ("mask", "lengths"))
    if (
        subject.code.name_matches("attention|attn")
        and subject.keeps_shape
        and len(widths) == 1
        and not subject.random
        and not masked
    ):
        yield bind(
            masks.every_position_responds_to_the_input, names=subject.float_inputs, features=widths[0]
        ).test(
            "Check which value of the mask means padding.",
            if_wrong=promised(subject.ran("mask"), "unfounded"),
            place=subject.likely_line(*_MASKING),
            explains=("autograd",),
        )


@category.check("module", "function", once=True)
def ignored_targets(subject: Subject) -> Iterator[Test]:
    pattern = r"ignore_(index|label)|pad(ding)?_(idx|id|index|token_id)"
    names = [
        name for name, value in subject.settings.items() if re.fullmatch(pattern, name) and type(value) is int
    ]
    targets = subject.inputs_where(lambda value: value.role == "target" and value.fill == "ids")
    if not (subject.is_loss and names and targets and subject.float_inputs) or subject.ran(r":-1|1:\]"):
        return
    shape, labels = (
        subject.example.inputs[subject.float_inputs[0]].shape,
        subject.example.inputs[targets[0]].shape,
    )
    if len(shape) == len(labels) + 1:
        facts = {"ignored": subject.settings[names[0]], "classes": -1 if shape[:-1] == labels else 1}
        yield bind(
            masks.ignored_targets_do_not_count, scores=subject.float_inputs[0], target=targets[0], **facts
        ).test(
            "Zero every term of the loss at those positions, and clamp the labels before indexing with them.",
            if_crash="promised",
            when=f"on a target equal to `{names[0]}`",
            place=subject.likely_line(names[0], "mean|sum"),
        )


@category.check(*CALLABLES, once=True)
def numeric_mask(subject: Subject) -> Iterator[Test]:
    numbers = r"\b1s? (for|=|marks|means|at|on|where|if)|\b(0/1|nonzero|integers?|long)\b"
    for name in subject.inputs_where(lambda value: value.fill == "padding" and value.text == "{}"):
        if re.search(numbers, subject.code.docs_about(name)) and not re.search(
            "bool|true|false|byte", subject.code.docs_about(name)
        ):
            yield bind(masks.mask_may_be_zeros_and_ones, mask=name).test(
                f"Convert it first: `{name} = {name}.bool()`.",
                suffix=name,
                if_crash="promised",
                when="on a mask of zeros and ones",
                place=subject.likely_line(rf"~ ?{name}|\[{name}\]"),
                kind="dtype-or-device",
            )


@category.check("function", once=True)
def mask_from_lengths(subject: Subject) -> Iterator[Test]:
    names = subject.inputs_where(lambda _: True)
    if (
        len(names) != 1
        or subject.example.inputs[names[0]].fill != "lengths"
        or not subject.code.name_matches("mask")
    ):
        return
    lengths = subject.run.inputs[names[0]]
    plain = subject.main_output.numel() == len(lengths) * lengths.max() and len(subject.main_output) == len(
        lengths
    )
    if (
        plain
        and not subject.random
        and not subject.code.docs_match(r"left|right.align|\b(eos|bos|cls)\b|last|inclusive")
    ):
        yield bind(masks.mask_covers_each_length, name=names[0]).test(
            "A position is real if it is below the length.", place=subject.likely_line("[<>]")
        )
