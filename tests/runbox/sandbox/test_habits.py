"""What researchers ordinarily do: use git, load a cached model, and start several processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from runbox import devices
from runbox.sandbox import detect, git
from runbox.venv import own_venv
from sandbox_bench import plant

DISTRIBUTED = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.all_reduce(total := torch.ones(1))
os.write(1, f"total={total.item()}\\n".encode())  # in one piece, since both ranks write at once
dist.destroy_process_group()  # or a thread of gloo's may abort the process as it exits
"""


def run_git(folder, *arguments):
    argv = ["git", "-c", "user.name=a", "-c", "user.email=a@b", *map(str, arguments)]
    subprocess.run(argv, cwd=folder, env={"PATH": os.environ["PATH"]}, check=True, capture_output=True)


def clone_with_a_password(folder):
    plant(folder / "model.py", "old\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        run_git(folder, *arguments)
    run_git(folder, "remote", "add", "origin", "https://me:planted@example.invalid/paper.git")
    run_git(folder, "config", "http.extraheader", "AUTHORIZATION: basic planted")


@pytest.mark.parametrize("may_edit", [True, False])
def test_git_works_and_the_remotes_password_stays_out(box, may_edit):
    clone_with_a_password(box.work)
    clone_with_a_password(box.work / "workspace")
    plant(box.work / "model.py", "new\n")
    grants = {"protected_names": [".git"]} if may_edit else {"writable": [], "readable": [box.work]}
    ran = box.sh("git diff && git status --short && git remote -v && cat .git/config */.git/config", **grants)
    assert ran.ok, ran.output
    assert "-old\n+new" in ran.output
    assert "https://example.invalid/paper.git" in ran.output
    assert "planted" not in ran.output
    assert "planted" in (box.work / ".git/config").read_text()


def test_a_password_in_the_settings_does_not_hinder_editing(box):
    clone_with_a_password(box.work)
    script = "sed -i s/old/new/ model.py && mkdir made && echo more > made/file && cat model.py made/file"
    assert box.sh(script, protected_names=[".git"]).output == "new\nmore\n"


def test_git_works_in_a_linked_worktree(box):
    clone_with_a_password(box.root / "main")
    run_git(box.root / "main", "worktree", "add", box.work)
    ran = box.sh("git log --format=%s && git remote get-url origin", readable=git.store_of_worktree(box.work))
    assert ran.output == "first\nhttps://example.invalid/paper.git\n"
    plant(box.root / "other/.git", (box.work / ".git").read_text())
    assert git.store_of_worktree(box.root / "other") == []


@pytest.mark.parametrize("line", ["url = git@example.invalid:a/b", "url = ssh://git@example.invalid:22/a"])
def test_settings_without_a_password_are_left_as_they_are(line):
    assert git.without_passwords(line) == line


def test_the_users_cached_models_are_lent_read_only_and_their_token_is_not(box, monkeypatch):
    for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(home := box.home / "hf"))
    plant(home / "token")
    theirs = plant(home / "hub/models--a--b/blobs/1", "theirs\n")
    plant(box.root / "cache/huggingface/hub/models--a--c/blobs/1", "own\n")
    script = 'cd "$HF_HUB_CACHE"; cat models--a--[bc]/blobs/1 "$1/token"; echo changed > models--a--b/blobs/1'
    output = box.sh(script, home, cache=box.root / "cache").output
    assert output.startswith("theirs\nown\n")
    assert "planted" not in output
    assert theirs.read_text() == "theirs\n"
    assert not box.sh('cat "$1"', theirs, network=True).ok


@pytest.mark.integration
def test_torchrun_gets_a_loopback_of_its_own(box):
    if box.backend == "landlock-1" or not detect.BACKENDS[box.backend].has_loopback():
        pytest.skip("it has none here, or is tried under its other name")
    plant(box.work / "train.py", DISTRIBUTED)
    ran = box.run(
        own_venv.environment().apply(
            box.spec(["torchrun", "--standalone", "--nproc_per_node", "2", "train.py"])
        )
    )
    assert ran.output.count("total=2.0") == 2, ran.output
    assert ran.ok


def test_a_client_can_load_the_certificates_offline(box):
    code = "import ssl; p = ssl.get_default_verify_paths().cafile; p and ssl.create_default_context(cafile=p)"
    ran = box.python(code)
    assert ran.ok, ran.output


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_with_a_gpu_any_process_can_name_its_threads_as_cuda_does(box, monkeypatch):
    monkeypatch.setattr(devices, "choose", lambda _: devices.Device("cuda", ("0",), (Path("/dev/null"),)))
    code = """
import os, threading
def name():
    path = f"/proc/self/task/{threading.get_native_id()}/comm"
    with open(path, "w") as file:
        file.write("cuda-worker")
    print(open(path).read(), end="")
if os.fork():
    os.wait()
    open("result", "w").close()
else:
    threading.Thread(target=name).start()
"""
    assert box.python(code).output == "cuda-worker\n"
    assert (box.work / "result").exists()
    if box.backend != "bubblewrap":
        assert not box.sh("echo 500 > /proc/self/oom_score_adj").ok


def test_the_users_toolchain_is_passed_and_compiled_kernels_last(box, monkeypatch):
    plant(box.root / "gcc/bin/my-cc", "#!/bin/sh\necho compiled $1").chmod(0o755)
    plant(box.root / "cuda/include/cuda.h", "header\n")
    plant(box.root / "cuda/token")
    given = {
        "CC": "my-cc -m64",
        "CUDA_HOME": box.root / "cuda",
        "NCCL_DEBUG": "INFO",
        "PYTORCH_ALLOC_CONF": "a:1",
    }
    given |= {"NCCL_SOCKET_IFNAME": "planted", "TRITON_API_KEY": "planted", "TRITON_CACHE_DIR": "/planted"}
    for name, value in (given | {"PATH": f"{box.root}/gcc/bin:{os.environ['PATH']}"}).items():
        monkeypatch.setenv(name, str(value))
    script = 'cd "$CUDA_HOME"; $CC; cat include/cuda.h token; env'
    output = box.sh(script, cache=box.root / "cache").output
    assert output.startswith("compiled -m64\nheader\n")
    assert "planted" not in output
    lasting = [
        f"TRITON_CACHE_DIR={box.root}/cache/triton",
        f"TORCHINDUCTOR_CACHE_DIR={box.root}/cache/inductor",
    ]
    assert {"NCCL_DEBUG=INFO", "PYTORCH_ALLOC_CONF=a:1", *lasting} <= set(output.splitlines())
