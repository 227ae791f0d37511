"""The tests that the user already has, and how to run them as the user does."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from runbox.errors import InputError
from runbox.pytest_settings import MARKS
from runbox.text import read_text
from runbox.user_folders import home
from torchprobe import mutation
from torchprobe.examination import Examination
from torchprobe.sources import SourceFile
from torchprobe.suite import files


def _text(file: Path) -> str | None:
    with contextlib.suppress(InputError):
        return None if file.is_symlink() else read_text(file)
    return None


def find(sources: Sequence[SourceFile], out: Path) -> Iterator[Path]:
    """Test files that people wrote, and that import any of the sources."""
    last = f"(?:{'|'.join(re.escape(source.module.rpartition('.')[2]) for source in sources)})"
    imports = re.compile(
        rf"(?m)^\s*(from [\w.]*\b{last} import|from [\w.]+ import .*\b{last}\b|import .*\b{last}\b)"
    )
    return _matching(imports, out)


def mentioning(names: Collection[str], out: Path) -> Iterator[Path]:
    """Test files that people wrote, and that import anything of one of these names."""
    imports = re.compile(rf"(?m)^\s*(from|import) .*\b({'|'.join(map(re.escape, names))})\b")
    return _matching(imports, out)


def _matching(imports: re.Pattern[str], out: Path) -> Iterator[Path]:
    for file in sorted({*out.rglob("test_*.py"), *out.rglob("*_test.py")}):
        text = _text(file) or ""
        if not files.is_generated(file, text) and imports.search(text):
            yield file


def _folders(out: Path, project: Path) -> list[Path]:
    """From the tests up to the project's top. The home folder is never opened as a whole."""
    return [out, *(up for up in out.parents if up.is_relative_to(project) and not home().is_relative_to(up))]


def _settings(folders: Sequence[Path]) -> Path | None:
    for folder in folders:
        for name, mark in MARKS.items():
            if (text := _text(folder / name)) is not None and mark in text:
                return folder / name
    return None


def steering_files(examination: Examination) -> list[Path]:
    """The pytest settings and `conftest.py` files of the user's tests, the outermost last."""
    folders = _folders(examination.out, examination.project)
    settings = _settings(folders)
    if settings:
        folders = folders[: folders.index(settings.parent) + 1]
    conftests = [folder / "conftest.py" for folder in folders if (folder / "conftest.py").is_file()]
    return [*conftests, *filter(None, [settings])]


def grading_task(
    examination: Examination, names: Mapping[Path, Sequence[str]], suite: Sequence[Path]
) -> mutation.GradingTask:
    sandbox, steering = examination.sandbox, steering_files(examination)
    top = steering[-1].parent if steering else examination.out
    settings = next((str(file) for file in steering if file.name in MARKS), os.devnull)
    roots = dict.fromkeys(str(root) for report in examination.reports for root in report.source.roots)
    return mutation.GradingTask(
        names,
        suite,
        cwd=sandbox.cwd if top == examination.out else top,
        readable=(*sandbox.readable, top),
        env={"PYTHONPATH": os.pathsep.join(roots)},
        pytest_args=("-c", settings, f"--rootdir={top}", f"--confcutdir={top}"),
    )
