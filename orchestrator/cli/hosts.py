"""`orchestrate install`, `orchestrate uninstall` and `orchestrate mcp`."""

import textwrap
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.cli.command import Command
from orchestrator.cli.flags import open_app
from orchestrator.inputs import Parser
from toolbelt.tool import Result

if TYPE_CHECKING:
    from orchestrator.hosts.install import Plan

_DONE = {"create": "created", "update": "updated", "remove": "removed", "keep": "unchanged"}


def _install(arguments: Namespace, flags: Namespace) -> Result:
    """Add the agents and their tools to Claude Code or opencode."""
    from orchestrator.hosts.install import HOSTS, plan_install

    host = HOSTS[arguments.host]
    plan = plan_install(host, None if arguments.user else Path.cwd())
    return _carry_out(plan, arguments.dry_run, host.next_step)


def _uninstall(arguments: Namespace, flags: Namespace) -> Result:
    """Remove what `install` added to Claude Code or opencode."""
    from orchestrator.hosts.install import HOSTS, plan_uninstall

    plan = plan_uninstall(HOSTS[arguments.host], None if arguments.user else Path.cwd())
    return _carry_out(plan, arguments.dry_run, "" if plan.changes else "Nothing of ours is installed there.")


def _carry_out(plan: "Plan", dry_run: bool, closing: str) -> Result:
    if not dry_run:
        plan.apply()
    lines = []
    for change in plan.changes:
        lines.append(
            f"would {change.action} {change.path}" if dry_run else f"{_DONE[change.action]} {change.path}"
        )
        if dry_run and change.ours:
            lines.append(textwrap.indent(change.ours, "    "))
    lines += [f"note: {note}" for note in plan.notes]
    lines.append("Nothing was changed." if dry_run else closing)
    changes = [{"file": str(change.path), "action": change.action} for change in plan.changes]
    return Result("\n".join(lines), {"changes": changes, "notes": plan.notes, "dry_run": dry_run})


def _host_arguments(parser: Parser) -> None:
    parser.add_argument("host", choices=("claude", "opencode"))
    parser.add_argument("--user", action="store_true", help="for all your projects, not only this one")
    parser.add_argument("--dry-run", action="store_true", help="show the changes without making them")


def _mcp(arguments: Namespace, flags: Namespace) -> None:
    """Serve the agents' tools to Claude Code, opencode or another MCP client."""
    from orchestrator.hosts.server import serve

    flags.json = True  # standard output is the protocol's, so warnings must go to standard error
    app = open_app(flags)
    app.show_warnings()
    serve(app.project, app.options, flags.yes)


INSTALL = Command(_install, _host_arguments)
UNINSTALL = Command(_uninstall, _host_arguments)
MCP = Command(_mcp)
