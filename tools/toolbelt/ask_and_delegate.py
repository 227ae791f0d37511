"""The tools `question`, which asks the user, and `task`, which hands work to another agent."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from toolbelt.prompts import prompt
from toolbelt.tool import Context, Result, tool


@tool("read")
def question(context: Context, text: str, choices: Sequence[str] = ()) -> Result:
    """Ask the user something that the files cannot tell you."""
    answer = context.session.ask(text, choices)
    return Result(answer or prompt("no-answer"))


@tool("read", subject="agent")
def task(
    context: Context,
    agent: str,
    prompt: Annotated[str, "The whole task: the agent sees nothing of this conversation"] = "",
    arguments: Annotated[str, "For an agent that lists arguments, as on a command line"] = "",
) -> Result:
    """Hand a task to another agent and get its answer. Several calls in one turn run side by side."""
    result = context.session.delegate(agent, prompt, arguments)
    return replace(result, text=text_for_caller(agent, result), images=())


def text_for_caller(agent: str, result: Result) -> str:
    """What a caller needs of a finished agent: the tools' verdict, and the model's closing words."""
    parts = [result.text]
    if result.images:  # named, not shown: they would cost more than all the rest
        parts.append(prompt("agent-figures", files=", ".join(map(str, result.images))))
    if (words := str(result.data.get("answer", "")).strip()) and words != result.text.strip():
        parts.append(prompt("agent-closing-words", agent=agent, words=words))
    return "\n\n".join(parts)
