"""Tools with which a model reads a paper for a replication. Whatever it declares is checked first."""

from typing import Annotated, Any, Literal

from runbox.errors import InputError
from toolbelt.access import display_path
from toolbelt.papers import Workspace
from toolbelt.tool import Context, Result, tool

MAX_OUTPUTS_LISTED = 120

_CLAIMS = (
    "All the claims; one that you leave out is dropped, and its `name` alone keeps it as it is. "
    "The user's request may be quoted too. "
    "Each has `name`, `paper` (the number as printed) "
    "and `quote` (the source's words that hold it; a table's row will do), and may have `source` (its "
    "file, or a picture's path), `metric`, `unit`, `error`, `group` (its table), `of` (row and column "
    "labels), `out_of_scope` (why) and `output`. An output has `file` and `key` as list_outputs gives "
    "them, `command` (its number), `scale` (100 for a fraction in percent), and for a series one of "
    "`pick` (last, best, min, max, first, mean), `last` (the mean of so many last values) or `by` (the "
    "key of the validation series that picks the step). With `*` in the key and `pooled`, it is their "
    "mean. A cell of the paper needs no quote: give its `page`, and in `of` the labels of its row and "
    "column as they are printed."
)
_EDITS = "Each has `file`, `old` (text that is replaced wherever it stands in the file), `new` and `why`."


@tool("bash", subject="workspace", offered_to="large")
def set_claims(
    context: Context,
    workspace: Workspace,
    claims: Annotated[list[dict[str, Any]] | None, _CLAIMS] = None,
    commands: Annotated[
        list[str] | None,
        "All the commands, in order: lines of shell from the root, with {seed} for the seed.",
    ] = None,
) -> Result:
    """Replace the drafted claims, commands or both with your reading. To check an output, it runs them."""
    from paperlab import summary
    from paperlab.declaring import submission
    from toolbelt import paper_session

    if claims is None and commands is None:
        raise InputError("Give `claims`, `commands` or both.")
    with paper_session.open_replication(context, paper_session.locate(context, workspace)) as replication:
        if commands is not None:
            paper_session.require_allowed(context, commands)
            submission.set_commands(replication, commands)
        refused = (
            submission.set_claims(replication, claims, context.session.task) if claims is not None else {}
        )
        lines = [f'Refused "{name}": {why}' for name, why in refused.items()]
        if claims is not None:
            lines.insert(0, f"Kept {len(claims) - len(refused)} of {len(claims)} claims.")
        if commands is not None:
            lines += [f"Command {number}: {line}" for number, line in enumerate(replication.commands(), 1)]
        if any("output" in claim for claim in claims or ()) and replication.has_run():
            lines.append(summary.of_claims(replication.assess(replication.run(with_checks=False)[0])))
        else:
            lines += [f"Problem: {problem}" for problem in replication.problems()]
    data = {"refused": [{"name": name, "reason": why} for name, why in refused.items()]}
    return Result("\n".join(lines), data, exit_code=int(bool(refused)))


@tool("bash", subject="workspace", offered_to="large")
def list_outputs(
    context: Context,
    workspace: Workspace,
    search: Annotated[str, "Only the outputs whose key, file or command has all these words."] = "",
) -> Result:
    """List every number that the runs printed or wrote, with its file and key, and the path of each log."""
    from paperlab.evidence import outputs_of
    from paperlab.listing import listing
    from toolbelt import paper_session

    root = paper_session.locate(context, workspace)
    with paper_session.open_replication(context, root) as replication:
        runs = replication.run(with_checks=False)[0]
        return Result(
            listing(
                runs, outputs_of(root, runs.seeds), display_path(context, root), search, MAX_OUTPUTS_LISTED
            )
        )


@tool("bash", subject="workspace", offered_to="large")
def set_environment(
    context: Context,
    workspace: Workspace,
    patches: Annotated[list[dict[str, str]] | None, f"All your repairs of the runs' copy. {_EDITS}"] = None,
    packages: Annotated[list[str] | None, "All that you add or pin anew, as in requirements.txt."] = None,
    stack: Annotated[
        Literal["today", "dated"] | None,
        "`dated` takes the packages of the repository's date, if the user agrees.",
    ] = None,
    tests: Annotated[
        bool | None, "False runs and writes no tests: if they cannot run here, or the user says so."
    ] = None,
) -> Result:
    """Get the code running, with the user's files unchanged. The report lists each change as a deviation."""
    from paperlab.declaring import environment
    from toolbelt import paper_session

    with paper_session.open_replication(context, paper_session.locate(context, workspace)) as replication:
        if stack == "dated":
            paper_session.use_dated_stack(context, replication)
        environment.declare(replication, patches, packages, stack == "today", tests)
    return Result("Kept. Call run_replication.")
