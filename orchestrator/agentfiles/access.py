"""Builds one permission policy from an agent file's `tools`, `permission` and related fields."""

from collections.abc import Mapping, Sequence

from orchestrator.agentfiles.frontmatter import Field, Fields
from orchestrator.permissions import Policy, Rule, claude, lint, opencode
from orchestrator.permissions.judge import in_force
from orchestrator.permissions.rules import OUTSIDE, Dialect
from orchestrator.permissions.source import FileMessages

MAX_RULES = 1_000


def read_policy(fields: Fields, dialect: Dialect, source: FileMessages) -> Policy:
    rules = _permission(fields, source)
    if tools := fields.get("tools"):
        rules = _with_tools(tools, rules, dialect, source)
    if denied := fields.get("disallowedTools"):
        rules += claude.disallowed_rules(denied.value, denied.key, source)
    if len(rules) > MAX_RULES:
        raise source.refusal(rules[MAX_RULES].line, f"There are over {MAX_RULES:,} rules. Use wildcards.")
    lint.check(rules, source)
    if mode := fields.get("permissionMode"):
        rules = claude.with_mode(rules, mode.value, mode.key, source)
    if hooks := fields.get("hooks"):
        rules = _without_hooks(hooks, rules, source)
    return Policy(tuple(rules), guards_env_files=dialect == "opencode")


def _permission(fields: Fields, source: FileMessages) -> list[Rule]:
    given = [fields[name] for name in ("permission", "permissions") if name in fields]
    if len(given) == 1 and claude.is_settings_shape(given[0].value):
        source.warn(given[0].key, "These lists hold here, but Claude Code reads them only in settings.json.")
        return claude.settings_rules(given[0].value, source)
    readings = [opencode.permission_rules(field.value, field.key, source) for field in given]
    if len({tuple((r.permission, r.pattern, r.action) for r in rules) for rules in readings}) > 1:
        fix = "opencode 1 reads only the first and opencode 2 only the second. Keep one."
        raise source.refusal(given[1].key, f"`permission` and `permissions` differ: {fix}")
    if (plural := fields.get("permissions")) and not isinstance(plural.value, list):
        source.warn(
            plural.key, "Read `permissions` as `permission`. Rename it: opencode ignores these rules."
        )
    return readings[0] if readings else []


def _with_tools(tools: Field, permission: list[Rule], dialect: Dialect, source: FileMessages) -> list[Rule]:
    if isinstance(tools.value, Mapping) and tools.value:
        switches = opencode.switch_rules(tools.value, source)
        if dialect == "claude":
            source.warn(tools.key, "Read `tools` as opencode's map; Claude Code gives this agent no tools.")
        # `permission` overrides the map, and it has one name for writing and editing.
        sets_edit = any(rule.permission == "edit" and rule.is_blanket for rule in permission)
        return [rule for rule in switches if not (sets_edit and rule.permission == "write")] + permission
    if tools.value == {} and dialect == "opencode":
        return permission
    listed = claude.listed_rules(tools.value or None, tools.key, source)
    if dialect == "opencode":
        source.warn(
            tools.key, "Read `tools` as the only tools allowed; opencode needs a map and fails on this."
        )
    return listed + [rule for rule in permission if not listed or _within(listed, rule, source)]


def _within(listed: Sequence[Rule], rule: Rule, source: FileMessages) -> bool:
    """Whether a `permission` rule applies beside a `tools` list. It may narrow the list, not add to it."""
    granted = in_force(listed, rule.permission)
    is_listed_whole = "*" not in rule.permission and not (granted and granted[0].restricts)
    if rule.action == "deny" or rule.permission == OUTSIDE or is_listed_whole:
        return True
    if rule.action == "ask" and ("*" in rule.permission or len(granted) > 1):
        raise source.refusal(rule.line, f"`{rule.text}` and `tools` overlap in part. Keep one of the two.")
    source.warn(rule.line, f"`{rule.text}` is ignored: it grants more than `tools` lists.")
    return False


def _without_hooks(hooks: Field, rules: list[Rule], source: FileMessages) -> list[Rule]:
    if isinstance(hooks.value, Mapping) and "PreToolUse" not in hooks.value:
        source.warn(hooks.key, "Hooks are not run.")
        return rules
    source.warn(hooks.key, "Hooks are not run. A PreToolUse hook may be a guard, so edits and commands ask.")
    return claude.asking(rules, ["edit", "bash"], "but its hook is not run")
