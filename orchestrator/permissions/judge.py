"""Applies one ordered list of rules to one operation. Nothing here parses or runs anything."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from orchestrator.permissions.operations import Operation, PathAccess, ShellCommand, ToolUse, Unknown
from orchestrator.permissions.patterns import (
    UNKNOWN,
    could_match_command,
    matches_command,
    matches_path,
    wildcard,
)
from orchestrator.permissions.rules import (
    ACTIONS,
    BUILT_IN,
    OUTSIDE,
    SEARCHES,
    Decision,
    Rule,
    strictest,
)
from orchestrator.permissions.splitting import effect_of
from toolbelt.tool import Action, Effect

_SHOWN_CHARACTERS = 120
_PARENTS = {"write": "edit"} | dict.fromkeys(SEARCHES, "read")


def decide(rules: Sequence[Rule], operation: Operation, guard_env_files: bool = False) -> Decision:
    match operation:
        case ToolUse():
            return _call(rules, operation)
        case PathAccess():
            return _access(rules, operation, guard_env_files)
        case ShellCommand():
            return _command(in_force(rules, "bash"), operation)
        case Unknown():
            return _unknown(in_force(rules, operation.permission), operation)


def in_force(rules: Sequence[Rule], permission: str) -> list[Rule]:
    """The rules for a permission, less those that a blanket rule or a repeat of their pattern overrules."""
    if permission == "write":  # it has the rules of `edit`; its own only add to them
        found = [rule for rule in rules if rule.permission == "write"]
    else:
        found = [rule for rule in rules if wildcard(rule.permission, permission)]
    found = found[max((i for i, rule in enumerate(found) if rule.is_blanket), default=0) :]
    last = {(rule.pattern, rule.dialect): index for index, rule in enumerate(found)}
    return [found[index] for index in sorted(last.values())]


def worst(rules: Sequence[Rule], permission: str, effect: Effect) -> Action:
    """The strictest answer that any call of the tool gets from its own rules."""
    own = in_force(rules, permission)
    actions = [rule.action for rule in own]
    if permission == "write":
        actions.append(worst(rules, "edit", "edit"))
    elif permission in SEARCHES:  # a search shows what is in the files
        has_blanket = bool(own) and own[0].is_blanket
        reads = in_force(rules, "read")
        actions += ["allow", *(rule.action for rule in reads if not (has_blanket and rule.is_blanket))]
    elif permission in BUILT_IN:
        actions.append(_unknown(own, Unknown(permission, "")).action)
    else:
        actions.append(_call(rules, ToolUse(permission, UNKNOWN, effect)).action)
    return max(actions, key=ACTIONS.index)


def denies_all(rules: Sequence[Rule], permission: str, effect: Effect) -> bool:
    own = in_force(rules, permission)
    if own and own[0].is_blanket and all(rule.action == "deny" for rule in own):
        return True
    if permission == "write":
        return denies_all(rules, "edit", "edit")
    if permission in SEARCHES:
        return not own and denies_all(rules, "read", "read")
    if permission in BUILT_IN or any(rule.permission != "*" for rule in own):
        return False
    return _by_effect(rules, permission, effect).action == "deny"


def _call(rules: Sequence[Rule], call: ToolUse) -> Decision:
    subject = f"{call.permission} {call.argument}".strip()
    rule = _last(in_force(rules, call.permission), lambda each: wildcard(each.pattern, call.argument))
    if call.permission in BUILT_IN or (rule and rule.permission != "*"):
        return _decision(rule, subject, call.effect)
    by_effect = _by_effect(rules, subject, call.effect)
    return strictest([_decision(rule, subject, call.effect), by_effect]) if rule else by_effect


def _by_effect(rules: Sequence[Rule], subject: str, effect: Effect) -> Decision:
    """A tool that no rule names is as open as what it does: `edit: deny` stops every tool that may edit."""
    permission = "edit" if effect == "bash" and denies_all(rules, "edit", "edit") else effect
    return _decision(_blanket(in_force(rules, permission)), subject, effect)


def _access(rules: Sequence[Rule], access: PathAccess, guard_env_files: bool) -> Decision:
    permission, project = access.permission, access.project
    own = in_force(rules, permission)
    if permission == OUTSIDE:
        return _outside(own, access)
    inside = access.path.is_relative_to(project)
    subject = f"{permission} {access.path.relative_to(project) if inside else access.path}"
    rule = _last(own, lambda each: matches_path(each, access.path, project))
    found = [_decision(rule, subject, effect_of(permission))] if rule or permission not in _PARENTS else []
    by_name = _last(own, lambda each: matches_path(each, access.as_written, project))
    if by_name and by_name.restricts and not by_name.is_blanket:
        found.append(_decision(by_name, f"{subject}, reached through a link", None))
    if permission in _PARENTS:
        general = _access(rules, replace(access, permission=_PARENTS[permission]), guard_env_files)
        # `grep: allow` stands against `read: deny`, but not against a rule for this very path.
        if rule is None or permission == "write" or (general.rule and not general.rule.is_blanket):
            found.append(general)
    elif rule is None and permission == "read" and guard_env_files and _is_env_file(access):
        found.append(Decision("ask", f"{subject}: no rule matches, and .env files often hold secrets"))
    return strictest(found)


def _outside(rules: Sequence[Rule], access: PathAccess) -> Decision:
    # opencode asks about a folder's content, so `/data/*` covers the folder `/data` too.
    is_folder = os.path.isdir(access.path)  # noqa: PTH112 (Path's raises for a name that is too long)
    paths = (access.path, access.path / "*") if is_folder else (access.path,)
    rule = _last(rules, lambda each: any(matches_path(each, path, access.project) for path in paths))
    return _decision(rule, f"{access.path} is outside the project", None)


def _is_env_file(access: PathAccess) -> bool:
    names = (access.path.name, access.as_written.name)
    return any(".env." in f"{name}." and not name.endswith(".env.example") for name in names)


def _command(rules: Sequence[Rule], command: ShellCommand) -> Decision:
    def covers(rule: Rule) -> bool:
        forms = [command.written]
        if rule.dialect == "claude":
            forms.append(command.unwrapped)
        if set(rule.pattern) & set("<>"):
            forms += command.contexts
        return any(matches_command(rule, form) for form in forms)

    found = [_decision(_last(rules, covers), command.written, "bash")]
    # A rule that covers the command as written has had its say, and may have been overruled.
    dodged = [rule for rule in rules if rule.restricts and not covers(rule)]
    for alias in command.aliases if dodged else ():
        found += _alias(rules, dodged, alias, command.written)
    return strictest(found)


def _alias(rules: Sequence[Rule], dodged: Sequence[Rule], alias: str, written: str) -> Iterable[Decision]:
    rule = _last(rules, lambda each: matches_command(each, alias))
    if rule in dodged:
        yield _decision(rule, written, "bash")
    if UNKNOWN in alias:
        for later in rules[rules.index(rule) + 1 if rule else 0 :]:
            if later in dodged and could_match_command(later, alias):
                yield Decision("ask", f"{_short(written)}: once expanded, it may match {later}", later)


def _unknown(rules: Sequence[Rule], unknown: Unknown) -> Decision:
    """An operation that is not known in advance gets the strictest answer of any rule that could apply."""
    effect = None if unknown.permission == OUTSIDE else effect_of(unknown.permission)
    restrictions = [rule for rule in rules if rule.restricts]
    return strictest(_decision(rule, unknown.why, effect) for rule in (_blanket(rules), *restrictions))


def _blanket(rules_in_force: Sequence[Rule]) -> Rule | None:
    return next((rule for rule in rules_in_force if rule.is_blanket), None)


def _last(rules: Sequence[Rule], covers: Callable[[Rule], bool]) -> Rule | None:
    return next((rule for rule in reversed(rules) if covers(rule)), None)


def _decision(rule: Rule | None, subject: str, effect: Effect | None) -> Decision:
    if rule:
        return Decision(rule.action, f"{_short(subject)}: {rule}", rule)
    if effect == "read":
        return Decision("allow", f"{_short(subject)}: no rule matches, and reads are allowed")
    return Decision("ask", f"{_short(subject)}: no rule matches, so the user is asked")


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _SHOWN_CHARACTERS else line[: _SHOWN_CHARACTERS - 1] + "…"
