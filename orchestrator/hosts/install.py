"""Puts our agents and server into a host, or takes them out. All is checked before anything is written."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from orchestrator.hosts import claude, opencode
from orchestrator.hosts.catalogue import hosted_agents, own_tools
from orchestrator.hosts.config import Config
from orchestrator.hosts.export import is_untouched
from orchestrator.hosts.host import Host, InstallPaths
from orchestrator.permissions.rules import SERVER
from runbox.errors import InputError
from runbox.files import write_file
from runbox.paths import inside
from runbox.text import read_text

HOSTS = {"claude": claude.HOST, "opencode": opencode.HOST}


@dataclass(frozen=True)
class Change:
    path: Path
    action: Literal["create", "update", "remove", "keep"]
    content: bytes | None = None
    ours: str = ""
    """The part of the content that we wrote. The rest of a configuration may hold secrets."""


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def apply(self) -> None:
        for change in self.changes:
            if change.content is not None:
                write_file(change.path, change.content)
            elif change.action == "remove":
                change.path.unlink()
                _remove_empty_folders(change.path.parent)


def plan_install(host: Host, project: Path | None) -> Plan:
    """For a project, or with None for the user. Raises `InputError` rather than overwrite their work."""
    places, plan = _places(host, project), Plan()
    for agent in hosted_agents():
        export = host.export(agent, own_tools(agent))
        plan.changes.append(_agent_change(places.agents / f"{agent.name}.md", export.text))
        plan.notes += export.notes
    configs = _configs(host, places)
    config = max(configs, key=lambda each: (each.ownership != "absent", each.path.exists()))
    entry = config.entry_for(sys.executable)
    if config.ownership == "foreign":
        raise InputError(f"{config.path} has another server called {SERVER}. Rename or remove that entry.")
    if config.ownership == "edited":
        plan.notes.append(f"The {SERVER} entry in {config.path} has been edited, so it stays as it is.")
    if config.ownership == "edited" or config.entry == entry:
        plan.changes.append(Change(config.path, "keep"))
    else:
        action: Literal["create", "update"] = "update" if config.path.exists() else "create"
        shown = json.dumps({".".join(config.key): entry}, indent=2)
        plan.changes.append(Change(config.path, action, config.with_entry(entry), shown))
    return plan


def plan_uninstall(host: Host, project: Path | None) -> Plan:
    places, plan = _places(host, project), Plan()
    for file in (places.agents / f"{agent.name}.md" for agent in hosted_agents()):
        if _is_ours(file):
            plan.changes.append(Change(file, "remove"))
        elif os.path.lexists(file):
            plan.notes.append(f"{file} is yours or has been edited, so it stays.")
    for config in _configs(host, places):
        if config.ownership == "ours":
            rest = config.without_entry()
            if rest is None and config.path not in places.configs:  # removing it would break their link
                rest = b"{}\n"
            plan.changes.append(Change(config.path, "remove" if rest is None else "update", rest))
        elif config.ownership != "absent":
            plan.notes.append(
                f"The {SERVER} entry in {config.path} is yours or has been edited, so it stays."
            )
    return plan


def _places(host: Host, project: Path | None) -> InstallPaths:
    if project is None:
        return host.for_user()
    places = host.in_project(project.resolve())
    for path in (places.agents, *places.configs):  # a cloned project's links must not lead us elsewhere
        inside(project, path)
    return places


def _configs(host: Host, places: InstallPaths) -> list[Config]:
    """A link, as dotfile managers make, is written through."""
    return [Config.read(host, path.resolve() if path.is_symlink() else path) for path in places.configs]


def _agent_change(file: Path, text: str) -> Change:
    if not os.path.lexists(file):
        return Change(file, "create", text.encode(), text)
    if file.is_file() and read_text(file) == text:
        return Change(file, "keep")
    if not _is_ours(file):
        raise InputError(f"{file} is yours or has been edited. Move it away first; nothing was changed.")
    return Change(file, "update", text.encode(), text)


def _is_ours(file: Path) -> bool:
    return file.is_file() and not file.is_symlink() and is_untouched(read_text(file), str(file))


def _remove_empty_folders(folder: Path) -> None:
    with suppress(OSError):
        while folder.name in ("agents", ".claude", ".opencode"):
            folder.rmdir()
            folder = folder.parent
