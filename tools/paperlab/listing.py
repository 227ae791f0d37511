"""What the runs wrote and printed, listed so that a model can point at any number."""

import json
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from paperlab.claims.schema import Output
from paperlab.measuring.measurement import Option, Seed
from paperlab.measuring.patterns import covering
from paperlab.outputs.reading import STDOUT, Outputs, Reading
from paperlab.runs.record import Record, Runs, log_name, output_name

MAX_LINE = 300


def listing(runs: Runs, outputs: Mapping[Seed, Outputs], folder: str, search: str, most: int) -> str:
    """The first seed's outputs. `folder` is the workspace as the reader's tools know it."""
    record = min(runs.seeds, key=lambda one: sum(bool(step.failure) for step in one.steps), default=None)
    if record is None:
        return "Nothing has run, since there is no command."
    readings = [one for one in outputs[record.seed].readings if _has(one, record, search.lower().split())]
    lines = [f"Outputs of {record.label}:"]
    share = max(most // len(record.steps), 4)
    for number, step in enumerate(record.steps, 1):
        # Named numbers come first, and of those the ones that stand last, where results do.
        own = sorted((one for one in readings if one.command == number), key=_telling)
        if own or not search:
            lines.append(f"command {number}: {step.command}")
            lines += [f"  log: {Path(folder, record.folder, log_name(number))}"] * bool(step.log)
            lines += [f"  crashed, so nothing of it counts: {step.failure}"] * bool(step.failure)
            lines += [f"  {_described(one, record.seed)}" for one in own[:share]]
            lines += [f"  and {len(own) - share:,} more; give list_outputs a `search`"] * (len(own) > share)
            files = list(step.files)[:5] * (not search)
            lines += [f"  files, in {Path(folder, record.folder, str(number))}/: {', '.join(files)}"] * bool(
                files
            )
    return "\n".join([*lines, *outputs[record.seed].notes[:5]])


def as_data(output: Output) -> dict[str, object]:
    return output.model_dump(exclude_defaults=True, exclude={"origin", "accepted", "kept"})


def log_line(root: Path, runs: Runs, option: Option) -> str:
    """The line on which a candidate's number stands."""
    reading = option.reading
    if reading is None or option.line is None:
        return ""
    name = log_name(reading.command) if reading.file == STDOUT else output_name(reading.command, reading.file)
    for record in runs.seeds:
        if not record.steps[reading.command - 1].failure and (path := root / record.folder / name).is_file():
            with path.open(errors="replace", newline="\n") as lines:
                return next(islice(lines, option.line - 1, None), "").rstrip().rpartition("\r")[2][:MAX_LINE]
    return ""


def _has(reading: Reading, record: Record, words: list[str]) -> bool:
    text = " ".join((reading.key, reading.file, *reading.context, record.steps[reading.command - 1].command))
    return all(word in text.lower() for word in words)


def _telling(reading: Reading) -> tuple[bool, bool, int]:
    return not reading.named, reading.file != STDOUT, -(reading.points[-1].line or 0)


def _described(reading: Reading, seed: Seed) -> str:
    file, key = (
        json.dumps(covering({seed: name}), ensure_ascii=False) for name in (reading.file, reading.key)
    )
    last, values = reading.points[-1], [point.value for point in reading.points]
    line = f", line {last.line}" if last.line else ""
    if reading.count == 1:
        return f"file={file} key={key}: {last.value:.6g}{reading.unit}{line}"
    several = ", several runs in one" * reading.restarts
    return (
        f"file={file} key={key}: {reading.count:,} values{several}, "
        f"last {last.value:.6g}{reading.unit}, min {min(values):.6g}, max {max(values):.6g}{line}"
    )
