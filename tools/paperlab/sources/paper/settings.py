"""Keeps the settings that a model quoted from the paper's prose, once their quotations are checked."""

from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from paperlab.sources.paper.model import StoredPaper
from paperlab.sources.plan import Hyperparameter
from runbox.errors import InputError
from runbox.files import write_file

MAX_SETTINGS = 100

_FILE = "settings.json"


class _Quoted(BaseModel):
    version: int = 1
    settings: tuple[Hyperparameter, ...] = ()


def quoted_settings(edition: StoredPaper) -> tuple[Hyperparameter, ...]:
    try:
        quoted = _Quoted.model_validate_json((edition.folder / _FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return ()
    if quoted.version > 1:
        raise InputError(f"{edition.folder / _FILE} was written by a newer orchestrate. Upgrade this one.")
    return quoted.settings


def keep_settings(edition: StoredPaper, settings: Sequence[Hyperparameter]) -> None:
    """One of the same name is replaced."""
    named = {setting.name: setting for setting in (*quoted_settings(edition), *settings)}
    write_file(
        edition.folder / _FILE, _Quoted(settings=tuple(named.values())[-MAX_SETTINGS:]).model_dump_json()
    )
