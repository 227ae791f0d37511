"""opencode 1 and 2. Both read the first version's shape, so one export serves them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.agentfiles import Agent
from orchestrator.agentfiles.folders import opencode_home
from orchestrator.hosts.export import Export, render
from orchestrator.hosts.host import Host, InstallPaths, Json
from orchestrator.permissions import Action, Policy, Rule, judge
from orchestrator.permissions.rules import OUTSIDE, SEARCHES, SERVER
from toolbelt.tool import Tool

PREFIX = f"{SERVER}_"
# opencode 1 ends a call after a minute of silence. Our heartbeat resets that; this is for a stalled machine.
TIMEOUT_MS = 600_000

_SILENT: dict[str, Action] = {"read": "allow", "edit": "ask", "bash": "ask", "task": "allow", OUTSIDE: "ask"}
_ENV_FILES: dict[str, Action] = {"*.env": "ask", "*.env.*": "ask", "*.env.example": "allow"}
_CONFIGS = ("opencode.json", "opencode.jsonc")


def export(agent: Agent, tools: Sequence[Tool]) -> Export:
    policy = agent.policy
    notes: list[str] = []
    permission: Json = {"*": "deny"}
    for name in _SILENT:
        patterns = _patterns(policy, name, notes)
        permission[name] = patterns if len(patterns) > 1 else patterns["*"]
    # opencode matches these against what is searched for, not where, so they get one answer.
    permission |= {name: judge.worst(policy.rules, name, "read") for name in (*SEARCHES, "question")}
    permission |= {
        PREFIX + tool.name: judge.worst(policy.rules, tool.permission, tool.effect) for tool in tools
    }
    if not policy.hides("bash"):
        notes.append("asks before every command: opencode's shell runs outside our sandbox")
    fields: Json = {"description": agent.description, "mode": agent.mode, "permission": permission}
    if agent.steps:
        fields["steps"] = agent.steps
    return Export(render(agent, fields, PREFIX), tuple(f"{agent.name} {note}." for note in notes))


def _patterns(policy: Policy, permission: str, notes: list[str]) -> dict[str, Action]:
    rules = [Rule(permission, "*", _SILENT[permission])]
    if permission == "read" and policy.asks_for_env_files:
        rules += [Rule("read", pattern, action) for pattern, action in _ENV_FILES.items()]
    rules += judge.in_force(policy.rules, permission)
    if permission == "edit":
        for rule in judge.in_force(policy.rules, "write"):
            if rule.restricts:
                rules.append(replace(rule, action="deny"))
                notes.append(f"cannot edit where `{rule.text}`: opencode has one permission for both")
    patterns: dict[str, Action] = {}
    for rule in rules:
        if rule.is_blanket:
            patterns.clear()
        for pattern, action in _translated(rule, permission, notes):
            patterns.pop(pattern, None)  # the order decides, so a repeat moves to the end
            patterns[pattern] = "ask" if (permission, action) == ("bash", "allow") else action
    return patterns


def _translated(rule: Rule, permission: str, notes: list[str]) -> Iterator[tuple[str, Action]]:
    """The rule in opencode's wildcards. Failing that, an allow is dropped and the rest denies more."""
    is_path = permission not in ("bash", "task")
    pattern = rule.pattern
    if rule.is_blanket:
        yield "*", rule.action
    elif (
        rule.dialect == "claude"
        and is_path
        and not rule.restricts
        and re.fullmatch(r"\w[\w/-]*/\*\*", pattern)
    ):
        yield pattern[:-1], "allow"
    elif pattern.isdigit() or (rule.dialect == "claude" and (is_path or "?" in pattern)):
        # JavaScript moves keys that are numbers to the front, where they would be overruled.
        notes.append(f"is held more tightly than `{rule.text}`, which opencode cannot express")
        if rule.restricts:
            yield _covering_path(pattern) if is_path else f"{pattern}*", "deny"
    else:
        if is_path and rule.action == "deny":
            yield from ((form, "deny") for form in _implied_forms(pattern))
        yield pattern, rule.action


def _implied_forms(pattern: str) -> Iterator[str]:
    """What we take a denied path to cover and opencode does not: the top folder, and a folder's content."""
    if "**/" in pattern:
        yield pattern.replace("**/", "")
    if not re.search(r"(\*|[\w*]\.\w+)$", pattern):
        yield pattern.rstrip("/") + "/*"


def _covering_path(pattern: str) -> str:
    """A wildcard over every path that a gitignore pattern matches: its last name, anywhere."""
    names = [name for name in pattern.replace("\\", "/").split("/") if name.strip("*.~")]
    if not names or pattern.startswith(("~", "//", "$")):  # the project itself may lie under it
        return "*"
    return "*" + re.sub(r"\[.*\]", "*", names[-1]).strip("*") + "*"


def _in_project(project: Path) -> InstallPaths:
    configs = tuple(folder / name for folder in (project, project / ".opencode") for name in _CONFIGS)
    return InstallPaths(project / ".opencode" / "agents", configs)


def _is_second_version(config: Json) -> bool:
    mcp = config.get("mcp")
    servers = mcp.get("servers") if isinstance(mcp, dict) else None
    return isinstance(servers, dict) and "type" not in servers


def _entry(command: list[str], config: Json) -> Json:
    # Without `codemode`, opencode 2 hides the tools behind one that runs JavaScript.
    entry = {"type": "local", "command": command, "codemode": False}
    return entry if _is_second_version(config) else {**entry, "timeout": TIMEOUT_MS}


HOST = Host(
    title="opencode",
    in_project=_in_project,
    for_user=lambda: InstallPaths(
        opencode_home() / "agents", tuple(opencode_home() / name for name in _CONFIGS)
    ),
    export=export,
    servers_key=lambda config: ("mcp", "servers") if _is_second_version(config) else ("mcp",),
    entry=_entry,
    command_of=lambda entry: entry["command"] if isinstance(entry.get("command"), list) else [],
    next_step="Start `opencode`, and ask: @test-architect model.py",
)
