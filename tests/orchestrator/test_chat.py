"""The chat, through a real pseudo-terminal."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import psutil
import pytest

from orchestrator.settings import user_file
from orchestrator.transcript import Transcript
from runbox.files import write_file
from scripted_model import ScriptedModel, call, say

PROMPT = "›"
CONVERSATIONS = Path(__file__).parent / "samples" / "conversations"


class Terminal:
    def __init__(self, *words):
        env = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "NO_COLOR": "1"}
        arguments = ["-P", "-m", "orchestrator", *words]
        self.child = pexpect.spawn(
            sys.executable,
            arguments,
            env=env,
            encoding="utf-8",
            timeout=120,
            dimensions=(40, 140),
            # Tests started with `&` inherit an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def sees(self, text):
        self.child.expect_exact(text)
        return self

    def types(self, keys, at=PROMPT):
        # Switching on bracketed paste is how a prompt shows that it has started to read.
        self.sees("\x1b[?2004h").sees(at).child.send(keys)
        return self

    def leaves(self):
        self.types("\x04").child.expect(pexpect.EOF)
        assert self.child.wait() == 0
        assert "Traceback" not in self.child.before


@pytest.fixture
def chat(project):
    opened = []

    def start(*words):
        opened.append(Terminal(*words))
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.child.close(force=True)


def wait_for(file):
    deadline = time.monotonic() + 120
    while not file.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert file.exists()


def test_a_permission_question_shows_the_diff_and_takes_each_answer(chat, project):
    writes = [call("write", path=f"{name}.py", content=f"{name} = 1") for name in "abcd"]
    with ScriptedModel([*writes, say("Three written.")]) as server:
        terminal = chat(*server.flags("messages")).types("Write them\r")
        terminal.sees("+a = 1").types("n\r", at="Allow?").types("wrong name\r", at="Why not?")
        terminal.sees("+b = 1").types("y\ry\r", at="Allow?")  # the second must not answer the next
        terminal.sees("+c = 1").types("a\r", at="Allow?")
        terminal.sees("Three written.").types("/usage\r").sees("total: 500 tokens in").leaves()
    assert sorted(file.stem for file in project.glob("*.py")) == ["b", "c", "d"]
    assert "wrong name" in server.requests[1].results[0]


def test_ctrl_c_stops_the_turn_and_its_processes_but_not_the_chat(chat, project):
    script = [
        call("bash", command="touch started; sleep 600"),
        say("Hm").but(end="hang"),
        call("bash", command="ls"),
        say("Still here."),
    ]
    with ScriptedModel(script) as server:
        terminal = chat(*server.flags("chat")).types("Wait\r").types("y\r", at="Allow?")
        wait_for(project / "started")
        started = psutil.Process(terminal.child.pid).children(recursive=True)
        terminal.child.sendintr()
        terminal.sees("Interrupted.").types("Think\r").sees("Hm").child.sendintr()
        assert started
        assert psutil.wait_procs(started, timeout=30)[1] == []
        terminal.sees("Interrupted.").types("List\r").types("\x03", at="Allow?")
        terminal.sees("Interrupted.").types("Hello?\r").sees("Still here.").leaves()
    assert server.rejected == []


@pytest.mark.slow
def test_a_chat_killed_in_a_call_resumes_with_a_valid_history(chat, project):
    script = [say("Noted."), call("bash", command="touch started; sleep 600"), say("It was teal.")]
    with ScriptedModel(script) as server:
        first = chat("--yes", *server.flags("responses"))
        first.types("\x1b[200~My colour\nis teal\x1b[201~\r").sees("Noted.").types("Wait\r")
        wait_for(project / "started")
        first.child.kill(9)
        again = chat("--continue", *server.flags("messages")).sees("Noted.")
        again.types("Which colour?\r").sees("It was teal.").leaves()
    assert server.rejected == []
    assert "My colour\nis teal" in server.requests[-1].text
    assert "may have done part" in server.requests[-1].results[0]


def test_with_no_model_agents_run_their_playbooks(chat, tiny_paper):
    terminal = chat().sees("model: none").types("Hello\r").sees("No model is connected")
    terminal.types("/agents\r").sees("test-architect").types("/help\r").sees("Alt-Enter")
    terminal.types("/nope\r").sees("no such command").types("@test-runner\r").sees("required: workspace")
    terminal.types("@test-r").sees("Replicates a paper").child.send(f"\t {tiny_paper.name}\r")
    terminal.sees("follows its playbook").sees("Complete").leaves()
    assert (tiny_paper / "reports" / "replication_report.md").exists()


def test_a_key_in_the_environment_is_asked_about_once(chat, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    chat().sees("Send your code").types("y\r", at="[y/n]").sees("model: anthropic/claude-sonnet").leaves()
    assert 'model = "anthropic/sonnet"' in user_file().read_text()
    chat().sees("model: anthropic/claude-sonnet").types("/model none\r").sees("model: none").leaves()


def test_the_model_can_ask_the_user(chat):
    with ScriptedModel(
        [call("question", text="Which axis?", choices=["rows", "columns"]), say("Thanks.")]
    ) as server:
        chat(*server.flags("chat")).types("Go\r").sees("2. columns").types("2\r", at="Your answer").sees(
            "Thanks."
        ).leaves()
    assert server.requests[1].results == ["columns"]


def test_a_kill_ends_a_question_and_those_that_wait_behind_it(chat, make_agent):
    make_agent()
    tasks = call("task", agent="helper", prompt="1") + call("task", agent="helper", prompt="2")
    with ScriptedModel([tasks, call("bash", command="ls"), call("bash", command="ls")]) as server:
        terminal = chat(*server.flags("chat")).types("Go\r").types("", at="Allow?")
        terminal.child.kill(signal.SIGTERM)
        terminal.child.expect(pexpect.EOF)
    assert ("wants to use" in terminal.child.before, terminal.child.wait()) == (False, 143)


def test_output_is_live_escape_keeps_it_and_what_is_typed_ahead_is_shown_and_sent(chat, project):
    slow = call("bash", command="echo epoch $((6 * 7)); sleep 600")
    gated = call("bash", command="echo wait$((1 + 1)); until test -e go; do sleep 0.1; done")
    with ScriptedModel([slow, gated, say("First."), say("Second.")]) as server:
        terminal = chat("--yes", *server.flags("chat")).types("Train\r").sees("│ epoch 42")
        terminal.child.send("againn\x7f\x1b[A")  # an arrow key starts with an Escape, and must not stop it
        terminal.sees("› again▏").child.send("\x1b")
        terminal.sees("Interrupted.").types("!\r", at="again").sees("│ wait2").child.send("And then?\r")
        terminal.sees("And then? (queued)")
        (project / "go").touch()
        terminal.sees("First.").sees("Second.").leaves()
    assert "epoch 42" in server.requests[1].results[0]
    assert [server.requests[turn].history[-1]["content"] for turn in (1, 3)] == ["again!", "And then?"]


def test_a_prefix_can_be_edited_and_escape_leaves_a_question(chat):
    script = [call("bash", command=line) for line in ("echo one", "echo two", "ls")]
    with ScriptedModel(script) as server:
        terminal = chat(*server.flags("chat")).types("Go\r").types("p\r", at="Allow?")
        terminal.types("\x7f" * 4 + "\r", at="echo one").sees("│ two").types("\x1b", at="Allow?")
        terminal.sees("Interrupted.").leaves()


@pytest.mark.slow
def test_files_are_attached_and_a_chat_is_compacted_cleared_and_resumed_with_its_model(chat, project):
    write_file(project / "my model.py", "WIDTH = 7")
    write_file(project / "README.md", "# Teal")
    script = [say("Seen."), say("They like teal."), say("Yes."), say("Hello."), say("Back.")]
    with ScriptedModel(script) as server:
        terminal = chat(*server.flags("chat"), "--context", "9000")
        terminal.types('@README.md, @"my model.py" and @torch.no_grad() me@README.md\r')
        terminal.sees("Attached README.md, my model.py.").sees("Seen.")
        terminal.types("/compact the colour\r").sees("Summed up").types("Still?\r").sees("Yes.")
        first = Transcript.of_chat(project, None).file.stem
        terminal.types("/clear\r").sees(f"--resume {first}").types("Hi\r").sees("Hello.").leaves()
        write_file(user_file(), 'model = "none"')
        chat("--resume", first).sees("model: openai/scripted").types("Again\r").sees("Back.").leaves()
    attached, summing, compacted, cleared, resumed = server.requests
    assert "1\tWIDTH = 7" in attached.text
    assert "the colour" in summing.system
    assert ("WIDTH" in compacted.text, "They like teal." in compacted.text) == (False, True)
    assert [message["content"] for message in cleared.history[1:]] == ["Hi"]
    assert resumed.history[:3] == compacted.history  # so earlier reasoning stays valid


@pytest.mark.integration
def test_a_recorded_chat_that_does_both_jobs_is_replayed(chat, project):
    """A capable model gave these replies through a loopback relay."""
    turns = [
        sum((call(name, arguments) for name, arguments in turn["calls"]), say(turn["text"]))
        for turn in json.loads((CONVERSATIONS / "chat.json").read_text())
    ]
    shutil.copytree(CONVERSATIONS / "moons", project, dirs_exist_ok=True)
    identity = "-c user.name=A -c user.email=a@example.org"
    subprocess.run(f"git init -q && git add . && git {identity} commit -qm Start", shell=True, check=True)
    with ScriptedModel(turns) as server:
        terminal = chat(*server.flags("chat"), "--context=200000").types("Replicate this repository\r")
        terminal.sees("Accept it?").types("y\r", at="[y/n]").sees("84.9 ± 2.3%").sees("95.1 ± 0.8%")
        shutil.copy(CONVERSATIONS / "schedule.py", project)
        terminal.types("test what I just changed\r").sees("Apply this verified fix?")
        terminal.types("yes\r", at="Your answer").sees("No bug, no warning, 1 bug fixed").sees(
            "test-architect says"
        )
        terminal.leaves()
    assert len(server.requests) == len(turns)
    assert "max(1, self.total - self.warmup)" in (project / "schedule.py").read_text()
    assert "FIXED schedule.py:17" in server.requests[-1].text


@pytest.mark.slow
def test_a_sentence_starts_an_agent_whose_closing_words_reach_the_user_and_the_lead(
    chat, project, tiny_paper
):
    script = [
        call("task", agent="test-runner", arguments="tiny"),
        say("First the runs.") + call("run_replication"),
        call("explain", text="Rounding.") + call("write_report"),
        say("One seed was odd."),
        say("Good news."),
    ]
    with ScriptedModel(script) as server:
        terminal = chat(*server.flags("chat")).types("Replicate this repository\r")
        terminal.sees("First the runs.").sees("Report:").sees("test-runner says").sees(
            "One seed was odd."
        ).sees("Good news.").leaves()
    steps = [event for event in Transcript.of_chat(project, None).events() if event.kind == "call_started"]
    assert [step.tool for step in steps if step.by == "playbook"] == ["read_claims"]  # none is made twice
    told = server.requests[-1]
    assert all(words in told.results[0] for words in ("Complete", "One seed was odd.", ".png"))
    assert "image_url" not in str(told.history)
