"""Applies each contract that is marked with `holds_for` to the kinds of subject that the mark names."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, get_args

from torchprobe import contracts
from torchprobe.checks.category import ALL_FINDING_KINDS, CALLABLES, METHODS, Category
from torchprobe.checks.drafting import bind
from torchprobe.deduce.subject import Subject
from torchprobe.schema import GENERAL_CHECKS, Aspect, Test

category = Category(GENERAL_CHECKS, "formula", rank=95)
_SUBJECTS = (*CALLABLES, *METHODS, "action", "optimizer", "scheduler", "dataset", "sampler", "collate")


def register(contract: Any) -> None:
    """Raises ValueError for a misspelt word, since the contract would otherwise never run."""
    subjects, fields = contract.applies
    allowed = (
        (subjects, _SUBJECTS),
        ([fields["kind"]], ALL_FINDING_KINDS),
        (fields["relies_on"], get_args(Aspect)),
    )
    for given, known in allowed:
        if unknown := [word for word in given if word not in known]:
            raise ValueError(
                f"`holds_for` on {contract.__name__} does not know {unknown[0]!r}. Use: {', '.join(known)}."
            )
    category.check(*subjects)(partial(_drafted, contract, fields))


def _drafted(contract: Callable[..., object], fields: dict[str, Any], subject: Subject) -> Iterator[Test]:
    question = f"Is that intended? If not: {fields['fix']}"
    yield bind(contract).test(question=question, place=subject.likely_line(), **fields)


for module in pkgutil.iter_modules(contracts.__path__):
    for member in vars(importlib.import_module(f"{contracts.__name__}.{module.name}")).values():
        if getattr(member, "__module__", "").endswith(f".{module.name}") and hasattr(member, "applies"):
            register(member)
