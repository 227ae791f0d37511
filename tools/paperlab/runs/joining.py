"""Joins the records of a run's commands into the one that a report cites."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from paperlab import stored
from paperlab.runs import record
from paperlab.runs.record import RECORD, Caution, Record
from paperlab.runs.spec import RunSpec
from runbox.folders import remove_tree


def seal(part: Record) -> str:
    """A digest that tells two runs of one command apart, since their files may differ."""
    return stored.digest(part.model_dump())


def join(spec: RunSpec, parts: Sequence[Record], store: Path, work: Path) -> Record:
    if len(parts) == 1 and parts[0].seed == spec.seed:
        return parts[0]
    label = spec.kind if spec.seed is None else f"seed{spec.seed}"
    joined = Record(
        name=f"{label}-{stored.digest([seal(part) for part in parts])[:12]}",
        kind=spec.kind,
        seed=spec.seed,
        steps=tuple(part.steps[0] for part in parts),
        failure=next((part.failure for part in parts if part.failure), ""),
        sources={name: mark for part in parts for name, mark in part.sources.items()},
        setting=parts[-1].setting,
        finished=max(part.finished for part in parts),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        cautions=tuple(
            dict.fromkeys([*(one for part in parts for one in part.cautions), *_after_a_crash(parts)])
        ),
        patches=tuple(dict.fromkeys(patch for part in parts for patch in part.patches)),
        outside={path: mark for part in parts for path, mark in part.outside.items()},
        seeds_overridden=any(part.seeds_overridden for part in parts),
        parts=tuple(part.name for part in parts),
        prepared=parts[0].prepared,
    )
    if record.find_in(store, joined.name) == joined:
        return joined
    folder = work / joined.name
    remove_tree(folder)
    for number, part in enumerate(parts, start=1):
        for name in part.contents():
            _share(store / part.name / name, folder / f"{number}{name.removeprefix('1')}")
    stored.save(folder / RECORD, joined)
    record.put_on_file(folder, store / joined.name)
    return joined


def _after_a_crash(parts: Sequence[Record]) -> Iterator[Caution]:
    for number, part in enumerate(parts, start=1):
        if part.failure and part.steps[0].files and not all(later.failure for later in parts[number:]):
            yield Caution(
                title="Commands ran after a crash",
                text=f"`{part.steps[0].command}` crashed, and the commands after it ran without its files.",
            )


def _share(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:  # not every disk has hard links
        shutil.copy2(source, target)
