"""A number with the names around it, and how it becomes a claim."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from paperlab.claims.schema import Claim, Quantity
from paperlab.drafting.plan import wording
from paperlab.drafting.plan.metric_per_row import OTHERS, metrics_by_label
from paperlab.drafting.plan.surroundings import (
    Surroundings,
    stated_checkpoint,
    stated_metric,
    stated_split,
    stated_unit,
    subjects_of_units,
)
from paperlab.names import vocabulary as known
from paperlab.names.parsing import Name, parse_name
from paperlab.names.units import PERCENT, split_unit
from paperlab.sources.values import Value
from paperlab.workspace import PLAN

Q = TypeVar("Q", bound=Quantity)

_LOSSES = ("loss", "cross entropy", "mse", "mae", "kl", "dice")


@dataclass(frozen=True)
class Cell:
    value: Value
    labels: tuple[str, ...]  # row and column headings, among which may be the metric
    line: int
    metric: str = ""  # a heading that is known to name the metric
    unit: str = ""
    tolerance: float | None = None
    out_of_scope: str = ""
    key: str = ""


def claims_from(cells: Sequence[Cell], around: Surroundings) -> list[Claim]:
    """The claims of one table or list."""
    metric = stated_metric(around)
    place = _metric_place(cells, metric)
    own = metrics_by_label({label for cell in cells for label in cell.labels}, around)
    stated = [
        next((own[label] for label in (*cell.labels, OTHERS) if label in own), metric) for cell in cells
    ]
    named = [_name_metric(cell, text, place) for cell, text in zip(cells, stated, strict=True)]
    in_percent = {
        text
        for (text, _), cell in zip(named, cells, strict=True)
        if cell.value.unit == PERCENT or _exceeds_one(text, cell)
    }
    return [
        _claim(cell, text, labels, around, text in in_percent, others)
        for cell, (text, labels), others in zip(cells, named, _words_of_others(cells, around), strict=True)
    ]


def _words_of_others(cells: Sequence[Cell], around: Surroundings) -> list[frozenset[str]]:
    """For each cell, the words that name only other rows and columns, and that the prose speaks of."""
    names = [[parse_name(text).label for text in (cell.metric, *reversed(cell.labels))] for cell in cells]
    words = subjects_of_units(around) & {word for own in names for name in own for word in name}
    return [words.difference(*own) for own in names]


def _metric_place(cells: Sequence[Cell], stated: str) -> int | None:
    """Which of the labels names the metric, counted from the last. "Focal loss" may be a method."""
    named: dict[int, list[Name]] = defaultdict(list)
    for cell in cells:
        for place, label in enumerate(reversed(cell.labels), 1):
            if (name := parse_name(label)).metric and not wording.is_proper_name(label):
                named[-place].append(name)
    if not named:
        return None
    place = max(named, key=lambda place: (len(named[place]), place))
    is_about_quality = parse_name(stated).metric in ("accuracy", "error", "f1", "iou", "auc", "ap", "psnr")
    metrics = {name.metric for name in named[place]}
    are_methods = all(
        name.metric in _LOSSES and not (name.split or name.pick) and name != Name("loss")
        for name in named[place]
    ) and (len(named[place]) < len(cells) or not metrics.isdisjoint(("loss", "cross entropy")))
    return None if are_methods and is_about_quality else place


def _name_metric(cell: Cell, stated: str, place: int | None) -> tuple[str, tuple[str, ...]]:
    """The cell's metric, and its other labels."""
    if cell.value.metric and not any(parse_name(text).metric for text in (cell.metric, *cell.labels)):
        return cell.value.metric, tuple(filter(None, (*cell.labels, cell.metric)))
    if cell.metric or place is None or -place > len(cell.labels):
        return cell.metric or stated, cell.labels
    labels = list(cell.labels)
    metric = labels.pop(place)
    own = [label for label in labels if parse_name(label).metric and not wording.is_proper_name(label)]
    if own and not parse_name(metric).metric:
        return own[-1], tuple(label for label in cell.labels if label != own[-1])
    return metric, tuple(labels)


def _exceeds_one(metric: str, cell: Cell) -> bool:
    """An accuracy of 91.2 is in percent, whether or not the plan says so."""
    name = parse_name(metric)
    is_share = name.metric == "top" or (name.metric in known.METRICS and known.METRICS[name.metric].share)
    is_rate = name.metric == "error" and re.search(r"(?i)rate|top|classif", metric)
    return bool(is_share or is_rate) and 1 < cell.value.number <= 100


def _claim(
    cell: Cell,
    metric: str,
    labels: tuple[str, ...],
    around: Surroundings,
    in_percent: bool,
    others: frozenset[str],
) -> Claim:
    name = parse_name(metric)
    names = [name, *map(parse_name, labels)]
    own_unit = cell.value.unit or cell.unit or next((one.unit for one in names if one.unit), "")
    unit = own_unit or stated_unit(name.metric, around, others) or (PERCENT if in_percent else "")
    better = wording.stated_direction(" ".join((metric, *labels)))
    if name.metric in known.METRICS:
        better = better or known.METRICS[name.metric].better
    metric = _clean(metric)
    labels = tuple(filter(None, map(_clean, labels)))
    if not any(one.split for one in names) and (split := stated_split(name.metric, around)):
        metric = f"{split} {wording.in_mid_sentence(metric)}".strip()
    pick, by = stated_checkpoint(names, around)
    return Claim(
        name=": ".join(filter(None, (", ".join(labels), metric))) or around.title or "Result",
        metric=metric,
        of=labels,
        key=cell.key,
        unit=unit,
        pick=pick,
        by=by,
        at=next((one.at for one in names if one.at is not None), None),
        better=better or wording.stated_direction(" ".join(around.near)),
        group=around.title,
        paper=cell.value.number,
        error=cell.value.error,
        rounding=cell.value.rounding,
        approximate=cell.value.approximate,
        bound=cell.value.bound,
        tolerance=cell.tolerance,
        source=f"{PLAN}:{cell.line}",
        out_of_scope=cell.out_of_scope,
        origin="tool",
    )


def _clean(label: str) -> str:
    """A label without its unit, its arrow and its footnote mark."""
    unit, rest = split_unit(label, counts=True)
    text = wording.without_direction(rest if unit and parse_name(label).unit else label)
    text = re.sub(r"(?<=\()[\s,;]+|[\s,;]+(?=\))", "", text).replace("()", "").replace("[]", "")
    return " ".join(text.split()).strip(" *†‡,:")


def with_unique_names(quantities: Iterable[Q]) -> list[Q]:
    """Namesakes get their table's name, and failing that a number."""
    quantities = list(quantities)
    counts = Counter(quantity.name for quantity in quantities)
    taken: Counter[str] = Counter()
    renamed = []
    for quantity in quantities:
        name = quantity.name
        if counts[name] > 1 and quantity.group:
            name = f"{name} ({wording.numbered(quantity.group) or wording.shortened(quantity.group, 40)})"
        taken[name] += 1
        renamed.append(
            quantity.model_copy(update={"name": name if taken[name] == 1 else f"{name} #{taken[name]}"})
        )
    return renamed
