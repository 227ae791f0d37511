"""An agent's rules, together with those of its callers and its user."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.permissions import judge
from orchestrator.permissions.operations import Operation
from orchestrator.permissions.rules import Decision, Rule, permission_name, strictest
from orchestrator.permissions.splitting import effect_of, operations_of
from toolbelt.tool import Effect


@dataclass(frozen=True)
class Policy:
    rules: tuple[Rule, ...] = ()
    """In order; the last that matches decides."""
    guards_env_files: bool = False
    """Ask before reading `.env` where the rules are silent, as opencode does."""
    user: "Policy | None" = None
    callers: tuple["Policy", ...] = ()

    def for_user(self, user: "Policy") -> "Policy":
        """Adds the user's rules. They apply where the agent has no rule, and wherever they are stricter."""
        return replace(self, user=user)

    def called_by(self, caller: "Policy") -> "Policy":
        """As a subagent: whatever the caller, its callers or its user deny stays denied."""
        return replace(self, user=self.user or caller.user, callers=(*caller.callers, caller))

    def decide(self, permission: str, argument: str, project: Path, effect: Effect | None = None) -> Decision:
        """The strictest answer to all that the call asks for: each command, redirect and path in it."""
        name = permission_name(permission)
        operations = operations_of(name, argument, project, effect or effect_of(name))
        return strictest(self._decide(operation) for operation in operations)

    def questions(self, line: str, project: Path) -> list[tuple[Operation, Decision]]:
        """The parts of a shell line that the user is asked about."""
        decided = ((each, self._decide(each)) for each in operations_of("bash", line, project, "bash"))
        return [(operation, decision) for operation, decision in decided if decision.action == "ask"]

    def hides(self, permission: str, effect: Effect | None = None) -> bool:
        """True if every call is denied, so that the tool is best not offered."""
        name = permission_name(permission)
        return any(judge.denies_all(each.rules, name, effect or effect_of(name)) for each in self._all())

    @property
    def may_edit(self) -> bool:
        """False if no file at all may be edited; the shell then gets a read-only project."""
        return not self.hides("edit")

    @property
    def asks_for_env_files(self) -> bool:
        """True if the guard on `.env` is not overruled by a rule for every read."""
        return self.guards_env_files and not any(
            rule.is_blanket for rule in judge.in_force(self.rules, "read")
        )

    def _all(self) -> Iterable["Policy"]:
        return (self, *self.callers, self.user) if self.user else (self, *self.callers)

    def _decide(self, operation: Operation) -> Decision:
        decision = judge.decide(self.rules, operation, self.guards_env_files)
        if self.user:
            users = judge.decide(self.user.rules, operation)
            if users.rule:
                is_silent = decision.rule is None or (decision.rule.is_baseline and decision.action == "ask")
                decision = users if is_silent else strictest([decision, users])
        denials = (judge.decide(caller.rules, operation) for caller in self.callers)
        return strictest([decision, *(each for each in denials if each.action == "deny")])
