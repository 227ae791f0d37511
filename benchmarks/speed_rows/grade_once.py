"""Grades tests/ against src/ from a cold start, and prints the tally with all the CPU time that it took.

The arguments are the number of scores, 2 or 1, and then pytest's.
"""

import json
import sys
from pathlib import Path

import psutil

from runbox import venv
from runbox.job import Job
from torchprobe.mutation import GradingTask, grade, trials


def cpu_seconds() -> float:
    """The worker still lives, so no `wait` has counted it."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in family)


def main() -> None:
    project, job = Path.cwd(), Job()
    if sys.argv[1] == "1":  # as for a suite with no pinning tests, such as a user's own
        vars(trials)["PINNING_PREFIX"] = "no test is called this"
    task = GradingTask(
        sources=dict.fromkeys(project.glob("src/*.py")),
        suite=sorted(project.glob("tests/test_*.py")),
        cwd=project,
        readable=[project],
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        pytest_args=sys.argv[2:],
    )
    graded = grade(task, venv.prepare(project, job, install=False), job)
    print(json.dumps({"killed": graded.killed, "tried": len(graded.verdicts), "cpu_seconds": cpu_seconds()}))


if __name__ == "__main__":
    main()
