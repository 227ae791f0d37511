"""Puts a mutant into the live process by changing one function, however that function was imported."""

import __future__

import ast
import contextlib
import gc
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from .request import Edit

Definition = ast.FunctionDef | ast.AsyncFunctionDef


class CannotSwap(Exception):
    """The change takes effect only when the file is imported."""


@dataclass(frozen=True)
class EditLocation:
    """Where an edit is: its outermost function, and the lines that must run for it to matter."""

    top: ast.stmt
    function: Definition
    lines: range

    @property
    def whole_function(self) -> range:
        return _lines_of(self.function)


def locate(module: ast.Module, line: int) -> EditLocation | None:
    """None for a line outside every function."""
    path = list(_statements_at(module, line))
    function = next((statement for statement in path if isinstance(statement, Definition)), None)
    if function is None:
        return None
    lines, body = _lines_of(path[-1]), getattr(path[-1], "body", None)
    if body and path[-1] is not function and line < body[0].lineno:
        lines = range(lines.start, body[0].lineno)
    return EditLocation(path[0], function, lines)


def _statements_at(node: ast.AST, line: int) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _statements_at(child, line)
        elif isinstance(child, ast.stmt) and line in _lines_of(child):
            yield child
            yield from _statements_at(child, line)


def _lines_of(statement: ast.stmt) -> range:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
    return range(first, (statement.end_lineno or first) + 1)


class LiveFunctions:
    def __init__(self, files: Collection[str]) -> None:
        by_name: dict[str, list[FunctionType]] = defaultdict(list)
        for thing in gc.get_objects():
            if type(thing) is FunctionType:
                by_name[thing.__code__.co_filename].append(thing)
        self._at: dict[tuple[str, str, int], list[FunctionType]] = defaultdict(list)
        for name, functions in by_name.items():
            if (file := os.path.realpath(name)) in files:
                for function in functions:
                    self._at[file, function.__code__.co_name, function.__code__.co_firstlineno].append(
                        function
                    )

    @contextlib.contextmanager
    def swapped(self, edit: Edit, place: EditLocation, source: str, mutated: str) -> Iterator[None]:
        """Raises SyntaxError if the mutant does not compile."""
        functions = self._at[edit.file, place.function.name, place.whole_function.start]
        if not functions:
            raise CannotSwap
        code, definition = _compile(place, source, mutated, functions[0].__code__)
        changes = [_changes(function, code, place.function, definition) for function in functions]
        originals = [{name: getattr(function, name) for name in changes[0]} for function in functions]
        try:
            _assign(functions, changes)
            yield
        finally:
            _assign(functions, originals)


def _assign(functions: list[FunctionType], values: list[dict[str, Any]]) -> None:
    for function, attributes in zip(functions, values, strict=True):
        for name, value in attributes.items():
            setattr(function, name, value)


def _compile(
    place: EditLocation, source: str, mutated: str, original: CodeType
) -> tuple[CodeType, Definition]:
    """Compile only the top-level statement that holds the edit, at its own line numbers."""
    top = _lines_of(place.top)
    lines_added = mutated.count("\n") - source.count("\n")
    own_lines = mutated.split("\n")[top.start - 1 : top.stop - 1 + lines_added]
    module = ast.parse("\n" * (top.start - 1) + "\n".join(own_lines))
    flags = original.co_flags & __future__.annotations.compiler_flag
    codes = [compile(module, original.co_filename, "exec", flags=flags, dont_inherit=True)]
    changed = locate(module, place.whole_function.start)
    for code in codes:
        if changed and (code.co_name, code.co_firstlineno) == (original.co_name, original.co_firstlineno):
            return code, changed.function
        codes.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
    raise CannotSwap


def _changes(function: FunctionType, code: CodeType, before: Definition, after: Definition) -> dict[str, Any]:
    same_decorators = list(map(ast.dump, before.decorator_list)) == list(map(ast.dump, after.decorator_list))
    if not same_decorators or code.co_freevars != function.__code__.co_freevars:
        raise CannotSwap
    defaults = list(function.__defaults__ or ())
    for position, (old, new) in enumerate(zip(before.args.defaults, after.args.defaults, strict=True)):
        if ast.dump(old) != ast.dump(new):
            defaults[position] = _literal(new)
    keyword_defaults = dict(function.__kwdefaults__ or {})
    pairs = zip(before.args.kw_defaults, after.args.kw_defaults, strict=True)
    for argument, (was, becomes) in zip(after.args.kwonlyargs, pairs, strict=True):
        if was and becomes and ast.dump(was) != ast.dump(becomes):
            keyword_defaults[argument.arg] = _literal(becomes)
    return {
        "__code__": code,
        "__defaults__": tuple(defaults) or None,
        "__kwdefaults__": keyword_defaults or None,
    }


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise CannotSwap from None
