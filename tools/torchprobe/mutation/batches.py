"""Shares out mutants whose suites have no code in common, and keeps the verdicts of each share."""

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
from torchprobe.mutation.grades import Grade, Subject, Verdict
from torchprobe.mutation.mutants import Mutant
from torchprobe.mutation.trials import Trials


@dataclass
class Unit:
    """Suites that run some of the same code. No other suite can notice a mutant of it."""

    suite: list[Path]
    read: set[Path] = field(default_factory=set)
    mutants: list[Mutant] = field(default_factory=list)


def units(subject: Subject) -> list[Unit]:
    """One for all, unless we know what each suite reads."""
    mutated = {file.resolve() for file in subject.sources}
    if not subject.suite or not all(file in subject.reads for file in subject.suite):
        return [Unit(list(subject.suite), mutated)]
    found: list[Unit] = []
    for file in subject.suite:
        unit = Unit([file], {path.resolve() for path in subject.reads[file]})
        own = unit.read & mutated
        for other in [other for other in found if other.read & own]:
            found.remove(other)
            unit = Unit([*other.suite, *unit.suite], other.read | unit.read)
        found.append(unit)
    return [replace(unit, suite=sorted(unit.suite, key=list(subject.suite).index)) for unit in found]


def _key(unit: Unit, subject: Subject) -> object:
    suites = [(file.name, content_hash(file)) for file in unit.suite]
    sources = digest({str(mutant.file): mutant.source for mutant in unit.mutants})
    edits = [(str(m.file), m.start, m.end, m.replacement) for m in unit.mutants]
    return "mutants", suites, sources, edits, subject.in_order


def _dealt(waiting: Sequence[Unit]) -> list[list[Unit]]:
    """One batch for each core, of about equal work."""
    batches: list[list[Unit]] = [[] for _ in range(min(usable_cores(), len(waiting)))]
    for unit in sorted(waiting, key=lambda unit: -len(unit.mutants)):
        min(batches, key=lambda batch: sum(len(one.mutants) for one in batch)).append(unit)
    return batches


def _run(
    batches: Sequence[Sequence[Unit]], subject: Subject, environment: Environment, job: Job, seconds: float
) -> list[Trials]:
    shares = [sorted((m for unit in batch for m in unit.mutants), key=lambda m: m.lot) for batch in batches]
    total, done = sum(map(len, shares)), [0] * len(batches)

    def run(index: int) -> Trials:
        def tell(progress: Progress) -> None:
            done[index] = progress.done or 0
            job.on_progress(replace(progress, done=sum(done), total=total))

        part = replace(subject, suite=[file for unit in batches[index] for file in unit.suite])
        # Twice its share, since a count of mutants says little of which batch will finish last.
        cores = min(usable_cores(), math.ceil(2 * usable_cores() * len(shares[index]) / total))
        trials = Trials(part, environment, replace(job, on_progress=tell), seconds, cores)
        trials.run(shares[index])
        return trials

    with ThreadPoolExecutor(len(batches) or 1) as pool:
        return list(pool.map(run, range(len(batches))))


def tried(
    mutants: Collection[Mutant], subject: Subject, environment: Environment, job: Job, seconds: float
) -> Grade:
    """The verdicts that there was time for."""
    every, started = units(subject), time.time_ns()
    cache = subject.cache if all(file in subject.reads for file in subject.suite) else None
    for mutant in mutants:
        next((unit for unit in every if mutant.file in unit.read), every[0]).mutants.append(mutant)
    verdicts: dict[Mutant, Verdict] = {}
    deciders: dict[Mutant, str] = {}
    waiting = []
    for unit in (unit for unit in every if unit.mutants and unit.suite):
        if cache and (kept := cache.get(_key(unit, subject))):
            for mutant, (verdict, decider) in zip(unit.mutants, kept, strict=True):
                verdicts[mutant] = Verdict(verdict)
                deciders.update({mutant: decider} if decider else {})
        else:
            waiting.append(unit)
    batches, tests, notes = _dealt(waiting), 0, list[str]()
    for batch, trials in zip(batches, _run(batches, subject, environment, job, seconds), strict=True):
        verdicts |= trials.verdicts
        deciders |= trials.deciders
        tests += len(trials.survey.usual_seconds) if trials.survey else 0
        notes += (remarks := list(trials.notes()))
        for unit in batch:
            # A time limit may depend on the machine's load.
            sure = all(
                verdicts.get(mutant, Verdict.TIMED_OUT) is not Verdict.TIMED_OUT for mutant in unit.mutants
            )
            if cache and sure and not remarks:
                ended = [(verdicts[mutant], deciders.get(mutant)) for mutant in unit.mutants]
                cache.put(_key(unit, subject), ended, Dependencies(started, unit.read))
    return Grade(verdicts, len(mutants), tests, list(dict.fromkeys(notes)), deciders)
