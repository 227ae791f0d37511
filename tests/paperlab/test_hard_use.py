"""Bad input, a hostile disk, killed and competing jobs. Nothing may be lost."""

import errno
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from paper_workspaces import PAGE, PLAN, REPORT, Paper, orchestrate, plan
from paperlab.workspace import explained_faults
from runbox.errors import CannotFinish
from runbox.job import Job
from toolbelt import papers
from toolbelt.tool import Context

NO_TESTS = {"tests/test_sum.py": None}
NO_CHART = NO_TESTS | {PLAN: plan(rows="")}


def start(paper, *flags):
    words = ["--agent", "test-runner", paper.name, "--model", "none", "--json", *flags]
    command = [sys.executable, "-m", "orchestrator", *words]
    return subprocess.Popen(command, cwd=paper.project, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_requirements_that_do_not_install_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    paper = Paper(tmp_path, files={"requirements.txt": "./wheels/absent-1.0-py3-none-any.whl\n"})
    before = paper.own_files()
    result = paper.run()
    assert result["exit"] == 2
    assert "requirements.txt" in result["error"]
    assert paper.own_files() == before


def test_a_missing_workspace_says_how_to_make_one(tmp_path):
    result = orchestrate(tmp_path, "--agent", "test-runner", "paper_x", "--model", "none")
    assert result["exit"] == 2
    assert "orchestrate init paper_x" in result["error"]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--full"], "optional"),
        (["--gpus", "1"], "--executor slurm"),
        (["--jobs", "0"], "at least 1"),
        (["--import-results", "absent"], "not a folder"),
    ],
)
def test_flags_that_cannot_work_are_refused(tmp_path, flags, named):
    paper = Paper(tmp_path)
    result = paper.run(*flags)
    assert result["exit"] == 2
    assert named in result["error"]
    assert not paper.records()


@pytest.mark.parametrize("folder", ["reports", ".orchestrate", "reports/figures"])
def test_a_link_cannot_lead_our_writes_outside(tmp_path, folder):
    paper = Paper(tmp_path, files=NO_TESTS)
    (tmp_path / "outside").mkdir()
    (paper.root / folder).parent.mkdir(exist_ok=True)
    (paper.root / folder).symlink_to(tmp_path / "outside")
    assert "leads outside" in paper.run(seeds="0")["error"]
    assert list((tmp_path / "outside").iterdir()) == []


@pytest.mark.parametrize("folder", ["cache", "work", "runs"])
def test_a_link_among_the_records_cannot_open_the_workspace_to_a_run(tmp_path, folder):
    paper = Paper(tmp_path, files=NO_TESTS)
    before = paper.own_files()
    (paper.root / ".orchestrate").mkdir()
    (paper.root / ".orchestrate" / folder).symlink_to("../src")
    assert "through a link" in paper.run(seeds="0")["error"]
    assert paper.own_files() == before


def test_a_report_that_the_user_wrote_or_edited_is_kept(tmp_path):
    paper = Paper(tmp_path, files=NO_CHART | {REPORT: "My own notes", "reports/figures/mine.png": "mine"})
    assert paper.run(seeds="0")["kept"] == ["paper/reports/kept/replication_report.md"]
    paper.append(REPORT, "A remark of mine")
    paper.run(seeds="0")
    assert paper.run(seeds="1")["kept"] == []
    assert paper.read("reports/kept/replication_report.md") == "My own notes"
    assert paper.read("reports/kept/replication_report-2.md").endswith("A remark of mine")
    assert paper.read("reports/figures/mine.png") == "mine"


def test_a_run_cannot_change_the_originals_or_leave_a_mess(tmp_path):
    body = f"""
        os.makedirs("locked/inner")
        os.chmod("locked", 0)
        pathlib.Path("src/train.py").write_text("overwritten")
        for path in ({str(tmp_path / "paper/src/train.py")!r}, "data/large.bin"):
            try:
                open(path, "w")
            except OSError:
                print("refused")
    """
    paper = Paper(tmp_path, body, NO_CHART | {"data/large.bin": bytes(5 * 2**20)})
    before = paper.own_files()
    paper.run(seeds="0")
    assert (paper.records()[0] / "1.log").read_text().split() == ["refused", "refused"]
    assert paper.own_files() == before
    assert list(paper.root.glob(".orchestrate/work/*/*")) == []


def test_a_script_that_prints_without_end_is_stopped_and_reported(tmp_path):
    body = "import time\nwhile True:\n    print('test accuracy 0.9')\n    time.sleep(0.001)"
    result = Paper(tmp_path, body, NO_TESTS).run("--timeout", "1", seeds="0")
    assert (result["status"], result["claims"][0]["class"]) == ("Needs Investigation", "NOT_MEASURED")
    assert "--timeout" in result["claims"][0]["reason"]


def test_after_a_kill_only_the_unfinished_runs_are_made(tmp_path):
    body = """
        import time
        marker = pathlib.Path(os.environ["XDG_CACHE_HOME"], "started")
        if seed == 1 and not marker.exists():
            marker.touch()
            time.sleep(600)
    """
    paper = Paper(tmp_path, body, NO_CHART)
    job = start(paper, "--jobs", "1", "--seeds", "0,1")
    try:
        wait_for(lambda: (paper.root / ".orchestrate/cache/started").exists() and paper.records())
    finally:
        os.kill(job.pid, signal.SIGKILL)
        job.communicate()
    [finished] = paper.stamps().items()
    paper.run()
    assert finished in paper.stamps().items()
    assert len(paper.records()) == 2
    assert paper.verify()["verified"]


def test_an_edit_in_mid_job_does_not_reach_the_runs_still_waiting(tmp_path):
    paper = Paper(tmp_path, "print('as it was')", NO_CHART)

    def edit_once_running(progress):
        if progress.message.startswith("In progress"):
            paper.write("src/train.py", "print('edited')")

    papers.run_replication(
        Context(tmp_path, Job(on_progress=edit_once_running)), workspace="paper", seeds=[0]
    )
    assert paper.read("src/train.py") == "print('edited')"
    assert (paper.records()[0] / "1.log").read_text() == "as it was\n"


def test_two_jobs_on_one_workspace_each_get_their_own_answer(tmp_path):
    paper = Paper(tmp_path, "save(test_accuracy=0.9 + seed / 1000)", NO_TESTS)
    other = start(paper, "--seeds", "1,2")
    ours = paper.run(seeds="0,1")
    theirs = json.loads(other.communicate()[0])
    assert (ours["claims"][0]["seeds"], theirs["claims"][0]["seeds"]) == ([0, 1], [1, 2])
    assert len(paper.records()) == 3
    assert paper.verify()["verified"]
    assert (paper.root / PAGE).exists()


def test_the_options_of_a_job_in_another_process_are_not_inherited(tmp_path):
    more = "\nThe optional full-length run:\n\n```bash\npython src/train.py --seed 0 --epochs 9\n```\n"
    paper = Paper(tmp_path, "save(test_accuracy=epochs / 10)", {PLAN: plan(more=more), **NO_TESTS})
    context = Context(tmp_path)
    papers.read_claims(context, workspace=paper.name, seeds=[0])
    start(paper, "--full", "--dry-run", "--seeds", "5").communicate()
    [claim] = papers.write_report(context, workspace=paper.name).data["claims"]
    assert (claim["seeds"], claim["values"]) == ([0], [10])


def test_a_full_disk_is_a_message(tmp_path):
    with pytest.raises(CannotFinish, match=os.strerror(errno.ENOSPC)), explained_faults(tmp_path):
        os.write(os.open("/dev/full", os.O_WRONLY), b"x")


def test_a_failed_copy_names_the_file_that_could_not_be_written(tmp_path):
    with pytest.raises(CannotFinish, match=r"\(copy\.py\)"), explained_faults(tmp_path):
        raise OSError(errno.ENOSPC, "No space", "template.py", None, "copy.py")
