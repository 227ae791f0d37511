"""The observer changes no result and breaks no run."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import runwatch
from runwatch import events
from watched_scripts import cold, edited, variables, variants

PACKAGE = Path(runwatch.__file__).parent
FINGERPRINT = """
import hashlib, io, pickle, random
saved = io.BytesIO()
torch.save(model, saved)
states = (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate())
print([p.flatten().tolist() for p in model.parameters()], len(saved.getvalue()))
print(hashlib.sha256(pickle.dumps(states)).hexdigest())
"""
SEEDED = (
    "torch.manual_seed(0)\n",
    "import random\ntorch.manual_seed(0), np.random.seed(0), random.seed(0)\n",
)


@pytest.mark.integration
def test_output_weights_and_random_states_are_bit_identical(project):
    (project / "train.py").write_text(
        edited(*SEEDED, "shuffle=True", "shuffle=True, num_workers=1") + FINGERPRINT
    )
    (summary, watched), (_, plain) = (cold(project, "train.py", watched=each) for each in (True, False))
    assert (watched.returncode, watched.stdout, watched.stderr) == (0, plain.stdout, plain.stderr)
    assert (summary.trainings[0].steps, summary.notes, len(summary.processes)) == (30, [], 1)


STYLES = variants("styles.txt")


@pytest.mark.parametrize("style", STYLES)
def test_other_ways_to_use_torch_give_the_same_output(scripts, style):
    source = (
        "import warnings\nwarnings.simplefilter('ignore')\n"
        + edited(*SEEDED, source=STYLES[style])
        + FINGERPRINT
    )
    summary, output = scripts.run(source)
    assert output == scripts.run(source, watched=False)[1]
    assert summary.findings == []


@pytest.mark.slow
def test_torch_compile_makes_the_same_graphs(scripts):
    source = edited(
        *("import argparse, copy", "import argparse, copy, os"),
        *("        hidden =", "        x = x * float(os.environ.get('NO_SUCH_NAME', 1))\n        hidden ="),
        "model = Net()",
        "graphs = []\ndef backend(graph, _):\n    graphs.append(len(graph.graph.nodes))\n    return graph\n"
        "model = Net()\nmodel(x)\nmodel = torch.compile(model, backend=backend, fullgraph=True)",
        *("        optimizer.zero_grad()\n", ""),
        *("pass\n", "print(graphs)\n"),
    )
    summary, output = scripts.run(source)
    assert output == scripts.run(source, watched=False)[1]
    assert [each.kind for each in summary.findings] == ["gradients-never-zeroed"]


def test_memory_does_not_grow_with_the_steps(scripts):
    _, output = scripts.run("""
        import gc, sys, torch
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        for step in range(3001):
            model.train()
            model(torch.randn(4, 2)).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
            if step % 1500 == 0:
                gc.collect()
                print(sys.getallocatedblocks())
    """)
    _, middle, end = map(int, output.split())
    assert end - middle < 500


def test_a_crash_prints_the_same_traceback(project):
    (project / "main.py").write_text("import random\nrandom.seed([])")
    (_, watched), (_, plain) = (cold(project, "main.py", watched=each) for each in (True, False))
    assert (watched.returncode, watched.stderr) == (1, plain.stderr)


def test_a_fault_of_its_own_is_a_note(project):
    (project / "torch").mkdir()
    (project / "torch/__init__.py").write_text("__version__ = '1.1.0'")
    summary, done = cold(project, "-c", "import torch; print('ran')")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "")
    assert any("needs torch 1.7 or later" in note for note in summary.notes)


def test_a_run_goes_on_with_nowhere_to_write(project):
    env = {**os.environ, **variables(project / "missing", project)}
    code = "import random; random.seed(1); open('file', 'w'); print('ran')"
    done = subprocess.run([sys.executable, "-c", code], cwd=project, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "")


def test_a_script_that_closes_every_descriptor_keeps_its_files_clean(project):
    cold(project, "-c", "import os, random; os.closerange(3, 99); mine = open('mine', 'w'); random.seed(1)")
    assert (project / "mine").read_text() == ""


def test_the_users_own_sitecustomize_still_runs(project):
    (project / "sitecustomize.py").write_text("print('theirs')")
    env = variables(project, project)
    env["PYTHONPATH"] += os.pathsep + str(project)
    assert subprocess.check_output([sys.executable, "-c", ""], env=env, text=True) == "theirs\n"


def test_the_observer_keeps_to_old_syntax():
    for file in (*PACKAGE.glob("observer/*.py"), *PACKAGE.glob("boot/*.py")):
        ast.parse(file.read_text(), feature_version=(3, 7))


def test_reading_needs_no_torch():
    code = "import runwatch, sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_links_pipes_and_rubbish_among_the_events(tmp_path):
    (tmp_path / "elsewhere").write_text('{"event": "touch", "how": "read", "name": "linked"}')
    (tmp_path / "a.jsonl").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(tmp_path / "b.jsonl")
    (tmp_path / "c.jsonl").write_bytes(
        b'\xff\n[]\n{"event": "step"}\n{"event": "touch", "how": "read", "name": "\\udcff"}'
    )
    summary = runwatch.read(tmp_path)
    assert (summary.files_read, summary.files_complete) == (["\xff"], False)
    assert summary.notes == ["3 of the events could not be read."]


def test_a_name_with_an_emoji_and_a_stray_byte_can_be_stored(tmp_path):
    event = {"event": "touch", "how": "read", "name": "\U0001f600\udcff\\udcff"}
    (tmp_path / "a.jsonl").write_text(json.dumps(event))
    assert json.loads(runwatch.read(tmp_path).model_dump_json())["files_read"] == ["\U0001f600\xff\\udcff"]


@pytest.fixture(scope="module")
def real_events(scripts):
    before = set(scripts.folder.glob("*/*.jsonl"))
    scripts.run(edited("    model.eval()\n", "", "        optimizer.zero_grad()\n", ""))
    (file,) = set(scripts.folder.glob("*/*.jsonl")) - before
    return file.read_text().splitlines()


@given(lost=st.sets(st.sampled_from(sorted(events.BY_NAME))), end=st.floats(0, 1))
def test_any_part_of_a_recording_can_be_read(real_events, tmp_path_factory, lost, end):
    folder = tmp_path_factory.mktemp("events")
    kept = [
        line for line in real_events[: int(end * len(real_events))] if json.loads(line)["event"] not in lost
    ]
    (folder / "a.jsonl").write_text("\n".join(kept))
    assert runwatch.read(folder).notes == []


@pytest.mark.parametrize(
    ("before", "ending"), [("gc.enable()", ""), ("gc.disable()", ""), ("gc.enable()", "1 / 0")]
)
def test_the_garbage_collector_rests_only_while_torch_is_imported(project, before, ending):
    (project / "torch.py").write_text(f"import gc\nprint(gc.isenabled())\n{ending}")
    state = "print(gc.isenabled(), gc.get_freeze_count())"
    script = f"import gc\n{before}\ntry:\n    import torch\nfinally:\n    {state}"
    (project / "train.py").write_text(script)
    watched, plain = (
        cold(project, "train.py", watched=each)[1].stdout.splitlines() for each in (True, False)
    )
    assert watched == ["False", plain[1]]
