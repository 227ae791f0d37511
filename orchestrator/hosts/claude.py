"""Claude Code. Its agent files can only list whole tools, so a tool with any restriction is left out."""

import os
from collections.abc import Sequence
from typing import Any

from orchestrator.agentfiles import Agent
from orchestrator.agentfiles.folders import claude_home
from orchestrator.agentfiles.load import CLAUDE_COLORS
from orchestrator.hosts.export import Export, render
from orchestrator.hosts.host import Host, InstallPaths, Json
from orchestrator.permissions import Policy, judge
from orchestrator.permissions.rules import OUTSIDE, SERVER
from orchestrator.permissions.splitting import effect_of
from runbox import user_folders
from toolbelt.tool import Effect, Tool

PREFIX = f"mcp__{SERVER}__"

_FILE_TOOLS = {"Read": "read", "Glob": "glob", "Grep": "grep", "Edit": "edit", "Write": "write"}


def export(agent: Agent, tools: Sequence[Tool], prefix: str = PREFIX) -> Export:
    offered = {name: (permission, effect_of(permission)) for name, permission in _FILE_TOOLS.items()}
    offered["Agent"] = ("task", "read")
    offered |= {prefix + tool.name: (tool.permission, tool.effect) for tool in tools}
    usable = {name: use for name, use in offered.items() if not agent.policy.hides(*use)}
    listed = [name for name, use in usable.items() if _is_unrestricted(agent.policy, *use)]
    notes = []
    if left_out := [name for name in usable if name not in listed]:
        why = "Claude Code cannot limit an agent's tool to a pattern, or make it ask"
        notes.append(f"{agent.name} has no {', '.join(left_out)} tool: {why}.")
    if not agent.policy.hides("bash"):
        notes.append(f"{agent.name} has no Bash tool: Claude Code's shell runs outside our sandbox.")
    fields: Json = {"name": agent.name, "description": agent.description, "tools": ", ".join(listed) or []}
    if color := next((name for name, ours in CLAUDE_COLORS.items() if ours == agent.color), None):
        fields["color"] = color
    if agent.steps:
        fields["maxTurns"] = agent.steps
    return Export(render(agent, fields, prefix), tuple(notes))


def _is_unrestricted(policy: Policy, permission: str, effect: Effect) -> bool:
    if permission in _FILE_TOOLS.values():
        if judge.worst(policy.rules, OUTSIDE, effect) == "deny":  # Claude Code would only ask
            return False
        if effect == "read" and policy.asks_for_env_files:
            return False
    return judge.worst(policy.rules, permission, effect) == "allow"


def _for_user() -> InstallPaths:
    folder = claude_home() if os.environ.get("CLAUDE_CONFIG_DIR") else user_folders.home()
    return InstallPaths(claude_home() / "agents", (folder / ".claude.json",))


def _command_of(entry: Json) -> list[Any]:
    arguments = entry.get("args")
    return [entry.get("command"), *arguments] if isinstance(arguments, list) else []


HOST = Host(
    title="Claude Code",
    in_project=lambda project: InstallPaths(project / ".claude" / "agents", (project / ".mcp.json",)),
    for_user=_for_user,
    export=export,
    servers_key=lambda _: ("mcpServers",),
    entry=lambda command, _: {"type": "stdio", "command": command[0], "args": command[1:]},
    command_of=_command_of,
    next_step=f"Start `claude`, approve the {SERVER} server, and ask: use test-architect on model.py",
)
