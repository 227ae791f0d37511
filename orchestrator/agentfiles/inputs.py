"""Reads the typed inputs that an agent declares."""

import re
from collections.abc import Mapping
from typing import Any, get_args

from orchestrator.agentfiles.agent import Input, InputType
from orchestrator.agentfiles.frontmatter import Field
from orchestrator.permissions.source import FileMessages

_SETTINGS = ("type", "help", "default", "positional", "required", "choices", "bare")
_CLASSES: dict[str, tuple[type, ...]] = {
    "path": (str,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}


def read_inputs(field: Field | None, source: FileMessages) -> tuple[Input, ...]:
    if field is None or field.value is None:
        return ()
    if not isinstance(field.value, Mapping):
        fix = "Write each as `name: {type: path, help: ...}`."
        raise source.refusal(field.key, f"`inputs` must map names to their settings. {fix}")
    return tuple(_input(name, settings, source) for name, settings in field.value.items())


def _input(name: str, settings: Any, source: FileMessages) -> Input:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise source.refusal(name, f"`{name}` cannot name an input. Use lower-case letters, digits and `_`.")
    if not isinstance(settings, Mapping):
        settings = {"type": settings or "string"}
    for key, value in settings.items():
        if key not in _SETTINGS:
            raise source.refusal(key, f"An input has no `{key}`. It takes {', '.join(_SETTINGS)}.")
        if key in ("positional", "required") and not isinstance(value, bool):
            raise source.refusal(key, f"`{key}` is {value!r}. Write true or false.")
    kind = settings.get("type", "string")
    if kind not in get_args(InputType):
        raise source.refusal(name, f"`{kind}` is not a type. Write one of {', '.join(get_args(InputType))}.")
    default = settings.get("default", False if kind == "boolean" else None)
    choices = settings.get("choices", [])
    if not isinstance(choices, list) or not all(_fits(choice, kind) for choice in choices):
        raise source.refusal(name, f"The choices of `{name}` must be a list of values of type {kind}.")
    if default is not None and (not _fits(default, kind) or (choices and default not in choices)):
        wanted = f"one of {choices}" if choices else f"a value of type {kind}"
        raise source.refusal(name, f"The default of `{name}` is {default!r}. Write {wanted}.")
    positional, bare = settings.get("positional", False), settings.get("bare")
    if bare is not None and (positional or kind not in ("path", "string") or not _fits(bare, kind)):
        raise source.refusal(name, f"`bare` is a text, for a flag of type string or path. Correct `{name}`.")
    return Input(
        name=name.replace("-", "_"),
        type=kind,
        help=str(settings.get("help") or ""),
        default=default,
        positional=positional,
        required=settings.get("required", positional and "default" not in settings),
        choices=tuple(choices),
        bare=bare,
    )


def _fits(value: object, kind: str) -> bool:
    if kind in ("integers", "strings", "paths"):
        return isinstance(value, list) and all(_fits(item, kind[:-1]) for item in value)
    return type(value) in _CLASSES[kind]
