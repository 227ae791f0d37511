"""Checks for invariances, known outputs and the handling of NaN.

Nothing promises these, so a test is kept if it passes today, and dropped if it fails.
"""

import ast
import inspect
from collections.abc import Iterable, Iterator

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import BoundContract, across, bind
from torchprobe.contracts import meaning, properties
from torchprobe.contracts.helpers import finite, tensors
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Test

category = Category("Properties", "formula", rank=90)

# Tried more strictly than it is kept, so that a kept test is far from its limit.
_STRICT = 1e-4


def _kept(subject: Subject, uses: Iterable[BoundContract], **stricter: object) -> Iterator[Test]:
    return (one.test(if_wrong="unfounded") for one in uses if one.attempt(subject, None, **stricter).ok)


def _computes(subject: Subject) -> bool:
    return (
        bool(subject.float_inputs) and subject.main_output.is_floating_point() and finite(subject.run.output)
    )


def _twins(subject: Subject) -> dict[str, str]:
    """The first two inputs, if they hold the same sort of values."""
    pair = [subject.example.inputs[name] for name in subject.float_inputs[:2]]
    return (
        dict(zip("xy", subject.float_inputs, strict=False))
        if pair[1:] and pair[0].source == pair[1].source
        else {}
    )


def _shuffles(subject: Subject) -> Iterator[BoundContract]:
    for size in ("length", "context"):
        axes = subject.outputs.follows.get(size)
        if axes is not None and len(axes) < 2 and subject.example.sizes[size] > 3:
            yield bind(properties.follows_a_shuffle, size=size, axis=next(iter(axes), None))
            return


@category.check(*CALLABLES, once=True)
def invariances(subject: Subject) -> Iterator[Test]:
    # Code that takes only a shape from its input has every invariance.
    if (
        not _computes(subject)
        or subject.random
        or not bind(meaning.output_depends_on, name=subject.float_inputs[0]).passes(subject)
    ):
        return
    scalings = (properties.ignores_a_shift, properties.ignores_the_scale, properties.scales_with_its_input)
    uses = [*(bind(contract, x=subject.float_inputs[0]) for contract in scalings), *_shuffles(subject)]
    uses += [bind(properties.is_symmetric, **_twins(subject))] if _twins(subject) else []
    yield from _kept(subject, uses, tolerance=_STRICT)


@category.check(*CALLABLES, once=True)
def known_outputs(subject: Subject) -> Iterator[Test]:
    if not _computes(subject):
        return
    x, uses = subject.float_inputs[0], []
    if _twins(subject):
        uses.append(bind(properties.equal_inputs_give_zero, **_twins(subject)))
    if subject.weights and subject.keeps_shape:
        uses.append(bind(properties.zero_weights_give_the_input_back, x=x))
    if (
        subject.is_loss
        and subject.inputs_where(lambda value: value.fill == "ids")
        and subject.run.inputs[x].dim() > 1
    ):
        axis = 1 if subject.run.inputs[x].dim() > 3 else -1
        uses.append(bind(properties.even_logits_cost_the_log_of_the_classes, x=x, axis=axis))
    yield from _kept(subject, uses)


@category.check("module", "method")
def returned_loss(subject: Subject) -> Iterator[Test]:
    outputs = tensors(subject.run.output)
    uses = (
        bind(
            properties.loss_is_the_cross_entropy_of_its_logits, labels=name, logits=i, loss=j, shifted=shifted
        )
        for name in reversed(subject.inputs_where(lambda value: value.fill == "ids"))
        for i, logits in enumerate(outputs)
        for j, loss in enumerate(outputs)
        for shifted in (False, True)
        if logits.shape[:-1] == subject.run.inputs[name].shape and loss.dim() == 0
    )
    yield from [test for test in [next(_kept(subject, uses), None)] if test]


@category.check("function", "method", "object")
def generation(subject: Subject) -> Iterator[Test]:
    for name in subject.inputs_where(lambda value: value.fill == "ids" and "length" in value.shape)[:1]:
        axis = subject.example.inputs[name].shape.index("length")
        yield from _kept(subject, [bind(properties.output_starts_with_its_input, x=name, axis=axis)])
    if "multinomial" not in subject.run.clues.names:
        return
    contract = bind(properties.sampling_turns_greedy)
    names = dict.fromkeys(name for variant in subject.variants for name in variant.arguments)
    limits = [
        Variant(arguments={name: "1e-6" if isinstance(subject.settings.get(name), float) else "1"})
        for name in names
    ]
    # Only its name says what a temperature does, so a failure there is a question.
    if limits := [
        limit for limit in limits if limit.name == "temperature" or contract.passes(subject, limit)
    ]:
        yield contract.test(
            question="Should the logits be divided by the temperature?",
            if_wrong="unfounded",
            place=subject.likely_line(r"[*/]=? *temperature|temperature *\*", "temperature"),
            cases=across(limits, ["suggested" if v.name == "temperature" else None for v in limits]),
        )


@category.check(*CALLABLES, once=True)
def bad_values(subject: Subject) -> Iterator[Test]:
    """Native code may crash on NaN, so these are first tried in the test run, which outlives a crash."""
    if not _computes(subject) or subject.ran(r"\bwhile\b"):  # A loop that waits to converge never would.
        return
    x = subject.float_inputs[0]
    if subject.ran(r"nan|isfinite|isinf"):
        yield bind(properties.nan_and_inf_are_absorbed, x=x).test(if_wrong="unfounded")
    yield bind(properties.nan_is_not_hidden, x=x).test(if_wrong="unfounded")
    if (
        "batch" in subject.example.inputs[x].shape
        and subject.outputs.shape.count("batch") == 1
        and not subject.random
    ):
        axis = subject.outputs.shape.index("batch")
        yield bind(properties.nan_and_inf_stay_in_their_sample, x=x, axis=axis).test(if_wrong="unfounded")


def probed_features(subject: Subject) -> list[str]:
    """The library features that the code tests for with `hasattr` and that exist here, by dotted name."""
    found = []
    for node in (node for block in subject.code.blocks for node in ast.walk(block.node)):
        match node:
            case ast.Call(
                ast.Name("hasattr"), [ast.Name() | ast.Attribute() as owner, ast.Constant(str(name))]
            ):
                first, *rest = ast.unparse(owner).split(".")
                library = vars(subject.code.module).get(first)
                for part in rest:
                    library = getattr(library, part, None)
                if inspect.ismodule(library) and name in vars(library):
                    found.append(f"{library.__name__}.{name}")
    return list(dict.fromkeys(found))[:2]


@category.check("module", "function", once=True)
def fallbacks(subject: Subject) -> Iterator[Test]:
    for index, name in enumerate(probed_features(subject)):
        yield bind(properties.fallback_agrees, without=name).test(
            question="Is the fallback meant to compute something else?",
            suffix=f"without_{name.rpartition('.')[2]}" * bool(index),
            if_wrong="unfounded" if subject.random else "suggested",
            place=subject.likely_line(r"hasattr\("),
        )
