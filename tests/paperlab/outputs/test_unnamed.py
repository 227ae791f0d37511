import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paperlab.outputs import per_item_lines, reader
from written_papers import outputs_of


def unnamed(folder, name, content):
    readings = outputs_of(folder, {name: content}).readings
    return {reading.key: reading.points[-1].value for reading in readings if not reading.named}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("stdout", "0.91", {"#": 0.91}),
        ("stdout", "81.0 ± 0.1", {"# …": 81.0, "# ± #": 0.1}),
        ("stdout", "acc (0.91, 0.88)", {"acc (#, #)": 0.88}),
        ("stdout", "MLP\n0.91\nCNN\n0.93", {"MLP / #": 0.91, "CNN / #": 0.93}),
        ("stdout", "3.2GFLOPs", {"#GFLOPs": 3.2}),
        ("stdout", "stop when acc > 0.90", {"stop when acc > #": 0.9}),
        ("stdout", "acc: 90,5", {"acc: # …": 90, "acc: #,# as one number": 90.5, "acc: #,#": 5}),
        ("stdout", "acc 0.7\nacc 0.9\nacc 0.8", {"acc [1]": 0.7, "acc [2]": 0.9, "acc [3]": 0.8}),
        ("r.csv", "0.91,0.35\n", {"(column 1)": 0.91, "(column 2)": 0.35}),
        ("r.csv", "width,acc\n64,0.9\n", {"width=#": 64}),
        ("r.json", '{"meta": {"acc": 0.9}}', {"meta.acc": 0.9}),
    ],
)
def test_a_number_with_no_name_has_a_key_that_says_where_it_stood(tmp_path, name, content, expected):
    assert unnamed(tmp_path, name, content) == expected


TEXT = "acc loss lr seed width on for the test best / : = % | , ( ) [ ] ± > -> 准确率 秒 GiB mlp"
WORDS = TEXT.split()


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.lists(st.sampled_from(WORDS), max_size=3), st.sampled_from(["", " "])), max_size=5)
)
def test_every_printed_decimal_can_be_pointed_at(tmp_path_factory, pieces):
    numbers = [place + 1.25 for place in range(len(pieces))]
    line = "".join(
        f" {space.join(words)}{space}{number}" for (words, space), number in zip(pieces, numbers, strict=True)
    )
    readings = outputs_of(tmp_path_factory.getbasetemp(), {"stdout": line}).readings
    assert {reading.points[-1].value for reading in readings} >= set(numbers)
    assert len({reading.key for reading in readings}) == len(readings)


def test_the_key_that_took_a_first_score_for_a_name_still_resolves(tmp_path):
    assert unnamed(tmp_path, "stdout", "{'experts': 8, 'acc': 0.9}")["experts=8 / acc"] == 0.9


def test_a_first_entry_that_the_command_gave_names_its_row(tmp_path):
    outputs = outputs_of(tmp_path, {"stdout": "{'experts': 8, 'acc': 0.9}"}, commands=["run.py --experts 8"])
    assert [reading.key for reading in outputs.readings if reading.named] == ["experts=8 / acc"]


@pytest.mark.parametrize(
    ("name", "content", "last"),
    [
        ("r.csv", "epoch,acc\n1,0.5\n2,0.9\n3,\n", None),
        ("r.csv", "epoch,loss,acc\n1,2,0.5\n2,1,0.9\n3,7\n", None),
        ("r.csv", "epoch,acc\n1,0.5\n2,0.9\n3,None\n", None),
        ("r.json", '{"acc": [0.5, 0.9, null]}', None),
        ("r.json", '{"acc": [[1, 0.5], [2, 0.9], [3, null]]}', None),
        ("r.jsonl", '{"epoch": 1, "acc": 0.9}\n{"epoch": 2, "acc": null}', None),
        ("stdout", "epoch 1 acc: 0.9\nepoch 2 acc: None", None),
        ("stdout", "acc=0.9\nacc=None", None),
        ("r.csv", "step,loss,acc\n1,3,\n2,2,0.5\n3,2,\n4,1,0.9\n5,1,\n", 0.9),
        ("r.csv", "step,loss,acc\n1,3,\n2,2,0.9\n3,2,\n", 0.9),
        ("r.csv", "step,acc,test_loss\n1,0.5,\n2,0.9,\n3,,0.3\n", 0.9),
    ],
)
def test_a_series_that_ends_in_a_blank_has_stopped_unless_it_was_sparse(tmp_path, name, content, last):
    (reading,) = (one for one in outputs_of(tmp_path, {name: content}).readings if one.key == "acc")
    value = reading.points[-1].value
    assert math.isnan(value) if last is None else value == last


def test_a_line_for_each_image_keeps_its_key_and_crowds_out_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(per_item_lines, "MAX_SIMILAR_LINES", 300)
    log = "".join(f"img_{place}.png psnr: {place}.5\n" for place in range(400)) + "mean psnr: 30.1"
    outputs = outputs_of(tmp_path, {"stdout": log})
    expected = {f"img_{place}.png psnr": place + 0.5 for place in range(301)} | {"mean psnr": 30.1}
    assert {reading.key: reading.points[-1].value for reading in outputs.readings} == expected
    assert "differ in one name" in outputs.notes[0]


def test_a_document_that_is_too_large_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_DOCUMENT_BYTES", 2**20)
    (note,) = outputs_of(tmp_path, {"r.json": json.dumps({"acc": [0.5] * 2**18})}).notes
    assert "r.json could not be read: it is 1.3 MiB, and JSON or YAML is read up to 1 MiB" in note
