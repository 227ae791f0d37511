"""Turns words, as typed after an agent's name, into the values of its declared inputs."""

import argparse
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn

from orchestrator.agentfiles import Agent, Input
from runbox.errors import InputError
from runbox.paths import real_path

MAX_INTEGERS = 1000


class Parser(argparse.ArgumentParser):
    """Raises where argparse would exit, so that the chat, a model and `--json` get the message too."""

    def __init__(self, prog: str, **settings: Any) -> None:
        super().__init__(prog, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\n{self.format_usage().strip()}")


def integers(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    try:
        values = list(dict.fromkeys(map(int, words)))
    except ValueError:
        values = []
    if not 0 < len(values) <= MAX_INTEGERS:
        raise argparse.ArgumentTypeError(
            f"{text[:60]!r} is not 1 to {MAX_INTEGERS} whole numbers, like 0,1,2"
        )
    return values


_READERS: dict[str, Callable[[str], Any]] = {"integer": int, "integers": integers, "number": float}
_PLACEHOLDERS = {"path": "PATH", "paths": "PATH", "integer": "N", "integers": "N,N", "number": "NUMBER"}


def add_inputs(parser: Parser, inputs: Sequence[Input]) -> None:
    for each in inputs:
        settings: dict[str, Any] = {"help": _help(each).replace("%", "%%"), "default": each.default}
        if each.type == "boolean":
            action = "store_false" if each.default else "store_true"
            parser.add_argument(flag_of(each), dest=each.name, action=action, **settings)
            continue
        settings |= {"type": _READERS.get(each.type, str), "choices": each.choices or None}
        if each.type == "strings" or (each.type == "paths" and not each.positional):
            settings["action"] = "append"
        if each.bare is not None:
            settings |= {"nargs": "?", "const": each.bare}
        if each.positional:
            shown = f"{each.name} ..." if each.type == "paths" else each.name
            parser.add_argument(each.name, nargs=None if each.required else "?", metavar=shown, **settings)
        else:
            placeholder = None if each.choices else _PLACEHOLDERS.get(each.type)
            parser.add_argument(flag_of(each), required=each.required, metavar=placeholder, **settings)


def parser_for(agent: Agent) -> Parser:
    parser = Parser(f"orchestrate --agent {agent.name}".replace("%", "%%"), add_help=False)
    add_inputs(parser, agent.inputs)
    parser.add_argument(
        "task words",
        nargs="*",
        metavar="TASK",
        default=[],
        help="instructions for the language model, if you use one",
    )
    return parser


def from_words(agent: Agent, words: Sequence[str]) -> tuple[dict[str, Any], str]:
    """The inputs, and the words left over, which are the task."""
    parser = parser_for(agent)
    # Python 3.11's intermixed parser reads flags after `--` too.
    parse = parser.parse_args if "--" in words else parser.parse_intermixed_args
    values = vars(parse(words))
    rest = values.pop("task words")
    for each in agent.inputs:
        if each.type == "paths" and each.positional and isinstance(first := values[each.name], str):
            is_task = not each.required and " " in first and not _is_path(first)
            paths = [] if is_task else [first, *_leading_paths(rest)]
            values[each.name], rest = paths or each.default, [first, *rest][len(paths) :]
    return values, " ".join(rest)


def _exists(word: str) -> bool:
    return os.path.lexists(word.partition("::")[0])


def _is_path(word: str) -> bool:
    """A slash or a suffix is enough, so that a mistyped path is an error and never the task."""
    name = word.partition("::")[0]
    return _exists(word) if " " in name else "/" in name or Path(name).suffix[1:].isalpha()


def _leading_paths(words: Sequence[str]) -> list[str]:
    """A folder's bare name, such as `data`, is a path unless it begins a task that is not in quotes."""
    paths = list(takewhile(lambda word: _is_path(word) or _exists(word), words))
    is_task_unquoted = len(paths) < len(words) and " " not in words[len(paths)]
    return (
        list(takewhile(lambda word: _is_path(word) and _exists(word), paths)) if is_task_unquoted else paths
    )


def resolve(agent: Agent, given: Mapping[str, Any] | str, task: str = "") -> tuple[dict[str, Any], str]:
    """All of the agent's inputs, from a line of text or from values by name."""
    if not isinstance(given, str):
        return _with_defaults(agent, given), task
    if not agent.inputs:
        return {}, f"{task} {given}".strip()
    try:
        words = shlex.split(given)
    except ValueError:  # an apostrophe in the prose
        words = given.split()
    values, rest = from_words(agent, words)
    return values, f"{task} {rest}".strip()


def _with_defaults(agent: Agent, given: Mapping[str, Any]) -> dict[str, Any]:
    values = {each.name: each.default for each in agent.inputs}
    if unknown := given.keys() - values.keys():
        raise InputError(
            f"{agent.name} has no input {min(unknown)!r}. It takes: {', '.join(values) or 'none'}."
        )
    values |= {name: _paths_as_text(value) for name, value in given.items()}
    for each in agent.inputs:
        if each.required and values[each.name] is None:
            raise InputError(f"{agent.name} needs the input {each.name!r}: {each.help or each.type}")
    return values


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_paths_as_text, value))
    return str(value) if isinstance(value, Path) else value


def typed_paths(agent: Agent, values: Mapping[str, Any], project: Path) -> tuple[Path, ...]:
    """The real paths that the user typed as inputs. A default from the agent's file does not count."""
    inputs = [each for each in agent.inputs if each.type in ("path", "paths")]
    typed = [values[each.name] for each in inputs if values.get(each.name) not in (None, "", each.default)]
    texts = [text for value in typed for text in (value if isinstance(value, list) else [value])]
    return tuple(real_path(project, str(text).partition("::")[0]) for text in texts)


def listing(agent: Agent) -> str:
    """The agent as another agent's model sees it."""
    line = f"- {agent.name}: {agent.description}"
    arguments = "".join(f"\n    {_usage(each)}: {_help(each)}" for each in agent.inputs)
    return f"{line}\n  Arguments:{arguments}" if arguments else line


def flag_of(each: Input) -> str:
    return ("--no-" if each.type == "boolean" and each.default else "--") + each.name.replace("_", "-")


def _help(each: Input) -> str:
    """An input's help. An input that is on by default has a `--no-` flag, whose help says "skip"."""
    return (
        f"skip {each.help}"
        if each.help and flag_of(each) == f"--no-{each.name.replace('_', '-')}"
        else each.help
    )


def _usage(each: Input) -> str:
    if each.positional:
        return each.name.upper() + "..." * (each.type == "paths")
    if each.bare is not None:
        return f"[{flag_of(each)} [{each.type.upper()}]]"
    if each.choices:
        return f"[{flag_of(each)} {'|'.join(map(str, each.choices))}]"
    if each.type == "strings":
        return f"[{flag_of(each)} STRING]..."
    return f"[{flag_of(each)}]" if each.type == "boolean" else f"[{flag_of(each)} {each.type.upper()}]"
