"""Keeps a file of tests that a model sends."""

import os
import re
from pathlib import Path

from runbox.errors import InputError
from runbox.files import write_file
from runbox.text import read_text
from torchprobe.codebase import Codebase
from torchprobe.examination import Examination
from torchprobe.model_tests import records, running
from torchprobe.model_tests.preamble import with_imports
from torchprobe.model_tests.records import Records, WrittenFile
from torchprobe.model_tests.running import PytestRun
from torchprobe.suite import files, render

_SEEDING = """
@pytest.fixture(autouse=True)
def same_random_numbers():
    torch.manual_seed(0)
"""


def file_named(codebase: Codebase, name: str) -> Path:
    """A test file directly in the suite's folder, by its name or its path."""
    file = codebase.out / Path(name).name
    if name != file.name and Path(os.path.normpath(codebase.project / name)) != file:
        raise InputError(
            f"{name} is not in {codebase.display_path(codebase.out)}. Give only the file's name."
        )
    if not re.fullmatch(r"test_\w{1,100}\.py", file.name):
        raise InputError(f"pytest would not find {name!r}. Name the file as in test_attention_by_hand.py.")
    return file


def write(examination: Examination, name: str, code: str) -> PytestRun | None:
    """Replaces the model's earlier file of that name. With no code it removes it, and gives None."""
    codebase = examination.codebase
    out, file = codebase.out, file_named(codebase, name)
    kept = records.load(out)
    _refuse_if_not_the_models(file, kept)
    if not code.strip():
        file.unlink(missing_ok=True)
        kept.files.pop(file.name, None)
        kept.bugs = [bug for bug in kept.bugs if not bug.test.startswith(f"{file.name}::")]
        records.save(out, kept)
        return None
    text = with_imports(examination, code, file).rstrip() + "\n\n" + _SEEDING
    text = files.BY_A_MODEL + render.ruff(
        ["format"], render.ruff(["check", "--fix-only", "--select=I,F401,F811"], text)
    )
    # The record goes first, so that after an interrupt the file is still the model's to replace.
    everything = tuple(records.stored_path(out, source.file) for source in codebase.sources)
    kept.files[file.name] = WrittenFile(checksum=files.digest(text), tests=everything)
    records.save(out, kept)
    write_file(file, text)
    run = running.run_file(codebase, file)
    tested = [records.stored_path(out, one) for one in codebase.files if one in run.imported]
    failing = dict.fromkeys(running.without_case(result.node).partition("::")[2] for result in run.failures)
    kept.files[file.name] = WrittenFile(
        checksum=files.digest(text), tests=tuple(tested) or everything, failing=tuple(failing)
    )
    if not any(result.error == "CollectionError" for result in run.results):
        failed = {result.node for result in run.failures}
        kept.bugs = [
            bug
            for bug in kept.bugs
            if not bug.test.startswith(f"{file.name}::") or any(r.node in failed for r in run.of(bug.test))
        ]
    records.save(out, kept)
    return run


def _refuse_if_not_the_models(file: Path, kept: Records) -> None:
    if not os.path.lexists(file):
        return
    if file.name not in kept.files or file.is_symlink():
        whose = "is the generated suite" if files.stamp_of(file) else "was not written with this tool"
        raise InputError(f"{file.name} {whose}, and stays as it is. Choose another name.")
    if kept.files[file.name].checksum != files.digest(read_text(file)):
        raise InputError(f"The user has edited {file.name}, so it stays as it is. Choose another name.")


def written_for(codebase: Codebase, kept: Records) -> list[Path]:
    """The model's files that test any of this code."""
    ours = set(codebase.files)
    return [
        codebase.out / name
        for name, entry in kept.files.items()
        if Path(name).name == name
        and (codebase.out / name).is_file()
        and any(records.real_path(codebase.out, tested) in ours for tested in entry.tests)
    ]
