"""test-architect run again and again, as in a project's day: changes, several paths, dismissals and CI."""

import importlib
import json
import shutil
import subprocess
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from orchestrator import cli, inputs
from orchestrator.api import load
from probe_projects import SAMPLES, Project, bugs
from runbox.errors import InputError
from runwatch.summary import Finding, Place
from toolbelt import probe_session, probes
from torchprobe import dismissals
from torchprobe.answer import formats

BLOCK = """
class Block(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.layer = nn.Linear(dim, dim)

    def forward(self, x):
        x = self.layer(x)
        x = torch.relu(x)
        return x
"""
LINEAR = BLOCK.replace("        x = torch.relu(x)\n", "")
IN_PLACE = BLOCK.replace("self.layer(x)", "self.layer(x.mul_(2))")


@pytest.fixture
def project(shared_folder, monkeypatch):
    monkeypatch.chdir(shared_folder)
    return Project(shared_folder).emptied()


@pytest.fixture
def run(project, capsys):
    def orchestrate(*words):
        is_command = words[:1] == ("dismiss",)
        agent = [] if is_command else ["--agent", "test-architect", "--no-mutation", "--model=none"]
        code = cli.main([*agent, *words, "--json"])
        return {**json.loads(capsys.readouterr().out), "exit": code}

    return orchestrate


def git(*words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run(["git", *identity, *words], check=True, capture_output=True)


def test_a_removed_activation_is_named_on_every_run_until_it_is_accepted(project, run):
    project.write("model.py", BLOCK)
    assert run("model.py")["exit"] == 0
    suite = (project.folder / "tests/test_model.py").read_text()
    project.write("model.py", LINEAR)
    for _ in range(2):
        result = run("model.py")
        (change,) = result["changes"]
        assert (result["exit"], change["targets"], change["line"], bugs(result)) == (1, ["Block"], 11, [])
        assert "-        x = torch.relu(x)" in change["diff"]
        assert (project.folder / "tests/test_model.py").read_text() == suite
    assert "Behaviour changed in 1 file" in project.report(mutation=True).view
    assert run("model.py", "--update")["exit"] == 0
    assert run("model.py")["changes"] == []
    project.write("model.py", BLOCK)
    assert run("model.py")["exit"] == 1


def test_a_harmless_edit_is_no_change_and_keeps_what_grading_added(project, run):
    guarded = BLOCK.replace(
        "        x = self", "        assert x.dim() > 1\n        x = x.clamp(-20, 20)\n        x = self"
    )
    project.write("model.py", guarded)
    project.report(mutation=True)
    suite = (project.folder / "tests/test_model.py").read_text()
    project.write("model.py", "# A note.\n" + guarded.replace("torch.relu(x)", "x.relu()"))
    assert run("model.py")["exit"] == 0
    assert (project.folder / "tests/test_model.py").read_text() == suite


def test_a_bug_that_comes_and_goes_does_not_take_the_pins_with_it(project, run):
    project.write("model.py", BLOCK)
    run("model.py")
    project.write(
        "model.py", BLOCK.replace("x = self.layer(x)", "x, _ = self.layer(x.clone()), x.detach().zero_()")
    )
    assert bugs(run("model.py"))
    project.write("model.py", LINEAR)
    assert [run(path)["changes"][0]["targets"] for path in ("model.py::Block", "model.py")] == [["Block"]] * 2


def test_a_pinned_file_that_is_broken_or_gone_is_a_change(project, run):
    project.write("other.py", "def twice(x):\n    return 2 * torch.tanh(x)")
    file = project.write("model.py", BLOCK)
    run(".")
    project.write("model.py", BLOCK + "def f(:")
    assert "SyntaxError" in run(".", "--update")["changes"][0]["message"]
    file.unlink()
    assert "model.py is gone" in run(".")["changes"][0]["message"]
    assert run(".", "--update")["exit"] == 0
    assert not (project.folder / "tests/test_model.py").exists()


def test_a_class_that_is_gone_is_a_change(project, run):
    project.write("model.py", BLOCK)
    run("model.py")
    project.write("model.py", BLOCK.replace("Block", "Layer"))
    assert "cannot import name 'Block'" in run("model.py")["changes"][0]["message"]
    assert run("model.py", "--update")["exit"] == 0


def test_an_edited_suite_reports_a_change_and_outlives_the_update(project, run):
    project.write("model.py", BLOCK)
    run("model.py")
    file = project.folder / "tests/test_model.py"
    file.write_text(edited := file.read_text() + "# Mine.\n")
    project.write("model.py", LINEAR)
    assert [run("model.py", *flags)["exit"] for flags in ([], ["--update"], [])] == [1, 0, 0]
    project.write("model.py", BLOCK)
    assert [run("model.py", *flags)["exit"] for flags in (["--update"], [])] == [0, 0]
    assert file.read_text() == edited


@pytest.mark.parametrize(
    ("line", "paths", "task"),
    [
        ("a.py b.py data", ["a.py", "b.py", "data"], ""),
        ("a.py typo.py::Net 'look at masks'", ["a.py", "typo.py::Net"], "look at masks"),
        ("a.py data 'look at src/b.py'", ["a.py", "data"], "look at src/b.py"),
        ("a.py data loading is slow.", ["a.py"], "data loading is slow."),
        ("a.py Block.forward is slow", ["a.py"], "Block.forward is slow"),
        ("'my model.py' 'other model.py'", ["my model.py", "other model.py"], ""),
        ("'look at masks' --changed", None, "look at masks"),
    ],
)
def test_a_second_path_is_never_taken_for_the_task(project, line, paths, task):
    for name in ("data/loader.py", "my model.py", "other model.py"):
        project.write(name, "")
    values, words = inputs.resolve(load("test-architect"), line)
    assert (values["path"], words) == (paths, task)


def test_changed_takes_what_differs_and_finds_each_files_own_suite(project, run):
    for name in ("a/model.py", "b/model.py"):
        project.write(name, BLOCK)
    assert "needs a git repository" in run("--changed")["error"]
    assert len(run("a", "b/model.py")["targets"]) == 2
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    nothing = run("--changed")
    assert (nothing["exit"], nothing["targets"]) == (0, [])
    assert "no such branch" in run("--changed", "nowhere")["error"]

    project.write("b/model.py", LINEAR)
    project.write("train.py", "print(1)")
    result = run("--changed")
    assert (result["exit"], result["suite"]) == (1, [str(project.folder / "tests/test_b_model.py")])
    git("commit", "-am", "Drop the activation")
    assert [
        run(*words)["exit"] for words in (["--changed"], ["a", "--changed=HEAD~"], ["--changed=HEAD~"])
    ] == [0, 0, 1]


def test_a_dismissed_finding_is_accepted_and_a_new_one_is_not(project, run):
    project.write("model.py", IN_PLACE)
    (bug,) = bugs(run("model.py"))
    assert bug["id"] in run("dismiss", "ffffffff", "model.py", "No")["error"]
    assert "Give a reason" in run("dismiss", bug["id"], "model.py", " ")["error"]
    assert run("dismiss", "all", "model.py", "Known before")["accepted"] == [bug["id"]]
    assert probes.run_tests(project.context, path="model.py").exit_code == 0

    project.write("model.py", "# A new first line.\n" + IN_PLACE)
    result = run("model.py")
    assert (result["exit"], result["findings"]) == (0, [])
    assert [(one["id"], one["reason"]) for one in result["accepted"]] == [(bug["id"], "Known before")]
    project.write("model.py", IN_PLACE.replace("relu", "tanh") + IN_PLACE.replace("Block", "Other"))
    result = run("model.py")
    assert ([bug["target"] for bug in bugs(result)], result["changes"][0]["targets"]) == (
        ["Other"],
        ["Block"],
    )


def test_the_same_fault_in_two_folders_has_two_ids(project, run):
    for name in ("a/model.py", "b/model.py"):
        project.write(name, IN_PLACE)
    assert len({bug["id"] for bug in bugs(run("."))}) == 2


def test_the_file_of_dismissals_opens_or_says_what_is_wrong(tmp_path):
    file = shutil.copy(SAMPLES / "dismissed-v1.toml", tmp_path / dismissals.FILE_NAME)
    assert dismissals.load(tmp_path)["0d5c1f2e"].reason == "Callers hand over a copy."
    for text, fault in (
        ("[[dismissed]]\nid = 'a'", "entry 1, `reason`"),
        ("id =", "not valid TOML"),
        ("version = 2", "Upgrade"),
    ):
        file.write_text(text)
        with pytest.raises(InputError, match=fault):
            dismissals.load(tmp_path)


def test_sarif_and_junit_hold_the_bugs_and_the_changes(project, run):
    project.write("my model.py", BLOCK)
    flags = ["my model.py", "--sarif", "out/found.sarif", "--junit", "out/tests.xml"]
    assert run(*flags)["exit"] == 0
    assert ElementTree.parse("out/tests.xml").find(".//failure") is None
    project.write("my model.py", IN_PLACE)
    result = run(*flags)
    found, changed = json.loads((project.folder / "out/found.sarif").read_text())["runs"][0]["results"]
    assert found["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20model.py"},
        "region": {"startLine": 11},
    }
    assert (found["level"], found["partialFingerprints"]["findingId/v1"]) == ("error", bugs(result)[0]["id"])
    assert changed["ruleId"] == "changed-behaviour"
    suite = ElementTree.parse("out/tests.xml").find("testsuite")
    assert int(suite.get("failures")) == len(suite.findall(".//failure")) == result["tests"]["failed"] > 1
    assert int(suite.get("tests")) == len(suite) == sum(result["tests"].values())
    assert "is no earlier --sarif file" in run("my model.py", "--sarif", "my model.py")["error"]


@pytest.mark.parametrize(
    "flags", [["--export", "a.unknown"], ["--sarif", "model.py"], ["--junit", "model.py"]]
)
def test_a_file_that_cannot_be_exported_is_refused_before_any_work(project, run, flags):
    project.write("model.py", BLOCK)
    assert run("model.py", *flags)["exit"] == 2
    assert not (project.folder / "tests").exists()


def test_a_new_format_is_one_module(project, run, tmp_path, monkeypatch):
    module = 'SUFFIX, MARK = ".headline", "Verdict"\nrender = lambda answer: f"Verdict: {answer.headline}"\n'
    (tmp_path / "headline.py").write_text(module)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    project.write("model.py", BLOCK)
    assert run("model.py", "--export", "out/a.headline", "--export", "out/b.xml")["exit"] == 0
    assert (project.folder / "out/a.headline").read_text().startswith("Verdict: No bug")
    assert ElementTree.parse("out/b.xml").find("testsuite") is not None
    refusal = run("model.py", "--export", "a.unknown")["error"]
    assert all(suffix in refusal for suffix in (".xml", ".sarif", ".headline"))
    assert "both name" in run("model.py", "--sarif", "a.xml", "--export", "a.xml")["error"]
    (tmp_path / "unmarked.py").write_text('SUFFIX, render = ".unmarked", str')
    importlib.invalidate_caches()
    assert "lacks `MARK`" in run("model.py", "--export", "a.unmarked")["error"]
    (tmp_path / "unmarked.py").rename(tmp_path / "rival.py").write_text(
        module.replace(".headline", ".xml", 1)
    )
    importlib.invalidate_caches()
    assert "the same `SUFFIX`" in run("model.py", "--junit", "a.xml")["error"]


def test_watched_findings_of_one_kind_have_ids_of_their_own_that_outlast_other_edits(project):
    def ids(script, *lines):
        file = project.write("train.py", script, header="")
        fields = {"kind": "never-zeroed", "severity": "bug", "message": "", "evidence": "", "fix": ""}
        found = [Finding(place=Place(file=str(file), line=line), **fields) for line in lines]
        watched = Mock(findings=found)
        code = probe_session.open_codebase(project.context, "train.py", "tests")
        return [finding.id for finding in probe_session._summary(watched, code).findings]

    script = "import torch\nfirst.step()\nsecond.step()\nfirst.step()\n"
    assert len(set(before := ids(script, 2, 3, 4))) == 3
    assert ids("# A note.\n" + script, 3, 4, 5) == before
