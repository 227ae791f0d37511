"""Gathers the paper's values from a plan's tables, lists and sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from paperlab.claims.schema import Claim
from paperlab.drafting.plan import wording
from paperlab.drafting.plan.cells import Cell, claims_from
from paperlab.drafting.plan.checkpoints import checkpoints
from paperlab.drafting.plan.columns import PAPERS
from paperlab.drafting.plan.hyperparameters import holds_settings, is_setting
from paperlab.drafting.plan.in_prose import further_cells, list_item_cells, sentence_cells
from paperlab.drafting.plan.sample_output import shown_cells
from paperlab.drafting.plan.scope import EXCLUDED
from paperlab.drafting.plan.surroundings import Prose, Surroundings
from paperlab.drafting.plan.tables import other_cells, table_cells
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.sources.document import Code, Document, Table, Text, sentences

_RESULTS = re.compile(
    r"(?i)\b(?:results?|targets?|claims?|expect\w*|report\w*|paper|published|authors|reference|numbers"
    r"|headline"
    r"|replicate|reproduce|goals?|table|figure|fig|metrics|success)\b"
)
_OTHER_MATTERS = re.compile(
    r"(?i)\b(?:architectures?|layouts?|data(?:sets?)?|statistics|hardware|environment|compute|budget"
    r"|timeline|schedule|files"
    r"|dependencies|requirements|run|running|usage|risks?|tolerances?|previous|earlier|sanity|tests"
    r"|changelog|progress|so far)\b|^models?$"
)
# "Ignore the GRU", as against "Ignore this table".
_LEAVES_OUT_A_PART = re.compile(
    r"(?i)(?:ignore|skip|omit|exclude|leave out) (?!(?:the )?(?:this|these|table|following|it|all|for)\b)\w"
)
NOT_THE_PAPERS = re.compile(
    r"(?i)\b(?:(?:previous|earlier) (?:\w+ )?(?:runs?|results?|attempts?|numbers|tr(?:y|ies))"
    r"|our (?:results|runs)|so far|tolerances)\b"
)
_DESCRIPTIVE = ("params", "flops", "macs")


@dataclass
class Results:
    claims: list[Claim] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_results(document: Document, code_counts_parameters: bool) -> Results:
    """A column of model sizes beside the results is claimed only where the code reports them."""
    prose = Prose(document)
    results = Results()
    for index, block in enumerate(document.blocks):
        if isinstance(block, Table) and not holds_settings(block, document.beside(index, -1)):
            claims, notes = _in_table(
                block, prose.around(index), _footnotes(document, index), code_counts_parameters
            )
            results.claims += claims
            results.notes += notes
    for index, lead, items in _lists(document):
        _add_new(results.claims, _in_list(items, prose.around(index, lead), lead, code_counts_parameters))
    for index, block in enumerate(document.blocks):
        if isinstance(block, Text) and not block.depth:
            _add_new(results.claims, _in_paragraph(block, prose, index, has_others=bool(results.claims)))
    return results


def every_table(document: Document) -> list[Claim]:
    """Each number of each table, and of each output shown as code, whatever it seems to be.

    A table's claims share a `group` that no other table has. Those that `find_results` gives are the same
    here, but for that group. Names may repeat.
    """
    prose = Prose(document)
    claims: list[Claim] = []
    titles: set[str] = set()
    for index, block in enumerate(document.blocks):
        if isinstance(block, Text):
            continue
        around = prose.around(index)
        if isinstance(block, Code):
            found = claims_from(shown_cells(block), Surroundings(around.title))
        else:
            cells, _, around = _cells_of(block, around)
            cells = [_with_footnotes(cell, _footnotes(document, index)) for cell in cells]
            found = _scoped(claims_from(cells, around), block.headings, around)
            found += claims_from(other_cells(block), Surroundings(around.title))
        title = around.title if around.title not in titles else f"{around.title} (line {block.line})".strip()
        titles.update([title] if found else [])
        claims += [claim.model_copy(update={"group": title}) for claim in found]
    return claims


def _footnotes(document: Document, index: int) -> dict[str, str]:
    """The notes under a table that leave out what carries their mark."""
    text = "\n".join(document.beside(index, offset) for offset in (1, 2, 3))
    notes = re.findall(r"(?:^|(?<=[.\s]))([†‡§*]+)([^†‡§*\n]+)", text)
    return {mark: note.strip(" :") for mark, note in notes if EXCLUDED.search(note)}


def _with_footnotes(cell: Cell, footnotes: dict[str, str]) -> Cell:
    marks = re.findall(r"[†‡§*]+", " ".join((*cell.labels, cell.metric)))
    note = next((footnotes[mark] for mark in marks if mark in footnotes), "")
    return replace(cell, out_of_scope=f"The plan says: {note}") if note else cell


def _cells_of(table: Table, around: Surroundings) -> tuple[list[Cell], list[str], Surroundings]:
    """A table's cells and notes, and its surroundings with what its corner says."""
    paired = map(wording.paired_metrics, (*around.near, *sentences(around.section)))
    cells, notes = table_cells(table, next(filter(None, paired), ""))
    corner = table.rows[0].cells[0]
    if _has_metric(corner) and not any(map(_has_metric, around.near)) and not any(c.metric for c in cells):
        around = replace(around, near=(corner, *around.near))
    if parse_name(corner).split in ("test", "validation") and not parse_name(corner).words:
        around = replace(around, near=(corner, *around.near))  # "Test set" outranks any sentence
    return cells, notes, around


def _in_table(
    table: Table, around: Surroundings, footnotes: dict[str, str], with_sizes: bool
) -> tuple[list[Claim], list[str]]:
    cells, notes, around = _cells_of(table, around)
    claims = claims_from([_with_footnotes(cell, footnotes) for cell in cells], around)
    if not _are_results(table, cells, around):
        return [], []
    claims = [
        claim
        for claim, cell in zip(claims, cells, strict=True)
        if with_sizes or cell.metric or parse_name(claim.metric).metric not in _DESCRIPTIVE
    ]
    return _scoped(claims, table.headings, around), notes


def _are_results(table: Table, cells: list[Cell], around: Surroundings) -> bool:
    if NOT_THE_PAPERS.search(around.title):
        return any(map(PAPERS.search, table.rows[0].cells))
    names = {text for cell in cells for text in (*cell.labels, cell.metric, cell.value.metric)}
    metrics = {parse_name(name).metric for name in names if not wording.is_proper_name(name)} - {""}
    metrics = metrics or {parse_name(wording.main_metric(text)).metric for text in around.near} - {""}
    if metrics - {"time", "memory", *_DESCRIPTIVE}:
        return True
    # No metric that we know, so the words around the table must say that it holds results.
    is_papers = any(map(PAPERS.search, table.rows[0].cells[1:]))
    if metrics and metrics <= set(_DESCRIPTIVE):
        return is_papers and any(cell.metric for cell in cells)
    heading = " ".join(table.headings[-1:])
    if _OTHER_MATTERS.search(heading) and not _RESULTS.search(heading):
        return False
    if is_papers or any(_RESULTS.search(text) for text in around.near):
        return True
    is_list = len(table.rows[0].cells) == 2 and (
        table.rows[0].cells[1].lower() in ("value", "detail", "details", "description", "setting", "choice")
        or sum(is_setting(row.cells[0]) for row in table.rows[1:]) > 1
    )
    if metrics:  # times or memory: an estimate of what the run will cost is a round one
        return any(not (cell.value.number.is_integer() or cell.value.approximate) for cell in cells)
    return not is_list and any(not cell.value.number.is_integer() or cell.value.unit for cell in cells)


def _scoped(claims: list[Claim], headings: tuple[str, ...], around: Surroundings) -> list[Claim]:
    """A table under "Out of scope", or whose caption says no more than that, is left out whole."""
    for text in (*headings[-1:], *around.near[:1]):
        cue = EXCLUDED.search(text)
        is_whole = cue and (
            text in headings
            or re.search(r"\(\s*$|(?i:table|these|this|following)(?: \S+){0,3} $|^$", text[: cue.start()])
        )
        if is_whole and (text in headings or not _LEAVES_OUT_A_PART.match(text)):
            return [claim.model_copy(update={"out_of_scope": f"The plan says: {text}"}) for claim in claims]
    return claims


def _lists(document: Document) -> Iterator[tuple[int, str, list[Text]]]:
    """Each list's place, the text that leads into it, and its items."""
    start, items = 0, list[Text]()
    for index, block in enumerate([*document.blocks, None]):
        is_item = isinstance(block, Text) and block.depth > 0
        if items and (not is_item or block is None or block.headings != items[0].headings):
            yield start, document.beside(start, -1), items
            items = []
        if isinstance(block, Text) and is_item:
            start = start if items else index
            items.append(block)


def _in_list(items: list[Text], around: Surroundings, lead: str, with_sizes: bool) -> list[Claim]:
    if holds_settings(items[0], lead):
        return []
    cells: list[Cell] = []
    parents: dict[int, str] = {}
    for item in items:
        parents = {depth: text for depth, text in parents.items() if depth < item.depth}
        found = list_item_cells(item.text, item.line, tuple(parents.values()))
        cells += [
            cell
            for cell in found
            if not any(map(is_setting, cell.labels[-1:])) or cell.metric or _has_metric(lead)
        ]
        if not found and len(item.text) < 60:
            parents[item.depth] = item.text.rstrip(":")
    if not any(_has_metric(text) for text in around.near):
        is_announced = any(
            re.search(r"(?i)result|target|report|expected|paper|claim", text) for text in around.near
        )
        is_measured = [
            cell.metric
            or _has_metric(cell.value.metric)
            or any(_has_metric(text) or parse_name(text).metric in _DESCRIPTIVE for text in cell.labels)
            for cell in cells
        ]
        cells = [
            cell
            for cell, measured in zip(cells, is_measured, strict=True)
            if measured or (is_announced and (cell.value.unit == "%" or not cell.value.number.is_integer()))
        ]
    heading = " ".join(items[0].headings[-1:])
    if _OTHER_MATTERS.search(heading) and not _RESULTS.search(f"{heading} {lead}"):
        return []
    claims = claims_from(cells, around)
    is_cost = [parse_name(claim.metric).metric in ("time", "memory", *_DESCRIPTIVE) for claim in claims]
    if not _RESULTS.search(heading):
        beside_results = _DESCRIPTIVE if with_sizes and not all(is_cost) else ()
        claims = [
            claim
            for claim, cost in zip(claims, is_cost, strict=True)
            if not cost or parse_name(claim.metric).metric in beside_results
        ]
    return _scoped(claims, items[0].headings, around)


def _has_metric(text: str) -> bool:
    return bool(wording.main_metric(text, everyday=False)) or parse_name(text).metric == "convergence"


def _in_paragraph(text: Text, prose: Prose, index: int, has_others: bool) -> list[Claim]:
    heading = " ".join(text.headings[-1:])
    if holds_settings(text) or (_OTHER_MATTERS.search(heading) and not _RESULTS.search(heading)):
        return []
    claims: list[Claim] = []
    cells: list[Cell] = []
    for sentence in sentences(text.text):
        is_announced = re.search(
            r"(?i)\b(?:paper|authors|report\w*|table|fig\w*|target)\b", f"{sentence} {heading}"
        )
        further = further_cells(sentence, cells[-1]) if len({cell.metric for cell in cells}) == 1 else []
        is_wanted = is_announced or claims or not has_others
        if cells := further or (sentence_cells(sentence, text.line) if is_wanted else []):
            around = prose.around(index, caption="")
            title = ": ".join(filter(None, (around.title, wording.numbered(sentence))))
            asked = (*checkpoints(sentence), *around.checkpoints)
            around = Surroundings(title, around.near, around.section, around.general, asked)
            claims += _scoped(claims_from(cells, around), text.headings, around)
    return claims


def _add_new(claims: list[Claim], found: list[Claim]) -> None:
    """Prose often repeats a number of the tables, or rounds it."""
    if not found:
        return
    stated: dict[str, list[Claim]] = {}
    for claim in claims:
        stated.setdefault(_metric_family(claim), []).append(claim)
    for claim in found:
        words = {word for label in claim.of for word in parse_name(label).words}
        repeats = (
            abs(other.paper - claim.paper) <= claim.rounding
            and (not words or not other.of or words & _words(other))
            for other in stated.get(_metric_family(claim), ())
            if other.group != claim.group or not words
        )
        if not any(repeats):
            claims.append(claim)


def _metric_family(claim: Claim) -> str:
    metric = parse_name(claim.metric).metric
    return "accuracy" if metric == "top" or metric in known.COMPLEMENTS else metric


def _words(claim: Claim) -> set[str]:
    return {word for label in claim.of for word in parse_name(label).words}
