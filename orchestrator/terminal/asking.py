"""Puts a job's questions to the person at the terminal."""

import asyncio
import os
import sys
import termios
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from rich.panel import Panel
from rich.text import Text

from orchestrator.terminal.display import Display
from orchestrator.terminal.text import harmless, one_line, plain
from orchestrator.user import PermissionAnswer, PermissionRequest
from runbox.errors import Cancelled
from toolbelt.screen import Screen

if TYPE_CHECKING:
    from prompt_toolkit.application import Application

T = TypeVar("T")

_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


class TerminalUser:
    def __init__(self, display: Display, cancel: Callable[[], threading.Event]) -> None:
        """`cancel` gives the flag of the job that is running."""
        self._display = display
        self._cancel = cancel

    def permit(self, request: PermissionRequest) -> PermissionAnswer:
        title = one_line(f"{request.agent} wants to use {request.tool}", "bold")
        with self._asking():
            self._display.console.print(
                Panel(_detail(request), title=title, title_align="left", border_style="yellow")
            )
            meanings = {"yes": "once", "always": f"always in this chat, for {request.always}"}
            if request.prefixes:
                meanings["prefix"] = f"always for {', '.join(f'{each[:40]} …' for each in request.prefixes)}"
            meanings["no"] = "no"
            keys = "   ".join(f"{word[0]}: {meaning}" for word, meaning in meanings.items())
            self._display.console.print(plain(keys, "dim"))
            choice = self._choose(f"Allow? [{'/'.join(word[0] for word in meanings)}] ", list(meanings))
            if choice == "prefix":
                edited = [self._read("Allow what starts with: ", harmless(each)) for each in request.prefixes]
                return PermissionAnswer("once", prefixes=tuple(edited))
            if choice == "no":
                return PermissionAnswer("no", self._read("Why not? (Enter to skip) "))
            return PermissionAnswer("always" if choice == "always" else "once")

    def ask(self, question: str, choices: Sequence[str] = ()) -> str | None:
        numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
        with self._asking():
            self._display.console.print(plain(question, "bold"))
            for number, choice in numbered.items():
                self._display.console.print(plain(f"  {number}. {choice}"))
            answer = self._read("Your answer: ")
        return numbered.get(answer, answer) or None

    def confirm(self, question: str) -> bool:
        with self._asking():
            self._display.console.print(plain(question))
            return self._choose("[y/n] ", ("yes", "no")) == "yes"

    @property
    def has_screen(self) -> bool:
        return os.environ.get("TERM") != "dumb"

    def show(self, screen: Screen) -> None:
        from orchestrator.terminal.screen import application

        with self._asking():
            app = application(screen)
            self._until_cancelled(app, app.run)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        if self._cancel().is_set():  # while this question waited for another
            raise Cancelled
        with self._display.paused():
            _forget_typed_ahead()
            yield

    def _choose(self, prompt: str, choices: Sequence[str]) -> str:
        while True:
            answer = self._read(prompt).lower()
            for choice in choices:
                if answer and choice.startswith(answer):
                    return choice

    def _read(self, prompt: str, default: str = "") -> str:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.key_binding import KeyBindings
        from prompt_toolkit.output import create_output

        keys = KeyBindings()
        keys.add("escape")(lambda event: event.app.exit(exception=KeyboardInterrupt))
        # On standard error, since `--json` owns standard output.
        session = PromptSession[str](output=create_output(sys.stderr), key_bindings=keys)
        session.app.ttimeoutlen = session.app.timeoutlen = 0.05  # so that Escape answers at once
        return self._until_cancelled(session.app, partial(session.prompt, prompt, default=default)).strip()

    def _until_cancelled(self, app: "Application[T]", run: Callable[..., T]) -> T:
        cancel = self._cancel()

        async def end_with_the_job() -> None:
            while not cancel.is_set():
                await asyncio.sleep(0.1)
            if not app.is_done:
                app.exit(exception=EOFError)

        def watch() -> None:
            app.create_background_task(end_with_the_job())

        try:
            return run(pre_run=watch)
        except (KeyboardInterrupt, EOFError):
            cancel.set()
            raise Cancelled from None


def _forget_typed_ahead() -> None:
    """A second `y` must not agree to something that was not yet on the screen."""
    from prompt_toolkit.input import create_input
    from prompt_toolkit.input.typeahead import clear_typeahead

    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(create_input())


def _detail(request: PermissionRequest) -> Text:
    lines = harmless(request.detail or request.subject or "(no change)").split("\n")
    is_diff = lines[0].startswith("--- ")
    return Text("\n").join(Text(line, _DIFF_STYLES.get(line[:1], "") if is_diff else "") for line in lines)
