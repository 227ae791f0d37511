"""Writes an agent in a host's file format, with a checksum that shows whether someone has edited it since."""

import hashlib
import re
import sys
from dataclasses import dataclass
from typing import Any

import yaml

from orchestrator.agentfiles import Agent
from orchestrator.agentfiles.load import EXPORT_MARK
from runbox.errors import InputError
from toolbelt.prompts import prompt

VERSION = 1

_SEAL = re.compile(rf"---\n{re.escape(EXPORT_MARK)} \(format (\d{{1,9}}), (\w+)\)[^\n]*\n(.*)", re.DOTALL)


@dataclass(frozen=True)
class Export:
    text: str
    notes: tuple[str, ...]
    """Where the host cannot express a rule, and what was done instead."""


def render(agent: Agent, fields: dict[str, Any], tool_prefix: str) -> str:
    head = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    rest = f"{head}---\n\n{agent.prompt}\n\n{prompt('in-host', prefix=tool_prefix)}\n"
    return f"---\n{EXPORT_MARK} (format {VERSION}, {_digest(rest)}). Once edited, it is left alone.\n{rest}"


def is_untouched(text: str, file: str) -> bool:
    """True if this is an export of ours, of any release, that nobody has edited."""
    found = _SEAL.fullmatch(text)
    if found and int(found[1]) > VERSION:
        raise InputError(f"{file} was written by a newer orchestrate. Upgrade this one.")
    return found is not None and found[2] == _digest(found[3])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
