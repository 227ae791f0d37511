"""Runs a playbook, an agent's fixed list of tool calls: all of it with no model, or what a model left out."""

from collections.abc import Sequence

from orchestrator.calls import Caller
from toolbelt.tool import Result, Tool


def play(steps: Sequence[Tool], caller: Caller) -> Result:
    for step in steps[:-1]:
        result = caller.call(step, {})
        if result.final:
            return result
    return caller.call(steps[-1], {})


def remaining_steps(steps: Sequence[Tool], made: Sequence[Tool]) -> Sequence[Tool]:
    """The steps that must still run for the last one's result to describe the files as they are now."""
    done = 0
    for index, tool in enumerate(made):
        can_catch_up = steps[-1].catches_up and all(step in made[:index] for step in steps[:-1])
        if tool == steps[-1] and can_catch_up:
            done = len(steps)
        elif done < len(steps) and tool == steps[done]:
            done += 1
        elif tool in steps[:done]:
            done = steps.index(tool) + 1
        elif (tool.effect != "read" or tool.name == "task") and tool not in steps:  # a subagent may edit
            # After an edit, every step must run again, unless the last one redoes the others by itself.
            done = len(steps) - 1 if can_catch_up else 0
    return steps[done:]
