"""Every tool call, by a model or a playbook, is validated, permitted, run and reported here."""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.events import CallFinished, CallProgressed, CallStarted, Emit, Outcome, RunPath
from orchestrator.gate import Denied, Gate
from orchestrator.unexpected import as_stop
from runbox.errors import Cancelled, Stop
from toolbelt.tool import Context, Result, StoppedPartWay, Tool

# Every agent has these unless its rules deny them. It has any other tool only if its file names it.
GENERAL_TOOLS = ("read", "glob", "grep", "write", "edit", "bash", "question", "task")
_OUTCOMES: dict[type[Stop], Outcome] = {
    Denied: "denied",
    Cancelled: "interrupted",
    StoppedPartWay: "interrupted",
}


@dataclass
class Caller:
    """Makes the calls of one run of one agent."""

    run: RunPath
    gate: Gate
    context: Context
    emit: Emit
    inputs: Mapping[str, Any]
    """The agent's inputs. They fill the parameters of their names, so a model cannot pick its own seeds."""
    made: list[tuple[Tool, Result]] = field(default_factory=list)

    def call(self, tool: Tool, arguments: Mapping[str, Any], model: str | None = None) -> Result:
        self.context.job.stop_if_cancelled()
        fixed = self.fixed_for(tool)
        arguments = {name: value for name, value in arguments.items() if name not in fixed}
        plain_values = (value for value in arguments.values() if not isinstance(value, list | dict))
        subject = str(arguments.get(tool.subject or "") or next(plain_values, ""))
        arguments |= {name: value for name, value in fixed.items() if value is not None}
        call_id, started = secrets.token_hex(4), time.monotonic()
        job = replace(
            self.context.job, on_progress=lambda step: self.emit(CallProgressed(self.run, call_id, step))
        )

        def finish(outcome: Outcome, text: str) -> None:
            summary = text.strip().partition("\n")[0][:300]
            self.emit(
                CallFinished(self.run, call_id, tool.name, outcome, summary, time.monotonic() - started)
            )

        self.emit(CallStarted(self.run, call_id, tool.name, subject, "model" if model else "playbook"))
        try:
            result = self._gated(tool, arguments, replace(self.context, job=job, model=model))
        except Stop as stop:
            finish(_OUTCOMES.get(type(stop), "error"), str(stop))
            raise
        except (Exception, SystemExit) as error:
            fault = as_stop(error, tool.name)
            finish("error", str(fault))
            raise fault from error
        finish("failed" if result.exit_code else "ok", result.text)
        self.made.append((tool, result))
        return result

    def fixed_for(self, tool: Tool) -> dict[str, Any]:
        if tool.name in GENERAL_TOOLS:  # an input called `path` is not what `read` should always read
            return {}
        names = tool.arguments.model_fields
        return {name: value for name, value in self.inputs.items() if name in names}

    def lacks_input_for(self, tool: Tool) -> bool:
        """True if the tool needs one of the agent's inputs, and the user left that out."""
        fields = tool.arguments.model_fields
        return any(
            value is None and fields[name].is_required() for name, value in self.fixed_for(tool).items()
        )

    def _gated(self, tool: Tool, arguments: Mapping[str, Any], context: Context) -> Result:
        valid = tool.validate(arguments)
        subject = str(valid[tool.subject]) if tool.subject else ""

        def detail() -> str:
            if tool.preview:
                return tool.preview(context, **valid)
            return subject if tool.name in GENERAL_TOOLS else json.dumps(valid, indent=1, default=str)

        self.gate.admit(tool, subject, detail)
        result = tool.function(context, **valid)
        if not isinstance(result, Result):
            raise TypeError(f"a tool must return a Result, not a {type(result).__name__}")
        return result
