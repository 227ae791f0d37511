"""The model of a chat, kept beside its transcript so that the chat resumes with it."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from orchestrator.models.model import Model
from runbox.errors import CannotFinish
from runbox.files import write_file


class SavedModel(BaseModel):
    version: Literal[1] = 1
    model: str
    base_url: str | None = None
    context: int | None = None
    """Only if the user gave it."""


def save_model(transcript: Path, model: Model | None) -> None:
    saved = SavedModel(model="none")
    if model:
        context = model.context if model.context_is_given else None
        saved = SavedModel(model=str(model.address), base_url=model.address.base_url, context=context)
    with suppress(CannotFinish, OSError):  # the transcript warns of the disk
        transcript.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_file(_file(transcript), saved.model_dump_json(), private=True)


def saved_model(transcript: Path) -> SavedModel | None:
    try:
        return SavedModel.model_validate_json(_file(transcript).read_bytes())
    except (OSError, ValidationError):
        return None  # the settings choose, and the greeting shows what they chose


def _file(transcript: Path) -> Path:
    return transcript.with_suffix(".model.json")
