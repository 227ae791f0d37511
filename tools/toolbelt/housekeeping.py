"""Frees the space that old runs take. It is a command for the user, and is not offered to agents."""

from typing import Annotated

from toolbelt.tool import Context, Result, tool


@tool("edit", subject="workspace")
def prune_runs(
    context: Context,
    workspace: Annotated[str, "a folder, or a name under ./workspace/"],
    dry_run: Annotated[bool, "only say what would be removed"] = False,
) -> Result:
    """Remove the recorded runs that a workspace's report does not need."""
    from paperlab.pruning import in_units, prune
    from paperlab.wording import count
    from toolbelt import paper_session

    root = paper_session.locate(context, workspace)
    with paper_session.locked(context, root):
        pruned = prune(root, dry_run)
    text = (
        f"{'Would remove' if dry_run else 'Removed'} {count(len(pruned.runs), 'record')} "
        f"({in_units(pruned.freed)}), leaving {in_units(pruned.left)}."
    )
    data = {"removed": list(pruned.runs), "freed_bytes": pruned.freed, "left_bytes": pruned.left}
    return Result(text, data, view=text)
