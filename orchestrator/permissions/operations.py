"""The single things that a tool call can ask for. Rules are matched against these."""

from dataclasses import dataclass
from pathlib import Path

from toolbelt.tool import Effect


@dataclass(frozen=True)
class ToolUse:
    """A tool whose argument is plain text."""

    permission: str
    argument: str
    effect: Effect


@dataclass(frozen=True)
class PathAccess:
    """One path, to be read, searched or edited."""

    permission: str
    path: Path
    """With links and `..` resolved."""
    as_written: Path
    project: Path


@dataclass(frozen=True)
class ShellCommand:
    """One simple command of a shell line."""

    written: str
    unwrapped: str
    """Without harmless wrappers such as `timeout 5`, which Claude Code's rules see through."""
    contexts: tuple[str, ...] = ()
    """With its redirects, for patterns that name one."""
    aliases: tuple[str, ...] = ()
    """Other commands that it amounts to, as `sudo rm` does to `rm`. Only ask and deny rules match these."""


@dataclass(frozen=True)
class Unknown:
    """A command or a path that cannot be known before it runs."""

    permission: str
    why: str


Operation = ToolUse | PathAccess | ShellCommand | Unknown
