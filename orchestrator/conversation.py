"""One agent's history with one model, kept within the budget and the model's context."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from orchestrator.budget import Budget
from orchestrator.events import Compacted, Emit, MessageAdded, Notice, RunPath, TextStreamed
from orchestrator.messages import Message, Reply, ToolOutput, UserMessage, every_call_answered
from orchestrator.models.errors import ContextFull, Refused
from orchestrator.models.model import Listener, Model
from orchestrator.models.protocol import CHARACTERS_PER_TOKEN, ModelRequest, ToolSchema
from orchestrator.outputs import shortened
from runbox.errors import CannotFinish
from runbox.job import Job
from toolbelt.prompts import prompt

COMPACT_AT = 0.8
SMALLEST_CONTEXT = 4096
TOKENS_PER_IMAGE = 1600


@dataclass
class Conversation:
    model: Model
    system: str
    messages: list[Message]
    budget: Budget
    job: Job
    run: RunPath
    emit: Emit
    task: str = ""
    """What the user asked last. It is repeated after every summary."""
    has_dropped_reasoning: bool = False

    def begin(self, task: str) -> None:
        self.task = task
        self.add(UserMessage(task))

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self.emit(MessageAdded(self.run, message))

    def next_reply(self, tools: Sequence[ToolSchema]) -> Reply:
        request = ModelRequest(self.system, self.messages, tools)
        if _tokens(request) > COMPACT_AT * self.model.context and len(self.messages) > 3:
            self._compact()
        try:
            reply = self._ask_past_stale_reasoning(request)
        except ContextFull:
            self._lower_context(_tokens(request))
            self._compact()
            reply = self._ask(request)
        # Ollama drops what does not fit, with no error; only its count of tokens gives that away.
        if SMALLEST_CONTEXT / 4 < reply.usage.input < _tokens(request) / 2 and self.model.address.base_url:
            self.emit(
                Notice(self.run, f"The server read only {reply.usage.input:,} tokens. Raise its context.")
            )
            self._lower_context(reply.usage.input)
        self.add(reply)
        return reply

    def repeated_replies(self) -> int:
        """How many replies in a row, since the user last spoke, have made the latest reply's calls."""
        recent = takewhile(lambda message: not isinstance(message, UserMessage), reversed(self.messages))
        calls = [[(call.name, call.arguments) for call in m.calls] for m in recent if isinstance(m, Reply)]
        return len(list(takewhile(lambda made: made and made == calls[0], calls)))

    def cut_replies(self) -> int:
        """How many replies in a row were cut off."""
        replies = (message for message in reversed(self.messages) if isinstance(message, Reply))
        return len(list(takewhile(lambda reply: reply.stop == "cut", replies)))

    def _ask_past_stale_reasoning(self, request: ModelRequest) -> Reply:
        """Asks the model. If the server refuses the earlier reasoning blocks, drops them and asks again."""
        try:
            return self._ask(request)
        except Refused as fault:
            bare = [replace(m, native=()) if isinstance(m, Reply) else m for m in self.messages]
            if "reasoning blocks" not in fault.extras or bare == self.messages:
                raise
            self.emit(Notice(self.run, f"{fault} Trying again without the reasoning so far."))
        if self.has_dropped_reasoning:  # so this was fresh, and the server takes none
            self.model.refuses.add("reasoning blocks")
        self.messages[:], self.has_dropped_reasoning = bare, True
        return self._ask(request)

    def _ask(self, request: ModelRequest, aloud: bool = True) -> Reply:
        started = time.monotonic()

        def check() -> None:
            self.job.stop_if_cancelled()
            self.budget.check(waiting=time.monotonic() - started)

        listener = Listener(
            text=lambda text: self.emit(TextStreamed(self.run, text)) if aloud else None,
            retry=lambda text: self.emit(Notice(self.run, text)),
            check=check,
        )
        reply = Reply()
        try:
            reply = self.model.reply(
                replace(request, messages=every_call_answered(request.messages)), listener
            )
        finally:
            self.budget.spend(reply.usage, time.monotonic() - started)
        return reply

    def _lower_context(self, tokens: int) -> None:
        self.model.context = max(SMALLEST_CONTEXT, min(self.model.context, tokens))

    def compact(self, wish: str) -> None:
        """Replaces the history by a summary, for /compact. If no summary comes, the history stays."""
        summary = self._summary(wish)
        if not summary.strip():
            raise CannotFinish("The model wrote no summary, so the conversation stays as it is.")
        self._start_again(prompt("summed-up", summary=summary))

    def _summary(self, wish: str = "") -> str:
        half = int(self.model.context * CHARACTERS_PER_TOKEN / 2)
        story = UserMessage(shortened("\n\n".join(map(_as_text, self.messages)), half))
        reply = self._ask(ModelRequest(f"{prompt('summarise')} {wish}".strip(), [story]), aloud=False)
        return reply.text if reply.stop != "refused" else ""

    def _start_again(self, text: str) -> None:
        """Replace all of the history: a reasoning block is not valid after a change before it."""
        self.messages.clear()
        self.emit(Compacted(self.run))
        self.add(UserMessage(text))

    def _compact(self) -> None:
        self.emit(Notice(self.run, "The conversation is long, so it is being summed up."))
        story = [_as_text(message) for message in self.messages]
        summary = ""
        with suppress(ContextFull):  # then the start and the end of the story have to do
            summary = self._summary()
        parts = {
            "summary": summary or "\n\n".join(story),
            "task": self.task,
            "latest": "\n\n".join(story[-2:]),
        }
        room = min(int(self.model.context * CHARACTERS_PER_TOKEN / 8), 20_000)
        self._start_again(
            prompt("compacted", **{name: shortened(text, room) for name, text in parts.items()})
        )


def _as_text(message: Message) -> str:
    calls = [f"{call.name}({call.arguments})" for call in message.calls] if isinstance(message, Reply) else []
    return "\n".join([f"[{message.role}] {message.text}", *calls])


def _tokens(request: ModelRequest) -> int:
    """An estimate, since the count that a server reports comes too late and may leave out what it dropped."""
    tools = json.dumps([vars(tool) for tool in request.tools])
    characters = (
        len(request.system) + len(tools) + sum(len(_as_text(message)) for message in request.messages)
    )
    images = sum(len(message.images) for message in request.messages if isinstance(message, ToolOutput))
    return int(characters / CHARACTERS_PER_TOKEN) + images * TOKENS_PER_IMAGE
