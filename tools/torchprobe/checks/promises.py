"""Checks of what the docs promise about the output, and of what must hold for any loss, flow or option."""

import itertools
import math
import operator
import re
from collections.abc import Iterator

from torchprobe.checks.category import Category
from torchprobe.checks.drafting import RawCode, across, bind, promised, resized
from torchprobe.contracts import meaning
from torchprobe.contracts.helpers import floats, same
from torchprobe.deduce import project, setting_rules
from torchprobe.deduce.code import file_text
from torchprobe.deduce.subject import Subject
from torchprobe.schema import Test

category = Category("Promises", "formula", rank=73)

_SUMS_TO_ONE = r"(sums?|summing|adds?) (up )?to (1|one)\b(?!\.\d*[1-9])"
_UNIT_LENGTH = r"l2.?normali[sz]|unit.(norm|length|vectors?|sphere|hypersphere)"
_NUMERIC_OPTION = (
    r".*(eps|scale|temp|margin|alpha|beta|gamma|momentum|weight|smooth|bias|stride|dilation|groups"
    r"|causal|reduction|slope|tau|decay|init|std|affine|normali[sz]e).*|dim|p"
)


def _normalised(subject: Subject, norm: int, why: str, is_stated: bool) -> Iterator[Test]:
    """Expects normalised features if the docs say so, or if the output is normalised along some axis."""
    readings = [
        (size, bind(meaning.is_normalised, axis=axis, why=why, norm=norm))
        for axis, size in enumerate(subject.outputs.shape)
        if subject.main_output.shape[axis] > 1
    ]
    features = [reading for size, reading in readings if isinstance(size, int)]
    holding = [reading for _, reading in readings if reading.passes(subject)]
    if features and (holding or is_stated):
        positional = subject.code.docs_match(
            r"attention|spatial|heat.?map|over (the )?(time|pos|tok|seq|pix)"
        )
        yield next((reading for reading in features if reading in holding), features[-1]).test(
            "Normalise along the axis of the features, and by their whole sum or length.",
            suffix="to_a_sum_of_one" if norm == 1 else "to_unit_length",
            if_wrong=promised(not (holding and positional), "unfounded"),
            relies_on=("layout",),
            place=subject.likely_line(r"(?i)softmax|normalize|norm\(", " / "),
        )


@category.check("module", "function", once=True)
def normalised(subject: Subject) -> Iterator[Test]:
    if not subject.main_output.is_floating_point():
        return
    if subject.code.docs_match(_UNIT_LENGTH) and subject.ran(r"normalize\(|norm\("):
        yield from _normalised(subject, 2, "Its vectors do not have unit length.", is_stated=False)
    is_stated = re.search(
        rf"(?i)\b(rows?|outputs?|results?|targets?) (\w+ )?{_SUMS_TO_ONE}", subject.code.summary
    )
    softens = subject.ran("[sS]oftmax")
    if (
        not subject.is_loss
        and len(subject.outputs.shapes) == 1
        and (is_stated or (softens and subject.code.docs_match("probabilit|distribution over")))
    ):
        takes_weights = subject.inputs_where(
            lambda value: value.role in ("mask", "adjacency") or value.is_real
        )
        why = "Its probabilities do not sum to 1 over the classes."
        yield from _normalised(subject, 1, why, bool(is_stated and (softens or not takes_weights)))


@category.check("module", "function", once=True)
def patches_are_local(subject: Subject) -> Iterator[Test]:
    sides = [v for n, v in subject.settings.items() if re.fullmatch(r"(patch|win(dow)?)(_size)?|p|ws", n)]
    cuts = subject.code.name_matches("patch|partition") and not subject.code.name_matches(
        "unpatch|merg|revers|shift|grid|from_patch"
    )
    if (
        not cuts
        or not subject.float_inputs
        or len(sides) != 1
        or type(sides[0]) is not int
        or subject.weights
        or subject.random
    ):
        return
    shape, given = (
        subject.example.inputs[subject.float_inputs[0]].shape,
        subject.run.inputs[subject.float_inputs[0]],
    )
    if {"batch", "height", "width"} <= set(shape) and subject.main_output.numel() == given.numel():
        count = (
            math.prod(subject.example.sizes[axis] for axis in ("batch", "height", "width")) // sides[0] ** 2
        )
        if count in itertools.accumulate(subject.main_output.shape, operator.mul):
            yield bind(meaning.each_patch_is_one_square, x=subject.float_inputs[0], side=sides[0]).test(
                "Split each side into (patches, size), `permute` the two patch axes together, then merge.",
                relies_on=("layout",),
                place=subject.likely_line(r"permute", r"\.(view|reshape)\("),
                kind="shape",
                explains=("shape",),
            )


@category.check("module", once=True)
def flow(subject: Subject) -> Iterator[Test]:
    if not subject.keeps_shape or len(subject.inputs_where(lambda _: True)) != 1 or subject.random:
        return
    for name in ("inverse", "reverse", "invert"):
        is_method = any(subject.code.methods(name))
        is_switch = subject.settings.get(name) is False and subject.variant(name, "").arguments
        if is_method or (is_switch and subject.code.docs_match("flow|invert|coupling")):
            inverse = RawCode(
                f"lambda model, y: model.{name}(y)"
                if is_method
                else f"lambda model, y: model(y, {name}=True)"
            )
            yield bind(meaning.inverse_undoes_forward, x=subject.float_inputs[0], inverse=inverse).test(
                "Undo the steps of `forward` in reverse order.",
                place=subject.likely_line(rf"def {name}|if {name}", "return"),
            )
    if (
        subject.code.docs_match(r"log.?(abs.?)?det|\bldj")
        and len(subject.outputs.shapes) == 2
        and len(subject.example.inputs) == 1
    ):
        sizes = {name: 2 * (i + 1) for i, name in enumerate(n for n in subject.outputs.free if n != "batch")}
        yield bind(meaning.log_determinant_is_the_jacobians, x=subject.float_inputs[0]).test(
            "Sum the log-scales over every element of a sample.",
            place=subject.likely_line(r"(?i)log_?\w*det|ldj"),
            cases=across([resized(**sizes, **{"batch": 1} if "batch" in subject.example.symbols else {})]),
        )


def _is_never_read(subject: Subject, name: str) -> bool:
    """Whether the code does nothing with an option but check it, store it and print it."""
    lines = [text for block in subject.code.blocks for _, text in block.statements]
    lines = [
        text for text in lines if not re.match(r"\s*(assert|raise|def |return f?[\"']|if not .*[<>])", text)
    ]
    held = re.findall(rf"self\.(\w+) *= *(?:\w+\()?{name}\)?\s*$", "".join(lines), re.M)
    own = [
        t
        for t in lines
        if re.search(rf"(?<![\w.]){name}\b(?! *[=:][^=])", t)
        and not re.match(rf"\s*(self\.\w+ *= *(\w+\()?{name}\)?|{name},?)\s*$", t)
    ]
    reads = [text for text in lines for attribute in held if re.search(rf"\.{attribute}\b(?! *=[^=])", text)]
    elsewhere = any(
        len(re.findall(rf"\.{attribute}\b(?! *=[^=])", file_text(subject.code.blocks[0].file)))
        for attribute in held
    )
    return (
        not own
        and not reads
        and not elsewhere
        and not subject.code.body_matches(r"locals\(\)|getattr\(self|save_hyperparameters|super\(.*\*\*")
    )


@category.check("module", "function", once=True)
def options_act(subject: Subject) -> Iterator[Test]:
    """A field of a shared config is there for other layers too, so only a target's own parameters count."""
    own = {p.name for p in subject.code.constructor} | set(
        subject.finder.parameters if subject.finder else ()
    )
    tried = [t for t in subject.trials if t.attempt.ok and "None" not in t.variant.arguments.values()]
    usual = subject.evaluator.try_call(subject.example).value
    acting = [t.variant for t in tried if t.variant in subject.variants and not same(t.attempt.value, usual)]
    idle = [
        variant
        for variant in (t.variant for t in tried if t.variant not in acting and t.variant.name in own)
        if _is_never_read(subject, variant.name)
        and not re.fullmatch(setting_rules.DROPOUT, variant.name)
        and not re.search(
            "unused|ignored|deprecat|compat|not used|no effect|reserved",
            subject.code.docs_about(variant.name),
        )
    ]
    # In a program, interchangeable layers share a signature, so an unused option is normal.
    meant = [v for v in idle if subject.code.docs_about(v.name) or not project.is_a_program(subject.code)]
    if acting or idle:
        yield bind(meaning.option_has_an_effect).test(
            "Pass it on to the operation that it is meant for.",
            "Is it kept only for compatibility?",
            if_wrong="unfounded",
            place=subject.likely_line(
                *(rf"\b{variant.name}\b" for variant in idle), among=subject.code.places
            ),
            cases=across(
                [*idle, *acting],
                [promised(v in meant and re.fullmatch(_NUMERIC_OPTION, v.name)) for v in idle],
            ),
        )


@category.check("module", "function", once=True)
def loss_bounds(subject: Subject) -> Iterator[Test]:
    bounded = subject.code.name_matches(
        r"mse|mae|l1|l2|huber|focal|hinge|triplet|margin|cross_?entropy|bce|charbon"
    )
    signed = subject.inputs_where(lambda value: value.role == "target" and value.fill == "normal")
    if (
        subject.is_loss
        and bounded
        and not subject.code.name_matches(
            "gen|g_loss|gan|log|dice|tversky" + "|entropy|bce|focal|hinge|margin" * bool(signed)
        )
    ):
        yield bind(meaning.is_never_negative).test(
            question="Which inputs does it expect?", if_wrong="suggested", place=subject.likely_line("return")
        )


@category.check("module", "function", once=True)
def loss_prefers_the_truth(subject: Subject) -> Iterator[Test]:
    targets = subject.inputs_where(lambda value: value.role == "target")
    guesses = [name for name in subject.float_inputs if name not in targets]
    if not subject.code.name_matches("loss") or len(targets) != 1 or len(guesses) != 1 or subject.weights:
        return
    x, y = subject.example.inputs[guesses[0]], subject.example.inputs[targets[0]]
    dense = x.shape == y.shape and y.fill in ("normal", "binary", "one_hot")
    if dense or (y.fill == "ids" and x.shape[:-1] == y.shape and x.fill == "normal"):
        known = subject.code.name_matches(
            r"dice|focal|iou|jaccard|tversky|mse|l1|huber|entropy|bce|smooth|cosine|charbon"
        )
        yield bind(meaning.better_predictions_cost_less, x=guesses[0], y=targets[0]).test(
            "Check the sign of the result.",
            if_wrong=promised(
                known and not subject.code.docs_match("shift|next.token|complement"), "unfounded"
            ),
            place=subject.likely_line("return"),
            explains=("formula",),
        )


@category.check("module", "function", once=True)
def reductions_agree(subject: Subject) -> Iterator[Test]:
    if subject.settings.get("reduction") not in ("mean", "sum", "none") or subject.code.docs_match(
        "batchmean"
    ):
        return
    weighted = subject.inputs_where(lambda value: value.role in ("mask", "lengths", "positive"))
    names = (
        ("sum",)
        if weighted or subject.code.docs_match("divided|normali[sz]ed by|averaged over")
        else ("sum", "mean")
    )
    outputs = [
        floats(subject.run.output),
        *(floats(t.attempt.value) for t in subject.trials if t.variant.name == "reduction"),
    ]
    ignored = len(outputs) > 2 and any(same(a, b) for a, b in itertools.combinations(outputs, 2))
    # Code that compares the option with one word knows two reductions, unless its docs offer all three.
    words = set(subject.code.comparisons.get("reduction", ()))
    is_offered = len(words) != 1 or all(
        word in subject.code.docs_about("reduction") for word in ("none", "sum")
    )
    flat = max(len(value.shape) for value in subject.example.inputs.values()) < 3
    yield bind(
        meaning.reductions_agree, built=bool(subject.variant("reduction", "").options), names=names
    ).test(
        "Apply the reduction once, at the end.",
        "Is it meant to reduce in steps?",
        if_wrong=promised(
            is_offered
            and (
                ignored or (flat and subject.code.name_matches("focal|smooth|entropy|huber|mse|l1|hinge|kl"))
            )
        ),
        place=subject.likely_line("reduction"),
    )
