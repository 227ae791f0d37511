"""`orchestrate doctor`, which checks that this machine is set up."""

from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from orchestrator.cli.command import Command
from orchestrator.cli.flags import open_app
from runbox.errors import CannotFinish, InputError
from toolbelt.tool import Context, Result, tool

if TYPE_CHECKING:
    from orchestrator.settings import Settings
    from runbox.doctor import Check
    from runbox.job import Job


def _doctor(arguments: Namespace, flags: Namespace) -> Result:
    """Check the sandbox, the GPU, torch and the model, and say how to fix what fails."""
    from runbox.doctor import examine

    app = open_app(flags)

    @tool("bash")
    def doctor(context: Context) -> Result:
        checks = [*examine(context.job), _model_check(app.settings, context.job)]
        lines = []
        for check in checks:
            lines.append(f"{'✓' if check.ok else '✗'} {check.name}: {check.detail}")
            lines += [f"    {check.fix}"] if check.fix else []
        data = {"checks": [asdict(check) for check in checks]}
        return Result("\n".join(lines), data, exit_code=0 if all(check.ok for check in checks) else 1)

    return app.call(doctor, {})


def _model_check(settings: "Settings", job: "Job") -> "Check":
    from orchestrator.messages import UserMessage
    from orchestrator.models.address import HOW_TO_CONNECT, parse_address
    from orchestrator.models.model import Listener, Model
    from orchestrator.models.protocol import ModelRequest
    from runbox.doctor import Check
    from toolbelt.prompts import prompt

    if settings.model in (None, "none"):
        return Check("model", True, "none, so agents follow their playbooks", HOW_TO_CONNECT)
    try:
        model = Model.at(parse_address(str(settings.model), settings.base_url))
        job.progress(f"asking {model.address}")
        listener = Listener(text=lambda _: None, retry=job.progress, check=job.stop_if_cancelled)
        model.reply(ModelRequest("", [UserMessage(prompt("ping"))]), listener)
    except (InputError, CannotFinish) as fault:
        return Check("model", False, str(settings.model), str(fault))
    return Check("model", True, f"{model.address} answers", "")


DOCTOR = Command(_doctor)
