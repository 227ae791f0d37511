"""A damaged or outsized file is read, or refused with a message. It never raises anything else."""

import io
import json
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from paperlab.claims.parsing import parse_claims
from paperlab.outputs.reader import read_outputs
from paperlab.outputs.reading import CommandResult
from paperlab.preflight.shell import UNKNOWN, steps
from paperlab.sources import shell
from paperlab.sources.paper import worker
from paperlab.sources.paper.model import Unreadable
from paperlab.sources.texts import Texts
from runbox import user_env
from runbox.errors import InputError
from runbox.job import Options
from runbox.text import read_text
from runbox.venv import imports, requirements
from torchprobe import sources
from typeset_papers import small_paper

SAMPLES = Path(__file__).parent / "paperlab/samples"
PAPER = r"\documentclass{article}\title{Café}\begin{document}Text.\end{document}"
CELL = {"cell_type": "code", "source": ["import torch\n", "class Net(torch.nn.Module): ..."]}
SCRIPT = b'x=1\nfor m in a b; do\n  python t.py "$m" $x | tee log\ndone\n'
PIECES = [b"", b"\0", b"\xff", b"\n", b'"', b"[", b"$", b"\\", b"null", b"-1", b"\\u0000", b"x" * 300]


def zipped(name, content, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


def array():
    np.save(file := io.BytesIO(), np.array([0.5, 0.25]))
    return file.getvalue()


def paper(file):
    return worker.read(file, file.parent, file.parent / "out")


def results(file):
    return read_outputs([CommandResult("python t.py", None, {file.name: file})]).readings


def packages(file):
    return requirements.read(file.parent).packages


def commands(file):
    return shell.commands_in("bash all.sh", Texts(file.parent).read)


def notebook(file):
    return sources.scan(file, None, file.parent, file.parent / "tests")[0] and imports.source_of(file)


READERS = {
    "source.zip": (paper, zipped("main.tex", PAPER, zipfile.ZIP_LZMA)),
    "paper.pdf": (paper, None),
    "acc.npy": (results, array()),
    "results.npz": (results, zipped("acc.npy", array())),
    "events.out.tfevents.1": (results, (SAMPLES / "events.out.tfevents.torch").read_bytes()),
    "all.sh": (lambda file: steps(file.parent, "bash all.sh") and commands(file), SCRIPT),
    "net.ipynb": (notebook, json.dumps({"cells": [CELL]}, indent=1).encode()),
    ".env": (lambda file: user_env.variables(Options(env=(str(file),))), b"A=1\nexport B='a b' # why\n"),
    "claims.toml": (
        lambda file: parse_claims(read_text(file), file),
        (SAMPLES / "claims-v2.toml").read_bytes(),
    ),
    "environment.yml": (packages, b'dependencies:\n- python=3.10\n- pip:\n  - "einops==0.6"\n'),
    "setup.cfg": (packages, b"[options]\npackage_dir =\n  =src\ninstall_requires =\n  numpy>=1\n"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    (read, whole), file, chance = READERS[name], tmp_path / name, random.Random(0)
    whole = whole or small_paper(file).read_bytes()
    file.write_bytes(whole)
    assert read(file)
    for _ in range(10 if name == "paper.pdf" else 60):
        at = chance.randrange(len(whole))
        file.write_bytes(whole[:at] + chance.choice(PIECES) + whole[at + 1 :])
        with suppress(InputError, Unreadable):
            read(file)


@pytest.mark.parametrize(
    "script",
    [
        "for a in {1..9999}; do\n" * 3 + f"echo {'x' * 1000}\n" + "done\n" * 3,
        "a=xx\n" + "a=$a$a\n" * 60,
        "a|" * 30_000 + 'b "c"\n',
    ],
    ids=["loops", "doubling", "pipeline"],
)
def test_a_script_past_the_limits_stays_whole(tmp_path, script):
    (file := tmp_path / "all.sh").write_text(script + "python a.py\npython b.py\n")
    assert commands(file) == ["bash all.sh"]


def test_the_check_before_a_run_gives_up_on_an_outsized_variable_or_pipeline(tmp_path):
    (step,) = steps(tmp_path, "a=xx;" + "a=$a$a;" * 60 + "cat $a")
    assert UNKNOWN in step.words[1]
    assert steps(tmp_path, "a|" * 30_000 + 'b "c"') == []


def test_an_archives_main_file_may_be_in_utf_16(tmp_path):
    (file := tmp_path / "source.zip").write_bytes(zipped("main.tex", PAPER.encode("utf-16")))
    assert paper(file).title == "Café"


def test_an_input_that_no_file_can_be_called_is_noted(tmp_path):
    (file := tmp_path / "main.tex").write_text(f"\\input{{{'x' * 300}}}{PAPER}", encoding="utf-8")
    assert any("is not with the paper" in note for note in paper(file).notes)


def test_an_array_that_numpy_did_not_compress_is_noted(tmp_path):
    (file := tmp_path / "a.npz").write_bytes(zipped("acc.npy", array(), zipfile.ZIP_BZIP2))
    assert "np.savez_compressed" in read_outputs([CommandResult("t", None, {"a.npz": file})]).notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("requirements.txt", "a" + " " * 60_000 + "b", "line 1 has over 2,000 characters"),
        ("pyproject.toml", '[project]\ndependencies = ["-r a\\u0000"]', "is not a path"),
    ],
    ids=["long", "nul"],
)
def test_an_impossible_requirement_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        requirements.read(tmp_path)


def test_lists_that_multiply_in_setup_py_are_not_written_out(tmp_path):
    lists = "".join(f"a{n + 1} = [{f'a{n}, ' * 10}]\n" for n in range(9))
    (file := tmp_path / "setup.py").write_text(f"{lists}setup(keywords=a9, install_requires=['numpy'])")
    assert len(packages(file)) == 1
