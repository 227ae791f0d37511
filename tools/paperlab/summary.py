"""A verdict in short: for the terminal, for a model, and as JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paperlab.claims.schema import Output, Patch
from paperlab.judging import findings
from paperlab.judging.aspects import aspects
from paperlab.judging.assessment import Assessment
from paperlab.judging.classes import Class, Verdict
from paperlab.listing import as_data
from paperlab.measuring.measurement import Measurement
from paperlab.preview import source_as_json
from paperlab.readiness import Remedy
from paperlab.report import conclusion, markdown, numbers, readings, remarks
from paperlab.report.cautions import cautions
from paperlab.report.next_steps import next_steps
from paperlab.runs.record import Runs, log_name
from paperlab.verify import Verification
from paperlab.wording import capital, count
from paperlab.workspace import REPORT

ROWS_ON_SCREEN = 8
ROWS_FOR_A_MODEL = 40
CANDIDATES_FOR_A_MODEL = 3


def for_terminal(assessment: Assessment, workspace: str, kept: Sequence[str]) -> str:
    in_scope = [verdict for verdict in assessment.verdicts if verdict.grade is not Class.OUT_OF_SCOPE]
    return markdown.fill(
        "verdict",
        assessment=assessment,
        verdicts=_most_telling(in_scope, ROWS_ON_SCREEN),
        hidden=max(0, len(in_scope) - ROWS_ON_SCREEN),
        aspects=aspects(assessment),
        cautions=cautions,
        conclusion=conclusion,
        findings=findings.one_of_each_kind(findings.findings(assessment)),
        next_steps=next_steps(assessment, workspace),
        readings=readings,
        numbers=numbers,
        report=str(Path(workspace, REPORT)),
        kept=kept,
    )


def for_model(assessment: Assessment) -> str:
    lines = [f"Status: {assessment.status}", conclusion.headline(assessment)]
    lines += [f"{aspect.name}: {aspect.answer}. {aspect.basis}." for aspect in aspects(assessment)[:3]]
    lines += [f"{caution.title}: {caution.text}" for caution in cautions(assessment)]
    failed = [case for case in assessment.evidence.cases if case.outcome == "failed"]
    lines += [f"Failed test {case.name}: {case.message}" for case in failed[:5]]
    lines.append(of_claims(assessment))
    for ruling in assessment.rulings[:ROWS_FOR_A_MODEL]:
        outcome = {True: "holds", False: "fails", None: "unmeasured"}[ruling.holds]
        lines.append(f'Relation "{ruling.relation.name}" {outcome}: {remarks.on_ruling(ruling)}')
    return "\n".join(lines)


def as_json(assessment: Assessment) -> dict[str, Any]:
    outcomes = Counter(case.outcome for case in assessment.evidence.cases)
    claims = assessment.evidence.claims
    steps = [step for record in assessment.evidence.runs.seeds[:1] for step in record.steps]
    return {
        "status": str(assessment.status),
        "reasons": list(assessment.reasons),
        "cautions": [f"{caution.title}. {caution.text}" for caution in cautions(assessment)],
        "commands": [command.run for command in claims.prepare] + [step.command for step in steps],
        "deviations": [deviation.text for deviation in assessment.evidence.deviations],
        "findings": findings.as_json(assessment),
        "problems": list(assessment.evidence.problems),
        "tests": {outcome: outcomes[outcome] for outcome in ("passed", "failed", "skipped")},
        "claims": [_claim_as_json(assessment, verdict) for verdict in assessment.verdicts],
        "relations": [
            {"name": ruling.relation.name, "holds": ruling.holds, "reason": remarks.on_ruling(ruling)}
            for ruling in assessment.rulings
        ],
    }


def of_claims(assessment: Assessment) -> str:
    measurements = assessment.evidence.pairing.measurements
    verdicts = _most_telling(assessment.verdicts, ROWS_FOR_A_MODEL)
    lines = [_line_for_model(verdict, measurements[verdict.claim.name]) for verdict in verdicts]
    more = len(assessment.verdicts) - len(verdicts)
    return "\n".join([*lines, *[f"And {more} more, of better classes."] * bool(more)])


def of_runs(runs: Runs, new: int, folder: str) -> str:
    """`folder` is the workspace as the reader's tools know it."""
    records = runs.all()
    failed = [record for record in records if record.failure]
    saved = f" Only {new} had to be run now." if new else " No new run was needed."
    lines = [f"{count(len(records), 'run')}, of which {len(failed)} failed." + saved * (new < len(records))]
    for record in failed[:5]:
        number = next((at for at, step in enumerate(record.steps, 1) if step.failure), 1)
        lines.append(
            f"{capital(record.label)}: {record.failure} Log: {Path(folder, record.folder, log_name(number))}"
        )
    return "\n".join(lines)


def of_repair(remedy: Remedy) -> str:
    assert isinstance(remedy.change, Patch)
    patch = remedy.change.model_dump(exclude_defaults=True)
    return f"The error calls for this patch, which set_environment takes: {json.dumps(patch)}"


def of_verification(found: Verification) -> str:
    return markdown.fill("verification", found=found)


def _claim_as_json(assessment: Assessment, verdict: Verdict) -> dict[str, Any]:
    return {
        "name": verdict.claim.name,
        "paper": verdict.claim.paper,
        "ours": verdict.ours,
        "values": list(verdict.values.values()),
        "seeds": list(verdict.values),
        "relative_difference": None if verdict.relative is None else abs(verdict.relative),
        "class": str(verdict.grade),
        "reason": " ".join([verdict.reason, *(f"{remark}." for remark in remarks.on_spread(verdict))]),
        "by_model": bool(assessment.mark(verdict)),
        "source": source_as_json(verdict.claim),
        "candidates": [
            {"output": as_data(option.output), "ours": option.ours}
            for option in assessment.evidence.pairing.measurements[verdict.claim.name].candidates
        ],
    }


def _line_for_model(verdict: Verdict, measurement: Measurement) -> str:
    line = f'"{verdict.claim.name}": {verdict.grade}, paper {numbers.paper(verdict.claim)}'
    if verdict.ours is not None:
        trials = "".join(f" {t.cause!r} closed {t.share_closed} of the gap." for t in verdict.trials)
        taken = f" From {_option(measurement.output)}." if measurement.output else ""
        return (
            f"{line}, ours {numbers.ours(verdict)}, difference {numbers.difference(verdict)}.{taken}{trials}"
        )
    candidates = [
        f"{_option(one.output)} gives {one.ours:.5g}"
        for one in measurement.candidates[:CANDIDATES_FOR_A_MODEL]
    ]
    return f"{line}. {verdict.reason}" + (f" Candidates: {'; '.join(candidates)}" if candidates else "")


def _option(output: Output) -> str:
    return " ".join(f"{key}={value!r}" for key, value in as_data(output).items())


def _most_telling(verdicts: Sequence[Verdict], most: int) -> list[Verdict]:
    """In the plan's order; if they do not all fit, those of the worst classes."""
    places = sorted(range(len(verdicts)), key=lambda place: -list(Class).index(verdicts[place].grade))
    return [verdicts[place] for place in sorted(places[:most])]
