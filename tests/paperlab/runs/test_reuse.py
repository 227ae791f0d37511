"""A result depends on all that its run read, and on nothing else."""

import hashlib
import json
import os
import shutil
import time
from dataclasses import replace

import pytest

from paperlab.runs import inventory, record
from paperlab.runs.launch import WorkFolder
from paperlab.runs.spec import RunSpec
from paperlab.stored import digest
from run_bench import Repository
from runbox.executors import LocalExecutor

LARGE = inventory.LARGE_FILE + 1
PREPARE = (
    "from config import NOISE\nopen('data/processed.txt', 'w').write(open('data/raw.txt').read() + NOISE)"
)


@pytest.fixture(params=["with times of access", "without"])
def any_disk(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(WorkFolder, "files_read", lambda *_: None)


def titles(made):
    return [caution.title for caution in made.cautions]


@pytest.mark.usefixtures("any_disk")
def test_a_preparation_follows_its_data_and_modules_and_beats_an_old_file(tmp_path):
    files = {
        "prepare.py": PREPARE,
        "config.py": "NOISE = 'a'",
        "data/raw.txt": "1",
        "data/processed.txt": "old",
    }
    repository = Repository(tmp_path, files)
    for change, expected in (({}, "1a"), ({"data/raw.txt": "2"}, "2a"), ({"config.py": "NOISE = 'b'"}, "2b")):
        repository.write(change)
        assert repository.says("cat data/processed.txt", prepare=["python prepare.py"]) == expected


def test_a_preparation_replaces_a_large_old_file_and_is_not_repeated_for_a_new_model(tmp_path):
    repository = Repository(tmp_path, {"data/train.bin": bytes(LARGE), "model.py": "x = 0"})
    prepare = ["date +%s%N >data/train.bin"]
    first = repository.says("cat data/train.bin", prepare=prepare)
    repository.write({"model.py": "x = 1", "layers.py": "y = 1"})
    assert repository.says("cat data/train.bin", prepare=prepare) == first
    assert (first.isdecimal(), (tmp_path / "data/train.bin").stat().st_size) == (True, LARGE)


@pytest.mark.usefixtures("any_disk")
def test_a_prompt_counts_and_the_readme_does_not(tmp_path):
    repository = Repository(tmp_path, {"prompt.md": "0.9", "README.md": "a"})
    assert repository.says("cat p*.md") == "0.9"
    repository.write({"README.md": "b"})
    repository.run("cat p*.md")
    assert repository.runner.ran == []
    repository.write({"prompt.md": "0.5"})
    assert repository.says("cat p*.md") == "0.5"


def test_a_file_that_appears_or_goes_counts(tmp_path):
    code = "import os\ntry:\n    import local\nexcept ImportError:\n    print(os.listdir('data'))"
    repository = Repository(tmp_path, {"a.py": code, "data/1": "x"})
    assert repository.says("python a.py") == "['1']"
    (tmp_path / "data/1").unlink()
    assert repository.says("python a.py") == "[]"
    repository.write({"local.py": "print('local')"})
    assert repository.printed(repository.run("python a.py", "python local.py"))[0] == "local"


def test_data_under_read_count_by_their_content(tmp_path):
    outside = Repository(tmp_path / "outside", {"score": "0.9"})
    repository, line = Repository(tmp_path / "paper", {"a": ""}), f"cat {outside.root}/score"
    assert repository.says(line, read=[outside.root]) == "0.9"
    os.utime(outside.root / "score", (1, 1))
    made = repository.run(line, read=[outside.root])
    assert repository.runner.ran == []
    outside.write({"score": "0.5"})
    os.utime(outside.root / "score", (1, 1))
    assert record.changed_inputs(repository.root, made) == [str(outside.root / "score")]
    assert repository.says(line, read=[outside.root]) == "0.5"


def test_an_inherited_variable_counts(tmp_path, monkeypatch):
    repository = Repository(tmp_path, {})
    for zone in ("UTC", "CET"):
        monkeypatch.setenv("TZ", zone)
        assert repository.says("echo $TZ") == zone


def test_a_copy_with_other_times_costs_no_run(tmp_path):
    many = {f"data/set/{number}": "x" for number in range(inventory.MANY_FILES + 1)}
    line = "cat data/large data/set/* | wc -c"
    made = Repository(tmp_path / "one", many | {"data/large": bytes(LARGE)}).run(line)
    shutil.copytree(tmp_path / "one", tmp_path / "two", copy_function=shutil.copyfile)
    copy = Repository(tmp_path / "two", {})
    assert copy.run(line) == made
    copy.write({"data/set/7": "y"})
    assert copy.run(line) != made


@pytest.mark.parametrize("name", ["results/mlp.pkl", "outputs/a/scores.parquet", "results.npz"])
def test_an_earlier_result_of_any_format_stays_out(tmp_path, name):
    repository = Repository(tmp_path, {name: "0.9"})
    assert repository.says(f"if test -e {name}; then cat {name}; else echo 0.5; fi") == "0.5"
    assert name in repository.runs.seeds[0].notes[0]


def test_a_checkpoint_that_a_command_cannot_do_without_is_let_in_and_named(tmp_path):
    repository = Repository(tmp_path, {"runs/best.pt": "weights", "results/old.json": "0.9"})
    assert repository.says("cat runs/best.pt") == "weights"
    assert "`runs/best.pt`" in repository.runs.seeds[0].cautions[0].text
    repository.write({"runs/best.pt": "others"})
    assert repository.says("cat runs/best.pt") == "others"
    assert "looks like an earlier result" in repository.run("cat results/old.json").failure
    assert repository.run("exit 1", "cat runs/best.pt").steps[1].failure


def test_a_checkpoint_that_was_read_is_named_and_one_that_was_replaced_is_not(tmp_path):
    repository = Repository(tmp_path, {"saved/last.pt": "old", "data/set.pt": "data"})
    assert titles(repository.run("cat saved/* data/*")) == ["Earlier files were read"]
    assert titles(repository.run("echo new >saved/last.pt; cat data/*")) == []
    assert titles(repository.run("echo new >saved/last.pt", "cat saved/* data/*")) == []


def test_variables_that_a_run_does_not_get_are_named_without_their_values(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_DIR", "hunter2")
    code = "import os\nprint(os.environ.get('DATA_DIR'), os.getenv('KEY'), os.getenv('HOME') > '')"
    repository = Repository(tmp_path, {"a.py": code, ".env": "KEY=hunter2".encode("utf-8-sig")})
    made = repository.run("python a.py")
    assert titles(made) == ["Variables not passed", "`.env` not passed"]
    assert "asks for `DATA_DIR`, which" in made.cautions[0].text
    assert "hunter2" not in made.model_dump_json()
    assert titles(repository.run("DATA_DIR=x KEY=y python a.py")) == []


@pytest.mark.parametrize(
    ("code", "packages", "is_reused"),
    [
        ("x = 1", {"seaborn": "1"}, True),
        ("x = 1", {"pytest": "0.1"}, False),
        ("try:\n    import sklearn\nexcept ImportError:\n    pass", {"scikit-learn": "1"}, False),
    ],
)
def test_one_more_package_costs_a_run_only_if_the_code_might_use_it(tmp_path, code, packages, is_reused):
    repository = Repository(tmp_path, {"a.py": code})
    repository.run("python a.py")
    environment = repository.runner.environment
    runner = replace(
        repository.runner, environment=replace(environment, packages=environment.packages | packages), ran=[]
    )
    runner.obtain([RunSpec("seed", ("python a.py",))], LocalExecutor())
    assert len(runner.ran) == (not is_reused)


def as_the_release_stored_it(root, made, log):
    """The name and the fields of version 1, from an environment that lacked one of today's packages."""
    step = made.steps[0]
    packages = {name: version for name, version in made.setting.packages.items() if name != "nbclient"}
    setting = {"python": made.setting.python, "packages": packages}
    sources = {"a.py": made.sources["a.py"]}
    name = (
        "seed-" + digest([[step.command], None, sources, [made.setting.python, packages, "cpu", None]])[:12]
    )
    steps = [{"command": step.command, "exit_code": 0, "log": hashlib.sha256(log.encode()).hexdigest()}]
    content = {"version": 1, "name": name, "kind": "seed", "steps": steps, "sources": sources}
    content |= {"setting": setting, "finished": made.finished}
    shutil.rmtree(root / ".orchestrate")
    Repository(
        root / ".orchestrate/runs" / name,
        {"1.log": log, "record.json": json.dumps(content | {"seal": digest(content)})},
    )


@pytest.mark.parametrize("fault", [None, "hidden crash", "edited prompt"])
def test_a_record_of_the_release_is_used_unless_it_overlooked_something(tmp_path, fault):
    repository = Repository(tmp_path, {"a.py": "print('new')", "prompt.md": "a"})
    crash = 'Traceback (most recent call last):\n  File "/x/view/a.py", line 1, in <module>\nKeyError\n'
    made = repository.run("python a.py", device="cpu")
    as_the_release_stored_it(tmp_path, made, crash if fault == "hidden crash" else "old")
    if fault == "edited prompt":
        os.utime(tmp_path / "prompt.md", (time.time() + 9,) * 2)
    assert repository.says("python a.py", device="cpu") == ("new" if fault else "old")


@pytest.mark.parametrize(
    ("code", "is_named"),
    [
        ("import os\nif os.path.exists('cache/mlp.json'):\n    open('cache/mlp.json').read()", True),
        ("try:\n    open('cache/mlp.json').read()\nexcept FileNotFoundError:\n    pass", True),
        ("open('cache/mlp.json').read()\nopen('cache/mlp.json', 'w').write('2')", True),
        ("open('cache/mlp.json').read()", False),
        ("import os\nassert os.path.exists('dataset/x.csv')\nopen('dataset/x.csv').read()", False),
    ],
)
def test_a_file_that_the_script_treats_as_a_cache_is_named(tmp_path, code, is_named):
    repository = Repository(tmp_path, {"a.py": code, "cache/mlp.json": "1", "dataset/x.csv": "1"})
    assert titles(repository.run("python a.py")) == ["Earlier files were read"] * is_named


def test_only_the_part_of_a_folder_under_read_that_was_opened_counts(tmp_path):
    outside = Repository(tmp_path / "outside", {"used/a": "1", "other/b": "1"})
    repository = Repository(tmp_path / "paper", {"a.py": f"print(open('{outside.root}/used/a').read())"})
    made = repository.run("python a.py", read=[outside.root])
    outside.write({"other/b": "2"})
    assert repository.run("python a.py", read=[outside.root]) == made
    outside.write({"used/a": "2"})
    assert repository.says("python a.py", read=[outside.root]) == "2"


def test_passed_variables_reach_the_run_and_count_and_are_not_stored(tmp_path):
    repository = Repository(
        tmp_path, {"a.py": "import os\nprint(len(os.environ['KEY']))", ".env": "KEY=hunter2"}
    )
    assert repository.says("python a.py", env=(str(tmp_path / ".env"),)) == "7"
    assert titles(repository.runs.seeds[0]) == []
    assert repository.says("python a.py", env=("KEY=abc",)) == "3"
    kept = (file for file in (tmp_path / ".orchestrate").rglob("*") if file.is_file())
    assert not any(b"hunter2" in file.read_bytes() for file in kept)
