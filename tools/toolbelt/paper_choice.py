"""Chooses the paper of a replication: the one named with `--paper`, or one that the user picks."""

from pathlib import Path

from paperlab.sources.paper import arxiv, library
from paperlab.sources.paper.discovery import papers_found
from paperlab.sources.texts import Texts
from paperlab.workspace import CLAIMS, PLAN
from runbox.errors import InputError
from toolbelt import paper_session
from toolbelt.tool import Context


def take_paper(context: Context, root: Path, given: str | None, may_ask: bool) -> bool:
    """Reads the paper and records the choice, so that later jobs need no flag. True if the choice changed."""
    given = resolved(context, root, given) if given else _asked(context, root) if may_ask else None
    if given is None:
        return False
    with paper_session.locked(context, root):
        before = library.chosen_name(root)
        changed = [edit.name for edit in paper_session.review(root).edits]
        if not library.is_edited(root, changed, given):
            library.open_paper(root, given, context.job)
        elif not (read := library.as_last_read(root)) or root / read.name != root / given:
            raise InputError(f"A model has changed {given}, or a file that it takes in. Undo that first.")
        return library.chosen_name(root) != before


def resolved(context: Context, root: Path, given: str) -> str:
    """The paper's address or absolute path. A relative one starts at the project, or else the workspace."""
    if given == library.NO_PAPER or library.is_address(given):
        paper = arxiv.identifier(given)
    elif (root / given).exists() and not (context.project / given).exists():
        return str(context.path(root / given))
    elif (context.project / given).exists() or not (paper := arxiv.identifier(given)):
        return str(context.path(given))
    is_typed = context.model is None or given == context.session.inputs.get("paper")
    if paper and not is_typed and not context.session.confirm(f"Download arXiv:{paper}?"):
        raise InputError("Nobody agreed to download that paper. Ask the user to give it as --paper.")
    return given


def _asked(context: Context, root: Path) -> str | None:
    """Asks which paper to use, but only before the first draft and if there is no plan."""
    texts = Texts(root)
    if texts.main == PLAN or library.is_chosen(root) or (root / CLAIMS).exists():
        return None
    found = papers_found(texts)
    if not found or not context.session.has_screen:
        return None
    answer = context.session.ask("Which paper's tables shall be compared?", (*found, library.NO_PAPER))
    return answer.strip() if answer and answer.strip() in (*found, library.NO_PAPER) else None
