"""Runs scripts under the observer, each as a fork of one process that has imported torch, to save seconds."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import runwatch
from runbox.sandbox import Spec

_SERVER = """
import atexit, gc, json, os, runpy, sys, weakref
gc.disable()
import torch, torch._dynamo
torch.set_num_threads(1)
weight = torch.ones(1, requires_grad=True)  # a first step imports still more
weight.sum().backward()
torch.optim.Adam([weight]).step()
for finalizer in list(weakref.finalize._registry):
    finalizer.atexit = False  # or each fork would take torch apart
gc.freeze()  # or each fork would search all of torch for cycles
gc.enable()
for line in sys.stdin:
    order = json.loads(line)
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    log = os.open(order["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1), os.dup2(log, 2)
    os.chdir(order["root"])
    os.environ.update(order["env"])
    sys.argv, sys.path[0], status = order["argv"], order["root"], 0
    if order["env"]:
        sys.modules["sitecustomize"] = None
        runpy.run_path(os.path.join(order["env"]["PYTHONPATH"], "sitecustomize.py"))
    try:
        runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
    except BaseException:
        sys.excepthook(*sys.exc_info())
        status = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)
"""


def variables(events, root, **options):
    return dict(runwatch.observed(Spec(["python"], root, events / "log"), events, root, **options).env)


class Scripts:
    def __init__(self, folder):
        self.folder = folder
        self.server = subprocess.Popen(
            [sys.executable, "-c", _SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def close(self):
        self.server.communicate()

    def run(self, source, *arguments, watched=True, **options):
        """The script's summary and output. It must end well, with the observer still at work."""
        root, events = Path(tempfile.mkdtemp(dir=self.folder)), Path(tempfile.mkdtemp(dir=self.folder))
        (root / "train.py").write_text(textwrap.dedent(source))
        env = variables(events, root, **options) if watched else {}
        order = {"root": str(root), "log": str(events / "log"), "env": env, "argv": ["train.py", *arguments]}
        print(json.dumps(order), file=self.server.stdin, flush=True)
        status, output = int(self.server.stdout.readline()), (events / "log").read_text()
        assert status == 0, output
        summary = runwatch.read(events, [events / "log"])
        assert not summary.notes, summary.notes
        return summary, output


def cold(root, *argv, python=sys.executable, watched=True, **options):
    """A new interpreter, which starts the observer as a real run does."""
    events = Path(tempfile.mkdtemp(dir=root.parent))
    env = {**os.environ, "OMP_NUM_THREADS": "1", **(variables(events, root, **options) if watched else {})}
    done = subprocess.run([python, *argv], cwd=root, env=env, capture_output=True, text=True, check=False)
    return runwatch.read(events), done


SAMPLES = Path(__file__).parents[1] / "runwatch" / "samples"
CORRECT = (SAMPLES / "correct.txt").read_text()


def edited(*edits, source=CORRECT):
    """The script with each old text replaced by the new one that follows it."""
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def variants(file):
    """By its heading, each script that a file of diffs makes of the correct one."""
    found = {}
    for case in (SAMPLES / file).read_text().split("\n== ")[1:]:
        heading, _, diff = case.partition("\n")
        source = "\n" + CORRECT
        for hunk in reversed([*filter(str.strip, diff.split("...\n"))]):
            old, new = (
                "".join(f"\n{line[1:]}" for line in hunk.splitlines() if line[:1] in (sign, " ")) + "\n"
                for sign in "-+"
            )
            start = ("\n" + CORRECT).index(old)
            source = source[:start] + new + source[start + len(old) :]
        found[heading] = source
    return found
