"""Matches commands and paths against the wildcards of Claude Code and opencode, without backtracking."""

import fnmatch
import os
import sys
from pathlib import Path

from orchestrator.permissions.rules import Rule
from runbox import user_folders

UNKNOWN = "\0"
"""A placeholder in a command for text that is known only when the command runs."""


def wildcard(pattern: str, text: str) -> bool:
    """opencode's: `*` is anything, `?` is one character, and a final ` *` also matches nothing."""
    return any(fnmatch.fnmatchcase(text, form.replace("[", "[[]")) for form in _with_bare_form(pattern))


def matches_command(rule: Rule, command: str) -> bool:
    if rule.dialect == "opencode":
        return wildcard(rule.pattern, command)
    forms = _with_bare_form(rule.pattern)
    return any(fnmatch.fnmatchcase(command, form.replace("[", "[[]").replace("?", "[?]")) for form in forms)


def could_match_command(rule: Rule, command: str) -> bool:
    """True if the rule matches for some value of the `UNKNOWN` parts of the command."""
    head, *_, tail = command.split(UNKNOWN)
    for form in _with_bare_form(rule.pattern):
        fixed = form.replace("?", "*").split("*")
        start, end = fixed[0], fixed[-1]
        if len(fixed) == 1:
            if form.startswith(head.rstrip()) and form.endswith(tail.lstrip()):
                return True
        elif (start.startswith(head) or head.startswith(start)) and (
            end.endswith(tail) or tail.endswith(end)
        ):
            return True
    return False


def matches_path(rule: Rule, path: Path, project: Path) -> bool:
    """Whether the rule covers `path`, which is absolute."""
    if rule.is_blanket:
        return True
    pattern, base = _anchor(rule, project)
    name = os.path.relpath(path, base)
    if rule.restricts and sys.platform == "darwin":  # where .ENV opens .env
        pattern, name = pattern.casefold(), name.casefold()
    if rule.dialect == "claude":
        inside = path.is_relative_to(base)
        return (inside or rule.restricts) and _gitignore(pattern.split("/"), name.split("/"))
    if not rule.restricts:
        return wildcard(pattern, name)
    # Whoever denies `**/*.key` or `secrets/` means a key at the top, and what is in the folder, too.
    forms = {pattern.rstrip("/"), pattern.replace("**/", "").rstrip("/")}
    names = (name, str(path)) if pattern.startswith("*") and base == project else (name,)
    names = names[:1] if path.is_relative_to(project) else names
    return any(wildcard(form + below, each) for form in forms for below in ("", "/*") for each in names)


def _anchor(rule: Rule, project: Path) -> tuple[str, Path]:
    """The pattern, and the folder that it is relative to."""
    pattern = rule.pattern.replace("\\", "/")
    for home in ("~/", "$HOME/"):
        if pattern.startswith(home):
            return _from_root(user_folders.home(), pattern.removeprefix(home))
    if pattern.startswith("//" if rule.dialect == "claude" else "/"):
        return _from_root(Path("/"), pattern.lstrip("/"))
    if rule.dialect == "opencode" or pattern.startswith(("/", "./")):
        return pattern.removeprefix("./").removeprefix("/"), project
    anywhere = rule.restricts or "/" not in pattern.rstrip("/")
    return f"**/{pattern}" if anywhere else pattern, project


def _from_root(folder: Path, pattern: str) -> tuple[str, Path]:
    """Resolves the links in the pattern's fixed start, since paths are judged with theirs resolved."""
    parts = pattern.split("/")
    fixed = next((i for i, part in enumerate(parts) if set(part) & set("*?[")), len(parts))
    start = os.path.realpath(folder.joinpath(*parts[:fixed]))
    return "/".join([start, *parts[fixed:]]).lstrip("/"), Path("/")


def _gitignore(pattern: list[str], parts: list[str]) -> bool:
    """Claude Code's: `*` stays within one folder, `**` crosses them, and a folder covers its content."""
    reached = {0}
    for segment in filter(None, pattern):
        if segment == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(parts) and fnmatch.fnmatchcase(parts[i], segment)}
        if not reached:
            return False
    return True


def _with_bare_form(pattern: str) -> tuple[str, ...]:
    return (pattern, pattern[:-2]) if pattern.endswith(" *") else (pattern,)
