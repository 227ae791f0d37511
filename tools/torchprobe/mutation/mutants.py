"""Applies every operator wherever it fits in a source file. Nothing here runs or changes that file."""

import ast
import difflib
import hashlib
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from runbox.errors import InputError
from runbox.text import read_text
from torchprobe.cache import Cache
from torchprobe.mutation.operators import OPERATORS
from torchprobe.mutation.operators.site import Function, Site, last_name, number_of, root_name
from torchprobe.mutation.splice import SourceText

_DISPLAY_METHODS = ("__repr__", "__str__", "extra_repr")
_CACHED_FIELDS = ("line", "target", "operator", "start", "end", "replacement")


@dataclass(frozen=True)
class Mutant:
    """One seeded mistake: `source[start:end]` becomes `replacement`."""

    file: Path
    line: int
    target: str
    """The top-level class or function that holds it; empty outside them."""
    operator: str
    start: int
    end: int
    replacement: str
    source: str = field(repr=False)

    @property
    def mutated_source(self) -> str:
        return self.source[: self.start] + self.replacement + self.source[self.end :]

    @property
    def diff(self) -> str:
        before, after = self.source.split("\n"), self.mutated_source.split("\n")
        name = self.file.name
        return "\n".join(difflib.unified_diff(before, after, f"a/{name}", f"b/{name}", n=1, lineterm=""))

    @property
    def shuffle_key(self) -> bytes:
        """Its place in a shuffle that is the same on every run and machine."""
        column = self.start - self.source.rfind("\n", 0, self.start)
        return hashlib.sha256(f"{self.file.name}:{self.line}:{column}:{self.replacement}".encode()).digest()


def find_mutants(
    file: Path, names: Collection[str] | None = None, cache: Cache | None = None
) -> list[Mutant]:
    """The mutants of the top-level definitions that are named, or of the whole file."""
    text = read_text(file)
    key = "edits", text, None if names is None else sorted(names)
    if cache and (edits := cache.get(key)):
        return [Mutant(file, **edit, source=text) for edit in edits]
    try:
        with warnings.catch_warnings(action="ignore"):
            found = _mutants_of(file, SourceText(text), names)
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}, does not parse: {error.msg}. Correct it.") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{file} is nested too deeply to mutate. Split its longest expression.") from None
    if cache:
        cache.put(key, [{name: getattr(mutant, name) for name in _CACHED_FIELDS} for mutant in found])
    return found


def _mutants_of(file: Path, source: SourceText, names: Collection[str] | None) -> list[Mutant]:
    module = ast.parse(source.text)
    found: dict[tuple[int, int, str], Mutant] = {}
    for statement in module.body:
        target = statement.name if isinstance(statement, Function | ast.ClassDef) else ""
        if names is not None and target not in names:
            continue
        for node, site in _walk(statement, Site((module,))):
            for operator, replacement in _replacements(node, site, source):
                start, end = source.span(node)
                line = getattr(node, "lineno", statement.lineno)
                mutant = Mutant(file, line, target, operator, start, end, replacement, source.text)
                found.setdefault((start, end, replacement), mutant)
    return list(found.values())


def _replacements(node: ast.AST, site: Site, source: SourceText) -> Iterator[tuple[str, str]]:
    for operator in OPERATORS:
        if isinstance(node, operator.node_type):
            for replacement in operator.replacements(node, site):
                if not isinstance(replacement, ast.Starred) and ast.dump(replacement) != ast.dump(node):
                    yield operator.name, source.render(replacement, node, site.parent)


def _walk(node: ast.AST, site: Site) -> Iterator[tuple[ast.AST, Site]]:
    if _is_not_behaviour(node, site):
        return
    yield node, site
    # A negative number is one literal, and of an error we mutate whether it is raised, not its words.
    if number_of(node) is None and not isinstance(node, ast.Raise):
        below = Site((*site.ancestors, node))
        for child in ast.iter_child_nodes(node):
            yield from _walk(child, below)


def _is_not_behaviour(node: ast.AST, site: Site) -> bool:
    """Annotations, docs, messages, logging, `repr` and the script under `if __name__ == "__main__"`."""
    if any(getattr(site.parent, name, None) is node for name in ("annotation", "returns", "msg")):
        return True
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return True
    if isinstance(node, ast.If):
        return ast.unparse(node.test) in ("__name__ == '__main__'", "TYPE_CHECKING", "typing.TYPE_CHECKING")
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        called = node.value.func
        return last_name(called) == "print" or root_name(called) in ("warnings", "logging", "logger", "log")
    is_display = isinstance(node, Function) and node.name in _DISPLAY_METHODS
    return is_display or isinstance(node, ast.JoinedStr | ast.pattern)
