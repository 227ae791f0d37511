"""The OpenAI Responses protocol, used without server-side storage."""

import hashlib
from collections.abc import Callable
from typing import Any, Literal, get_args

import openai
from openai.types.responses import ResponseError

from orchestrator.messages import Call, Message, Reply, Usage, UserMessage
from orchestrator.models.address import Address
from orchestrator.models.errors import StreamError, ended_early, fault_of
from orchestrator.models.openai_client import client_for
from orchestrator.models.protocol import ModelRequest, ReplyLimit, sendable, sendable_arguments

_PASSING = {"server_error", "rate_limit_exceeded", "vector_store_timeout"}
_PERMANENT = set(get_args(ResponseError.model_fields["code"].annotation)) - _PASSING


async def stream(address: Address, request: ModelRequest, on_text: Callable[[str], None]) -> Reply:
    body: dict[str, Any] = {
        "model": address.name,
        "instructions": request.system,
        "input": [item for message in request.messages for item in _items(message, address)],
        "tools": [{"type": "function", "strict": False, **vars(tool)} for tool in request.tools],
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": hashlib.sha256(request.system.encode(errors="replace")).hexdigest()[:32],
    }
    if request.zero_temperature:
        body["temperature"] = 0
    items: list[dict[str, Any]] = []
    ending: dict[str, Any] | None = None
    client, limit, said = client_for(address), ReplyLimit(request), ""
    try:
        async with client, await client.responses.create(stream=True, **sendable(body)) as events:
            async for event in events:
                fields = event.to_dict(warnings=False)
                if "delta" in fields and limit.is_full_after(len(str(fields["delta"]))):
                    return limit.cut(said)
                match fields:
                    case {"type": "response.output_text.delta", "delta": str(text)}:
                        said += text
                        on_text(text)
                    case {"type": "response.output_item.done", "item": dict(item)}:
                        items.append(item)
                    case {"type": "response.completed" | "response.incomplete", "response": dict(response)}:
                        ending = response
                    case {"type": "response.failed", "response": {"error": dict(failure)}}:
                        raise _failed(failure, address)
                    case {"type": "error"}:
                        raise _failed(fields, address)
    except openai.APIError as error:
        if type(error) is openai.APIError and isinstance(error.body, dict):  # the SDK met the event first
            raise _failed(error.body, address) from None
        raise fault_of(error, address) from None
    if ending is None:
        raise ended_early()
    return _reply(items or ending.get("output") or [], ending, address)


def _failed(error: dict[str, Any], address: Address) -> Exception:
    return fault_of(StreamError(error, 400 if error.get("code") in _PERMANENT else 200), address)


def _reply(items: list[dict[str, Any]], response: dict[str, Any], address: Address) -> Reply:
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    reason = (response.get("incomplete_details") or {}).get("reason")
    stop: Literal["done", "cut", "refused"] = "cut" if response.get("status") == "incomplete" else "done"
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        stop = "refused"
    calls = []
    for item in items:
        if item["type"] == "function_call":
            calls.append(Call(item["call_id"], item["name"], item["arguments"]))
            item["arguments"] = sendable_arguments(calls[-1])
    usage = response.get("usage") or {}
    cached = (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0
    return Reply(
        text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
        calls=tuple(calls),
        stop=stop,
        usage=Usage(usage.get("input_tokens", 0), cached, usage.get("output_tokens", 0)),
        source=address.source,
        native=tuple(items),
    )


def _items(message: Message, address: Address) -> list[dict[str, Any]]:
    if isinstance(message, UserMessage):
        return [{"role": "user", "content": message.text}]
    if isinstance(message, Reply):
        if message.native and message.source == address.source:
            return list(message.native)
        text = [{"role": "assistant", "content": message.text}] if message.text else []
        calls = [
            {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": sendable_arguments(call),
            }
            for call in message.calls
        ]
        return [*text, *calls]
    images = [{"type": "input_image", "image_url": image.url} for image in message.images]
    output = [{"type": "input_text", "text": message.text}, *images] if images else message.text
    return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
