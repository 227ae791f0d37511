"""What test-architect's tools share: opening the code, watching `--run`, building the answer and offering
fixes.
"""

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from runbox.errors import InputError
from toolbelt import access
from toolbelt.tool import Context
from torchprobe import codebase, scoring, sources
from torchprobe.answer import formats
from torchprobe.answer.answer import Answer, WatchSummary
from torchprobe.codebase import Codebase
from torchprobe.examination import Examination, examine
from torchprobe.judge import Finding
from torchprobe.model_tests import applying, review
from torchprobe.schema import ObservedCall, Place

if TYPE_CHECKING:
    from toolbelt import watching

_offered: set[tuple[str, str]] = set()
_fixed: dict[Path, list[Finding]] = {}
"""The fixes that the user has applied in the job on each suite's folder."""


def writable(context: Context, name: str) -> Path:
    return access.writable(context, name) if context.roots is not None else context.path(name)


def open_codebase(
    context: Context, path: str | list[str] | None, out: str, changed: str | None = None
) -> Codebase:
    if not path and changed is None:
        raise InputError("Name the file or folder to test, such as model.py, or give --changed.")
    names = map(sources.split, [path] if isinstance(path, str) and path else path or ["."])
    named = [(context.path(file), only) for file, only in names]
    return codebase.find(named, writable(context, out), context.project, context.job, changed)


def _observed_calls(watched: "watching.WatchedRuns") -> Iterator[ObservedCall]:

    for code in watched.code:
        given = {"call": code.call, **({"build": code.build} if code.kind == "module" else {})}
        if all(arguments is not None and None not in arguments.values() for arguments in given.values()):
            texts = {
                key: ", ".join(map("{0[0]}={0[1]}".format, (one or {}).items())) for key, one in given.items()
            }
            yield ObservedCall(
                code.place.file,
                code.name,
                {k: text.replace("types.Simple", "Simple") for k, text in texts.items()},
            )


def _summary(watched: "watching.WatchedRuns", code: Codebase) -> WatchSummary:
    findings = [
        Finding(
            "Top level" if one.scope == "<module>" else one.scope or Path(one.place.file).name,
            one.severity,
            one.kind,
            one.message,
            Place(one.place.file, one.place.line),
            one.fix if one.severity == "bug" else one.question,
            one.evidence,
            tests=[],
            statement=sources.statement_at(Path(one.place.file), one.place.line),
        )
        for one in watched.findings
    ]
    return WatchSummary(
        list(map(code.with_project_path, findings)),
        watched.ran,
        watched.text(),
        watched.view(),
        watched.data(),
    )


def _watch(context: Context, run: list[str]) -> "watching.WatchedRuns":
    from toolbelt import watching

    return watching.watch(context, run)


def examine_codebase(
    context: Context, code: Codebase, run: list[str] | None, update: bool = False, will_grade: bool = False
) -> Examination:
    if code.has_only_scripts and not run:
        script = code.display_path(code.sources[0].file)
        raise InputError(
            f'There is no class or function to test. To watch a script, add --run "python {script}".'
        )
    return examine(code, list(_observed_calls(_watch(context, run))) if run else (), update, will_grade)


def build_answer(
    context: Context, code: Codebase, run: list[str] | None, mutation: bool = False, update: bool = False
) -> Answer:
    watched = _summary(_watch(context, run), code) if run else WatchSummary()
    examination = examine_codebase(context, code, run, update, mutation)
    model_tests = review.review(examination)
    scores = scoring.score(examination, model_tests) if mutation else scoring.Scores()
    return Answer(examination, model_tests, scores, watched, tuple(_fixed.get(code.out, ())))


def start_job(code: Codebase) -> None:
    _fixed.pop(code.out, None)
    _offered.clear()


def find_finding(answer: Answer, id: str) -> list[Finding]:
    if found := [
        finding for finding in (*answer.findings, *answer.accepted) if finding.id == id.strip().lower()
    ]:
        return found
    known = ", ".join(f"{finding.id} ({finding.target})" for finding in answer.findings[:20]) or "none"
    raise InputError(f"No finding has the id {id!r}. This code's findings are: {known}.")


def offer_fixes(context: Context, answer: Answer) -> bool:
    """Offers each verified fix, and gives True if one was applied. `--yes` never changes the user's code."""
    applied = False
    for finding in answer.of("bug") if context.session.has_screen else ():
        if finding.diff and (finding.id, finding.diff) not in _offered:
            _offered.add((finding.id, finding.diff))
            bug = f"{answer.where(finding.place)}: {finding.message}"
            question = f"{bug}\n\n{finding.diff}\n\nApply this verified fix?"
            if (context.session.ask(question, ("no", "yes")) or "").strip().lower() in ("y", "yes"):
                try:
                    applying.apply(answer.examination.codebase, finding.id)
                    _fixed.setdefault(answer.examination.out, []).append(finding)
                    applied = True
                except InputError as error:  # an earlier fix may have taken its lines
                    context.session.tell(str(error))
    return applied


def files_to_export(
    context: Context, export: list[str], sarif: str | None, junit: str | None
) -> dict[Path, ModuleType]:
    """Each file to write, with its module of `formats`. Only an earlier file of that format is replaced."""
    wanted = [("--sarif", sarif, formats.for_file(".sarif")), ("--junit", junit, formats.for_file(".xml"))]
    wanted += [("--export", name, formats.for_file(name)) for name in export]
    files: dict[Path, ModuleType] = {}
    flags: dict[Path, str] = {}
    for flag, name, module in wanted:
        if not name:
            continue
        file = writable(context, name)
        if files.setdefault(file, module) is not module:
            raise InputError(f"{flags[file]} and {flag} both name {name}. Give each a file of its own.")
        if file.exists() and not (file.is_file() and _is_blank_or_holds(file, module.MARK)):
            raise InputError(f"{name} exists, and is no earlier {flag} file. Name another, or remove it.")
        flags[file] = flag
    return files


def _is_blank_or_holds(file: Path, mark: str) -> bool:
    with file.open("rb") as stream:
        start = stream.read(4096)
    return not start.strip() or mark.encode() in start
