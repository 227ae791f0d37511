import json
import math
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paperlab.drafting.draft import draft
from paperlab.drafting.pair import pair
from paperlab.outputs.reader import losses, read_outputs
from paperlab.outputs.reading import CommandResult
from paperlab.outputs.series import MAX_POINTS
from written_papers import outputs_of, plan_of


def last_values(folder, name, content):
    readings = outputs_of(folder, {name: content}).readings
    return {reading.key: reading.points[-1].value for reading in readings if reading.named}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Epoch [3/10], Step [100/600], Loss: 0.31", {"Loss": 0.31}),
        (" * Acc@1 76.130 Acc@5 92.862", {"Acc@1": 76.13, "Acc@5": 92.862}),
        ("\x1b[32mresnet18\x1b[0m test acc = 91.2 ± 0.3%", {"resnet18 test acc": 91.2}),
        ("width 64: loss 1.2e-03", {"width=64 / loss": 0.0012}),
        ("[cnn] 91.2% test accuracy", {"cnn / test accuracy": 91.2}),
        (
            "10%|#  | 1/9 [00:01<00:09, 2it/s, loss=0.9]\r100%|###| 9/9 [00:09<00:00, 2.1it/s, loss=0.2]",
            {"loss": 0.2},
        ),
        ("INFO:root:loss tensor(0.25, grad_fn=<NllLossBackward0>)", {"loss": 0.25}),
        ("result: {'acc': np.float64(0.9)}", {"result / acc": 0.9}),
        ('{\n  "mlp": {\n    "acc": 0.9\n  }\n}', {"mlp / acc": 0.9}),
        ("| model | acc |\n|---|---|\n| Random forest | 0.9 |", {"Random forest / acc": 0.9}),
        ("torch 2.13.0 on CIFAR-10", {}),
        ("global_step=5, episodic_return=[31.]", {"episodic_return": 31}),
        ("mse:0.31, mae:0.35", {"mse": 0.31, "mae": 0.35}),
        ("测试准确率0.91", {"测试准确率": 0.91}),
        ("acc 0,905", {"acc": 0.905}),
        ("{'fdr': 0.05, 'fpr': 0.01}", {"fdr": 0.05, "fpr": 0.01}),
        ("{'q': 0.5, 'acc': 0.9}\n{'q': 0.7, 'acc': 0.8}", {"q=0.5 / acc": 0.9, "q=0.7 / acc": 0.8}),
        ("Namespace(loss='mse', gpu=0, clip=0.5)", {}),
    ],
)
def test_printed_numbers_get_their_names(tmp_path, line, expected):
    assert last_values(tmp_path, "stdout", line.encode()) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spreadsheet_s_csv_reads_like_a_plain_one(tmp_path, encoding):
    content = "Results;;\r\n\r\nmodel;acc;date\r\nmlp;0,91;2024-01-02\r\n;;\r\n".encode(encoding)
    assert last_values(tmp_path, "r.csv", content) == {"mlp / acc": 0.91}


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def event(step, tag, value):
    payload = b"\x09" + bytes(8) + bytes([2 << 3, step]) + field(5, field(1, field(1, tag) + value))
    return struct.pack("<Q", len(payload)) + bytes(4) + payload + bytes(4)


def test_tensorboard_scalars_are_read_in_both_styles_up_to_a_cut(tmp_path):
    simple = event(1, b"Loss/train", b"\x15" + struct.pack("<f", 0.9))
    tensor = event(2, b"Loss/train", field(8, b"\x08\x01" + field(5, struct.pack("<f", 0.3))))
    outputs = outputs_of(tmp_path, {"runs/events.out.tfevents.1.host": simple + tensor + simple[:-9]})
    (reading,) = losses(outputs)
    assert (reading.key, [point[:2] for point in reading.points]) == ("Loss/train", [(0.9, 1), (0.3, 2)])


def test_a_file_from_torch_s_own_writer_gives_its_scalars_and_nothing_else(tmp_path):
    # SummaryWriter with tensorboard 2.22: scalars in the old and new style, a text and a histogram.
    content = (Path(__file__).parents[1] / "samples/events.out.tfevents.torch").read_bytes()
    readings = outputs_of(tmp_path, {"runs/events.out.tfevents.1.host": content}).readings
    assert {reading.key: [point[:2] for point in reading.points] for reading in readings} == {
        "Loss/train": [(0.9, 0), (0.4, 1), (0.25, 2)],
        "Accuracy/test": [(0.5, 0), (0.8, 1), (0.75, 2)],
        "lr": [(0.001, 2**40)],
    }


def test_a_row_of_units_belongs_to_the_header(tmp_path):
    outputs = outputs_of(tmp_path, {"r.csv": "model,latency,acc\n-,ms,%\nmlp,12.5,91\n"})
    assert [reading.key for reading in outputs.readings] == ["mlp / latency (ms)", "mlp / acc (%)"]


def test_a_list_of_folds_is_offered_by_its_mean(tmp_path):
    claims = draft(plan_of(tmp_path, "| Model | Accuracy |\n|---|---|\n| GIN | 0.89 |"))
    outputs = outputs_of(tmp_path, {"r.json": '{"folds": 3, "gin": {"acc": [0.8, 0.85, 0.9]}}'})
    (measurement,) = pair(claims, {0: outputs}).measurements.values()
    assert "each fold" in measurement.reason
    assert (measurement.candidates[0].output.key, measurement.candidates[0].ours) == ("gin.acc", 0.85)


def test_a_long_series_is_thinned_but_keeps_its_ends_extremes_and_faults(tmp_path):
    values = [5.0] * 9000
    values[0], values[4001], values[5003], values[7001], values[-1] = 6.0, 1.0, 9.0, math.nan, 4.0
    log = "".join(f"step {step} loss {value}\n" for step, value in enumerate(values))
    (reading,) = outputs_of(tmp_path, {"stdout": log}).readings
    assert len(reading.points) <= MAX_POINTS + 3
    assert {(6.0, 0, 1), (1.0, 4001, 4002), (9.0, 5003, 5004), (4.0, 8999, 9000)} <= set(reading.points)
    assert (reading.count, reading.finite) == (9000, False)


def test_what_an_earlier_command_put_in_a_document_stays_its_own(tmp_path):
    outputs = outputs_of(tmp_path, {"r.json": '{"mlp": 1}'}, {"r.json": '{"mlp": 1, "cnn": 2}'})
    assert [(reading.key, reading.command) for reading in outputs.readings] == [("mlp", 1), ("cnn", 2)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.json", '{"acc": 0.9', "line 1 is not valid JSON"),
        ("r.json", '{"a":' * 50 + "1" + "}" * 50, "nested"),
        ("r.json", "[" * 100_000, "nested"),
        ("r.yaml", "a: &a [1]\nb: [*a, *a]", "aliases"),
        ("events.out.tfevents.1", b"\xff" * 40, "not an event file"),
    ],
    ids=["cut", "deep", "endless", "aliases", "noise"],
)
def test_a_file_that_cannot_be_read_is_noted_and_the_rest_are_read(tmp_path, name, content, cause):
    outputs = outputs_of(tmp_path, {name: content, "stdout": "acc 0.9"})
    assert cause in outputs.notes[0]
    assert [reading.key for reading in outputs.readings] == ["acc"]


def test_a_link_is_not_followed(tmp_path):
    (tmp_path / "elsewhere.json").write_text('{"acc": 1}')
    (tmp_path / "r.json").symlink_to(tmp_path / "elsewhere.json")
    assert not read_outputs([CommandResult("", None, {"r.json": tmp_path / "r.json"})]).readings


TEXT = "epoch loss acc test lr best the on unit 1 0.5 1e5 nan / : = % | , ( ) [ ] { } ± ' 1,000"
WORDS = [*TEXT.split(), "\n", "  "]
DOCUMENTS = st.recursive(
    st.none() | st.floats() | st.integers() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=150)
@given(st.lists(st.sampled_from(WORDS), max_size=25), DOCUMENTS)
def test_any_output_is_read_without_a_fault(tmp_path_factory, words, document):
    text = " ".join(words)
    files = {
        "stdout": text,
        "a.csv": text,
        "b.json": json.dumps(document),
        "c.jsonl": json.dumps({"a": document}),
    }
    outputs = outputs_of(tmp_path_factory.getbasetemp(), files)
    assert not outputs.notes
    assert all(reading.points and reading.labels for reading in outputs.readings)
