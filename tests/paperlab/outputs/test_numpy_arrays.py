"""The files are written by NumPy itself."""

import io
import json

import numpy as np
import pytest

from paperlab.outputs.file_kinds import LARGE_FILE
from paperlab.runs.imported import import_results
from written_papers import outputs_of


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def series(folder, name, content):
    readings = outputs_of(folder, {name: content}).readings
    return {one.key: [(point.step, point.value) for point in one.points] for one in readings if one.named}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_an_archive_reads_like_the_same_json(tmp_path, save, order):
    results = {"test_acc": 0.91, "epoch": [1, 2], "loss": [0.9, 0.4], "val_acc": [[0.1, 0.2, 0.3]] * 2}
    arrays = {name: np.array(values, order=order) for name, values in results.items()}
    found = series(tmp_path, "results.npz", saved(save, **arrays))
    assert found["loss"] == [(1, 0.9), (2, 0.4)]
    assert found == series(tmp_path, "results.json", json.dumps(results).encode())


@pytest.mark.parametrize(("dtype", "value"), [("<f4", 0.91), (">f8", 0.91), ("f2", 0.5), ("u1", 200)])
def test_a_lone_array_keeps_its_digits(tmp_path, dtype, value):
    assert series(tmp_path, "acc.npy", saved(np.save, np.array(value, dtype))) == {"value": [(None, value)]}


def test_data_and_objects_are_passed_over(tmp_path):
    others = {"images": np.zeros((2, 2, 2)), "labels": np.zeros(10_001), "args": {"lr": 0.1}, "empty": []}
    assert series(tmp_path, "results.npz", saved(np.savez, acc=0.5, **others)) == {"acc": [(None, 0.5)]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("acc.npy", b"", "not a NumPy array"),
        ("acc.npy", saved(np.save, [0.5]).replace(b"shape", b"sh'pe"), "not a NumPy array"),
        ("acc.npy", saved(np.save, [0.5])[:-1], "cut short"),
        ("results.npz", saved(np.savez, acc=0.5)[:-30], "not a whole NumPy archive"),
    ],
    ids=["empty", "bad header", "cut array", "cut archive"],
)
def test_a_damaged_file_becomes_a_note(tmp_path, name, content, cause):
    (note,) = outputs_of(tmp_path, {name: content}).notes
    assert cause in note


def test_no_number_comes_from_a_file_that_is_recorded_without_a_hash(tmp_path):
    outputs = outputs_of(tmp_path, {"results.npz": saved(np.savez, acc=0.5, x=np.zeros(LARGE_FILE, "u1"))})
    assert not outputs.readings
    assert "over 4 MiB" in outputs.notes[0]


def test_small_arrays_are_imported_and_weights_are_not(tmp_path):
    (done := tmp_path / "done").mkdir()
    np.savez(done / "results.npz", acc=0.5)
    np.save(done / "weights.npy", np.zeros(LARGE_FILE, "u1"))
    (done / "model.pt").write_bytes(b"weights")
    (record,) = import_results(tmp_path, done, ["python train.py"])
    assert list(record.steps[0].files) == ["results.npz"]
