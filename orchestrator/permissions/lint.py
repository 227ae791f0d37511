"""Finds rules that can never apply, and so do not do what their author thinks."""

import difflib
import re
from collections.abc import Sequence

from orchestrator.permissions.patterns import wildcard
from orchestrator.permissions.rules import BUILT_IN, Rule
from orchestrator.permissions.source import FileMessages


def check(rules: Sequence[Rule], source: FileMessages) -> None:
    """Warn of each such rule, and refuse a restriction on a misspelt tool, which would restrict nothing."""
    for index, rule in enumerate(rules):
        if meant := _misspelling(rule.permission):
            message = f"No tool is called `{rule.permission}`. Write `{meant}` if you mean that."
            if rule.restricts:
                raise source.refusal(rule.line, message)
            source.warn(rule.line, message)
        elif later := next((each for each in rules[index + 1 :] if _overrules(each, rule)), None):
            source.warn(rule.line, _never_applies(rule, later))
        elif rule.permission == "bash" and not rule.restricts and re.search(r" (&&|\|\|?) |; ", rule.pattern):
            fix = "Allow each command by itself."
            source.warn(rule.line, f"`{rule.text}` never applies: a line is judged part by part. {fix}")
        elif rule.permission == "bash" and rule.restricts and re.fullmatch(r"\w+( -\w+)?", rule.pattern):
            fix = f'Write "{rule.pattern} *" to cover its arguments.'
            source.warn(rule.line, f"`{rule.text}` matches only that exact command. {fix}")


def _misspelling(name: str) -> str | None:
    if name in BUILT_IN or "*" in name:
        return None
    shuffled = [known for known in BUILT_IN if sorted(known) == sorted(name)]
    return next(iter(shuffled or difflib.get_close_matches(name, BUILT_IN, n=1, cutoff=0.87)), None)


def _overrules(later: Rule, rule: Rule) -> bool:
    if rule.is_baseline or later.action == rule.action or not wildcard(later.permission, rule.permission):
        return False
    return later.is_blanket or wildcard(later.pattern.replace("?", "\0"), rule.pattern)


def _never_applies(rule: Rule, later: Rule) -> str:
    if rule.dialect == "claude":
        return f"`{rule.text}` never applies: `{later.text}` overrules it. Remove one of them."
    fix = "The last match wins, so put the general rule first."
    return f"`{rule.text}` never applies: `{later.text}` on line {later.line} overrules it. {fix}"
