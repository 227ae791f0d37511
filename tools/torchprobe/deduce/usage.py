"""Infers an argument's type from what the code does with it."""

import ast
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import torch

from torchprobe.deduce.code import TargetCode, definitions

_TYPES: dict[str, type] = {
    "tensor": torch.Tensor,
    "mapping": dict,
    "module": torch.nn.Linear,
    "optimizer": torch.optim.SGD,
    "other": str,
    "list": list,
}
_OF_INSTANCES = {
    "module": {"weight", "bias", "in_features", "out_features", "training"},
    "optimizer": {"param_groups"},
}
_MEMBERS = {kind: {*dir(value), *_OF_INSTANCES.get(kind, ())} for kind, value in _TYPES.items()}


@dataclass
class ArgumentUsage:
    attributes: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)
    keys: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    """The names that its class's name may be compared with."""
    is_called: bool = False
    is_compared: bool = False
    """Whether an `if` compares it with a number, which a tensor would not bear."""

    @property
    def kind(self) -> str:
        """One of `_TYPES`; a record of plain attributes; a number; or empty if its use does not tell."""
        names = self.attributes | self.methods
        if self.classes or (
            self.is_called and self.attributes - set(dir(torch.nn.Module)) - _OF_INSTANCES["module"]
        ):
            return "record" if self.classes else ""
        if self.keys or self.is_called:
            return "module" if self.is_called else "mapping"
        if not names:
            return "number" if self.is_compared else ""
        # A tensor has `values()` too, but only a sparse one.
        is_mapping = names & {"values", "items", "keys", "get"}
        order = ["mapping"] if is_mapping else [kind for kind in _TYPES if kind != "mapping"]
        fitting = (kind for kind in order if names <= _MEMBERS[kind])
        return next(fitting, "" if self.methods else "record")


@cache
def _parents(scope: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: parent for parent in ast.walk(scope) for child in ast.iter_child_nodes(parent)}


@cache
def _by_spelling(scope: ast.AST) -> dict[str, list[ast.AST]]:
    """Its variables, and the attributes of `self`."""
    found: dict[str, list[ast.AST]] = {}
    for node in _parents(scope):
        if isinstance(node, ast.Name):
            found.setdefault(node.id, []).append(node)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
            found.setdefault(f"self.{node.attr}", []).append(node)
    return found


def _mentions(code: TargetCode, name: str) -> Iterator[tuple[ast.AST, ast.AST | None, ast.AST]]:
    """Each node that is the argument, or an attribute that holds it, with the two nodes around it."""
    takers = [
        block.node
        for block in (*code.methods("__init__"), code.entry)
        if isinstance(block.node, ast.FunctionDef)
        and any(a.arg == name for a in ast.walk(block.node.args) if isinstance(a, ast.arg))
    ]
    around = (_parents(taker)[node] for taker in takers for node in _by_spelling(taker).get(name, ()))
    held = {
        ast.unparse(a.targets[0])
        for a in around
        if isinstance(a, ast.Assign) and isinstance(a.value, ast.Name)
    }
    scopes: list[tuple[ast.AST, str]] = [(taker, name) for taker in takers]
    scopes += [
        (block.node, text) for block in code.blocks for text in sorted(held) if text.startswith("self.")
    ]
    for scope, spelling in scopes:
        parents = _parents(scope)
        for node in _by_spelling(scope).get(spelling, ()):
            yield parents[node], parents.get(parents[node]), node


@cache
def classes_that_serve(code: TargetCode, name: str) -> list[str]:
    """The modules in sight that have everything which the code asks of an argument, and torch's own lack."""
    use = of(code, name)
    wanted = (use.attributes | use.methods) - _MEMBERS["tensor"] - _MEMBERS["module"]

    def serves(value: object) -> bool:
        if not (inspect.isclass(value) and issubclass(value, torch.nn.Module)) or value is code.value:
            return False
        file = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
        node = definitions(file).get(value.__name__) if code.owns(file) else None
        own = {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)} if node else set()
        return node is not None and wanted <= own | set(dir(value))

    return [key for key, value in vars(code.module).items() if wanted and serves(value)]


@cache
def of(code: TargetCode, name: str) -> ArgumentUsage:
    use = ArgumentUsage()
    for parent, outer, node in _mentions(code, name):
        asks_class = isinstance(outer, ast.Attribute) and outer.attr == "__name__"
        if asks_class:
            compared = (
                n for block in code.blocks for n in ast.walk(block.node) if isinstance(n, ast.Compare)
            )
            texts = (n.value for one in compared for n in ast.walk(one) if isinstance(n, ast.Constant))
            use.classes = list(dict.fromkeys(t for t in texts if isinstance(t, str) and t.istitle()))[:3]
        elif isinstance(parent, ast.Attribute):
            (use.methods if isinstance(outer, ast.Call) and outer.func is parent else use.attributes).add(
                parent.attr
            )
        elif (
            isinstance(parent, ast.Subscript)
            and parent.value is node
            and isinstance(parent.slice, ast.Constant)
        ):
            key = parent.slice.value
            use.keys += [key] if isinstance(key, str) and key.isidentifier() and key not in use.keys else []
        elif isinstance(parent, ast.Call) and parent.func is node:
            use.is_called = True
        elif isinstance(parent, ast.Compare) and isinstance(outer, ast.If | ast.BoolOp | ast.IfExp):
            use.is_compared |= any(
                isinstance(n, ast.Constant) and type(n.value) in (int, float) for n in parent.comparators
            )
    return use
