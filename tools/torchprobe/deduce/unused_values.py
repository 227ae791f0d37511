"""Finds, by reading, the statements whose value nothing goes on to use."""

import ast
from collections.abc import Iterator

from torchprobe.deduce.code import TargetCode
from torchprobe.schema import Place


def _mentions(node: ast.AST, name: str) -> Iterator[ast.Name]:
    return (found for found in ast.walk(node) if isinstance(found, ast.Name) and found.id == name)


def _is_read_after(function: ast.FunctionDef, assignment: ast.Assign, name: str) -> bool:
    for holder in ast.walk(function):
        body = next((b for _, b in ast.iter_fields(holder) if isinstance(b, list) and assignment in b), [])
        for later in body[body.index(assignment) + 1 :] if body else ():
            uses = list(_mentions(later, name))
            if uses and isinstance(later, ast.Assign):
                return any(isinstance(use.ctx, ast.Load) for use in uses)
            if uses:
                return True
    loops = (node for node in ast.walk(function) if isinstance(node, ast.For | ast.While))
    start = min([assignment.lineno, *(n.lineno for n in loops if assignment in ast.walk(n))])
    own = set(_mentions(assignment, name)) if start == assignment.lineno else set()
    return any(use.lineno >= start and use not in own for use in _mentions(function, name) if _reads(use))


def _reads(use: ast.Name) -> bool:
    return isinstance(use.ctx, ast.Load)


def _is_wasteful(function: ast.FunctionDef, statement: ast.AST) -> bool:
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Call | ast.BinOp)
    if not isinstance(statement, ast.Assign):
        return False
    target = statement.targets[0]
    parts = target.elts if isinstance(target, ast.Tuple) else [target]
    names = [part.id for part in parts if isinstance(part, ast.Name) and not part.id.startswith("_")]
    grown = {ast.unparse(n.target) for n in ast.walk(function) if isinstance(n, ast.AugAssign)}
    return any(name not in grown and not _is_read_after(function, statement, name) for name in names)


def wasteful_statements(code: TargetCode) -> dict[Place, ast.stmt]:
    """Bare expressions, and assignments to a name that is not read again, by each of their lines."""
    return {
        Place(block.file, line): statement
        for block in code.blocks
        for function in ast.walk(block.node)
        if isinstance(function, ast.FunctionDef) and function.name != "__init__"
        for statement in ast.walk(function)
        if isinstance(statement, ast.stmt) and _is_wasteful(function, statement)
        for line in range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
    }
