"""Tries a fix on a copy of the project: its test must pass there, and no other may break."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runbox import warm
from runbox.files import write_file
from torchprobe import existing_tests, judge, sources
from torchprobe.codebase import Codebase
from torchprobe.examination import Examination
from torchprobe.model_tests import running
from torchprobe.model_tests.patching import Patch
from torchprobe.model_tests.running import PytestRun
from torchprobe.mutation import PINNING_PREFIX
from torchprobe.sources import SourceFile


@dataclass(frozen=True)
class FixResult:
    fault: str = ""
    """Why the fix is not verified. Empty if it is."""
    passing: set[str] = field(default_factory=set)
    """The nodes that pass on the copy."""


_tried: dict[tuple[str, Patch], tuple[object, FixResult]] = {}


def try_fix(examination: Examination, test: str, patch: Patch, written: Sequence[Path]) -> FixResult:
    """`written` are the model's files. Pins are left out, since a fix is meant to change the values."""
    codebase = examination.codebase
    is_examined = any(source.file == patch.file for source in codebase.sources)
    own = [r for r in examination.reports if not is_examined or _may_use(r.source, patch.file)]
    ours = [codebase.out / test.partition("::")[0], *written, *(r.suite for r in own if r.suite)]
    ours = list(dict.fromkeys(ours))
    names = {patch.file.stem, patch.file.parent.name, *(r.source.module.partition(".")[0] for r in own)}
    theirs = [file for file in existing_tests.mentioning(names, codebase.out) if file not in ours]
    state = codebase.fingerprint(patch.file, *ours, *theirs)
    if (test, patch) not in _tried or _tried[test, patch][0] != state:
        _tried[test, patch] = state, _trial(examination, test, patch, ours, theirs)
    return _tried[test, patch][1]


def _may_use(source: SourceFile, file: Path) -> bool:
    return source.file == file or (not source.error and file.stem in sources.text_of(source.file))


def _trial(
    examination: Examination, test: str, patch: Patch, ours: list[Path], theirs: list[Path]
) -> FixResult:
    codebase, out = examination.codebase, examination.out
    with warm.scratch() as top:
        _lay_out(codebase, patch, top)
        roots = [
            _in(top, root) for root in dict.fromkeys(r for source in codebase.sources for r in source.roots)
        ]
        fixed = _run(
            codebase, _in(top, out), [_in(top, f) for f in ours], [_in(top, f) for f in theirs], roots
        )
    cases = fixed.of(test)
    if not cases or any(case.outcome != "passed" for case in cases):
        file = test.partition("::")[0]
        failures = [r for r in fixed.failures if r in cases or r.node == file]
        return FixResult(
            f"with these edits the test does not pass: {'; '.join(map(running.summary, failures[:3]))}"
        )
    mere_readings = set(_readings(examination))
    suspects = [result for result in fixed.failures if result.node not in mere_readings]
    if suspects:
        files = {result.node.partition("::")[0] for result in suspects}
        again = [[file for file in group if str(file.relative_to(out)) in files] for group in (ours, theirs)]
        plain_roots = [root for source in codebase.sources for root in source.roots]
        failed_before = {
            result.node for result in _run(codebase, out, again[0], again[1], plain_roots).failures
        }
        if broken := [result for result in suspects if result.node not in failed_before]:
            listed = "; ".join(f"{result.node} ({running.summary(result)})" for result in broken[:3])
            return FixResult(f"the edits break {len(broken)} of the other tests: {listed}")
    return FixResult(passing={result.node for result in fixed.results if result.outcome == "passed"})


def _run(
    codebase: Codebase, folder: Path, ours: list[Path], theirs: list[Path], roots: list[Path]
) -> PytestRun:
    """Only the user's own tests get their `conftest.py`."""
    options, results = ["--runxfail", "--tb=no", "-k", f"not {PINNING_PREFIX}_"], []
    for files, more in ((ours, ["--noconftest"]), (theirs, [])):
        if files:
            results += running.run_files(codebase, folder, files, [*options, *more], roots).results
    return PytestRun(results)


def _readings(examination: Examination) -> Iterator[str]:
    """The generated tests that only record how the code behaves today, and so may hold the bug itself."""
    for report in examination.reports:
        for group in (group for judged in report.judged_targets for group in judged.target.groups):
            for test in group.tests:
                cases = [case for case in judge.rows(test) if (case.ground or test.if_wrong) == "unfounded"]
                yield from (
                    f"{report.suite.name}::{judge.node(group, test, c)}" for c in cases if report.suite
                )


def _in(top: Path, path: Path) -> Path:
    return top / path.relative_to(path.anchor)


def _lay_out(codebase: Codebase, patch: Patch, top: Path) -> None:
    """Mirrors all that the sandbox can read under `top`: the patched file and tests as copies, the rest as
    links.
    """
    out, readable = codebase.out, codebase.sandbox.readable
    copies = {patch.file: patch.after}
    for file in (file for file in out.rglob("*.py") if file.is_file() and not file.is_symlink()):
        copies.setdefault(
            file, file.read_bytes().replace(b'Path("/', f"Path({json.dumps(str(top))[:-1]}/".encode())
        )
    for file, content in copies.items():
        write_file(_in(top, file), content)
    folders = {
        folder for file in copies for folder in file.parents if any(map(folder.is_relative_to, readable))
    }
    for path in [*readable, *(entry for folder in folders for entry in folder.iterdir())]:
        if path.name != "__pycache__" and not (link := _in(top, path)).exists() and not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
