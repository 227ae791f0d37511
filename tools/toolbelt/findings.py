"""`orchestrate dismiss` and `orchestrate apply`, with which a user acts on test-architect's findings."""

from typing import Annotated

from toolbelt.probes import Commands, Out
from toolbelt.tool import Context, Result, tool


@tool("bash")
def dismiss(
    context: Context,
    id: Annotated[str, "the finding's id, or `all` to accept every current finding"],
    path: Annotated[str, "the file or folder that has the finding"],
    reason: Annotated[str, "why it needs no action"],
    out: Out = "tests",
    run: Commands = None,
) -> Result:
    """Accept a finding of test-architect, so that it no longer fails a run."""
    from toolbelt import probe_session
    from torchprobe import dismissals
    from torchprobe.answer.answer import count

    codebase = probe_session.open_codebase(context, path, out)
    answer = probe_session.build_answer(context, codebase, run)
    findings = answer.findings if id == "all" else probe_session.find_finding(answer, id)
    if not findings:
        return Result(f"{path} has no findings to accept.", {"accepted": []})
    file = dismissals.save(codebase.out, findings, reason, "user")
    probe_session.examine_codebase(context, codebase, run)  # so that the suite expects them to fail
    accepted = count(len(findings), "finding")
    text = f"Accepted {accepted} in {codebase.display_path(file)}. Commit it with the suite."
    return Result(text, {"accepted": [finding.id for finding in findings], "file": str(file)})


@tool("bash")
def apply(
    context: Context, id: Annotated[str, "the id of a bug with a verified fix"], out: Out = "tests"
) -> Result:
    """Apply the verified fix of a bug to your code, and update the values that its suite expects."""
    from toolbelt import probe_session
    from torchprobe.answer import markdown
    from torchprobe.model_tests import applying

    file, *tested = applying.files_of(context.project, probe_session.writable(context, out), id)
    codebase = probe_session.open_codebase(context, list(map(str, [*tested, file])), out)
    had_changed = bool(probe_session.examine_codebase(context, codebase, None).changes)
    diff = applying.apply(codebase, id)
    probe_session.examine_codebase(context, codebase, None, update=not had_changed)
    said = f"Applied to {codebase.display_path(file)}."
    view = f"{markdown.plain(said)}\n\n{markdown.block(diff, 'diff')}"
    return Result(f"{said}\n{diff}", {"file": str(file), "diff": diff}, view)
