"""Turns `PATH[::Name]` into the files to test, and works out how to import each."""

import ast
import io
import keyword
import os
import re
import sys
import tokenize
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from runbox.errors import InputError
from runbox.text import read_text
from torchprobe.contracts.notebooks import notebook_source
from torchprobe.schema import CONTRACTS
from torchprobe.searches import traits_in

_SCRIPT = "It is a script: it defines no class or function."
MAX_FILES = 2000
MAX_FILE_BYTES = 4 * 2**20
_SKIPPED_FOLDERS = {"__pycache__", "site-packages", "node_modules", "tests", "venv", "build", "dist"}
_TAKEN = {*sys.stdlib_module_names, "torch", "pytest", "numpy", "py", "conftest", "test"}


@dataclass(frozen=True)
class SourceFile:
    """A file to test, and how to import it."""

    file: Path
    module: str
    roots: tuple[Path, ...]
    """What goes on `sys.path`. The module's name starts from the first."""
    by_path: bool = False
    """Whether it must be loaded by its path, because its name is taken or is no identifier."""
    only: str | None = None
    """The one class, function or `Class.method` to test, if the user named one."""
    error: str = ""
    defines: tuple[str, ...] = ()
    may_call_others: bool = False
    """Whether a model or a main block in it may call other targets, and so is worth watching."""
    as_script: bool = False
    """Whether it turned out that only its definitions, and what they need, can be run."""
    traits_above: tuple[str, ...] = ()
    """The traits (see `searches`) of the scripts above `roots`, which the sandbox cannot read."""

    @property
    def home(self) -> Path:
        """The folder whose code counts as the same project."""
        return self.roots[0] / self.module.split(".")[0] if "." in self.module else self.roots[0]


class Skipped(NamedTuple):
    file: Path
    reason: str


def split(argument: str) -> tuple[str, str | None]:
    path, separator, name = argument.partition("::")
    if separator and not (name.count(".") < 2 and all(map(str.isidentifier, name.split(".")))):
        raise InputError(
            f"{name!r} is not the name of a class or function. Write PATH::Name, or PATH::Name.method."
        )
    return path, name or None


def _notebook(file: Path) -> ast.Module:
    try:
        return ast.parse(str(notebook_source(file)))
    except (ValueError, KeyError, TypeError, AttributeError, IndexError):
        raise InputError(
            f"{file} is not a notebook that Jupyter wrote. Open it there and save it again."
        ) from None


def _parsed(file: Path) -> ast.Module:
    """Decoded as Python itself would, since Python is what will run it."""
    try:
        if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES * (
            16 if file.suffix == ".ipynb" else 1
        ):
            raise InputError(
                f"{file} is not a plain file of under {MAX_FILE_BYTES:,} bytes. Name a smaller one."
            )
        if file.suffix == ".ipynb":
            return _notebook(file)
        raw = file.read_bytes()
        if b"\0" in raw:
            raise InputError(f"{file} is not UTF-8 text, so Python cannot run it. Save it as UTF-8.")
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(raw.decode(tokenize.detect_encoding(io.BytesIO(raw).readline)[0]))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path and its rights.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text, so Python cannot run it. Save it as UTF-8.") from None
    except SyntaxError as error:
        where = f" at line {error.lineno}" if error.lineno else ""
        raise InputError(f"{file} has a syntax error{where}: {error.msg}. Fix it and run again.") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{file} is nested too deeply to parse. Simplify it.") from None


def _imports(tree: ast.Module) -> tuple[set[str], int]:
    """The top-level names that a file imports, and how far up its relative imports reach."""
    names: set[str] = set()
    level = 0
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            level = max(level, node.level)
            names.update([node.module.split(".")[0]] if node.module and not node.level else ())
    return names, level


def _root(file: Path, imported: set[str], level: int) -> Path:
    """The folder to import the file from: above its outermost package, or above a folder that it imports."""
    root = file.parents[min(level, len(file.parents) - 1)]
    for folder in file.parents[:4]:
        in_workspace = folder.name == "src" and (folder.parent / "analysis").is_dir()
        named = folder.name in imported - _TAKEN and not (folder / folder.name).exists()
        if (in_workspace or (named and not (folder / f"{folder.name}.py").exists())) and root.is_relative_to(
            folder
        ):
            root = folder.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root = root.parent
    return root


def _located(
    file: Path, tree: ast.Module, project: Path, traits_of: Callable[..., tuple[str, ...]] = traits_in
) -> SourceFile:
    imported, level = _imports(tree)
    root = _root(file, imported, level)
    parts = [part for part in file.relative_to(root).with_suffix("").parts if part != "__init__"]

    def offers(folder: Path) -> bool:
        return any(
            (folder / f"{name}.py").is_file() or (folder / name).is_dir()
            for name in imported - _TAKEN - set(parts[:-1][:1])
        )

    # Scripts import their siblings by bare name, and packages from the top of their project.
    nearby = [file.parent, *(folder for folder in file.parents[1:4] if folder.is_relative_to(project))]
    # `layers/layers.py` must not hide its own package.
    nearby.sort(key=lambda folder: folder.name in imported)
    others = [
        folder for folder in nearby if folder != root and offers(folder) and "site-packages" not in root.parts
    ]
    importable = bool(parts) and all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)
    defined = _defined(tree)
    local = level or any(offers(folder) for folder in (root, *others)) or not imported.isdisjoint(parts[:-1])
    has_classes = any(isinstance(node, ast.ClassDef) for node in tree.body)
    has_main = any(isinstance(node, ast.If) and "__main__" in ast.unparse(node.test) for node in tree.body)
    calls = has_classes and bool(len(defined) > 1 or local or has_main)
    above = [up for up in root.parents if up.is_relative_to(project) and "site-packages" not in root.parts]
    source = SourceFile(
        file,
        ".".join(parts),
        (root, *others),
        defines=tuple(defined),
        may_call_others=calls,
        traits_above=traits_of(tuple(above)),
    )
    return (
        source
        if importable and file.suffix == ".py" and (parts[0] not in _TAKEN or len(parts) > 1)
        else _by_path(source)
    )


def _by_path(source: SourceFile) -> SourceFile:
    name = re.sub(r"\W+", "_", f"{source.file.parent.name}_{source.file.stem}", flags=re.ASCII)
    return replace(source, module=f"tested_{name}", by_path=True)


def python_files(folder: Path, out: Path | None = None) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        unwanted = (
            name for name in folders if name.startswith(".") or name in _SKIPPED_FOLDERS or here / name == out
        )
        folders[:] = sorted(
            set(folders) - set(unwanted) - {n for n in folders if (here / n / "pyvenv.cfg").exists()}
        )
        for name in sorted(names):
            is_code = name.endswith((".py", ".ipynb")) and not re.fullmatch(
                rf"(test_.*|.*_test|conftest|setup|__main__|\..*|{CONTRACTS}.*)\.py", name
            )
            if is_code and not (here / name).is_symlink():
                yield here / name


def _defined(tree: ast.Module) -> list[str]:
    blocks = [tree, *(node for node in tree.body if isinstance(node, ast.If | ast.Try))]
    nodes = (node for block in blocks for node in ast.iter_child_nodes(block))
    return [node.name for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef)]


def _has(tree: ast.Module, only: str) -> bool:
    """Whether the file defines the target. Any method is accepted if its class could inherit it."""
    name, _, method = only.partition(".")
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == name]
    own = {node.name for one in classes for node in one.body if isinstance(node, ast.FunctionDef)}
    inherits = any(not ast.unparse(base).endswith("Module") for one in classes for base in one.bases)
    return name in _defined(tree) and (not method or method in own or inherits)


def _why_skipped(tree: ast.Module) -> str:
    subclasses = any(isinstance(node, ast.ClassDef) and node.bases for node in tree.body)
    uses_torch = "torch" in _imports(tree)[0]
    if not _defined(tree):
        return _SCRIPT if uses_torch else ""
    return "" if uses_torch or subclasses else "It does not import torch."


def _each(files: Sequence[Path], only: str | None, project: Path) -> Iterator[SourceFile | Skipped]:
    traits_of = cache(traits_in)
    for file in files:
        try:
            tree = _parsed(file)
        except InputError as error:
            yield SourceFile(file, file.stem, (file.parent,), error=str(error).replace(f"{file} ", "It ", 1))
            continue
        if not only and (reason := _why_skipped(tree)):
            yield Skipped(file, reason)
        elif _has(tree, only) if only else _defined(tree):
            yield replace(_located(file, tree, project, traits_of), only=only)


def with_unique_module_names(sources: Sequence[SourceFile]) -> list[SourceFile]:
    """Files that share a module name are loaded by path, since `import` could reach only one of them."""
    uses = Counter(source.module for source in sources)
    return [_by_path(s) if uses[s.module] > 1 and "." not in s.module else s for s in sources]


def among(files: Sequence[Path], only: str | None, project: Path) -> tuple[list[SourceFile], list[Skipped]]:
    every = list(_each(files, only, project))
    sources = [one for one in every if isinstance(one, SourceFile)]
    return with_unique_module_names(sources), [one for one in every if isinstance(one, Skipped)]


def text_of(file: Path) -> str:
    """The code that line numbers count in: of a notebook, its cells one after another."""
    return str(notebook_source(file)) if file.suffix == ".ipynb" else read_text(file)


def statement_at(file: Path, line: int) -> str:
    """The line's text, with how many equal lines come before it. Edits to other lines leave it the same."""
    try:
        lines = [text.strip() for text in text_of(file).split("\n")[:line]]
    except InputError:
        return str(line)
    return f"{lines[-1]} {lines.count(lines[-1])}" if lines else ""


def scan(path: Path, only: str | None, project: Path, out: Path) -> tuple[list[SourceFile], list[Skipped]]:
    """The files under `path` that could hold PyTorch code, and those with code that could not.

    In a folder, a file that does not parse has `error`.
    """
    if path.is_dir():
        files = list(islice(python_files(path, out), MAX_FILES + 1))
        if len(files) > MAX_FILES:
            raise InputError(f"{path} has over {MAX_FILES:,} Python files. Name one of its subfolders.")
        sources, skipped = among(files, only, project)
        # A folder of nothing but scripts is taken as if they had been named, so that --run can watch them.
        sources = sources or [
            _located(file, _parsed(file), project) for file, why in skipped if why == _SCRIPT
        ]
        if not sources:
            wanted = f"no class or function called {only}" if only else "no Python file that uses PyTorch"
            raise InputError(f"{path} has {wanted}. Name the file or folder that holds your model.")
        return sources, skipped
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a Python file or a folder.")
    if path.suffix not in (".py", ".ipynb"):
        raise InputError(f"{path} is not a Python file. Name a .py file, a notebook or a folder.")
    tree = _parsed(path)
    if only and not _has(tree, only):
        raise InputError(
            f"{path} does not define {only}. It defines: {', '.join(_defined(tree)[:30]) or 'nothing'}."
        )
    return [replace(_located(path, tree, project), only=only)], []
