"""Stores a job's events on disk as they happen, one JSON line each, and reads them back to resume a chat."""

import json
import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from orchestrator.events import CallProgressed, Compacted, Event, MessageAdded, TextStreamed
from orchestrator.messages import Message, every_call_answered
from orchestrator.models.address import without_keys
from runbox.errors import CannotFinish, InputError
from toolbelt.access import project_state

VERSION = 1
LEAD = "lead"


class Transcript:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._lock = threading.Lock()

    @classmethod
    def new(cls, project: Path, kind: str) -> "Transcript":
        return cls(
            project_state(project) / kind / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}.jsonl"
        )

    @classmethod
    def of_chat(cls, project: Path, chat_id: str | None) -> "Transcript":
        """The chat whose id starts so, or with no id the latest."""
        files = sorted(project_state(project).glob("chats/*.jsonl"), key=lambda file: file.stat().st_mtime)
        matches = [file for file in files if file.stem.startswith(chat_id or "")]
        if not files:
            raise InputError(f"No chat has been saved for {project}. Start one with `orchestrate`.")
        if not matches:
            latest = ", ".join(file.stem for file in files[-5:])
            raise InputError(f"There is no chat {chat_id} in this project. The latest are: {latest}.")
        return cls(matches[-1])

    def append(self, event: Event) -> None:
        """Raises `CannotFinish` if the line cannot be written."""
        if isinstance(event, TextStreamed | CallProgressed):
            return
        line = without_keys(json.dumps(_events().dump_python(event)))
        try:
            with self._lock:
                self.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                with self.file.open("a+b") as file:
                    file.write(f"{_lead_in(file.fileno())}{line}\n".encode())
        except OSError as error:
            raise CannotFinish(f"Cannot save the transcript {self.file}: {error.strerror}.") from None

    def events(self) -> Iterator[Event]:
        with self.file.open("rb") as file:
            for line in file:
                try:
                    entry = json.loads(line)
                    version = entry.get("version", VERSION)
                    event = None if "version" in entry else _events().validate_python(entry)
                except (ValueError, AttributeError):  # a line that a crash or a full disk cut short
                    continue
                if version != VERSION:
                    raise InputError(
                        f"{self.file} has version {version}, not {VERSION}. Upgrade orchestrate."
                    )
                if event:
                    yield event


def chat_history(events: Iterator[Event]) -> list[Message]:
    """The chat's own conversation, valid even if its process was killed in the middle of a call."""
    messages: list[Message] = []
    for event in events:
        if isinstance(event, Compacted) and _is_chat(event.run):
            messages.clear()
        elif isinstance(event, MessageAdded) and _is_chat(event.run):
            messages.append(event.message)
    return every_call_answered(messages)


def _is_chat(run: Sequence[str]) -> bool:
    return len(run) == 1 and run[0].startswith(f"{LEAD}#")


def _lead_in(descriptor: int) -> str:
    """The header of a new file, or the line end that a cut line lacks."""
    size = os.fstat(descriptor).st_size
    if size == 0:
        return json.dumps({"format": "orchestrate transcript", "version": VERSION}) + "\n"
    return "" if os.pread(descriptor, 1, size - 1) == b"\n" else "\n"


@cache
def _events() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="kind")])
