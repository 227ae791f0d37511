"""The answer as a short text for a model, which ends in what is still to be tested."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torchprobe import sources
from torchprobe.answer.answer import Answer, limited
from torchprobe.judge import Finding
from torchprobe.mutation.grades import MutantVerdict

MAX_LINES_SHOWN = 30
MAX_MUTANTS_SHOWN = 15
MAX_SOURCE_CHARACTERS = 18_000


def text(answer: Answer) -> str:
    examination = answer.examination
    lines = [f"{answer.headline}.", *filter(None, [answer.watched.text])]
    lines += limited(
        [f"CHANGED {answer.where(c.place)}: {c.message}\n{c.diff}".strip() for c in examination.changes]
    )
    lines += [
        f"FIXED {answer.where(f.place)}, as the user chose: {f.message} {f.advice}" for f in answer.fixed
    ]
    lines += limited([finding_line(answer, finding) for finding in answer.findings])
    lines += limited(
        [f"ACCEPTED by the user {answer.where(f.place)}: {f.message} {f.advice}" for f in answer.accepted]
    )
    idle = [row for row in answer.targets if not row["exercised"] and not answer.has_model_tests(row)]
    lines += limited([f"NOT EXERCISED {row['name']}: {row['reason']}" for row in idle])
    skipped = [(file, reason) for file, reason in examination.skipped if not answer.model_tests.reached(file)]
    lines += limited(
        [f"SKIPPED by the generic checks, {answer.display_path(file)}: {reason}" for file, reason in skipped]
    )
    examples = [(row["name"], row["example"]) for row in answer.targets if row["exercised"]]
    lines += limited([_example_line(name, example) for name, example in examples])
    lines += limited(
        [f"Tests import {answer.display_path(s.file)} as `{s.module}`." for s in examination.codebase.sources]
    )
    lines += limited([f"Suite: {answer.display_path(file)}" for file in answer.suite])
    lines += [answer.scores.ours.summary()] if answer.scores.ours else []
    return "\n".join([*lines, *lines_not_run(answer)])


def _example_line(name: str, example: dict[str, Any]) -> str:
    sizes = ", ".join(f"{size}={value}" for size, value in example["sizes"].items())
    call = f" on {example['call']}" * bool(example["call"]) + f", where {sizes}" * bool(sizes)
    return f"Checked {example['build'] or name}{call}"


def numbered_sources(answer: Answer, files: Sequence[Path]) -> list[str]:
    """The files with their line numbers, if they are short enough to save the model a turn."""
    texts = {file: sources.text_of(file) for file in files if file.stat().st_size <= MAX_SOURCE_CHARACTERS}
    if sum(map(len, texts.values())) > MAX_SOURCE_CHARACTERS:
        return []
    return [
        "\n".join(
            [
                f"\n{answer.display_path(file)}:",
                *(f"{n}\t{line}" for n, line in enumerate(text.split("\n"), 1)),
            ]
        )
        for file, text in texts.items()
    ]


def finding_line(answer: Answer, finding: Finding) -> str:
    name = f"{finding.severity.upper()} {finding.id} {finding.target} ({answer.where(finding.place)})"
    suites = [
        r.suite
        for r in answer.examination.reports
        for v in r.judged_targets
        if finding.id in {f.id for f in v.findings}
    ]
    test = f" Test: {suites[0].name}::{finding.tests[0]}" if suites and suites[0] else ""
    return f"{name}: {finding.message} {'The fix is verified.' if finding.diff else finding.advice}{test}"


def lines_not_run(answer: Answer) -> list[str]:
    lines = []
    for judged in answer.judged_targets:
        file, missed = Path(judged.target.place.file), set(judged.missed)
        code = sources.text_of(file).split("\n") if missed else []
        for name in judged.not_run:
            starts = [start for start, _ in judged.target.statements[name]]
            missed -= set(starts)
            whole = ".".join(dict.fromkeys([judged.target.name, name]))
            lines += [f"{answer.display_path(file)}:{starts[0]} all of {whole}"] if starts else []
        lines += [
            f"{answer.display_path(file)}:{n} {code[n - 1].strip()[:90]}"
            for n in sorted(missed)
            if n <= len(code)
        ]
    return ["No test runs these lines yet:", *limited(lines, MAX_LINES_SHOWN)] if lines else []


def survivors(answer: Answer, is_wanted: bool) -> str:
    grade = answer.scores.ours
    if not grade:
        reasons = {
            "mutation is off": not is_wanted,
            "code with a bug is not graded": answer.of("bug"),
            "changed code is not graded until it is accepted": answer.examination.changes,
            "no test runs code that can be mutated": True,
        }
        why = next(reason for reason, holds in reasons.items() if holds)
        return "\n".join([f"No mutant was tried: {why}.", *lines_not_run(answer)])
    # Mutants in lines that never ran come last, since those lines are listed anyway.
    missed = sorted(grade.survivors, key=lambda mutant: grade.verdicts[mutant] is MutantVerdict.NOT_REACHED)
    diffs = [f"In {mutant.target}:\n{mutant.diff}" for mutant in missed[:MAX_MUTANTS_SHOWN]]
    diffs += [f"…and {len(missed) - len(diffs)} more."] * (len(missed) > len(diffs))
    task = ["No test notices these changes. Add a test for each that is a real mistake."] * bool(diffs)
    return "\n".join([grade.summary(), *task, *diffs, *lines_not_run(answer)])
