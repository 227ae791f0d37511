"""Finds the agents of a project. One bad file never stops the others."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.agentfiles.agent import Agent
from orchestrator.agentfiles.folders import Folder, agent_folders, built_in_agents
from orchestrator.agentfiles.load import MAX_FILE_BYTES, load_agent
from runbox.errors import InputError
from runbox.text import read_text

BUILT_IN_PREFIX = "builtin:"

_AGENT_KEY = re.compile(r"^\W{0,8}(description|tools|permissions?|mode|playbook)\W?:", re.MULTILINE | re.I)


@dataclass(frozen=True)
class RefusedFile:
    file: Path
    message: str
    name: str
    """The name that the agent would most likely have had."""


@dataclass(frozen=True)
class Roster:
    """The agents that were found, and the files that could not be loaded."""

    agents: tuple[Agent, ...] = ()
    errors: tuple[RefusedFile, ...] = ()

    def find(self, name_or_file: str) -> Agent:
        """The agent of that name, else the one in that file. Raises `InputError`."""
        if name_or_file.startswith(BUILT_IN_PREFIX):
            return load_all([built_in_agents()]).find(name_or_file.removeprefix(BUILT_IN_PREFIX))
        agent = next((each for each in self.agents if _slug(each.name) == _slug(name_or_file)), None)
        # An agent that declares `name: reviewer.md` must not be chosen in place of that file.
        if agent is None or (name_or_file.endswith(".md") and Path(name_or_file).is_file()):
            agent = self._from_file(name_or_file)
        if agent.disabled:
            raise InputError(f"{agent.file} disables {agent.name}. Remove its `disable` line to use it.")
        return agent

    def to_json(self) -> dict[str, Any]:
        agents = [
            {
                "name": agent.name,
                "file": str(agent.file),
                "description": agent.description,
                "mode": agent.mode,
                "warnings": list(agent.warnings),
            }
            for agent in self.agents
        ]
        return {
            "agents": agents,
            "errors": [{"file": str(e.file), "message": e.message} for e in self.errors],
        }

    def _from_file(self, name: str) -> Agent:
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
        if os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
            return load_agent(path)
        for refusal in self.errors:
            if _slug(refusal.name) == _slug(name):
                raise InputError(refusal.message)
        names = [agent.name for agent in self.agents]
        close = difflib.get_close_matches(name, names, n=1)
        hint = f"Did you mean {close[0]}?" if close else "`orchestrate agents` lists them."
        raise InputError(f"There is no agent or agent file called {name}. {hint}")


def discover(project: Path) -> Roster:
    """The agents of the project, the user and ourselves. Of two with one name, the first is kept."""
    agents: dict[str, Agent] = {}
    errors: dict[str, RefusedFile] = {}
    for found in _load(agent_folders(project)):
        name = _slug(found.name)
        if isinstance(found, RefusedFile):
            errors[str(found.file)] = found
        elif found.exported:
            continue  # a host's copy of one of ours, without its playbook
        elif name in agents:
            agents[name] = _shadowing(agents[name], found)
        # If a file of this name was refused, the agent that it would have hidden is left out too: it may
        # allow more.
        elif not any(_slug(refusal.name) == name for refusal in errors.values()):
            agents[name] = found
    return Roster(tuple(agent for agent in agents.values() if not agent.disabled), tuple(errors.values()))


def load_all(paths: Iterable[Path]) -> Roster:
    """Every agent in these files and folders, whatever their names."""
    found: list[Agent | RefusedFile] = []
    for path in paths:
        found += _load([Folder(path)]) if path.is_dir() else [_try(path, path.stem)]
    agents = tuple(each for each in found if isinstance(each, Agent))
    return Roster(agents, tuple(each for each in found if isinstance(each, RefusedFile)))


def _shadowing(agent: Agent, hidden: Agent) -> Agent:
    ours = hidden.file.is_relative_to(built_in_agents())
    reach = f"{BUILT_IN_PREFIX}{hidden.name}" if ours else "its path"
    warning = f"It hides {hidden.file}, which has the same name. Call that one by {reach}."
    return replace(
        agent, warnings=(*agent.warnings, warning), replaces_built_in=agent.replaces_built_in or ours
    )


def _load(folders: Iterable[Folder]) -> Iterator[Agent | RefusedFile]:
    seen = set()
    for folder in folders:
        for file in _markdown_files(folder):
            real = os.path.realpath(file)
            if real not in seen and (not folder.mixed or _is_meant_as_agent(file)):
                seen.add(real)
                yield _try(file, file.relative_to(folder.path).with_suffix("").as_posix())


def _markdown_files(folder: Folder) -> Iterator[Path]:
    for parent, children, files in os.walk(folder.path):
        children[:] = [] if folder.mixed else sorted(set(children) - {".git", ".venv", "node_modules"})
        for name in sorted(files):
            if name.lower().endswith(".md") and name.lower() != "readme.md" and not name.startswith("."):
                yield Path(parent, name)


def _is_meant_as_agent(file: Path) -> bool:
    try:
        before, fence, rest = read_text(file, MAX_FILE_BYTES).partition("---")
    except InputError:
        return True  # so that the fault is shown
    return bool(fence) and not before.strip() and bool(_AGENT_KEY.search(rest.partition("\n---")[0]))


def _try(file: Path, name: str) -> Agent | RefusedFile:
    try:
        return load_agent(file, name)
    except InputError as error:
        return RefusedFile(file, str(error), _declared_name(file) or name)


def _declared_name(file: Path) -> str | None:
    try:
        found = re.search(
            r"^name: *(.+)", read_text(file, MAX_FILE_BYTES).partition("\n---")[0], re.MULTILINE
        )
    except InputError:
        return None
    return found[1].strip("\"' ") if found else None


def _slug(name: str) -> str:
    """So that `@growth-hacker` finds "Growth Hacker"."""
    return "-".join(name.casefold().split())
