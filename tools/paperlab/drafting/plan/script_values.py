"""Claims for the values that stand only in the reference script."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from paperlab.claims.schema import Claim
from paperlab.drafting.plan.cells import Cell, claims_from
from paperlab.drafting.plan.surroundings import Surroundings
from paperlab.drafting.plan.wording import in_mid_sentence, main_metric, numbered
from paperlab.measuring.picks import convergence_step
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.sources.script import Drawing, Mark, Panel
from paperlab.sources.values import Value, parse_value
from paperlab.workspace import REFERENCE_SCRIPT

MIN_POINTS_TO_CONVERGE = 5
MAX_POINTS_CLAIMED = 12  # of a line that is no training curve

_GUIDE = re.compile(r"(?i)chance|random guess|ideal|optim(?:al|um)\b|bound|threshold|perfect")


def claims_from_script(drawing: Drawing, stated: Sequence[Claim]) -> list[Claim]:
    """Where the plan gives numbers for the same thing, those are the claims."""
    values = {round(claim.paper * scale, 9) for claim in stated for scale in (1, 100, 0.01)}
    subjects = {(parse_name(claim.metric).metric, parse_name(claim.metric).split) for claim in stated}
    claims = []
    for picture in drawing.pictures:
        for panel in picture.panels:
            stem = PurePosixPath(picture.file).stem
            title = panel.texts.get("title") or stem.replace("_", " ")
            number = "" if numbered(title) else numbered(stem)
            around = Surroundings(
                ": ".join(filter(None, (number, title))), (panel.texts.get("ylabel", ""), title)
            )
            for mark in panel.marks:
                cells = [] if _GUIDE.search(mark.label) else list(_cells(mark, panel, title))
                found = [_located(claim, mark) for claim in claims_from(cells, around)]
                is_drawn_table = any(
                    round(cell.value.number, 9) in values for cell in cells[-2:] if cell.value.number
                )
                is_covered = any(_is_covered(claim, subjects) for claim in found) and _is_curve(mark, panel)
                claims += [] if is_drawn_table or is_covered else found + _convergence(found, mark, panel)
    return claims


def _is_covered(claim: Claim, subjects: set[tuple[str, str]]) -> bool:
    name = parse_name(" ".join((*claim.of, claim.metric)))
    return any(
        metric == name.metric and (not split or name.split in ("", split)) for metric, split in subjects
    )


def _is_curve(mark: Mark, panel: Panel) -> bool:
    words = re.findall(r"[a-z]+", panel.texts.get("xlabel", "epoch").lower())
    is_time = any(word in (*known.AXES, "t", "time") for word in words)
    return not mark.is_bars and is_time and not isinstance(mark.x[0], str)


def _cells(mark: Mark, panel: Panel, title: str) -> Iterator[Cell]:
    y_label = panel.texts.get("ylabel", "")
    label = re.sub(r"(?i)\s*\(?\b(?:paper|reference|approx\w*|digiti[sz]ed)\b\)?", "", mark.label).strip(
        " ,:"
    )
    metric = (
        y_label if y_label and (parse_name(y_label).metric or not main_metric(title)) else main_metric(title)
    )
    if parse_name(label).metric and parse_name(label).metric == (
        parse_name(metric).metric or parse_name(label).metric
    ):
        metric, label = label, ""
    if not metric:
        return
    unit = parse_name(y_label).unit
    if _is_curve(mark, panel):
        metric = in_mid_sentence(metric)
        for end, number in (("initial", mark.y[0]), ("final", mark.y[-1])):
            if number:
                yield Cell(_read_off(number), (label,), mark.line, f"{end} {metric}", unit)
    elif len(mark.y) <= MAX_POINTS_CLAIMED:
        ticks = panel.ticks if len(panel.ticks) == len(mark.y) else mark.x
        for tick, number in zip(ticks, mark.y, strict=True):
            place = (
                tick
                if isinstance(tick, str)
                else f"{panel.texts.get('xlabel', '')} {tick:g}"
                if tick is not None
                else ""
            )
            yield Cell(_read_off(number), (label, place), mark.line, metric, unit)


def _read_off(number: float) -> Value:
    value = parse_value(f"{number:.4g}") or Value(number, 0.0)
    return Value(value.number, value.rounding, approximate=True)


def _located(claim: Claim, mark: Mark) -> Claim:
    return claim.model_copy(update={"source": f"{REFERENCE_SCRIPT}:{mark.line}"})


def _convergence(ends: list[Claim], mark: Mark, panel: Panel) -> list[Claim]:
    if not ends or not _is_curve(mark, panel) or len(mark.y) < MIN_POINTS_TO_CONVERGE or None in mark.x:
        return []
    step = convergence_step(mark.x, mark.y)
    gap = next((later - earlier for earlier, later in pairwise(mark.x) if later == step), None)
    if not step or gap is None or step == mark.x[-1]:
        return []
    metric = re.sub(r"\b(?:initial|final) ", "", ends[-1].metric)
    name = ": ".join(filter(None, (", ".join(ends[-1].of), f"convergence step of {metric}")))
    # The curve settles somewhere between two of its points, so the step is known no better than that.
    fields = {
        "paper": float(step),
        "rounding": abs(float(gap)),
        "pick": "convergence",
        "unit": "",
        "better": "lower",
    }
    return [ends[-1].model_copy(update={"name": name, "metric": metric, **fields})]
