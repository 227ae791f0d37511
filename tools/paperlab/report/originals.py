"""The paper's own tables and figures, cropped, with the compared cells marked."""

import io
from collections.abc import Sequence
from pathlib import Path

from paperlab.evidence import Evidence
from paperlab.judging.classes import Class, Verdict
from paperlab.sources.paper import library
from paperlab.sources.paper.anchors import Anchor, Finder
from paperlab.sources.paper.model import Box, PaperFigure, PaperTable, StoredPaper, around
from runbox.job import Job

MAX_PAGES = 30
MAX_FIGURES = 40
MARGIN = 6  # points

_COLOURS = {Class.MATCH: "#1a7f37", Class.ACCEPTABLE: "#1a7f37", Class.INVESTIGATE: "#cf222e"}
_OTHER_COLOUR = "#bf8700"


def draw_originals(evidence: Evidence, job: Job) -> None:
    """Has the sandbox draw what a report will show of any PDF: the paper's, and the figures of the runs."""
    figures = evidence.pairing.figures[:MAX_FIGURES]
    if edition := evidence.plan.paper:
        pages = dict.fromkeys(claim.page for claim in evidence.claims.claims if claim.page)
        cropped = [found for figure in figures if (found := figure_at(evidence, figure.reference))]
        library.draw(edition, list(pages)[:MAX_PAGES], cropped, job)
    files = [item.source for figure in figures if (item := evidence.files.items.get(figure.reference))]
    for record in (*evidence.runs.seeds[:1], *filter(None, [evidence.runs.reference])):
        names = [name for step in record.steps for name in step.files if name.lower().endswith(".pdf")]
        files += [evidence.root / kept for name in names[:MAX_FIGURES] if (kept := record.output(name))]
    for file in files:
        if file.suffix.lower() == ".pdf" and file.is_file():
            library.draw_first_page(evidence.root, file, job)


def figure_at(evidence: Evidence, reference: str) -> PaperFigure | None:
    """The paper's figure whose crop has this path."""
    edition = evidence.plan.paper
    figures = reversed(edition.paper.figures) if edition else ()
    return next(
        (
            one
            for one in figures
            if edition and one.box and edition.figure_picture(one) == evidence.root / reference
        ),
        None,
    )


def marked_table(edition: StoredPaper, verdicts: Sequence[Verdict]) -> tuple[bytes, str] | None:
    """A PNG and its caption, for the claims of one table."""
    finder = Finder(edition)
    found = [
        (anchor, verdict)
        for verdict in verdicts
        if (claim := verdict.claim).page and not claim.approximate
        if (anchor := finder.anchor(claim.paper, [*claim.of, claim.metric], claim.page))
    ]
    page = next((verdict.claim.page for verdict in verdicts if verdict.claim.page), None)
    tables = _tables(edition, [anchor for anchor, _ in found], verdicts, page)
    boxes = [table.box for table in tables if table.box]
    if page is None or not boxes or not edition.page_picture(page).is_file():
        return None
    marks = [
        (anchor.box, _COLOURS.get(verdict.grade, _OTHER_COLOUR))
        for anchor, verdict in found
        if anchor.box and anchor.page == page and verdict.ours is not None
    ]
    caption = f"{', '.join(dict.fromkeys(table.label for table in tables))}, page {page} of {edition.name}."
    if marks:
        caption += " Compared cells are framed: green if they agree, red to investigate, else amber."
    elif any(table.is_picture for table in tables):
        caption += " It is only a picture, so the numbers read from it are unchecked."
    width = edition.paper.pages[page - 1].box.width
    return _cropped(edition.page_picture(page), width, around(boxes).grown(MARGIN), marks), caption


def _tables(
    edition: StoredPaper, anchors: Sequence[Anchor], verdicts: Sequence[Verdict], page: int | None
) -> list[PaperTable]:
    anchored = [anchor.table for anchor in anchors if anchor.table and anchor.page == page]
    is_unchecked = any(verdict.claim.unchecked for verdict in verdicts)
    return anchored or [
        one for one in edition.paper.tables if one.is_picture and one.page == page and is_unchecked
    ]


def _cropped(picture: Path, page_width: float, box: Box, marks: Sequence[tuple[Box, str]]) -> bytes:
    from PIL import Image, ImageDraw

    with Image.open(picture, formats=("PNG",)) as opened:
        page = opened.convert("RGB")
    scale, pen = page.width / page_width, ImageDraw.Draw(page, "RGBA")
    for cell, colour in marks:
        pen.rectangle([edge * scale for edge in cell.grown(1)], fill=f"{colour}22", outline=colour, width=2)
    left, top, right, bottom = (max(0, round(edge * scale)) for edge in box)
    saved = io.BytesIO()
    page.crop((left, top, min(right, page.width), min(bottom, page.height))).save(saved, "PNG")
    return saved.getvalue()
