"""`@file` in a message attaches that file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.outputs import for_model
from runbox.errors import InputError
from runbox.paths import real_path
from toolbelt.prompts import prompt
from toolbelt.tool import Context

MAX_LINES = 2000
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|(\S+))""")


def mentioned(message: str, project: Path) -> list[str]:
    """The files and folders that the message names. Any other `@word`, such as a decorator, is text."""
    return list(dict.fromkeys(_existing(message, project)))


def _existing(message: str, project: Path) -> Iterator[str]:
    for quoted, bare in _MENTION.findall(message):
        for name in filter(None, (quoted or bare, bare.rstrip(".,;:!?)"))):
            with suppress(OSError, InputError):  # too long for a name, say
                if real_path(project, name).exists():
                    yield name
                    break


def attachment(name: str, project: Path, context_tokens: int) -> str:
    """The file as the `read` tool would give it. The user typed the path, so it may lead anywhere."""
    from toolbelt.files import read

    result = read(Context(project), path=name, lines=MAX_LINES)
    if result.images:
        return prompt("attached-image", file=name)
    return prompt("attached", file=name, text=for_model("", result, False, context_tokens, project).text)
