"""Drafts pins: tests that record today's results, so that a later change is noticed.

A few rows cover each branch of the code and each option.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

from torchprobe.checks.category import CALLABLES, METHODS, Category
from torchprobe.checks.drafting import BoundContract, RawCode, bind, row
from torchprobe.checks.optimizers import optimizer_variants
from torchprobe.contracts import pins
from torchprobe.contracts.helpers import finite, nudged
from torchprobe.contracts.summaries import rounded
from torchprobe.contracts.table import PINNED_PARTS
from torchprobe.deduce.protocols import horizon
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Test

category = Category("Pinned values", "formula", rank=100)

PinRow = tuple[Variant, Mapping[str, object]]
"""A variant, with the contract's arguments for that row alone."""
_ONCE: Sequence[PinRow] = [(Variant(), {})]
_MAX_NUDGED = 30_000_000


def _text(words: str) -> RawCode:
    """As adjacent literals, which the formatter can put on lines of their own."""
    return RawCode(" ".join(map(repr, textwrap.wrap(words, 60, drop_whitespace=False) or [""])))


def _facts(values: Mapping[str, object]) -> dict[str, object]:
    """The measured values as the contract's arguments. Each of `PINNED_PARTS` gets its own keyword."""
    short = {name: _text(value) if type(value) is str else rounded(value) for name, value in values.items()}
    return short if set(short) <= set(PINNED_PARTS) else {"pinned": short}


def pinned(
    subject: Subject,
    contract: BoundContract,
    rows: Iterable[PinRow] = _ONCE,
    suffix: str = "",
    extra: bool = False,
) -> Iterator[Test]:
    """Runs each row, and drafts the test with the values that it gives today.

    Rows that fail are left out. So are rows that repeat another's values, unless they are `extra`, in which
    case mutation decides which to keep.
    """
    kept: list[tuple[Variant, Mapping[str, object], dict[str, object]]] = []
    for variant, own in rows:
        result = contract.attempt(subject, variant, **own, pinned=None)
        if result.ok and result.value and (extra or all(_facts(result.value) != seen for *_, seen in kept)):
            kept.append((variant, own, _facts(result.value)))
    if len(kept) == 1 and not kept[0][0].name and not extra:
        facts = {**kept[0][1], **kept[0][2], **contract.facts}
        yield replace(contract, facts=facts).test(if_wrong="unfounded", suffix=suffix)
    elif kept:
        cases = [row(variant, None, **own, **values) for variant, own, values in kept]
        yield contract.test(if_wrong="unfounded", cases=cases, suffix=suffix)


def together(variants: Iterable[Variant]) -> Variant:
    """One variant with all of these changes. If two change the same setting, the first wins."""
    last_first = list(variants)[::-1]
    return Variant(
        {name: text for variant in last_first for name, text in variant.options.items()},
        {name: text for variant in last_first for name, text in variant.arguments.items()},
    )


def _modes(subject: Subject) -> list[PinRow]:
    modal = subject.has_model and (
        subject.code.body_matches("training")
        or "random" in subject.training_run.clues.found
        or any(True for _ in subject.run.model.buffers())
    )
    return [(Variant(), {"training": True})] * bool(modal and subject.kind == "module")


def _options(subject: Subject, contract: BoundContract) -> list[PinRow]:
    """A row for each option that takes another branch, and one row for all that only change a number.

    That last row has larger inputs, so that a clamp or another bound has an effect.
    """
    paths = [variant for variant in subject.variants[1:] if variant.switches]
    # A setting at zero may switch off what the others do.
    numbers = [v for v in subject.variants[1:] if v not in paths and not re.search(r"=0(\.0)?$", v.label)]
    numbers = [v for v in numbers if subject.kind != "action" or v.name not in subject.example.inputs]
    scaled = subject.inputs_where(lambda value: value.fill == "normal")
    larger = {"times": dict.fromkeys(scaled, 4)} if scaled else {}
    rest: list[PinRow] = [(together(numbers), larger)]
    if numbers[1:] and not contract.attempt(subject, rest[0][0], **larger, pinned=None).ok:
        rest = [(Variant(), larger), *((variant, {}) for variant in numbers)]
    return [*((variant, {}) for variant in paths), *rest]


@category.check(*CALLABLES, *METHODS, "collate", cheap=True)
def values(subject: Subject) -> Iterator[Test]:
    calls = bind(pins.calls_of).attempt(subject).value
    contract = bind(pins.pinned_results, calls=_text(calls) if calls else "")
    if not subject.is_large:
        yield from pinned(subject, contract, [*_ONCE, *_modes(subject), *_options(subject, contract)])
        return
    # Other tests leave a large model's weights as they start, where a zero may hide a whole branch.
    if subject.weights and sum(weight.numel() for weight in subject.weights.values()) < _MAX_NUDGED:
        moved = subject.evaluator.attempt(
            subject.example,
            lambda: subject.evaluator.call(nudged(deepcopy(subject.build())), subject.inputs()),
        )
        if moved.ok and finite(moved.value):
            contract = replace(contract, facts={**contract.facts, "nudge": True})
    yield from pinned(subject, contract)


@category.check("module", once=True)
def first_weights(subject: Subject) -> Iterator[Test]:
    if subject.run.model.state_dict():
        yield from pinned(subject, bind(pins.pinned_first_weights))


def _halved(subject: Subject) -> Iterator[Variant]:
    for name, value in subject.settings.items():
        if name in subject.example.inputs and type(value) is int and value > 1:
            yield subject.variant(name, str(value // 2))


@category.check("action")
def effect(subject: Subject) -> Iterator[Test]:
    contract = bind(pins.pinned_action)
    # A call that does nothing, such as a crop to the size that it has, may act on a smaller number.
    acting = list(pinned(subject, contract, [*_ONCE, *_options(subject, contract)]))
    yield from acting or pinned(subject, contract, [(variant, {}) for variant in _halved(subject)])


@category.check("optimizer")
def steps(subject: Subject) -> Iterator[Test]:
    rows: list[PinRow] = [(variant, {}) for variant in [Variant(), *optimizer_variants(subject)]]
    yield from pinned(subject, bind(pins.pinned_descent), rows)


@category.check("scheduler")
def rates(subject: Subject) -> Iterator[Test]:
    yield from pinned(subject, bind(pins.pinned_schedule, steps=horizon(subject.example)))
