"""Grades a suite: finds the mutants, samples them, tries them, and says what was left out."""

from collections.abc import Sequence
from dataclasses import replace

from runbox.errors import InputError
from runbox.job import Job
from runbox.venv import Environment
from torchprobe.mutation import batches
from torchprobe.mutation.grades import Grade, GradingTask
from torchprobe.mutation.mutants import Mutant, find_mutants

MAX_MUTANTS = 1000
MAX_SECONDS = 300.0

_SHARE_STEP = 0.85


def grade(
    task: GradingTask,
    environment: Environment,
    job: Job,
    max_mutants: int = MAX_MUTANTS,
    seconds: float = MAX_SECONDS,
) -> Grade:
    """Try the task's mutants against its suite. Past either limit, the grade is of a random sample."""
    mutants: list[Mutant] = []
    notes = []
    for file, names in task.sources.items():
        job.progress(f"Seeding mistakes in {file.name}")
        try:
            mutants += find_mutants(file.resolve(), names, task.cache)
        except InputError as error:
            notes.append(str(error))
    sample = _sample(mutants, max_mutants, steady=len(batches.suite_groups(task)) > 1)
    graded = batches.try_mutants(sample, task, environment, job, seconds)
    return replace(graded, found=len(mutants), notes=[*notes, *graded.notes])


def regrade(earlier: Grade, task: GradingTask, environment: Environment, job: Job) -> Grade:
    """The grade with more tests, which may be all that `task` holds. The sources must be unchanged."""
    trials = batches.try_mutants(earlier.survivors, task, environment, job, MAX_SECONDS)
    kills = {mutant: verdict for mutant, verdict in trials.verdicts.items() if verdict.is_kill}
    return replace(
        earlier,
        verdicts={**earlier.verdicts, **kills},
        deciding_tests={
            **earlier.deciding_tests,
            **{m: test for m, test in trials.deciding_tests.items() if m in kills},
        },
    )


def _sample(mutants: Sequence[Mutant], most: int, steady: bool) -> list[Mutant]:
    """A `steady` sample takes one of a few fixed shares, so that an edit to one file leaves the others'."""
    ordered = sorted(mutants, key=lambda mutant: mutant.shuffle_key)
    if not steady or len(ordered) <= most:
        return ordered[:most]
    share = 1.0
    while share > _place(ordered[most]):
        share *= _SHARE_STEP
    return [mutant for mutant in ordered if _place(mutant) < share]


def _place(mutant: Mutant) -> float:
    return int.from_bytes(mutant.shuffle_key[:6]) / 2**48
