"""The model loop: ask for a reply, make its calls, and go round until it makes none."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from orchestrator.calls import Caller
from orchestrator.conversation import Conversation
from orchestrator.messages import Call, ToolOutput, UserMessage
from orchestrator.models.protocol import ToolSchema, arguments_of
from orchestrator.outputs import for_model
from runbox.errors import Cancelled, CannotFinish, InputError, Stop
from toolbelt.prompts import prompt
from toolbelt.tool import Result, StoppedPartWay, Tool

SIDE_BY_SIDE = 4
SAME_REPLY_LIMIT = 4
CUT_REPLY_LIMIT = 3


@dataclass
class Loop:
    conversation: Conversation
    caller: Caller
    tools: Mapping[str, Tool]
    steps: int
    unlisted: Collection[str] = ()
    """Tools that the model is not told of, and can still call by name."""

    def run(self, task: str) -> str:
        """The model's answer to `task`. However this ends, every call in the history has its result."""
        self.conversation.begin(task)
        schemas = [
            ToolSchema(tool.name, tool.description, tool.schema(without=list(self.caller.fixed_for(tool))))
            for tool in self.tools.values()
            if tool.name not in self.unlisted and not self.caller.lacks_input_for(tool)
        ]
        for _ in range(self.steps):
            reply = self.conversation.next_reply(schemas)
            if reply.stop == "refused":
                raise CannotFinish("The model refused to go on. Reword the task, or choose another model.")
            if reply.calls:
                self._answer_all(reply.calls)
            elif reply.stop == "cut":
                if self.conversation.cut_replies() >= CUT_REPLY_LIMIT:
                    raise CannotFinish("The model's replies do not end. Reword the task, or choose another.")
                self.conversation.add(UserMessage(prompt("reply-was-cut")))
            elif reply.stop == "done":
                return reply.text
            if self.conversation.repeated_replies() >= SAME_REPLY_LIMIT:
                raise CannotFinish(
                    "The model keeps making the same calls. Reword the task, or choose another."
                )
        raise CannotFinish(
            f"The model used all its {self.steps} steps. Raise --max-steps or the agent's limit."
        )

    def _answer_all(self, calls: Sequence[Call]) -> None:
        """Calls that only read or delegate run side by side; if one edits or runs code, all run in order."""
        only_reads = all(self.tools[call.name].effect == "read" for call in calls if call.name in self.tools)
        with ThreadPoolExecutor(SIDE_BY_SIDE if only_reads else 1) as pool:
            for output in pool.map(self._answer, calls):
                self.conversation.add(output)
        self.caller.context.job.stop_if_cancelled()

    def _answer(self, call: Call) -> ToolOutput:
        if self.caller.context.job.cancel.is_set():
            return ToolOutput(call.id, prompt("call-never-started"), is_error=True)
        try:
            result, is_error = self._make(call), False
        except Cancelled as stop:
            output = stop.output if isinstance(stop, StoppedPartWay) else ""
            result, is_error = Result(f"{prompt('call-was-stopped')}\n\n{output}"), True
        except Stop as stop:
            result, is_error = Result(str(stop)), True
        return for_model(
            call.id, result, is_error, self.conversation.model.context, self.caller.context.project
        )

    def _make(self, call: Call) -> Result:
        if call.name not in self.tools:
            raise InputError(f"There is no tool {call.name!r}. You have: {', '.join(self.tools) or 'none'}.")
        arguments = arguments_of(call)
        if arguments is None:
            raise InputError(
                f"The arguments are not one JSON object, so {call.name} did not run. Send it again."
            )
        return self.caller.call(self.tools[call.name], arguments, str(self.conversation.model.address))
