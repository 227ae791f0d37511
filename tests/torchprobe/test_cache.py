"""What is kept between runs saves work, and never changes a result."""

import json
import time

import pytest

from probe_projects import Project
from runbox import venv, warm
from runbox.job import Job, Options
from torchprobe import examination, scoring
from torchprobe.cache import Cache, Dependencies

GAIN = '''
    from pathlib import Path

    from consts import SHIFT

    GAIN = float(Path(__file__).with_name(".gain").read_text())


    def scale(x):
        """x: (batch, dim)"""
        return torch.tanh(x * GAIN) + SHIFT
'''
SQUASH = '''
    class Squash(nn.Module):
        """x: (batch, dim)"""

        def __init__(self, dim):
            super().__init__()
            self.bias = nn.Parameter(torch.zeros(dim))

        def forward(self, x):
            return torch.sigmoid(x + self.bias).clamp(max=0.9999)
'''


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def test_only_what_read_a_changed_file_is_done_again(tmp_path, monkeypatch):
    project, asked, run = Project(tmp_path), [], warm.run
    project.write("src/gain.py", GAIN)
    project.write("src/squash.py", SQUASH)
    project.write("src/consts.py", "SHIFT = 1\n", header="")
    project.write("src/.gain", "2", header="")

    def noting(call, *rest):
        asked.append((tmp_path / call.args[-1]).read_text())
        return run(call, *rest)

    def report(mutation=True):
        """As in a new process. Gives the answer, and the modules that the sandbox was asked about."""
        for remembered in (examination._drafted, examination._selected, scoring._last, asked):
            remembered.clear()
        result = project.report("src", mutation)
        return result, [name for name in ("gain", "squash") if f"src/{name}.py" in "".join(asked)]

    monkeypatch.setattr(warm, "run", noting)
    first, _ = report()
    suites = {file: file.read_text() for file in (tmp_path / "tests").iterdir()}
    again, redone = report()
    assert (again.data, redone) == (first.data, [])
    assert {file: file.read_text() for file in suites} == suites

    for name, old, new in (("src/consts.py", "SHIFT = 1\n", "SHIFT = 3\n"), ("src/.gain", "2", "4")):
        project.write(name, new, header="")
        changed, redone = report(mutation=False)
        assert (changed.exit_code, redone) == (1, ["gain"])
        project.write(name, old, header="")


@pytest.fixture
def opened(tmp_path):
    environment = venv.prepare(tmp_path, Job(), install=False)
    return lambda **options: Cache([tmp_path], tmp_path / "tests", environment, Options(**options))


def test_a_new_file_other_data_or_other_options_are_a_miss(tmp_path, opened):
    (tmp_path / "weights.bin").write_text("1")
    opened().put("key", [1])
    assert (opened().get("key"), opened(timeout=5).get("key")) == ([1], None)
    for name in ("weights.bin", "torch_extras.py"):
        opened().put("key", [1])
        time.sleep(0.02)
        (tmp_path / name).write_text("2")
        assert opened().get("key") is None


def test_a_searched_file_counts_by_what_the_search_finds(tmp_path, opened):
    train = tmp_path / "train.py"
    train.write_text("dim = 8\nprint(dim)\n")
    asked = [([str(tmp_path)], "assigns", "dim"), ([str(tmp_path)], "says", "training")]
    opened().put("key", [1], Dependencies(time.time_ns(), searches=asked))
    for text, kept in (("dim = 8\nprint(dim + 1)", [1]), ("dim = 9", None), ("dim = 8\nadam.step()", None)):
        train.write_text(text)
        assert opened().get("key") == kept


def test_nothing_is_kept_of_a_file_that_changed_during_the_work(tmp_path, opened):
    started = time.time_ns() - 10**8
    (tmp_path / "model.py").write_text("x = 1")
    opened().put("key", [1], Dependencies(started, [tmp_path / "model.py"]))
    assert opened().get("key") is None


@pytest.mark.parametrize(
    "damage",
    [{"version": 2}, {"value": [2]}, {"read": 3}, {"searches": [[["/"], "says", "script"]]}, "[1", "null"],
    ids=str,
)
def test_a_damaged_or_newer_entry_is_a_miss(opened, damage):
    cache = opened()
    cache.put("key", [1])
    file = cache._file("key")
    file.write_text(damage if isinstance(damage, str) else json.dumps(json.loads(file.read_text()) | damage))
    assert cache.get("key") is None


def test_it_is_off_on_request_and_with_the_network(opened, monkeypatch):
    opened(network=True).put("key", [1])
    assert opened(network=True).get("key") is None
    opened().put("key", [1])
    monkeypatch.setenv("ORCHESTRATE_CACHE", "0")
    assert opened().get("key") is None
