"""`examples.toml`, beside the suite: where a person or a model says how to build and call a target."""

import ast
import textwrap
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runbox.errors import InputError
from runbox.files import write_file
from runbox.text import read_text

FILE_NAME = "examples.toml"
VERSION = 2
_KEYS = {"build", "setup", "call", "origin"}
_HEADER = f"""\
# How test-architect builds and calls your code, where it should not guess. Yours to edit.
# `build` and `call` are argument lists. Write `batch` or `length` for sizes that may vary.
# `setup` prepares `model` before each call, and [Class.method] is the example for a method.
version = {VERSION}
"""


@dataclass(frozen=True)
class DeclaredExample:
    arguments: dict[str, str]
    """Any of `build`, `setup` and `call`."""
    origin: str = "user"


def check_arguments(text: object, where: str) -> str:
    """The text, if it is a Python argument list and nothing more."""
    try:
        call = ast.parse(f"f({text}\n)", mode="eval").body if isinstance(text, str) else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        call = None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise InputError(
            f'{where} is not an argument list. Write it as in "dim=8, heads=2" or "x=torch.randn(batch, 8)".'
        )
    return str(text)


def check_setup(text: object, where: str) -> str:
    """The calls that the text holds, as one expression."""
    try:
        steps = ast.parse(textwrap.dedent(text)).body if isinstance(text, str) else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        steps = []
    if not steps or not all(isinstance(step, ast.Expr) for step in steps):
        raise InputError(f'{where} is not a call. Write it as in "model.setup_caches(max_len=32)".')
    return ", ".join(map(ast.unparse, steps))


def checked(arguments: Mapping[str, object], where: str) -> dict[str, str]:
    """The arguments, validated. `where` names their place in an error, with KEY for the one at fault."""
    checks = {"build": check_arguments, "setup": check_setup, "call": check_arguments}
    return {
        key: check(arguments[key], where.replace("KEY", key, 1))
        for key, check in checks.items()
        if key in arguments
    }


def _entries(tables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads [Class.method] as a table within the class's."""
    for name, table in tables.items():
        inner = (
            {k: v for k, v in table.items() if isinstance(v, dict) and k not in _KEYS}
            if isinstance(table, dict)
            else {}
        )
        if not inner or len(inner) < len(table):
            yield name, {key: value for key, value in table.items() if key not in inner} if inner else table
        yield from ((f"{name}.{method}", entry) for method, entry in inner.items())


def parse(text: str, file: Path) -> dict[str, DeclaredExample]:
    """Examples by `Name` or `file.py::Name`."""
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}. Fix it, or remove the entry.") from None
    version = tables.pop("version", VERSION)
    if type(version) is not int:
        raise InputError(f"{file}: `version` is not a whole number. Write `version = {VERSION}`.")
    if version > VERSION:
        raise InputError(
            f"{file} has version {version}, and this release reads {VERSION}. Upgrade orchestrate."
        )
    examples = {}
    for name, table in _entries(tables):
        if not isinstance(table, dict) or set(table) - _KEYS:
            raise InputError(
                f"{file}: [{name}] must be a table with the keys `build` and `call`, or `setup`. Correct it."
            )
        arguments = checked(table, f"`KEY` of [{name}] in {file}")
        examples[name] = DeclaredExample(arguments, "model" if table.get("origin") == "model" else "user")
    return examples


def load(out: Path) -> dict[str, DeclaredExample]:
    file = out / FILE_NAME
    return parse(read_text(file), file) if file.exists() else {}


def for_file(examples: dict[str, DeclaredExample], file: Path) -> dict[str, DeclaredExample]:
    """The examples that apply to one file, by name. One that names the file wins."""
    found = {}
    for key, example in sorted(examples.items(), key=lambda item: "::" in item[0]):
        path, _, name = key.rpartition("::")
        if not path or file.as_posix().endswith("/" + path.removeprefix("./")):
            found[name] = example
    return found


def save(out: Path, name: str, example: DeclaredExample) -> Path:
    """Add or replace one entry, keeping the rest of the file as it is."""
    import tomlkit

    file = out / FILE_NAME
    document = tomlkit.parse(read_text(file) if file.exists() else _HEADER)
    document[name] = {**example.arguments, **({"origin": "model"} if example.origin == "model" else {})}
    if "setup" in example.arguments and "version" in document:
        document["version"] = VERSION
    write_file(file, tomlkit.dumps(document))
    return file
