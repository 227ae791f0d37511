"""The chat's loop: reads a message, and hands it to a /command, an @agent or the lead agent."""

import sys
from collections.abc import Callable, Mapping

from rich.console import NewLine
from rich.table import Table

from orchestrator import inputs
from orchestrator.agentfiles import Agent, discover
from orchestrator.app import App
from orchestrator.chat.attachments import attachment, mentioned
from orchestrator.chat.line import line_reader
from orchestrator.chat.saved_model import SavedModel, save_model, saved_model
from orchestrator.events import MessageAdded
from orchestrator.guidance import guidance_files
from orchestrator.messages import Message, Reply, UserMessage
from orchestrator.models.address import HOW_TO_CONNECT
from orchestrator.models.model import Model
from orchestrator.outputs import shortened
from orchestrator.terminal.keyboard import Keyboard
from orchestrator.terminal.text import Prose, one_line, plain
from orchestrator.transcript import LEAD, Transcript, chat_history
from orchestrator.trust import is_trusted
from orchestrator.unexpected import as_stop
from runbox.errors import Cancelled, InputError
from runbox.files import sha256
from toolbelt.ask_and_delegate import text_for_caller
from toolbelt.prompts import prompt

_KEYS = {
    "@AGENT ...": "Run an agent yourself, as in @test-runner . or @test-architect model.py",
    "@FILE": "Attach a file, anywhere in a message",
    "Tab": "Complete a command, an agent or a path",
    "Alt-Enter": "Start a new line; a paste keeps its lines",
    "Esc, Ctrl-C": "Stop the turn and its processes",
    "Enter, in a turn": "Queue what you have typed, to be sent when the turn ends",
}
_WITH_NO_MODEL = {
    "@test-runner .": "Replicate this repository",
    "@test-architect PATH": "Test a file or a folder, such as one that you have just changed",
}


def chat(app: App, resume: str | None, latest: bool) -> None:
    resumed = Transcript.of_chat(app.project, resume) if resume or latest else None
    app.transcript = transcript = resumed or Transcript.new(app.project, "chats")
    _choose_model(app, saved_model(transcript.file))
    app.greet()
    keyboard = Keyboard(app.interrupt)
    app.display.keyboard = keyboard if sys.stdin.isatty() else None
    session = Chat(app, keyboard)
    if app.model and (files := guidance_files(app.project)):
        app.console.print(plain(f"Following {' and '.join(file.name for file in files)}.", "dim"))
    if resumed:
        session.pick_up(resumed)
    app.console.print(plain("Ask anything, or run an agent with @. /help lists the rest.\n", "dim"))
    read = line_reader(transcript.file.with_name("typed.txt"), session.first_words)
    while True:
        try:
            session.handle(read(keyboard).strip())
        except KeyboardInterrupt:
            continue
        except EOFError:
            break
    _say_how_to_come_back(app)


def _choose_model(app: App, saved: SavedModel | None) -> None:
    """A resumed chat keeps its model, whatever the settings say by now. Flags win."""
    if saved is None or app.flags.get("model"):
        return app.choose_model()
    context = app.settings.context if app.flags.get("context") else saved.context
    try:
        return app.use_model(saved.model, app.flags.get("base_url") or saved.base_url, context)
    except InputError as error:
        raise InputError(f"This chat was held with {saved.model}; --model chooses another. {error}") from None


def _say_how_to_come_back(app: App) -> None:
    if app.transcript and app.transcript.file.exists():
        app.console.print(plain(f"To come back: orchestrate --resume {app.transcript.file.stem}", "dim"))


class Chat:
    def __init__(self, app: App, keyboard: Keyboard) -> None:
        self._app = app
        self._keyboard = keyboard
        self._print = app.console.print
        self._history: list[Message] = []
        self._roster = discover(app.project)
        self._declined: set[str] = set()
        self._commands: dict[str, Callable[[list[str]], None]] = {
            "/agents": self._agents,
            "/model": self._model,
            "/usage": self._usage,
            "/clear": self._clear,
            "/compact": self._compact,
            "/help": self._help,
            "/exit": self._exit,
        }

    def first_words(self) -> dict[str, str]:
        commands = {name: command.__doc__ or "" for name, command in self._commands.items()}
        agents = [agent for agent in self._roster.agents if agent.name != LEAD]
        return commands | {"@" + "-".join(agent.name.split()): agent.description for agent in agents}

    def pick_up(self, transcript: Transcript) -> None:
        self._history = chat_history(transcript.events())
        for event in transcript.events():
            self._app.count(event)
        self._print(plain(f"Resumed {transcript.file.stem}. It ended with:\n", "dim"))
        said = [
            message for message in self._history if isinstance(message, UserMessage | Reply) and message.text
        ]
        for message in said[-4:]:
            text = shortened(message.text, 1500)
            self._print(Prose(text) if isinstance(message, Reply) else plain(f"› {text}", "bold"))
        self._print()

    def handle(self, line: str) -> None:
        if not line:
            return
        first, *rest = line.split(maxsplit=1)
        try:
            self._roster = discover(self._app.project)
            if first.startswith("/") and first.count("/") == 1:  # with more, it is a path
                self._commands.get(first, self._unknown)("".join(rest).split())
            elif self._is_for_an_agent(first, line):
                self._mention(first[1:], "".join(rest))
            elif self._app.model is None:
                self._print(
                    plain("No model is connected, so only @agent works:"), _two_columns(_WITH_NO_MODEL)
                )
                self._print(plain(f"{HOW_TO_CONNECT} /model PROVIDER/NAME connects one here.", "dim"))
            else:
                self._keep_model()
                self._app.run(self._lead(), self._with_attachments(line, self._app.model), {}, self._history)
                return
        except EOFError:
            raise
        except Exception as error:  # the turn ends, and the chat goes on
            self._keyboard.unqueue()
            self._print(plain(str(as_stop(error)), "yellow" if isinstance(error, Cancelled) else "red"))
        self._print()

    def _keep_model(self) -> None:
        if self._app.transcript:
            save_model(self._app.transcript.file, self._app.model)

    def _is_for_an_agent(self, first: str, line: str) -> bool:
        if not first.startswith("@") or "\n" in line[: len(first) + 1]:  # a pasted decorator is text
            return False
        is_file = first.startswith('@"') or bool(mentioned(first, self._app.project))
        return first in self.first_words() or not is_file or self._is_agent_file(first[1:])

    def _is_agent_file(self, name: str) -> bool:
        """Other Markdown, such as a README, has no front matter with a description."""
        try:
            return bool(self._roster.find(name).description)
        except InputError:
            return False

    def _with_attachments(self, line: str, model: Model) -> str:
        names = mentioned(line, self._app.project)
        attached = [attachment(name, self._app.project, model.context) for name in names]
        if names:
            self._print(plain(f"Attached {', '.join(names)}.", "dim"))
        return "\n\n".join([line, *attached])

    def _lead(self) -> Agent:
        """The chat's own agent. A project's file of that name replaces ours only if the user agrees."""
        lead = self._roster.find(LEAD)
        if lead.file.is_relative_to(self._app.project) and lead.replaces_built_in:
            content = sha256(lead.file)
            if content not in self._declined:
                question = f"{lead.file} replaces the chat's agent, with its own prompt and rules. Use it?"
                if is_trusted(lead.file, {"sha256": content}, self._app.user, question):
                    return lead
                self._declined.add(content)
                self._print(plain(f"Not using {lead.file}.", "yellow"))
            return self._roster.find(f"builtin:{LEAD}")
        return lead

    def _mention(self, name: str, words: str) -> None:
        agent = self._roster.find(name)
        if agent.name == LEAD:
            raise InputError(f"You are talking to {LEAD} already. Leave out the @.")
        values, task = inputs.resolve(agent, words)
        if not (task or agent.inputs or agent.playbook):
            raise InputError(f"Say what {agent.name} should do: @{name} TASK")
        if self._app.model:
            self._keep_model()
        result = self._app.run(agent, task, values)
        if agent.playbook:
            self._print(NewLine(), Prose(result.view) if result.view else plain(result.text))
        # The lead is told, so that the user can go on to ask it about the result.
        note = UserMessage(
            prompt(
                "agent-was-run",
                line=f"@{name} {words}",
                result=shortened(text_for_caller(agent.name, result), 8000),
            )
        )
        self._history.append(note)
        self._app.emit(MessageAdded((f"{LEAD}#0",), note))

    def _agents(self, _: list[str]) -> None:
        """List the agents"""
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        for agent in self._roster.agents:
            table.add_row(one_line(agent.name, f"bold {agent.color or ''}"), plain(agent.description[:300]))
        self._print(table)
        if faults := len(self._roster.errors) + sum(bool(agent.warnings) for agent in self._roster.agents):
            self._print(plain(f"{faults} file(s) have faults; `orchestrate agents` shows them.", "yellow"))

    def _model(self, words: list[str]) -> None:
        """Show the model, or change it: /model PROVIDER/NAME [URL], /model none"""
        if words:
            current = self._app.model.address if self._app.model else None
            is_same_provider = current and words[0].startswith(f"{current.provider}/")
            url = words[1] if len(words) > 1 else current.base_url if current and is_same_provider else None
            # A context that was given belongs to the server that it was given for.
            is_same_server = current is None or (is_same_provider and url == current.base_url)
            self._app.use_model(words[0], url, self._app.settings.context if is_same_server else None)
            self._keep_model()
        self._app.greet()

    def _usage(self, _: list[str]) -> None:
        """Show the tokens that this chat has used"""
        for agent, usage in {**self._app.usage, "total": self._app.total_usage}.items():
            self._print(plain(f"{agent}: {usage}"))

    def _clear(self, _: list[str]) -> None:
        """Start a new chat; this one stays saved"""
        self._app.console.clear()
        _say_how_to_come_back(self._app)
        self._app.start_afresh()
        self._history = []
        self._print(plain("This is a new chat.", "dim"))

    def _compact(self, words: list[str]) -> None:
        """Replace the conversation by a summary: /compact [WHAT TO KEEP]"""
        if not (self._app.model and self._history):
            raise InputError("There is no conversation with a model to sum up.")
        before = sum(len(message.text) for message in self._history)
        self._app.compact(self._app.model, self._history, " ".join(words))
        self._print(plain(f"Summed up {before:,} characters in {len(self._history[0].text):,}.", "dim"))

    def _help(self, _: list[str]) -> None:
        """Show this"""
        commands = {name: command.__doc__ or "" for name, command in self._commands.items()}
        self._print(_two_columns(commands | _KEYS))

    def _exit(self, _: list[str]) -> None:
        """Leave, as Ctrl-D does; `orchestrate --continue` comes back"""
        raise EOFError

    def _unknown(self, _: list[str]) -> None:
        raise InputError(f"There is no such command. These are: {', '.join(self._commands)}.")


def _two_columns(rows: Mapping[str, str]) -> Table:
    table = Table.grid(padding=(0, 2))
    for name, meaning in rows.items():
        table.add_row(plain(name, "bold"), plain(meaning))
    return table
