"""Reads everything that one seed's commands wrote or printed."""

import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath

from paperlab.names.parsing import parse_name
from paperlab.outputs.delimited import add_delimited
from paperlab.outputs.file_kinds import (
    DELIMITED,
    DOCUMENTS,
    IMAGES,
    LARGE_FILE,
    holds_numbers,
    is_large_binary,
)
from paperlab.outputs.formats import format_of
from paperlab.outputs.per_item_lines import MAX_SIMILAR_LINES
from paperlab.outputs.printed import LogReader
from paperlab.outputs.reading import (
    REPEATS,
    STDOUT,
    TRACKERS,
    CommandResult,
    Outputs,
    Point,
    Reading,
    RunBehaviour,
    Statement,
)
from paperlab.outputs.repeats import with_sweeps_marked
from paperlab.outputs.rows import HEAD_ROWS, naming_fields
from paperlab.outputs.series import MAX_SERIES, Collector, Labels
from paperlab.outputs.statements import in_document
from paperlab.outputs.structured import add_document, settings_in
from paperlab.wording import listed
from runbox.errors import InputError
from runbox.text import encoding_of, read_text
from runwatch import Summary
from runwatch.summary import load as load_summary

MAX_DOCUMENT_BYTES = 16 * 2**20  # JSON and YAML, which cannot be streamed
MAX_SETTINGS_BYTES = 2**16
MAX_LINE_CHARACTERS = 2**20

_SETTINGS_FILE = re.compile(r"(?i)(config|args|hparams|params|opts|options|settings|vocab|tokenizer)\.\w+")


@dataclass
class _BesideNumbers:
    """What one command's log and files hold beside their numbers."""

    notes: list[str]
    parts: dict[float, float] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)


def read_outputs(produced: Sequence[CommandResult]) -> Outputs:
    """The named numbers of one seed's commands. A file that cannot be read becomes a note."""
    readings: list[Reading] = []
    images: dict[str, None] = {}
    too_large: dict[str, None] = {}
    notes: list[str] = []
    earlier: dict[str, tuple[Path, list[Reading]]] = {}
    behaviour = {}
    for command, step in enumerate(produced, 1):
        if step.failure:
            continue
        beside = _BesideNumbers(notes)
        if step.log:
            readings += _read_file(STDOUT, step.log, command, step.command, 0, beside)
        if step.events:
            readings += _tracked(step.events, command)
        configured = _configurations(step.files, beside.statements)
        for name, path in sorted(step.files.items()):
            if name.lower().endswith(IMAGES):
                images[name] = None
            elif _is_output(name) and is_large_binary(path):
                too_large[name] = None
            elif _is_output(name):
                old_path, old = earlier.get(name, (None, []))
                found = _read_file(name, path, command, step.command, _lines_kept(old_path, path), beside)
                fresh = _new_readings(found, old) if name.endswith(DOCUMENTS) else found
                settings = configured.get(PurePosixPath(name).parent, ())
                readings += (
                    [replace(one, context=(*one.context, *settings)) for one in fresh] if settings else fresh
                )
                earlier[name] = (path, found)
        behaviour[command] = _behaviour(step, beside)
    if too_large:
        notes.append(
            f"Binary files over {LARGE_FILE >> 20} MiB were not read: {listed(list(too_large), 3)}. "
            "If one holds results, save them apart from the data."
        )
    failures = {command: step.failure for command, step in enumerate(produced, 1) if step.failure}
    commands = tuple(step.command for step in produced)
    return Outputs(commands, tuple(readings), tuple(images), tuple(notes), failures, behaviour)


def behaviour_of(step: CommandResult) -> RunBehaviour:
    """For a preparing command, whose files hold data and are not read for numbers."""
    beside = _BesideNumbers([])
    if step.log:
        _read_file(STDOUT, step.log, 1, step.command, 0, beside)
    return _behaviour(step, beside)


def _behaviour(step: CommandResult, beside: _BesideNumbers) -> RunBehaviour:
    seen = Summary()
    if step.events:
        with suppress(InputError):  # `verify` tells of a damaged record
            seen = load_summary(step.events)
    written = frozenset((*seen.files_written, *step.files))
    statements = (*beside.statements, *in_document({"args": seen.arguments}, ""))
    return RunBehaviour(
        frozenset(seen.files_read), written, seen.files_probed, tuple(seen.caught), beside.parts, statements
    )


def losses(outputs: Outputs) -> list[Reading]:
    """The series that are training losses; where there is none, any other series of losses."""
    by_split: dict[bool, list[Reading]] = {True: [], False: []}
    for reading in outputs.readings:
        if reading.count == 1 or not reading.named:
            continue
        names = [parse_name(label) for label in reading.labels]
        metric = next((name.metric for name in reversed(names) if name.metric), "")
        is_plain = not any(name.pick or "scale" in name.words or "std" in name.words for name in names)
        is_curve = reading.axis != REPEATS
        if is_curve and is_plain and metric in ("loss", "cross entropy", "nll", "mse"):
            by_split[not any(name.is_held_out for name in names)].append(reading)
    return by_split[True] or by_split[False]


def _tracked(summary: Path, command: int) -> Iterator[Reading]:
    """What the observer saw being sent to a tracker."""
    metrics = load_summary(summary).metrics
    for tracker in TRACKERS:
        collector = Collector("/")
        for metric in (one for one in metrics if one.sink == tracker):
            for step, value in zip(metric.steps, metric.values, strict=False):
                collector.add(tuple(metric.name.split("/")), Point(value, step))
        yield from collector.readings(tracker, command)


def _configurations(files: Mapping[str, Path], statements: list[Statement]) -> dict[PurePosixPath, Labels]:
    """By folder, the settings in which a command's runs differ, where each run saved its own."""
    found = {}
    for name, path in files.items():
        place = PurePosixPath(name)
        if _SETTINGS_FILE.fullmatch(place.name) and name.endswith(DOCUMENTS) and not path.is_symlink():
            with suppress(OSError, ValueError, InputError, RecursionError):
                text = read_text(path, MAX_SETTINGS_BYTES)
                document = json.loads(text) if name.endswith(".json") else _parse_yaml(text)
                found[place.parent] = settings_in(document)
                statements += in_document({"config": document}, name)
    shared = set.intersection(*map(set, found.values())) if found else set()
    return {folder: tuple(one for one in labels if one not in shared) for folder, labels in found.items()}


def _is_output(name: str) -> bool:
    path = PurePosixPath(name)
    if _SETTINGS_FILE.fullmatch(path.name) or any(part.startswith(".") for part in path.parts):
        return False
    return holds_numbers(name)


def _read_file(
    name: str, path: Path, command: int, run: str, skip: int, beside: _BesideNumbers
) -> list[Reading]:
    notes = beside.notes
    suffix = PurePosixPath(name).suffix.lower()
    format_ = format_of(name)
    collector = Collector(format_.separator if format_ else "." if suffix in DOCUMENTS else " / ")
    try:
        if path.is_symlink() or not path.is_file():
            raise ValueError("it is not a plain file")
        if format_:
            format_.read(collector, path, name)
        elif suffix in DELIMITED:
            add_delimited(collector, _lines(path, newline=None), skip)
            comments = takewhile(lambda line: line.startswith("#"), _lines(path, newline=None))
            beside.statements += [
                Statement(name, None, line.strip("# \n")[:300]) for line in islice(comments, HEAD_ROWS)
            ]
        elif suffix not in DOCUMENTS or not _add_whole(collector, path, name, beside):
            log = LogReader(collector, naming_fields(_first_objects(path)), run)
            log.read(_lines(path, newline="\n"), skip)
            beside.parts.update(log.parts if name == STDOUT else {})
            beside.statements += log.statements(name)
            if log.layouts.overflowed:
                notes.append(
                    f"{name} has over {MAX_SIMILAR_LINES:,} lines that differ in one name; "
                    "the rest were not read."
                )
    except (OSError, ValueError, OverflowError, csv.Error, InputError, RecursionError) as error:
        cause = (
            "it is nested too deep"
            if isinstance(error, RecursionError)
            else str(error).replace(str(path), "it")
        )
        notes.append(f"{name} could not be read: {cause.rstrip('.')}.")
        return []
    if collector.overflowed:
        notes.append(
            f"{name} holds more than {MAX_SERIES:,} differently named numbers; the rest were not read."
        )
    return with_sweeps_marked(collector.readings(name, command))


def _add_whole(collector: Collector, path: Path, name: str, beside: _BesideNumbers) -> bool:
    """Reads a JSON or YAML document. False if it turns out to hold one object on each line."""
    suffix = PurePosixPath(name).suffix.lower()
    if (size := path.stat().st_size) > MAX_DOCUMENT_BYTES:
        if suffix == ".json" and len(_first_objects(path)) > 1:
            return False
        raise ValueError(
            f"it is {size / 2**20:.1f} MiB, and JSON or YAML is read up to {MAX_DOCUMENT_BYTES >> 20} MiB. "
            "Write the results to a file of their own, or as JSON Lines"
        )
    text = read_text(path, MAX_DOCUMENT_BYTES)
    try:
        document = json.loads(text) if suffix == ".json" else _parse_yaml(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return False
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
    add_document(collector, document)
    beside.statements += in_document(document, name)
    return True


def _first_objects(path: Path) -> list[dict[str, object]]:
    objects = []
    for line in islice(_lines(path, newline="\n"), HEAD_ROWS):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                objects.append(json.loads(line))
    return objects


def _parse_yaml(text: str) -> object:
    import yaml

    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise ValueError("it uses YAML aliases, which can expand without limit")
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise ValueError("it is not plain YAML") from None


def _lines(path: Path, newline: str | None) -> Iterator[str]:
    """A file's lines, one in memory at a time. Of an endless line only the end is kept."""
    with path.open("rb") as raw:
        head = raw.read(65536)
    encoding = encoding_of(head)
    if b"\0" in head[:400] and not encoding.startswith(("utf-16", "utf-32")) and not path.suffix:
        return
    with path.open(encoding=encoding, errors="replace", newline=newline) as file:
        while line := file.readline(MAX_LINE_CHARACTERS):
            while len(line) >= MAX_LINE_CHARACTERS and not line.endswith("\n"):
                rest = file.readline(MAX_LINE_CHARACTERS)
                line = line[-4096:] + rest
            yield line


def _lines_kept(old: Path | None, new: Path) -> int:
    """How many lines of a file an earlier command wrote, if this one only appended to it."""
    if old is None or old.is_symlink() or new.is_symlink():
        return 0
    lines = 0
    try:
        if old.stat().st_size >= new.stat().st_size:
            return 0
        with old.open("rb") as before, new.open("rb") as after:
            while block := before.read(2**20):
                if after.read(len(block)) != block:
                    return 0
                lines += block.count(b"\n")
    except OSError:
        return 0
    return lines


def _new_readings(found: list[Reading], old: list[Reading]) -> list[Reading]:
    """Where a command loaded a document and added to it, what was there already is not its own."""
    before = {(reading.key, reading.points) for reading in old}
    fresh = [reading for reading in found if (reading.key, reading.points) not in before]
    only_added = len(found) - len(fresh) == len(before) and bool(fresh)
    return fresh if only_added else found
