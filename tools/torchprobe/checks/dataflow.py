"""Checks on the trace of one call: scrambled axes, unused results, stray broadcasts and double softmax."""

import ast
import re
from collections.abc import Iterator
from typing import Any

import torch

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import across, bind, promised
from torchprobe.contracts import meaning
from torchprobe.contracts.helpers import broadcasts_to_square, made_by, scrambles, stored, unused
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.tracing import OperationLog
from torchprobe.deduce.unused_values import wasteful_statements
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Ground, Test

category = Category("Data flow", "formula", rank=76)

# Relative attention shifts its scores by a reshape that does scramble them.
_SCRAMBLES_ON_PURPOSE = r"skew|rel\w*.?shift|rel\w*.?to.?abs|abs\w*.?to.?rel|toeplitz"
_AFTER_A_MIX_UP = ("shape", "batch-mixing", "mask-or-causality", "formula")
_FED_TWICE = {
    "cross_entropy": ("softmax", "sigmoid"),
    "binary_cross_entropy_with_logits": ("softmax", "sigmoid"),
    "nll_loss": ("softmax",),
    "kl_div": ("softmax",),
    "log_softmax": ("softmax",),
    "softmax": ("softmax",),
}
_WORTH_KEEPING = (
    r"masked_fill|where|clamp|clip|norm|dropout|softmax|sigmoid|tanh|relu|gelu|silu|chunk|split|unbind"
)


def _operations(subject: Subject, variant: Variant) -> tuple[OperationLog, Any]:
    """The operations of one call, and the values that outlive the call: its output and the model's state."""
    model, inputs = subject.model(variant), subject.inputs(variant)
    with OperationLog(subject.code.owns) as log:
        output = subject.evaluator.call(model, inputs)
    return log, [output, stored(model) if subject.has_model else ()]


def _paths(subject: Subject) -> list[Variant]:
    return [variant for variant in subject.variants if not variant.name or variant.branches]


def _shapes_guessed(subject: Subject) -> list[str]:
    return [n for n in subject.inputs_where(lambda value: not value.known) if n not in subject.hints.inputs]


@category.check(*CALLABLES, once=True)
def reshapes_keep_axes_apart(subject: Subject) -> Iterator[Test]:
    on_purpose = subject.code.docs_match(_SCRAMBLES_ON_PURPOSE) or subject.code.body_matches(
        _SCRAMBLES_ON_PURPOSE
    )
    if not subject.code.body_matches(r"\.(view|reshape)(_as)?\(") or on_purpose:
        return
    guessed = {subject.run.inputs[name].shape for name in _shapes_guessed(subject)}
    guessed -= {subject.run.inputs[name].shape for name in subject.float_inputs[:1] if subject.hints.loose}
    grounds: list[Ground | None] = []
    place = None
    for variant in _paths(subject):
        log, _ = _operations(subject, variant)
        found = [i for i, step in enumerate(log.steps) if scrambles(*step)]
        place = place or next((log.places[i] for i in found), None)
        # The input layout that we guessed may be the mistake.
        is_ours = any(log.steps[i][1][0].shape in guessed for i in found[:1])
        grounds.append("unfounded" if is_ours or (variant.name and not variant.certain) else None)
    yield bind(meaning.no_reshape_stands_in_for_a_transpose).test(
        "Put the axes in order with `transpose` or `permute`, and only then split or merge them.",
        relies_on=("layout",),
        place=place,
        kind="shape",
        explains=_AFTER_A_MIX_UP,
        cases=across(_paths(subject), grounds),
    )


@category.check("module", "function", once=True)
def results_are_used(subject: Subject) -> Iterator[Test]:
    suspects = wasteful_statements(subject.code)
    if not suspects or subject.code.body_matches("hook"):
        return
    for variant in _paths(subject):
        log, kept = _operations(subject, variant)
        lost = unused(log.steps, kept)
        for index in (i for i in lost if log.places[i] in suspects):
            name, statement = log.steps[index][0], suspects[log.places[index]]
            if not name.isidentifier() or name.startswith("_") or name.endswith("_") or name == "batch_norm":
                continue
            # Of the several results of a recurrent layer, most callers want one.
            if len(log.steps[index][2]) > 1 and name not in ("chunk", "split", "unbind"):
                continue
            spare = sum(log.steps[i][0] == name and log.places[i] != log.places[index] for i in lost)
            yield bind(meaning.result_is_used, operation=name, spare=spare).test(
                "Assign the result, and use it in what follows.",
                "Is that line left over?",
                if_wrong=promised(isinstance(statement, ast.Expr) or re.search(_WORTH_KEEPING, name)),
                place=log.places[index],
                kind="mask-or-causality" if name in ("masked_fill", "where") else "",
                explains=("formula",),
                cases=across([variant]),
            )
            return


def _origin(log: OperationLog, tensor: torch.Tensor) -> tuple[str, torch.Tensor]:
    """The operation that gave a tensor its shape, and that operation's result. The name is empty for an
    input.
    """
    for name, operands, results in reversed(log.steps):
        if any(result is tensor for result in results):
            alike = [operand for operand in operands if operand.shape == tensor.shape]
            if not alike or name == "gather":
                return name, tensor
            tensor = alike[0]
    return "", tensor


@category.check("module", "function", "method")
def no_accidental_table(subject: Subject) -> Iterator[Test]:
    if subject.code.docs_match(r"pair|matrix|outer|contrast|rank|every other") or subject.code.body_matches(
        r"None\]|None, :"
    ):
        return
    guessed = [len(subject.example.inputs[name].shape) for name in _shapes_guessed(subject)]
    log, _ = _operations(subject, Variant())
    for (_, operands, results), place in zip(log.steps, log.places, strict=True):
        if broadcasts_to_square(operands, results):
            origins = [_origin(log, operand) for operand in operands]
            column = next(name for name, tensor in origins if tensor.dim() == 2)
            is_ours = any(not name and tensor.dim() in guessed for name, tensor in origins)
            if column in ("", "linear", "gather", "matmul", "max", "mean") and not is_ours:
                yield bind(meaning.no_column_meets_a_row).test(
                    "Give both the same shape, as with `squeeze(-1)`.",
                    place=place,
                    kind="shape",
                    explains=_AFTER_A_MIX_UP,
                )
            return


@category.check("module", "function", "method")
def losses_get_logits(subject: Subject) -> Iterator[Test]:
    if not subject.ran(r"(?i)softmax|sigmoid"):
        return
    log, _ = _operations(subject, Variant())
    for (name, operands, _), place in zip(log.steps, log.places, strict=True):
        if name in _FED_TWICE and (source := made_by(log.steps, operands[0])) in _FED_TWICE[name]:
            yield bind(meaning.logits_are_not_probabilities, operation=name, source=source).test(
                "Pass `log_softmax` of the logits." if name in ("nll_loss", "kl_div") else "Pass the logits.",
                place=place,
                explains=("formula",),
            )
            return


@category.check("module", "function", once=True)
def inputs_are_used(subject: Subject) -> Iterator[Test]:
    read = {node.id for node in ast.walk(subject.code.entry.node) if isinstance(node, ast.Name)}
    # A subclass or a solver's callback has its signature from elsewhere.
    is_imposed = len(subject.code.blocks) > 1 or subject.code.docs_match(
        r"unused|ignor|compatib|interface|signature|\bode"
    )
    if len(subject.float_inputs) < 2 or is_imposed or subject.code.body_matches(r"locals\(\)"):
        return
    for name in subject.float_inputs:
        if name not in read and not re.fullmatch(r"_\w*|t|time\w*", name):
            twin = any(
                subject.example.inputs[name].shape == subject.example.inputs[n].shape
                for n in read & {*subject.float_inputs}
            )
            yield bind(meaning.output_depends_on, name=name).test(
                f"Use `{name}` where it is meant.",
                f"Is `{name}` there only for the signature's sake?",
                suffix=name,
                if_wrong=promised(subject.weights and (name in subject.hints.documented or twin)),
            )
