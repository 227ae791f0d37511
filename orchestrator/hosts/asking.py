"""A call's questions for the person at the host. They go by MCP elicitation, which no model can answer."""

import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import mcp.types as wire

from orchestrator.user import PermissionAnswer, PermissionRequest
from runbox.errors import Cancelled
from toolbelt.screen import Screen

ANSWER_SECONDS = 90.0
"""How long to wait for an answer within an open request. `opencode run` 2 never sends one."""
PATIENT_SECONDS = 15 * 60.0
"""How long to wait for a host that will call again with the answer. The workspace stays locked meanwhile."""


@dataclass
class Question:
    form: wire.ElicitRequestFormParams
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    deadline: float | None = None
    """Set when the host is given the question, which may be long after it arose."""
    answer: str | None = None
    is_unanswered: bool = False
    closed: threading.Event = field(default_factory=threading.Event)

    def as_input_requests(self) -> wire.InputRequests:
        self.deadline = self.deadline or time.monotonic() + PATIENT_SECONDS
        return {self.key: wire.ElicitRequest(params=self.form)}

    def close(self, reply: object) -> None:
        """Anything but an `ElicitResult` means that nobody is there."""
        if not isinstance(reply, wire.ElicitResult):
            self.is_unanswered = True
        elif reply.action == "accept" and (answer := (reply.content or {}).get("answer")) is not None:
            self.answer = str(answer)
        self.closed.set()


@dataclass
class HostUser:
    """The `User` of a call that came from a host. If the host cannot ask, every question goes unanswered."""

    cancel: threading.Event
    is_away: bool
    has_screen: bool = False
    _latest: Question | None = None

    @property
    def question(self) -> Question | None:
        """The question that the call is waiting on."""
        latest = self._latest
        return latest if latest and not latest.closed.is_set() else None

    def take(self, responses: wire.InputResponses | None) -> None:
        if (question := self.question) and question.key in (responses or {}):
            question.close((responses or {})[question.key])

    def permit(self, request: PermissionRequest) -> PermissionAnswer:
        if self.confirm(f"Let {request.agent} call {request.tool}?\n{request.detail}"):
            return PermissionAnswer("once")
        return PermissionAnswer("no", "the user's settings ask for it, and no yes came from the host")

    def confirm(self, question: str) -> bool:
        return self.ask(question, ("no", "yes")) == "yes"

    def show(self, screen: Screen) -> None:
        pass

    def ask(self, question: str, choices: Sequence[str] = ()) -> str | None:
        if self.is_away:
            return None
        answer = {"type": "string", "title": "Answer", **({"enum": list(choices)} if choices else {})}
        schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
        self._latest = asked = Question(
            wire.ElicitRequestFormParams(message=question, requested_schema=schema)
        )
        while not asked.closed.wait(0.1):
            if self.cancel.is_set():
                asked.close(None)
                raise Cancelled
            if asked.deadline and time.monotonic() > asked.deadline:
                asked.close(None)
        self.is_away = asked.is_unanswered  # then the call's other questions are not waited for
        return asked.answer
