"""The Chat Completions protocol, which Ollama, vLLM and llama.cpp serve."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import openai

from orchestrator.messages import Call, Image, Reply, ToolOutput, Usage
from orchestrator.models.address import Address
from orchestrator.models.errors import StreamError, ended_early, fault_of
from orchestrator.models.openai_client import client_for
from orchestrator.models.protocol import ModelRequest, ReplyLimit, new_call_id, sendable, sendable_arguments

_STOPS: dict[str, Literal["cut", "refused"]] = {"length": "cut", "content_filter": "refused"}
# Any other field of a message or a call is the server's own, and goes back to it as it came.
_STANDARD = {"role", "content", "refusal", "tool_calls", "function_call", "annotations", "audio"}
_STANDARD_IN_CALL = {"index", "id", "type", "function"}


async def stream(address: Address, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
    body: dict[str, Any] = {
        "model": address.name,
        "messages": _messages(request, address),
        "stream_options": {"include_usage": True},
    }
    if request.zero_temperature:
        body["temperature"] = 0
    if request.tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    draft, limit = _Draft(), ReplyLimit(request)
    client = client_for(address)
    try:
        async with client, await client.chat.completions.create(stream=True, **sendable(body)) as chunks:
            async for chunk in chunks:
                before = draft.length
                draft.add(chunk.to_dict(warnings=False), on_text)
                if limit.is_full_after(draft.length - before):
                    return limit.cut(draft.text)
    except (openai.APIError, StreamError) as error:
        replies = [message for message in request.messages if isinstance(message, Reply)]
        attached = {key for reply in replies for fields in _attached(reply, address) for key in fields}
        raise fault_of(error, address, attached) from None
    return draft.finish(address)


@dataclass
class _DraftCall:
    id: str
    name: str = ""
    arguments: str = ""
    attached: dict[str, Any] = field(default_factory=dict)


@dataclass
class _Draft:
    text: str = ""
    attached: dict[str, Any] = field(default_factory=dict)
    calls: list[_DraftCall] = field(default_factory=list)
    open_calls: dict[int, _DraftCall] = field(default_factory=dict)
    usage: dict[str, Any] = field(default_factory=dict)
    finish_reason: str | None = None
    refused: bool = False

    @property
    def length(self) -> int:
        return len(self.text) + sum(len(call.arguments) for call in self.calls)

    def add(self, chunk: dict[str, Any], on_text: Callable[[str], None]) -> None:
        self.usage = chunk.get("usage") or self.usage
        for choice in chunk.get("choices") or ():
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            if self.finish_reason == "error" or choice.get("error"):
                raise StreamError(choice.get("error"))
            delta = choice.get("delta") or {}
            self.refused |= bool(delta.get("refusal"))
            if text := delta.get("content") or delta.get("refusal"):
                self.text += text
                on_text(text)
            for key, value in delta.items():
                # Text other than reasoning is a label of the chunk, such as its channel.
                if value and key not in _STANDARD and (isinstance(value, dict | list) or "reasoning" in key):
                    self.attached[key] = _joined(self.attached.get(key), value)
            for part in delta.get("tool_calls") or ():
                self._add_call_part(part)

    def _add_call_part(self, part: dict[str, Any]) -> None:
        index, call_id, function = part.get("index") or 0, part.get("id"), part.get("function") or {}
        call = self.open_calls.get(index)
        # Some servers give parallel calls one index; a new id, or a name with no id, tells them apart.
        if call is None or (call_id != call.id if call_id else function.get("name") and call.name):
            call = self.open_calls[index] = _DraftCall(call_id or new_call_id())
            self.calls.append(call)
        call.attached |= {key: value for key, value in part.items() if value and key not in _STANDARD_IN_CALL}
        call.name = function.get("name") or call.name
        arguments = function.get("arguments") or ""
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)

    def finish(self, address: Address) -> Reply:
        if self.finish_reason is None:
            raise ended_early()
        cached = (self.usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        attached = (self.attached, *(call.attached for call in self.calls))
        return Reply(
            text=self.text,
            calls=tuple(Call(call.id, call.name, call.arguments) for call in self.calls),
            stop="refused" if self.refused else _STOPS.get(self.finish_reason, "done"),
            usage=Usage(
                self.usage.get("prompt_tokens") or 0, cached, self.usage.get("completion_tokens") or 0
            ),
            source=address.source,
            native=attached if any(attached) else (),
        )


def _joined(so_far: Any, part: Any) -> Any:
    match so_far, part:
        case str(), str():
            return so_far + part
        case dict(), dict():
            return so_far | part
        case _, list():
            blocks = list(so_far or ())
            for piece in part:
                if blocks and _continues(blocks[-1], piece):
                    texts = {key: (blocks[-1].get(key) or "") + piece[key] for key in _texts(piece)}
                    blocks[-1] = blocks[-1] | {key: value for key, value in piece.items() if value} | texts
                else:
                    blocks.append(piece)
            return blocks
    return part


def _continues(block: Any, piece: Any) -> bool:
    """OpenRouter sends one block of reasoning in pieces, and its signature holds only for the whole."""
    if not (isinstance(block, dict) and isinstance(piece, dict) and _texts(block)) or block.get("signature"):
        return False
    return all(block.get(key) == piece.get(key) for key in ("type", "index"))


def _texts(block: dict[str, Any]) -> list[str]:
    return [key for key in ("text", "summary") if isinstance(block.get(key), str)]


def _attached(reply: Reply, address: Address) -> list[dict[str, Any]]:
    """What the server attached to the message, and then to each call."""
    own = reply.native if reply.source == address.source else ()
    return [*own, *[{}] * (1 + len(reply.calls) - len(own))]


def _messages(request: ModelRequest, address: Address) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": request.system}]
    images: list[Image] = []
    for message, following in zip(request.messages, [*request.messages[1:], None], strict=True):
        if isinstance(message, Reply):
            messages += [_assistant(message, address)] if message.text or message.calls else []
        elif isinstance(message, ToolOutput):
            messages.append({"role": "tool", "tool_call_id": message.call_id, "content": message.text})
            images += message.images
        else:
            messages.append({"role": "user", "content": message.text})
        # A tool message holds only text, so images follow the last result as a user message.
        if images and not isinstance(following, ToolOutput):
            parts = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
            messages.append({"role": "user", "content": parts})
            images = []
    return messages


def _assistant(reply: Reply, address: Address) -> dict[str, Any]:
    to_message, *to_calls = _attached(reply, address)
    message: dict[str, Any] = {"role": "assistant", "content": reply.text, **to_message}
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": sendable_arguments(call)},
                **attached,
            }
            for call, attached in zip(reply.calls, to_calls, strict=False)
        ]
    return message
