"""Where agent files are looked for."""

import os
from dataclasses import dataclass
from pathlib import Path

from runbox.user_folders import home, user_folder

_PACKAGE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Folder:
    path: Path
    mixed: bool = False
    """Whether the folder may also hold other markdown and code. Its sub-folders are then not searched."""


def built_in_agents() -> Path:
    """The repository's in a checkout, else those packed in the wheel."""
    packed = _PACKAGE / "_data" / "agents"
    return packed if packed.is_dir() else _PACKAGE.parent / "agents"


def claude_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or home() / ".claude")


def opencode_home() -> Path:
    return user_folder("config").with_name("opencode")


def agent_folders(project: Path) -> list[Folder]:
    """In order of precedence.

    The built-ins come before the hosts' user folders: an agent that someone once called `test-runner` for
    another tool should not take the place of ours in every project.
    """
    return [
        Folder(project / "agents", mixed=True),
        Folder(project / ".claude" / "agents"),
        Folder(project / ".opencode" / "agents"),
        Folder(project / ".opencode" / "agent"),
        Folder(user_folder("config") / "agents"),
        Folder(built_in_agents()),
        Folder(claude_home() / "agents"),
        Folder(opencode_home() / "agents"),
        Folder(opencode_home() / "agent"),
    ]
