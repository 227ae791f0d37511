"""Loading and running an agent from Python. docs/python-api.md describes it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from orchestrator import inputs as agent_inputs
from orchestrator.agentfiles import Agent, discover
from orchestrator.budget import Budget, Limits
from orchestrator.events import CallProgressed, Event
from orchestrator.gate import Approvals, Gate
from orchestrator.interrupt import interruptible
from orchestrator.models.address import parse_address
from orchestrator.models.model import Model
from orchestrator.runner import AgentRun
from orchestrator.scope import Scope
from orchestrator.settings import rules_from_settings
from orchestrator.user import Nobody
from runbox.errors import InputError
from runbox.job import Job, Options
from toolbelt.tool import Result

__all__ = ["Job", "Options", "load", "run"]


def load(name_or_file: str | Path, project: str | Path = ".") -> Agent:
    """The agent with that name in the project, or the one in that file."""
    return discover(Path(project).resolve()).find(str(name_or_file))


def run(
    agent: Agent | str | Path,
    task: str = "",
    *,
    inputs: Mapping[str, Any] | None = None,
    project: str | Path = ".",
    model: str = "none",
    base_url: str | None = None,
    yes: bool = False,
    job: Job | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> Result:
    """Run an agent to its end, with nobody to ask. Raises `InputError` or `CannotFinish`."""
    folder, job = Path(project).resolve(), job or Job()
    if not folder.is_dir():
        raise InputError(f"The project {folder} is not a folder. Check the path.")
    roster = discover(folder)
    agent = agent if isinstance(agent, Agent) else roster.find(str(agent))

    def emit(event: Event) -> None:
        if isinstance(event, CallProgressed):
            job.on_progress(event.progress)
        if on_event:
            on_event(event)

    scope = Scope(
        roster=roster,
        gate=Gate(folder, Approvals(Nobody(), yes), rules_from_settings(folder)),
        job=job,
        budget=Budget(Limits()),
        model=None if model == "none" else Model.at(parse_address(model, base_url)),
        emit=emit,
    )
    values, task = agent_inputs.resolve(agent, inputs or {}, task)
    return interruptible(lambda: AgentRun(agent, scope, values).run(task), job.cancel)
