"""Describes a published formula: how to recognise code that claims it, and each correct way to compute it."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

Reference = Callable[..., Any] | str
"""A function of `contracts.formulas`, or the source of a lambda that was read from the code's own docs."""


@dataclass(frozen=True)
class Formula:
    title: str
    names: str
    """Matches the name of code that claims to be this, or the first sentence of its docs."""
    inputs: Mapping[str, str]
    """Each variable, in the usual order, with a pattern that the argument's name must match."""
    references: Sequence[Reference]
    """Each counts as right, in each of its readings."""
    settings: Mapping[str, tuple[str, object]] = field(default_factory=dict)
    """Each variable with a pattern for the option that sets it, and its value if there is none (`...` if
    it is needed).
    """
    weights: Mapping[str, tuple[str, object]] = field(default_factory=dict)
    """The same for the model's own tensors."""
    reduced: bool = False
    """Whether the result is a loss for each element, which the code may average or add up."""
    unless: str = ""
    """Matches the names of its relatives, which have other formulas."""
    fill: str = ""
    """What its inputs must hold, where names do not tell it from a relative."""
    training: bool = False
    complete: bool = True
    """Whether the readings cover every sound variant, so that matching none is a bug rather than a
    question.
    """
    mistakes: Mapping[str, Reference] = field(default_factory=dict)
    """What people get wrong, each with its wrong formula. Matching one is a bug in any case."""


def readings(function: Callable[..., Any]) -> Iterator[dict[str, object]]:
    """Every combination of the choices that its keyword-only parameters offer, the first choices first."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind == p.KEYWORD_ONLY]
    choices = [(False, True) if p.annotation is bool else get_args(p.annotation) for p in parameters]
    return (
        {p.name: value for p, value in zip(parameters, chosen, strict=True)}
        for chosen in itertools.product(*choices)
    )
