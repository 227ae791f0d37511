"""Reads and validates the small TOML files beside a suite, which people may edit and commit."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from runbox.errors import InputError
from runbox.text import read_text

Shape = TypeVar("Shape", bound=BaseModel)


def load(file: Path, shape: type[Shape], version: int) -> Shape:
    """An absent file is an empty one."""
    try:
        tables = tomllib.loads(read_text(file)) if file.exists() else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}. Correct that line.") from None
    if isinstance(stored := tables.get("version"), int) and stored > version:
        raise InputError(
            f"{file} has version {stored}, and this release reads {version}. Upgrade orchestrate."
        )
    try:
        return shape.model_validate(tables)
    except ValidationError as error:
        first = error.errors()[0]
        where = ", ".join(f"entry {key + 1}" if isinstance(key, int) else f"`{key}`" for key in first["loc"])
        raise InputError(f"{file}, at {where}: {first['msg']}. Correct it, or remove the entry.") from None
