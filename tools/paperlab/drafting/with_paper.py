"""Adds the paper to what the plan or the README says, and notes where they part."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from paperlab.claims.schema import Claim, Figure
from paperlab.drafting.paper import claims_of, holds_results, said_of, settings_of, title_of
from paperlab.drafting.plan.cells import with_unique_names
from paperlab.drafting.plan.quoting import with_checkpoint_notes
from paperlab.drafting.plan.script_values import claims_from_script
from paperlab.drafting.plan.wording import metric_phrases, numbered
from paperlab.names.parsing import counts_training, parse_name
from paperlab.sources.document import Document, Text
from paperlab.sources.paper.anchors import Anchor, Finder
from paperlab.sources.paper.discovery import papers_found
from paperlab.sources.paper.library import is_chosen
from paperlab.sources.paper.model import PaperFigure, PaperTable, StoredPaper
from paperlab.sources.paper.settings import quoted_settings
from paperlab.sources.plan import Plan
from paperlab.sources.script import Drawing, Mark, Panel, Picture
from paperlab.sources.texts import Texts
from paperlab.sources.values import numbers_in
from paperlab.wording import listed
from paperlab.workspace import PLAN

MAX_CLAIMS = 10_000


def with_paper(plan: Plan, edition: StoredPaper, root: Path) -> Plan:
    """The paper's tables are the claims. If the user's plan states its own, they are checked instead."""
    paper, finder = edition.paper, Finder(edition)
    results = [table for table in paper.tables if holds_results(table)]
    others = [table for table in paper.tables if table not in results]
    is_planned = plan.file == PLAN and bool(plan.claims)
    printed = set(_numbers(edition)) if is_planned else None
    checked = [_checked(claim, edition, finder, printed) for claim in plan.claims]
    notes = [*paper.notes, *(note for _, note in checked if note)]
    if is_planned:
        claims = [claim for claim, _ in checked]
    else:
        claims = [claim for table in results for claim in _in_table(edition, table)][:MAX_CLAIMS]
        claims = with_unique_names([*claims, *_in_figures(edition, claims)]) or list(plan.claims)
        notes += _left_out(edition, others)
    settings = [one for table in others for one in settings_of(edition, table)]
    return replace(
        plan,
        title=paper.title if paper.title and plan.file != PLAN else plan.title,
        paper=edition,
        claims=tuple(claims),
        figures=_figures(plan, edition, root, claims),
        hyperparameters=(*plan.hyperparameters, *settings, *quoted_settings(edition)),
        notes=(*plan.notes, *notes),
    )


def with_hint_of_papers(plan: Plan, texts: Texts) -> Plan:
    """Where no paper was given, names those that the repository holds or links."""
    found = [] if plan.file == PLAN or is_chosen(texts.root) else papers_found(texts)
    flags = " or ".join(f"`--paper {shlex.quote(paper)}`" for paper in found)
    return (
        replace(plan, notes=(*plan.notes, f"To compare with the paper's own tables, add {flags}."))
        if found
        else plan
    )


def _in_table(edition: StoredPaper, table: PaperTable) -> list[Claim]:
    said = Document(blocks=[Text(text, 0) for text in said_of(edition.paper, table)])
    return with_checkpoint_notes(claims_of(edition, table), said)


def _named(table: PaperTable) -> str:
    return table.label + (f" (page {table.page})" if table.page else "")


def _left_out(edition: StoredPaper, tables: Sequence[PaperTable]) -> Iterator[str]:
    kinds = {
        "Taken for settings or data, and not for results": [one for one in tables if one.rows],
        "Only a picture, so that numbers typed from it are unchecked": [
            one for one in tables if one.is_picture
        ],
        "Not rebuilt as rows and columns, but a model can read it": [
            one for one in tables if not one.rows and not one.is_picture
        ],
    }
    for what, own in kinds.items():
        if own:
            yield f"{what}: {listed(list(dict.fromkeys(map(_named, own))), 12)} of {edition.name}."


def _checked(
    claim: Claim, edition: StoredPaper, finder: Finder, printed: set[float] | None
) -> tuple[Claim, str]:
    """The claim with its page, and a note if the paper gives another number, or none of `printed` is it."""
    labels = [*claim.of, *([claim.metric] if finder.knows(claim.metric) else [])]
    cells = finder.named(labels) if claim.of and not claim.approximate else []
    cells = [cell for cell in cells if _is_of_same_metric(claim, cell)]
    same = next((cell for cell in cells if _agrees(claim, cell.value.number, cell.value.rounding)), None)
    stated = f"{claim.source} gives {claim.paper:g} for “{claim.name}”"
    if len(cells) == 1 and cells[0].table and not same:
        where = f"{_named(cells[0].table)} of {edition.name}"
        return claim, f"{stated}, but {where} gives {cells[0].text}."
    if same := same or finder.anchor(claim.paper, labels):
        return claim.model_copy(update={"page": same.page}), ""
    if printed is None or claim.approximate or any(_agrees(claim, number, 0) for number in printed):
        return claim, ""
    return claim.model_copy(update={"unchecked": True}), f"{stated}, which no text of {edition.name} holds."


def _is_of_same_metric(claim: Claim, cell: Anchor) -> bool:
    """A README's time for a method is no rival of the paper's accuracy for it."""
    texts = (
        [cell.table.caption, cell.quote, *(text for own in cell.table.headings for text in own)]
        if cell.table
        else []
    )
    stated = {parse_name(phrase.text).metric for text in texts for phrase in metric_phrases(text)}
    return not stated or parse_name(claim.metric).metric in ("", *stated)


def _agrees(claim: Claim, number: float, rounding: float) -> bool:
    """One may be the other rounded, or a fraction where the other is in percent."""
    return any(
        abs(claim.paper - number * scale) <= max(claim.rounding, rounding * scale) * 1.001
        for scale in (1, 100, 0.01)
    )


def _numbers(edition: StoredPaper) -> Iterator[float]:
    paper = edition.paper
    for page in paper.pages:
        yield from numbers_in(" | ".join(phrase.text for phrase in page.phrases))
    for table in paper.tables:
        yield from numbers_in(" | ".join(entry.text for row in table.rows for entry in row.entries))
    yield from numbers_in(" ".join(paragraph.text for paragraph in paper.paragraphs))


def _in_figures(edition: StoredPaper, stated: Sequence[Claim]) -> Iterator[Claim]:
    """Where each training curve starts, ends and settles, unless a table gives that metric."""
    for figure in edition.paper.figures:
        group = title_of(figure.label, figure.caption)
        for plot in figure.plots:
            if not counts_training(plot.x.label):
                continue
            for line in (line for line in plot.lines if line.label or len(plot.lines) == 1):
                texts = {"title": group, "xlabel": plot.x.label, "ylabel": plot.y.label}
                panel = Panel(texts, marks=[Mark(line.label, list(line.x), list(line.y), 0, False)])
                for claim in claims_from_script(Drawing([Picture("", [panel])]), stated):
                    if line.is_cut and claim.pick != "last":
                        continue
                    title = plot.title if len(figure.plots) > 1 else ""
                    fields = {
                        "name": ", ".join(filter(None, (title, claim.name))),
                        "of": tuple(filter(None, (title, *claim.of))),
                        "group": group,
                        "source": edition.name,
                        "page": figure.page,
                        "quote": f"the line “{line.label}” of {figure.label}" if line.label else figure.label,
                    }
                    yield claim.model_copy(update=fields)


def _figures(plan: Plan, edition: StoredPaper, root: Path, claims: Sequence[Claim]) -> tuple[Figure, ...]:
    """The user's own reference image of a figure comes before our crop of it."""

    def drafted(figure: PaperFigure) -> Figure:
        return Figure(
            name=title_of(figure.label, figure.caption),
            reference=str(edition.figure_picture(figure).relative_to(root)),
            claims=tuple(claim.name for claim in claims if numbered(claim.group) == figure.label),
            origin="tool",
        )

    taken = {numbered(figure.name) for figure in plan.figures}
    cropped = {one.label: drafted(one) for one in edition.paper.figures if one.box and one.label not in taken}
    return (*plan.figures, *cropped.values())
