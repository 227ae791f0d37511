"""The replication report, as markdown and the pictures that it shows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from paperlab.claims.schema import Experiment
from paperlab.claims.store import ClaimsFile
from paperlab.evidence import Evidence
from paperlab.judging.aspects import aspects, tests_passed
from paperlab.judging.assessment import Assessment, proposals
from paperlab.judging.classes import Class, Trial, Verdict
from paperlab.judging.findings import diff_of, findings, one_of_each_kind
from paperlab.judging.length import shortfall, unit_of
from paperlab.judging.observed import watched
from paperlab.report import conclusion, excerpts, markdown, next_steps, numbers, provenance, readings, remarks
from paperlab.report.cautions import cautions, declared
from paperlab.report.comparisons import Gallery, Group, Picture, arrange
from paperlab.report.curves import judged_curves, loss_curves
from paperlab.report.markdown import Markdown
from paperlab.report.prose import KnownNumbers
from paperlab.report.settings import Setting, settings
from paperlab.runs.inventory import Inventory
from paperlab.workspace import CLAIMS

SECTIONS = ("summary", "figures", "code", "differences", "conclusion")  # where a model's prose may stand
MAX_LISTED = 20
ROWS_IN_SUMMARY = 8
_EMOJI_CODE = re.compile(r"(?<!\w)(:[a-z_]+:)+(?!\w)")  # as in a README's title on GitHub
SIGNS = {
    Class.MATCH: "✅",
    Class.ACCEPTABLE: "⚠️",
    Class.EXPLAINABLE: "⚠️",
    Class.PAPER_ISSUE: "⚠️",
    Class.INVESTIGATE: "❌",
    Class.NOT_MEASURED: "➖",
    Class.OUT_OF_SCOPE: "➖",
}
_FOR_EVERY_SECTION = {
    "badge": lambda grade: f"{SIGNS[grade]} {grade}",
    "conclusion": conclusion,
    "diff_of": diff_of,
    "numbers": numbers,
    "one_of_each_kind": one_of_each_kind,
    "provenance": provenance,
    "readings": readings,
    "remarks": remarks,
    "steps": next_steps,
    "tests_passed": tests_passed,
    "Class": Class,
    "CLAIMS": CLAIMS,
}


@dataclass(frozen=True)
class Document:
    markdown: str
    pictures: Mapping[str, Picture]  # by their path in the report's folder


def compose(assessment: Assessment, claims_file: ClaimsFile) -> Document:
    evidence = assessment.evidence
    gallery = Gallery()
    groups = arrange(assessment, gallery)
    beside_the_papers = {name for group in groups for pair in group.pairs for name in pair.plotted}
    unplotted = [verdict for verdict in assessment.verdicts if verdict.claim.name not in beside_the_papers]
    logged = [*judged_curves(evidence, unplotted), *loss_curves(evidence)]
    curves = [(gallery.add(f"curves {one.chart.y_axis}", one.chart), one) for one in logged]
    if commands := watched(evidence):
        quoted, also_ran = excerpts.code_that_ran(evidence.files, evidence.plan.passages, commands)
    else:
        quoted, also_ran = excerpts.likely_core(evidence.files, evidence.plan.passages), []
    papers = sum(
        bool(group.original) + len(group.unanswered) + sum(bool(p.paper.picture) for p in group.pairs)
        for group in groups
    )
    hyperparameters, options = settings(evidence)
    text = markdown.fill(
        "report",
        title=_EMOJI_CODE.sub("", evidence.plan.title).strip() or evidence.root.name,
        assessment=assessment,
        evidence=evidence,
        runs=evidence.runs,
        circumstances=evidence.circumstances,
        cautions=list(cautions(assessment)),
        aspects=aspects(assessment),
        findings=findings(assessment),
        deviations=_deviations(assessment, hyperparameters),
        groups=groups,
        curves=curves,
        was_watched=bool(commands),
        excerpts=quoted,
        also_ran=also_ran,
        hyperparameters=hyperparameters,
        options=options,
        notes=_notes(assessment),
        trials_of=partial(_trials_of, assessment),
        unread=_unread(assessment),
        line_of=claims_file.line_of,
        checklist=conclusion.checklist(assessment, groups, quoted, len(gallery.pictures) - papers),
        **_on_claims(assessment, groups),
        **_on_reproducibility(evidence),
        **_FOR_EVERY_SECTION,
    )
    return Document(text, gallery.pictures)


def _on_claims(assessment: Assessment, groups: Sequence[Group]) -> dict[str, object]:
    """Where the summary has room for every claim, no later table repeats them."""
    shown = remarks.most_telling(assessment.verdicts, ROWS_IN_SUMMARY)
    tables = [group for group in groups if group.verdicts]
    only = tables[0] if len(tables) == 1 else None
    labels = only.labels if only else {v.claim.name: v.claim.name for v in assessment.verdicts}
    return {
        "names": lambda some: remarks.some([labels[v.claim.name] + assessment.mark(v) for v in some]),
        "shown": shown,
        "hidden": len(assessment.verdicts) - len(assessment.having(Class.OUT_OF_SCOPE)) - len(shown),
        "heading": only.heading if only else "Claim",
        "labels": labels,
        "rivals": readings.all_rivals(assessment),
    }


def _deviations(assessment: Assessment, hyperparameters: Sequence[Setting]) -> list[str]:
    is_short = shortfall(assessment.evidence) is not None  # a caution then gives the length
    differing = [one for one in hyperparameters if one.differs and not (is_short and unit_of(one.name))]
    return [
        *(f"{one.name} was {one.used}, where the paper has {one.paper}." for one in differing),
        *(deviation.text for deviation in assessment.evidence.deviations),
        *declared(assessment),
    ]


def _on_reproducibility(evidence: Evidence) -> dict[str, object]:
    runs = evidence.runs
    setting = next((record.setting for record in (*runs.seeds, *runs.all()) if not record.imported), None)
    summaries = [one.summary for one in watched(evidence)]
    peak = max((summary.peak_memory or 0 for summary in summaries), default=0)
    proposed = proposals(evidence.claims)
    return {
        "setting": setting,
        "devices": sorted({device for summary in summaries for device in summary.devices}),
        "precisions": sorted({precision for summary in summaries for precision in summary.precisions}),
        "peak_memory": f"{peak / 2**20:,.0f} MiB" if peak else "",
        "own_seeds": sorted({f"{seed.library} {seed.value}" for one in summaries for seed in one.seeds}),
        "packages": _named_packages(evidence.files, setting.packages) if setting else [],
        "commands": [step.command for record in runs.seeds[:1] for step in record.steps],
        "experiment_runs": {record.name for trial in runs.experiments for record in trial},
        "tests_by_model": {edit.name for edit in evidence.circumstances.edits if edit.touches == "tests"},
        "proposals": [what if entry.accepted else f"{what}: not yet accepted" for what, entry in proposed],
    }


def _notes(assessment: Assessment) -> dict[str, list[tuple[str, Markdown]]]:
    """For each section, the model's name and its prose."""
    notes = assessment.evidence.circumstances.notes
    found: dict[str, list[tuple[str, Markdown]]] = {section: [] for section in SECTIONS}
    if notes:
        known = KnownNumbers(assessment)
        for note in notes:
            found[note.section].append((note.model, known.flagged(note.text)))
    return found


def _unread(assessment: Assessment) -> list[str]:
    """What the plan or the runs held that did not make it into the comparison."""
    evidence = assessment.evidence
    notes = list(evidence.plan.notes_for(evidence.claims))
    notes += [note for record in evidence.runs.seeds for note in record.notes]
    notes += [note for outputs in evidence.outputs.values() for note in outputs.notes]
    notes += evidence.problems
    notes += [note for one in watched(evidence) for note in one.summary.notes]
    return list(dict.fromkeys(notes))[:MAX_LISTED]


def _trials_of(assessment: Assessment, experiment: Experiment) -> list[tuple[Verdict, Trial]]:
    trials = ((verdict, trial) for verdict in assessment.verdicts for trial in verdict.trials)
    return [(verdict, trial) for verdict, trial in trials if trial.experiment is experiment]


def _named_packages(files: Inventory, installed: Mapping[str, str]) -> list[str]:
    """Those that the workspace asks for, and the usual ones on which numbers depend."""
    asked = re.findall(r"[\w.-]+", files.text("requirements.txt") + files.text("pyproject.toml"))
    names = {re.sub(r"[_.]", "-", word.lower()) for word in asked} | {"numpy", "scipy", "pytest"}
    return [f"{name} {version}" for name, version in sorted(installed.items()) if name in names - {"torch"}]
