"""Reads the project's instructions for coding agents, AGENTS.md and CLAUDE.md, into the system prompt."""

from contextlib import suppress
from pathlib import Path

from orchestrator.models.address import without_keys
from orchestrator.outputs import shortened
from runbox.errors import InputError
from runbox.paths import real_path
from runbox.text import read_text
from toolbelt.prompts import prompt

NAMES = ("AGENTS.md", "CLAUDE.md")
MAX_CHARACTERS = 32_000


def guidance_files(project: Path) -> list[Path]:
    """A link counts only if it leads to Markdown in the project, so that a clone cannot have keys sent."""
    found = dict.fromkeys(real_path(project, name) for name in NAMES if (project / name).is_file())
    return [file for file in found if file.is_relative_to(project.resolve()) and file.suffix == ".md"]


def guidance(files: list[Path], context_tokens: int) -> list[str]:
    """Parts of a system prompt. Each takes a twelfth of a small context at most."""
    texts: dict[str, str] = {}
    for file in files:
        with suppress(InputError):  # one that is not text
            texts.setdefault(without_keys(read_text(file)).strip(), file.name)
    room = min(MAX_CHARACTERS, context_tokens // 3)
    return [prompt("guidance", file=name, text=shortened(text, room)) for text, name in texts.items() if text]
