"""Searches a project's Python files for the values of settings, and for traits such as a training loop.

The sandbox makes each search, and the cache repeats it outside. So an edit to one file invalidates another's
results only if it changes what a search finds.
"""

import ast
import io
import itertools
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from torchprobe.schema import CONTRACTS

_MAX_FILES = 300
_MAX_BYTES = 4 * 2**20
_MANY_KEYWORDS = 6
"""A call with this many plain keywords is a table of settings."""
_TRAITS = {
    "training": r"\.step\(\)|def training_step",
    "script": r"__main__|parse_args\(|\nfor ",
    "loading": r"load_state_dict\(",
    "precisions": r"\.(half|bfloat16)\(\)|torch\.(b?float16|half)\b|(model|net)\.double\(",
}


class Search(NamedTuple):
    roots: tuple[str, ...]
    kind: str
    """"mentions" finds the files with the word, "assigns" its values, and "says" whether any has that trait.
    """
    word: str


listeners: list[Callable[[Search], object]] = []


def asked(search: Search) -> None:
    for listener in listeners:
        listener(search)


def _python_files(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            n for n in folders if not n.startswith(".") and n not in ("tests", "site-packages")
        )
        yield from (
            f"{parent}/{name}"
            for name in sorted(names)
            if name.endswith(".py") and not name.startswith(("test_", CONTRACTS))
        )


def texts(roots: Iterable[Path]) -> dict[str, str]:
    return _read(file for root in roots for file in _python_files(root))


def _read(files: Iterable[str]) -> dict[str, str]:
    found = {}
    for file in itertools.islice(files, _MAX_FILES):
        # Not through `open`, or every file would count as read in full.
        with suppress(OSError, SyntaxError, ValueError):
            if Path(file).is_file():
                with io.FileIO(file) as raw:
                    found[file] = decode_source(raw.read(_MAX_BYTES))
    return found


@lru_cache(_MAX_FILES)
def nodes(text: str) -> list[ast.AST]:
    with (
        suppress(SyntaxError, ValueError, RecursionError, MemoryError),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        return list(ast.walk(ast.parse(text)))
    return []


def _flag(call: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    action = ast.unparse(keywords.get("action", ast.Constant("")))
    default = keywords.get("default", ast.Constant("false" in action) if action[1:7] == "store_" else None)
    for spelling in (*call.args, keywords.get("dest")):
        if default and isinstance(spelling, ast.Constant):
            yield str(spelling.value).lstrip("-").replace("-", "_"), default


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument":
        yield from _flag(node)
    elif isinstance(node, ast.Call) and len(node.keywords) >= _MANY_KEYWORDS:
        yield from ((keyword.arg or "", keyword.value) for keyword in node.keywords)
    elif isinstance(node, ast.Call) and len(node.args) > 1 and isinstance(node.args[0], ast.Constant):
        yield str(node.args[0].value), node.args[1]  # A name and its default, as in `get("dim", 8)`.
    elif isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        yield from ((str(key.value), value) for key, value in pairs if isinstance(key, ast.Constant))
    elif isinstance(node, ast.Module | ast.ClassDef | ast.If) or getattr(node, "name", "") == "__init__":
        for line in getattr(node, "body", ()):
            if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
                yield last_name(line.targets[0] if isinstance(line, ast.Assign) else line.target), line.value


def last_name(node: ast.AST) -> str:
    """`dim` for `dim`, `args.dim` and `config["dim"]`."""
    if isinstance(node, ast.Subscript):
        return str(getattr(node.slice, "value", ""))
    return str(getattr(node, "attr", getattr(node, "id", "")))


@lru_cache(_MAX_FILES)
def settings(text: str) -> dict[str, list[ast.expr]]:
    found: dict[str, list[ast.expr]] = {}
    for name, value in (pair for node in nodes(text) for pair in _named_values(node)):
        found.setdefault(name, []).append(value)
    return found


def mentioning(files: Mapping[str, str], word: str) -> dict[str, str]:
    return {file: text for file, text in files.items() if word in text.replace("-", "_")}


def has_trait(files: Mapping[str, str], trait: str) -> bool:
    return any(re.search(_TRAITS[trait], text) for text in files.values())


def traits_in(folders: Iterable[Path]) -> tuple[str, ...]:
    """The traits of the files that lie directly in these folders."""
    files = (str(file) for folder in folders for file in sorted(folder.glob("*.py")))
    found = _read(file for file in files if not Path(file).name.startswith(("test_", CONTRACTS)))
    return tuple(trait for trait in _TRAITS if has_trait(found, trait))


def found_by(search: Search, files: Mapping[str, str]) -> object:
    """All that the search can learn from these files."""
    if search.kind == "says":
        return has_trait(files, search.word)
    found = mentioning(files, search.word)
    if search.kind == "assigns":
        return {
            file: list(map(ast.dump, settings(text).get(search.word, ()))) for file, text in found.items()
        }
    return found
