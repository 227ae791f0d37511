"""What a model is given at the start of a run: its tools, its system prompt and its first message."""

from collections.abc import Mapping
from typing import Any

from orchestrator import inputs as agent_inputs
from orchestrator.agentfiles import Agent
from orchestrator.agentfiles.folders import built_in_agents
from orchestrator.calls import GENERAL_TOOLS
from orchestrator.guidance import guidance, guidance_files
from orchestrator.models.model import Model
from orchestrator.outputs import shortened
from orchestrator.scope import Scope
from toolbelt.prompts import prompt
from toolbelt.registry import all_tools
from toolbelt.tool import Result, Tool


def offered_tools(agent: Agent, scope: Scope, model: Model) -> dict[str, Tool]:
    """The tools that the model gets. With a small context, a playbook agent gets only its own and `read`."""
    general = ("read",) if model.is_small and agent.playbook else GENERAL_TOOLS

    def offered(tool: Tool) -> bool:
        if tool.name in GENERAL_TOOLS:
            return tool.name in general and (tool.name != "task" or bool(scope.delegates()))
        return tool.name in agent.playbook or scope.gate.names(tool)

    hides = scope.gate.policy.hides
    return {
        name: tool
        for name, tool in all_tools().items()
        if offered(tool) and not hides(tool.permission, tool.effect)
    }


def unlisted_tools(agent: Agent, model: Model) -> set[str]:
    """The tools that a built-in agent does not list for a model of this size. A user's agent lists all."""
    size = "small" if model.is_small else "large"
    is_ours = agent.file.is_relative_to(built_in_agents())
    return {name for name, tool in all_tools().items() if is_ours and tool.offered_to not in (None, size)}


def system_prompt(agent: Agent, scope: Scope, model: Model, tools: Mapping[str, Tool]) -> str:
    parts = [agent.prompt, prompt("setting", project=scope.gate.project)]
    if "task" in tools:
        parts.append(prompt("delegation", agents="\n".join(map(agent_inputs.listing, scope.delegates()))))
    files = [
        file for file in guidance_files(scope.gate.project) if scope.rule_for("read", str(file)) == "allow"
    ]
    return "\n\n".join([*parts, *guidance(files, model.context)])


def first_message(agent: Agent, inputs: Mapping[str, Any], model: Model, task: str, opening: Result) -> str:
    """The model's first message in a playbook agent. `opening` is the result of the playbook's first step."""
    on_by_default = {each.name for each in agent.inputs if each.default is True}
    given = ", ".join(f"{name}={value!r}" for name, value in inputs.items() if value or name in on_by_default)
    first, *later = agent.playbook
    text = shortened(opening.text, model.context)
    message = prompt("playbook-task", task=task, inputs=given, step=first, result=text)
    if model.is_small and later:
        message += "\n\n" + prompt("one-step-at-a-time", step=later[0])
    return message
