"""Grades real suites in the real sandbox."""

import json
import textwrap
import threading

import pytest

from runbox import venv
from runbox.errors import Cancelled
from runbox.job import Job, Options
from torchprobe.mutation import GradingTask, MutantVerdict, grade, regrade


class Project:
    def __init__(self, folder, readable):
        self.folder = folder
        self.readable = readable
        self.environment = venv.prepare(folder, Job(), install=False)

    def task(self, source, suite, names=None, **fields):
        (self.folder / "model.py").write_text(textwrap.dedent(source))
        (self.folder / "test_model.py").write_text(textwrap.dedent(suite))
        fields.setdefault("env", {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
        sources, tests = {self.folder / "model.py": names}, [self.folder / "test_model.py"]
        return GradingTask(sources, tests, self.folder, [self.readable], **fields)

    def grade(self, source, suite, job=None, limits=None, **fields):
        return grade(self.task(source, suite, **fields), self.environment, job or Job(), **(limits or {}))


@pytest.fixture
def project(tmp_path, tmp_path_factory):
    """Every test grants the same folder, so that they share one worker."""
    return Project(tmp_path, tmp_path_factory.getbasetemp())


def by_line(graded):
    """Each verdict, under the line as the mutant has it."""
    lines = {mutant: mutant.mutated_source.split("\n")[mutant.line - 1].strip() for mutant in graded.verdicts}
    return {lines[mutant]: verdict for mutant, verdict in graded.verdicts.items()}


LAYER = """
    import torch
    from torch import nn

    class Gain(nn.Module):
        def __init__(self, size, bias=False):
            super().__init__()
            self.weight = nn.Parameter(torch.ones(size, dtype=torch.float32))
            self.skip = nn.Linear(size * 1, size, bias=bias)

        def forward(self, x, mask=None):
            if mask is not None:
                return x[~mask]
            return x.relu() * self.weight
"""
LAYER_SUITE = """
    import torch
    from model import Gain

    def test_shape():
        assert Gain(3)(torch.ones(2, 3)).shape == (2, 3)

    def test_parameters():
        assert [name for name, _ in Gain(3).named_parameters()] == ["weight", "skip.weight"]

    def test_pinned_values():
        assert Gain(2)(torch.tensor([-1.0, 2.0])).tolist() == [0, 2]
"""


def test_each_mutant_gets_its_verdict_and_the_source_is_untouched(project):
    graded = project.grade(LAYER, LAYER_SUITE)
    assert by_line(graded) == {
        "def __init__(self, size, bias=True):": MutantVerdict.KILLED,
        "self.weight = torch.ones(size, dtype=torch.float32)": MutantVerdict.KILLED,
        "self.weight = nn.Parameter(torch.zeros(size, dtype=torch.float32))": MutantVerdict.KILLED_BY_PINNING,
        "self.weight = nn.Parameter(torch.ones(size))": MutantVerdict.SURVIVED,
        "self.skip = nn.Linear(size * 1, size)": MutantVerdict.KILLED,
        "self.skip = nn.Linear(size, size, bias=bias)": MutantVerdict.SURVIVED,
        "self.skip = nn.Linear(size * 2, size, bias=bias)": MutantVerdict.SURVIVED,
        "self.skip = nn.Linear(size / 1, size, bias=bias)": MutantVerdict.UNBUILDABLE,
        "if mask is None:": MutantVerdict.KILLED,
        "return x[mask]": MutantVerdict.NOT_REACHED,
        "return x.relu()": MutantVerdict.SURVIVED,
        "return self.weight": MutantVerdict.KILLED,
        "return x.relu() / self.weight": MutantVerdict.SURVIVED,
        "return x * self.weight": MutantVerdict.KILLED_BY_PINNING,
        "return x.gelu() * self.weight": MutantVerdict.KILLED,
        "return x.relu().detach() * self.weight": MutantVerdict.SURVIVED,
    }
    assert graded.summary() == (
        "Killed 8 of 15 mutants (53%), or 6 (40%) without the pinning tests. "
        "No test runs the lines of 1 of the 7 left. 1 more could not be built."
    )
    reported = json.loads(json.dumps(graded.to_json()))
    assert (reported["killed"], reported["total"], len(reported["survivors"])) == (8, 15, 7)
    assert [survivor["diff"] for survivor in reported["survivors"] if not survivor["reached"]] == [
        "--- a/model.py\n+++ b/model.py\n@@ -12,3 +12,3 @@\n         if mask is not None:\n"
        "-            return x[~mask]\n+            return x[mask]\n         return x.relu() * self.weight"
    ]
    assert sorted(path.name for path in project.folder.iterdir()) == ["model.py", "test_model.py"]
    assert (project.folder / "model.py").read_text() == textwrap.dedent(LAYER)


@pytest.mark.slow
def test_the_warm_and_the_cold_path_give_the_same_verdicts(project, monkeypatch):
    warm = project.grade(LAYER, LAYER_SUITE)
    monkeypatch.setenv("ORCHESTRATE_WARM", "0")
    assert project.grade(LAYER, LAYER_SUITE).verdicts == warm.verdicts


def test_swapping_and_importing_afresh_give_the_same_verdicts(project):
    swapped = project.grade(LAYER, LAYER_SUITE)
    # A test that reloads the file sends every mutant the slow way.
    reloads = "\n    def test_reload():\n        import importlib, model; importlib.reload(model)"
    fresh = project.grade(LAYER, LAYER_SUITE + reloads)
    assert by_line(fresh) == by_line(swapped) | {"return x[mask]": MutantVerdict.SURVIVED}


@pytest.mark.parametrize(
    ("source", "suite"),
    [
        pytest.param("SIZE = 1", "def test(): assert model.SIZE == 1", id="constant"),
        pytest.param(
            "def f(): return 1", "SEEN = model.f()\ndef test(): assert SEEN == 1", id="used at import"
        ),
        pytest.param(
            "import functools\n@functools.cache\ndef f(): return 1",
            "def test(): assert model.f() == 1",
            id="cached",
        ),
        pytest.param(
            "import contextlib\n@contextlib.contextmanager\ndef f(): yield 1",
            "def test():\n  with model.f() as one: assert one == 1",
            id="decorated",
        ),
        pytest.param(
            "class A:\n  __one = object\n  @property\n  def f(self): return super().__eq__(self.__one) and 1",
            "def test(): assert model.A().f == 1",
            id="private names and super",
        ),
        pytest.param("def f(*, a=1): return a", "def test(): assert model.f() == 1", id="keyword default"),
        pytest.param("def f(a=[1]): return a", "def test(): assert model.f() == [1]", id="mutable default"),
        pytest.param("def f(a=abs(1)): return a", "def test(): assert model.f() != 2", id="computed default"),
        pytest.param(
            "def f(): return 1",
            "@pytest.fixture(scope='session')\ndef one(): return model.f()\n"
            "def test_a(one): pass\ndef test_b(one): assert one == 1\ndef test_c(one): pass",
            id="shared fixture",
        ),
        pytest.param(
            "def f(): return 1",
            "class Test(unittest.TestCase):\n  def test(self):\n"
            "    with self.subTest(): self.assertEqual(model.f(), 1)",
            id="unittest",
        ),
        pytest.param(
            "def f(): return 1",
            "def test(capsys, caplog):\n  print(model.f()), logging.warning('seen')\n"
            "  assert (capsys.readouterr().out, caplog.messages) == ('1\\n', ['seen'])",
            id="captured output",
        ),
        pytest.param(
            "def f(): return 1",
            "def test(): model.f() == 1 or ctypes.string_at(0)",
            id="crashes the interpreter",
        ),
    ],
)
def test_a_mutant_is_seen_however_the_code_is_used(project, source, suite):
    graded = project.grade(source, f"import ctypes, logging, unittest, pytest, model\n{suite}")
    assert [verdict for mutant, verdict in graded.verdicts.items() if mutant.replacement == "2"] == [
        MutantVerdict.KILLED
    ]


def test_damage_that_one_mutant_leaves_kills_no_other(project):
    source = (
        "import torch\ndef switch(): torch.set_grad_enabled(True)\n" + "def idle(): return [1, 2, 3, 4, 5]"
    )
    suite = """
        import model, torch
        def test():
            was_enabled = torch.is_grad_enabled()
            model.switch(), model.idle()
            assert was_enabled
    """
    graded = project.grade(source, suite)
    assert (graded.killed, graded.total) == (0, 8)


def test_an_endless_loop_is_a_time_out_and_no_kill(project):
    graded = project.grade("def f():\n  while False: pass", "import model\ndef test(): model.f()")
    assert by_line(graded) == {"while True: pass": MutantVerdict.TIMED_OUT}
    assert graded.summary() == "Killed 0 of 1 mutants (0%). 1 ran out of time or memory, which is no kill."


@pytest.mark.slow
def test_a_memory_hog_is_no_kill(project):
    source = "def f(): return True"
    suite = "import model, time\ndef test():\n  if not model.f(): kept = b'x' * 2**29; time.sleep(20)"
    graded = project.grade(source, suite, job=Job(Options(memory=400 * 2**20)))
    assert list(graded.verdicts.values()) == [MutantVerdict.TIMED_OUT]


def test_a_mutant_that_does_not_import_is_no_part_of_the_total(project):
    graded = project.grade("FIRST = 'a'[0]", "import model\ndef test(): pass")
    assert (graded.unbuildable, graded.total) == (1, 0)


def test_tests_that_do_not_pass_on_the_original_kill_nothing(project):
    suite = """
        import pytest, model
        runs = []
        def test_broken(): assert model.f() == 0
        def test_passes_once(): runs.append(model.f()); assert len(runs) == 1
        @pytest.mark.xfail
        def test_known(): assert model.f() == 0
        def test_warning(): model.f() == 1 or pytest.xfail()
        def test_unwanted(): assert model.f() == 1
    """
    graded = project.grade("def f(): return 1", suite, deselect=["test_model.py::test_unwanted"])
    assert (graded.killed, graded.total, graded.tests) == (0, 1, 1)
    assert graded.notes == [
        "Left out, for failing on the original code: test_model.py::test_broken and 1 more."
    ]


@pytest.mark.parametrize(
    ("suite", "note"),
    [
        ("import absent", "cannot be collected: test_model.py: E   ModuleNotFoundError"),
        ("", "No test passes on the original code."),
        ("import os\ndef test(): os._exit(5)", "the suite ended with exit code 5"),
    ],
)
def test_a_suite_that_cannot_judge_gives_no_score_and_says_why(project, suite, note):
    graded = project.grade("def f(): return 1", suite)
    assert (graded.total, graded.to_json()["not_tried"]) == (0, 1)
    assert graded.summary().startswith("No mutant was tried.")
    assert note in graded.summary()


def test_the_users_pytest_settings_hold_but_not_their_parallel_runs(project):
    (project.folder / "pytest.ini").write_text("[pytest]\naddopts = -v -x -n 2\nfilterwarnings = error")
    suite = "import model, warnings\ndef test(): model.f() == 1 or warnings.warn('changed')"
    assert project.grade("def f(): return 1", suite, pytest_args=["-p", "xdist.plugin"]).killed == 1


def test_past_the_limit_the_grade_is_of_a_sample_that_stays_the_same(project):
    source, suite = f"def f(): return {set(range(40))}", "import model\ndef test(): model.f()"
    first, second = (project.grade(source, suite, limits={"max_mutants": 5}) for _ in range(2))
    assert first.summary() == "Killed 0 of 5 mutants (0%). This is a random sample of 5 of the 40 mutants."
    assert first.verdicts == second.verdicts
    assert max(int(mutant.replacement) for mutant in first.verdicts) > 5


def test_regrading_tries_the_survivors_against_added_tests(project):
    source, suite = "def f(): return 1, 5", "import model\ndef test(): assert model.f()[0] == 1\n"
    earlier = project.grade(source, suite)
    task = project.task(source, suite + "def test_pinned(): assert model.f() == (1, 5)")
    later = regrade(earlier, task, project.environment, Job())
    assert (earlier.killed, later.killed, later.killed_without_pinning, later.total) == (2, 3, 2, 3)
    assert later.deciding_tests[earlier.survivors[0]] == "test_model.py::test_pinned"


def test_cancelling_stops_the_grading(project):
    cancel = threading.Event()
    job = Job(on_progress=lambda progress: progress.total and cancel.set(), cancel=cancel)
    with pytest.raises(Cancelled):
        project.grade("def f(): return 1", "import time\ndef test(): time.sleep(600)", job=job)
