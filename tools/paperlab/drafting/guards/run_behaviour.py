"""Objects if the command caught an error, missed a file, read old results or used part of the data."""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from paperlab.claims.flags import SCRIPT, settings_of
from paperlab.claims.schema import Quantity
from paperlab.drafting.candidates.crashes import may_answer
from paperlab.drafting.candidates.index import ReadingIndex
from paperlab.measuring.measurement import Measurement, Sample
from paperlab.outputs.file_kinds import DELIMITED, LOGS
from paperlab.outputs.reading import Outputs, RunBehaviour
from paperlab.runs.cautions import is_data
from paperlab.runs.inventory import CODE, SETTINGS, is_earlier_result
from paperlab.sources.values import numbers_in

MAX_SEARCHED = 2**16  # bytes of a file; in more, any number turns up by chance

_APPENDED_TO = (*LOGS, *DELIMITED)
_DECIMAL = re.compile(rb"-?\d{1,15}\.\d{1,20}")
_PICKLED_FLOAT = re.compile(rb"G([\x3f\x40].{7})", re.DOTALL)


class BehaviourGuard:
    def __init__(
        self,
        index: ReadingIndex,
        root: Path | None,
        prose: Sequence[str],
        preparation: Sequence[RunBehaviour],
    ) -> None:
        self._preparation = preparation
        self._index, self._root = index, root
        self._stated = numbers_in(" ".join(prose))
        self._numbers = cache(self._numbers_of)
        self._old_files = cache(self._old_files_of)
        self._skipped_step = cache(self._skipped_step_of)

    def doubt_about(self, quantity: Quantity, measurement: Measurement) -> str:
        for seed, sample in measurement.samples.items():
            run = self._index.measurer.outputs[seed]
            if doubt := (
                self._near_a_crash(quantity, sample, run)
                or self._skipped_step(seed, sample.reading.command)
                or self._read_back(seed, sample)
                or self._of_a_part(sample, run)
            ):
                return doubt
        return ""

    def _near_a_crash(self, quantity: Quantity, sample: Sample, run: Outputs) -> str:
        """Another script's crash may have cost this one its input. Runs of one script are independent."""
        own = sample.reading.command
        for failed in run.failures:
            line = run.commands[failed - 1]
            if settings_of(line).get(SCRIPT) == settings_of(run.commands[own - 1]).get(SCRIPT):
                continue
            if failed < own:
                return f"It comes after `{line}` crashed, and may rest on that."
            if may_answer(self._index, failed, quantity, sample.reading):
                return f"`{line}` crashed after it, and might have given the final number."
        return ""

    def _skipped_step_of(self, seed: int | None, command: int) -> str:
        run = self._index.measurer.outputs[seed]
        made = {
            name for behaviour in (*self._preparation, *run.behaviour.values()) for name in behaviour.written
        }
        made |= {str(folder) for name in made for folder in PurePosixPath(name).parents}
        for behaviour in (*self._preparation, *map(run.behaviour.__getitem__, _leading_to(run, command))):
            if behaviour.caught:
                return f"The script caught an error ({behaviour.caught[0]}) and went on."
            # Code may try several places, or several suffixes, for one file.
            found = {PurePosixPath(name).stem for name, exists in behaviour.probed.items() if exists}
            for name, exists in behaviour.probed.items():
                path = PurePosixPath(name)
                if not (exists or name in made or path.stem in found or path.name.startswith(".")):
                    return f"The script looked for `{name}`, did not find it, and went on without it."
        return ""

    def _read_back(self, seed: int | None, sample: Sample) -> str:
        digits = len(f"{sample.raw:.12g}".partition(".")[2])
        for name, is_telling in self._old_files(seed, sample.reading.command):
            if name == sample.reading.file and name.endswith(_APPENDED_TO):
                continue  # only the added lines count
            near = (abs(one * scale - sample.raw) for one in self._numbers(name) for scale in (1, 100))
            if any(gap <= 0.51 * 10.0 ** -max(digits, 2) for gap in near):
                return f"The number stands in `{name}`, which the run read and which was there before it."
            if is_telling:
                return f"The run read `{name}`, which was there before it and may hold an earlier run's work."
        return ""

    def _old_files_of(self, seed: int | None, command: int) -> list[tuple[str, bool]]:
        """The workspace's files that a run read but could have done without, or wrote to as well."""
        run = self._index.measurer.outputs[seed]
        written = {
            name
            for number, behaviour in run.behaviour.items()
            if number <= command
            for name in behaviour.written
        }
        found = []
        for number in _leading_to(run, command):
            behaviour = run.behaviour[number]
            for name in sorted(behaviour.read):
                if (
                    not (behaviour.probed.get(name) or name in written)
                    or name.endswith(CODE)
                    or not self._path(name)
                ):
                    continue
                if name not in written:
                    is_input = is_data(name) or name.endswith(SETTINGS) or name in run.commands[number - 1]
                    found += [] if name.endswith(SETTINGS) else [(name, not is_input)]
                elif not is_earlier_result(PurePosixPath(name)):  # or else the run never saw the old one
                    found.append((name, name.endswith(_APPENDED_TO) and not is_data(name)))
        return found

    def _path(self, name: str) -> Path | None:
        if self._root is None or name.startswith("/") or ".." in PurePosixPath(name).parts:
            return None
        path = self._root / name
        with suppress(OSError):
            return path if path.is_file() and path.stat().st_size else None
        return None

    def _numbers_of(self, name: str) -> list[float]:
        path = self._path(name)
        with suppress(OSError):
            if path and path.stat().st_size <= MAX_SEARCHED:
                content = path.read_bytes()
                pickled = _PICKLED_FLOAT.findall(content) if content.startswith((b"\x80", b"PK")) else []
                return [
                    *map(float, _DECIMAL.findall(content)),
                    *(struct.unpack(">d", one)[0] for one in pickled),
                ]
        return []

    def _of_a_part(self, sample: Sample, run: Outputs) -> str:
        behaviour = run.behaviour.get(sample.reading.command)
        for whole, part in behaviour.parts.items() if behaviour else ():
            asked = numbers_in(run.commands[sample.reading.command - 1])
            is_planned = whole in self._stated and part not in self._stated
            if (is_planned or (part in asked and whole not in asked)) and 0 < part <= whole / 2:
                is_the_score = any(
                    abs(scale * part / whole - sample.raw) < 0.01 * scale for scale in (1, 100)
                )
                if not is_the_score:
                    return f"The run speaks of only {part:,.0f} of {whole:,.0f}."
        return ""


def _leading_to(run: Outputs, command: int) -> Iterator[int]:
    """The command, and the earlier ones whose files it read."""
    if own := run.behaviour.get(command):
        yield command
        yield from (
            number
            for number, behaviour in run.behaviour.items()
            if number < command and behaviour.written & own.read
        )
