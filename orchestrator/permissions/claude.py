"""Reads Claude Code's tool lists. Its "deny wins" is "the last match wins" with the denials put last."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator.permissions.judge import in_force
from orchestrator.permissions.rules import (
    ACTIONS,
    OUTSIDE,
    SERVER,
    Rule,
    permission_name,
    scoped_writes_as_edits,
)
from orchestrator.permissions.source import FileMessages, line_of
from toolbelt.tool import Action

_EVERYTHING = (["*"], ["all"], ["all", "tools"], ["inherit"])
_MODES = ("default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan")


def listed_rules(value: object, key: str, source: FileMessages) -> list[Rule]:
    """From `tools`: what is listed is allowed, and the rest is denied."""
    entries = _entries(value, key, source)
    if [entry.lower() for entry in entries] in _EVERYTHING:
        return []
    if not entries:
        source.warn(key, f"`{key}` is empty, so the agent has no tools. Remove the line to give it all.")

    def rule(permission: str, action: Action, text: str) -> Rule:
        return Rule(permission, "*", action, text, source.name, line_of(key), "claude", is_baseline=True)

    granted = [each for entry in entries for each in _rules(entry, "allow", key, source)]
    rules = [rule("*", "deny", f"not listed in `{key}`"), rule(OUTSIDE, "ask", "Claude Code asks there")]
    rules += [replace(each, permission="edit") if each.permission == "write" else each for each in granted]
    if not any(each.permission == "write" for each in granted):
        rules.append(rule("write", "deny", f"Write is not listed in `{key}`"))
    return rules


def disallowed_rules(value: object, key: str, source: FileMessages) -> list[Rule]:
    """From `disallowedTools`."""
    rules = [rule for entry in _entries(value, key, source) for rule in _rules(entry, "deny", key, source)]
    return rules + scoped_writes_as_edits(rules)


def is_settings_shape(value: object) -> bool:
    """True of `{allow: [...], deny: [...]}`, which belongs in settings.json but strays into agent files."""
    return isinstance(value, Mapping) and bool(value) and set(value) <= set(ACTIONS)


def settings_rules(lists: Mapping[str, object], source: FileMessages) -> list[Rule]:
    rules: list[Rule] = []
    for action in ACTIONS:
        for key in (key for key in lists if key == action):  # the key itself has the line
            for entry in _entries(lists[key], key, source):
                rules += _rules(entry, action, key, source)
    return rules + scoped_writes_as_edits(rules)


def with_mode(rules: Sequence[Rule], value: object, key: str, source: FileMessages) -> list[Rule]:
    """The rules as `permissionMode` changes them."""
    mode = next((mode for mode in _MODES if mode.lower() == str(value or "default").lower()), None)
    if mode is None:
        raise source.refusal(key, f"`{key}` is {value!r}. Write one of {', '.join(_MODES)}.")

    def rule(permission: str, action: Action) -> Rule:
        return Rule(permission, "*", action, f"{key}: {mode}", source.name, line_of(key), "claude")

    if mode == "acceptEdits":
        return [rule("edit", "allow"), *rules]
    if mode == "dontAsk":
        return [rule("edit", "deny"), rule("bash", "deny"), *rules, rule(OUTSIDE, "deny")]
    if mode == "plan":
        return [*asking(rules, ["bash"], f"{key}: plan"), rule("edit", "deny")]
    if mode in ("auto", "bypassPermissions"):
        source.warn(key, f"`{key}: {mode}` is ignored: only the user switches questions off, with --yes.")
    return list(rules)


def asking(rules: Sequence[Rule], permissions: Sequence[str], why: str) -> list[Rule]:
    """The rules, asking where they would allow one of these permissions."""
    changed = list(rules)
    for permission in permissions:
        for rule in in_force(rules, permission):
            if rule.restricts:
                changed.append(replace(rule, permission=permission))
            else:
                changed.append(replace(rule, permission=permission, action="ask", text=f"{rule.text}, {why}"))
    return changed


def _entries(value: object, key: str, source: FileMessages) -> list[str]:
    """Splits at commas and spaces, except within brackets."""
    items: list[Any] = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(item, str) for item in items):
        raise source.refusal(key, f"`{key}` must list names. Write it as `{key}: Read, Bash(git *)`.")
    entries, depth = [""], 0
    for character in re.sub(r"(?<=\w) \(", "(", ", ".join(items)):
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth < 0:
            break
        if depth == 0 and (character.isspace() or character in ",;，、"):
            entries.append("")
        else:
            entries[-1] += character
    if depth:
        raise source.refusal(key, f"The brackets in `{key}` do not pair up. Write it as `Bash(git *)`.")
    return [entry.strip("\"'`“”‘’") for entry in entries if entry]


def _rules(entry: str, action: Action, key: str, source: FileMessages) -> Iterator[Rule]:
    found = re.fullmatch(r"([\w.*/-]+)(?:\((.*)\))?", entry, re.DOTALL)
    if found is None or "\0" in entry or (found[2] is not None and not found[2].strip()):
        fix = "Write a name such as Read, or a name and a pattern such as Bash(git *)."
        message = f"`{entry[:60]}` in `{key}` is not a tool. {fix}"
        if action != "allow":
            raise source.refusal(key, message)
        source.warn(key, message)
        return
    name = permission_name(found[1])
    if name.startswith("mcp__") and name.count("__") == 1:
        name += "__*"
    if name == f"mcp__{SERVER}__*" and action == "deny":
        fix = "Name each tool, as in mcp__orchestrate__verify_report."
        raise source.refusal(key, f"`{entry}` does not say which of our tools it means. {fix}")
    for pattern in _patterns(name, found[2] or "*"):
        yield Rule(name, pattern, action, f"{key}: {entry}", source.name, line_of(key), "claude")


def _patterns(permission: str, scope: str) -> list[str]:
    if permission == "task":
        return [agent.strip() for agent in scope.split(",")]
    if permission != "bash":
        return [scope.strip()]
    # `Bash(git add:*, git commit:*)` is several prefixes; any other comma is part of the command.
    parts = scope.split(",")
    commands = parts if all(part.strip().endswith("*") for part in parts) else [scope]
    return [re.sub(r" ?:\*$", " *", " ".join(command.split())) for command in commands]
