"""A plan and the outputs of its commands, written straight to disk so that nothing has to be run."""

from pathlib import PurePosixPath
from textwrap import dedent

from paperlab.drafting.draft import draft
from paperlab.drafting.pair import filled_in, pair
from paperlab.drafting.plan.reader import read_plan
from paperlab.outputs.reader import read_outputs
from paperlab.outputs.reading import CommandResult


def plan_of(folder, text, script=None):
    (folder / "analysis").mkdir(exist_ok=True)
    (folder / "analysis/replication_plan.md").write_text(dedent(text), encoding="utf-8")
    if script:
        (folder / "analysis/reference_plots.py").write_text(dedent(script), encoding="utf-8")
    return read_plan(folder)


def outputs_of(folder, *steps, commands=()):
    """Each step maps the files that one command wrote, and "stdout", to their content."""
    produced = []
    for number, step in enumerate(steps):
        paths = {}
        for place, (name, content) in enumerate(step.items()):
            paths[name] = folder / f"kept-{number}-{place}{PurePosixPath(name).suffix or '.data'}"
            paths[name].write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        command = commands[number] if number < len(commands) else "python src/train.py"
        produced.append(CommandResult(command, paths.pop("stdout", None), paths))
    return read_outputs(produced)


def paired(folder, plan, *steps, script=None, as_readme=False):
    """Each claim's paper value, with our value, None where it is unmeasured, or "out" of scope."""
    if as_readme:
        (folder / "README.md").write_text(plan, encoding="utf-8")
    claims = draft(read := read_plan(folder) if as_readme else plan_of(folder, plan, script))
    outputs = outputs_of(folder, *steps, commands=[command.run for command in claims.commands])
    pairing = pair(claims, {0: outputs}, plan=read, root=folder)
    found = {}
    for claim in filled_in(claims, pairing).claims:
        measurement = pairing.measurements[claim.name]
        ours = None if measurement.reason else float(f"{measurement.samples[0].value:.6g}")
        found[claim.paper] = "out" if claim.out_of_scope else ours
    return found


def offered(folder, plan, *steps):
    """For each open claim's paper value, the numbers of its first three candidates."""
    claims = draft(read := plan_of(folder, plan))
    outputs = outputs_of(folder, *steps, commands=[command.run for command in claims.commands])
    measurements = pair(claims, {0: outputs}, plan=read, root=folder).measurements
    return {
        claim.paper: [float(f"{one.ours:.6g}") for one in measurements[claim.name].candidates[:3]]
        for claim in claims.claims
        if measurements[claim.name].reason
    }
