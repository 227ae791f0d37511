"""Each repair is proposed from a real crash or real sources, applied, and run again."""

import subprocess
import sys

import pytest

from paperlab.preflight import repairs
from runbox.job import Job, Options
from sandbox_bench import plant


def run(root):
    return subprocess.run([sys.executable, "-B", "t.py"], cwd=root, capture_output=True, text=True)


def apply(root, proposed):
    for repair in proposed:
        text = (root / repair.file).read_text()
        assert repair.old in text
        (root / repair.file).write_text(text.replace(repair.old, repair.new))


def mend(root, code):
    plant(root / "t.py", code)
    log = run(root).stderr.replace(str(root), "/elsewhere/copy")
    apply(root, repairs.from_log(root, log))
    return (root / "t.py").read_text()


def test_a_name_that_the_error_replaces_is_mended_in_every_file_reached(tmp_path):
    plant(tmp_path / "stop.py", "import numpy\ndef worst(): return numpy.Inf")
    assert "'é', numpy.inf" in mend(tmp_path, "import numpy, stop\nprint('é', numpy.Inf, stop.worst())")
    assert run(tmp_path).stdout == "é inf inf\n"


def test_a_longer_name_is_left_alone(tmp_path):
    code = "import numpy as np\nb = np.float32\nb = np.float\nc = [np.float, np.float64]"
    assert mend(tmp_path, code) == "import numpy as np\nb = np.float32\nb = float\nc = [float, np.float64]"


def test_a_keyword_that_the_error_renames(tmp_path):
    library = "def fit(steps=1, **old):\n    if old: raise TypeError('`n` was renamed to `steps`')"
    plant(tmp_path / "site-packages/library.py", library)
    code = "import sys; sys.path += ['site-packages']\nfrom library import fit\nn = 2\nfit(n=n)"
    assert mend(tmp_path, code).endswith("n = 2\nfit(steps=n)")


@pytest.mark.parametrize(
    "code", ["import math; math.sqr(2)", "raise ValueError('`a` is gone, use `b`')", "1"]
)
def test_an_error_that_names_no_replacement_gets_no_repair(tmp_path, code):
    assert mend(tmp_path, code) == code


@pytest.mark.slow
def test_code_for_an_old_torch_and_a_gpu_runs_after_its_repairs(tmp_path):
    code = """import torch
device = 'cuda'
kind = 'cuda' if 'cuda' in device else 'cpu'
torch.cuda.set_device(0)
torch.save(torch.nn.Linear(1, 1).cuda(0).to(device), 'net.pt')
net = torch.load(open('net.pt', 'rb'))
print(kind, net(torch.cuda.FloatTensor([1]).cuda()).shape)
"""
    plant(tmp_path / "t.py", code)
    apply(tmp_path, repairs.from_sources(tmp_path, ["python t.py"], Job(Options(device="cpu"))))
    assert "'rb'), weights_only=False)" in mend(tmp_path, (tmp_path / "t.py").read_text())
    assert run(tmp_path).stdout == "cpu torch.Size([1])\n"


def test_a_crash_proves_a_call_that_the_sources_leave_in_doubt(tmp_path):
    plant(tmp_path / "t.py", "if wish(): net.cuda()")
    assert repairs.from_sources(tmp_path, ["python t.py"], Job(Options(device="cpu"))) == []
    log = 'Traceback (most recent call last):\n  File "t.py", line 1\n'
    log += "AssertionError: Torch not compiled with CUDA enabled"
    assert [(one.old, one.new) for one in repairs.from_log(tmp_path, log)] == [(".cuda()", ".cpu()")]
