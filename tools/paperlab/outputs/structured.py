"""Numbers in JSON and YAML documents."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from paperlab.names.parsing import parse_name
from paperlab.outputs.frames import rows_of
from paperlab.outputs.reading import REPEATS, Point
from paperlab.outputs.repeats import Lengths, are_repeats, lengths_stated
from paperlab.outputs.rows import (
    HEAD_ROWS,
    MAX_MATRIX,
    add_record,
    axis_named,
    is_bookkeeping,
    label_of,
    naming_fields,
    note_on,
    number_in,
    setting_named,
    unit_in,
)
from paperlab.outputs.series import Collector, Labels

MAX_DEPTH = 32
MAX_SETTINGS = 40

CONFIG = re.compile(
    r"(?i)config(uration)?|cfg|args|hparams|hyper_?param(eter)?s|settings|options|opts|meta(data)?"
)


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"it is nested more than {MAX_DEPTH} deep")


def add_document(
    collector: Collector,
    node: Any,
    path: Labels = (),
    context: Labels = (),
    line: int | None = None,
    lengths: Lengths | None = None,
) -> None:
    if len(path) > MAX_DEPTH:
        raise TooDeep
    if isinstance(node, dict):
        _add_mapping(
            collector, {str(key): value for key, value in node.items()}, path, context, line, lengths or {}
        )
    elif isinstance(node, list):
        _add_list(collector, node, path, context, line, lengths or {})
    elif number := number_in(node):
        collector.add(path or ("value",), Point(number[0], None, line), number[1], context=context)


def add_row(
    collector: Collector,
    row: Mapping[str, Any],
    path: Labels = (),
    context: Labels = (),
    line: int | None = None,
    settings: Sequence[str] = (),
    scores: Sequence[str] = (),
) -> None:
    """One of many objects of a kind, such as a line of JSON Lines: its own fields say what it is about."""
    fields: dict[str, Any] = {}
    lists: dict[str, Any] = {}
    _flatten(row, "", fields, lists, len(path))
    labels = add_record(collector, fields, line, path, context, settings, scores)
    if lists:
        _add_mapping(collector, lists, labels, context, line, lengths_stated(fields))


def _flatten(
    row: Mapping[str, Any], prefix: str, fields: dict[str, Any], lists: dict[str, Any], depth: int
) -> None:
    if depth > MAX_DEPTH:
        raise TooDeep
    for key, value in row.items():
        if isinstance(value, dict) and not any(isinstance(inner, list) for inner in value.values()):
            inner_prefix = prefix if CONFIG.fullmatch(str(key)) else f"{prefix}{key}."
            _flatten(value, inner_prefix, fields, lists, depth + 1)
        elif isinstance(value, dict | list):
            lists[f"{prefix}{key}"] = value
        else:
            fields[f"{prefix}{key}"] = value


def _add_mapping(
    collector: Collector,
    node: dict[str, Any],
    path: Labels,
    context: Labels,
    line: int | None,
    lengths: Lengths,
) -> None:
    if rows := rows_of(node):
        _add_list(collector, rows, path, context, line, lengths)
        return
    if unit_in(node):
        add_row(collector, node, path, context, line)
        return
    configs = {key: value for key, value in node.items() if CONFIG.fullmatch(key) and isinstance(value, dict)}
    settings = [label for source in (node, *configs.values()) for label in _settings(source, source is node)]
    context = (*settings[:MAX_SETTINGS], *context)
    columns = {key: value for key, value in node.items() if _is_column(value)}
    index = next((key for key, column in columns.items() if _indexes(key, column)), None)
    table = {key: column for key, column in columns.items() if index and len(column) == len(columns[index])}
    if len(table) > 1:
        for cells in zip(*table.values(), strict=True):
            add_record(collector, dict(zip(table, cells, strict=True)), line, path, context)
    for source in (*configs.values(), node):
        lengths = {**lengths, **lengths_stated(source)}
    for key, value in node.items():
        if not (key in table and len(table) > 1):
            add_document(
                collector.unnamed if key in configs else collector,
                value,
                (*path, key),
                context,
                line,
                lengths,
            )
    note_on(collector, ((*path, key) for key in node), node)


def settings_in(document: Any) -> Labels:
    """What a run's configuration file says of it."""
    fields: dict[str, Any] = {}
    _flatten(document if isinstance(document, dict) else {}, "", fields, {}, 0)
    return tuple(_settings(fields, beside_results=False)[:MAX_SETTINGS])


def _settings(node: Mapping[Any, Any], beside_results: bool) -> list[str]:
    labels = []
    for key, value in node.items():
        field = str(key)
        if not isinstance(value, str | int | float) or is_bookkeeping(field, value):
            continue
        if not beside_results or number_in(value) is None or setting_named(field):
            label = label_of(field, value)
            labels.append(label if field in label else f"{field}={label}")
    return labels


def _is_column(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and not isinstance(value[0], dict | list)


def _indexes(key: str, column: Sequence[Any]) -> bool:
    """Whether a list says what the lists beside it are about: steps, settings or names."""
    is_setting = setting_named(key) not in ("", "lr") and len(set(map(str, column))) == len(column)
    is_names = isinstance(column[0], str) and number_in(column[0]) is None
    return bool(axis_named(key)) or is_setting or is_names


def _add_list(
    collector: Collector, items: list[Any], path: Labels, context: Labels, line: int | None, lengths: Lengths
) -> None:
    labels = path or ("value",)
    is_curve = any(parse_name(label).metric for label in labels)
    settings = naming_fields([item for item in items[:HEAD_ROWS] if isinstance(item, dict)])
    axis = REPEATS if are_repeats(labels, items, lengths) else ""
    for place, item in enumerate(items):
        if isinstance(item, dict):
            add_row(collector, item, path, context, line, settings)
        elif not isinstance(item, list):
            if number := number_in(item):
                collector.add(labels, Point(number[0], None, line), number[1], axis, context)
            elif item in (None, "", "None"):
                collector.add_blank(labels, line=line)
        elif len(item) == 2 and isinstance(item[0], str):
            add_document(collector, item[1], (*path, item[0]), context, line)
        elif is_curve and len(item) == 2 and isinstance(item[0], int) and (number := number_in(item[1])):
            collector.add(labels, Point(number[0], float(item[0]), line), axis="step", context=context)
        elif (
            is_curve
            and len(item) == 2
            and isinstance(item[0], int)
            and item[1] is None
            and labels in collector
        ):
            collector.add_blank(labels, item[0], line)
        elif is_curve:
            add_document(collector, item, (*path, f"run {place}"), context, line)
        elif len(items) <= MAX_MATRIX:
            add_document(collector.unnamed, item, (*path, f"row {place + 1}"), context, line)
