"""The real server, as the command that `install` writes, under the SDK's own client."""

import itertools
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
import mcp
import mcp.types as wire
import psutil
import pytest

from orchestrator.hosts.config import ARGUMENTS
from orchestrator.settings import user_file
from paper_workspaces import PLAN, REPORT, Paper, script
from toolbelt import ledger

pytestmark = pytest.mark.anyio
PAPER = {"workspace": "paper"}
IMPATIENT = (
    "from orchestrator.cli import main; from orchestrator.hosts import asking; "
    "asking.ANSWER_SECONDS = 3; main(['mcp'])"
)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def connected(project, arguments=ARGUMENTS, **callbacks):
    server = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, cwd=project, env=dict(os.environ)
    )
    host = wire.Implementation(name="some-host", version="1")
    async with (
        mcp.stdio_client(server) as streams,
        mcp.ClientSession(*streams, client_info=host, **callbacks) as client,
    ):
        await client.initialize()
        yield client


async def text_of(client, tool, arguments=PAPER, *, is_error=False):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == is_error, result.content
    return result.content[0].text


async def test_a_job_with_progress_pictures_and_errors_in_words(tmp_path):
    paper = Paper(tmp_path / "project")
    Paper(tmp_path, name="outside")
    (paper.project / "yaml.py").write_text("raise SystemExit('The project was imported.')")
    steps = []

    async def on_progress(number, total, message):
        steps.append((number, message))

    async with connected(paper.project) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {"read_claims", "verify_report"} <= tools.keys()
        assert not {"read", "edit", "write", "bash", "task"} & tools.keys()
        assert tools["read_claims"].input_schema["required"] == ["workspace"]

        assert "There are: " in await text_of(client, "bash", {"command": "ls"}, is_error=True)
        assert "It takes workspace" in await text_of(client, "read_claims", {"paper": 1}, is_error=True)
        outside = {"workspace": "../outside"}
        assert "outside the project" in await text_of(client, "read_claims", outside, is_error=True)

        await text_of(client, "read_claims", {**PAPER, "seeds": [0]})
        await client.call_tool("run_replication", PAPER, progress_callback=on_progress)
        report = await client.call_tool("write_report", PAPER)
        assert "Complete" in report.content[0].text
        assert {part.mime_type for part in report.content[1:]} == {"image/png"}
        sound = await text_of(client, "verify_report")
        paper.replace(REPORT, "90.0", "99.0")
        assert "replication_report.md" in (await text_of(client, "verify_report")).replace(sound, "")

        user_file().parent.mkdir(parents=True)
        user_file().write_text('[permission]\nrun_replication = "deny"\n')
        assert "denied" in await text_of(client, "run_replication", is_error=True)
    assert [number for number, _ in steps] == list(range(1, len(steps) + 1))
    assert any(message for _, message in steps)


@pytest.mark.slow
async def test_what_the_host_edits_in_mid_job_is_the_models_until_a_person_accepts_it(tmp_path):
    paper = Paper(tmp_path, body="save(test_accuracy=0.5)")
    questions = []

    async def on_question(context, params):
        questions.append(params.message)
        if len(questions) == 1:
            await anyio.sleep_forever()  # nobody is there
        return wire.ElicitResult(action="accept", content={"answer": "yes"})

    async with connected(tmp_path, ["-c", IMPATIENT], elicitation_callback=on_question) as client:
        await text_of(client, "read_claims", {**PAPER, "seeds": [0]})
        paper.append(PLAN, "\nThe user's own note, between two jobs.\n")
        await text_of(client, "read_claims", {**PAPER, "seeds": [0]})
        paper.write("src/train.py", script("save(test_accuracy=0.9)"))
        await text_of(client, "run_replication")
        assert questions == []
        assert "Complete" not in (await text_of(client, "write_report")).splitlines()[0]
        assert "src/train.py" in questions[0]
        assert "some-host" in paper.read()
        assert "Complete" in (await text_of(client, "write_report")).splitlines()[0]


def trainers(folder):
    """This test's own training processes."""
    return [each for each in psutil.Process().children(recursive=True) if _runs(each, f"{folder.name}.py")]


def _runs(process, file):
    try:
        return any(word.endswith(file) for word in process.cmdline())
    except psutil.Error:
        return False


async def until(condition):
    with anyio.fail_after(120):
        while not condition():
            await anyio.sleep(0.1)


async def test_cancelling_a_call_stops_its_processes_and_a_signal_ends_the_server(tmp_path):
    paper = Paper(tmp_path, files={f"src/{tmp_path.name}.py": "import time; time.sleep(600)"})
    paper.replace(PLAN, "train.py", f"{tmp_path.name}.py")

    async with connected(tmp_path) as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "run_replication", PAPER)
            await until(lambda: trainers(tmp_path))
            tasks.cancel_scope.cancel()
        await until(lambda: not trainers(tmp_path))
        assert "Test accuracy" in await text_of(client, "read_claims")

        (server,) = (each for each in psutil.Process().children() if _runs(each, "mcp"))
        server.terminate()  # with its input still open
        await until(lambda: not _runs(server, "mcp"))


async def test_a_client_with_no_agent_file_is_told_both_jobs(tmp_path):
    async with connected(tmp_path) as client:
        instructions = (await client.initialize()).instructions
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        methods = [await client.get_prompt(each.name) for each in (await client.list_prompts()).prompts]
    assert len(instructions) < 2048  # where Claude Code cuts them off
    named = set(re.findall(r"`(\w+)`", instructions)) - {"output", "wait_seconds"}
    assert {"read_claims", "write_report", "examine_code", "report_findings"} <= named <= tools.keys()
    assert "replicates a paper. Call `read_claims` first." in tools["explain"].description
    assert "tests PyTorch code" in tools["grade_suite"].description
    assert ["`write_report`" in method.messages[0].content.text for method in methods] == [False, True]


@pytest.mark.slow
async def test_a_question_is_asked_on_the_revision_in_which_a_server_sends_no_requests(tmp_path):
    paper = Paper(tmp_path, body="save(test_accuracy=0.5)")
    answers = [
        wire.ElicitResult(action="decline"),
        wire.ElicitResult(action="accept", content={"answer": "yes"}),
    ]

    async def on_question(context, params):
        return answers.pop(0)

    server = mcp.StdioServerParameters(
        command=sys.executable, args=ARGUMENTS, cwd=tmp_path, env=dict(os.environ)
    )
    async with mcp.Client(server, mode="2026-07-28", elicitation_callback=on_question) as client:
        await text_of(client, "read_claims", {**PAPER, "seeds": [0]})
        paper.write("src/train.py", script("save(test_accuracy=0.9)"))
        statuses = [(await text_of(client, "write_report")).splitlines()[0] for _ in range(2)]
    assert (["Complete" in status for status in statuses], answers) == ([False, True], [])


@pytest.mark.slow
async def test_a_call_left_running_outlives_its_requests_and_the_models_edits_meanwhile_count(tmp_path):
    paper = Paper(tmp_path, files={f"src/{tmp_path.name}.py": "import time; time.sleep(600)"})
    paper.replace(PLAN, "train.py", f"{tmp_path.name}.py")
    briefly = {**PAPER, "seeds": [0], "wait_seconds": 0}

    async with connected(tmp_path) as client:
        assert "from 0 up" in await text_of(
            client, "run_replication", {**PAPER, "wait_seconds": -1}, is_error=True
        )
        assert "still running" in await text_of(client, "run_replication", briefly)
        await until(lambda: trainers(tmp_path))
        with anyio.move_on_after(0.5):  # as when a host's limit ends a call
            await client.call_tool("run_replication", {**briefly, "wait_seconds": 600})
        paper.append("src/train.py", "# the model's\n")
        assert "still running" in await text_of(client, "run_replication", {**briefly, "wait_seconds": 1})
        assert trainers(tmp_path)
        assert "Interrupted" in await text_of(
            client, "run_replication", {**briefly, "stop": True}, is_error=True
        )
        assert not trainers(tmp_path)
        assert [change.path.name for change in ledger.model_changes(paper.root)] == ["train.py"]

        await text_of(client, "run_replication", briefly)
        await until(lambda: trainers(tmp_path))
        left = trainers(tmp_path)
    await until(lambda: not any(_runs(each, f"{tmp_path.name}.py") for each in left))


class TaskClient:
    """The tasks extension as its schema has it, since the SDK's client has none."""

    def __init__(self, server):
        self.server, self.ids = server, itertools.count()

    def send(self, method, **params):
        capabilities = {"elicitation": {"form": {}}, "extensions": {"io.modelcontextprotocol/tasks": {}}}
        meta = {"protocolVersion": "2026-07-28", "clientCapabilities": capabilities}
        params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        print(json.dumps(request), file=self.server.stdin, flush=True)
        reply = json.loads(self.server.stdout.readline())
        return reply.get("result") or reply["error"]

    def start(self, tool, **arguments):
        task = self.send("tools/call", name=tool, arguments=PAPER | arguments)
        assert task["resultType"] == "task"
        return task["taskId"]

    async def follow(self, task):
        await until(lambda: self.send("tasks/get", taskId=task)["status"] != "working")
        return self.send("tasks/get", taskId=task)


@pytest.mark.slow
async def test_a_host_with_tasks_follows_answers_and_cancels_a_long_call(tmp_path):
    paper = Paper(tmp_path, body="save(test_accuracy=0.5)")
    at_once = "from orchestrator.cli import main; from orchestrator.hosts import calling; "
    at_once += "calling.TASK_AFTER_SECONDS = 0; main(['mcp'])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", at_once], cwd=tmp_path, **pipes) as server:
        try:
            client = TaskClient(server)
            assert (
                "io.modelcontextprotocol/tasks"
                in client.send("server/discover")["capabilities"]["extensions"]
            )
            await client.follow(client.start("read_claims", seeds=[0]))
            paper.write("src/train.py", script("save(test_accuracy=0.9)"))
            task = client.start("write_report")
            ((key, question),) = (await client.follow(task))["inputRequests"].items()
            assert question["method"] == "elicitation/create"
            yes = {"action": "accept", "content": {"answer": "yes"}}
            client.send("tasks/update", taskId=task, inputResponses={key: yes})
            assert "Complete" in (await client.follow(task))["result"]["content"][0]["text"].splitlines()[0]

            paper.write("src/train.py", script("import time; time.sleep(600)"))
            client.send("tasks/cancel", taskId=(task := client.start("run_replication")))
            assert (await client.follow(task))["status"] == "cancelled"
            assert "no such task" in client.send("tasks/get", taskId="other")["message"]
        finally:
            server.terminate()
