"""The two screens, by their keys."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paperlab.claims import store
from paperlab.drafting.draft import write_draft
from paperlab.drafting.pair import pair
from paperlab.drafting.undrafted import find_undrafted
from paperlab.settling.answers import Answers
from paperlab.settling.board import Board
from paperlab.settling.checklist import Checklist, Item
from paperlab.settling.choosing import choosing_screen, save_choices
from paperlab.sources.texts import Texts
from written_papers import outputs_of, plan_of

PLAN = """
Test accuracy (%):

| | Birch | Cedar | Larch |
|---|---|---|---|
| Older | 70.1 | 60.1 | 50.1 |
| Ours | 80.1 | 65.1 | 55.1 |

```
python fit.py --data cedar
python fit.py --data birch
python fit.py --data larch
```
"""
KEYS = [*"0123xXuolbvm/ceaofnq ", "up", "down", "left", "right", "enter", "escape", "tab", "backspace", "c-w"]


def log(level):
    scores = [(0.5, level - 0.1), (0.9, level), (0.7, level - 0.2)]
    return {"stdout": "".join(f"epoch {n} val acc {v} test acc {t:.2f}\n" for n, (v, t) in enumerate(scores))}


def board_of(folder, plan=PLAN, steps=None):
    write_draft(Texts(folder), plan_of(folder, plan), {})
    claims = store.load(folder).claims
    steps = steps or [log(0.65), log(0.8), log(0.55)]
    outputs = {0: outputs_of(folder, *steps, commands=[command.run for command in claims.commands])}
    return Board(Answers(claims, pair(claims, outputs), outputs), lambda option: "the log's line"), outputs


def press(screen, *keys):
    """A key that has no name is text to type."""
    for key in keys:
        for one in [key] if key in KEYS else key:
            screen.press(one)
    return "\n".join("".join(text for _, text in line) for line in screen.lines(120, 40))


def saved(folder, board, outputs):
    board.answers.save(folder)
    claims = store.load(folder).claims
    found = pair(claims, outputs).measurements
    return [
        "out" if c.out_of_scope else found[c.name].reason or found[c.name].samples[0].value
        for c in claims.claims
    ]


def test_one_answer_extends_along_its_row_and_is_shown_first(tmp_path):
    board, outputs = board_of(tmp_path)
    assert "--data birch" in press(board) and "the log's line" in press(board)  # noqa: PT018
    shown = press(board, "x", "1", "v")
    assert "also settles 2 other cells, marked *: columns go by `--data`" in shown
    assert not any(claim.output for claim in store.load(tmp_path).claims.claims)
    assert "Nothing is open" in press(board, "enter")
    assert saved(tmp_path, board, outputs) == ["out", "out", "out", 80, 65, 55]


def test_an_answer_never_extends_to_a_row_that_no_run_names(tmp_path):
    board, _ = board_of(tmp_path)
    press(board, "down", "1", "enter")
    assert [cell.row for cell in board.answers.open_cells()] == ["Older"] * 3
    assert "6 cells open" in press(board, "u")


def test_rows_and_columns_go_by_their_flags_beside_an_unknown_name(tmp_path):
    table = "| Horizon | Ridge | Trend |\n|---|---|---|\n| 24 | 0.31 | 0.29 |\n| 48 | 0.36 | 0.35 |"
    runs = [(model, length) for model in ("Trend", "Ridge") for length in (24, 48)]
    commands = "\n".join(f"python f.py --model {model} --pred_len {length}" for model, length in runs)
    steps = [{"stdout": f"e1 0.{n}1\ne2 0.{n}2"} for n in range(1, 5)]
    board, outputs = board_of(tmp_path, f"MSE:\n\n{table}\n\n```\n{commands}\n```", steps)
    assert "rows go by `--pred_len`, and columns go by `--model`" in press(
        board, "/", "e2 ridge 24", "enter", "1"
    )
    press(board, "enter")
    assert saved(tmp_path, board, outputs) == [0.32, 0.12, 0.42, 0.22]


@pytest.mark.parametrize(
    ("keys", "value"), [(["l"], 60), (["b"], 80), (["m", "backspace", "2", "enter"], 70)]
)
def test_each_way_to_read_a_series_has_a_key(tmp_path, keys, value):
    board, outputs = board_of(tmp_path)
    press(board, "x", "1", *keys, "o", "X")
    assert saved(tmp_path, board, outputs) == ["out"] * 3 + [value, "out", "out"]


def choosing(folder):
    texts = Texts(folder)
    write_draft(
        texts,
        plan_of(folder, PLAN + "\nA small one has a loss of only 1.88 here.\n\nIt needs NumPy 1.21."),
        {},
    )
    claims = store.load(folder).claims
    return choosing_screen(claims, find_undrafted(texts, claims), texts, tests=2), texts


def test_what_is_ticked_edited_and_typed_goes_into_the_claims_file_and_stays(tmp_path):
    screen, texts = choosing(tmp_path)
    press(
        screen,
        "/",
        "birch",
        "enter",
        "o",
        "escape",
        "f",
        "--epochs 2",
        "enter",
        "c",
        "python e.py --seed 1",
        "enter",
    )
    assert "Write a name, `=` and the paper's number" in press(screen, "n", "7", "enter")
    press(screen, "backspace", "small: val loss = 1.88; big: val loss = 1.21", "enter", "enter")
    save_choices(texts, screen)
    write_draft(texts, plan_of(tmp_path, PLAN), {})
    claims = store.load(tmp_path).claims
    assert [one.run for one in claims.commands] == [
        "python fit.py --data birch --epochs 2",
        "python e.py --seed {seed}",
    ]
    assert [(c.paper, c.unchecked) for c in claims.claims] == [
        (70.1, False),
        (80.1, False),
        (1.88, False),
        (1.21, True),
    ]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(KEYS), max_size=25), st.integers(20, 140), st.integers(5, 50))
def test_no_keys_and_no_size_break_a_screen_or_the_file(tmp_path_factory, keys, width, height):
    folder = tmp_path_factory.mktemp("keys")
    (board, _), (checklist, texts) = board_of(folder), choosing(folder)
    for screen in (board, checklist):
        for key in keys:
            screen.press(key)
            assert screen.lines(width, height)
    board.answers.save(folder)
    save_choices(texts, checklist)
    assert [one.run for one in store.load(folder).claims.commands] == list(
        dict.fromkeys(item.text for item in checklist.ticked if item.is_editable)
    )


def test_long_commands_are_shown_by_the_flags_that_set_them_apart():
    shared = " ".join(f"--option{n} {n}" for n in range(20))
    items = [Item("Commands", f"python f.py {shared} --len {n}", is_editable=True) for n in (24, 48)]
    assert "python f.py … --len 48" in press(Checklist("", items))
