"""Checks of the output's shape, of ordinary input sizes that must work, and of wrong ones that must raise."""

import builtins
import re
from collections.abc import Iterator
from dataclasses import replace

import torch

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import across, bind, promised, resized, row
from torchprobe.contracts import shapes
from torchprobe.deduce import setting_rules
from torchprobe.deduce.code import line_at
from torchprobe.deduce.example import SIZES, concrete
from torchprobe.deduce.outputs import DERIVED
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant, trial
from torchprobe.schema import Case, Ground, Place, Test

category = Category("Shapes", "shape", rank=20)

MAX_REFUSALS = 6
_RESHAPES = (r"squeeze\(\)", r"\.(view|reshape|repeat|expand)\(")


def _other_lengths(subject: Subject) -> Iterator[Case]:
    """Padding and cropping go wrong at exact multiples, and tables at their last row."""
    axes = [
        n
        for n in ("length", "height", "context")
        if n in subject.outputs.shape and subject.example.sizes[n] == SIZES[n]
    ]
    for axis in axes if subject.ran(r": ?-[a-z(]") else axes[:1]:
        if subject.evaluator.try_call(subject.example.with_sizes(**{axis: 4})).ok:
            yield row(resized(**{axis: 4}), "suggested")
        if subject.outputs.free[axis] != SIZES[axis] + 2:
            continue
        yield row(resized(**{axis: SIZES[axis] + 1}), promised(not subject.code.docs_match(r"\bodd\b")))
        limits = [
            v
            for n, v in subject.settings.items()
            if re.fullmatch(setting_rules.MAX_LENGTH, n) and type(v) is int
        ]
        if axis == "length" and len(limits) == 1 and limits[0] <= 64 and not subject.ran(r"cat\(|pad|offset"):
            yield row(resized(length=limits[0]))


@category.check(*CALLABLES, cheap=True)
def output_shape(subject: Subject) -> Iterator[Test]:
    expected = [
        tuple(None if axis == DERIVED else axis for axis in shape) for shape in subject.outputs.shapes
    ]
    squeezes = subject.ran(r"squeeze\(\)")
    pairs_samples = subject.is_loss or subject.code.docs_match(
        r"pair|contrast|batch stat|across the batch|top.?k|neighbo"
    )
    few = promised(squeezes or (subject.hints.names_batch and not pairs_samples))
    limited = subject.example.setup or any(
        "batch" in name and type(v) is int for name, v in subject.settings.items()
    )
    cases = [row(Variant())]
    if "batch" in subject.outputs.free:
        # In a larger batch, the lengths that we make up get as short as one.
        many: Ground | None = (
            "suggested"
            if subject.inputs_where(lambda value: value.fill == "lengths" and not value.known)
            else None
        )
        cases += [
            row(resized(batch=1), few),
            *[row(resized(batch=16), many)] * (not subject.is_large and not limited),
        ]
    cases += [] if subject.is_large or subject.suffix else _other_lengths(subject)
    yield bind(shapes.output_shape, shapes=expected).test(
        "Name the axis in `squeeze`, take each size from the input, and mind that `[:-0]` is empty.",
        "Is that size meant to be refused?",
        if_crash=promised(not limited, "unfounded"),
        relies_on=("layout",),
        place=subject.likely_line(r"squeeze\(\)", r": ?-[a-z(]", *_RESHAPES),
        explains=("batch-mixing",) if squeezes else (),
        cases=cases,
    )


@category.check(*CALLABLES, once=True, cheap=True)
def documented_shape(subject: Subject) -> Iterator[Test]:
    alternatives = subject.code.docs_match(r"reduction|\bor\b.{0,12}\(")
    if not subject.finder or len(subject.hints.results) != len(subject.outputs.shapes) or alternatives:
        return
    given, binder = subject.finder.bound()
    if not given or any(
        subject.example.inputs[n].shape != given[n] for n in given if n in subject.example.inputs
    ):
        return
    for position, words in enumerate(subject.hints.results):
        axes = tuple(binder.known(word) for word in words)
        if all(isinstance(axis, int) or axis in subject.example.symbols for axis in axes):
            # One letter often stands for the widths of both the input and the output.
            found = subject.outputs.shapes[position]
            only_widths = len(axes) == len(found) and all(
                a == b or (isinstance(a, int) and isinstance(b, int) and len(word) < 3) or b == DERIVED
                for a, b, word in zip(axes, found, words, strict=True)
            )
            yield bind(
                shapes.output_has_the_documented_shape, shape=axes, words=", ".join(words), position=position
            ).test(
                "Reorder or reshape the result, or correct the docs.",
                # The docs of a loss give shapes for the predictions, which they may call outputs.
                if_wrong=promised(not only_widths and not (subject.is_loss and not found), "unfounded"),
                place=subject.likely_line(*_RESHAPES, r"return"),
            )
            return


def _only_by_coincidence(subject: Subject) -> bool:
    """Whether a length that the docs leave free only works when it equals a width or the number of heads."""
    given = subject.finder.bound()[0] if subject.finder else {}
    documented = any("length" in given.get(name, ()) for name in subject.hints.documented)
    equal = [name for name, value in subject.settings.items() if value == subject.example.sizes["length"]]
    widths = f"{setting_rules.MODEL_WIDTH}|{setting_rules.HEADS}|hidden_\\w+"
    return documented and bool(equal) and all(re.fullmatch(widths, name) for name in equal)


def _given_up(subject: Subject) -> Iterator[tuple[Variant, Ground]]:
    """Ordinary sizes that the code crashes on, although it accepts more than one size."""
    sizes = subject.example.symbols
    one_sample = "batch_size" in subject.example.settings or subject.code.docs_match(
        r"batch (size )?\w* ?(1|one)\b|single|unbatched"
    )
    if (
        "batch" in sizes
        and "batch" not in subject.outputs.free
        and subject.hints.names_batch
        and not one_sample
    ):
        yield resized(batch=4), promised(not subject.example.origin_is_known)
    if "length" in sizes and "length" not in subject.outputs.free and _only_by_coincidence(subject):
        yield resized(length=sizes["length"] + 2), "promised"
    if "height" in sizes and sizes["height"] == sizes.get("width"):
        side = sizes["height"]
        if subject.evaluator.try_call(subject.example.with_sizes(height=2 * side, width=2 * side)).ok:
            yield resized(height=side, width=2 * side), promised(not subject.code.docs_match("square"))
    odd = [n for n in ("length", "height", "width") if n in subject.outputs.free and sizes[n] != SIZES[n]]
    if odd and subject.code.docs_match(r"any (input |spatial )?(size|length|resolution)|arbitrary|\bodd\b"):
        yield resized(**{name: 2 * sizes[name] + 1 for name in odd}), "promised"
    if "length" in subject.outputs.free and subject.ran(r"squeeze\(\)"):
        tried = subject.evaluator.try_call(subject.example.with_sizes(length=1))
        if any("squeeze()" in line_at(Place(*line)) for line in tried.lines):
            yield resized(length=1), "promised"


@category.check(*CALLABLES, once=True)
def ordinary_sizes(subject: Subject) -> Iterator[Test]:
    if rows := list(_given_up(subject)):
        yield bind(shapes.runs).test(
            "Take each size from its own axis, or refuse such input with a clear error.",
            "Is that size meant to be refused? Then say so in the docs.",
            suffix="on_ordinary_sizes",
            if_crash="promised",
            relies_on=("settings", "parts", "layout", "use"),
            cases=[row(*pair) for pair in rows],
        )


@category.check(*CALLABLES, once=True)
def other_key_length(subject: Subject) -> Iterator[Test]:
    """Equal lengths hide a reshape that uses the wrong one."""
    keys = subject.inputs_where(lambda value: value.role == "context" and "length" in value.shape)
    alike = subject.code.docs_match(
        r"causal|self.?att|decoder|rotary|linear att|relative|same (length|shape)"
    )
    if not keys or not subject.code.title_matches("att") or alike:
        return
    longer = subject.example.renamed({"length": subject.example.sizes["length"] + 2}).inputs
    changes = {name: concrete(longer[name].source, subject.example.sizes) for name in keys}
    changes.update(dict.fromkeys(subject.inputs_where(lambda value: value.role == "mask"), "None"))
    words = {subject.hints.inputs[name] for name in subject.float_inputs if name in subject.hints.documented}
    yield bind(shapes.runs).test(
        "Use the keys' own length where they are reshaped.",
        "Is it meant for self-attention only?",
        suffix="with_longer_keys",
        if_crash=promised(len(words) > 1 or (subject.code.title_matches("cross") and not words)),
        when="when the keys are longer than the queries",
        cases=across([Variant(arguments=changes)]),
    )


@category.check("module", "function", once=True)
def odd_width(subject: Subject) -> Iterator[Test]:
    names = [
        n
        for n, v in subject.settings.items()
        if re.fullmatch(setting_rules.MODEL_WIDTH, n) and type(v) is int and v > 3
    ]
    paired = subject.code.docs_match(
        r"\beven\b|divisible|multiple of|rotary|rope|split|halves|pairs|complex|2d|3d|fourier"
    )
    if len(names) != 1 or paired or any(re.search("head|group", name) for name in subject.settings):
        return
    name, width = names[0], int(str(subject.settings[names[0]]))
    halves = subject.code.body_matches(r"// ?2|/ ?2\b|::2|, 2\)") and subject.code.title_matches(
        r"sinus|pos|time|embed|encod"
    )
    if (
        width not in subject.main_output.shape
        or not halves
        or not subject.code.body_matches(r"sin\(")
        or subject.example.config
    ):
        return
    wider, setting = subject.example.renamed({width: width + 1}).inputs, subject.variant(name, str(width + 1))
    changes = {
        n: concrete(v.source, subject.example.sizes)
        for n, v in wider.items()
        if v != subject.example.inputs[n]
    }
    yield bind(
        shapes.takes_an_odd_width, axis=list(subject.main_output.shape).index(width), width=width + 1
    ).test(
        "Trim or pad the second half, or refuse an odd width with a clear error.",
        "Is an odd width meant to be refused?",
        if_crash="promised",
        relies_on=("use",),
        place=subject.likely_line(r"// ?2"),
        cases=across([replace(setting, arguments={**changes, **setting.arguments})]),
    )


@category.check("module", "function", once=True)
def same_padding(subject: Subject) -> Iterator[Test]:
    promise = (
        r"\bsame\W{0,2}(pad|conv|size|length|spatial)|pad\w* ?\W?same|conv\w* same"
        r"|(preserv|keep)\w* (the )?(\w+ )?(length|size|resolution)|causal"
    )
    strided = subject.settings.get("stride", 1) != 1 or subject.code.body_matches(r"stride=[2-9]")
    if (
        not subject.float_inputs
        or "kernel_size" not in subject.settings
        or strided
        or any("pad" in name for name in subject.settings)
    ):
        return
    shape = subject.example.inputs[subject.float_inputs[0]].shape
    if (
        not subject.code.docs_match(promise)
        or subject.code.docs_match("down|halv|upsampl|transpos")
        or not 2 < len(shape) == subject.main_output.dim()
    ):
        return
    even = [] if subject.code.docs_match(r"\bodd\b") else [subject.variant("kernel_size", "4")]
    wanted = [v for v in subject.variants if v.name in ("", "kernel_size", "dilation")] + even
    axes = list(range(2, len(shape)) if isinstance(shape[1], int) else range(1, len(shape) - 1))
    axes = [axis for axis in axes if isinstance(shape[axis], str)] or axes
    yield bind(shapes.keeps_the_size, x=subject.float_inputs[0], axes=axes).test(
        "Pad by dilation * (kernel_size - 1) in all, unevenly if that is odd.",
        place=subject.likely_line("pad"),
        cases=across(
            [variant for variant in wanted if trial(subject.evaluator, subject.example, variant).attempt.ok]
        ),
    )


@category.check("module", once=True)
def unequal_widths(subject: Subject) -> Iterator[Test]:
    """Equal widths hide a layer that was sized by the wrong one."""
    given = subject.example.settings
    first, second = (
        next((n for n in given if re.fullmatch(p, n)), "")
        for p in (setting_rules.IN_WIDTH, setting_rules.OUT_WIDTH)
    )
    if not (first and second and given[first] == given[second] and given[first].isdigit()):
        return
    projected = any(re.search("downsample|shortcut|skip|^res", name) for name in subject.settings)
    yield bind(shapes.runs).test(
        "Size that layer by the width that reaches it, or project the shortcut.",
        "Must the two widths be equal?",
        suffix="with_unequal_widths",
        if_crash=promised(
            not (
                projected
                or len(subject.float_inputs) > 1
                or subject.code.docs_match("must (be )?(equal|match|the same)")
            )
        ),
        relies_on=("settings", "parts", "use"),
        cases=across(
            [Variant({second: str(2 * int(given[first]))}, certain=not subject.example.origin_is_known)]
        ),
    )


def built_in(error: BaseException | None) -> type | None:
    """The error's class, if a suite can name it with no import."""
    return type(error) if error and vars(builtins).get(type(error).__name__) is type(error) else None


@category.check("module", "function", once=True)
def wrong_width(subject: Subject) -> Iterator[Test]:
    for name in subject.float_inputs[:1]:
        for axis in [i for i, size in enumerate(subject.example.inputs[name].shape) if isinstance(size, int)][
            -1:
        ]:
            inputs = subject.inputs()
            inputs[name] = torch.cat([inputs[name], inputs[name].narrow(axis, 0, 1)], dim=axis)
            if error := built_in(subject.try_on(inputs).error):
                yield bind(shapes.refuses_the_wrong_width, x=name, axis=axis, error=error).test(
                    if_wrong="unfounded"
                )


@category.check("module", once=True)
def invalid_options(subject: Subject) -> Iterator[Test]:
    if not subject.code.body_matches(r"\b(raise|assert)\b"):
        return
    invalid = {int: ("5", "-1"), float: ("-1.0", "2.0"), str: ('"unknown"',)}
    guards = "".join(
        line for line in subject.code.body.splitlines() if line.strip().startswith(("if", "elif", "assert"))
    )
    variants = [
        Variant({name: text})
        for name, value in subject.settings.items()
        if name in guards and subject.variant(name, "").options
        for text in invalid.get(type(value), ())
    ]
    attempts = [
        (variant, trial(subject.evaluator, subject.example, variant).attempt)
        for variant in variants[: 3 * MAX_REFUSALS]
    ]
    refused = {
        a.place: row(v, error=type(a.error)) for v, a in attempts if a.deliberate and built_in(a.error)
    }
    if refused:
        cases = list(refused.values())[:MAX_REFUSALS]
        yield bind(shapes.refuses_invalid_options).test(if_wrong="unfounded", cases=cases)
