"""What an agent inherits from whoever starts it: the user, or another agent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from orchestrator import inputs as agent_inputs
from orchestrator.agentfiles import Agent, Roster
from orchestrator.budget import Budget
from orchestrator.events import Emit, Notice, RunPath
from orchestrator.gate import Gate
from orchestrator.models.model import Model
from runbox.job import Job
from toolbelt.access import long_output_folder
from toolbelt.tool import Action

_run_numbers = count(1)


@dataclass(frozen=True)
class Scope:
    roster: Roster
    gate: Gate
    job: Job
    budget: Budget
    model: Model | None
    emit: Emit
    roots: tuple[Path, ...] = ()
    run: RunPath = ()

    def entered_by(self, agent: Agent, inputs: Mapping[str, Any]) -> "Scope":
        """This scope for one run of `agent`: under its rules too, and with the model that it asks for."""
        roots, gate = self.roots, self.gate
        if not self.run:  # only paths that the user typed widen the reach; a model's choice does not
            roots = agent_inputs.typed_paths(agent, inputs, gate.project)
            gate = gate.opened_to((*roots, *self.job.options.read, long_output_folder(gate.project)))
        run = (*self.run, f"{agent.name}#{next(_run_numbers)}")
        scope = replace(self, roots=roots, gate=gate.for_agent(agent.name, agent.policy), run=run)
        return replace(scope, model=scope._model_for(agent))

    def tell(self, text: str) -> None:
        self.emit(Notice(self.run, text))

    def rule_for(self, permission: str, argument: str) -> Action:
        return self.gate.policy.decide(permission, argument, self.gate.project).action

    def delegates(self) -> list[Agent]:
        """The agents that may be started from here."""
        if len(self.run) >= self.budget.limits.depth:
            return []
        subagents = [agent for agent in self.roster.agents if agent.mode != "primary"]
        return [agent for agent in subagents if self.rule_for("task", agent.name) != "deny"]

    def _model_for(self, agent: Agent) -> Model | None:
        """A file may pick a model, but never send code to a provider that the user did not choose."""
        model, wanted = self.model, agent.model
        if model is None or wanted in (None, "inherit"):
            return model
        address = model.address.sibling(str(wanted))
        if address is None:
            self.tell(
                f"{agent.name} asks for the model {wanted}, which is not here. It uses {model.address}."
            )
        if address is None or address == model.address:
            return model
        return Model.at(address, model.context if model.context_is_given else None)
