"""Applies each contract that is marked with `holds_for` to the kinds of subject that the mark names."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from torchprobe import contracts
from torchprobe.checks.category import Category
from torchprobe.checks.drafting import bind
from torchprobe.deduce.subject import Subject
from torchprobe.schema import Test

category = Category("General checks", "what all code of this kind must keep to", "formula", rank=95)


def _drafted(contract: Callable[..., object], fields: dict[str, Any], subject: Subject) -> Iterator[Test]:
    yield bind(contract).test(place=subject.likely_line(), **fields)


for module in pkgutil.iter_modules(contracts.__path__):
    for member in vars(importlib.import_module(f"{contracts.__name__}.{module.name}")).values():
        if getattr(member, "__module__", "").endswith(f".{module.name}") and hasattr(member, "applies"):
            subjects, fields = member.applies
            category.check(*subjects)(partial(_drafted, member, fields))
