"""Runs one agent: by its playbook, by a model, or by a model whose skipped steps the playbook then makes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator.agentfiles import Agent
from orchestrator.briefing import first_message, offered_tools, system_prompt, unlisted_tools
from orchestrator.calls import Caller
from orchestrator.conversation import Conversation
from orchestrator.events import AgentFinished, AgentStarted
from orchestrator.loop import Loop
from orchestrator.messages import Message
from orchestrator.models.address import HOW_TO_CONNECT
from orchestrator.models.model import Model
from orchestrator.playbook import play, remaining_steps
from orchestrator.scope import Scope
from orchestrator.tool_session import ToolSession
from orchestrator.unexpected import as_stop
from runbox.errors import CannotFinish, InputError
from toolbelt.registry import all_tools
from toolbelt.tool import Context, Result, Tool


def run_agent(agent: Agent, scope: Scope, inputs: Mapping[str, Any], task: str) -> Result:
    return AgentRun(agent, scope, inputs).run(task)


class AgentRun:
    def __init__(self, agent: Agent, scope: Scope, inputs: Mapping[str, Any]) -> None:
        self.agent, self.inputs = agent, inputs
        self.scope = scope = scope.entered_by(agent, inputs)
        self.session = ToolSession(agent, scope, inputs, run_agent)
        context = Context(scope.gate.project, scope.job, self.session, roots=scope.roots)
        self.caller = Caller(scope.run, scope.gate, context, scope.emit, inputs)

    def run(self, task: str, history: list[Message] | None = None) -> Result:
        steps, self.session.task = self._playbook(), task
        model, emit, run = self.scope.model, self.scope.emit, self.scope.run
        if not (model or steps):
            raise InputError(f"{self.agent.name} has no playbook, so it needs a model. {HOW_TO_CONNECT}")
        emit(AgentStarted(run, self.agent.name, str(model.address) if model else None, self.agent.color))
        if task and not model and len(run) == 1:
            self.scope.tell(f"{task[:80]!r} is no path or flag, and with no model it is left unread.")
        if self.agent.replaces_built_in and self.agent.mode != "primary":
            self.scope.tell(f"This is {self.agent.file}. Ours is called builtin:{self.agent.name}.")
        try:
            if model and model.learn_context(self.scope.job.stop_if_cancelled) and model.is_small:
                fix = "Raise it there for better work (for Ollama, OLLAMA_CONTEXT_LENGTH=32768 ollama serve)."
                self.scope.tell(f"The server gives {model.address} only {model.context:,} tokens. {fix}")
            if model and steps:
                result = self._with_playbook_behind(model, task, steps)
            elif model:
                answer = self._converse(model, task, [] if history is None else history)
                result = Result(answer, {"answer": answer})
            else:
                result = play(steps, self.caller)
        except Exception as error:
            emit(AgentFinished(run, as_stop(error).exit_code, None))
            raise
        emit(AgentFinished(run, result.exit_code, (result.view or result.text) if steps else None))
        return result

    def _with_playbook_behind(self, model: Model, task: str, steps: Sequence[Tool]) -> Result:
        """The model works between the playbook's first step and its last, so the verdict is a tool's."""
        opening = self.caller.call(steps[0], {})  # bad input ends the job before it costs a token
        if opening.final:
            return opening
        answer = ""
        try:
            answer = self._converse(model, first_message(self.agent, self.inputs, model, task, opening), [])
            if model.is_small and answer.strip():
                self._pass_answer_on(model, answer, steps)
        except (CannotFinish, InputError) as stop:
            self.scope.tell(str(stop))
        made = [tool for tool, _ in self.caller.made]
        skipped = [step.name for step in steps if step not in made]
        if skipped:
            self.scope.tell(
                f"The model stopped early, so the playbook finishes the job: {', '.join(skipped)}."
            )
        if rest := remaining_steps(steps, made):
            result = play(rest, self.caller)
        else:
            result = next(result for tool, result in reversed(self.caller.made) if tool == steps[-1])
        return replace(result, data={**result.data, "answer": answer, "finished_by_playbook": skipped})

    def _pass_answer_on(self, model: Model, answer: str, steps: Sequence[Tool]) -> None:
        """A small model tends to write as its answer what it should have given to a tool."""
        made = [tool for tool, _ in self.caller.made]
        if [step for step in steps if step not in made] != [steps[-1]]:
            return  # its words are a closing remark, or came before there was anything to explain
        for tool in offered_tools(self.agent, self.scope, model).values():
            if tool.takes_answer and tool not in made:
                self.scope.tell(f"The model did not call {tool.name}, so its answer is passed to it.")
                self.caller.call(tool, {tool.takes_answer: answer}, str(model.address))

    def _converse(self, model: Model, task: str, history: list[Message]) -> str:
        scope, tools = self.scope, offered_tools(self.agent, self.scope, model)
        system = system_prompt(self.agent, scope, model, tools)
        conversation = Conversation(model, system, history, scope.budget, scope.job, scope.run, scope.emit)
        steps = min(self.agent.steps or scope.budget.limits.steps, scope.budget.limits.steps)
        return Loop(conversation, self.caller, tools, steps, unlisted_tools(self.agent, model)).run(task)

    def _playbook(self) -> list[Tool]:
        tools = all_tools()
        if unknown := [name for name in self.agent.playbook if name not in tools]:
            raise InputError(
                f"{self.agent.file}: no tool is called {unknown[0]!r}. There are: {', '.join(tools)}."
            )
        return [tools[name] for name in self.agent.playbook]
