"""Writes a suite's test classes, with what several of them share written once above."""

import ast
import itertools
import json
import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from runbox.syntax import parse_python
from torchprobe.judge import node
from torchprobe.schema import Group, Test

_VARIANTS = "variants"
_USES_VARIANTS = rf", {_VARIANTS}(?=[,)])"
_MAX_COMPARED = 12
# Anything shorter reads better in its place.
_MIN_SHARED_ROWS = 30
_MIN_SHARED_SETTINGS = 60
_MIN_LINES_SAVED = 12


def _arguments(*parts: str, question: str | None = None) -> str:
    return ", ".join(filter(None, [*parts, f"xfail={json.dumps(question)}" if question else ""]))


def _rows(group: Group, warned: Mapping[str, str], order: Mapping[str, int]) -> list[str]:
    """Each test's rows, in one order for the whole file, so that the same rows are the same text."""
    texts = []
    for test in group.tests:
        cases = sorted(test.cases, key=lambda case: order[case.source])
        rows = (_arguments(case.source, question=warned.get(node(group, test, case))) for case in cases)
        texts.append(f"[{', '.join(f'Row({row})' for row in rows)}]" if cases else "")
    return texts


def _check(test: Test, rows: str, question: str | None) -> str:
    rest = _arguments(rows, f'suffix="{test.suffix}"' * bool(test.suffix), test.facts, question=question)
    return f"Check(contracts.{test.contract}, {rest})," if rest else f"contracts.{test.contract},"


def _varied(rows: str) -> str:
    """What some rows vary, as in `batch_and_length`."""
    calls = (item for item in ast.walk(parse_python(rows)) if isinstance(item, ast.Call))
    keywords = [word for call in calls if ast.unparse(call.func) == "Row" for word in call.keywords]
    names = [
        name
        for word in keywords
        for name in (
            map(ast.unparse, filter(None, word.value.keys))
            if isinstance(word.value, ast.Dict)
            else [word.arg or ""]
        )
    ]
    return "_and_".join(re.sub(r"\W", "", name) for name in list(dict.fromkeys(names))[:3])


def _settings(example_source: str) -> str:
    """The source of the dict that an example's `settings` gives."""
    statement = parse_python(example_source).body[0]
    call = statement.value if isinstance(statement, ast.Expr) else None
    for word in call.keywords if isinstance(call, ast.Call) else ():
        if word.arg == "settings" and isinstance(word.value, ast.Lambda):
            return ast.get_source_segment(example_source, word.value.body) or ""
    return ""


@dataclass
class _Class:
    group: Group
    example: str
    rows: list[str]
    """For each test, the source of its rows, or the name of the constant that holds them."""
    variants: str = ""
    """The same for the rows that it uses most."""
    checks: Sequence[str] = ()

    def spelled_out(self, check: str) -> str:
        return re.sub(_USES_VARIANTS, lambda _: f", {self.variants or _VARIANTS}", check, count=1)

    def text(self) -> str:
        parts = [f'"""{self.group.summary}"""\n', f"example = {self.example}"]
        parts += [f"{_VARIANTS} = {self.variants}"] * bool(self.variants)
        parts += ["checks = (", *self.checks, ")"]
        return f"class {self.group.name}(Table):\n" + textwrap.indent("\n".join(parts), "    ")


class _Top:
    """The definitions above the classes."""

    def __init__(self, taken: Collection[str]) -> None:
        self.constants: list[str] = []
        self.functions: list[str] = []
        self._taken = set(taken)

    def name(self, wanted: str) -> str:
        numbered = (f"{wanted}_{number}" for number in itertools.count(2))
        free = next(name for name in itertools.chain([wanted], numbered) if name not in self._taken)
        self._taken.add(free)
        return free


def _repeated(texts: Iterable[str], length: int) -> list[str]:
    return [text for text, count in Counter(texts).items() if count > 1 and len(text) >= length]


def _share_settings(classes: Sequence[_Class], top: _Top) -> None:
    found = [_settings(one.example) for one in classes]
    for settings in _repeated(found, _MIN_SHARED_SETTINGS):
        name = top.name("small_settings")
        top.functions.append(f"def {name}():\n    return {settings}")
        for one in (one for one, own in zip(classes, found, strict=True) if own == settings):
            one.example = one.example.replace(f"settings=lambda: {settings}", f"settings={name}", 1)


def _share_rows(classes: Sequence[_Class], top: _Top) -> None:
    """The rows that a class uses most are its variants. Others that repeat become constants."""
    for one in classes:
        counts = Counter(text for text in one.rows if text.count("Row(") > 1)
        one.variants = next((text for text, count in counts.most_common(1) if count > 1), "")
        one.rows = [_VARIANTS if text and text == one.variants else text for text in one.rows]
    every = (text for one in classes for text in [one.variants, *one.rows] if "xfail=" not in text)
    for rows in _repeated(every, _MIN_SHARED_ROWS):
        name = top.name(f"BY_{_varied(rows)}".upper())
        top.constants.append(f"{name} = {rows}")
        for one in classes:
            one.variants, *one.rows = (name if text == rows else text for text in [one.variants, *one.rows])


def _share_checks(classes: Sequence[_Class], top: _Top, wanted: str) -> None:
    """The checks that several classes have in common, if writing them once saves enough."""
    owns = [(one, set(map(one.spelled_out, one.checks))) for one in classes]

    def held(checks: Sequence[str], one: _Class, own: Collection[str]) -> list[str]:
        return [check for check in checks if one.spelled_out(check) in own]

    def holders(checks: Sequence[str]) -> list[_Class]:
        return [one for one, own in owns if len(held(checks, one, own)) == len(checks)]

    # One class's checks are narrowed to a common core, by the nearest class first.
    candidates: dict[tuple[str, ...], None] = {}
    for one in classes[:_MAX_COMPARED]:
        core = [check for check in one.checks if not re.match(r"\*|(Check\()?contracts\.pinned_", check)]
        for other in sorted(owns[:_MAX_COMPARED], key=lambda other: -len(held(core, *other))):
            candidates[tuple(core := held(core, *other))] = None
    # The widest core comes first, since a second can still serve a few of its classes.
    best = max(
        candidates, key=lambda checks: (len(holders(checks)) - 1) ** 1.5 * (len(checks) - 1), default=()
    )
    if (len(holders(best)) - 1) * (len(best) - 1) < _MIN_LINES_SAVED or not best:
        return
    parameter = _VARIANTS * any(re.search(_USES_VARIANTS, check) for check in best)
    name = top.name(wanted)
    top.functions.append(f"def {name}({parameter}):\n    return ({' '.join(best)})")
    for one in holders(best):
        moved = set(map(one.spelled_out, best))
        rest = [check for check in one.checks if one.spelled_out(check) not in moved]
        one.checks = sorted([*rest, f"*{name}({parameter}),"], key=lambda check: not check.startswith("*"))


def written(groups: Sequence[Group], warned: Mapping[str, str], taken: Collection[str]) -> str:
    """`warned` gives the question for each test that is expected to fail. `taken` are the source's names."""
    seen = dict.fromkeys(case.source for group in groups for test in group.tests for case in test.cases)
    order = {source: index for index, source in enumerate(seen)}
    classes = [_Class(g, g.example_source, _rows(g, warned, order)) for g in groups]
    top = _Top(taken)
    _share_settings(classes, top)
    _share_rows(classes, top)
    for one in classes:
        tests = zip(one.group.tests, one.rows, strict=True)
        one.checks = [
            _check(test, rows, warned.get(f"{one.group.name}::{test.name}")) for test, rows in tests
        ]
    for name in ("usual_checks", "further_checks"):
        _share_checks(classes, top, name)
    return "\n\n\n".join(
        filter(None, ["\n".join(top.constants), *top.functions, *(c.text() for c in classes)])
    )
