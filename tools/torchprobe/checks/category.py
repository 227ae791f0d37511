"""Groups the checks into categories, and applies all of them to a subject."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from torchprobe.deduce.provenance import provenance
from torchprobe.deduce.subject import Subject
from torchprobe.schema import Aspect, Test

Check = Callable[[Subject], Iterable[Test]]
CALLABLES = ("module", "function", "autograd")
METHODS = ("method", "object")
ALL_FINDING_KINDS = (
    "shape",
    "numerics",
    "autograd",
    "mode",
    "registration",
    "memory-or-state",
    "dtype-or-device",
    "formula",
    "batch-mixing",
    "mask-or-causality",
    "initialisation",
    "input-mutation",
)
"""The valid kinds of finding. Pass it as `explains=` for a fault that accounts for every other failure."""


@dataclass(frozen=True)
class _Entry:
    check: Check
    subject_kinds: tuple[str, ...]
    once: bool
    cheap: bool


@dataclass
class Category:
    """A named group of checks. Each module of this package defines one, called `category`."""

    title: str
    kind: str
    """The kind of its findings, unless a test names another."""
    rank: int
    """Categories appear in a suite in this order."""
    needs_real_layers: bool = True
    """Whether its tests could fail only because we passed a made-up layer as an argument."""
    entries: list[_Entry] = field(default_factory=list)

    def check(self, *subject_kinds: str, once: bool = False, cheap: bool = False) -> Callable[[Check], Check]:
        """Register a check for these kinds of subject.

        `once` keeps it to each target's main subject. Only `cheap` ones are applied to a large model.
        """

        def register(function: Check) -> Check:
            self.entries.append(_Entry(function, subject_kinds, once, cheap))
            return function

        return register


@cache
def categories() -> list[Category]:
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    found = (getattr(importlib.import_module(f"{__package__}.{name}"), "category", None) for name in names)
    return sorted(
        (category for category in found if isinstance(category, Category)), key=lambda category: category.rank
    )


def drafted_for(subject: Subject, among: Iterable[Category] = ()) -> Iterator[Test]:
    for category in among or categories():
        implied: tuple[Aspect, ...] = ("stand-ins",) if category.needs_real_layers else ()
        for entry in category.entries:
            skipped = (entry.once and subject.suffix) or (subject.is_large and not entry.cheap)
            if subject.kind not in entry.subject_kinds or skipped:
                continue
            # A check looks at the user's code as it drafts, and that code may raise anything.
            drafted = subject.evaluator.attempt(
                subject.example, partial(list, entry.check(subject)), traced=False
            )
            if not drafted.ok:
                why = drafted.message[:200]
                subject.left_out.append(f"A check of {category.title.lower()} is left out: {why}")
            for test in drafted.value or ():
                test.kind, test.category = test.kind or category.kind, category.title
                test.inputs = provenance(subject, (*test.relies_on, *implied))
                yield _labelled(subject, test)


def _labelled(subject: Subject, test: Test) -> Test:
    """Gives each row the id that pytest will give it, and drops rows with the same id."""
    for case in test.cases:
        case.label = subject.evaluator.evaluate(f"Row({case.source})").label
    test.cases = list({case.label: case for case in test.cases}.values())
    return test
