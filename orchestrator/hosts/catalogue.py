"""Which agents and tools a host is given."""

from orchestrator.agentfiles import Agent, load_all
from orchestrator.agentfiles.folders import built_in_agents
from orchestrator.permissions.rules import BUILT_IN
from toolbelt.registry import all_tools
from toolbelt.tool import Tool


def hosted_agents() -> list[Agent]:
    """Our subagents. The host's own main agent takes the place of our chat's."""
    return [agent for agent in load_all([built_in_agents()]).agents if agent.mode == "subagent"]


def own_tools(agent: Agent) -> list[Tool]:
    """The tools that the agent's file names, less the file and shell tools that every host has."""
    named = {rule.permission for rule in agent.policy.rules if rule.action != "deny"} | {*agent.playbook}
    return [tool for tool in all_tools().values() if tool.permission in named - BUILT_IN]
