"""Fits a formula to a subject: which argument is which variable, and which reading the code follows."""

import inspect
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch

from torchprobe.contracts.helpers import copied, floats, reseed, widened
from torchprobe.contracts.meaning import REDUCTIONS, reference_value
from torchprobe.deduce import setting_rules
from torchprobe.deduce.code import snake
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.formulas.formula import Formula, Reference, readings

_HARMLESS = (
    r"reduction|reduce|size_average|in_?place|device|dtype|dim|axis|bias|(elementwise_)?affine|.*shape"
    r"|data_format|keepdim|track_running_stats|batch_first"
)
_PLAIN_ADJECTIVES = (
    r"fused|optimi[sz]ed|positional|sinusoidal|categorical|diagonal|normal|classical|basic|manual|naive"
    r"|fixed|smoothed|cached|embed|batched"
)
# Authors put these in many places, so a large value would tell sound readings apart.
_GUARDS = ("eps", "smooth", "floor", "ignored")


@dataclass
class Binding:
    """A formula's variables, as the names and values of one subject."""

    formula: Formula
    inputs: dict[str, str]
    weights: dict[str, str]
    values: dict[str, object]
    variant: Variant
    """Moves its options off their defaults, where a missing factor is often 1."""
    understood: bool
    """Whether the subject has no option, weight or word in its name that the formula does not know."""


@dataclass(frozen=True)
class Fit:
    binding: Binding
    reference: Reference
    values: dict[str, object]
    """The binding's values that the reference takes, and the choices of its reading."""
    reduction: str
    error: float
    likeness: float
    """The cosine between the two results. A slip in a formula leaves it near 1; another formula does not."""


def enlarged(subject: Subject, binding: Binding) -> list[str]:
    """The inputs to scale up. One that goes through `exp` is left out, as it would drown every other term."""
    linear = (name for variable, name in binding.inputs.items() if not re.search("spread|new|old", variable))
    return [name for name in linear if subject.example.inputs[name].fill == "normal"]


def _match(patterns: Mapping[str, str], names: list[str]) -> dict[str, str] | None:
    for order in itertools.permutations(names) if len(names) == len(patterns) else ():
        if all(map(re.fullmatch, patterns.values(), map(snake, order))):
            return dict(zip(patterns, order, strict=True))
    return None


def _harmless(name: str) -> bool:
    row = setting_rules.rule_for(name)
    usual = "|".join(
        [
            _HARMLESS,
            setting_rules.DROPOUT,
            setting_rules.CLASSES,
            setting_rules.MAX_LENGTH,
            setting_rules.HEADS,
        ]
    )
    return bool(re.fullmatch(usual, name) or (row and row.width))


def _claims_to_be(subject: Subject, formula: Formula) -> bool:
    """Whether the target's name or first sentence names this formula, and not a variation of it."""
    name = snake(subject.code.name)
    lead = (
        ""
        if subject.code.name_matches(formula.names)
        else re.split(formula.names, subject.code.headline.lower())[0]
    )
    if len(lead.split()) > 3 or (formula.unless and re.search(formula.unless, f"{name} {lead}".strip())):
        return False
    adjectives = [
        word for word in re.findall("[a-z]+", f"{name} {lead}") if re.search("..(ed|ic|al|ive)$", word)
    ]
    known = f"{formula.title} {formula.names}".lower()
    return not formula.names or all(
        word in known or re.fullmatch(_PLAIN_ADJECTIVES, word) for word in adjectives
    )


def _first(patterns: Mapping[str, tuple[str, object]], variable: str, names: Mapping[str, Any]) -> str | None:
    return next((n for n in names if variable in patterns and re.fullmatch(patterns[variable][0], n)), None)


def bind(subject: Subject, formula: Formula) -> Binding | None:
    if not subject.code.title_matches(formula.names):
        return None
    inputs = _match(
        formula.inputs,
        [name for name in subject.inputs_where(lambda _: True) if name not in subject.optional_masks],
    )
    if inputs is None or (
        formula.fill and any(subject.example.inputs[n].fill != formula.fill for n in inputs.values())
    ):
        return None
    tensors = {**dict(subject.run.model.named_buffers()), **subject.weights} if subject.has_model else {}
    options = {name: value for name, value in subject.settings.items() if isinstance(value, int | float)}
    others = {
        variant.name: variant
        for variant in reversed(subject.same_layout_variants)
        if type(options.get(variant.name)) is float
    }
    # A few samples may all fall on one side of a threshold.
    more = (
        {"batch": "16"}
        if formula.reduced and "batch" in subject.outputs.free and "batch_size" not in subject.settings
        else {}
    )
    weights, values, used = {}, {}, set()
    changes = Variant(arguments={**more, **dict.fromkeys(subject.optional_masks, "None")})
    for variable, (_, default) in {**formula.weights, **formula.settings}.items():
        weight, option = (
            _first(formula.weights, variable, tensors),
            _first(formula.settings, variable, options),
        )
        used.update([weight, option])
        if weight:
            weights[variable] = weight
        elif option in others and variable not in _GUARDS:
            other = others[option]
            changes = Variant({**changes.options, **other.options}, {**changes.arguments, **other.arguments})
            values[variable] = subject.evaluator.evaluate({**other.options, **other.arguments}[option])
        elif option or default is not ...:
            values[variable] = options[option] if option else default
        else:
            return None
    unknown = [name for name, value in options.items() if name not in used and value and not _harmless(name)]
    # A switch in place of an amount leaves the amount to the code.
    unknown += [
        v for v, (_, usual) in formula.settings.items() if values.get(v) is True and type(usual) is float
    ]
    unknown += [
        name for name in ("dim", "axis") if name in subject.settings and subject.settings[name] is None
    ]
    unknown += [
        name for name in tensors if "running_" in name and "mean" not in weights and not formula.training
    ]
    unknown += [name for name in tensors if formula.reduced and name not in used]
    understood = not unknown and set(subject.weights) <= used and _claims_to_be(subject, formula)
    return Binding(formula, inputs, weights, values, changes, understood)


def _likeness(one: torch.Tensor, other: torch.Tensor) -> float:
    """A wrong scale differs from row to row, so the rows are also compared one by one."""
    views = [(one.flatten(), other.flatten()), (one[None], other[None])]
    return max(abs(float(torch.cosine_similarity(a, b, dim=-1).mean())) for a, b in views)


def _errors(got: torch.Tensor, wanted: torch.Tensor, reduced: bool) -> Iterator[tuple[str, float, float]]:
    every: Mapping[str, Callable[[torch.Tensor], torch.Tensor]] = REDUCTIONS
    for name, reduce in list(every.items())[: None if reduced else 1]:
        with suppress(IndexError, TypeError):
            value = reduce(got)
            if value.shape == wanted.shape and value.isfinite().all():
                error = (value - wanted).abs().max() / value.abs().max().clamp(min=1e-6)
                yield name, float(error), _likeness(value.float(), wanted.float())


def closest(subject: Subject, binding: Binding, references: Sequence[Reference]) -> Fit | None:
    """The reading that comes nearest to what the code gives."""
    model, inputs = (
        subject.model(binding.variant) if subject.has_model else torch.nn.Module(),
        subject.inputs(binding.variant),
    )
    inputs.update({name: widened(inputs[name]) for name in enlarged(subject, binding)})
    model.train(binding.formula.training)
    reseed(0)
    wanted = floats(subject.evaluator.call(model, copied(inputs)))[0].detach()
    best: Fit | None = None
    for reference in references:
        function = subject.evaluator.evaluate(reference) if isinstance(reference, str) else reference
        taken = {k: v for k, v in binding.values.items() if k in inspect.signature(function).parameters}
        for values in ({**taken, **choice} for choice in readings(function)):
            try:
                with torch.no_grad():
                    got = reference_value(function, model, inputs, binding.inputs, binding.weights, values)
            except Exception:
                continue  # This reading does not suit the inputs' shapes.
            for reduction, error, likeness in _errors(torch.as_tensor(got), wanted, binding.formula.reduced):
                if best is None or error < best.error - 2e-7:
                    best = Fit(binding, reference, values, reduction, error, likeness)
            if best and best.error < 5e-7:
                return best
    return best
