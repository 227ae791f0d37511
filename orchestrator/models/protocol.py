"""What a wire protocol is given, and what all of them need in order to send it."""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from orchestrator.messages import Call, Message, Reply, Usage
from orchestrator.models.address import Address

MAX_REPLY_TOKENS = 32_000
CHARACTERS_PER_TOKEN = 3.5


@dataclass(frozen=True)
class ToolSchema:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ModelRequest:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSchema] = ()
    zero_temperature: bool = False
    """Ask for temperature 0, at which local models call tools better."""
    reply_tokens: int = MAX_REPLY_TOKENS


class WireProtocol(Protocol):
    """A protocol's module. `stream` makes one attempt; the SDKs' own retries miss faults in mid-stream."""

    async def stream(
        self, address: Address, request: ModelRequest, on_text: Callable[[str], None]
    ) -> Reply: ...


class ReplyLimit:
    """Ends a reply that runs on, as when a model repeats itself.

    We count for ourselves. Servers disagree on the name of the field for a limit, and some refuse any
    limit that, added to the prompt, exceeds their context.
    """

    def __init__(self, request: ModelRequest) -> None:
        self._limit = request.reply_tokens
        self._tokens = 0.0

    def is_full_after(self, characters: int) -> bool:
        self._tokens += max(1, characters / CHARACTERS_PER_TOKEN)
        return self._tokens > self._limit

    def cut(self, text: str) -> Reply:
        return Reply(text[:2000], stop="cut", usage=Usage(output=int(self._tokens)))


def sendable(body: dict[str, Any]) -> dict[str, Any]:
    """The body without lone surrogates, as from a non-UTF-8 file name. One would fail every request."""
    sent: dict[str, Any] = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
    return sent


def arguments_of(call: Call) -> dict[str, Any] | None:
    """The call's arguments, or None unless they are one whole JSON object."""
    try:
        arguments = json.loads(call.arguments or "{}")
        json.dumps(arguments, allow_nan=False)  # Python reads NaN, which no server would take back
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def sendable_arguments(call: Call) -> str:
    """Servers that parse the history reject broken JSON in it, even the model's own."""
    return call.arguments if call.arguments and arguments_of(call) is not None else "{}"


def new_call_id() -> str:
    return f"call_{secrets.token_hex(6)}"
