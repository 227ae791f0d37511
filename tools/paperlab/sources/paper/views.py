"""The paper as text for a model: its contents, a page with its layout, or the sentences that hold a word."""

from paperlab.sources.document import sentences
from paperlab.sources.paper.anchors import row_text
from paperlab.sources.paper.model import PaperFigure, PaperTable, StoredPaper
from paperlab.sources.paper.phrases import lines_of
from runbox.errors import InputError

MAX_SENTENCES = 40
PART = 12_000  # characters of LaTeX that stand in for a page
POINTS_PER_LETTER = 4


def contents(edition: StoredPaper) -> str:
    paper = edition.paper
    count = len(paper.pages) or len(_parts(edition))
    size = f"{count} pages" if paper.pages else f"no PDF, so its text comes as {count} pages of our making"
    listed: list[PaperTable | PaperFigure] = [*paper.tables, *paper.figures]
    lines = (
        f"- {one.label}{f', page {one.page}' if one.page else ''}: {one.caption[:160]}" for one in listed
    )
    return "\n".join([f"{edition.name} ({size}): {paper.title}", *dict.fromkeys(lines)])


def page_text(edition: StoredPaper, number: int) -> str:
    """Its prose in the order of reading, and then each table with its cells where they stand."""
    paper = edition.paper
    count = len(paper.pages) or len(_parts(edition))
    if not 1 <= number <= count:
        raise InputError(f"{edition.name} has pages 1 to {count}.")
    if not paper.pages:
        return _parts(edition)[number - 1]
    page = paper.pages[number - 1]
    boxes = dict.fromkeys(table.box for table in paper.tables if table.page == number and table.box)
    blocks = [text for one in _prose(edition, number) if (text := one.strip())]
    for box in boxes:
        lines = []
        for line in lines_of(phrase for phrase in page.phrases if box.holds(phrase.box)):
            text = ""
            for phrase in line:
                text = (
                    f"{text}  ".ljust(round((phrase.box.left - box.left) / POINTS_PER_LETTER)) + phrase.text
                )
            lines.append(text)
        blocks.append("\n".join(lines))
    return "\n\n".join([f"Page {number} of {count} of {edition.name}", *blocks])


def sentences_with(edition: StoredPaper, word: str) -> str:
    found = [
        f"- {f'page {one.page}' if one.page else edition.place(one.file, one.line)}: {sentence}"
        for one in edition.paper.paragraphs
        for sentence in sentences(one.text)
        if word.casefold() in sentence.casefold()
    ]
    more = [f"({len(found) - MAX_SENTENCES} more)"] if len(found) > MAX_SENTENCES else []
    return "\n".join([*found[:MAX_SENTENCES], *more]) or f"No sentence of {edition.name} holds {word!r}."


def _prose(edition: StoredPaper, number: int) -> list[str]:
    paper = edition.paper
    boxes = [table.box for table in paper.tables if table.page == number and table.box]
    own = [one.text for one in paper.paragraphs if one.page == number]
    captions = [f"{one.label}: {one.caption}" for one in paper.figures if one.page == number]
    loose = (
        one.text for one in paper.pages[number - 1].phrases if not any(box.holds(one.box) for box in boxes)
    )
    return [*own, *captions] if own else [" ".join(loose)]  # the paragraphs of LaTeX have no page


def _parts(edition: StoredPaper) -> list[str]:
    """The tables come first."""
    tables = [
        "\n".join(
            [
                f"{table.label}: {table.caption}",
                " | ".join(" / ".join(headings) for headings in table.headings),
                *(f"{row.band} | {row_text(row)}".removeprefix(" | ") for row in table.rows),
            ]
        )
        for table in edition.paper.tables
    ]
    parts = [""]
    for block in (*tables, *(one.text for one in edition.paper.paragraphs)):
        if parts[-1] and len(parts[-1]) + len(block) > PART:
            parts.append("")
        parts[-1] += f"{block}\n\n"
    return parts
