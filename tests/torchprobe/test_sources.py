import pytest

from runbox.errors import InputError
from torchprobe import sources

MODEL = "import torch\n\nclass Net(torch.nn.Module): ...\n"


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def find(folder, path, only=None):
    return sources.scan(folder / path, only, folder, folder / "tests")[0]


@pytest.mark.parametrize(
    ("files", "module", "roots"),
    [
        ({"a/net.py": MODEL}, "net", ["a"]),
        ({"a/b/net.py": MODEL, "a/__init__.py": "", "a/b/__init__.py": ""}, "a.b.net", ["."]),
        ({"a/net.py": MODEL + "from .other import x"}, "a.net", ["."]),
        ({"a/net.py": MODEL + "from a.other import x"}, "a.net", ["."]),
        ({"src/net.py": MODEL, "analysis/replication_plan.md": ""}, "src.net", ["."]),
        ({"a/net.py": MODEL + "import shared", "shared.py": ""}, "net", ["a", "."]),
        ({"a/net.py": MODEL + "import other", "a/other.py": "", "a/__init__.py": ""}, "a.net", [".", "a"]),
        ({"a/__init__.py": MODEL}, "a", ["."]),
    ],
)
def test_a_file_is_imported_as_its_project_imports_it(tmp_path, files, module, roots):
    lay_out(tmp_path, files)
    (source,) = find(tmp_path, next(iter(files)))
    assert (source.module, source.roots, source.by_path) == (
        module,
        tuple(tmp_path / r for r in roots),
        False,
    )


@pytest.mark.parametrize("name", ["my-net.py", "2d.py", "random.py", "torch.py", "class.py"])
def test_a_name_that_import_cannot_reach_is_loaded_by_path(tmp_path, name):
    lay_out(tmp_path, {name: MODEL})
    assert find(tmp_path, name)[0].by_path


def test_a_folder_leaves_out_tests_environments_and_plain_python(tmp_path):
    others = ["tests/net.py", "test_net.py", ".hidden/net.py", "env/net.py", "setup.py"]
    lay_out(
        tmp_path,
        {"net.py": MODEL, "plain.py": "def f(): ...", "env/pyvenv.cfg": "", **dict.fromkeys(others, MODEL)},
    )
    assert [source.file.name for source in find(tmp_path, ".")] == ["net.py"]


def test_two_files_of_one_name_do_not_collide(tmp_path):
    lay_out(tmp_path, {"a/net.py": MODEL, "b/net.py": MODEL})
    assert len({source.module for source in find(tmp_path, ".")}) == 2


@pytest.mark.parametrize(
    "raw",
    [
        b"\xef\xbb\xbf" + MODEL.encode(),
        MODEL.replace("\n", "\r\n").encode(),
        b"# coding: latin-1\n# \xe9\n" + MODEL.encode(),
    ],
)
def test_what_python_can_read_is_accepted(tmp_path, raw):
    lay_out(tmp_path, {"net.py": raw})
    assert find(tmp_path, "net.py", "Net")[0].only == "Net"


@pytest.mark.parametrize(
    ("name", "content", "only", "message"),
    [
        ("net.py", "def f(:\n", None, "syntax error at line 1"),
        ("net.py", MODEL.encode("utf-16"), None, "Save it as UTF-8"),
        ("net.py", MODEL, "Other", "does not define Other. It defines: Net"),
        ("net.ipynb", "{}", None, "not a notebook that Jupyter wrote"),
        ("net.py", MODEL, "Net.step", "does not define Net.step"),
        ("net.py", "#" * (sources.MAX_FILE_BYTES + 1), None, "Name a smaller one"),
    ],
    ids=["syntax", "utf-16", "name", "notebook", "method", "size"],
)
def test_bad_input_names_the_cause(tmp_path, name, content, only, message):
    lay_out(tmp_path, {name: content})
    with pytest.raises(InputError, match=message):
        find(tmp_path, name, only)
