"""A tool is one typed function with a docstring. Models, playbooks and MCP all call that one definition."""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from runbox.errors import Cancelled, InputError
from runbox.job import Job
from runbox.paths import real_path
from toolbelt.screen import Screen

if TYPE_CHECKING:
    from pydantic import BaseModel

Effect = Literal["read", "edit", "bash"]
ModelSize = Literal["small", "large"]
Action = Literal["allow", "ask", "deny"]

IMAGE_TYPES = (".gif", ".jpeg", ".jpg", ".png")


@dataclass(frozen=True)
class Result:
    """What a call gives back. A failed test is a result; raise `InputError` for a call that was wrong."""

    text: str
    """For the model, short, with what matters first."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """What `--json` prints when this is the job's last result."""
    view: str | None = None
    """Markdown for the terminal when this is the job's last result; `text` is shown if there is none."""
    exit_code: int = 0
    images: tuple[Path, ...] = ()
    final: bool = False
    """Ends a playbook here, as a dry run does."""


class StoppedPartWay(Cancelled):
    """An interrupted call that has something to show for its time."""

    def __init__(self, output: str) -> None:
        super().__init__()
        self.output = output


class Session(Protocol):
    """What a tool may ask of whoever called it."""

    def ask(self, question: str, choices: Sequence[str] = ()) -> str | None:
        """The user's answer, or None if nobody is there."""

    def confirm(self, question: str) -> bool:
        """True if the user agrees, or gave `--yes`."""

    @property
    def has_screen(self) -> bool:
        """False if there is no terminal, or `--yes` asked for no questions."""

    def show(self, screen: Screen) -> None:
        """Shows a full-screen question until a key closes it."""

    @property
    def inputs(self) -> Mapping[str, Any]:
        """The values of the calling agent's inputs."""

    @property
    def task(self) -> str:
        """The task that the calling agent was given."""

    def tell(self, text: str) -> None:
        """Says something to the user now, while the call goes on."""

    @property
    def model_size(self) -> ModelSize | None:
        """The size of the job's model, also during a playbook's steps. None if there is no model."""

    def rule_for(self, permission: str, argument: str) -> Action:
        """What the calling agent's rules say to such a call."""

    @property
    def may_edit(self) -> bool:
        """False if those rules let no file at all be edited."""

    def delegate(self, agent: str, task: str, inputs: Mapping[str, Any] | str) -> Result:
        """Run another agent to its end, with its inputs by name or as on a command line."""


class Unattended:
    """A session with no user, no rules and no other agents."""

    may_edit = True
    has_screen = False
    model_size = None
    task = ""

    def ask(self, question: str, choices: Sequence[str] = ()) -> str | None:
        return None

    def confirm(self, question: str) -> bool:
        return False

    @property
    def inputs(self) -> Mapping[str, Any]:
        return {}

    def show(self, screen: Screen) -> None:
        pass

    def tell(self, text: str) -> None:
        pass

    def rule_for(self, permission: str, argument: str) -> Action:
        return "allow"

    def delegate(self, agent: str, task: str, inputs: Mapping[str, Any] | str) -> Result:
        raise InputError(f"{agent} cannot be started from here. Run `orchestrate --agent {agent}`.")


@dataclass(frozen=True)
class Context:
    """The first argument of every tool."""

    project: Path
    job: Job = field(default_factory=Job)
    session: Session = field(default_factory=Unattended)
    model: str | None = None
    """The model that made this call; None for a playbook or the command line."""
    roots: tuple[Path, ...] | None = None
    """Where paths may lead besides the project. None, for what the user typed, is anywhere."""

    def path(self, name: str | Path) -> Path:
        """A path argument with `..` and links resolved, refused if it is out of this call's reach."""
        resolved = real_path(self.project, name)
        if self.roots is None or any(resolved.is_relative_to(root) for root in (self.project, *self.roots)):
            return resolved
        fix = "Use a path inside it." if self.model else f"To work there, give {resolved} itself."
        raise InputError(f"{name} is outside the project ({self.project}). {fix}")


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Result]
    effect: Effect
    permission: str
    subject: str | None
    preview: Callable[..., str] | None
    takes_answer: str | None
    offered_to: ModelSize | None = None
    catches_up: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @cached_property
    def arguments(self) -> "type[BaseModel]":
        """The parameters after the context. In `Annotated[int, "text"]`, the text describes one."""
        import pydantic

        hints = typing.get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in list(inspect.signature(self.function).parameters.items())[1:]:
            notes = [note for note in getattr(hints[name], "__metadata__", ()) if isinstance(note, str)]
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[name] = (hints[name], pydantic.Field(default, description=notes[0] if notes else None))
        return pydantic.create_model(self.name, __config__=pydantic.ConfigDict(extra="forbid"), **fields)

    def schema(self, without: Sequence[str] = ()) -> dict[str, Any]:
        """The arguments as JSON Schema, less those that the caller has already fixed."""
        schema = self.arguments.model_json_schema()
        del schema["title"]
        schema["properties"] = {
            name: {key: value for key, value in spec.items() if key != "title"}
            for name, spec in schema["properties"].items()
            if name not in without
        }
        schema["required"] = [name for name in schema.get("required", ()) if name not in without]
        return schema

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        import pydantic

        try:
            return dict(self.arguments.model_validate(arguments))
        except pydantic.ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            takes = ", ".join(self.arguments.model_fields) or "no arguments"
            raise InputError(f"Bad arguments for {self.name}: {faults}. It takes {takes}.") from None

    def __call__(self, context: Context, /, **arguments: Any) -> Result:
        return self.function(context, **self.validate(arguments))


def tool(
    effect: Effect,
    *,
    permission: str | None = None,
    subject: str | None = None,
    preview: Callable[..., str] | None = None,
    takes_answer: str | None = None,
    offered_to: ModelSize | None = None,
    catches_up: bool = False,
) -> Callable[[Callable[..., Result]], Tool]:
    """Make a tool of a function that takes a `Context` and typed arguments, and returns a `Result`.

    `effect` is the most that it does: it reads, edits files, or runs code (`bash`).
    `permission` is the name that rules know it by, its own by default.
    `subject` names the argument that those rules' patterns are matched against.
    `preview` takes the same arguments and gives the text to show when the user is asked.
    `takes_answer` names the argument that gets a small model's last words, if it forgot to call the tool.
    `offered_to` has our own agents list the tool only for models of that size. Others can call it by name.
    `catches_up` is for a playbook's last step that itself redoes whatever has changed since the others.
    """
    if effect not in typing.get_args(Effect):
        raise TypeError('Write @tool("read"), @tool("edit") or @tool("bash").')

    def make(function: Callable[..., Result]) -> Tool:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        if untyped := [each.name for each in parameters if each.annotation is each.empty]:
            raise TypeError(f"Give `{untyped[0]}` of {function.__name__} a type.")
        if subject not in (None, *(each.name for each in parameters)):
            raise TypeError(f"{function.__name__} has no parameter `{subject}` to be its subject.")
        return Tool(
            function,
            effect,
            permission or function.__name__,
            subject,
            preview,
            takes_answer,
            offered_to,
            catches_up,
        )

    return make
