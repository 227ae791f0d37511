"""One workspace, opened for a job: its plan and claims, its runs, and their assessment."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from paperlab import journal, manifest, readiness, stored
from paperlab.claims import store
from paperlab.claims.schema import Claims, Patch
from paperlab.deviations import deviations
from paperlab.drafting.draft import record_pairing, write_draft
from paperlab.drafting.pair import filled_in, for_commands, pair
from paperlab.drafting.plan.reader import read_plan
from paperlab.drafting.with_paper import with_hint_of_papers, with_paper
from paperlab.evidence import Circumstances, Evidence, outputs_of, preparation_of
from paperlab.journal import Examination, Note
from paperlab.judging.assessment import Assessment, assess
from paperlab.judging.classes import Class
from paperlab.model_edits import EditedFiles, put_back_claims
from paperlab.preflight import Problem
from paperlab.report.originals import draw_originals
from paperlab.run_options import RunOptions, job_flags
from paperlab.runs import inventory, record, schedule
from paperlab.runs.record import Runs
from paperlab.runs.runner import Runner, runner_for
from paperlab.runs.spec import RunSpec
from paperlab.runs.suite import has_tests, read_cases
from paperlab.sources.paper import library
from paperlab.sources.plan import Plan
from paperlab.sources.texts import Texts
from paperlab.workspace import PLAN, state
from runbox.errors import InputError
from runbox.files import write_file
from runbox.job import Job
from runwatch import Figure

NO_PYTORCH = "The workspace holds no PyTorch code."
MAX_NOTES = 40
MAX_EXAMINED = 4  # files
_IMPORTS_TORCH = re.compile(r"^\s*(from\s+torch\b|import\s+([\w.]+\s*,\s*)*torch\b)", re.MULTILINE)


class Replication:
    """The caller holds the workspace's lock for as long as it uses this."""

    def __init__(self, root: Path, job: Job, options: RunOptions, edited: EditedFiles) -> None:
        self.root, self.job, self.options = root, job, options
        self.edited = put_back_claims(root, edited)
        self.texts = Texts(root, {**self.edited.pages, **self.edited.instead})
        self.files = inventory.of_workspace(root, self.edited.instead)
        earlier = sorted(state(root, "runs").glob("reference-*"), key=os.path.getmtime, reverse=True)
        self.drawn = next(filter(None, (self._drawn_by(record.find(root, one.name)) for one in earlier)), [])
        self.plan = _read_sources(self.texts, self.edited, job, self.drawn)
        mismatches = write_draft(self.texts, self.plan, _reported_sources(root))
        self.claims_file = store.load(root)
        # Each difference between the plan and claims.toml is reported only once, so save them for the report.
        stale = tuple(dict.fromkeys([*journal.load(root).stale, *mismatches]))
        self.stale = journal.update(root, stale=stale).stale
        if not state(root, ".gitignore").exists():
            write_file(state(root, ".gitignore"), "*\n")

    @property
    def claims(self) -> Claims:
        return self.claims_file.claims

    def reload_claims(self) -> None:
        self.claims_file = store.load(self.root)

    def commands(self) -> tuple[str, ...]:
        if not self.options.full:
            return tuple(command.run for command in self.claims.commands)
        if optional := tuple(command.text for command in self.plan.commands if command.role == "optional"):
            return optional
        raise InputError(
            f"--full needs a second command in {PLAN}, introduced as optional or full-length. There is none."
        )

    def every_command(self) -> list[str]:
        return [*(command.run for command in self.claims.prepare), *self.commands()]

    def problems(self) -> list[Problem]:
        if self.options.import_results:
            return []
        return readiness.problems(self.root, self.claims, self.every_command(), self.job)

    def run(self, retry: bool = False, with_checks: bool = True) -> tuple[Runs, int]:
        """Every record that a report needs, and how many of them took a new run."""
        runner = self._runner(retry)
        runs = schedule.run_everything(runner, self.claims, self.commands(), self.options, with_checks)
        if runs.reference and (drawn := self._drawn_by(runs.reference)) != self.drawn:
            self.drawn, self.plan = drawn, _read_sources(self.texts, self.edited, self.job, drawn)
            write_draft(self.texts, self.plan, _reported_sources(self.root))
            self.reload_claims()
        return runs, len(runner.ran)

    def _drawn_by(self, reference: record.Record | None) -> list[Figure]:
        """The figures of the reference script, if it ran well and nothing that it read has changed."""
        now = {name: item.fingerprint for name, item in self.files.items.items()}
        if reference is None or reference.failure or not reference.sources.items() <= now.items():
            return []
        return [figure for summary in reference.watched(self.root) if summary for figure in summary.figures]

    def try_commands(self, commands: Sequence[str], patches: Sequence[Patch] = ()) -> Runs:
        """Run other commands for the job's seeds, without making them part of the replication."""
        options = replace(self.options, import_results=None)
        runner = self._runner(retry=True, more=commands)
        runner = runner.with_patches(patches) if patches else runner
        return schedule.run_everything(runner, self.claims, commands, options, with_checks=False)

    def assess(self, runs: Runs | None = None) -> Assessment:
        """Makes the runs that are missing, and writes the pairings into the claims file."""
        runs = runs or self.run()[0]
        self.job.progress("Reading the outputs")
        outputs = outputs_of(self.root, runs.seeds)
        usual, commands = [command.run for command in self.claims.commands], self.commands()
        claims = for_commands(self.claims, None, usual, commands) if self.options.full else self.claims
        pairing = pair(
            claims, outputs, plan=self.plan, root=self.root, preparation=preparation_of(self.root, runs)
        )
        trials = tuple(
            pair(
                for_commands(claims, pairing, commands, one.commands or commands),
                outputs_of(self.root, records),
                True,
            )
            for one, records in zip(claims.experiments, runs.experiments, strict=True)
        )
        if not (self.options.full or self.options.import_results):
            record_pairing(self.root, claims, pairing)
            self.reload_claims()
        evidence = Evidence(
            root=self.root,
            plan=self.plan,
            claims=filled_in(claims, pairing),
            files=self.files,
            runs=runs,
            cases=read_cases(self.root, runs.tests, self.files),
            outputs=outputs,
            pairing=pairing,
            experiments=trials,
            circumstances=self._circumstances(),
            deviations=deviations(claims, self.files, runs),
            problems=tuple(map(str, self.problems())) if runs.crashed else (),
        )
        draw_originals(evidence, self.job)
        return assess(evidence)

    def add_note(self, section: str, text: str, model: str) -> None:
        note = Note(section=section, text=text, model=model, about=self._code_digest())
        others = [other for other in self._current_notes() if other != note]
        journal.update(self.root, notes=(*others, note)[-MAX_NOTES:])

    def has_run(self) -> bool:
        return any(state(self.root, "runs").glob("seed*"))

    def ran_cleanly(self) -> bool:
        """Whether these very commands are on record as having ended well."""
        found = (record.find(self.root, folder.name) for folder in state(self.root, "runs").glob("seed*"))
        patches = {(patch.file, patch.old, patch.new) for patch in self.claims.patches}
        now = {name: item.fingerprint for name, item in self.files.items.items()}
        return any(
            tuple(step.command for step in one.steps) == self.commands()
            and one.sources.items() <= now.items()
            and patches.issuperset((patch.file, patch.old, patch.new) for patch in one.patches)
            for one in found
            if one and not one.failure
        )

    def code_to_examine(self, runs: Runs) -> list[str]:
        """`src/`, or else the files that define most of the modules that ran."""
        if self._code_folder:
            return [self._code_folder]
        summaries = (summary for one in runs.seeds[:1] for summary in one.watched(self.root) if summary)
        files = Counter(
            code.place.file for summary in summaries for code in summary.code if code.kind == "module"
        )
        return [file for file, _ in files.most_common() if file in self.files.python_files()][:MAX_EXAMINED]

    def source_digest(self) -> str:
        return stored.digest({name: self.files.items[name].fingerprint for name in self._code_files()})

    def needs_tests(self) -> bool:
        """False also where test-architect has seen this very code, and found nothing to test."""
        tried = journal.load(self.root).test_writing
        in_vain = tried is not None and tried.sources == self.source_digest() and not tried.suite
        return (
            not has_tests(self.files)
            and self.claims.environment.tests
            and self._uses_pytorch()
            and not in_vain
        )

    def needs_examination(self, assessment: Assessment) -> bool:
        earlier = journal.load(self.root).examination
        is_current = earlier is not None and earlier.sources == self.source_digest()
        is_wanted = self.claims.environment.tests and self._uses_pytorch()
        return bool(assessment.having(Class.INVESTIGATE)) and is_wanted and not is_current

    @property
    def _code_folder(self) -> str:
        """A plan's workspace keeps its own code in `src/`. A repository's `src/` may be a whole library."""
        return "src" if self.plan.file == PLAN and self.files.python_files("src") else ""

    def _code_files(self) -> list[str]:
        names = self.files.python_files(self._code_folder) if self._code_folder else self.files.python_files()
        return [name for name in names if not name.startswith("tests/")]

    def _uses_pytorch(self) -> bool:
        return any(_IMPORTS_TORCH.search(self.files.text(name)) for name in self._code_files())

    def _runner(self, retry: bool, more: Sequence[str] = ()) -> Runner:
        tried = [command for experiment in self.claims.experiments for command in experiment.commands]
        commands = [*self.every_command(), *tried, *more]
        runner = runner_for(
            self.root,
            self.files,
            self.job,
            self.options,
            self.claims.patches,
            commands,
            readiness.declared(self.claims),
        )
        return replace(runner, retry=retry)

    def _code_digest(self) -> str:
        """Changes with the code or the commands. A model's notes on other code are dropped."""
        commands = self.commands()
        return stored.digest([commands, RunSpec("seed", commands).sources(self.files)])

    def _current_notes(self) -> list[Note]:
        notes = journal.load(self.root).notes
        digest = self._code_digest() if notes else ""
        return [note for note in notes if note.about == digest]

    def _circumstances(self) -> Circumstances:
        said = journal.load(self.root)
        skipped = None if self._uses_pytorch() else Examination(not_done=NO_PYTORCH)
        written = said.test_writing
        if not has_tests(self.files):
            written = skipped or written
        elif written and not any(name in self.files.items for name in written.suite):
            written = None
        return Circumstances(
            date=date.today().isoformat(),
            full=self.options.full,
            flags=job_flags(self.job.options),
            stale=self.stale,
            edits=self.edited.edits,
            set_aside=said.set_aside,
            notes=tuple(self._current_notes()),
            examination=skipped or said.examination,
            test_writing=written,
        )


def _read_sources(texts: Texts, edited: EditedFiles, job: Job, drawn: Sequence[Figure]) -> Plan:
    """Reads the plan and the paper. If a model edited the paper, the version from before is used."""
    root, plan = texts.root, read_plan(texts.root, texts.instead, drawn)
    is_edited = library.is_edited(root, (edit.name for edit in edited.edits))
    stored_paper = library.as_last_read(root) if is_edited else library.open_paper(root, None, job)
    return with_paper(plan, stored_paper, root) if stored_paper else with_hint_of_papers(plan, texts)


def _reported_sources(root: Path) -> Mapping[str, str]:
    try:
        return manifest.load(root).sources
    except (FileNotFoundError, stored.Altered):
        return {}
