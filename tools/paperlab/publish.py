"""Writes a report's files. One that is in the way and is not ours is kept, never overwritten."""

import hashlib
import os
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path

from paperlab import manifest, stored
from paperlab.claims.store import ClaimsFile
from paperlab.judging.assessment import Assessment
from paperlab.manifest import Manifest, Published, ResultSet, RunNames
from paperlab.report.charts import Chart
from paperlab.report.document import compose
from paperlab.report.page import to_html
from paperlab.runs.record import RECORD
from paperlab.workspace import CLAIMS, PLAN, REFERENCE_IMAGES, REPORT, REPORT_PAGE, REPORTS, state
from runbox.files import sha256, write_file
from runbox.paths import inside

KEPT = "kept"


@dataclass(frozen=True)
class Publication:
    pictures: tuple[Path, ...]
    kept: tuple[Path, ...]  # where the files that were in the way have gone


def publish(assessment: Assessment, claims_file: ClaimsFile) -> Publication:
    root = assessment.evidence.root
    document = compose(assessment, claims_file)
    ours = _still_ours(root)
    charts = {name: _recipe(p) for name, p in document.pictures.items() if isinstance(p, Chart)}
    contents = {}
    for name, picture in document.pictures.items():
        if isinstance(picture, Path):
            contents[name] = picture.read_bytes()
        elif isinstance(picture, bytes):
            contents[name] = picture
        elif name in ours and ours[name].chart == charts[name]:
            contents[name] = place(root, name).read_bytes()
        else:
            contents[name] = _draw(picture)
    contents[Path(REPORT_PAGE).name] = to_html(document.markdown, contents).encode()
    contents[Path(REPORT).name] = document.markdown.encode()
    files = {
        name: Published(sha256=hashlib.sha256(content).hexdigest(), chart=charts.get(name, ""))
        for name, content in contents.items()
    }
    changed = {name: one for name, one in contents.items() if not holds(place(root, name), files[name])}
    kept = _replace_together(root, changed, _manifest(assessment, files, document.markdown), ours)
    for name in ours.keys() - contents.keys():
        place(root, name).unlink()
    return Publication(tuple(place(root, name) for name in document.pictures), kept)


def _replace_together(
    root: Path, contents: Mapping[str, bytes], made: Manifest, ours: Container[str]
) -> tuple[Path, ...]:
    """Every file is written beside its place before any takes it, so a full disk spoils nothing."""
    record = state(root, manifest.FILE)
    targets = [*(place(root, name) for name in contents), record]
    try:
        for name, content in contents.items():
            write_file(_waiting(place(root, name)), content)
        stored.save(_waiting(record), made)
        in_the_way = [name for name in contents if name not in ours and os.path.lexists(place(root, name))]
        kept = tuple(_keep(root, place(root, name)) for name in in_the_way)
        for target in targets:
            _waiting(target).replace(target)
    finally:
        for target in targets:
            with suppress(OSError):
                _waiting(target).unlink()
    return kept


def _waiting(file: Path) -> Path:
    return file.with_name(f".{file.name}.partial")


def place(root: Path, name: str) -> Path:
    """A file of the report. A link at the file itself is not followed."""
    return inside(inside(root, Path(REPORTS)), Path(name).parent) / Path(name).name


def holds(file: Path, published: Published) -> bool:
    return file.is_file() and not file.is_symlink() and sha256(file) == published.sha256


def _still_ours(root: Path) -> dict[str, Published]:
    try:
        files = manifest.load(root).files
    except (FileNotFoundError, stored.Altered):
        return {}
    return {name: published for name, published in files.items() if holds(place(root, name), published)}


def _keep(root: Path, file: Path) -> Path:
    names = (file.name if copy == 1 else f"{file.stem}-{copy}{file.suffix}" for copy in count(1))
    free = next(path for name in names if not os.path.lexists(path := place(root, f"{KEPT}/{name}")))
    free.parent.mkdir(exist_ok=True)
    return file.rename(free)


def _recipe(chart: Chart) -> str:
    return stored.digest([repr(chart), sha256(Path(__file__).parent / "report" / "drawing.py")])


@lru_cache(maxsize=16)
def _draw(chart: Chart) -> bytes:
    from paperlab.report.drawing import draw

    return draw(chart)


def _manifest(assessment: Assessment, files: Mapping[str, Published], text: str) -> Manifest:
    evidence = assessment.evidence
    records = evidence.runs.all()
    sources = {name: mark for record in records for name, mark in record.sources.items()}
    quoted = {PLAN, *(claim.source.partition(":")[0] for claim in evidence.claims.claims)}
    for name, item in evidence.files.items.items():
        if name in quoted or name.startswith((f"{REFERENCE_IMAGES}/", "src/")) or manifest.is_code(name):
            sources[name] = item.fingerprint
    relied_on = [trial.experiment for verdict in assessment.verdicts for trial in verdict.relied_on]
    experiments = zip(evidence.claims.experiments, evidence.experiments, strict=True)
    return Manifest(
        circumstances=evidence.circumstances,
        runs=RunNames.of(evidence.runs),
        records={record.name: sha256(evidence.root / record.folder / RECORD) for record in records},
        sources={**sources, CLAIMS: sha256(evidence.root / CLAIMS)},
        files=dict(files),
        status=str(assessment.status),
        classes={verdict.claim.name: str(verdict.grade) for verdict in assessment.verdicts},
        batches=(
            ResultSet.of(evidence.pairing),
            *(ResultSet.of(pairing, experiment in relied_on) for experiment, pairing in experiments),
        ),
        text=text,
    )
