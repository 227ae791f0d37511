"""The values that the project itself gives to its settings: in flags, config classes and calls."""

import ast
import sys
from functools import cache
from pathlib import Path

from torchprobe import searches
from torchprobe.deduce.code import TargetCode, definitions, file_text, is_stub
from torchprobe.searches import last_name

_MAX_LITERAL = 80


def _roots(file: str) -> list[Path]:
    """The folders above a file that imports start from, the nearest first. A library is no project."""
    roots = [Path(root) for root in sys.path if root and Path(file).is_relative_to(root)]
    return [] if "site-packages" in file else sorted(roots, reverse=True)


@cache
def _texts_around(file: str) -> dict[str, str]:
    others = {other: text for other, text in searches.texts(_roots(file)).items() if other != file}
    return {file: file_text(file), **others}


def _asking(file: str, kind: str, word: str) -> dict[str, str]:
    """The project's files and their texts. The search is recorded, so that the cache can repeat it."""
    searches.asked(searches.Search(tuple(map(str, _roots(file))), kind, word))
    return _texts_around(file)


def _literal(node: ast.AST) -> str | None:
    plain = (ast.Constant, ast.List, ast.Tuple, ast.UnaryOp, ast.USub, ast.BinOp, ast.Mult, ast.Load)
    text = ast.unparse(node) if all(isinstance(part, plain) for part in ast.walk(node)) else ""
    # A pair of a value and its description is neither.
    if len({isinstance(part.value, str) for part in ast.walk(node) if isinstance(part, ast.Constant)}) > 1:
        return None
    return text if 0 < len(text) <= _MAX_LITERAL and text not in ("[]", "()") else None


def _mentioning(code: TargetCode, word: str, kind: str = "mentions") -> dict[str, str]:
    return searches.mentioning(_asking(code.blocks[0].file, kind, word), word)


def _assigned(code: TargetCode, name: str) -> list[ast.expr]:
    texts = list(_mentioning(code, name, "assigns").values())[:20]
    return [value for text in texts for value in searches.settings(text).get(name, ())]


@cache
def calls(code: TargetCode) -> list[ast.Call]:
    """The places where the project builds or calls the target."""
    texts = list(_mentioning(code, f"{code.name}(").values())[:10]
    nodes = (node for text in texts for node in searches.nodes(text))
    return [node for node in nodes if isinstance(node, ast.Call) and last_name(node.func) == code.name]


@cache
def values(code: TargetCode, name: str) -> list[str]:
    """Source for what the project passes as a constructor's argument, or sets a name like it to."""
    given = []
    for call in calls(code):
        given += [node for p, node in zip(code.constructor, call.args, strict=False) if p.name == name]
        given += [keyword.value for keyword in call.keywords if keyword.arg == name]
    given += _assigned(code, name)
    # One step further, as from `nhid=args.hidden` to the flag `--hidden`.
    others = dict.fromkeys(filter(str.isidentifier, map(last_name, given)))
    given += [value for other in others if other != name for value in _assigned(code, other)]
    return sorted(dict.fromkeys(filter(None, map(_literal, given))), key="None".__eq__)[:3]


def classes_with(code: TargetCode, methods: set[str]) -> list[tuple[str, str]]:
    """The module and name of other classes in the project that define all of these methods."""
    found = []
    for file, text in list(_mentioning(code, f"def {min(methods)}(").items())[:5]:
        for name, node in definitions(file).items() if searches.nodes(text) and _roots(file) else ():
            own = {part.name for part in node.body if isinstance(part, ast.FunctionDef) and not is_stub(part)}
            if isinstance(node, ast.ClassDef) and methods <= own and name != code.name:
                found.append((".".join(Path(file).relative_to(_roots(file)[0]).with_suffix("").parts), name))
    return found[:2]


@cache
def _has_trait(file: str, trait: str) -> bool:
    return searches.has_trait(_asking(file, "says", trait), trait)


def _project_has(code: TargetCode, trait: str) -> bool:
    return trait in code.traits_above or _has_trait(code.blocks[0].file, trait)


def is_a_program(code: TargetCode) -> bool:
    """Whether the project has a training script. Unlike a library, it need only support its own calls."""
    return _project_has(code, "training") and _project_has(code, "script")


def only_loads_weights(code: TargetCode) -> bool:
    """Whether the project runs trained models and trains none, so that first weights never count."""
    return (
        _project_has(code, "loading") and _project_has(code, "script") and not _project_has(code, "training")
    )


def uses_other_precisions(code: TargetCode) -> bool:
    """Whether the project casts a model to another dtype. Autocast does not count."""
    return _project_has(code, "precisions")
