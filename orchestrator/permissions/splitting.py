"""Takes a tool call apart into its operations."""

import os
from collections.abc import Iterator
from pathlib import Path

from orchestrator.permissions.operations import Operation, PathAccess, ShellCommand, ToolUse, Unknown
from orchestrator.permissions.rules import OUTSIDE, SEARCHES
from toolbelt.tool import Effect

_READS = frozenset({"read", "question", "task", "todowrite", "todoread", "skill", "lsp", *SEARCHES})


def effect_of(permission: str) -> Effect:
    """The effect of a host's tool. One that we do not know may do anything."""
    if permission in _READS:
        return "read"
    return "edit" if permission in ("edit", "write") else "bash"


def operations_of(permission: str, argument: str, project: Path, effect: Effect) -> list[Operation]:
    if permission == "bash":
        return list(_shell_operations(argument, project))
    if permission in ("read", "edit", "write", OUTSIDE, *SEARCHES):
        return list(_path_operations(permission, argument, project))
    return [ToolUse(permission, argument, effect)]


def _shell_operations(line: str, project: Path) -> Iterator[Operation]:
    from orchestrator.permissions.shell import analyse  # tree-sitter would slow every start

    script = analyse(line)
    yield from script.commands or [ShellCommand(line.strip(), line.strip())]
    yield from script.unknowns
    for permission, name in script.files:
        for folder in script.folders:
            yield from _path_operations(permission, os.path.join(folder, name), project)  # noqa: PTH118


def _path_operations(permission: str, name: str, project: Path) -> Iterator[Operation]:
    project = Path(os.path.realpath(project))
    try:
        written = project / os.path.expanduser(name)  # noqa: PTH111 (Path's would expand ./~ too)
        path = Path(os.path.realpath(written))
    except ValueError:
        yield Unknown("edit" if permission == "write" else permission, f"{name!r} is not a path")
        yield Unknown(OUTSIDE, f"{name!r} is not a path")
        return
    as_written = Path(os.path.normpath(written))
    yield PathAccess(permission, path, as_written, project)
    if not path.is_relative_to(project):
        yield PathAccess(OUTSIDE, path, path, project)
