"""Extra pins, which are drafted only when mutants survive. A row joins the suite if it kills a mutant."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import torch

from torchprobe.checks import pins as usual
from torchprobe.checks.category import CALLABLES, Category
from torchprobe.checks.drafting import BoundContract, bind, resized, row
from torchprobe.checks.pins import PinRow, together
from torchprobe.checks.properties import probed_features
from torchprobe.checks.shapes import built_in
from torchprobe.contracts import pins
from torchprobe.deduce.example import SIZES
from torchprobe.deduce.subject import Subject
from torchprobe.deduce.variants import Variant
from torchprobe.schema import Test

extra = Category(usual.category.title, usual.category.kind, usual.category.rank)

MAX_ROWS = 24


def _pinned(
    subject: Subject, contract: BoundContract, rows: Iterable[PinRow], suffix: str = ""
) -> Iterator[Test]:
    return usual.pinned(subject, contract, itertools.islice(rows, 2 * MAX_ROWS), suffix, extra=True)


def _plain(variants: Iterable[Variant]) -> Iterator[PinRow]:
    return ((variant, {}) for variant in variants)


def _changing(names: list[str], changes: Sequence[str]) -> list[PinRow]:
    return [(Variant(), {"names": names, "change": change}) for change in changes if names]


def _other_variants(subject: Subject) -> Iterator[Variant]:
    """Sizes at the edge, each option alone and on one sample, and options two at a time."""
    sizes = [name for name in subject.example.symbols if name in SIZES]
    for size in (1, 2, 4, 16) if sizes else ():
        yield resized(**{name: size if size < 16 else size + offset for offset, name in enumerate(sizes)})
    yield from [resized(length=33)] * ("length" in sizes)
    yield from (trial.variant for trial in subject.trials if trial.attempt.ok)
    yield from (together([resized(batch=1), v]) for v in subject.variants if v.arguments and "batch" in sizes)
    yield from (
        together(pair)
        for pair in itertools.combinations(subject.variants[1:], 2)
        if pair[0].name != pair[1].name
    )


def _measuring(subject: Subject) -> BoundContract:
    """The pinning contract, in training mode and in float64 where the code allows those."""
    uses = [
        bind(pins.pinned_corners, training=training, dtype=dtype)
        for training in (subject.kind != "method", False)
        for dtype in (torch.float64, None)
    ]
    return next((one for one in uses if one.attempt(subject, pinned=None).ok), uses[-1])


@extra.check(*CALLABLES, "method")
def unusual(subject: Subject) -> Iterator[Test]:
    scalings = [
        dict.fromkeys(subject.float_inputs, factor)
        for factor in (0.1, 0, 1e-3, 1e-5, 30)
        if subject.float_inputs
    ]
    scalings += [{name: 0.1} for name in subject.float_inputs if subject.float_inputs[1:]]
    rows: list[PinRow] = [(Variant(), {"times": times}) for times in scalings]
    for name in subject.inputs_where(lambda value: not value.is_real):
        rows += _changing([name], ("all_zero", "all_one", "first_only", "first_is_minus_one"))
    rows += [(Variant(), {"without": name}) for name in probed_features(subject)]
    contract = _measuring(subject)
    yield from _pinned(
        subject, contract, [*rows[:MAX_ROWS], *_plain(itertools.islice(_other_variants(subject), MAX_ROWS))]
    )


@extra.check("module")
def later_calls(subject: Subject) -> Iterator[Test]:
    yield from _pinned(subject, bind(pins.pinned_calls_in_turn), _plain(subject.variants[:4]))


@extra.check("module", once=True)
def weights_by_option(subject: Subject) -> Iterator[Test]:
    rows = [
        *_plain(v for v in subject.variants if v.options),
        *((Variant(), {"without": n}) for n in probed_features(subject)),
    ]
    yield from _pinned(subject, bind(pins.pinned_first_weights), rows, "by_option")


@extra.check(*CALLABLES, "method")
def layout(subject: Subject) -> Iterator[Test]:
    rows: list[PinRow] = [(Variant(), {"dtype": dtype}) for dtype in (torch.float64, torch.bfloat16)]
    yield from _pinned(subject, bind(pins.pinned_dtypes), [*rows, *_plain(subject.variants)])


def _doubtful_settings(subject: Subject) -> Iterator[Variant]:
    """Values that the code may refuse. For a method, only its own arguments are changed."""
    for name, value in subject.settings.items():
        if subject.suffix and not subject.variant(name, "").arguments:
            continue
        if isinstance(value, str):
            yield subject.variant(name, '"unknown"')
        elif isinstance(value, int | float) and not isinstance(value, bool):
            others = (value + 1, type(value)(0), type(value)(-1), None)
            yield from (subject.variant(name, repr(other)) for other in others)


@extra.check("action")
def other_actions(subject: Subject) -> Iterator[Test]:
    variants = [*subject.variants[1:], *(v for v in _doubtful_settings(subject) if v.arguments)]
    yield from _pinned(subject, bind(pins.pinned_action), _plain(variants), "with_other_settings")


@extra.check(*CALLABLES, "method", "action")
def refusals(subject: Subject) -> Iterator[Test]:
    rows = list(_plain(_doubtful_settings(subject)))
    for name in subject.inputs_where(lambda value: True):
        rows += _changing([name], ("narrowed", "one_sample", "axis_removed", "axis_added"))
    contract, cases = bind(pins.pinned_refusals), []
    for variant, own in rows[: 2 * MAX_ROWS]:
        result = contract.attempt(subject, variant, **own, error=None)
        if result.deliberate and (error := built_in(result.error)):
            cases.append(row(variant, None, **own, error=error))
    if cases:
        yield contract.test(if_wrong="unfounded", cases=cases)
