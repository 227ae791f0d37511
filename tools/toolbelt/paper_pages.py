"""Tools that show a model the paper itself, and take the settings that it finds there."""

from typing import TYPE_CHECKING, Annotated

from runbox.errors import InputError
from toolbelt.papers import Workspace
from toolbelt.tool import Context, Result, tool

if TYPE_CHECKING:
    from paperlab.sources.paper.model import StoredPaper


@tool("edit", subject="workspace", offered_to="large")
def read_paper(
    context: Context,
    workspace: Workspace,
    page: Annotated[int | None, "Leave out for the list of tables and figures, with their pages."] = None,
    search: Annotated[str, "Or a word: the sentences that hold it, with their pages."] = "",
) -> Result:
    """Show a page of the paper as text and as a picture, to read its tables and what it says of them."""
    return shown_page(context, _edition(context, workspace), page, search)


def shown_page(context: Context, edition: "StoredPaper", page: int | None, search: str) -> Result:
    from paperlab.sources.paper import library, views

    if search:
        return Result(views.sentences_with(edition, search))
    if page is None:
        return Result(views.contents(edition))
    text = views.page_text(edition, page)
    library.draw(edition, [page], [], context.job)
    return Result(text, images=(edition.page_picture(page),) if edition.paper.pages else ())


@tool("edit", subject="workspace", offered_to="large")
def quote_settings(
    context: Context,
    workspace: Workspace,
    settings: Annotated[
        list[dict[str, str]],
        "Each has a `name` (Learning rate), the `value` as printed, and a `quote` that holds it.",
    ],
) -> Result:
    """List hyperparameters that the paper states in prose. The report sets them beside those of the runs."""
    from paperlab.declaring.anchoring import checked_setting
    from paperlab.sources.paper.settings import keep_settings

    edition = _edition(context, workspace)
    kept, refused = [], []
    for setting in settings:
        try:
            if not setting.get("name") or setting.keys() != {"name", "value", "quote"}:
                raise InputError("It needs a `name`, a `value` and a `quote`, and nothing else.")
            kept.append(checked_setting(edition, **setting))
        except InputError as error:
            refused.append(f"Refused {setting.get('name', '')!r}: {error}")
    keep_settings(edition, kept)
    return Result("\n".join([f"Kept {len(kept)} of {len(settings)}.", *refused]))


def _edition(context: Context, workspace: str) -> "StoredPaper":
    from paperlab.sources.paper.library import as_last_read
    from toolbelt import paper_session

    root = paper_session.locate(context, workspace)
    with paper_session.locked(context, root):
        if edition := as_last_read(root):
            return edition
    raise InputError("This job has no paper, so go on without this tool. The user gives one with --paper.")
