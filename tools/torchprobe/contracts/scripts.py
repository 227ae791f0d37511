"""Loads a script's definitions as a module, without running the rest of the script."""

import argparse
import ast
import builtins
import importlib.util
import re
import sys
import traceback
from pathlib import Path


def script_statements(path):
    """Its top-level statements, with those of its main block in line."""
    found = []
    for node in ast.parse(Path(path).read_bytes()).body:
        is_main = isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)
        found += node.body if is_main else [node]
    return found


def names_read(node):
    """The global names that a statement or a definition reads."""
    inner = set().union(*map(names_read, ast.iter_child_nodes(node)))
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        parts = list(ast.walk(node))
        own = {part.arg for part in parts if isinstance(part, ast.arg)}
        own |= {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
        declared = {name for part in parts if isinstance(part, ast.Global) for name in part.names}
        return (inner - (own - declared)) | names_read(node.args)
    return {node.id} if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) else inner


def names_set(node):
    """The names that a statement binds, or whose objects it fills, as `parser.add_argument()` does."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Expr) or isinstance(getattr(node, "ctx", None), ast.Store):
        return {part.id for part in ast.walk(_leftmost(node)) if isinstance(part, ast.Name)}
    if isinstance(node, ast.expr):
        return set()
    return set().union(*map(names_set, ast.iter_child_nodes(node)))


def _leftmost(node):
    while isinstance(node, ast.Expr | ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node


def _setters(statements):
    """What each statement sets. Those that train, or only call a library or a function, set nothing."""
    aliases = (part for node in statements for part in ast.walk(node) if isinstance(part, ast.alias))
    callees = {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
    callees |= {node.name for node in statements if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    callees |= set(dir(builtins))
    return {
        node: names_set(node) - (set() if _is_declaration(node) or isinstance(node, ast.Assign) else callees)
        for node in statements
        if _is_declaration(node) or not re.search(r"\.(backward|step)\(", ast.unparse(node))
    }


def names_needed(statements, names):
    """The names, and all that their values depend on."""
    waiting, wanted = _setters(statements), set(names)
    while found := [node for node, sets in waiting.items() if sets & wanted]:
        for node in found:
            del waiting[node]
            wanted |= names_read(node)
    return wanted


def _is_declaration(node):
    if isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
        parts = (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr))
        return all(map(_is_declaration, parts))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        calls = (ast.unparse(part.func) for part in ast.walk(node) if isinstance(part, ast.Call))
        return all(call.startswith(("torch.device", "torch.cuda.is_")) for call in calls)
    is_path = isinstance(node, ast.Expr) and ast.unparse(node).startswith("sys.path.")
    return is_path or isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


def load_script(name, path, names=None):
    """Runs only what `names` need, with the command line's defaults. What fails is left undefined."""
    statements = script_statements(path)
    if names is None:
        statements = [node for node in statements if node.col_offset == 0]
        names = set().union(*(names_set(n) for n in statements if not isinstance(n, ast.For | ast.While)))
    wanted = names_needed(statements, names)
    module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(name, path))
    usual = sys.argv, argparse.ArgumentParser.error
    sys.modules[name], sys.argv, argparse.ArgumentParser.error = module, [str(path)], lambda *_: None
    try:
        for node, sets in _setters(statements).items():
            if sets & wanted or _is_declaration(node):
                _run_statement(node, module)
    finally:
        sys.argv, argparse.ArgumentParser.error = usual
    return module


def _run_statement(node, module):
    flags = getattr(vars(module).get("annotations"), "compiler_flag", 0)
    code = compile(ast.Module([node], []), module.__file__, "exec", flags)
    try:
        exec(code, vars(module))  # noqa: S102
    except ModuleNotFoundError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001
        # A file that it imports may be a script too.
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        others = [f.f_globals for f in frames if f.f_code.co_name == "<module>"][1:]
        own = [one for one in others if "-packages" not in one.get("__file__", "-packages")]
        if own and own[-1]["__name__"] not in sys.modules:
            load_script(own[-1]["__name__"], own[-1]["__file__"])
            _run_statement(node, module)
