"""`add_test`, which suits a small model: one test at a time, kept only if it passes or claims a bug."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from runbox import warm
from runbox.errors import InputError
from runbox.files import write_file
from runbox.text import read_text
from torchprobe.examination import Examination, FileReport
from torchprobe.judge import Finding, JudgedTarget
from torchprobe.model_tests.running import run_file, summary, without_case
from torchprobe.schema import CaseResult
from torchprobe.suite import files, render

MAX_CHARACTERS = 20_000
_ALLOWED_IMPORTS = {"torch", "pytest", "math", "copy", "itertools"}
_HEADER = '"""Tests that a model added through test-architect. Each was run before it was kept."""\n\n'
_LABEL = re.compile(r"(?m)^# Tests (\w+)\.(?: Shows a bug: (.*))?\n(?:@.*\n(?:[ )\]].*\n)*)*def (test\w*)")


def _parts(code: str, report: FileReport) -> tuple[list[str], ast.FunctionDef, list[str]]:
    """A test's imports, the test, and its helper functions. Anything else is refused."""
    try:
        if len(code) > MAX_CHARACTERS:
            raise InputError(
                f"The test has over {MAX_CHARACTERS:,} characters. Send one short test at a time."
            )
        body = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"The test does not parse: {error}.") from None
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    tests = [node for node in functions if node.name.startswith("test")]
    imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    if len(tests) != 1 or len(functions) + len(imports) != len(body):
        raise InputError(
            "Send exactly one `def test_...():` function, with nothing else but imports and helper functions."
        )
    if not re.search(r"\bassert\b|assert_close|pytest\.raises", ast.unparse(tests[0])):
        raise InputError(
            "The test asserts nothing. Compare a result with what the mathematics says it must be."
        )
    kept = []
    for node in imports:
        module = (node.module or "") if isinstance(node, ast.ImportFrom) else node.names[0].name
        if module.split(".")[0] in _ALLOWED_IMPORTS:
            kept.append(ast.unparse(node))
        elif not all(alias.name in report.draft.names for alias in node.names):
            raise InputError(
                f"Do not import {module}. The suite has torch, pytest, math and the names of the code "
                "under test."
            )
    return kept, tests[0], [ast.unparse(node) for node in functions if node is not tests[0]]


def _text(report: FileReport, file: Path, existing: str, imports: list[str], addition: str) -> str:
    """The file's text with the new test and its imports added. What the file already holds is unchanged."""
    used = set(re.findall(r"\w+", addition))
    if not existing:
        top = render.imports(report.source, file, report.draft.names, used)
        top = top.replace(
            "import torch\n",
            "import torch\n" + "".join(f"{line}\n" for line in imports if line != "import torch"),
            1,
        )
        return render.tidied(f"{_HEADER}{top}\n\n\n{addition}")
    missing = [
        line
        for line in [*imports, *(f"import {name}" for name in ("math", "pytest", "torch") if name in used)]
        if f"{line}\n" not in existing
    ]
    known = set(re.findall(r"\w+", existing.split("\n# Tests ")[0]))
    names = sorted(
        used & set(report.draft.names) - known - _ALLOWED_IMPORTS - set(re.findall(r"\w+", " ".join(imports)))
    )
    if names:
        missing += (
            [f"{name} = tested.{name}" for name in names]
            if report.source.by_path
            else [f"from {report.source.module} import {', '.join(names)}"]
        )
    head, separator, tests = existing.partition("\n\n\n")
    return (
        "\n".join([head, *dict.fromkeys(missing)])
        + separator
        + tests.rstrip("\n")
        + "\n\n\n"
        + render.tidied(addition)
    )


def add(examination: Examination, target: str, code: str, bug: str) -> str:
    """Run a test, keep it if it passes or shows the bug that it claims, and say what happened."""
    report, judged = examination.find(target)
    imports, test, helpers = _parts(re.sub(r"\A\s*```\w*\n|```\s*\Z", "", code), report)
    file = files.added(examination.out, report.suite_name)
    existing = read_text(file) if file.exists() else ""
    if re.search(rf"(?m)^def {test.name}\(", existing):
        raise InputError(f"{file.name} already has {test.name}. Give the new test another name.")
    claim = "".join(filter(str.isprintable, " ".join(bug.split())))[:300]
    label = f"# Tests {judged.target.name}." + (f" Shows a bug: {claim}" if claim else "")
    test.body.insert(int(ast.get_docstring(test) is not None), ast.parse("torch.manual_seed(0)").body[0])
    addition = "\n\n\n".join([*helpers, f"{label}\n{ast.unparse(test)}"]) + "\n"
    with warm.scratch() as folder:
        trial = folder / file.name
        write_file(trial, _text(report, trial, "", imports, addition))
        results = examination.sandbox.test({report.source: [trial]}, folder)[report.source.file]
    _check(results, bool(claim))
    write_file(file, _text(report, file, existing, imports, addition))
    failure = next((result for result in results if result.outcome == "failed"), None)
    outcome = f"fails ({summary(failure)}), and is reported as a bug" if failure else "passes"
    return f"{test.name} {outcome}. It is kept in {file}."


def _check(results: list[CaseResult], claims_bug: bool) -> None:
    failures = [result for result in results if result.outcome == "failed"]
    if mistakes := [result for result in failures if result.error and not result.place]:
        raise InputError(f"Not kept: the test itself is broken. {summary(mistakes[0])}")
    if not results or any(
        result.outcome in ("skipped", "xfailed") or not result.ran_source for result in results
    ):
        raise InputError("Not kept: the test is skipped, or never runs the code under test.")
    if failures and not claims_bug:
        advice = "If the test is right and the code is wrong, send it again with `bug` saying why."
        raise InputError(f"Not kept: it fails. {summary(failures[0])}. {advice}")
    if claims_bug and not failures:
        raise InputError("Not kept: it passes, so it shows no bug. Send it again without `bug` to keep it.")


def _finding(judged: JudgedTarget, claim: str, file: Path, result: CaseResult) -> Finding:
    name = result.node.partition("::")[2]
    message = f"The model's test {name} fails. {summary(result)}."
    advice = (
        f"The model's reading, not checked: {claim}"
        if claim
        else "It passed when it was added, so look at what has changed since."
    )
    place = result.place or judged.target.place
    return Finding(
        judged.target.name,
        "bug",
        "formula",
        message,
        place,
        advice,
        f"{file.name}::{name}",
        [name],
        origin="model",
    )


def run(examination: Examination) -> Iterator[tuple[Path, list[CaseResult], list[Finding]]]:
    """Each file of added tests, with its results and the bugs that they show."""
    for report in examination.reports:
        if report.judged_targets and (file := files.added(examination.out, report.suite_name)).is_file():
            ran = run_file(examination.codebase, file)
            failed = {without_case(result.node).partition("::")[2]: result for result in ran.failures}
            judged_targets = {judged.target.name: judged for judged in report.judged_targets}
            findings = [
                _finding(judged_targets[target], claim, file, failed[name])
                for target, claim, name in _LABEL.findall(read_text(file))
                if name in failed and target in judged_targets
            ]
            yield file, ran.results, findings
