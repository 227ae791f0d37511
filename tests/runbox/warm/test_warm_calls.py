"""A call behaves as `python ...` does, on the worker that holds torch."""

import json
import os
import py_compile
import subprocess
import sys
import textwrap

import pytest

from runbox import venv, warm
from runbox.job import Job

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers fork only on Linux")

SLOW_CHILD = """
import multiprocessing, os
multiprocessing.Process(target=os.system, args=["sleep 0.1; echo child"]).start()
"""
BUFFERED_LOG = """
import logging.handlers
logging.root.addHandler(logging.handlers.MemoryHandler(9, target=logging.StreamHandler()))
logging.warning("logged")
"""
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


@pytest.fixture
def python(tmp_path, tmp_path_factory):
    """Runs in `tmp_path`. Every test grants the same folder, so that they share one worker."""
    environment = venv.prepare(tmp_path, Job(), install=False)

    def run(*args, **fields):
        call = warm.Call(args, tmp_path, [tmp_path_factory.getbasetemp()], **fields)
        return warm.run(call, environment, Job())

    return run


@pytest.fixture
def script(python, tmp_path):
    def run(source, *args, **fields):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        return python("script.py", *args, **fields)

    return run


def test_torch_and_pytest_are_already_imported_and_cuda_is_not_started(script):
    finished = script("""
        import sys
        print([name in sys.modules for name in ("torch", "torch._dynamo", "pytest")])
        print(sys.modules["torch"].cuda.is_initialized())
    """)
    assert finished.output == "[True, True, True]\nFalse\n"


def test_a_script_gets_its_arguments_folder_and_variables(script, tmp_path):
    source = """
        import json, os, sys
        print(json.dumps([__name__, sys.argv[1:], os.getcwd(), sys.path[:2], os.environ["PYTEST_X"]]))
        assert sys.stdin.read() == ""
    """
    finished = script(source, "a b", "é", env={"PYTHONPATH": "lib", "PYTEST_X": "1"})
    folders = [str(tmp_path), str(tmp_path / "lib")]
    assert json.loads(finished.output) == ["__main__", ["a b", "é"], str(tmp_path), folders, "1"]


@pytest.mark.parametrize(
    ("source", "exit_code", "output"),
    [
        ("raise SystemExit(7)", 7, ""),
        ("raise SystemExit('no data')", 1, "no data"),
        ("1 / 0", 1, "ZeroDivisionError"),
        ("import ctypes; ctypes.string_at(0)", 139, ""),
        ("import atexit; atexit.register(print, 'goodbye')", 0, "goodbye"),
        ("import threading; threading.Timer(0.05, print, ['late']).start()", 0, "late"),
        (SLOW_CHILD, 0, "child"),
        (
            "import weakref; kept = lambda: 0; weakref.finalize(kept, print, 'final'); weakref.kept = kept",
            0,
            "final",
        ),
        (BUFFERED_LOG, 0, "logged"),
    ],
)
def test_a_call_ends_as_python_would(script, source, exit_code, output):
    finished = script(source)
    assert (finished.exit_code, finished.stopped) == (exit_code, None)
    assert output in finished.output


def test_each_call_has_its_own_random_state(script):
    source = """
        import random, numpy.random, torch
        print(random.random(), numpy.random.rand(), torch.rand(()).item())
    """
    first, second = script(source).output.split(), script(source).output.split()
    assert len(first) == 3
    assert not set(first) & set(second)


def test_nothing_carries_over_between_calls(script):
    script("import tempfile, torch; torch.set_grad_enabled(False); tempfile.mkstemp()")
    finished = script(
        "import os, tempfile, torch; print(torch.is_grad_enabled(), os.listdir(tempfile.gettempdir()))"
    )
    assert finished.output == "True []\n"


def test_threads_and_data_loader_workers_work_after_the_fork(script):
    source = """
        import torch
        torch.set_num_threads(2)
        print(torch.ones(2000, 2000).add(1).sum().item())
        print(sum(torch.utils.data.DataLoader(range(5), num_workers=1)).item())
    """
    assert script(source, timeout=120).output == "8000000.0\n10\n"


def rewrite_unnoticed(path, text):
    """An edit that leaves the size and the time as they were, which is all that bytecode caches compare."""
    before = path.stat()
    assert len(text) == before.st_size
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_edit_is_seen_through_stale_bytecode(script, tmp_path):
    module = tmp_path / "answer.py"
    module.write_text("VALUE = 1 + 1")
    py_compile.compile(str(module), invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    assert script("import answer; print(answer.VALUE)").output == "2\n"
    rewrite_unnoticed(module, "VALUE = 1 - 1")
    assert script("import answer; print(answer.VALUE)").output == "0\n"


def test_an_edited_test_is_seen_through_the_cache_of_pytest(python, tmp_path):
    test = tmp_path / "test_it.py"
    test.write_text("def test_it(): assert 1")
    subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=NO_PLUGINS, check=True, capture_output=True
    )
    assert list(tmp_path.glob("__pycache__/*pytest*"))
    rewrite_unnoticed(test, "def test_it(): assert 0")
    assert python("-m", "pytest", env=NO_PLUGINS).exit_code == 1


def test_a_users_module_wins_over_one_that_the_worker_holds(script, tmp_path):
    (tmp_path / "pdb.py").write_text("ORIGIN = 'protein data bank'")
    assert script("import pdb; print(pdb.ORIGIN)").output == "protein data bank\n"


def test_a_package_is_importable_without_its_neighbours(script, tmp_path):
    for name in ("wanted", "neighbour"):
        (tmp_path / "site" / name).mkdir(parents=True)
        (tmp_path / "site" / name / "__init__.py").write_text(f"print('{name}')")
    finished = script("import wanted, neighbour", packages=[tmp_path / "site" / "wanted"])
    assert finished.output.startswith("wanted\n")
    assert "No module named 'neighbour'" in finished.output


def test_only_scratch_folders_can_be_written(script, tmp_path):
    with warm.scratch() as folder:
        finished = script(
            "import sys; open(sys.argv[1], 'w').write('ok'); open(__file__, 'w')", str(folder / "a")
        )
        assert (folder / "a").read_text() == "ok"
    assert finished.exit_code == 1
    assert "import sys" in (tmp_path / "script.py").read_text()
    assert not folder.exists()


SUITE = """
import pytest, torch

def test_learns():
    torch.manual_seed(0)
    layer = torch.nn.Linear(3, 1)
    layer(torch.randn(4, 3)).sum().backward()
    torch.optim.Adam(layer.parameters()).step()
    print("SEEN", layer.weight.tolist(), torch.get_num_threads(), torch.get_default_dtype())

def test_fails(): torch.testing.assert_close(torch.ones(1), torch.zeros(1))
def test_errors(missing): pass
def test_skips(): pytest.skip()
def test_expected(): pytest.xfail()
def test_writes(tmp_path): (tmp_path / "a").write_text("")
"""


@pytest.mark.slow
def test_the_warm_and_the_cold_path_give_the_same_verdicts(python, tmp_path, monkeypatch):
    (tmp_path / "test_mixed.py").write_text(SUITE)

    def verdicts():
        finished = python("-m", "pytest", "-rA", "-p", "no:cacheprovider", env=NO_PLUGINS)
        kinds = ("PASSED", "FAILED", "ERROR", "SKIPPED", "XFAIL", "SEEN")
        return finished.exit_code, [line for line in finished.output.splitlines() if line.startswith(kinds)]

    warm_verdicts = verdicts()
    monkeypatch.setenv("ORCHESTRATE_WARM", "0")
    assert verdicts() == warm_verdicts
    assert len(warm_verdicts[1]) == 7


def test_a_common_file_is_compiled_ahead_under_its_own_name_and_follows_edits(script, tmp_path):
    source = """
        import sys
        compiled = []
        sys.addaudithook(lambda event, args: event == "compile" and compiled.append(args[1]))
        import {0}
        print({0}.f(), {0}.f.__code__.co_filename, {0}.__file__ in compiled)
    """
    for name, value in (("first", 1), ("second", 1), ("first", 2)):
        file = tmp_path / f"{name}.py"
        file.write_text(f"def f(): return {value}")
        assert script(source.format(name), common=[file]).output == f"{value} {file} False\n"
    file.write_text("def f(")
    assert "SyntaxError" in script(source.format("first"), common=[file]).output


def test_our_own_modules_are_imported_once_for_all_calls(python, tmp_path):
    package = tmp_path / "elsewhere" / "ours"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("import os\nIMPORTED_IN = os.getpid()")
    (package / "show.py").write_text("import os, ours\nprint(ours.IMPORTED_IN == os.getppid())")
    finished = python("-m", "ours.show", packages=[package], preload=["ours.show"])
    assert finished.output == "True\n"
