"""Checks a report against what was stored with it: hashes, pairings and numbers.

Nothing here reads the plan, pairs by name, judges or composes, so no later rule or wording can fail a report.
"""

import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from paperlab import manifest, report_version_1, stored
from paperlab.claims import store
from paperlab.claims.schema import Claims
from paperlab.evidence import outputs_of
from paperlab.manifest import Manifest, ResultSet
from paperlab.measuring.measurer import measure
from paperlab.publish import holds, place
from paperlab.rerun import run_again
from paperlab.runs import inventory, record
from paperlab.runs.inventory import Inventory
from paperlab.runs.record import RECORD, Record, Runs
from paperlab.workspace import CLAIMS, REPORT, REPORT_PAGE, REPORTS, STATE, state
from runbox.errors import InputError
from runbox.files import sha256
from runbox.job import Job
from runbox.text import read_text

MAX_REPORT_BYTES = 256 * 2**20
MAX_EDITS_NAMED = 20
MAX_WORDS_COMPARED = 50_000


@dataclass(frozen=True)
class Verification:
    problems: tuple[str, ...]
    status: str = ""  # the report's; empty if its records or sources have changed
    records: int = 0
    sources: int = 0
    rerun: int = 0  # how many numbers new runs were asked for
    measured: int = 0  # how many numbers were read from the records again


def verify(root: Path, job: Job, instead: Mapping[str, Path | None], rerun: bool = False) -> Verification:
    try:
        made = manifest.load(root)
    except stored.Altered:
        return Verification((f"{STATE}/{manifest.FILE} has been changed.",))
    except FileNotFoundError:
        if (root / REPORT).exists():
            return Verification((f"{REPORT} has no records behind it: {STATE}/{manifest.FILE} is missing.",))
        raise InputError(f"{root} has no report yet. Run `orchestrate --agent test-runner` on it.") from None
    # The claims file is read where it lies, so no original may stand in for it.
    files = inventory.of_workspace(root, {name: file for name, file in instead.items() if name != CLAIMS})
    records, problems = _load_records(root, made)
    problems += _changed_sources(root, made, files)
    edits = list(_edited_files(root, made))
    if problems:
        return Verification((*problems, *edits), records=len(made.records), sources=len(made.sources))
    claims, runs = store.load(root).claims, made.runs.among(records)
    status, batches, measured, compared = made.status, made.batches, 0, 0
    if made.version > 1:
        problems += _changed_numbers(root, claims, runs, batches)
        measured = sum(len(result.values) for batch in batches for result in batch.results.values())
    else:
        report, page = (_untouched(root, made, name) for name in (REPORT, REPORT_PAGE))
        status = report_version_1.status(report, page)
        if rerun:
            batches, lost = report_version_1.batches(root, claims, runs, report or _written(root, REPORT))
            problems += [
                f"“{name}” cannot be compared with a new run. Write the report again." for name in lost
            ]
    if rerun:
        compared, differences = run_again(root, files, job, claims, runs, batches)
        problems += differences
    return Verification((*edits, *problems), status, len(made.records), len(made.sources), compared, measured)


def _load_records(root: Path, made: Manifest) -> tuple[dict[str, Record], list[str]]:
    records, problems = {}, []
    for name, mark in made.records.items():
        file = state(root, "runs", name, RECORD)
        if not file.is_file() or sha256(file) != mark:
            problems.append(f"The record {STATE}/runs/{name}/{RECORD} {_fate(file)}.")
            continue
        records[name] = record.load(root, name)
        for altered in record.altered_files(root, records[name]):
            problems.append(f"The recorded output {altered} {_fate(root / altered)}.")
    inputs = {path for found in records.values() for path in record.changed_inputs(root, found)}
    return records, problems + [f"The input {path} {_fate(root / path)}." for path in sorted(inputs)]


def _changed_sources(root: Path, made: Manifest, files: Inventory) -> list[str]:
    now = {name: item.fingerprint for name, item in files.items.items()}
    changed = [
        name
        for name, mark in made.sources.items()
        if now.get(name) != mark and mark not in report_version_1.fingerprints(root, name)
    ]
    added = [name for name in now if name not in made.sources and manifest.is_code(name)]
    return [
        *(f"The source {name} {_fate(root / name)}." for name in sorted(changed, key=CLAIMS.__eq__)),
        *(f"The source {name} is new since the report." for name in added),
    ]


def _changed_numbers(root: Path, claims: Claims, runs: Runs, batches: Sequence[ResultSet]) -> Iterator[str]:
    for batch, records in zip(batches, (runs.seeds, *runs.experiments), strict=True):
        found = measure(batch.pinned(claims), outputs_of(root, records)).measurements
        for name, result in batch.results.items():
            for seed, value in result.values:
                sample = found[name].samples.get(seed)
                if sample is None or not math.isclose(sample.value, value, rel_tol=1e-9):
                    now = "no number" if sample is None else f"{sample.value:.10g}"
                    run = record.label("seed", seed)
                    yield f"“{name}”, {run}: the report rests on {value:.10g}, and its record gives {now}."


def _edited_files(root: Path, made: Manifest) -> Iterator[str]:
    for name, published in made.files.items():
        if not holds(place(root, name), published):
            lines = _edited_lines(root, made) if f"{REPORTS}/{name}" == REPORT else []
            yield from lines or [f"{REPORTS}/{name} {_fate(place(root, name))}."]


def _edited_lines(root: Path, made: Manifest) -> list[str]:
    written = _written(root, REPORT)
    if made.version > 1:
        lines = enumerate(written.split("\n"), start=1)
        ours, due = [(line, word) for line, text in lines for word in text.split()], made.text.split()
    else:
        ours, due = (
            report_version_1.shown_words(written),
            report_version_1.page_words(_untouched(root, made, REPORT_PAGE)),
        )
    if not ours or not due:
        return []
    words = [word for _, word in ours]
    return [
        f"{REPORT}, line {ours[min(first, len(ours) - 1)][0]}, has {_quoted(words[first:last])} "
        f"where the records give {_quoted(due[due_first:due_last])}."
        for first, last, due_first, due_last in _edits(words, due)[:MAX_EDITS_NAMED]
    ]


def _edits(ours: list[str], due: list[str]) -> list[tuple[int, int, int, int]]:
    """Compares from the first difference on, since comparing takes more than linear time."""
    same = next((n for n, pair in enumerate(zip(ours, due, strict=False)) if pair[0] != pair[1]), 0)
    stretch = slice(same, same + MAX_WORDS_COMPARED)
    opcodes = difflib.SequenceMatcher(None, ours[stretch], due[stretch]).get_opcodes()
    return [(a + same, b + same, c + same, d + same) for kind, a, b, c, d in opcodes if kind != "equal"]


def _untouched(root: Path, made: Manifest, path: str) -> str:
    name = path.removeprefix(f"{REPORTS}/")
    return _written(root, path) if holds(place(root, name), made.files[name]) else ""


def _written(root: Path, path: str) -> str:
    try:
        return read_text(root / path, MAX_REPORT_BYTES)
    except InputError:
        return ""  # its hash will name it


def _fate(file: Path) -> str:
    return "has been changed" if file.exists() else "is missing"


def _quoted(words: list[str]) -> str:
    return f"“{' '.join(words)[:80]}”" if words else "nothing"
