"""The questions that a job can put to a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from toolbelt.screen import Screen


@dataclass(frozen=True)
class PermissionRequest:
    agent: str
    tool: str
    subject: str
    detail: str
    """The diff, the command, or the arguments."""
    always: str
    """What answering "always" would cover."""
    prefixes: tuple[str, ...] = ()
    """For a shell line: how each of its commands starts. The user may allow all that start so."""


@dataclass(frozen=True)
class PermissionAnswer:
    choice: Literal["once", "always", "no"]
    reason: str = ""
    prefixes: tuple[str, ...] = ()
    """The request's, in order, as the user has edited them. An empty one grants nothing."""


class User(Protocol):
    def permit(self, request: PermissionRequest) -> PermissionAnswer: ...

    def ask(self, question: str, choices: Sequence[str] = ()) -> str | None: ...

    def confirm(self, question: str) -> bool: ...

    @property
    def has_screen(self) -> bool: ...

    def show(self, screen: Screen) -> None: ...


class Nobody:
    """The user when there is no terminal: every request is denied, and no question is answered."""

    has_screen = False

    def permit(self, request: PermissionRequest) -> PermissionAnswer:
        return PermissionAnswer("no", "there is no terminal to ask at; --yes would allow it")

    def ask(self, question: str, choices: Sequence[str] = ()) -> str | None:
        return None

    def confirm(self, question: str) -> bool:
        return False

    def show(self, screen: Screen) -> None:
        pass
