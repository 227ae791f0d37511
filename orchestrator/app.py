"""What the command line and the chat share: the settings, the model, the display and the transcript."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from orchestrator import settings
from orchestrator.agentfiles import Agent, discover
from orchestrator.budget import Budget
from orchestrator.calls import Caller
from orchestrator.conversation import Conversation
from orchestrator.events import AgentFinished, AgentStarted, Event, MessageAdded, Notice
from orchestrator.gate import Approvals, Gate
from orchestrator.interrupt import interruptible
from orchestrator.messages import Message, Reply, Usage
from orchestrator.models.address import SUGGESTED, parse_address
from orchestrator.models.model import Model
from orchestrator.permissions import policy_from_mapping
from orchestrator.runner import AgentRun
from orchestrator.scope import Scope
from orchestrator.terminal.asking import TerminalUser
from orchestrator.terminal.display import Display
from orchestrator.terminal.text import console, plain
from orchestrator.transcript import LEAD, Transcript
from orchestrator.user import Nobody, User
from runbox import devices, sandbox
from runbox.errors import CannotFinish
from runbox.job import Job
from toolbelt.tool import Context, Result, Tool

T = TypeVar("T")


class App:
    def __init__(self, project: Path, flags: Mapping[str, Any], yes: bool, on_stderr: bool) -> None:
        self.project = project
        self.flags = flags
        self.console = console(stderr=on_stderr)
        self.display = Display(self.console)
        self.usage: dict[str, Usage] = {}
        self.transcript: Transcript | None = None
        self._cancel = threading.Event()
        attended = sys.stdin.isatty() and sys.stderr.isatty()
        self.user: User = TerminalUser(self.display, lambda: self._cancel) if attended else Nobody()
        self.settings, self._warnings = settings.load_settings(project, flags, self.user)
        self.options = self.settings.options(project)
        self.model: Model | None = None
        self._approvals = Approvals(self.user, yes)

    def choose_model(self) -> None:
        """Uses the model in the settings. If there is none but an API key is set, asks before using it."""
        chosen = self.settings.model
        key = next((variable for variable in SUGGESTED if os.environ.get(variable)), None)
        if chosen is None and key and isinstance(self.user, Nobody):
            self._warnings.append(
                f"{key} is set, but no model is chosen. To use it, pass --model {SUGGESTED[key]}."
            )
        elif chosen is None and key:
            question = (
                f"{key} is set. Send your code and results to {SUGGESTED[key]}? I will remember the answer."
            )
            chosen = SUGGESTED[key] if self.user.confirm(question) else "none"
            try:
                settings.remember_model(chosen)
                self._warnings.append(f'Saved model = "{chosen}" in {settings.user_file()}.')
            except CannotFinish as error:
                self._warnings.append(f"{error} Until then you will be asked each time.")
        self.use_model(chosen or "none", self.settings.base_url, self.settings.context)

    def use_model(self, name: str, base_url: str | None, context: int | None) -> None:
        self.model = None if name == "none" else Model.at(parse_address(name, base_url), context)

    def start_afresh(self) -> None:
        """Starts a new chat, with its own transcript, token count and "always" answers."""
        self.transcript = Transcript.new(self.project, "chats")
        self.usage = {}
        self._approvals = Approvals(self.user, self._approvals.yes)

    def interrupt(self) -> None:
        self._cancel.set()

    def greet(self) -> None:
        model = self.model.address if self.model else "none"
        where = f"sandbox: {sandbox.choose(self.options).name} · device: {devices.choose(self.options).name}"
        self.console.print(plain(f"model: {model} · {where}", "dim"), soft_wrap=True)
        self.show_warnings()

    def show_warnings(self) -> None:
        while self._warnings:
            self.display.show(Notice((), self._warnings.pop(0)))

    def run_once(self, agent: Agent, task: str, inputs: Mapping[str, Any]) -> Result:
        """Runs one agent for `orchestrate --agent`."""
        self.choose_model()
        self._warnings += agent.warnings
        self.greet()
        self.transcript = Transcript.new(self.project, "jobs")
        try:
            result = self.run(agent, task, inputs)
        finally:
            if self.model:
                self.console.print(plain(str(self.total_usage), "dim"))
        data = {**result.data, "model": str(self.model.address) if self.model else None}
        if self.model:
            data["usage"] = asdict(self.total_usage)
        # A model's answer has been shown as it streamed; a tool's verdict has not.
        return replace(result, data=data, text=result.text if agent.playbook else "")

    def run(
        self, agent: Agent, task: str, inputs: Mapping[str, Any], history: list[Message] | None = None
    ) -> Result:
        """One job or one turn, with a budget of its own. Ctrl-C stops it and its processes."""
        self._cancel = threading.Event()
        if self.model and agent.playbook:
            whose = "What the model writes may be wrong. The verdict at the end comes from the tools."
            self.console.print(plain(whose, "dim"))
        scope = Scope(
            roster=discover(self.project),
            gate=Gate(self.project, self._approvals, settings.rules_from_settings(self.project)),
            job=Job(self.options, cancel=self._cancel),
            budget=Budget(self.settings.limits),
            model=self.model,
            emit=self.emit,
        )
        return self._as_a_turn(lambda: AgentRun(agent, scope, inputs).run(task, history))

    def compact(self, model: Model, history: list[Message], wish: str) -> None:
        self._cancel = threading.Event()
        run, job = (f"{LEAD}#0",), Job(cancel=self._cancel)
        conversation = Conversation(model, "", history, Budget(self.settings.limits), job, run, self.emit)
        self.display.show(AgentStarted(run, LEAD, str(model.address), None))
        try:
            self._as_a_turn(lambda: conversation.compact(wish))
        finally:
            self.display.show(AgentFinished(run, 0, None))

    def _as_a_turn(self, work: Callable[[], T]) -> T:
        try:
            with self.display.live():
                return interruptible(work, self._cancel)
        finally:
            self._cancel = threading.Event()  # a question between two turns belongs to neither

    def call(self, tool: Tool, arguments: Mapping[str, Any]) -> Result:
        """A tool as a subcommand. The user typed it, so it is allowed, and its paths may lead anywhere."""
        self.show_warnings()
        allowed = policy_from_mapping({tool.permission: "allow"}, "the command line")
        gate = Gate(self.project, self._approvals, allowed)
        context = Context(self.project, Job(self.options, cancel=self._cancel))
        caller = Caller((), gate, context, self.display.show, {})
        with self.display.live():
            return interruptible(lambda: caller.call(tool, arguments), self._cancel)

    def emit(self, event: Event) -> None:
        self.count(event)
        self.display.show(event)
        try:
            if self.transcript:
                self.transcript.append(event)
        except CannotFinish as error:
            self.transcript = None
            self.display.show(Notice((), f"{error} The job goes on without it."))

    def count(self, event: Event) -> None:
        if isinstance(event, MessageAdded) and isinstance(event.message, Reply):
            agent = event.run[-1].rpartition("#")[0]
            self.usage[agent] = self.usage.get(agent, Usage()) + event.message.usage

    @property
    def total_usage(self) -> Usage:
        return sum(self.usage.values(), Usage())
