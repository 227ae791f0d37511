"""Sends work to the programs in `inside`, through a warm worker in the sandbox, and reads their results."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from runbox import venv, warm
from runbox.errors import CannotFinish
from runbox.executors.local import usable_cores
from runbox.files import write_file
from runbox.job import Job
from runbox.paths import inside
from runbox.text import read_text
from runbox.user_folders import home
from torchprobe.cache import Cache, Dependencies, content_hash
from torchprobe.examples import DeclaredExample
from torchprobe.mutation import PINNING_PREFIX
from torchprobe.schema import (
    CaseResult,
    FileDraft,
    ObservedCall,
    contracts_beside,
    result_from_json,
    target_from_json,
)
from torchprobe.sources import SourceFile

STEP_SECONDS = 30
"""Processor time for one import, one target's drafting or one test, unless `--timeout` says otherwise."""
FILES_PER_CALL = 16
MAX_RESULT_BYTES = 2**28
ENV = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
_DAY = 86_400

Record = dict[str, Any]


@dataclass
class _Drafting:
    """When a source's tests were last drafted, and the files that were read for them since."""

    started_ns: int = 0
    read: set[Path] = field(default_factory=set)


_draftings: defaultdict[str, _Drafting] = defaultdict(_Drafting)


def _grants(root: Path) -> list[Path]:
    """What the sandbox may read for an import root. Of the home folder, only its Python files."""
    return sorted(root.glob("*.py")) if home().is_relative_to(root) else [root]


@dataclass(frozen=True)
class Sandbox:
    environment: venv.Environment
    readable: tuple[Path, ...]
    cwd: Path
    job: Job
    cache: Cache

    @classmethod
    def open(
        cls, sources: Sequence[SourceFile], out: Path, job: Job, others: Sequence[Path] = ()
    ) -> "Sandbox":
        """Every call of one job has the same view of the disk, so that they all share one worker.

        The folders of the `others` can be read too.
        """
        environment = venv.prepare(sources[0].file.parent, job, install=False)
        roots = dict.fromkeys(
            [*(root for source in sources for root in source.roots), out, *(file.parent for file in others)]
        )
        outermost = [
            root
            for root in roots
            if not any(o != root and root.is_relative_to(o) and _grants(o) == [o] for o in roots)
        ]
        readable = tuple(path for root in outermost for path in _grants(root))
        sandbox = cls(
            environment,
            readable,
            next(filter(Path.is_dir, readable), out),
            job,
            Cache(readable, out, environment, job.options),
        )
        warm.prestart(sandbox.call(()), environment, job)
        return sandbox

    def call(self, arguments: Sequence[str], timeout: float | None = None) -> warm.Call:
        return warm.Call(arguments, self.cwd, self.readable, (Path(__file__).parent,), ENV, timeout)

    def run_program(
        self, program: str, entries: Sequence[Mapping[str, Any]], **settings: Any
    ) -> tuple[list[dict[str, Any]], str]:
        """Runs a program of `inside`, and returns the records that it wrote and what it printed."""
        with warm.scratch() as folder:
            results, request = folder / "results.jsonl", folder / "request.json"
            seconds = self.job.options.timeout or STEP_SECONDS
            write_file(
                request,
                json.dumps({"sources": entries, "results": str(results), "seconds": seconds, **settings}),
            )
            write_file(results, "")
            # Each step inside has its own limit, so that one that hangs does not end the others.
            call = self.call(("-m", module := f"torchprobe.inside.{program}", str(request)), _DAY)
            common = contracts_beside(Path(file) for entry in entries for file in entry.get("suites", ()))
            done = warm.run(replace(call, common=common, preload=[module]), self.environment, self.job)
            lines = read_text(inside(folder.parent, results), MAX_RESULT_BYTES).split("\n")[:-1]
        if done.stopped == "memory" or done.stopped == "output":
            why = (
                f"It was stopped for the {done.stopped} that it took. Name one class, or give it a "
                "smaller example."
            )
            lines += [json.dumps({"file": entry["file"], "stopped": why}) for entry in entries]
        elif done.exit_code:
            raise CannotFinish(
                f"The checks could not run in {self.environment.python}:\n{done.output[-1500:]}"
            )
        try:
            return [json.loads(line) for line in lines], done.output
        except ValueError:
            raise CannotFinish(
                "The code under test wrote over the results. Test its files one by one to find it."
            ) from None

    def read_by(self, source: SourceFile) -> set[Path]:
        return {source.file, *_draftings[str(source.file)].read}

    def _in_batches(
        self, doing: str, program: str, entries: Sequence[Mapping[str, Any]], **settings: Any
    ) -> Iterator[Record]:
        rounds = -(-len(entries) // (FILES_PER_CALL * usable_cores()))
        size = -(-len(entries) // (rounds * usable_cores())) if entries else 1
        batches = [entries[start : start + size] for start in range(0, len(entries), size)]
        self.job.progress(doing, 0, len(entries))
        with ThreadPoolExecutor(usable_cores()) as pool:
            for index, records in enumerate(
                pool.map(lambda batch: self.run_program(program, batch, **settings)[0], batches), 1
            ):
                self.job.progress(doing, min(index * size, len(entries)), len(entries))
                yield from records

    def _cached(
        self, doing: str, program: str, entries: Sequence[Mapping[str, Any]], **settings: Any
    ) -> Iterator[Record]:
        """Like `_in_batches`, but reuses a file's records while all that was read for it is unchanged."""
        keys = {entry["file"]: _key(program, entry, settings) for entry in entries}
        started = time.time_ns()
        found: dict[str, list[Record] | None] = {file: self.cache.get(key) for file, key in keys.items()}
        waiting = [entry for entry in entries if found[entry["file"]] is None]
        new: dict[str | None, list[Record]] = {}
        for record in self._in_batches(doing, program, waiting, **settings):
            new.setdefault(record.get("file"), []).append(record)
        for entry in entries:
            file = entry["file"]
            # A record that names no file is stored with every file's.
            records = found[file] or [*new.get(None, [])[:1], *new.get(file, [])]
            read = {Path(file), *(Path(str(name)) for record in records for name in record.get("read", ()))}
            # A limit that was reached on a busy machine may not be reached again.
            if found[file] is None and not any("stopped" in one or "limited" in one for one in records):
                asked = [record["search"] for record in records if "search" in record]
                self.cache.put(keys[file], records, Dependencies(started, read, asked))
            if program == "draft_tests" and not entry["extra"]:
                _draftings[file] = _Drafting(started)
            if program == "draft_tests" or settings.get("diagnose"):
                _draftings[file].read |= read
            yield from records

    def keep_pins(self, source: SourceFile, suite: Path, shared: Path, nodes: Sequence[str]) -> None:
        """Caches the pins of a suite that was just written as passed, so the next run skips them."""
        ended = [asdict(CaseResult(f"{suite.name}::{node}", "passed")) for node in nodes]
        key = _key("runner", _entry(source, suites=[str(suite)]), {"diagnose": False, "only": PINNING_PREFIX})
        records = [{"file": str(source.file), "result": result} for result in ended]
        started = _draftings[str(source.file)].started_ns
        self.cache.put(key, records, Dependencies(started, self.read_by(source), written=[shared]))

    def observe(
        self,
        sources: Sequence[SourceFile],
        examples: Mapping[Path, Mapping[str, DeclaredExample]],
        tests: Mapping[Path, Sequence[Path]],
    ) -> list[ObservedCall]:
        """How the project's own `tests` and models build and call each target, the smallest first."""
        entries = [
            _entry(
                source, examples=_declared(examples[source.file]), tests=list(map(str, tests[source.file]))
            )
            for source in sources
            if not source.error and (source.may_call_others or tests[source.file])
        ]
        records = self._cached("Watching how the code is called", "observe", entries)
        found = [ObservedCall(**record["observed_call"]) for record in records if "observed_call" in record]
        return sorted(found, key=lambda seen: (not seen.trusted, seen.weights, not seen.sizes, str(seen)))

    def draft_tests(
        self,
        sources: Sequence[SourceFile],
        examples: Mapping[Path, Mapping[str, DeclaredExample]],
        observed_calls: Sequence[ObservedCall],
        extra: Mapping[Path, Sequence[str]] | None = None,
    ) -> dict[Path, FileDraft]:
        """Finds each file's targets, works out how to call them, and drafts their tests.

        With `extra`, it drafts only the extra pins of the targets named there.
        """
        file_drafts = {source.file: FileDraft(error=source.error) for source in sources}
        entries = [
            _entry(
                source,
                examples=_declared(examples[source.file]),
                observed_calls=[asdict(seen) for seen in observed_calls if seen.file == str(source.file)],
                extra=(extra or {}).get(source.file, []),
            )
            for source in sources
            if not source.error
        ]
        for record in self._cached("Working out how to call the code", "draft_tests", entries):
            if "categories" in record:
                for draft in file_drafts.values():
                    draft.categories = record["categories"]
                continue
            draft = file_drafts[Path(record["file"])]
            if "target" in record and record["target"]["name"] not in (
                target.name for target in draft.targets
            ):
                draft.targets.append(target_from_json(record["target"]))
            draft.names = record.get("names", draft.names)
            draft.as_script = record.get("as_script", draft.as_script)
            draft.error = str(record.get("error", draft.error or record.get("stopped", "")))
        return file_drafts

    def test(
        self, suites: Mapping[SourceFile, Sequence[Path]], root: Path, diagnose: bool = False, only: str = ""
    ) -> dict[Path, list[CaseResult]]:
        """Run each source's suites. `diagnose` looks for the line and the smallest input behind each
        failure, and `only` keeps to the tests with that in their names.
        """
        entries = [_entry(source, suites=list(map(str, files))) for source, files in suites.items() if files]
        results: dict[Path, list[CaseResult]] = {source.file: [] for source in suites}
        run = self._cached if diagnose or only else self._in_batches
        for record in run(
            "Running the tests", "runner", entries, root=str(root), diagnose=diagnose, only=only
        ):
            if "result" in record:
                results[Path(record["file"])].append(result_from_json(record["result"]))
        return results


def _key(program: str, entry: Mapping[str, Any], settings: Mapping[str, Any]) -> object:
    """A cache key. It holds a suite's name and text but not its folder, which is new for each draft."""
    suites = [(Path(file).name, content_hash(Path(file))) for file in entry.get("suites", ())]
    return program, {**entry, "suites": suites}, {**settings, "root": None}


def _declared(examples: Mapping[str, DeclaredExample]) -> dict[str, dict[str, str]]:
    return {name: example.arguments for name, example in examples.items()}


def _entry(source: SourceFile, **more: Any) -> dict[str, Any]:
    paths = {"file": str(source.file), "home": str(source.home), "roots": list(map(str, source.roots))}
    facts = {"module": source.module, "by_path": source.by_path, "traits_above": list(source.traits_above)}
    return {**paths, **facts, "only": source.only, **more}
