"""The MCP server: our tools over standard input and output, and what a model must know to use them."""

import signal
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import mcp.types as wire
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from orchestrator.agentfiles import Agent
from orchestrator.hosts.calling import WAITING_SCHEMA, CallHandler
from orchestrator.hosts.tasks import Tasks
from orchestrator.hosts.tool_runner import ToolRunner
from orchestrator.permissions.rules import SERVER
from runbox.job import Options
from toolbelt.prompts import prompt
from toolbelt.tool import Tool


def serve(project: Path, options: Options, yes: bool = False) -> None:
    """Serve until the host closes our input, or ends us. `yes` accepts what the user would be asked about."""
    runner = ToolRunner(project, yes)
    calls, menu = CallHandler(runner, options), _Menu(runner, options)
    server: Server[Any] = Server(
        SERVER,
        version=version("orchestrate"),
        instructions=prompt("mcp-instructions"),
        on_list_tools=menu.list_tools,
        on_list_prompts=menu.list_prompts,
        on_get_prompt=menu.get_prompt,
    )
    server.add_request_handler("tools/call", wire.CallToolRequestParams, calls.answer)
    Tasks(calls.by_id).serve_on(server)
    anyio.run(_run, server, calls)


async def _run(server: Server[Any], calls: CallHandler) -> None:
    received: list[signal.Signals] = []

    async def stop_on_signal(serving: anyio.CancelScope) -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            received.append(await anext(signals))
        serving.cancel()

    async with stdio_server() as (reading, writing):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop_on_signal, tasks.cancel_scope)
            await server.run(reading, writing, server.create_initialization_options())
            tasks.cancel_scope.cancel()
        await calls.stop_all()
        if received:  # every call has stopped, but the SDK's read of our input cannot be interrupted
            signal.signal(received[0], signal.SIG_DFL)
            signal.raise_signal(received[0])


@dataclass(frozen=True)
class _Menu:
    runner: ToolRunner
    options: Options

    async def list_tools(self, request: ServerRequestContext[Any], params: object) -> wire.ListToolsResult:
        return wire.ListToolsResult(tools=[self._listed(*each) for each in self.runner.tools.values()])

    def _listed(self, tool: Tool, agent: Agent) -> wire.Tool:
        schema = tool.schema()
        if tool.effect == "bash":
            schema["properties"] |= WAITING_SCHEMA
        # A host may show a model one tool alone, as the hit of a search.
        place = f"Call `{agent.playbook[0]}` first."
        if tool.name in agent.playbook:
            place = f"Its main steps are {', '.join(f'`{step}`' for step in agent.playbook)}."
        job = agent.description.partition(". ")[0]
        return wire.Tool(
            name=tool.name,
            description=f"{tool.description}\nPart of the job that {job[0].lower()}{job[1:]}. {place}",
            input_schema=schema,
            annotations=wire.ToolAnnotations(
                read_only_hint=tool.effect == "read", open_world_hint=self.options.network
            ),
        )

    async def list_prompts(
        self, request: ServerRequestContext[Any], params: object
    ) -> wire.ListPromptsResult:
        arguments = [wire.PromptArgument(name="path", description="What to work on; by default, the project")]
        prompts = [
            wire.Prompt(name=agent.name, description=agent.description, arguments=arguments)
            for agent in self.runner.roster.agents
        ]
        return wire.ListPromptsResult(prompts=prompts)

    async def get_prompt(
        self, request: ServerRequestContext[Any], params: wire.GetPromptRequestParams
    ) -> wire.GetPromptResult:
        """An agent's whole method, for a host that has no agent files."""
        agent = next((each for each in self.runner.roster.agents if each.name == params.name), None)
        if agent is None:
            raise MCPError(code=wire.INVALID_PARAMS, message=f"No prompt is called {params.name!r}.")
        path = (params.arguments or {}).get("path") or "."
        text = f"{agent.prompt}\n\n{prompt('mcp-task', path=path)}"
        return wire.GetPromptResult(
            messages=[wire.PromptMessage(role="user", content=wire.TextContent(text=text))]
        )
