"""The permission gate: the rules decide, and where they say ask, the user does."""

import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.permissions import Policy, policy_from_mapping
from orchestrator.permissions.operations import ShellCommand
from orchestrator.permissions.patterns import wildcard
from orchestrator.permissions.rules import OUTSIDE
from orchestrator.user import PermissionRequest, User
from runbox.errors import InputError
from toolbelt.tool import Tool


class Denied(InputError):
    """The call was not made."""


@dataclass(frozen=True)
class Approvals:
    """The user to ask, and what they have allowed so far. All agents of a job or chat share it."""

    user: User
    yes: bool = False
    always_allowed: set[tuple[str, str, str]] = field(default_factory=set)
    prefixes: set[tuple[str, str, str]] = field(default_factory=set)
    """The agent, the rule that asked, and the first words of the commands that it may run."""
    one_at_a_time: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Gate:
    project: Path
    approvals: Approvals
    policy: Policy
    """With the user's rules and every caller's denials in it."""
    agent: str = ""

    def for_agent(self, name: str, policy: Policy) -> "Gate":
        return replace(self, agent=name, policy=policy.called_by(self.policy))

    def opened_to(self, places: Iterable[Path]) -> "Gate":
        """A gate that does not ask about these places for being outside the project, since the user named
        them.
        """
        patterns = {pattern: "allow" for place in places for pattern in (str(place), f"{place}/*")}
        granted = policy_from_mapping({OUTSIDE: patterns}, "the command line").rules
        users = self.policy.user or Policy()
        return replace(self, policy=self.policy.for_user(replace(users, rules=(*granted, *users.rules))))

    def names(self, tool: Tool) -> bool:
        """True if the agent's file grants this tool by its name, or by a pattern narrower than `*`."""
        rules = [rule for rule in self.policy.rules if rule.permission != "*" and rule.action != "deny"]
        return any(wildcard(rule.permission, tool.permission) for rule in rules)

    def admit(self, tool: Tool, subject: str, detail: Callable[[], str]) -> None:
        """Return if the call may run, and raise `Denied` if not."""
        decision = self.policy.decide(tool.permission, subject, self.project, tool.effect)
        if decision.action == "deny":
            raise Denied(f"{tool.name} is denied: {decision.reason}")
        if decision.action == "allow" or self.approvals.yes:
            return
        # One edit is much like the next, but a yes to one command or secret says nothing about another.
        by_rule = tool.effect == "edit" or not subject
        kind = "edit" if tool.name == "write" else tool.permission
        grant = (self.agent, kind, str(decision.rule) if by_rule else subject)
        with self.approvals.one_at_a_time:
            commands, is_only_commands = self._open_commands(subject) if tool.name == "bash" else ([], False)
            if grant in self.approvals.always_allowed or (is_only_commands and not commands):
                return
            always = f"{kind} calls like it" if by_rule else "exactly this"
            offered = dict.fromkeys((_prefix_of(command), rule) for command, rule in commands)
            prefixes = tuple(prefix for prefix, _ in offered)
            answer = self.approvals.user.permit(
                PermissionRequest(self.agent, tool.name, subject, detail(), always, prefixes)
            )
            if answer.choice == "always":
                self.approvals.always_allowed.add(grant)
            for prefix, (_, rule) in zip(answer.prefixes, offered, strict=False):
                if prefix.strip():
                    self.approvals.prefixes.add((self.agent, rule, " ".join(prefix.split())))
        if answer.choice == "no":
            raise Denied(f"{tool.name} was not permitted: {answer.reason or 'the user said no'}")

    def _open_commands(self, line: str) -> tuple[list[tuple[str, str]], bool]:
        """The commands that no prefix covers, each with the rule that asks, and whether all else is allowed.

        A prefix answers for one rule, so that `git` does not lift a rule that asks about `git push`.
        """
        questions = self.policy.questions(line, self.project)
        commands = [
            (each.written, str(why.rule)) for each, why in questions if isinstance(each, ShellCommand)
        ]
        uncovered = [
            (command, rule)
            for command, rule in commands
            if not any(
                (agent, asking) == (self.agent, rule) and f"{command} ".startswith(f"{prefix} ")
                for agent, asking, prefix in self.approvals.prefixes
            )
        ]
        return uncovered, len(commands) == len(questions)


def _prefix_of(command: str) -> str:
    """The program, with its subcommand, module or script. The user can edit it."""
    found = re.match(r"(\w+=\S* )*\S+( -m \S+| [a-z][a-z-]*(?!\S)| \S+\.(py|sh)(?!\S))?", command)
    return found[0] if found else command
