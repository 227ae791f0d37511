"""Grades a test suite by how many seeded mistakes it notices."""

from torchprobe.mutation.grades import PINNING_PREFIX, Grade, GradingTask, MutantVerdict, isolated_pytest_args
from torchprobe.mutation.grading import grade, regrade
from torchprobe.mutation.mutants import Mutant

__all__ = [
    "PINNING_PREFIX",
    "Grade",
    "GradingTask",
    "Mutant",
    "MutantVerdict",
    "grade",
    "isolated_pytest_args",
    "regrade",
]
