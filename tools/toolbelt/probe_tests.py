"""Tools with which a model writes tests and reports bugs. A bug counts only if its test is seen to fail."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

from runbox.errors import InputError
from toolbelt import access
from toolbelt.probes import Changed, CodePaths, Commands, Out
from toolbelt.tool import Context, Result, tool

if TYPE_CHECKING:
    from paperlab.sources.paper.model import StoredPaper

_PAPER = "the paper: a PDF, a .tex file, a source archive or an arXiv id"


@tool("bash", offered_to="large")
def run_python(
    context: Context,
    code: Annotated[str, "a script; it imports the project as a test would, and prints what you want to see"],
    path: CodePaths = None,
    out: Out = "tests",
    run: Commands = None,
    changed: Changed = None,
) -> Result:
    """Run a scratch script in the sandbox, and see its output. Nothing of it is kept."""
    from toolbelt import probe_session
    from torchprobe.model_tests import running

    examination = probe_session.examine_codebase(
        context, probe_session.open_codebase(context, path, out, changed), run
    )
    return Result(running.run_script(examination, code))


@tool("bash", offered_to="large")
def write_tests(
    context: Context,
    file: Annotated[str, "a new name in the suite's folder, such as test_attention_by_hand.py"],
    code: Annotated[str, "the whole file, with its imports; leave it empty to withdraw the file"],
    path: CodePaths = None,
    out: Out = "tests",
    run: Commands = None,
    changed: Changed = None,
) -> Result:
    """Write a pytest file and run it, with pytest's own output. Sending it again replaces it."""
    from toolbelt import probe_session
    from torchprobe.answer import brief
    from torchprobe.answer.answer import Answer
    from torchprobe.model_tests import review, writing

    codebase = probe_session.open_codebase(context, path, out, changed)
    examination = probe_session.examine_codebase(context, codebase, run)
    ran = writing.write(examination, file, code)
    if ran is None:
        return Result(f"{file} is withdrawn, with the bugs that rested on it.")
    task = "A failure is no bug yet. If the code is wrong, call report_bug; if the test is, send it again."
    untested = brief.lines_not_run(Answer(examination, review.lines_run(examination)))
    counts = Counter(result.outcome for result in ran.results)
    heading = ", ".join(f"{number} {outcome}" for outcome, number in counts.items()) or "No test was found"
    text = "\n".join([f"{heading}.", ran.output, *[task] * bool(ran.failures), *untested])
    return Result(
        text, {result.node: result.outcome for result in ran.results}, exit_code=int(bool(ran.failures))
    )


@tool("bash", offered_to="large")
def report_bug(
    context: Context,
    test: Annotated[str, "the test that fails, as file::name; it may be one of the generated suite"],
    file: Annotated[str, "the file that is wrong"],
    line: Annotated[int, "the line that is wrong"],
    why: Annotated[str, "what the code should do and how you know, and what it does instead"],
    edits: Annotated[
        list[dict[str, str]] | None,
        "the fix, tried on a copy of `file`: each has `old` (exact text, unique or at `line`) and `new`",
    ] = None,
    quote: Annotated[str, "if a paper is the ground: its sentence, word for word"] = "",
    path: CodePaths = None,
    out: Out = "tests",
    run: Commands = None,
    changed: Changed = None,
    paper: Annotated[str | None, _PAPER] = None,
) -> Result:
    """Report a bug that a failing test shows, and have its fix verified. Sending it again replaces it."""
    from toolbelt import probe_session
    from torchprobe.answer import brief
    from torchprobe.answer.answer import limited
    from torchprobe.model_tests import bugs
    from torchprobe.model_tests.records import Edit

    if any(not {"old", "new"} <= edit.keys() <= {"old", "new", "file"} for edit in edits or ()):
        raise InputError("Each edit has `old` and `new`, and nothing else.")
    if any(context.path(edit.get("file", file)) != context.path(file) for edit in edits or ()):
        raise InputError(f"A fix edits only the file that is wrong, {file}.")
    why = f"{why} {_quoted(_edition(context, paper), quote)}" if quote and paper else why
    codebase = probe_session.open_codebase(context, path, out, changed)
    examination = probe_session.examine_codebase(context, codebase, run)
    fix = [Edit(old=edit["old"], new=edit["new"]) for edit in edits or ()]
    finding, fault = bugs.report(examination, test, context.path(file), line, why, fix)
    outcome_of_fix = (
        f"The fix is verified: on a copy the test passes, and no other breaks.\n{finding.diff}"
        if finding.diff
        else f"The fix is NOT verified: {fault}. Send it again with other edits."
        if fault
        else "It has no fix. Send it again with `edits` if you have one."
    )
    answer = probe_session.build_answer(context, codebase, run)
    kept = next((one for one in answer.findings if finding.tests[0] in one.tests), finding)
    unsettled = [one for one in answer.findings if not one.diff and one.id not in examination.dismissals]
    others = [brief.finding_line(answer, one) for one in unsettled if one is not kept]
    standing = {one.id for one in (*answer.findings, *answer.accepted)}
    cured = [one.id for one in examination.findings if one.id not in standing]
    lines = [f"Bug {kept.id} stands at {answer.where(kept.place)}. {outcome_of_fix}"]
    lines += [f"The fixes also cure, and so replace, the findings {', '.join(cured)}."] * bool(cured)
    lines += ["Still open:", *limited(others)] if others else ["Nothing else fails, or is without a fix."]
    return Result("\n".join(lines), {"id": kept.id, "fix_verified": bool(finding.diff)})


@tool("bash", offered_to="large")
def dismiss_finding(
    context: Context,
    id: Annotated[str, "the finding's id"],
    reason: Annotated[str, "why the code is right, or why no real caller meets this"],
    path: CodePaths = None,
    out: Out = "tests",
    run: Commands = None,
    changed: Changed = None,
) -> Result:
    """Call a finding a false alarm. It becomes a warning with your reason; your own bug is withdrawn."""
    from toolbelt import probe_session
    from torchprobe import dismissals
    from torchprobe.model_tests import bugs

    codebase = probe_session.open_codebase(context, path, out, changed)
    findings = probe_session.find_finding(probe_session.build_answer(context, codebase, run), id)
    if bugs.withdraw(codebase.out, findings[0].tests):
        return Result("Your report is withdrawn. Correct or remove its test too, with write_tests.")
    dismissals.save(codebase.out, findings, reason, "model")
    return Result(f"{findings[0].id} is no bug now. The user sees your reason beside it.")


@tool("bash", offered_to="large")
def look_up_paper(
    context: Context,
    paper: Annotated[str, _PAPER],
    page: Annotated[int | None, "the page to show; leave out for the list of tables and figures"] = None,
    search: Annotated[str, "or a word: the sentences that hold it, with their pages"] = "",
) -> Result:
    """Read the paper that the code implements, as text and as a picture, for its equations and settings."""
    from toolbelt.paper_pages import shown_page

    return shown_page(context, _edition(context, paper), page, search)


def _edition(context: Context, paper: str) -> "StoredPaper":
    from paperlab.sources.paper import library
    from toolbelt import paper_choice

    # What was read is kept with the user, so that the project gains no folder.
    root = access.project_state(context.project)
    if paper and (
        edition := library.open_paper(root, paper_choice.resolved(context, root, paper), context.job)
    ):
        return edition
    raise InputError("No paper was given. The user gives one with --paper.")


def _quoted(edition: "StoredPaper", quote: str) -> str:
    from paperlab.declaring.anchoring import quotation

    if (place := quotation(edition, quote)) is None:
        raise InputError(
            f"That sentence does not stand in {edition.name}. Copy it as look_up_paper shows it."
        )
    return f"“{place.quote}” ({f'{edition.name}, page {place.page}' if place.page else place.source})"
