"""Agent definitions: markdown files in Claude Code's or opencode's dialect."""

from orchestrator.agentfiles.agent import Agent, Input
from orchestrator.agentfiles.load import load_agent
from orchestrator.agentfiles.roster import RefusedFile, Roster, discover, load_all

__all__ = ["Agent", "Input", "RefusedFile", "Roster", "discover", "load_agent", "load_all"]
