"""`orchestrate agents`, which lists the agents, and `orchestrate can`, which explains a permission."""

from argparse import Namespace
from pathlib import Path

from orchestrator.agentfiles import Roster, discover, load_all
from orchestrator.cli.command import Command
from orchestrator.inputs import Parser
from orchestrator.permissions.operations import PathAccess
from orchestrator.permissions.rules import BUILT_IN, OUTSIDE, permission_name
from orchestrator.permissions.splitting import operations_of
from toolbelt import access
from toolbelt.tool import Context, Result


def _agents(arguments: Namespace, flags: Namespace) -> Result:
    """List the agents, and any mistakes in their files."""
    roster = load_all(arguments.paths) if arguments.paths else discover(Path.cwd())
    return Result(roster_text(roster), roster.to_json(), exit_code=2 if roster.errors else 0)


def _agents_arguments(parser: Parser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="check these agent files or folders, in place of the usual ones",
    )


def roster_text(roster: Roster) -> str:
    lines = []
    for agent in roster.agents:
        description = " ".join(agent.description.split())
        lines += [f"{agent.name}  ({agent.file})", f"  {description[:200]}{'…' * (len(description) > 200)}"]
        lines += [f"  warning: {warning}" for warning in agent.warnings]
    lines += [f"refused: {refusal.message}" for refusal in roster.errors]
    return "\n".join(lines) or "No agent files there."


def _can(arguments: Namespace, flags: Namespace) -> Result:
    """Say whether an agent may make a call, and which rule decides."""
    from orchestrator.settings import rules_from_settings
    from toolbelt.registry import all_tools

    project = Path.cwd()
    policy = discover(project).find(arguments.agent).policy.called_by(rules_from_settings(project))
    tool = all_tools().get(arguments.tool)
    permission, effect = (tool.permission, tool.effect) if tool else (arguments.tool, None)
    decision = policy.decide(permission, arguments.argument, project, effect)
    action, reason = decision.action, decision.reason
    if permission_name(permission) not in (*all_tools(), *BUILT_IN):
        reason += f"\nNo tool here is called {arguments.tool}."
    operations = operations_of(permission_name(permission), arguments.argument, project, "read")
    for touched in (each for each in operations if isinstance(each, PathAccess) and action != "deny"):
        if touched.permission == OUTSIDE:
            reason += f"\nWhatever the rules say, {touched.path} is reached only as an input or with --read."
        elif touched.permission in ("edit", "write") and _is_protected(project, touched.path):
            action = "deny"
            reason = f"{touched.path.relative_to(project)} is protected: {access.WHY_PROTECTED}"
    return Result(f"{action}\n{reason}", {"action": action, "reason": reason})


def _is_protected(project: Path, path: Path) -> bool:
    return path.is_relative_to(project) and access.is_protected(Context(project), path)


def _can_arguments(parser: Parser) -> None:
    parser.add_argument("agent", metavar="NAME_OR_FILE", help="the agent")
    parser.add_argument("tool", metavar="TOOL", help="read, edit, bash, task, ...")
    parser.add_argument("argument", metavar="ARGUMENT", nargs="?", default="", help="the path or the command")


AGENTS = Command(_agents, _agents_arguments)
CAN = Command(_can, _can_arguments)
