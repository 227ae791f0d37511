"""Kinds of result file beyond logs, JSON, YAML and CSV. To add one, add a module here that defines:

PATTERN     a glob for the file's name, in lower case
SEPARATOR   what joins a number's labels into the key that `claims.toml` gives
read        `read(collector, path, name)` adds each number of the file at `path`, whose path in the workspace
            was `name`. A `ValueError` or `OSError` becomes a note that the file could not be read.
            Add one number with `collector.add(("mlp", "test_acc"), Point(value, step))`, or nested
            dictionaries and lists with `add_document` from `outputs/structured.py`.
STAMP       only where a library makes up the file's name: a regular expression for the part that varies

Nothing else lists the formats. `file_kinds.py` answers for all of them.
"""

import importlib
import pkgutil
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from paperlab.outputs.series import Collector


class Format(NamedTuple):
    pattern: str
    separator: str
    read: Callable[[Collector, Path, str], None]
    stamp: str


@cache
def every_format() -> list[Format]:
    modules = (importlib.import_module(f"{__name__}.{one.name}") for one in pkgutil.iter_modules(__path__))
    return [Format(one.PATTERN, one.SEPARATOR, one.read, getattr(one, "STAMP", "")) for one in modules]


@lru_cache(maxsize=4096)
def format_of(name: str) -> Format | None:
    file = PurePosixPath(name).name.lower()
    return next((one for one in every_format() if fnmatchcase(file, one.pattern)), None)
