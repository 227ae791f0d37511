"""Helpers for writing a check: bind a contract to its arguments, try it at once, and make the rows of its
test.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torchprobe.contracts.table import Row
from torchprobe.deduce.evaluator import Attempt
from torchprobe.deduce.example import dict_display, keyword_list
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Case, Ground, Test


class RawCode(str):
    """An argument that is written into the suite as source code, without quotes, such as a lambda."""

    def __repr__(self) -> str:
        return str(self)


def _shown(value: object) -> str:
    if inspect.isfunction(value):
        return f"contracts.{value.__name__}"
    return value.__name__ if inspect.isclass(value) else re.sub(r"\binf\b", "torch.inf", repr(value))


def facts_source(facts: Mapping[str, object]) -> str:
    return keyword_list({name: _shown(value) for name, value in facts.items()})


@dataclass(frozen=True)
class BoundContract:
    """A contract with its facts: the keyword arguments that it takes after the example."""

    contract: Callable[..., object]
    facts: Mapping[str, object]

    def test(self, fix: str = "", question: str = "Is that intended?", **fields: Any) -> Test:
        """Drafts the test. `fields` are those of `Test`, and facts at their defaults are left out."""
        defaults = {name: p.default for name, p in inspect.signature(self.contract).parameters.items()}
        unusual = {
            name: value
            for name, value in self.facts.items()
            if name not in defaults or (value != defaults[name] and (value or defaults[name] != ()))
        }
        return Test(self.contract.__name__, facts_source(unusual), fix=fix, question=question, **fields)

    def attempt(self, subject: Subject, variant: Variant | None = None, **own: object) -> Attempt:
        """Runs the contract now, as pytest would."""
        evaluator = subject.evaluator

        def run() -> object:
            changes: Row = evaluator.evaluate(f"Row({row(variant or Variant()).source})")
            facts = {**self.facts, **own}
            facts.update({k: evaluator.evaluate(v) for k, v in facts.items() if isinstance(v, RawCode)})
            return self.contract(subject.runnable.varied(changes.options, changes.arguments), **facts)

        return evaluator.attempt(subject.example, run, traced=False)

    def passes(self, subject: Subject, variant: Variant | None = None) -> bool:
        """Checks use this to choose among several readings of what the code is meant to do."""
        return self.attempt(subject, variant).ok


def bind(contract: Callable[..., object], /, **facts: object) -> BoundContract:
    return BoundContract(contract, facts)


def first_passing(
    subject: Subject, uses: Sequence[BoundContract], variant: Variant | None = None
) -> BoundContract:
    """The first contract that the code passes, or else the first in the list."""
    return next((one for one in uses if one.passes(subject, variant)), uses[0]) if uses[1:] else uses[0]


def promised(sure: object, otherwise: Ground = "suggested") -> Ground:
    return "promised" if sure else otherwise


def row(variant: Variant, ground: Ground | None = None, **facts: object) -> Case:
    changes = {"build": variant.options, "call": variant.arguments}
    parts = [f"{name}={dict_display(change)}" for name, change in changes.items() if change]
    source = ", ".join(filter(None, [*parts, facts_source(facts)]))
    return Case(source, ground, guessed=bool(variant.name) and not variant.certain)


def across(variants: Sequence[Variant], grounds: Iterable[Ground | None] = ()) -> list[Case]:
    """The rows that make a test run once for each variant."""
    given = list(grounds)
    if list(variants) == [Variant()] and not any(given):
        return []
    return [row(variant, given[index] if given[index:] else None) for index, variant in enumerate(variants)]


def resized(**sizes: int) -> Variant:
    return Variant(arguments={name: str(size) for name, size in sizes.items()}, certain=True)


def without_masks(subject: Subject) -> Variant:
    """The example with None for each mask that may be left out."""
    return Variant(arguments=dict.fromkeys(subject.optional_masks, "None"), certain=True)
