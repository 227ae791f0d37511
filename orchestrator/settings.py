"""Loads the settings from the user's file, the project's file and the command line. The later one wins."""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from orchestrator.budget import Limits
from orchestrator.permissions import Policy, policy_from_mapping
from orchestrator.trust import is_trusted
from orchestrator.user import User
from runbox import user_env
from runbox.errors import InputError
from runbox.files import write_file
from runbox.job import Options
from runbox.text import read_text
from runbox.user_folders import user_folder

VERSION = 1
# Any other key in a cloned project could send code or keys elsewhere, open the sandbox, or spend money.
_HARMLESS = {"version", "permission", "device", "timeout", "memory", "context", "max_steps"}


def _bytes(size: object) -> object:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])i?B?", str(size), re.IGNORECASE)
    if not found:
        raise ValueError("write a size such as 16G or 512M")
    return int(float(found[1]) * 1024 ** (2 + "MGT".index(found[2].upper())))


def _program(name: str) -> str:
    """`python3.12` is looked for on the PATH, unless the project has something of that name."""
    return name if os.path.lexists(name) else shutil.which(name) or name


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str | None = None
    base_url: str | None = None
    context: int | None = Field(None, ge=2048)
    max_steps: int = Field(Limits.steps, gt=0)
    max_tokens: int = Field(Limits.tokens, gt=0)
    max_minutes: float = Field(Limits.minutes, gt=0)
    sandbox: str = "auto"
    device: str = "auto"
    python: str | None = None
    network: bool = False
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    timeout: float | None = Field(None, gt=0)
    memory: Annotated[int, BeforeValidator(_bytes), Field(gt=0)] | None = None

    @property
    def limits(self) -> Limits:
        return Limits(self.max_steps, self.max_tokens, self.max_minutes)

    def options(self, project: Path) -> Options:
        def existing(flag: str, name: str) -> Path:
            path = project / os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)
            if not os.path.exists(path):  # noqa: PTH110
                raise InputError(f"{flag} names {name}, which does not exist. Correct the path.")
            return path

        python = existing("--python", _program(self.python)) if self.python else None
        read = tuple(existing("--read", name).resolve() for name in self.read)
        env = tuple(str(existing("--env", entry)) if user_env.is_file(entry) else entry for entry in self.env)
        return Options(self.sandbox, self.device, python, self.network, read, self.timeout, self.memory, env)


def user_file() -> Path:
    return user_folder("config") / "settings.toml"


def project_file(project: Path) -> Path:
    return project / ".orchestrate" / "settings.toml"


def load_settings(project: Path, flags: Mapping[str, Any], user: User) -> tuple[Settings, list[str]]:
    """The settings in force, and warnings about any that were passed over."""
    file = project_file(project)
    ours, theirs = _read(user_file()), _read(file)
    risky = {key: value for key, value in theirs.items() if key not in _HARMLESS}
    warnings = []
    lines = "\n".join(f"  {key} = {json.dumps(value)}" for key, value in risky.items())
    if risky and not is_trusted(file, risky, user, f"{file} asks for:\n{lines}\nUse these settings?"):
        theirs = {key: value for key, value in theirs.items() if key in _HARMLESS}
        warnings.append(f"Not using {', '.join(risky)} from {file}. To accept them, run once in a terminal.")
    merged: dict[str, Any] = {}
    for layer in (ours, theirs, {key: value for key, value in flags.items() if value is not None}):
        if "model" in layer:  # a server and a context size belong to the model that they were set for
            merged = {key: value for key, value in merged.items() if key not in ("base_url", "context")}
        merged |= layer
    return _validated(merged, None), warnings


def rules_from_settings(project: Path) -> Policy:
    """What holds for every agent: the user's rules, and the project's denials."""
    user, denials = (
        policy_from_mapping(_read(file).get("permission", {}), str(file))
        for file in (user_file(), project_file(project))
    )
    return denials.for_user(user)


def remember_model(model: str) -> None:
    """Set `model` in the user's file, keeping the rest of it as they wrote it."""
    import tomlkit

    file = user_file().resolve()
    document = tomlkit.parse(read_text(file) if file.exists() else f"version = {VERSION}\n")
    document["model"] = model
    write_file(file, tomlkit.dumps(document))


def _read(file: Path) -> dict[str, Any]:
    if not os.path.lexists(file):  # Path.exists raises for a home folder that is another user's
        return {}
    text = read_text(file, 2**20)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # repr shows what the eye cannot, such as a no-break space.
        number = re.search(r"at line (\d+)", str(error))
        line = repr(text.split("\n")[int(number[1]) - 1][:100]) if number else "its end"
        raise InputError(f'{file} is not valid TOML: {error}. Correct {line}: write key = "text".') from None
    table = {key.replace("-", "_"): value for key, value in table.items()}
    if str(table.get("version", VERSION)) != str(VERSION):
        raise InputError(
            f"{file} has version {table['version']!r}, but this release reads {VERSION}. Upgrade orchestrate."
        )
    _validated(table, file)
    return table


def _validated(table: Mapping[str, Any], file: Path | None) -> Settings:
    try:
        return Settings(
            **{key: value for key, value in table.items() if key not in ("version", "permission")}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        place = f"{file}: `{key}`" if file else f"--{key.replace('_', '-')}"
        if fault["type"] == "extra_forbidden":
            raise InputError(
                f"{place} is not a setting. These are: {', '.join(Settings.model_fields)}."
            ) from None
        cause = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{place} cannot be {fault['input']!r}: {cause[0].lower()}{cause[1:]}.") from None
