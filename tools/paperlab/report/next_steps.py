"""What to do next. Every ending names a command."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence

from paperlab.evidence import Evidence
from paperlab.judging.assessment import Assessment
from paperlab.judging.classes import Class, Verdict
from paperlab.judging.findings import findings
from paperlab.judging.length import shortfall
from paperlab.judging.spread import spread
from paperlab.report import readings
from paperlab.report.remarks import worst_first
from paperlab.run_options import RunOptions
from paperlab.runs.record import log_name
from paperlab.wording import count, duration, listed, sentence
from paperlab.workspace import CLAIMS


def next_steps(assessment: Assessment, workspace: str = "") -> list[str]:
    """The most urgent first. `workspace` is how the reader would name it on a command line."""
    evidence = assessment.evidence
    name = shlex.quote(workspace or evidence.root.name)
    again = _command(evidence, name)
    steps = [*_faults(assessment, f"`{again}`"), *_gaps(assessment, again)]
    if assessment.awaiting:
        steps.append(f"Read the model's work in section 6. To accept it, run `{again} --yes`.")
    short = shortfall(evidence)
    if _could_run_full(evidence) and (short or evidence.plan.scaled_down):
        steps.append(f"Run `{again} --full` before quoting these numbers as the method's.")
    elif short:
        steps.append(f"Train for {short.theirs:,.0f} {short.unit}: edit `{CLAIMS}`, and run `{again}`.")
    if all(case.outcome == "skipped" for case in evidence.cases):
        steps.append(f"Add sanity tests under `tests/`, and run `{again}`.")
    steps[1:] = [
        step.replace(f"`{again}`", "again") if f"`{again}`" in steps[0] else step for step in steps[1:]
    ]
    return steps or [f"Send the report on. `orchestrate verify {name}` checks it against its records."]


def advice(assessment: Assessment) -> Iterator[str]:
    """For whoever runs the code next."""
    spreads = [(spread(verdict), verdict) for verdict in assessment.measured]
    if unsure := sum(found.class_depends_on_seed for found, _ in spreads):
        yield f"Add seeds with `--seeds`: the class of {count(unsure, 'claim')} depends on the seed."
    shares = [found.deviation / abs(v.ours) for found, v in spreads if found.deviation and v.ours]
    if max(shares, default=0) >= 0.001:
        largest = f"the largest standard deviation is {max(shares):.1%} of its mean"
        yield f"Expect results to vary with the seed: {largest}."
    if timed := [
        record for record in assessment.evidence.runs.seeds if record.seconds and not record.failure
    ]:
        seconds = sum(record.seconds for record in timed) / len(timed)
        yield f"Allow about {duration(seconds)} for each run, on the hardware of section 6."


def _command(evidence: Evidence, name: str) -> str:
    """The job again, so that it finds the same runs on record."""
    words, records = ["orchestrate --agent test-runner", name], evidence.runs.seeds
    seeds = tuple(record.seed for record in records if record.seed is not None)
    if any(record.imported for record in records):
        words.append("--import-results DIR")
    elif seeds and seeds != RunOptions().seeds:
        words.append(f"--seeds {','.join(map(str, seeds))}")
    words += map(shlex.quote, evidence.circumstances.flags)
    words += ["--override-seeds"] * any(record.seeds_overridden for record in records)
    if records and records[0].setting.executor == "slurm":
        words.append("--executor slurm" + " --gpus N" * (records[0].setting.device != "cpu"))
    return " ".join(words + ["--full"] * evidence.circumstances.full)


def _faults(assessment: Assessment, again: str) -> Iterator[str]:
    evidence = assessment.evidence
    for record in evidence.runs.crashed[:1]:
        number, step = next(
            one for one in enumerate(record.steps, start=1) if one[1].failure or one[0] == len(record.steps)
        )
        command = textwrap.shorten(step.command, 80, placeholder=" …")
        which = f"`{command}`" if len(record.steps) > 1 else record.label
        log = f"Its log is `{record.folder}/{log_name(number)}`."
        yield f"Fix the crash of {which}, and run {again}. {record.failure} {log}"
    if failed := [case for case in evidence.cases if case.outcome == "failed"]:
        said = sentence(f"`{failed[0].name}` says: {failed[0].message}")
        said = said if len(failed) == 1 else "Section 5 of the report lists them."
        yield f"Fix {count(len(failed), 'failing test')}, and run {again}. {said}"
    bugs = [finding for finding in findings(assessment) if finding.severity == "bug"]
    for bug in bugs[:1]:
        what = "Apply the verified fix" if bug.fix_verified else "Fix the bug"
        yield f"{what}{f' at `{bug.place}`' if bug.place else ''}, and run {again}."
    unexplained = [verdict for verdict in assessment.having(Class.INVESTIGATE) if not verdict.fixes]
    if unexplained and not shortfall(evidence):
        yield (
            f"Find what explains {_named(worst_first(unexplained))}. To test a cause, add "
            f"`[[experiments]]` to `{CLAIMS}`, with a `cause` and the changed `commands`, and run {again}."
        )
    if reversed_ := [ruling.relation.name for ruling in assessment.rulings if ruling.reversed]:
        yield f"Find why “{reversed_[0]}” came out reversed, and run {again}."
    elif assessment.failed_relations and not shortfall(evidence):
        yield f"Find why “{assessment.failed_relations[0]}” does not hold here, and run {again}."


def _gaps(assessment: Assessment, again: str) -> Iterator[str]:
    evidence = assessment.evidence
    unmeasured = assessment.having(Class.NOT_MEASURED)
    if not evidence.runs.seeds:
        yield f'Name the command that runs the experiment: `{again} --run "python train.py"`.'
    elif not assessment.verdicts:
        yield f"Give the paper's numbers: run `{again}` in a terminal and type them, or add `--paper FILE`."
    elif unmeasured:
        yield from _settling(assessment, unmeasured, again)
    elif len(assessment.having(Class.OUT_OF_SCOPE)) == len(assessment.verdicts):
        yield f"Bring a claim into scope in `{CLAIMS}`, where every one is left out, and run `{again}`."
    if untested := [verdict for verdict in assessment.verdicts if verdict.untested]:
        yield f"Test the cause of {_named(untested)}: add `[[experiments]]` to `{CLAIMS}`; run `{again}`."


def _settling(assessment: Assessment, unmeasured: Sequence[Verdict], again: str) -> Iterator[str]:
    left_out = [one for one in unmeasured if one.claim.not_run and _could_run_full(assessment.evidence)]
    others = [one for one in unmeasured if not (left_out and one.claim.not_run)]
    crashes = {step.failure for run in assessment.evidence.runs.crashed for step in run.steps if step.failure}
    others = [one for one in others if not any(crash in one.reason for crash in crashes)]
    questions = [one for one in others if readings.is_open(assessment, one) and not one.claim.unread]
    if questions:
        how = f"Run `{again}` in a terminal, and choose; nothing is trained again."
        yield f"Settle {_named(questions)}. {sentence(questions[0].reason)} {how}"
    others = [one for one in others if one not in questions and not one.claim.unread]
    if others and not assessment.evidence.runs.crashed:
        how = (
            f"Add a command that gives it, or an `output` or `out_of_scope` in `{CLAIMS}`, and run `{again}`."
        )
        yield f"Settle {_named(others)}. {sentence(others[0].reason)} {how}"
    if unread := [one for one in unmeasured if one.claim.unread]:
        places = listed([f"`{one.claim.source}`" for one in unread], 3)
        how = f"To pair it or leave it out, edit `{CLAIMS}`, and run `{again}`."
        yield f"Check the text at {places}, where a number may be a result too. {how}"
    if left_out:
        yield f"The default commands leave out {_named(left_out)}, so run `{again} --full`."


def _named(verdicts: Sequence[Verdict]) -> str:
    more = [count(len(verdicts) - 1, "other claim")] if len(verdicts) > 1 else []
    return listed([f"“{verdicts[0].claim.name}”", *more])


def _could_run_full(evidence: Evidence) -> bool:
    has_full = any(command.role == "optional" for command in evidence.plan.commands)
    return has_full and not evidence.circumstances.full
