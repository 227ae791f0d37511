"""What differs from one host to the next. A new host is one more module that makes a `Host`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.agentfiles import Agent
from orchestrator.hosts.export import Export
from toolbelt.tool import Tool

Json = dict[str, Any]


@dataclass(frozen=True)
class InstallPaths:
    agents: Path
    configs: tuple[Path, ...]
    """The files that may hold the MCP entry. The first is made if there is none."""


@dataclass(frozen=True)
class Host:
    title: str
    in_project: Callable[[Path], InstallPaths]
    for_user: Callable[[], InstallPaths]
    export: Callable[[Agent, Sequence[Tool]], Export]
    servers_key: Callable[[Json], tuple[str, ...]]
    """The keys that lead to the MCP servers in this configuration."""
    entry: Callable[[list[str], Json], Json]
    """The entry that runs this command, for this configuration."""
    command_of: Callable[[Json], list[Any]]
    next_step: str
