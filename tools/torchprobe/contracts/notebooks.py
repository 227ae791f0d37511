"""Loads a notebook's definitions as a module."""

import ast
import contextlib
import json
import linecache
import sys
import types
from pathlib import Path


def notebook_source(path):
    """Its imports, definitions and plain constants, each on the line where the file itself has it."""
    text = Path(path).read_text(encoding="utf-8-sig")
    raw, placed = [line.strip().rstrip(",") for line in text.split("\n")], []
    for cell in json.loads(text)["cells"]:
        lines = "".join(cell["source"]).splitlines() if cell["cell_type"] == "code" else []
        for start in range(len(placed), len(raw)) if lines else ():
            if (
                raw[start - 1] == '"source": ['
                and json.loads(raw[start].rstrip("]") or '""').rstrip("\n") == lines[0]
            ):
                placed += [""] * (start - len(placed))
                break
        lines, kept = ["" if line.lstrip().startswith(("%", "!")) else line for line in lines], set()
        with contextlib.suppress(SyntaxError):
            for node in filter(_is_a_definition, ast.parse("\n".join(lines)).body):
                first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
                kept.update(range(first - 1, node.end_lineno))
        placed += [line if index in kept else "" for index, line in enumerate(lines)]
    return "\n".join(placed) + "\n"


def _is_a_definition(node):
    calls = [ast.unparse(part.func) for part in ast.walk(node) if isinstance(part, ast.Call)]
    is_constant = isinstance(node, ast.Assign) and all(
        call.startswith(("torch.device", "torch.cuda")) for call in calls
    )
    return is_constant or isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


def load_notebook(name, path):
    """Nothing that trains, loads or draws is run. An import or a constant that fails is left undefined."""
    source, file = notebook_source(path), str(path)
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = file
    for node in ast.parse(source).body:
        with contextlib.suppress(ImportError, NameError, AttributeError):
            exec(compile(ast.Module([node], []), file, "exec"), vars(module))  # noqa: S102
    return module
