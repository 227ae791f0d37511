"""Splits an argument that holds several tensors, as in `x, adj = input`, into separate inputs."""

import ast
import inspect
import itertools
import keyword
import math
import re

from torchprobe.deduce import construct, roles, usage
from torchprobe.deduce.code import TargetCode, named_parameters
from torchprobe.deduce.evaluator import Evaluator
from torchprobe.deduce.example import keyword_list


def _unpacked(code: TargetCode, name: str) -> ast.expr | None:
    """The tuple of names that the argument is assigned to, before anything else is assigned to it."""
    assignments = [node for node in ast.walk(code.entry.node) if isinstance(node, ast.Assign)]
    for node in sorted(assignments, key=lambda node: node.lineno):
        target, value = node.targets[0], ast.unparse(node.value)
        if isinstance(target, ast.Tuple):
            by_index = ", ".join(f"{name}[{index}]" for index in range(len(target.elts)))
            plain = all(isinstance(part, ast.Name | ast.Tuple | ast.Store) for part in ast.walk(target))
            if plain and value in (name, f"({by_index})"):
                return target
        if name in (part.id for part in ast.walk(target) if isinstance(part, ast.Name)):
            break
    return None


def _indexed(code: TargetCode, name: str) -> int:
    """How many items it has, if the code only ever takes them by number, as in `x[0]`."""
    nodes = list(ast.walk(code.entry.node))
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    rebound = min((use.lineno for use in uses if isinstance(use.ctx, ast.Store)), default=math.inf)
    indices = {n.value: ast.unparse(n.slice) for n in nodes if isinstance(n, ast.Subscript)}
    taken = [indices.get(use, "") for use in uses if isinstance(use.ctx, ast.Load) and use.lineno <= rebound]
    return max(map(int, taken)) + 1 if taken and all(re.fullmatch("[0-7]", text) for text in taken) else 0


def _parts(code: TargetCode, parameter: inspect.Parameter, first: bool) -> tuple[str, list[str]] | None:
    """Source that makes the argument of its parts, and their names."""
    name, use = parameter.name, usage.of(code, parameter.name)
    if re.fullmatch(construct.CONFIG, name):
        return None
    if first and use.kind == "record" and not use.classes and len(use.attributes) > 1:
        fields = sorted(use.attributes)
        return f"stand_in({keyword_list({field: field for field in fields})})", fields
    if roles.role_of(code, parameter, first) == "setting":
        return None
    if len(use.keys) > 1:
        return "{" + ", ".join(f'"{key}": {key}' for key in use.keys) + "}", use.keys
    if target := _unpacked(code, name):
        blanks = itertools.count(1)
        text = re.sub(r"\b_\b", lambda _: f"unused{next(blanks)}", ast.unparse(target))
        return text, re.findall(r"\w+", text)
    if count := _indexed(code, name):
        names = [f"{name}_{index}" for index in range(count)]
        return f"({', '.join(names)},)", names
    return None


def evaluator_for(code: TargetCode) -> Evaluator | None:
    """An evaluator that takes the parts as its inputs. None if no argument has parts."""
    plain = Evaluator(code)
    required = [p for p in named_parameters(code.function) if p.default is p.empty]
    parts = {p.name: _parts(code, p, first=index == 0) for index, p in enumerate(required)}
    if plain.by_position or not any(parts.values()):
        return None
    arguments = {name: found[0] if found else name for name, found in parts.items()}
    parameters = [(name, p) for p in required for name in (parts[p.name] or ("", [p.name]))[1]]
    names = [name for name, _ in parameters]
    if len(set(names)) < len(names) or "model" in names or any(map(keyword.iskeyword, names)):
        return None
    return Evaluator(
        code,
        plain.call_source.replace("**inputs", keyword_list(arguments)),
        [inspect.Parameter(name, p.KEYWORD_ONLY) if parts[p.name] else p for name, p in parameters],
    )
