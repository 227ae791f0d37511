"""test-architect adds pinning tests for the mutants that its first suite lets through."""

from orchestrator import api
from probe_projects import Project
from runbox import venv
from runbox.job import Job
from torchprobe.mutation import GradingTask, grade
from torchprobe.sandbox import ENV

SOURCE = '''
import torch


def squash(x, gain=2.0):
    """x: (batch, length)"""
    if gain < 0:
        raise ValueError("gain must not be negative")
    return torch.tanh(gain * x) if x.size(1) > 12 else gain * x
'''


def test_the_written_suite_holds_the_tests_that_the_score_counts(shared_folder):
    folder = Project(shared_folder).emptied().folder
    source, suite = folder / "model.py", folder / "tests/test_model.py"
    source.write_text(SOURCE)

    def architect():
        return api.run("test-architect", inputs={"path": "model.py"}, project=folder).data["mutation"]

    reported, text = architect(), suite.read_text()
    assert "contracts.pinned_refusals" in text
    assert "contracts.pinned_corners" in text
    assert "contracts.pinned_dtypes" not in text, "an extra test that kills nothing is left out"
    assert all(survivor["reached"] for survivor in reported["survivors"])

    task = GradingTask({source: None}, [suite], folder, [folder], ENV)
    regraded = grade(task, venv.prepare(folder, Job(), install=False), Job())
    assert (regraded.killed, regraded.total, regraded.notes) == (reported["killed"], reported["total"], [])
    assert (architect(), suite.read_text()) == (reported, text)
