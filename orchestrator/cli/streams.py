"""Prints a command's result or its error, whatever state the standard streams are in."""

import codecs
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from orchestrator.models.address import without_keys
from orchestrator.terminal.text import Prose, console, harmless
from runbox.errors import Cancelled, Stop
from toolbelt.tool import Result

_IN_ASCII = {"✓": "ok", "✗": "x", "⊘": "no", "·": "-", "•": "*", "›": ">", "…": "...", "±": "+-", "−": "-"}
_IN_ASCII |= {"│": "|", "▏": "_"}


def prepare() -> None:
    """Makes printing work in any locale, and opens the null device in place of any closed stream."""
    codecs.register_error("ascii-marks", _in_ascii)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))
        with suppress(AttributeError, OSError):  # a stream that the calling program has replaced or read
            getattr(sys, name).reconfigure(errors="replace" if name == "stdin" else "ascii-marks")


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        print(_strict_json(result.data))
    elif result.view:
        console().print("", Prose(result.view))
    elif result.text:
        print(harmless(result.text.rstrip()))
    sys.stdout.flush()


def print_error(stop: Stop, as_json: bool) -> None:
    message = harmless(str(stop))
    with suppress(OSError):
        print(message if isinstance(stop, Cancelled) else f"error: {message}", file=sys.stderr)
        if as_json:
            print(_strict_json({"error": message}))


def close() -> None:
    """Drop what cannot be written. Python would try again as it exits, and change our exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """A plain `?` would make a passed check look like a failed one."""
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_IN_ASCII.get(each, "?") for each in error.object[error.start : error.end]), error.end


def _strict_json(data: Mapping[str, Any]) -> str:
    """JSON has no NaN or Infinity, so they become null."""
    finite = json.loads(json.dumps(dict(data), default=str), parse_constant=lambda _: None)
    return without_keys(json.dumps(finite, indent=2))
