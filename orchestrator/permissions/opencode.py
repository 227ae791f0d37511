"""Reads opencode's three ways to state permissions: `permission`, `permissions` and the `tools` map."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator.permissions.policy import Policy
from orchestrator.permissions.rules import ACTIONS, Rule, permission_name, scoped_writes_as_edits
from orchestrator.permissions.source import FileMessages, line_of
from toolbelt.tool import Action

_SWITCHES: dict[str, Action] = {"true": "allow", "false": "deny"}


def policy_from_mapping(permission: object, file: str) -> Policy:
    """The policy that a value like opencode's `permission` states. `file` is named in reasons and errors."""
    return Policy(tuple(permission_rules(permission, "permission", FileMessages(file))))


def permission_rules(value: object, key: str, source: FileMessages) -> list[Rule]:
    """From an action, a map of tools, or opencode 2's list."""
    if isinstance(value, Mapping):
        rules = [rule for tool, entry in value.items() for rule in _tool_rules(tool, entry, source)]
    elif isinstance(value, list):
        rules = [_listed_rule(entry, key, source) for entry in value]
    elif value is None:
        raise source.refusal(key, f"`{key}` is empty. Indent its rules under it, or remove the line.")
    else:
        rules = [_rule("*", "*", _action(value, key, source), key, source)]
    if any(rule.permission == "edit" for rule in rules):
        return rules + scoped_writes_as_edits(rules)
    return [replace(rule, permission="edit") if rule.permission == "write" else rule for rule in rules]


def switch_rules(tools: Mapping[str, Any], source: FileMessages) -> list[Rule]:
    """From the older `tools` map. opencode has one permission for write, edit and patch; the last sets it."""
    rules: list[Rule] = []
    edit_is_off = False
    for tool, value in tools.items():
        if isinstance(value, Mapping):
            rules += _tool_rules(tool, value, source)
            continue
        action = _SWITCHES.get(str(value).lower()) or _action(value, tool, source)
        rule = _rule(tool, "*", action, tool, source)
        rule = replace(rule, text=f"tools: {tool}: {str(value).lower()}", is_baseline=not rule.restricts)
        if rule.permission == "write":
            rules += [rule] if rule.restricts else []
            rule = replace(rule, permission="edit")
        if rule.permission == "edit" and edit_is_off and not rule.restricts:
            source.warn(tool, f"`{tool}` is on but `edit` is off. We keep edits off; opencode allows them.")
            continue
        edit_is_off |= tool.lower() == "edit" and rule.restricts
        rules.append(rule)
    return rules


def _tool_rules(tool: str, entry: object, source: FileMessages) -> Iterator[Rule]:
    if isinstance(entry, Mapping):
        for pattern, action in entry.items():
            yield _rule(tool, pattern, _action(action, pattern, source), pattern, source)
    elif name := _scoped_name(tool):
        message = f'`{tool}` mixes a tool and a pattern. Write `{name}: {{"PATTERN": ...}}`.'
        if entry != "allow":
            raise source.refusal(tool, message)
        source.warn(tool, message)
    else:
        yield _rule(tool, "*", _action(entry, tool, source), tool, source)


def _scoped_name(tool: str) -> str | None:
    """For `Bash(rm *)`, or a pattern that has lost its indentation, the tool that it may belong under."""
    if "(" in tool:
        return tool.partition("(")[0].lower()
    if " " in tool.strip():
        return "bash"
    return "edit" if "/" in tool or tool.startswith(("*.", ".")) else None


def _listed_rule(entry: object, key: str, source: FileMessages) -> Rule:
    fields: Sequence[str] = list(entry) if isinstance(entry, Mapping) else []
    place = fields[0] if fields else key
    if not isinstance(entry, Mapping) or {*fields, "resource"} != {"action", "resource", "effect"}:
        fix = 'Write each as `- {action: shell, resource: "git *", effect: allow}`.'
        raise source.refusal(place, f"An entry of `{key}` is not a rule. {fix}")
    tool, pattern = entry["action"], entry.get("resource", "*")
    if not isinstance(tool, str) or not isinstance(pattern, str):
        raise source.refusal(place, "`action` and `resource` take one text each. Put them in quotes.")
    return _rule(tool, pattern, _action(entry["effect"], place, source), place, source)


def _action(value: object, key: str, source: FileMessages) -> Action:
    word = str(value).strip().lower()
    action = next((each for each in ACTIONS if each == word), _SWITCHES.get(word))
    if action is None:
        said = "no action" if value is None else f"{str(value)[:40]!r}, which is not an action"
        raise source.refusal(key, f"`{key}` has {said}. Write allow, ask or deny.")
    if action != value:
        source.warn(key, f"Read `{key}: {value}` as `{action}`; opencode takes only allow, ask and deny.")
    return action


def _rule(tool: str, pattern: str, action: Action, place: str, source: FileMessages) -> Rule:
    text = f"{tool}: {action}" if pattern == "*" else f'{tool}: "{pattern}": {action}'
    name = permission_name(tool)
    pattern = " ".join(pattern.split()) if name == "bash" else str(pattern)
    if name == "bash" and pattern.endswith(":*") and action != "allow":
        pattern = pattern[:-2] + "*"  # Claude Code's way to write a prefix, which its author meant
    if "\0" in pattern:
        raise source.refusal(place, "A pattern holds a NUL character. Remove it.")
    return Rule(name, pattern, action, text, source.name, line_of(place))
