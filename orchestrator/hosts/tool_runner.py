"""Runs a host's tool calls the way that our own loop does: as their agent, through the gate."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from orchestrator.agentfiles import Roster
from orchestrator.budget import Budget, Limits
from orchestrator.events import CallProgressed, CallStarted, Event
from orchestrator.gate import Approvals, Gate
from orchestrator.hosts.catalogue import hosted_agents, own_tools
from orchestrator.hosts.edits import HostEdits
from orchestrator.runner import AgentRun
from orchestrator.scope import Scope
from orchestrator.settings import rules_from_settings
from orchestrator.user import User
from runbox.errors import InputError
from runbox.job import Job, Progress
from toolbelt.tool import Result


class ToolRunner:
    def __init__(self, project: Path, yes: bool) -> None:
        self.project = project
        self.yes = yes
        self.roster = Roster(tuple(hosted_agents()))
        self.tools = {tool.name: (tool, agent) for agent in self.roster.agents for tool in own_tools(agent)}
        self._edits = HostEdits(project)

    def call(
        self, name: str, arguments: Mapping[str, Any], model: str, job: Job, user: User, may_go_on: bool
    ) -> Result:
        """Raises `Stop`, with a message that the host's model can act on.

        With `may_go_on`, the model may get its turn back before the call ends.
        """
        if name not in self.tools:
            raise InputError(f"No tool is called {name!r}. There are: {', '.join(self.tools)}.")
        tool, agent = self.tools[name]
        scope = Scope(
            roster=self.roster,
            gate=Gate(self.project, Approvals(user, self.yes), rules_from_settings(self.project)),
            job=job,
            budget=Budget(Limits()),
            model=None,  # so an agent that this one consults follows its playbook
            emit=_as_progress(job.on_progress),
        )
        starts_job = agent.playbook[:1] == (name,)
        with self._edits.around_call(model, starts_job, agent.policy.may_edit, may_go_on):
            return AgentRun(agent, scope, {}).caller.call(tool, arguments, model)


def _as_progress(report: Callable[[Progress], None]) -> Callable[[Event], None]:
    def emit(event: Event) -> None:
        if isinstance(event, CallProgressed):
            report(event.progress)
        elif isinstance(event, CallStarted):
            report(Progress(f"{event.tool} {event.subject}".strip()))

    return emit
