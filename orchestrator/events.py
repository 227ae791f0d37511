"""Everything that happens in a job. The terminal and the transcript are drawn from these events alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from orchestrator.messages import Message
from runbox.job import Progress

RunPath = tuple[str, ...]
"""Names one run of an agent, with its callers first: `("lead#1", "test-runner#2")`."""
Outcome = Literal["ok", "failed", "error", "denied", "interrupted"]
"""`failed` is a result with a non-zero exit code; `error` is a call that gave no result."""


@dataclass(frozen=True)
class AgentStarted:
    run: RunPath
    agent: str
    model: str | None
    color: str | None
    kind: Literal["agent_started"] = "agent_started"


@dataclass(frozen=True)
class AgentFinished:
    run: RunPath
    exit_code: int
    verdict: str | None
    """Markdown that a tool wrote, as opposed to the model's account of it."""
    kind: Literal["agent_finished"] = "agent_finished"


@dataclass(frozen=True)
class TextStreamed:
    run: RunPath
    text: str
    kind: Literal["text_streamed"] = "text_streamed"


@dataclass(frozen=True)
class MessageAdded:
    run: RunPath
    message: Message
    kind: Literal["message_added"] = "message_added"


@dataclass(frozen=True)
class Compacted:
    """The history is emptied; the next message sums it up."""

    run: RunPath
    kind: Literal["compacted"] = "compacted"


@dataclass(frozen=True)
class CallStarted:
    run: RunPath
    call: str
    tool: str
    subject: str
    by: Literal["model", "playbook"]
    kind: Literal["call_started"] = "call_started"


@dataclass(frozen=True)
class CallProgressed:
    run: RunPath
    call: str
    progress: Progress
    kind: Literal["call_progressed"] = "call_progressed"


@dataclass(frozen=True)
class CallFinished:
    run: RunPath
    call: str
    tool: str
    outcome: Outcome
    summary: str
    seconds: float
    kind: Literal["call_finished"] = "call_finished"


@dataclass(frozen=True)
class Notice:
    run: RunPath
    text: str
    kind: Literal["notice"] = "notice"


Event = (
    AgentStarted
    | AgentFinished
    | TextStreamed
    | MessageAdded
    | Compacted
    | CallStarted
    | CallProgressed
    | CallFinished
    | Notice
)
Emit = Callable[[Event], None]
