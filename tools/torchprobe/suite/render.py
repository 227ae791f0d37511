"""Writes the text of a suite, and of the contracts that it imports."""

import ast
import json
import os
import re
import subprocess
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from runbox.files import write_file
from runbox.syntax import parse_python
from torchprobe.judge import JudgedTarget
from torchprobe.schema import CONTRACTS, UNDER_TEST, FileDraft, Target
from torchprobe.sources import SourceFile
from torchprobe.suite import analysis, classes
from torchprobe.suite.analysis import WIDTH

_STANDARD = {"math": "import math", "SimpleNamespace": "from types import SimpleNamespace"}


_FIRST = ("helpers", "table")


@cache
def _modules() -> dict[str, tuple[str, ast.Module]]:
    folder = Path(__file__).parents[1] / "contracts"
    names = dict.fromkeys([*_FIRST, *sorted(file.stem for file in folder.glob("[a-z]*.py"))])
    texts = {name: (folder / f"{name}.py").read_text(encoding="utf-8") for name in names}
    return {name: (text, parse_python(text)) for name, text in texts.items()}


@cache
def contracts() -> str:
    """The text of the one file that holds every contract and helper."""
    imports, sections = {}, []
    for text, tree in _modules().values():
        head = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        imports.update(dict.fromkeys(line for line in map(ast.unparse, head) if "torchprobe" not in line))
        title = textwrap.fill(
            ast.get_docstring(tree) or "", WIDTH, initial_indent="# ", subsequent_indent="# "
        )
        sections.append("\n".join([title, *text.splitlines()[head[-1].end_lineno :]]))
    docstring = '"""What must hold of PyTorch code. The suites beside this file apply it to theirs."""'
    return tidied("\n\n\n".join([docstring + "\n\n" + "\n".join(imports), *sections]) + "\n")


@cache
def _helpers() -> set[str]:
    """What an example may use by its bare name."""
    trees = (_modules()[name][1] for name in _FIRST)
    return {n.name for tree in trees for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)} | {
        "tagged",
        "ragged",
    }


def alias(name: str) -> str:
    """A suite's name for one of the user's, which must not hide a helper."""
    return name + UNDER_TEST if name in (*_helpers(), "contracts") else name


def _names(code: str) -> set[str]:
    return {
        n.id for n in ast.walk(parse_python(code)) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
    }


def location(path: Path, suite: Path) -> str:
    """Source for a path, relative to the suite, so that the project can be moved or copied."""
    if path == suite.parent:
        return "Path(__file__).resolve().parent"
    common = Path(os.path.commonpath([path, suite.parent]))
    if common == common.parent:
        return f"Path({json.dumps(str(path), ensure_ascii=False)})"
    steps = "".join(f" / {json.dumps(part, ensure_ascii=False)}" for part in path.relative_to(common).parts)
    return f"Path(__file__).resolve().parents[{len(suite.parent.relative_to(common).parts)}]{steps}"


def imports(
    source: SourceFile, suite: Path, names: Iterable[str], used: set[str], shared: Path | None = None
) -> str:
    """The top of a test file.

    `names` are the source's own, `used` are all that the tests refer to, and `shared` holds the contracts.
    """
    roots = [root for root in reversed(source.roots) if root.name not in ("site-packages", "dist-packages")]
    roots = [*([shared.parent] if shared and shared.parent not in roots else []), *roots]
    is_notebook = source.file.suffix == ".ipynb"
    in_part, by_path = is_notebook or source.as_script, source.by_path or source.as_script
    standard = ["import importlib.util"] * (by_path and not in_part)
    standard += ["import sys", "from pathlib import Path"] * bool(roots or by_path)
    standard += [line for name, line in _STANDARD.items() if name in used]
    lines = [
        *sorted(standard, key=lambda line: (line.startswith("from"), line)),
        "",
        "import pytest",
        "import torch",
    ]
    lines += [*["import torch.nn.functional as F"] * ("F" in used), ""]
    lines += [*(f"sys.path.insert(0, str({location(root, suite)}))" for root in roots), ""]
    local = {
        name: alias(name) if shared else name
        for name in names
        if name not in (*_STANDARD, "torch", "pytest", "F")
    }
    wanted = sorted(name for name in local if local[name] in used)
    if shared:
        lines += [
            f"import {shared.stem} as contracts",
            f"from {shared.stem} import {', '.join(sorted(used & _helpers()))}",
        ]
    lines += ["", "# isort: split"] * bool(shared and wanted and not by_path)
    if in_part:
        lines += (
            []
            if shared
            else [
                f"sys.path.insert(0, str({location(suite.parent, suite)}))",
                f"import {CONTRACTS} as contracts",
            ]
        )
        where = f'"{source.module}", {location(source.file, suite)}'
        loading = f"load_notebook({where})" if is_notebook else f"load_script({where}, {wanted})"
        lines += ["", f"tested = contracts.{loading}"]
    elif source.by_path:
        where = location(source.file, suite)
        lines += [
            f'spec = importlib.util.spec_from_file_location("{source.module}", {where})',
            "sys.modules[spec.name] = tested = importlib.util.module_from_spec(spec)",
            "spec.loader.exec_module(tested)",
        ]
    elif wanted:
        spelled = (name if local[name] == name else f"{name} as {local[name]}" for name in wanted)
        lines += [f"from {source.module} import {', '.join(spelled)}"]
    return "\n".join([*lines, *(f"{local[name]} = tested.{name}" for name in wanted if by_path)])


def _tests(
    source: SourceFile, draft: FileDraft, targets: Sequence[Target], shared: Path, warned: Mapping[str, str]
) -> str:
    text = classes.written([group for target in targets for group in target.groups], warned, draft.names)
    return f"{imports(source, shared, draft.names, _names(text), shared)}\n\n\n{text}\n"


def suite(source: SourceFile, draft: FileDraft, judged_targets: Sequence[JudgedTarget], shared: Path) -> str:
    """The text of a source's test file. `shared` is the contracts file beside it."""
    warned = {node: question for judged in judged_targets for node, question in judged.warned.items()}
    tests = _tests(source, draft, [judged.target for judged in judged_targets], shared, warned)
    return f"{analysis.docstring(source.file.name, shared.name, judged_targets)}\n\n{tests}"


def write_draft(source: SourceFile, draft: FileDraft, file: Path) -> None:
    """Write every drafted test, with the contracts beside them, to be run once."""
    shared = file.with_name(f"{CONTRACTS}.py")
    if not shared.exists():
        write_file(shared, contracts())
    write_file(file, _tests(source, draft, draft.targets, shared, {}))


def _wrapped_docstring(match: re.Match[str]) -> str:
    indent, text = match[1], match[2]
    if len(match[0]) <= WIDTH:
        return match[0]
    return (
        textwrap.fill(f'"""{text}', WIDTH, initial_indent=indent, subsequent_indent=indent) + f'\n{indent}"""'
    )


def _wrapped_message(match: re.Match[str]) -> str:
    """A long message as adjacent literals, broken between words and outside braces."""
    indent, assignment, prefix, text, comma = match.groups()
    if len(match[0]) <= WIDTH:
        return match[0]
    lines = [""]
    for word in re.findall(r"(?:\{[^{}]*\}|\S)+ *", text):
        if lines[-1] and len(indent + lines[-1] + word) > WIDTH - (8 if assignment else 4):
            lines.append("")
        lines[-1] += word
    literals = "\n".join(f'{indent}{prefix if "{" in line else ""}"{line}"' for line in lines)
    return f"{indent}{assignment}(\n{literals}\n)" if assignment else literals + comma


def ruff(arguments: Sequence[str], text: str) -> str:
    from ruff.__main__ import find_ruff_bin

    command = [
        find_ruff_bin(),
        *arguments,
        "--isolated",
        "--no-cache",
        "--quiet",
        "--stdin-filename=suite.py",
        "-",
    ]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    return done.stdout if done.returncode == 0 and done.stdout else text


def tidied(text: str) -> str:
    """Formatted by ruff, with the long strings that it leaves alone wrapped too."""
    text = re.sub(r'(?m)^( +)"""(.*)"""$', _wrapped_docstring, text)
    text = ruff(["format"], ruff(["check", "--fix-only", "--select=I,F401"], text))
    return ruff(["format"], re.sub(r'(?m)^( +)(why = )?(f?)"([^"\n]+)"(,?)$', _wrapped_message, text))
