"""Where the file tools and the shell may read and write, whatever an agent's rules say."""

import hashlib
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from runbox.errors import InputError
from runbox.paths import real_path
from runbox.user_folders import home, user_folder
from toolbelt.tool import Context

# Run records, and whatever some program outside the sandbox would later run or obey.
PROTECTED_NAMES = (
    ".agents",
    ".claude",
    ".claude-plugin",
    ".codex",
    ".cursor",
    ".direnv",
    ".envrc",
    ".git",
    ".githooks",
    ".hg",
    ".husky",
    ".idea",
    ".mcp.json",
    ".opencode",
    ".orchestrate",
    ".pre-commit-config.yaml",
    ".venv",
    ".vscode",
    "opencode.json",
    "opencode.jsonc",
)
WHY_PROTECTED = "run records, agent files, settings, git's files and venvs are the user's to change"
BYTECODE = "__pycache__"
_CACHES = (".hypothesis", ".mypy_cache", ".pytest_cache", ".ruff_cache")


def project_state(project: Path) -> Path:
    """Where a project's transcripts and long outputs lie: with the user, so that they are not committed."""
    name = f"{project.name[:60]}-{hashlib.sha256(bytes(project)).hexdigest()[:12]}"
    return user_folder("state") / "projects" / name


def long_output_folder(project: Path) -> Path:
    """Where tool output that was too long for the model is kept whole."""
    return project_state(project) / "output"


def agent_folder(project: Path) -> Path:
    return project / "agents"


def protected_paths(project: Path) -> tuple[Path, ...]:
    """Beside `PROTECTED_NAMES`: our own folders, and the venvs that go by another name than `.venv`."""
    venvs = [config.parent for config in project.glob("*/pyvenv.cfg")]
    ours = [Path(sys.prefix)] if not project.is_relative_to(sys.prefix) else []
    return (user_folder("config"), user_folder("state"), user_folder("cache"), *ours, *venvs)


def readable(context: Context, name: str) -> Path:
    if context.roots is None:
        return context.path(name)
    granted = [path.resolve() for path in (*context.job.options.read, long_output_folder(context.project))]
    context = replace(context, roots=(*context.roots, *granted))
    path = context.path(name)
    if _is_hidden_in_home(path, _nearest_root(context, path)):
        raise InputError(f"{name} is hidden in the home folder, where keys lie. Only --read opens it.")
    if ".git" in path.parts and _holds_git_password(path):
        raise InputError(
            f"{name} holds a remote's password. `git config --list` in the shell shows the rest."
        )
    return path


def _holds_git_password(path: Path) -> bool:
    from runbox.sandbox.git import cleaned_settings

    store = Path(*path.parts[: path.parts.index(".git") + 1])
    return any(file.is_relative_to(path) for file in cleaned_settings([store], store))


def writable(context: Context, name: str) -> Path:
    path = context.path(name)
    if is_protected(context, path):
        raise InputError(f"{name} is protected: {WHY_PROTECTED}. Tell the user what you wanted there.")
    return path


def is_protected(context: Context, path: Path) -> bool:
    """`path` is resolved. A protected name may be a link, so the place that it leads to counts too."""
    project, root = context.project, _nearest_root(context, path)
    # Only the part below a root counts: the project itself may lie in, say, .claude/worktrees.
    if any(part.casefold() in (*PROTECTED_NAMES, BYTECODE) for part in path.relative_to(root).parts):
        return True
    linked = [root / name for name in PROTECTED_NAMES]
    if any(path.is_relative_to(real_path(root, place)) for place in (*linked, *protected_paths(project))):
        return True
    # Reinforcement learning projects keep code in agents/, and that may be edited.
    in_agents = path.is_relative_to(real_path(project, agent_folder(project)))
    return (in_agents and path.suffix.casefold() == ".md") or _is_hidden_in_home(path, root)


def _nearest_root(context: Context, path: Path) -> Path:
    roots = [root for root in (context.project, *(context.roots or ())) if path.is_relative_to(root)]
    return max(roots, key=lambda root: len(root.parts), default=Path(path.anchor))


def _is_hidden_in_home(path: Path, root: Path) -> bool:
    """Working in the home folder, or above it, does not open `.ssh` or `.bashrc`."""
    folder = real_path(root, home())
    if not (folder.is_relative_to(root) and path.is_relative_to(folder)):
        return False
    return any(part.startswith(".") for part in path.relative_to(folder).parts[:1])


def files_under(folder: Path) -> Iterator[Path]:
    """Files and links in a stable order. Links, protected folders and the tools' caches are not entered."""
    if not folder.is_dir():
        yield folder
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = sorted(set(folders).difference(PROTECTED_NAMES, _CACHES, links))
        for name in sorted(files + links):
            yield Path(parent, name)


def display_path(context: Context, path: Path) -> str:
    return str(path.relative_to(context.project) if path.is_relative_to(context.project) else path)
