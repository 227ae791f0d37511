"""A kind of result file takes one module, and no other edit."""

import sys
from pathlib import PurePosixPath

import pytest

from paperlab.outputs import formats
from paperlab.outputs.reader import read_outputs
from paperlab.runs.imported import import_results
from paperlab.runs.inventory import is_earlier_result

MODULE = """
from pathlib import PurePosixPath
from paperlab.outputs.reading import Point

PATTERN = "*{suffix}"
SEPARATOR = "/"

def read(collector, path, name):
    collector.add(PurePosixPath(name).with_suffix("").parts, Point(float(path.read_text())))
"""


def forget_formats():
    sys.modules.pop(f"{formats.__name__}.added", None)
    formats.every_format.cache_clear()
    formats.format_of.cache_clear()


@pytest.fixture(params=[".score", ".h5"], ids=["a new suffix", "a suffix of weights"])
def suffix(request, tmp_path, monkeypatch):
    (tmp_path / "added.py").write_text(MODULE.format(suffix=request.param))
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    forget_formats()
    yield request.param
    forget_formats()


def test_its_files_are_imported_and_read(tmp_path, suffix):
    (tmp_path / "done/mlp").mkdir(parents=True)
    (tmp_path / f"done/mlp/acc{suffix}").write_text("0.5")
    (record,) = import_results(tmp_path, tmp_path / "done", ["python train.py"])
    (reading,) = read_outputs(record.produced(tmp_path / record.folder)).readings
    assert (reading.key, reading.points[0].value) == ("mlp/acc", 0.5)


def test_an_earlier_runs_file_is_kept_from_a_new_run(suffix):
    assert is_earlier_result(PurePosixPath(f"metrics{suffix}"))
