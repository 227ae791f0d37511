"""What one job works on: the files that the user named, the suite's folder, and a sandbox that sees them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

from runbox.errors import CannotFinish, InputError
from runbox.job import Job
from torchprobe import callers, git, sources
from torchprobe.judge import Finding
from torchprobe.sandbox import Sandbox
from torchprobe.sources import Skipped, SourceFile

Named = tuple[Path, str | None]
"""A file or folder, and the one class, method or function in it to keep to."""


@dataclass(frozen=True)
class Codebase:
    project: Path
    out: Path
    job: Job
    sources: list[SourceFile]
    skipped: list[Skipped]
    changed_since: str | None = None
    folders: tuple[Path, ...] = ()
    """The folders that the user named."""
    has_only_scripts: bool = False
    """The named folders define no class or function, so all that can be done is to watch a command."""

    @cached_property
    def own_tests(self) -> dict[Path, list[Path]]:
        """For each source, the tests that people wrote for it."""
        return callers.own_tests(self.sources, self.project)

    @cached_property
    def sandbox(self) -> Sandbox:
        if not self.sources:
            raise InputError(f"No PyTorch code differs from {self.changed_since}, so there is none to run.")
        tests = [test for some in self.own_tests.values() for test in some]
        return Sandbox.open(self.sources, self.out, self.job, [*tests, *(file for file, _ in self.skipped)])

    @property
    def files(self) -> list[Path]:
        return [*(source.file for source in self.sources), *(file for file, _ in self.skipped)]

    def fingerprint(self, *others: Path) -> tuple[object, ...]:
        """Changes with the code, its tests, the `others`, the options or the installed packages."""
        tests = (test for some in self.own_tests.values() for test in some)
        watched = [*(source.home for source in self.sources), *self.files, *tests, *others]
        packages = str(self.sandbox.environment.packages)
        return tuple(self.sources), self.out, self.job.options, packages, fingerprint(watched)

    def with_project_path(self, finding: Finding) -> Finding:
        return with_project_path(finding, self.project)

    def display_path(self, path: Path | str) -> str:
        return str(Path(path).relative_to(self.project) if Path(path).is_relative_to(self.project) else path)


def with_project_path(finding: Finding, project: Path) -> Finding:
    """The finding with its file's path in the project, from which its id is computed."""
    file = Path(finding.place.file)
    return replace(
        finding, project_path=str(file.relative_to(project)) if file.is_relative_to(project) else ""
    )


def fingerprint(paths: Sequence[Path]) -> tuple[object, ...]:
    """Changes whenever one of these files does, or a Python file in one of these folders."""
    every = (
        file
        for path in dict.fromkeys(paths)
        for file in (sources.python_files(path) if path.is_dir() else [path])
    )
    return tuple(
        (file, info.st_mtime_ns, info.st_ctime_ns, info.st_size)
        for file in every
        if file.exists() and (info := file.stat())
    )


def find(named: Sequence[Named], out: Path, project: Path, job: Job, changed: str | None = None) -> Codebase:
    """The codebase for the named paths. `changed` keeps only the files that differ from that git ref."""
    if changed is None:
        scans = [sources.scan(path, only, project, out) for path, only in named]
    else:
        differing = cache(partial(_differing, ref=changed))
        scans = [sources.among(_within(path, project, differing), only, project) for path, only in named]
    found: dict[Path, SourceFile] = {}
    for source in (source for some, _ in scans for source in some):
        earlier = found.setdefault(source.file, source)
        # A file has one suite, so naming two of its targets selects the whole file.
        found[source.file] = earlier if earlier.only == source.only else replace(earlier, only=None)
    skipped = {one for _, some in scans for one in some}
    has_only_scripts = bool(found) and found.keys() <= {one.file for one in skipped}
    left_out = sorted(one for one in skipped if one.file not in found)
    if found:
        _make_folder(out)
    folders = tuple(path for path, only in named if path.is_dir() and not only)
    return Codebase(
        project,
        out,
        job,
        sources.with_unique_module_names([*found.values()]),
        left_out,
        changed,
        folders,
        has_only_scripts,
    )


def _within(path: Path, project: Path, differing: Callable[[Path], list[Path]]) -> list[Path]:
    """The changed files under `path`. A named test file is left out, since a git hook passes those too."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a Python file or a folder.")
    folder = path if path.is_dir() else project if path.is_relative_to(project) else path.parent
    return [file for file in differing(folder) if file.is_relative_to(path)]


def _differing(folder: Path, ref: str) -> list[Path]:
    differing = git.differing_files(folder, ref)
    return [file for file in sources.python_files(folder) if file in differing]


def _make_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CannotFinish(
            f"Cannot make {out}: {error.strerror}. Give --out a folder that you can write to."
        ) from None
