"""Checks that results stay finite on edge values: zeros, ties, probabilities of 0 and 1, and large inputs."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch

from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import across, bind, promised
from torchprobe.contracts import numerics
from torchprobe.contracts.helpers import cast, finite, floats
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.tracing import Clues
from torchprobe.deduce.variants import DOMAIN_SWITCH
from torchprobe.schema import Aspect, Test

category = Category("Edge values", "numerics", rank=65)


def _labels(subject: Subject) -> list[str]:
    return [name for name in subject.float_inputs if subject.example.inputs[name].role == "target"]


def _guesses(subject: Subject) -> tuple[Aspect, ...]:
    """What an edge test assumes. Training drives a loss to its edge values, but a layer may never see any."""
    return ("values",) if subject.is_loss else ("values", "use")


def _edge(
    subject: Subject, contract: Callable[..., None], sure: object, suffix: str = "", **facts: object
) -> Test:
    switches = [
        v
        for v in subject.variants
        if not v.name or (v.branches and v.certain and not re.search(DOMAIN_SWITCH, v.name))
    ]
    return bind(contract, labels=_labels(subject), **facts).test(
        "Add a small epsilon inside that root, logarithm or divisor, or clamp its argument.",
        "Can such an input occur?",
        suffix=suffix,
        if_wrong=promised(sure),
        relies_on=_guesses(subject),
        clue="nonfinite",
        cases=across(switches),
    )


def _applies(subject: Subject) -> bool:
    return (
        bool(subject.float_inputs)
        and subject.accepts_grad
        and bool(floats(subject.run.output))
        and finite(subject.run.output)
    )


def _signed(subject: Subject) -> list[str]:
    return subject.inputs_where(lambda value: value.fill == "normal")


def _unbounded(subject: Subject) -> bool:
    """Whether infinity or NaN can be the right answer."""
    return subject.code.title_matches(
        r"psnr|snr|\blog(it)?\b(?!.?(sum|soft|sigm|cosh|prob|lik))|inverse|reciprocal|divi[ds]"
        r"|correlat|pearson|log.?det|cholesky|svd|eig"
    ) or subject.code.docs_match(r"non-?zero|must not be zero|strictly|undefined")


@category.check(*CALLABLES)
def zeros(subject: Subject) -> Iterator[Test]:
    if not _applies(subject):
        return
    divisors = [name for name in _signed(subject)[1:] if subject.ran(rf"/ ?{name}\b(?![.\[])")]
    if names := [name for name in _signed(subject) if name not in divisors]:
        yield _edge(subject, numerics.zeros_are_safe, not _unbounded(subject), names=names)
    labels = subject.inputs_where(
        lambda v: v.role in ("target", "flags") and v.fill in ("binary", "one_hot", "ids", "flags")
    )
    if labels and subject.is_loss:
        undefined = subject.code.title_matches("auc|rank|cox") or subject.code.docs_match("at least one")
        yield _edge(subject, numerics.zeros_are_safe, not undefined, "as_labels", names=labels)
    if graphs := subject.inputs_where(lambda value: value.role in ("adjacency", "edges")):
        connected = subject.code.docs_match(
            r"(includ|contain|with|has|have)\w* self.?loops|no isolated|connected graph"
        )
        yield _edge(subject, numerics.zeros_are_safe, not connected, "as_edges", names=graphs)


@category.check(*CALLABLES)
def ties(subject: Subject) -> Iterator[Test]:
    if not _applies(subject):
        return
    inputs, first = subject.example.inputs, subject.example.inputs[subject.float_inputs[0]]
    twins = [
        name
        for name in subject.float_inputs
        if (inputs[name].shape, inputs[name].fill) == (first.shape, first.fill)
    ]
    if len(twins) > 1:
        flags = subject.inputs_where(
            lambda v: v.fill == "binary" and v.role == "flags" and v.shape == ("batch",)
        )
        yield _edge(
            subject, numerics.equal_inputs_are_safe, not _unbounded(subject), names=twins, flags=flags
        )
    if _signed(subject) and subject.ran(r"sqrt|std\(|acos|\*\* ?0?\.5|pow\(|max\(.*min\(|var\(| / "):
        yield _edge(subject, numerics.constant_input_is_safe, not _unbounded(subject), names=_signed(subject))


@category.check(*CALLABLES)
def certainty(subject: Subject) -> Iterator[Test]:
    shares = subject.inputs_where(lambda value: value.fill in ("unit", "simplex") and value.role != "time")
    if _applies(subject) and shares and (subject.is_loss or subject.code.docs_match(r"probabilit|\[0, ?1\]")):
        sure = subject.code.docs_match(r"prob|\[0, ?1\]") and not subject.code.docs_match(
            r"strictly|\(0, ?1\)"
        )
        yield _edge(subject, numerics.certainty_is_safe, sure, names=shares)


@category.check(*CALLABLES)
def large_values(subject: Subject) -> Iterator[Test]:
    names = [name for name in _signed(subject) if not re.search("log_?(var|std|sigma|scale)", name)]
    if not _applies(subject) or not names:
        return
    # These have stable forms in torch, and their exact result is never large.
    logs = subject.ran(r"log\w*\(|\.log\(\)") and subject.ran(
        r"sigmoid\(|softmax\(|exp\(|cosh\(|tanh\(|Sigmoid|Softmax"
    )
    avoidable = logs or (subject.ran(r"exp(m1)?\(") and subject.ran(r"/.*(sum|exp|denom)|where\("))
    yield bind(numerics.large_values_are_safe, names=names, labels=_labels(subject)).test(
        "Use the stable form: `logsigmoid`, `log_softmax`, `logsumexp`, `softplus`, or subtract the maximum.",
        "Can its inputs grow that large?",
        if_wrong=promised(
            avoidable
            and _an_exponential_gives_out(subject, names)
            and _true_result_is_ordinary(subject, names)
        ),
        relies_on=_guesses(subject),
        clue="nonfinite",
    )


def _scaled(inputs: dict[str, Any], names: list[str], scale: int) -> dict[str, Any]:
    return {**inputs, **{name: inputs[name] * scale for name in names}}


def _an_exponential_gives_out(subject: Subject, names: list[str]) -> bool:
    """Whether the first operation to fail is one that a stable form replaces, and not, say, a root."""
    model, inputs, clues = subject.model(), _scaled(subject.inputs(), names, 60), Clues(subject.code.owns)

    def run() -> None:
        inputs[names[0]].view(-1)[0] = 100
        with clues:
            subject.evaluator.call(model, inputs)

    subject.evaluator.attempt(subject.example, run, traced=False)
    return bool(re.search("exp|log|cosh|sinh", clues.operations.get("nonfinite", "")))


def _true_result_is_ordinary(subject: Subject, names: list[str]) -> bool:
    """Whether the result grows no faster than a polynomial, as seen in float64 before anything overflows."""

    def size(scale: int) -> float:
        model, inputs = subject.model(), _scaled(cast(subject.inputs(), torch.float64), names, scale)
        output = subject.evaluator.call(model.double() if subject.has_model else None, inputs)
        return max(float(tensor.detach().abs().max()) for tensor in floats(output))

    def is_ordinary() -> bool:
        bound = 100 * (1 + size(1))
        # At the test's own scale float64 may give out too, which says nothing about the true result.
        return size(6) < bound and not 1000 * bound < size(60) < math.inf

    return subject.evaluator.attempt(subject.example, is_ordinary, traced=False).value is not False


@category.check("module", "function", once=True)
def cancellation(subject: Subject) -> Iterator[Test]:
    pattern = r"- *([\w.]+(?:\([^()]*\))?)( ?\*\* ?2|\.pow\(2\)|\.square\(\)| ?\* ?\1(?!\w))"
    if (
        _signed(subject)
        and subject.code.title_matches("norm|standard|var|std|moment|stat")
        and not subject.is_loss
        and subject.ran(pattern)
    ):
        yield bind(numerics.large_mean_costs_no_precision, x=_signed(subject)[0]).test(
            "Subtract the mean before squaring, or use `torch.var_mean`.", place=subject.likely_line(pattern)
        )
