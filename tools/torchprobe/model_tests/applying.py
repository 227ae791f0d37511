"""Writes a verified fix to the user's file. Nothing else in test-architect changes their code."""

from pathlib import Path

from runbox.errors import InputError
from runbox.files import write_file
from torchprobe.codebase import Codebase
from torchprobe.examination import examine
from torchprobe.model_tests import bugs, patching, records, running
from torchprobe.model_tests.records import Bug
from torchprobe.suite import files


def _reported(project: Path, out: Path, id: str) -> Bug:
    standing = (bug for bug in records.load(out).bugs if records.real_path(out, bug.file).is_file())
    for bug in standing:
        if bug.edits and bugs.as_finding(project, out, bug).id == id.strip().lower():
            return bug
    raise InputError(
        f"{out / records.FILE_NAME} has no bug {id!r} with a verified fix. "
        "Copy the id from test-architect's answer, and give the same --out."
    )


def files_of(project: Path, out: Path, id: str) -> list[Path]:
    """The file that the fix edits, and then those that its test was written for."""
    bug = _reported(project, out, id)
    name = bug.test.partition("::")[0]
    written, stamp = records.load(out).files.get(name), files.stamp_of(out / Path(name).name)
    tested = written.tests if written else [stamp.source.partition("::")[0]] if stamp else []
    return [
        file
        for name in dict.fromkeys([bug.file, *tested])
        if (file := records.real_path(out, name)).is_file()
    ]


def apply(codebase: Codebase, id: str) -> str:
    """Verifies the fix again, since the code may have changed, then writes it. Returns the diff."""
    bug = _reported(codebase.project, codebase.out, id)
    file, test = (
        records.real_path(codebase.out, bug.file),
        codebase.out / Path(bug.test.partition("::")[0]).name,
    )
    cases = running.run_file(codebase, test).of(bug.test) if bugs.is_project_code(codebase, file) else []
    if not cases:
        raise InputError(
            f"{bug.test} cannot be run. Run test-architect to see why. {file.name} is unchanged."
        )
    if not (failures := [case for case in cases if case.outcome == "failed"]):
        raise InputError(
            f"{bug.test} does not fail now, so there is nothing to fix. {file.name} is unchanged."
        )
    finding, fault, _ = bugs.finding_of(examine(codebase), bug, failures)
    if not finding.diff:
        raise InputError(f"The fix of {id} no longer holds: {fault}. {file.name} is unchanged.")
    write_file(file, patching.patch_of(file, bug.edits, finding.place.line).after)
    return finding.diff
