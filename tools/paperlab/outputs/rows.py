"""Rows of named fields, from CSV, JSON or a printed table: its labels, its step and its values."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.names.spelling import with_letters_spelt_out
from paperlab.names.units import size_of, tidy, unit_named
from paperlab.outputs.reading import Point
from paperlab.outputs.series import Collector, Labels, LineDetails

Role = Literal["axis", "setting", "setting if round", "value", "ignored"]

NUMBER = r"[-+]?(?:(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?|(?i:nan|inf(?:inity)?))"
MAX_LABEL = 120
MAX_NAMING = 20  # columns that are tried as part of a row's name
MAX_LENGTHS = 6  # that a sweep tries; a column with more values counts the steps of a run
MAX_MATRIX = 64  # rows or columns of bare numbers; more are data
HEAD_ROWS = 100  # from which a table's layout is worked out

_BLANK = (None, "", "-", "n/a", "N/A", "NA", "null")
_CELL = re.compile(
    rf"(?:tensor\(|np\.float\d*\()?(?P<number>{NUMBER})\.?\s?(?P<unit>%|[A-Za-zµ]{{1,7}})?"
    r"(?:\s?(?:±|\+/?-)\s?[\d.eE-]+\s?(?P<late>%)?|\s\([\d.]+\)|(?:,[^()]*)?\))?"
)
_BOOKKEEPING = re.compile(
    r"(?i)(^|[\W_])(timestamp|date|datetime|created|path|dir|checkpoint|ckpt|host|pid|uuid|hash|commit|device"
    r"|levelname|status|notes?|version|signature)$|^(wall_?time|index|unnamed: 0|_.*|)$"
)
_NOTES = ("status", "Status", "note", "notes", "Note", "Notes")
_COUNT_OF_STEPS = re.compile(r"(?i)(?:num|n)[_ ](?:steps|epochs|iters|iterations|rounds)")
_BESIDE_AXIS = known.word_set("global train trainer training current env idx num total end of seen comm")
# In a sentence, these mean other things.
_ALSO_AXES = dict.fromkeys(("frame", "frames", "gen", "kimg"), "step")
_DATE_OR_CHECKPOINT = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d:\d\d|\d\.(?:pkl|pt|pth|ckpt|safetensors)$")


def number_in(cell: object) -> tuple[float, str] | None:
    """A field's number and its unit: 0.91, "91.2%", "91.2 ± 0.3", "tensor(0.91)"."""
    if isinstance(cell, bool) or not isinstance(cell, int | float | str):
        return None
    try:
        if not isinstance(cell, str) or "_" not in cell:
            return float(cell), ""
    except (ValueError, OverflowError):
        pass
    found = _CELL.fullmatch(tidy(str(cell)).strip()) if isinstance(cell, str) else None
    if not found or (found["unit"] and not unit_named(found["unit"])):
        return None
    return float(found["number"]), unit_named(found["unit"] or found["late"] or "")


@lru_cache(maxsize=4096)
def axis_named(field: str) -> str:
    """What a field counts, if it is the step of a curve: `epoch`, `global_step`, `trainer/iter`."""
    words = re.findall(r"[a-z]+", field.lower())
    words = [word for word in words if word not in _BESIDE_AXIS]
    return known.AXES.get(words[0]) or _ALSO_AXES.get(words[0], "") if len(words) == 1 else ""


@lru_cache(maxsize=4096)
def setting_named(field: str) -> str:
    """The setting that a field holds, if it holds one: `hidden_size`, `lr`, `n_layers`."""
    name = parse_name(field)
    if name.metric or name.split or name.pick or "mean" in name.words or size_of(name.unit)[0] == "memory":
        return ""
    words = name.words or tuple(field.lower().split()[-1:])
    return words[-1] if words and words[-1] in known.SETTINGS else ""


def unit_in(record: Mapping[str, object]) -> str:
    """The unit that a field of its own gives to the numbers beside it."""
    stated = record.get("unit") or record.get("Unit") or record.get("units")
    return unit_named(stated) if isinstance(stated, str) else ""


def label_of(field: str, cell: object) -> str:
    """How a field reads as part of a name: "mlp", "depth=4", "no augment"."""
    text = str(cell).strip()
    if text.lower() in ("false", "no", "off", "none"):
        return f"no {field}"
    if text.lower() in ("true", "yes", "on"):
        return field
    return (f"{field}={text}" if field and number_in(cell) else text)[:MAX_LABEL]


def is_bookkeeping(field: str, cell: object) -> bool:
    if field.lower() in ("unit", "units") and isinstance(cell, str):
        return True
    return bool(field and _BOOKKEEPING.search(field)) or (
        isinstance(cell, str) and bool(_DATE_OR_CHECKPOINT.search(cell))
    )


@lru_cache(maxsize=1024)
def _roles(fields: tuple[str, ...]) -> tuple[Role, ...]:
    """What each field is if it holds a number."""
    meant = with_letters_spelt_out(fields)
    fields = tuple(meant.get(field, field) for field in fields)
    axes = [index for index, field in enumerate(fields) if axis_named(field)]
    metrics = [index for index, field in enumerate(fields) if parse_name(field).metric]
    roles: list[Role] = []
    for index, field in enumerate(fields):
        setting = setting_named(field)
        if index in axes:
            roles.append("axis")
        elif _BOOKKEEPING.search(field):
            roles.append("ignored")
        elif setting and metrics and index > metrics[0]:
            is_plain = setting not in known.SCHEDULED and known.SETTINGS.issuperset(parse_name(field).words)
            is_measured = parse_name(field).unit or (axes and not is_plain)
            roles.append("value" if is_measured else "setting if round")
        elif axes:
            scheduled = setting in known.SCHEDULED and index > axes[0]
            roles.append("setting" if setting and not scheduled else "value")
        elif setting and not known.SETTINGS.issuperset(parse_name(field).words):  # `compression_ratio`
            roles.append("setting if round")
        elif parse_name(field).metric == "sparsity" and index < metrics[-1] and index < 2:
            roles.append("setting")
        else:
            leads = index == 0 and bool(metrics) and metrics[0] > 0
            roles.append("setting" if setting else "setting if round" if leads else "value")
    return tuple(roles)


def naming_fields(rows: Sequence[Mapping[str, object]]) -> list[str]:
    """The numeric fields, unknown to us as settings, without which a table's rows cannot be told apart.

    They precede the scores. A table with a training loss and no step is a log, whose rows follow each other.
    """
    fields = [field for field in rows[0] if isinstance(field, str)] if rows else []
    names = [parse_name(field) for field in fields]
    is_log = any(name.metric == "loss" and not name.is_held_out for name in names)
    if axis := next(filter(axis_named, fields), None):
        # Rows with no loss, and a few counts of steps each, are separate runs: a sampler with 10 or 50.
        if _COUNT_OF_STEPS.fullmatch(axis) and not is_log and 1 < _kinds(rows, [axis]) <= MAX_LENGTHS:
            return [axis]
        plain = [f for f, name in zip(fields, names, strict=True) if not (name.metric or name.split)]
        return [f for f in plain[:MAX_NAMING] if not axis_named(f) and _names_runs(rows, f, axis)]
    # A column of round times, as `lead_time` is, holds a setting.
    scores = (p for p, name in enumerate(names) if name.metric and not _is_round_cost(rows, fields[p]))
    first_score = next(scores, len(fields) - 1)
    leading = [field for field in fields[: min(first_score, MAX_NAMING)] if not _BOOKKEEPING.search(field)]
    naming = [field for field in fields if number_in(rows[0][field]) is None or setting_named(field)]
    found: list[str] = []
    for field in leading:
        before, after = _kinds(rows, [*naming, *found]), _kinds(rows, [*naming, *found, field])
        is_grid = 1 < _kinds(rows, [field]) <= len(rows) / 2
        tells_apart = after > before and not is_log and _is_set_by_hand(rows, field)
        if tells_apart or (is_grid and names[first_score].metric):
            found.append(field)
    return found


def _names_runs(rows: Sequence[Mapping[str, object]], field: str, axis: str) -> bool:
    """Whether a field of a log holds still while the steps rise, and changes where they do not."""
    changes = set()
    for row, following in pairwise(rows):
        step, next_step = number_in(row.get(axis)), number_in(following.get(axis))
        value, next_value = number_in(row.get(field)), number_in(following.get(field))
        if step and next_step and value and next_value and value != next_value:
            changes.add(next_step[0] > step[0])
    return changes == {False} and _is_set_by_hand(rows, field)


def _is_round_cost(rows: Sequence[Mapping[str, object]], field: str) -> bool:
    if parse_name(field).metric != "time":
        return False
    numbers = [number[0] for row in rows if (number := number_in(row.get(field)))]
    return 1 < len(set(numbers)) <= len(numbers) / 2 and all(number.is_integer() for number in numbers)


def _kinds(rows: Sequence[Mapping[str, object]], fields: Sequence[str]) -> int:
    return len({tuple(str(row.get(field)) for field in fields) for row in rows})


def _is_set_by_hand(rows: Sequence[Mapping[str, object]], field: str) -> bool:
    return all(_is_round(number[0]) for row in rows if (number := number_in(row.get(field))))


def _is_round(number: float) -> bool:
    """Settings are round numbers, and measurements are not."""
    return number.is_integer() or number == float(f"{number:.2g}") or number in (0.125, 0.0625)


def _looks_set(cell: object, number: float) -> bool:
    """Nobody sets a value to 0.120: that is a measurement, printed to three places."""
    return _is_round(number) and not (isinstance(cell, str) and re.search(r"\.[1-9]{2}0+$", cell))


def opens_with_a_guess(record: Mapping[str, object]) -> bool:
    """Whether only its place and its roundness suggest that a row's first field is the row's name."""
    if not record or not all(isinstance(field, str) for field in record):
        return False
    field, cell = next(iter(record.items()))
    number = number_in(cell)
    is_open = _roles(tuple(record))[0] == "setting if round" and not setting_named(field)
    return bool(is_open and number and _looks_set(cell, number[0]))


def add_record(
    collector: Collector,
    record: Mapping[str, object],
    line: int | None = None,
    prefix: Labels = (),
    context: Labels = (),
    settings: Collection[str] = (),
    scores: Collection[str] = (),
) -> Labels:
    """Adds a row's values, and returns the labels that its other fields gave them.

    `settings` and `scores` are fields whose role the caller knows.
    """
    labels = list(prefix)
    values, others, blanks = [], [], []
    step, axis, stated_unit = None, "", unit_in(record)
    for (field, cell), role in zip(record.items(), _roles(tuple(record)), strict=True):
        number = number_in(cell)
        if number is None:
            if cell in _BLANK or _is_gap(field, cell) or (cell == "None" and (*labels, field) in collector):
                blanks.append(field)
            elif isinstance(cell, str | bool) and not is_bookkeeping(field, cell):
                labels.append(label_of(field, cell))
        elif role == "axis" and field not in settings and (not axis or axis_named(field) == "epoch"):
            step, axis = number[0], axis_named(field)
        elif field not in scores and (
            role == "setting"
            or field in settings
            or (role == "setting if round" and _looks_set(cell, number[0]))
        ):
            labels.append(label_of(field, cell))
            if not axis or role != "setting":
                others.append((field, labels[-1], *number))
        elif role in ("value", "setting if round"):
            values.append((field, *number))
        elif field:
            others.append((field, "", *number))
    _add_blanks(collector, labels, blanks, (field for field, *_ in values), step, line)
    for field, value, unit in values:
        collector.add((*labels, field), Point(value, step, line), unit or stated_unit, axis, context)
    note_on(collector, [(*labels, field) for field, *_ in values], record)
    for field, own, value, unit in others:
        place = (*(label for label in labels if label != own), f"{field}=#")
        collector.unnamed.add(place, Point(value, step, line), unit, axis, context)
    return tuple(labels)


def note_on(collector: Collector, series: Iterable[Labels], record: Mapping[str, object]) -> None:
    """A row's status or note is no part of its name, but may say that its numbers do not count."""
    if notes := [cell for field in _NOTES if isinstance(cell := record.get(field), str)]:
        for labels in series:
            collector.add_details(labels, LineDetails(rest=" ".join(notes)[:MAX_LABEL]))


def _add_blanks(
    collector: Collector,
    labels: list[str],
    blanks: list[str],
    filled: Iterable[str],
    step: float | None,
    line: int | None,
) -> None:
    """A row that brings a new column, as a test after the training does, is no row of the others."""
    goes_on = blanks and all((*labels, field) in collector for field in filled)
    for field in blanks:
        if goes_on or (*labels, field) not in collector:
            collector.add_blank((*labels, field), step, line)


def _is_gap(field: str, cell: object) -> bool:
    """Text where a score should be is a gap, unless the column names the loss that was used."""
    is_a_choice = field.lower() in ("loss", "objective", "precision") and cell != "None"
    return bool(parse_name(field).metric) and not is_a_choice
