import runpy
import shutil
import sys
from pathlib import Path

import pytest

from probe_projects import SAMPLES
from runbox.errors import InputError
from torchprobe import existing_tests
from torchprobe.sources import SourceFile
from torchprobe.suite import files, render

SOURCE = SourceFile(Path("/p/model.py"), "model", (Path("/p"),))


def write(out, text, source=SOURCE):
    file, edited = files.write(source, out, "test_model", text)
    return file.name, [path.name for path in edited]


def test_an_untouched_suite_is_replaced(tmp_path):
    shutil.copy(SAMPLES / "suite.txt", tmp_path / "test_model.py")
    assert write(tmp_path, "new = 1\n") == ("test_model.py", [])
    assert (tmp_path / "test_model.py").read_text().endswith("new = 1\n")


def test_an_edited_suite_is_kept(tmp_path):
    write(tmp_path, "old = 1\n")
    edited = (tmp_path / "test_model.py").read_text() + "mine = 1\n"
    (tmp_path / "test_model.py").write_text(edited)
    assert write(tmp_path, "old = 1\n") == ("test_model.py", ["test_model.py"])
    assert write(tmp_path, "new = 1\n") == ("test_model_generated.py", ["test_model.py"])
    assert (tmp_path / "test_model.py").read_text() == edited


def test_other_peoples_files_and_links_are_left_alone(tmp_path):
    (tmp_path / "test_model.py").write_text("from model import Net\n")
    (tmp_path / "test_model_generated.py").symlink_to(tmp_path / "elsewhere")
    assert write(tmp_path, "new = 1\n") == ("test_model_generated_2.py", [])
    assert not (tmp_path / "elsewhere").exists()
    assert list(existing_tests.find([SOURCE], tmp_path)) == [tmp_path / "test_model.py"]


def test_another_modules_suite_is_not_replaced(tmp_path):
    write(tmp_path, "a = 1\n", SourceFile(Path("/p/a/model.py"), "a.model", (Path("/p"),)))
    assert write(tmp_path, "b = 1\n") == ("test_model_generated.py", [])


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "test_model.py").write_text(
        (SAMPLES / "suite.txt").read_text().replace("format 1", "format 4")
    )
    with pytest.raises(InputError, match="Upgrade"):
        write(tmp_path, "new = 1\n")


def test_edited_contracts_are_kept_and_newer_ones_go_beside_them(tmp_path):
    first = files.write_contracts(tmp_path, "old = 1\n")
    first.write_text(first.read_text() + "mine = 1\n")
    assert files.write_contracts(tmp_path, "old = 1\n") == first
    assert files.write_contracts(tmp_path, "new = 1\n").name == "torch_contracts_generated.py"
    assert first.read_text().endswith("mine = 1\n")


def test_files_of_one_name_get_their_folders():
    pair = [SourceFile(Path(f"/p/{folder}/model.py"), f"{folder}.model", (Path("/p"),)) for folder in "ab"]
    assert list(files.suite_names(pair).values()) == ["test_a_model", "test_b_model"]


def test_a_suite_of_format_2_passes_on_todays_contracts(tmp_path, monkeypatch):
    shutil.copy(SAMPLES / "suite-2-model.txt", tmp_path / "model.py")
    files.write_contracts(tmp_path / "tests", render.contracts())
    suite = shutil.copy(SAMPLES / "suite-2.txt", tmp_path / "tests/test_model.py")
    monkeypatch.setattr(sys, "path", [*sys.path])
    try:
        tables = [value for name, value in runpy.run_path(str(suite)).items() if name.startswith("Test")]
        contracts = sys.modules["torch_contracts"]
    finally:
        sys.modules.pop("model", None)
        sys.modules.pop("torch_contracts", None)
    checks = [
        (table, check) for table in tables for check in table.checks if isinstance(check, contracts.Check)
    ]
    for table, check in checks:
        for row in check.rows or [contracts.Row()]:
            check.apply(table.example, row)
    assert sum(check.name.startswith("test_pinned_") for _, check in checks) == 4
