"""Runs test files, or a scratch script, in the sandbox."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from runbox import warm
from runbox.files import write_file
from torchprobe.codebase import Codebase
from torchprobe.examination import Examination
from torchprobe.model_tests.preamble import with_imports
from torchprobe.schema import CaseResult, Place

SCRIPT_SECONDS = 120


@dataclass
class PytestRun:
    results: list[CaseResult] = field(default_factory=list)
    lines: Mapping[str, set[Place]] = field(default_factory=dict)
    """The project's lines that each test ran, by node."""
    imported: list[Path] = field(default_factory=list)
    output: str = ""

    def of(self, test: str) -> list[CaseResult]:
        """The cases of `file::name`. Its class and its parameters may be left out."""
        file, _, name = test.partition("::")
        return [
            result
            for result in self.results
            if result.node.startswith(f"{file}::")
            and any(node.endswith(f"::{name}") for node in (result.node, without_case(result.node)))
        ]

    @property
    def failures(self) -> list[CaseResult]:
        return [result for result in self.results if result.outcome == "failed"]


def without_case(node: str) -> str:
    return node.partition("[")[0]


def summary(result: CaseResult) -> str:
    return " ".join(f"{result.error or 'AssertionError'}: {result.message}".split())[:300].rstrip(":. ")


def run_files(
    codebase: Codebase,
    folder: Path,
    files: Sequence[Path],
    options: Sequence[str] = ("--noconftest",),
    import_from: Sequence[Path] = (),
) -> PytestRun:
    """`folder` holds the `files`: the suite's folder, or a copy of it."""
    code = [{"home": str(source.home), "file": str(source.file)} for source in codebase.sources]
    code += [{"home": str(file.parent), "file": str(file)} for file, _ in codebase.skipped]
    records, output = codebase.sandbox.run_program(
        "model_tests",
        [{"file": str(file)} for file in files],
        code=code,
        folder=str(folder),
        files=list(map(str, files)),
        options=list(options),
        import_from=list(map(str, import_from)),
    )
    if stopped := next((record["stopped"] for record in records if "stopped" in record), None):
        return PytestRun(
            [CaseResult(file.name, "failed", "CollectionError", stopped) for file in files], output=stopped
        )
    results, lines = {}, defaultdict[str, set[Place]](set)
    for record in (record for record in records if "node" in record):
        node, place = record["node"], Place(*record["place"]) if record.get("place") else None
        results[node] = CaseResult(
            node, record["outcome"], record.get("error", ""), record.get("message", ""), place
        )
        lines[node].update(Place(*line) for line in record.get("lines", ()))
    imported = [Path(file) for record in records for file in record.get("imported", ())]
    return PytestRun(list(results.values()), lines, imported, output.strip())


_ran: dict[Path, tuple[object, PytestRun]] = {}


def run_file(codebase: Codebase, file: Path) -> PytestRun:
    """Runs a test file, or returns its last results if neither it nor the code has changed."""
    state = codebase.fingerprint(file)
    if file not in _ran or _ran[file][0] != state:
        _ran[file] = state, run_files(codebase, codebase.out, [file])
    return _ran[file][1]


def run_script(examination: Examination, code: str) -> str:
    """Runs a script and returns its output. It can write only to a temporary folder."""
    codebase = examination.codebase
    sandbox, seconds = codebase.sandbox, codebase.job.options.timeout or SCRIPT_SECONDS
    with warm.scratch() as folder:
        script = folder / "scratch.py"
        write_file(script, with_imports(examination, code, script))
        call = replace(sandbox.call([str(script)], seconds), cwd=folder)
        done = warm.run(call, sandbox.environment, codebase.job)
    ending = f"[stopped at its limit of {done.stopped}]" if done.stopped else f"[exit code {done.exit_code}]"
    output = done.output.replace(f"{folder}/", "")
    if (start := output.find('  File "scratch.py"')) > 0 and (
        head := output.rfind("Traceback", 0, start)
    ) >= 0:
        output = f"{output[:head]}Traceback (most recent call last):\n{output[start:]}"  # less our own frames
    return "\n".join([output.rstrip() or "It printed nothing.", *[ending] * bool(done.exit_code)])
