from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probe_projects import SAMPLES
from runbox.errors import InputError
from torchprobe import examples
from torchprobe.examples import DeclaredExample


def test_the_sample_file_opens():
    found = examples.load(SAMPLES)
    assert found["Lookup"] == DeclaredExample(
        {"build": 'table={"a": 4}', "call": 'x=torch.randn(batch, 4), key="a"'}
    )
    assert examples.for_file(found, Path("/p/model.py"))["Other"].origin == "model"
    assert list(examples.for_file(found, Path("/p/my_model.py"))) == ["Lookup"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_is_read_as_windows_saves_it(tmp_path, encoding):
    text = (SAMPLES / "examples.toml").read_text().replace("\n", "\r\n")
    (tmp_path / "examples.toml").write_bytes(text.encode(encoding))
    assert examples.load(tmp_path) == examples.load(SAMPLES)


def test_a_method_has_its_own_example_and_a_class_a_setup_step():
    text = '[A]\nsetup = "model.a(); model.b(2)"\n[A.step]\ncall = "x=1"\n["m.py::B.step"]\ncall = "x=2"'
    assert examples.for_file(examples.parse(text, Path("examples.toml")), Path("/p/m.py")) == {
        "A": DeclaredExample({"setup": "model.a(), model.b(2)"}),
        "A.step": DeclaredExample({"call": "x=1"}),
        "B.step": DeclaredExample({"call": "x=2"}),
    }


def test_saving_keeps_the_users_comments_and_entries(tmp_path):
    (tmp_path / "examples.toml").write_text('# mine\n[A]\ncall = "x=1"  # why\n')
    examples.save(tmp_path, "b.py::B", DeclaredExample({"build": "dim=2"}, "model"))
    assert (tmp_path / "examples.toml").read_text().startswith('# mine\n[A]\ncall = "x=1"  # why\n')
    assert examples.load(tmp_path)["b.py::B"] == DeclaredExample({"build": "dim=2"}, "model")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 3", "Upgrade"),
        ('version = "1"', "not a whole number"),
        ("[A", "not valid TOML"),
        ('[A]\ninputs = "x"', "keys `build` and `call`"),
        ('[A]\ncall = "x="', "not an argument list"),
        ('[A]\ncall = "1) + f(2"', "not an argument list"),
        ("[A]\nbuild = 3", "not an argument list"),
        ('[A]\nsetup = "import os"', "not a call"),
        ('[A.step]\ncall = "x="', r"`call` of \[A.step\]"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        examples.parse(text, Path("examples.toml"))


@given(st.text(alphabet='[]Aa=." \n()callbuid,*1', max_size=40))
def test_any_text_is_read_or_refused(text):
    try:
        found = examples.parse(text, Path("examples.toml"))
    except InputError:
        return
    assert all(set(example.arguments) <= {"build", "setup", "call"} for example in found.values())
