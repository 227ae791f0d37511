"""The command line's entry point: parses the arguments, runs an agent, a command or the chat, and prints."""

import atexit
import gc
import os
import signal
import sys
from argparse import Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from orchestrator import inputs
from orchestrator.agentfiles import Agent, discover
from orchestrator.cli import streams
from orchestrator.cli.agents import AGENTS, CAN
from orchestrator.cli.command import Command, from_tool
from orchestrator.cli.doctor import DOCTOR
from orchestrator.cli.flags import common_parser, open_app
from orchestrator.cli.hosts import INSTALL, MCP, UNINSTALL
from orchestrator.unexpected import as_stop
from runbox.errors import Cancelled, InputError
from toolbelt import registry
from toolbelt.tool import Result

_OWN_COMMANDS = {"agents": AGENTS, "can": CAN, "doctor": DOCTOR}
_OWN_COMMANDS |= {"install": INSTALL, "uninstall": UNINSTALL, "mcp": MCP}
_USAGE = """orchestrate [FLAGS]                        open the chat
       orchestrate --agent NAME INPUT... [FLAGS]  run one agent
       orchestrate COMMAND ... [FLAGS]            run one of the commands below"""


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    end_of_flags = words.index("--") if "--" in words else len(words)
    as_json = "--json" in words[:end_of_flags]
    _collect_garbage_less_often()
    streams.prepare()
    _stop_in_order_when_killed()
    try:
        flags, rest = common_parser(usage=_USAGE).parse_known_args(words[:end_of_flags])
        result = _dispatch(flags, rest + words[end_of_flags:])
        if result:
            streams.print_result(result, as_json)
        return result.exit_code if result else 0
    except BrokenPipeError:  # as in `orchestrate agents | head -1`
        return 128 + signal.SIGPIPE
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("ORCHESTRATE_DEBUG"):
            raise
        stop = Cancelled() if isinstance(error, KeyboardInterrupt) else as_stop(error)
        streams.print_error(stop, as_json)
        return stop.exit_code
    finally:
        streams.close()


def _dispatch(flags: Namespace, rest: list[str]) -> Result | None:
    if flags.version:
        return Result(f"orchestrate {version('orchestrate')}", {"version": version("orchestrate")})
    if (flags.resume or getattr(flags, "continue")) and (flags.agent or rest):
        raise InputError("--continue and --resume reopen a chat. Leave out the agent or the command.")
    if flags.agent is not None:
        return _run_agent(flags, rest)
    if rest:
        return _run_command(flags, rest[0], rest[1:])
    if flags.help:
        return Result(_help())
    if flags.json:
        raise InputError("The chat has no --json. Name an agent with --agent, or a command.")
    from orchestrator.chat import chat

    chat(open_app(flags), resume=flags.resume, latest=getattr(flags, "continue"))
    return None


def _run_agent(flags: Namespace, words: list[str]) -> Result:
    agent = discover(Path.cwd()).find(flags.agent)
    _refuse_taken_flags(agent)
    if flags.help:
        parser = inputs.parser_for(agent)
        parser.description = agent.description
        parser.epilog = "`orchestrate --help` lists the flags that every agent takes."
        return Result(parser.format_help())
    values, task = inputs.from_words(agent, words)
    if not (task or agent.inputs or agent.playbook):
        raise InputError(f'{agent.name} needs a task: orchestrate --agent {flags.agent} "what to do"')
    return open_app(flags).run_once(agent, task, values)


def _refuse_taken_flags(agent: Agent) -> None:
    """The common flags are read first, so an input with the name of one would never get its value."""
    taken = {f"--{name.replace('_', '-')}" for name in vars(common_parser().parse_args([]))}
    for each in agent.inputs:
        if not each.positional and (flag := inputs.flag_of(each)) in taken:
            raise InputError(
                f"{agent.file}: {flag} is a flag of every agent. Rename the input `{each.name}`."
            )


def _run_command(flags: Namespace, name: str, words: list[str]) -> Result | None:
    command = _command(name)
    parser = inputs.Parser(f"orchestrate {name}", add_help=False, description=command.summary)
    command.configure(parser)
    return Result(parser.format_help()) if flags.help else command.run(parser.parse_args(words), flags)


def _command(name: str) -> Command:
    if name in _OWN_COMMANDS:
        return _OWN_COMMANDS[name]
    if tool := registry.command(name):
        return from_tool(tool)
    kind = "flag" if name.startswith("-") else "command"
    raise InputError(f"{name!r} is not a {kind}. Run an agent with --agent NAME; --help lists the rest.")


def _help() -> str:
    commands = {name: from_tool(tool) for name, tool in registry.all_commands().items()} | _OWN_COMMANDS
    lines = [f"  {name:<10} {command.summary}" for name, command in commands.items()]
    examples = ["orchestrate --agent test-architect model.py", "orchestrate --agent test-runner paper_x"]
    description = "\n".join(["examples:", *(f"  {each}" for each in examples), "", "commands:", *lines])
    return common_parser(
        usage=_USAGE, description=description, formatter_class=RawDescriptionHelpFormatter
    ).format_help()


def _collect_garbage_less_often() -> None:
    """Imports make few cycles, yet searching them, and again at exit, takes a third of a short command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _stop_in_order_when_killed() -> None:
    """A closed terminal or a `kill` stops the job as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # not under nohup
            signal.signal(number, _interrupt_for_good)


def _interrupt_for_good(number: int, _: object) -> None:
    raise SystemExit(128 + number)
