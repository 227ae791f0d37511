"""What test-runner's tools share: finding and locking the workspace, asking the user, and calling
test-architect.
"""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from paperlab import journal, model_edits, preflight, readiness, workspace
from paperlab.claims import store
from paperlab.declaring import submission
from paperlab.drafting.draft import give_commands
from paperlab.drafting.plan.runnable import written_out
from paperlab.journal import Examination, Finding
from paperlab.judging.assessment import Assessment
from paperlab.model_edits import EditedFiles
from paperlab.publish import Publication, publish
from paperlab.replication import Replication
from paperlab.run_options import RunOptions, distinct_seeds, job_flags
from paperlab.runs.record import Runs
from paperlab.sources.paper import library
from runbox import lock, venv
from runbox.errors import CannotFinish, InputError
from runbox.paths import real_path
from toolbelt import ledger, paper_questions
from toolbelt.access import display_path, writable
from toolbelt.prompts import prompt
from toolbelt.tool import Context

ARCHITECT = "test-architect"
EXAMINATION = f"{workspace.REPORTS}/examination"
MAX_FINDINGS = 50
MAX_REPAIRS = 6  # one crash may hide the next
MAX_PROBLEMS_TOLD = 8

# The options of the job on each workspace. They are kept in memory, and not in the workspace, so that
# neither a job that runs beside this one nor a later one in another process can inherit them.
_chosen: dict[Path, RunOptions] = {}
_cloned: set[str] = set()


def locate(context: Context, name: str) -> Path:
    """A path, a git URL, or else a name under ./workspace/."""
    if workspace.is_url(name):
        root = _clone(context, name)
    else:
        root = context.path(name)
        if not (root / workspace.PLAN).exists() and Path(name).name == name:
            named = context.path(Path("workspace", name))
            root = named if named.exists() or not root.exists() else root
    workspace.check(root)
    return root


def _clone(context: Context, url: str) -> Path:
    """Clones a repository. That needs the network, so the user must have typed the address or agree to it."""
    is_typed = context.roots is None or real_path(context.project, url) in context.roots
    if url not in _cloned and not is_typed and not context.session.confirm(f"Clone {url} into ./workspace/?"):
        raise InputError("Nobody agreed to clone that address. Ask the user to clone it, or to give --yes.")
    _cloned.add(url)
    return workspace.clone(url, writable(context, "workspace"))


def is_users_job(context: Context) -> bool:
    """With no model at work, the open questions go to the user."""
    return context.model is None and context.session.model_size is None


def command_for(context: Context, root: Path) -> str:
    """What starts this job again."""
    options = _chosen.get(root, RunOptions())
    flags = [] if options.seeds == RunOptions().seeds else ["--seeds", ",".join(map(str, options.seeds))]
    flags += ["--override-seeds"] * options.override_seeds + ["--full"] * options.full
    flags += (
        ["--import-results", display_path(context, options.import_results)] if options.import_results else []
    )
    flags += job_flags(context.job.options)
    return shlex.join(["orchestrate", "--agent", "test-runner", display_path(context, root), *flags])


def take_flags(
    context: Context, replication: Replication, run: Sequence[str] | None, stack: str | None
) -> None:
    """Stores `--run` and `--stack` in the claims file, so that the next job needs no flags."""
    if run and not all(line.strip() and line.isprintable() for line in run):
        raise InputError('--run needs one line of shell, such as --run "python train.py --seed {seed}".')
    if run and context.model and run != context.session.inputs.get("run"):
        require_allowed(context, run)
        submission.set_commands(
            replication, [one for line in run for one in written_out(line, replication.texts)]
        )
    elif run:
        give_commands(replication.texts, run)
    replication.reload_claims()
    if stack == "dated":
        use_dated_stack(context, replication)
    elif stack and stack != replication.claims.environment.stack:
        if context.model and stack != context.session.inputs.get("stack"):
            raise InputError("The user chose the dated stack, and that stands.")
        with store.editing(replication.root) as editor:
            editor.set_environment(stack=stack)
        replication.reload_claims()


def require_allowed(context: Context, commands: Sequence[str]) -> None:
    """Refuses a command that the permission rules deny, also when a model only declares it."""
    for command in commands:
        if context.session.rule_for("add_command", command) == "deny":
            raise InputError(f"The permission rules deny the command `{command}`.")


def use_dated_stack(context: Context, replication: Replication) -> None:
    root, scripts = replication.root, preflight.scripts(replication.root, replication.every_command())
    dated = replace(readiness.declared(replication.claims), stack="dated")
    needs_consent = venv.plan(root, context.job, scripts, dated).needs_other_torch and not dated.other_torch
    if needs_consent and not context.session.confirm(
        "The stack of the repository's date needs another torch, of 200 to 900 MB. Download it?"
    ):
        raise InputError(
            "The dated stack needs another torch, and nobody agreed to download it. --yes would."
        )
    with store.editing(root) as editor:
        editor.set_environment(stack="dated", **({"other_torch": True} if needs_consent else {}))
    replication.reload_claims()


@contextmanager
def locked(context: Context, root: Path) -> Iterator[None]:
    with workspace.explained_faults(root), lock.hold(root, context.job):
        yield


def start(context: Context, root: Path, options: RunOptions) -> None:
    options.check()
    with locked(context, root):
        journal.start_job(root, by_model=context.model is not None)
        _chosen[root] = options


@contextmanager
def open_replication(
    context: Context, root: Path, seeds: Sequence[int] | None = None
) -> Iterator[Replication]:
    """The workspace, locked. `seeds` replace the job's, for this call and later ones."""
    with locked(context, root):
        options = _chosen.get(root, RunOptions())
        if options.import_results:
            context.path(options.import_results)  # an earlier job's choice must be within this one's reach
        if seeds is not None:
            options = _chosen[root] = replace(options, seeds=distinct_seeds(seeds))
        _ask_about_criteria(context, root)
        yield Replication(root, context.job, options, review(root))


def review(root: Path) -> EditedFiles:
    imported = _chosen.get(root, RunOptions()).import_results
    folders = [root, imported] if imported and not imported.is_relative_to(root) else [root]
    changes = [change for folder in folders for change in ledger.model_changes(folder)]
    return model_edits.review(root, changes, imported)


def run(context: Context, root: Path, seeds: Sequence[int] | None) -> tuple[Runs, int]:
    """Runs the replication, and returns the runs and how many are new.

    If tests are missing, test-architect writes them once a command has succeeded, for the code that it ran.
    """
    with open_replication(context, root, seeds) as replication:
        if is_users_job(context) and not replication.options.import_results:
            paper_questions.get_ready(context, replication)
        for problem in list(dict.fromkeys(map(str, replication.problems())))[:MAX_PROBLEMS_TOLD]:
            context.session.tell(problem)
        needs_tests = replication.needs_tests()
        runs, new = replication.run(retry=True, with_checks=not needs_tests)
        for _ in range(MAX_REPAIRS * is_users_job(context)):
            if not paper_questions.repair(context, replication, runs):
                break
            runs, more = replication.run(retry=True, with_checks=not needs_tests)
            new += more
        if not needs_tests:
            return runs, new
        has_started = not runs.seeds or any(
            not step.failure for record in runs.seeds for step in record.steps
        )
        code = replication.code_to_examine(runs) if has_started else []
    written = _consult_architect(context, replication, code, "tests") if code else None
    with open_replication(context, root, seeds) as replication:
        journal.update(root, test_writing=written)
        runs, more = replication.run()
        return runs, new + more


def report(
    context: Context, root: Path, seeds: Sequence[int] | None, settle: bool
) -> tuple[Assessment, Publication]:
    """Judges the claims and writes the report. If a gap is unexplained, test-architect examines the code
    first.
    """
    with open_replication(context, root, seeds) as replication:
        assessment = replication.assess()
        if is_users_job(context) and paper_questions.settle(context, replication, assessment, settle):
            assessment = replication.assess(assessment.evidence.runs)
        is_needed = replication.needs_examination(assessment)
        code = replication.code_to_examine(assessment.evidence.runs) if is_needed else []
        if not code:
            return _publish(context, replication, assessment)
    examination = _consult_architect(context, replication, code, EXAMINATION)
    with open_replication(context, root, seeds) as replication:
        journal.update(root, examination=examination)
        return _publish(context, replication, replication.assess())


def _publish(
    context: Context, replication: Replication, assessment: Assessment
) -> tuple[Assessment, Publication]:
    if _seek_acceptance(context, assessment):
        root = replication.root
        replication = Replication(root, context.job, replication.options, review(root))
        assessment = replication.assess()
    context.job.progress("Writing the report")
    return assessment, publish(assessment, replication.claims_file)


def _seek_acceptance(context: Context, assessment: Assessment) -> bool:
    """Asks the user to accept a model's work that the verdict rests on. True if they did."""
    work = "".join(f"\n- {item}" for item in assessment.awaiting)
    if not work or not context.session.confirm(f"The verdict rests on a model's work. It:{work}\nAccept it?"):
        return False
    root, edits = assessment.evidence.root, assessment.evidence.circumstances.edits
    model_edits.answer(root, [edit for edit in edits if edit.awaits_user], accepted=True)
    store.accept(root)
    return True


def _consult_architect(context: Context, replication: Replication, code: list[str], out: str) -> Examination:
    """Runs test-architect on the code. The workspace must be unlocked, as it may use other threads."""
    root = replication.root
    arguments, task = [*(str(root / name) for name in code), "--out", str(root / out), "--no-mutation"], ""
    try:
        if out == EXAMINATION and context.session.model_size == "large":
            task = prompt("unexplained-gap")
            paper = library.file_of(root)
            arguments += ["--paper", str(paper)] if paper else []
        found = context.session.delegate(ARCHITECT, task, shlex.join(arguments)).data
    except (InputError, CannotFinish) as stop:
        return Examination(not_done=str(stop).replace(f"{root}/", ""))
    targets = found.get("targets", ())
    bugs_first = sorted(found.get("findings", ()), key=lambda finding: finding["severity"] != "bug")
    return Examination(
        sources=replication.source_digest(),
        targets=len(targets),
        exercised=sum(bool(target["exercised"]) for target in targets),
        findings=tuple(_finding(context, root, finding) for finding in bugs_first[:MAX_FINDINGS]),
        suite=tuple(_within(context, root, file) for file in found.get("suite", ())),
    )


def _ask_about_criteria(context: Context, root: Path) -> None:
    """Asks about a model's edits to the files that the code is judged by. `--yes` does not answer this."""
    for edit in review(root).edits:
        if edit.touches == "criteria" and edit.accepted is None:
            file = display_path(context, root / edit.name)
            question = f"A model {edit.kind} {file}, which the code is judged by.\n{edit.diff}\nUse its edit?"
            if (reply := context.session.ask(question, ("no", "yes"))) is not None:
                model_edits.answer(root, [edit], accepted=reply.strip().lower() in ("y", "yes"))


def _finding(context: Context, root: Path, finding: Mapping[str, Any]) -> Finding:
    return Finding(
        target=finding["target"],
        severity=finding["severity"],
        message=finding["message"].replace(f"{root}/", ""),
        place=f"{_within(context, root, finding['file'])}:{finding['line']}",
    )


def _within(context: Context, root: Path, file: str) -> str:
    path = context.project / file
    return str(path.relative_to(root)) if path.is_relative_to(root) else path.name
