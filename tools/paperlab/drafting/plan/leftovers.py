"""Numbers of a plan or README that look like results, and that no claim holds.

Passing over one would let a report be Complete without it. Each is drafted as a question instead.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from paperlab.claims.schema import Claim, Relation
from paperlab.drafting.plan import wording
from paperlab.drafting.plan.columns import PAPERS, columns_of, is_round
from paperlab.drafting.plan.hyperparameters import holds_settings
from paperlab.drafting.plan.in_prose import OURS, is_result
from paperlab.drafting.plan.quoting import excerpt
from paperlab.drafting.plan.results import NOT_THE_PAPERS
from paperlab.drafting.plan.scope import EXCLUDED
from paperlab.names.parsing import parse_name
from paperlab.sources.document import STRUCK_OUT, Code, Document, Table, Text, sentences
from paperlab.sources.values import VALUE, Value, numbers_in, parse_value, value_of
from paperlab.workspace import PLAN

GROUP = "Other numbers in the text"
MAX_LEFTOVERS = 10  # one is enough to keep a report from being Complete
MAX_COMPARED = 100
MAX_NAME = 70

_SAME_SIZE = 1.5  # the factor by which a number may lie outside the claims that it is like
_STRUCK = re.compile(rf"(?<!\S)\S+ {re.escape(STRUCK_OUT)}")
_IS_A_VALUE = re.compile(r"(?:\b(?:of|is|was)|:) $")

Sizes = dict[tuple[str, float], tuple[Claim, Claim]]


class _Place(NamedTuple):
    text: str
    line: int
    cell: str = ""  # its name, if it is a cell of a column of results
    is_about_results: bool = False


def leftovers(
    document: Document, claims: Sequence[Claim], relations: Sequence[Relation], is_plan: bool
) -> list[Claim]:
    """A plan is written for us, so what it sets aside stays aside. A README's sentences are no orders."""
    lines = {int(claim.source.rpartition(":")[2] or 0) for claim in claims}
    sizes = _sizes(claims)
    in_names = numbers_in(" | ".join({text for claim in claims for text in (claim.metric, *claim.of)}))
    found: list[Claim] = []
    for place in _places(document, lines, is_plan) if claims else ():
        for match in VALUE.finditer(place.text):
            value = value_of(match)
            like = _like(value, sizes)
            is_new = value.number not in in_names
            if (
                is_new
                and _looks_like_a_result(match, place, like, is_plan)
                and not _is_stated(value, [*claims, *found])
            ):
                found.append(_claim(value, place, like))
            elif _is_a_gain(match) and not _is_a_difference(value, claims, relations):
                found.append(_claim(value, place, None))
            if len(found) == MAX_LEFTOVERS:
                return found
    return found


def _looks_like_a_result(match: re.Match[str], place: _Place, like: Claim | None, is_plan: bool) -> bool:
    value = value_of(match)
    if place.cell:
        return bool(like) or value.rounding < 0.5 or value.unit == "%"
    if value.unit not in ("", "%", "dB", like and like.unit):
        return False
    phrases = wording.metric_phrases(place.text)
    if like or not is_result(match, phrases):
        return bool(like) and is_result(match, phrases)
    gaps = (
        min(abs(match.start() - one.end), abs(one.start - match.end()))
        for one in phrases
        if wording.main_metric(one.text, everyday=False)
    )
    is_named = any(gap <= len(" reaches ") for gap in gaps)
    is_given = place.is_about_results and bool(_IS_A_VALUE.search(place.text[: match.start()]))
    is_measured = not is_round(match["number"]) or (is_named and value.unit == "%")
    if is_plan:
        return is_measured and not (value.approximate or value.bound) and (is_named or is_given)
    return (
        is_named
        or (is_measured and is_given)
        or (place.is_about_results and value.unit == "%" and place.text[match.end() :] in ("", "."))
    )


def _is_a_gain(match: re.Match[str]) -> bool:
    """ "It beats the baseline by 6.4 points"."""
    value = value_of(match)
    is_in_points = value.unit == "%" or (match["unit"] or "").lower() == "points"
    return (
        match.string[: match.start()].endswith(" by ")
        and is_in_points
        and value.rounding < 0.5
        and not (value.approximate or value.bound)
    )


def _is_a_difference(value: Value, claims: Sequence[Claim], relations: Sequence[Relation]) -> bool:
    papers = [claim.paper for claim in claims[:MAX_COMPARED]]
    gaps = (
        abs(one - other) * scale
        for one, other in combinations(papers, 2)
        for scale in (1, 100, 100 / (one or 1), 100 / (other or 1))
    )
    is_stated = any(abs(relation.value or 0) == value.number for relation in relations)
    return is_stated or any(abs(gap - value.number) <= 3 * value.rounding for gap in gaps)


def _places(document: Document, lines: set[int], is_plan: bool) -> Iterator[_Place]:
    def is_set_aside(*texts: str) -> bool:
        return is_plan and any(one.search(text) for one in (EXCLUDED, OURS, NOT_THE_PAPERS) for text in texts)

    tables = [block for block in document.blocks if isinstance(block, Table)]
    of_results = [table for table in tables if any(row.line in lines for row in table.rows)]
    sections = {table.headings for table in of_results}
    for index, block in enumerate(document.blocks):
        lead = document.beside(index, -1)
        is_led = isinstance(block, Table) or lead.endswith(":")
        is_prose = isinstance(block, Text) and not block.depth and not is_plan
        if block not in of_results and (
            (holds_settings(block, lead) and not is_prose)
            or is_set_aside(*block.headings[-1:], lead * is_led)
        ):
            continue
        if isinstance(block, Table):
            yield from _in_table(block, block in of_results, is_plan)
        elif isinstance(block, Code):
            shown = enumerate(() if is_plan else block.text.splitlines(), block.line)
            for line, text in shown:
                code, _, comment = text[:1000].partition("#")
                yield _Place(text if _is_output(code) else comment, line)
        else:
            for text in (one for one in sentences(block.text) if not is_set_aside(one)):
                is_about_results = bool(PAPERS.search(text)) or (not is_plan and block.headings in sections)
                yield _Place(text, block.line, is_about_results=is_about_results)
    yield from (_Place(one.text, one.line) for one in document.other_text if not is_set_aside(one.text))


def _is_output(line: str) -> bool:
    """A result that a README shows, unlike a command or a line of the training's progress."""
    return (
        len(line) < 200
        and " --" not in line
        and parse_name(line).at is None
        and parse_name(line).metric not in ("", "loss", "time")
    )


def _in_table(table: Table, holds_results: bool, is_plan: bool) -> Iterator[_Place]:
    columns, body = columns_of(table)
    for row in body:
        texts = [_STRUCK.sub("", cell) for cell in row.cells]
        if STRUCK_OUT in row.cells[0] or (is_plan and any(map(EXCLUDED.search, texts))):
            continue
        for column, cell, text in zip(columns, row.cells, texts, strict=True):
            value = parse_value(cell)
            if column.role == "value" and holds_results and (not value or text != cell):
                yield _Place(text, row.line, cell=f"{row.cells[0]}, {column.title}")
            elif column.role == "value" and holds_results:
                yield from (
                    _Place(f"{row.cells[0]}: {one}", row.line) for one in re.findall(r"\(([\d.%]+)\)", text)
                )
            elif column.role == "value" or (column.role == "note" and not value):
                yield _Place(f"{row.cells[0]}, {column.title}: {text}", row.line)


def _sizes(claims: Sequence[Claim]) -> Sizes:
    """For each metric and number of decimals, the smallest claim and the largest."""
    ordered = sorted(claims, key=lambda claim: abs(claim.paper))
    smallest = {(claim.metric, claim.rounding): claim for claim in reversed(ordered)}
    largest = {(claim.metric, claim.rounding): claim for claim in ordered}
    return {kind: (smallest[kind], largest[kind]) for kind in largest}


def _like(value: Value, sizes: Sizes) -> Claim | None:
    """A claim that is written as this number is. People choose 0.9 or 80%, but they measure 0.87."""
    is_chosen = value.rounding >= 0.5 or (is_round(f"{value.number:g}") and abs(value.number) < 10)
    if value.approximate or value.bound or is_chosen:
        return None
    for (_, rounding), (smallest, largest) in sizes.items():
        is_near = abs(smallest.paper) / _SAME_SIZE <= abs(value.number) <= abs(largest.paper) * _SAME_SIZE
        if is_near and rounding / 11 < value.rounding < rounding * 11:
            return largest
    return None


def _is_stated(value: Value, claims: Sequence[Claim]) -> bool:
    """Prose rounds a table's numbers, changes their unit, and turns an accuracy into an error."""
    number = value.number
    forms = ((1, number), (1, 100 - number), (100, 100 * number), (0.01, number / 100))
    return any(
        abs(claim.paper - form) <= 1.001 * max(claim.rounding, scale * value.rounding) or claim.error == form
        for claim in claims
        for scale, form in forms
    )


def _claim(value: Value, place: _Place, like: Claim | None) -> Claim:
    text = " ".join(place.text.rstrip(".").split())
    part = excerpt(text, value.number, MAX_NAME)
    name = place.cell or "… " * (not text.startswith(part)) + part + " …" * (not text.endswith(part))
    metric = wording.main_metric(place.text, everyday=False)
    is_alike = like and parse_name(metric).metric in ("", parse_name(like.metric).metric)
    return Claim(
        name=name,
        metric=metric or (like.metric if like else ""),
        of=(name,),
        unit=like.unit if like and is_alike and value.unit != "%" else value.unit,
        group=GROUP,
        paper=value.number,
        error=value.error,
        rounding=value.rounding,
        source=f"{PLAN}:{place.line}",
        unread=True,
        origin="tool",
    )
