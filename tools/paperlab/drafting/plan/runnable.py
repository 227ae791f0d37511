"""Turns the commands that a page gives into lines that run from the repository's root."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from paperlab.claims.commands import words_of
from paperlab.claims.flags import SCRIPT, settings_of
from paperlab.claims.seeds import place_seed
from paperlab.drafting.plan.commands import find_commands
from paperlab.sources.document import Document
from paperlab.sources.plan import PlannedCommand
from paperlab.sources.shell import commands_in
from paperlab.sources.texts import Texts
from paperlab.workspace import PLAN

MAX_UNASKED = 12  # commands of a README that start without anyone's choice
MAX_OF_A_SWEEP = 48

_SCRIPTS = (".py", ".sh", ".ipynb")
_ENTRY_POINTS = ("train.py", "main.py", "run.py")
_TO_FILL_IN = re.compile(r"(?<!\S)\[[^\]\d]*\]|<[^<>\s]+>|\$\{?[A-Za-z]|/path/to|\.\.\.")


def default_commands(document: Document, file: str, texts: Texts) -> tuple[list[PlannedCommand], list[str]]:
    """What runs if nobody chooses, with notes on what was assumed or left out."""
    commands = commands_of_page(document, file, texts)
    if not any(command.role in ("run", "optional") for command in commands) and (line := _assumed(texts)):
        assumed = [PlannedCommand(one, "run", 0) for one in written_out(line, texts)]
        why = f"{file} gives no command" if file else "There is no plan or README"
        return [*commands, *assumed], [f"{why}, so `{line}` was assumed."]
    runs = [command for command in commands if command.role == "run"]
    scripts = {settings_of(command.text).get(SCRIPT) for command in runs}
    is_sweep = len(runs) <= MAX_OF_A_SWEEP and len({_kind(command.text) for command in runs}) <= 2
    if file != PLAN and not is_sweep and (len(runs) > MAX_UNASKED or len(scripts) > MAX_UNASKED // 2):
        note = f"{file} gives {len(runs)} commands, too many to start unasked. Choose with --run."
        return [], [note]
    return commands, []


def _kind(command: str) -> tuple[str | None, ...]:
    """The commands of a sweep differ in their values alone."""
    settings = settings_of(command)
    return settings.get(SCRIPT), *sorted(settings)


def commands_of_page(document: Document, file: str, texts: Texts) -> list[PlannedCommand]:
    def is_folder(name: str) -> bool:
        is_plain = name.removeprefix("./")[:1].isalnum() and ".." not in name and len(name) < 200
        return is_plain and (texts.root / name).is_dir()

    commands = find_commands(document, is_folder)
    least = (
        2 if file == PLAN else 1
    )  # a README's launcher hides the seed and the flags that a user will change
    if file != PLAN:
        commands = list(_runnable(commands, posixpath.dirname(file), texts))
    return [
        replace(command, text=line)
        for command in commands
        for line in (
            written_out(command.text, texts, least) if command.role in ("run", "optional") else [command.text]
        )
    ]


def written_out(command: str, texts: Texts, least: int = 2) -> list[str]:
    """A shell script that trains several times gives one command for each."""
    return list(dict.fromkeys(map(place_seed, commands_in(command, texts.read, least))))


def _runnable(commands: Sequence[PlannedCommand], folder: str, texts: Texts) -> Iterator[PlannedCommand]:
    """A README's lines are examples: some are to be filled in, and some are meant for another folder."""
    sourced = ""  # a script of the repository's own that sets variables holds for the lines after it
    for command in commands:
        words = words_of(command.text)
        if len(words) == 2 and words[0] in ("source", ".") and posixpath.normpath(words[1]) in texts.names:
            sourced = f"{command.text} && "
        script = next((posixpath.normpath(word) for word in words if word.endswith(_SCRIPTS)), "")
        if command.role == "setup" or not (script or "-m" in words):
            is_download = command.role == "prepare"
            yield replace(command, role="optional" if is_download else "setup")
            continue
        text = command.text
        # After `git clone`, a README enters the repository, which may also be the name of a folder in it.
        while script and (entered := re.match(r"cd (\S+) && ", text)) and not _is_there(script, text, texts):
            text = text[entered.end() :]
        home = "" if text.startswith("cd ") else _home_of(script, folder, texts)
        text = f"cd {shlex.quote(home)} && {text}" if home else text
        yield replace(
            command, text=sourced + text, role="optional" if _TO_FILL_IN.search(text) else command.role
        )


def _is_there(script: str, command: str, texts: Texts) -> bool:
    return posixpath.normpath(posixpath.join(*re.findall(r"cd (\S+) && ", command), script)) in texts.names


def _home_of(script: str, folder: str, texts: Texts) -> str:
    """The folder from which a script's path holds: the page's own, the root, or else the only one."""
    homes = [name.removesuffix(f"/{script}") for name in texts.names if name.endswith(f"/{script}")]
    if folder in homes:
        return folder
    return homes[0] if len(homes) == 1 and script not in texts.names else ""


def _assumed(texts: Texts) -> str:
    for folder in ("src/", ""):
        scripts = [folder + name for name in _ENTRY_POINTS if texts.path(folder + name)]
        if len(scripts) == 1:
            source = texts.read(scripts[0]) or ""
            is_module = folder and re.search(r"(?m)^\s*(?:from|import) (?:src\b|\.)", source)
            start = f"-m {scripts[0].removesuffix('.py').replace('/', '.')}" if is_module else scripts[0]
            return f"python {start}" + " --seed {seed}" * bool(re.search(r"[\"']--seed[\"']", source))
    for suffix, program in ((".ipynb", ""), (".sh", "bash ")):
        alone = [name for name in texts.names if name.endswith(suffix)]
        if (
            len(alone) == 1
            and " " not in alone[0]
            and (not program or len(written_out(program + alone[0], texts)) > 1)
        ):
            return program + alone[0]
    return ""
