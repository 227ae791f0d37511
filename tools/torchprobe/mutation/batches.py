"""Splits the mutants by the suites that reach them, tries the groups in parallel, and caches verdicts."""

import math
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from runbox.executors.local import usable_cores
from runbox.job import Job, Progress
from runbox.venv import Environment
from torchprobe.cache import Dependencies, content_hash, digest
from torchprobe.mutation.grades import Grade, GradingTask, MutantVerdict
from torchprobe.mutation.mutants import Mutant
from torchprobe.mutation.trials import Trials


@dataclass
class SuiteGroup:
    """Suites that run some of the same code. No other suite can notice a mutant of it."""

    suite: list[Path]
    read: set[Path] = field(default_factory=set)
    mutants: list[Mutant] = field(default_factory=list)


def suite_groups(task: GradingTask) -> list[SuiteGroup]:
    """All suites form one group, unless we know which files each of them reads."""
    mutated = {file.resolve() for file in task.sources}
    if not task.suite or not all(file in task.reads for file in task.suite):
        return [SuiteGroup(list(task.suite), mutated)]
    found: list[SuiteGroup] = []
    for file in task.suite:
        group = SuiteGroup([file], {path.resolve() for path in task.reads[file]})
        own = group.read & mutated
        for other in [other for other in found if other.read & own]:
            found.remove(other)
            group = SuiteGroup([*other.suite, *group.suite], other.read | group.read)
        found.append(group)
    return [replace(group, suite=sorted(group.suite, key=list(task.suite).index)) for group in found]


def _key(group: SuiteGroup, task: GradingTask) -> object:
    suites = [(file.name, content_hash(file)) for file in group.suite]
    sources = digest({str(mutant.file): mutant.source for mutant in group.mutants})
    edits = [(str(m.file), m.start, m.end, m.replacement) for m in group.mutants]
    return "mutants", suites, sources, edits, task.in_order


def _one_batch_per_core(waiting: Sequence[SuiteGroup]) -> list[list[SuiteGroup]]:
    """One batch for each core, of about equal work."""
    batches: list[list[SuiteGroup]] = [[] for _ in range(min(usable_cores(), len(waiting)))]
    for group in sorted(waiting, key=lambda group: -len(group.mutants)):
        min(batches, key=lambda batch: sum(len(one.mutants) for one in batch)).append(group)
    return batches


def _run(
    batches: Sequence[Sequence[SuiteGroup]],
    task: GradingTask,
    environment: Environment,
    job: Job,
    seconds: float,
) -> list[Trials]:
    shares = [
        sorted((m for group in batch for m in group.mutants), key=lambda m: m.shuffle_key)
        for batch in batches
    ]
    total, done = sum(map(len, shares)), [0] * len(batches)

    def run(index: int) -> Trials:
        def tell(progress: Progress) -> None:
            done[index] = progress.done or 0
            job.on_progress(replace(progress, done=sum(done), total=total))

        part = replace(task, suite=[file for group in batches[index] for file in group.suite])
        # Twice its share, since a count of mutants says little of which batch will finish last.
        cores = min(usable_cores(), math.ceil(2 * usable_cores() * len(shares[index]) / total))
        trials = Trials(part, environment, replace(job, on_progress=tell), seconds, cores)
        trials.run(shares[index])
        return trials

    with ThreadPoolExecutor(len(batches) or 1) as pool:
        return list(pool.map(run, range(len(batches))))


def try_mutants(
    mutants: Collection[Mutant], task: GradingTask, environment: Environment, job: Job, seconds: float
) -> Grade:
    """Mutants that there was no time for get no verdict."""
    every, started = suite_groups(task), time.time_ns()
    cache = task.cache if all(file in task.reads for file in task.suite) else None
    for mutant in mutants:
        next((group for group in every if mutant.file in group.read), every[0]).mutants.append(mutant)
    verdicts: dict[Mutant, MutantVerdict] = {}
    deciding_tests: dict[Mutant, str] = {}
    waiting = []
    for group in (group for group in every if group.mutants and group.suite):
        if cache and (kept := cache.get(_key(group, task))):
            for mutant, (verdict, deciding_test) in zip(group.mutants, kept, strict=True):
                verdicts[mutant] = MutantVerdict(verdict)
                deciding_tests.update({mutant: deciding_test} if deciding_test else {})
        else:
            waiting.append(group)
    batches, tests, notes = _one_batch_per_core(waiting), 0, list[str]()
    for batch, trials in zip(batches, _run(batches, task, environment, job, seconds), strict=True):
        verdicts |= trials.verdicts
        deciding_tests |= trials.deciding_tests
        tests += len(trials.baseline.usual_seconds) if trials.baseline else 0
        notes += (remarks := list(trials.notes()))
        for group in batch:
            # A time limit may depend on the machine's load.
            sure = all(
                verdicts.get(mutant, MutantVerdict.TIMED_OUT) is not MutantVerdict.TIMED_OUT
                for mutant in group.mutants
            )
            if cache and sure and not remarks:
                ended = [(verdicts[mutant], deciding_tests.get(mutant)) for mutant in group.mutants]
                cache.put(_key(group, task), ended, Dependencies(started, group.read))
    return Grade(verdicts, len(mutants), tests, list(dict.fromkeys(notes)), deciding_tests)
