"""Decides whether a tool call is allowed, asked about or denied, by its tool, path and command."""

from orchestrator.permissions.opencode import policy_from_mapping
from orchestrator.permissions.policy import Policy
from orchestrator.permissions.rules import Decision, Rule
from toolbelt.tool import Action

__all__ = ["Action", "Decision", "Policy", "Rule", "policy_from_mapping"]
