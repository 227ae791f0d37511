"""Answers MCP's `tools/call`: starts the call or finds it running, and waits until there is a reply.

The reply is the result, a question for the user, or a notice that the call is still running.
"""

import itertools
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import mcp.types as wire
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from pydantic import BaseModel, Field, ValidationError

from orchestrator import outputs
from orchestrator.hosts import asking, tasks
from orchestrator.hosts.running import RunningCall
from orchestrator.hosts.tool_runner import ToolRunner
from orchestrator.unexpected import as_stop
from runbox.job import Options
from toolbelt.prompts import prompt
from toolbelt.tool import Result

HEARTBEAT_SECONDS = 10
"""opencode 1 ends a call that is silent for a minute."""
TASK_AFTER_SECONDS = 45.0
MAX_CHARACTERS = 12_000
"""In any script this stays under the 51,200 bytes at which opencode cuts a result's end off."""
KEPT_RESULTS = 32

_POLL_SECONDS = 0.05

McpRequest = ServerRequestContext[Any]
Response = wire.CallToolResult | wire.InputRequiredResult | dict[str, Any]


class Waiting(BaseModel):
    """The arguments that the server adds to each tool that runs code."""

    wait_seconds: float = Field(math.inf, ge=0)
    stop: bool = False


WAITING_SCHEMA = {
    "wait_seconds": {
        "type": "number",
        "description": "Answer after this long even if the work goes on. The same call again follows it.",
    },
    "stop": {"type": "boolean", "description": "Stop the same call, which was left running."},
}


class CallHandler:
    def __init__(self, runner: ToolRunner, options: Options) -> None:
        self._runner, self._options = runner, options
        self.by_id: dict[str, RunningCall] = {}
        self._followed: list[RunningCall] = []
        """Those that were left running, until the same call again collects them."""

    async def answer(self, request: McpRequest, params: wire.CallToolRequestParams) -> Response:
        given = params.arguments or {}
        arguments = {name: value for name, value in given.items() if name not in WAITING_SCHEMA}
        try:
            waiting = Waiting(**{name: given[name] for name in WAITING_SCHEMA if given.get(name) is not None})
        except ValidationError:
            return self._error("`wait_seconds` is a number from 0 up, and `stop` is true or false.")
        call = self._find(params, arguments)
        if call is None and (waiting.stop or params.request_state):
            return self._error(f"No such call of {params.name} is running. Finished runs are reused.")
        may_go_on = waiting.wait_seconds < math.inf or tasks.has_tasks(request)
        call = call or self._start(request, params.name, arguments, may_go_on)
        call.user.take(params.input_responses)
        if waiting.stop:
            call.job.cancel.set()
        try:
            async with _reporting(request, call):
                return await self._attend(request, call, math.inf if waiting.stop else waiting.wait_seconds)
        except anyio.get_cancelled_exc_class():
            if not call.is_detached:
                await _stop(call)
            raise

    async def stop_all(self) -> None:
        for call in self.by_id.values():
            call.job.cancel.set()
        for call in list(self.by_id.values()):
            await _stop(call)

    def _find(self, params: wire.CallToolRequestParams, arguments: dict[str, Any]) -> RunningCall | None:
        asked_before = [self.by_id[params.request_state]] if params.request_state in self.by_id else []
        calls = asked_before if params.request_state else self._followed
        return next((call for call in calls if (call.name, call.arguments) == (params.name, arguments)), None)

    def _start(
        self, request: McpRequest, name: str, arguments: dict[str, Any], may_go_on: bool
    ) -> RunningCall:
        for other in self.by_id.values():  # the host has moved on from a question that it took away
            if (question := other.user.question) and question.deadline and not other.is_detached:
                question.deadline = min(question.deadline, time.monotonic() + asking.ANSWER_SECONDS)
        # A result that nobody came for may be outdated by this call.
        self._followed = [call for call in self._followed if call.result is None]
        for old in [call for call in self.by_id.values() if call.result][:-KEPT_RESULTS]:
            del self.by_id[old.id]
        capabilities, model = request.session.client_capabilities, _model_name(request)
        call = RunningCall(name, arguments, self._options, bool(capabilities and capabilities.elicitation))

        def work() -> wire.CallToolResult:
            try:
                return self._reply(self._runner.call(name, arguments, model, call.job, call.user, may_go_on))
            except Exception as error:
                return self._error(str(as_stop(error)))

        self.by_id[call.id] = call
        call.start(work)
        return call

    async def _attend(self, request: McpRequest, call: RunningCall, seconds: float) -> Response:
        as_task = seconds == math.inf and tasks.has_tasks(request) and not call.job.cancel.is_set()
        deadline = time.monotonic() + (TASK_AFTER_SECONDS if as_task else seconds)
        while call.result is None:
            question = None if call.job.cancel.is_set() else call.user.question
            if question and request.session.can_send_request:
                await _elicit(request, question)
            elif question:  # since 2026-07-28 a server sends no requests: the host asks, and calls again
                requests = question.as_input_requests()
                return wire.InputRequiredResult(input_requests=requests, request_state=call.id)
            elif time.monotonic() >= deadline:
                return self._leave_running(call, as_task)
            await anyio.sleep(_POLL_SECONDS)
        self._forget(call)
        return call.result

    def _leave_running(self, call: RunningCall, as_task: bool) -> Response:
        call.is_detached = True
        self._forget(call)
        if as_task:
            return {"resultType": "task", **tasks.as_task(call)}
        self._followed.append(call)
        seconds = f"{time.monotonic() - call.started:,.0f}"
        latest = call.message or "it has started"
        return self._reply(Result(prompt("still-running", tool=call.name, seconds=seconds, latest=latest)))

    def _forget(self, call: RunningCall) -> None:
        self._followed = [other for other in self._followed if other is not call]

    def _error(self, text: str) -> wire.CallToolResult:
        return self._reply(Result(text), is_error=True)

    def _reply(self, result: Result, is_error: bool = False) -> wire.CallToolResult:
        output = outputs.for_model("", result, is_error, MAX_CHARACTERS, self._runner.project)
        images = [wire.ImageContent(data=image.base64, mime_type=image.media_type) for image in output.images]
        return wire.CallToolResult(content=[wire.TextContent(text=output.text), *images], is_error=is_error)


async def _stop(call: RunningCall) -> None:
    """Returns once the tool has stopped its processes."""
    call.job.cancel.set()
    with anyio.CancelScope(shield=True):
        while call.result is None:
            await anyio.sleep(_POLL_SECONDS)


async def _elicit(request: McpRequest, question: asking.Question) -> None:
    reply, form = None, question.form
    with suppress(MCPError), anyio.move_on_after(asking.ANSWER_SECONDS):
        reply = await request.session.elicit_form(form.message, form.requested_schema, request.request_id)
    question.close(reply)


@asynccontextmanager
async def _reporting(request: McpRequest, call: RunningCall) -> AsyncIterator[None]:
    """Sends the call's latest progress, and repeats it as a heartbeat."""

    async def report() -> None:
        sent, sent_at = "", time.monotonic()
        # The protocol wants a number that only rises, and a tool's own count restarts with each stage.
        numbers = itertools.count(1)
        while True:
            await anyio.sleep(2 * _POLL_SECONDS)
            if call.message != sent or time.monotonic() - sent_at > HEARTBEAT_SECONDS:
                sent, sent_at = call.message, time.monotonic()
                await request.session.report_progress(next(numbers), message=sent)

    async with anyio.create_task_group() as group:
        group.start_soon(report)
        yield
        group.cancel_scope.cancel()


def _model_name(request: McpRequest) -> str:
    """A host does not say which model it runs, so the model is named after the host."""
    client = request.session.client_params
    name = "".join(filter(str.isprintable, client.client_info.name))[:60] if client else ""
    return f"the model of {name or 'a host'}"
