"""Adds imports to a model's test file, so that it can import the project under plain pytest too."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from runbox.errors import InputError
from torchprobe.examination import Examination
from torchprobe.schema import CONTRACTS
from torchprobe.suite import files, render

MAX_CHARACTERS = 100_000


def with_imports(examination: Examination, code: str, file: Path) -> str:
    """The code for `file`, with lines at its top that import torch, pytest and the project."""
    if len(code) > MAX_CHARACTERS:
        raise InputError(f"The code has over {MAX_CHARACTERS:,} characters. Send it in parts.")
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"The code does not parse: {error}.") from None
    froms = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    modules = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    tops = {name.partition(".")[0] for name in (*modules, *(node.module or "" for node in froms))}
    lines = ["import sys", "from pathlib import Path", *_loading(examination, tops, code, file)]
    once = ("import ", "from ", "sys.path.")
    lines = [line for at, line in enumerate(lines) if not (line.startswith(once) and line in lines[:at])]
    # A docstring and `from __future__` must stay first.
    leading = [
        *tree.body[: ast.get_docstring(tree) is not None],
        *(n for n in froms if n.module == "__future__"),
    ]
    own, end = code.split("\n"), max((node.end_lineno or 0 for node in leading), default=0)
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and own[node.lineno - 1] in lines:
            own[node.lineno - 1] = ""  # ruff would leave the second `import sys` standing
    return "\n".join([*own[:end], *lines, "", *own[end:]])


def _loading(examination: Examination, tops: set[str], code: str, file: Path) -> Iterator[str]:
    """`tops` are the top-level modules that the code imports."""
    codebase, words = examination.codebase, set(re.findall(r"\w+", code))
    used = [report for report in examination.reports if report.source.module.partition(".")[0] in tops]
    in_part = [r for r in used if r.source.as_script or r.draft.error or r.source.file.suffix == ".ipynb"]
    if in_part:
        files.write_contracts(codebase.out, render.contracts())
    others = (tops | ({CONTRACTS} if in_part else set())) - {report.source.module for report in used}
    paths = [
        f"sys.path.insert(0, str({render.location(folder, file)}))"
        for folder in dict.fromkeys([*(one.parent for one in codebase.files), codebase.out])
        if any((folder / f"{name}.py").is_file() for name in others)
    ]
    yield from ("import pytest", "import torch", "", *paths)
    for report in used or examination.reports[:1]:
        source = replace(report.source, as_script=report in in_part)
        names = [*report.draft.names, *source.defines] if report in in_part else []
        lines = render.imports(source, file, names, words).split("\n")
        # If the code imports no source file, only the lines that extend `sys.path` are added.
        yield from (
            line for line in lines if " = tested." not in line and (used or line.startswith("sys.path."))
        )
