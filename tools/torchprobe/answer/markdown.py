"""The answer for a person: what needs action, and then the five parts of the report."""

import re
import shlex
from collections import Counter

from torchprobe import dismissals, examples
from torchprobe.answer.answer import MAX_SURVIVORS, Answer, count, limited, percent, printable
from torchprobe.judge import Finding, JudgedTarget, rows

MAX_DIFF_LINES = 40
_CHECKS_NAMED = 3
_ORIGINS = {
    "deduced": "",
    "observed": ", as your own code calls it",
    "user": ", from your example",
    "model": ", from the model's example",
}
_ONLY_BY_MODEL = "has only the model's tests, since the generic checks could not call it."
_OUTCOMES = {"passed": "passed", "failed": "failed", "xfailed": "expected to fail", "skipped": "skipped"}


def view(answer: Answer) -> str:
    parts = [
        f"## {plain(answer.headline)}",
        *_changes(answer),
        *limited([_bug(answer, f) for f in answer.of("bug")]),
    ]
    for finding in answer.fixed:
        parts.append(f"**Fixed**, {code_span(answer.where(finding.place))}: {plain(finding.message)}")
        parts.append(block(finding.diff, "diff"))
    parts += [*filter(None, [answer.watched.view]), *_analysis(answer)]
    if answer.suite:
        parts += [*_suite(answer), *_running(answer), *_categories(answer)]
    return "\n\n".join([*parts, *_warnings(answer), *_dismissing(answer)])


def plain(text: str) -> str:
    """Escapes the user's text for markdown and a terminal, but leaves its code spans as they are."""
    parts = re.split(r"(`[^`]+`)", printable(text))
    return "".join(p if i % 2 else re.sub(r"([\\`*_\[\]<>|#!&~])", r"\\\1", p) for i, p in enumerate(parts))


def code_span(text: str) -> str:
    return f"`{printable(text).replace('`', ' ')}`"


def block(text: str, language: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    shown = "".join(c for c in text.expandtabs(4) if c.isprintable() or c == "\n").rstrip()
    return f"{fence}{language}\n{shown}\n{fence}"


def _command(answer: Answer, *words: str) -> str:
    """An `orchestrate` command, with this job's `--out` and `--python` where they are needed."""
    codebase = answer.examination.codebase
    out = [] if codebase.out == codebase.project / "tests" else ["--out", answer.display_path(codebase.out)]
    python = ["--python", str(codebase.job.options.python)] if codebase.job.options.python else []
    return shlex.join(["orchestrate", *words, *out, *python])


def _changes(answer: Answer) -> list[str]:
    parts = []
    for change in answer.examination.changes:
        parts.append(f"**Changed**, {code_span(answer.where(change.place))}: {plain(change.message)}")
        lines = change.diff.split("\n")
        parts += [
            block("\n".join(lines[:MAX_DIFF_LINES] + ["…"] * bool(lines[MAX_DIFF_LINES:])), "diff")
        ] * bool(change.diff)
    advice = "If that is intended, run again with `--update`. Until then the suite keeps its earlier values."
    return [*parts, advice] if parts else []


def _bug(answer: Answer, finding: Finding) -> str:
    is_models = finding.origin == "model"
    kind = "found by the model" if is_models else finding.kind
    evidence = "Smallest input" if finding.tests and not is_models else "Evidence"
    lines = [
        f"**{plain(finding.target)}**, {code_span(answer.where(finding.place))} ({kind}, id {finding.id}): "
        f"{plain(finding.message)}\n",
        f"- {evidence}: {code_span(finding.example)}",
    ]
    if not finding.diff:
        lines.append(f"- {'' if is_models else 'Likely fix: '}{plain(finding.advice)}")
    if finding.tests:
        others = f" and {len(finding.tests) - 1} more" * bool(finding.tests[1:])
        lines.append(f"- Failing test: {code_span(finding.tests[0])}{others}")
    if finding.diff:
        applying = code_span(_command(answer, "apply", finding.id))
        lines.append(
            f"- On a copy with this fix, the test passes and no other breaks. {applying} applies it.\n"
        )
        lines.append(block(finding.diff, "diff"))
    return "\n".join(lines)


def _gap(judged: JudgedTarget) -> str:
    lines = ", ".join(map(str, sorted(judged.missed)[:8])) + ", …" * (len(judged.missed) > 8)
    methods = ", ".join(f"`{name}`" for name in judged.not_run)
    part = f"{percent(len(judged.missed), judged.statements)} of its lines never ran"
    return f"{part}, with all of {methods}." if methods else f"{part}: {lines}."


def _heading(answer: Answer, number: int, title: str) -> str:
    """With no suite, sections 2 to 4 are left out, so the others go without their numbers."""
    return f"### {number}. {title}" if answer.suite else f"### {title}"


def _analysis(answer: Answer) -> list[str]:
    called = [
        f"- **{plain(row['name'])}** ({row['kind']}): {code_span(row['example']['build'] or row['name'])}"
        + (f" on {code_span(row['example']['call'])}" if row["example"]["call"] else "")
        + _ORIGINS[row["example"]["origin"]]
        for row in answer.targets
        if row["exercised"]
    ]
    idle = [row for row in answer.targets if not row["exercised"] and row["kind"] != "file"]
    missed = [
        f"- **{plain(row['name'])}** "
        + (_ONLY_BY_MODEL if answer.has_model_tests(row) else f"was not exercised. {plain(row['reason'])}")
        for row in idle
    ]
    idle = [row for row in idle if not answer.has_model_tests(row)]
    gaps = [f"- **{plain(judged.target.name)}**: {plain(_gap(judged))}" for judged in answer.gaps]
    skipped = [
        f"- {code_span(answer.display_path(file))} "
        + ("has only the model's tests. " if answer.model_tests.reached(file) else "was skipped. ")
        + plain(why)
        for file, why in answer.examination.skipped
    ]
    untested = "\n".join([*limited(missed), *limited(gaps), *limited(skipped)])
    parts = [_heading(answer, 1, "Analysis")] if answer.targets else []
    parts += ["\n".join(limited(called))] if called else []
    parts += ["What was not tested:", untested] if untested else []
    if idle:
        entry = f'[{idle[0]["name"]}]\nbuild = "dim=8"\ncall = "x=torch.randn(batch, length, 8)"'
        file = code_span(answer.display_path(answer.examination.out / examples.FILE_NAME))
        parts += [f"To say how, add an entry like this to {file}:", block(entry, "toml")]
    return parts


def _suite(answer: Answer) -> list[str]:
    tests, scores = answer.tests, answer.scores
    counts = ", ".join(f"{tests[key]} {word}" for key, word in _OUTCOMES.items() if tests[key])
    names = ", ".join(limited([code_span(answer.display_path(file)) for file in answer.suite], 4))
    parts = ["### 2. The suite", f"{names}: {count(tests.total(), 'test')} ({counts})."]
    parts += [
        f"{code_span(answer.display_path(file))} has your edits, and is left as it is. "
        "The counts are for the suite as written."
        for report in answer.examination.reports
        for file in report.edited
    ]
    if scores.theirs:
        parts.append(f"Your own tests, graded by mutation: {plain(scores.theirs.summary())}")
    if scores.ours:
        diffs = [block(mutant.diff, "diff") for mutant in scores.ours.survivors]
        parts.append(
            f"Graded by mutation: {plain(scores.ours.summary())}" + " No test notices these:" * bool(diffs)
        )
        parts += limited(diffs, MAX_SURVIVORS)
    return parts


def _running(answer: Answer) -> list[str]:
    paths = answer.suite if len(answer.suite) <= 3 else [answer.examination.out]
    return [
        "### 3. How to run it",
        block(shlex.join(["python", "-m", "pytest", *map(answer.display_path, paths)]), "sh"),
    ]


def _categories(answer: Answer) -> list[str]:
    """Named after the tests that are in the suite, so that it claims no check that was left out."""
    groups = (group for judged in answer.judged_targets for group in judged.target.groups)
    tests = [test for group in groups for test in group.tests for _ in rows(test)]
    titles = (title for report in answer.examination.reports for title in report.draft.categories)
    lines = []
    for title in dict.fromkeys(titles):
        if own := Counter(test.name for test in tests if test.category == title):
            shown = [plain(name.removeprefix("test_").replace("_", " ")) for name in own][:_CHECKS_NAMED]
            more = f"; and {len(own) - len(shown)} more" * (len(own) > len(shown))
            lines.append(f"- **{title}** ({own.total()}): {'; '.join(shown)}{more}")
    if written := len(answer.model_tests.results):
        lines.append(f"- **Meaning** ({written}): what a model read the code as meant to compute")
    return ["### 4. What the tests validate", "\n".join(lines)]


def _listed(answer: Answer, finding: Finding) -> str:
    name = f"**{plain(finding.target)}**, {code_span(answer.where(finding.place))}"
    # A finding with tests can be run again, but of a watched run only the evidence is left.
    evidence = f" {plain(finding.example)}" if finding.example and not finding.tests else ""
    label = f"{name} ({plain(finding.kind)}, id {finding.id})"
    return f"- {label}: {plain(finding.message)}{evidence} *{plain(finding.advice).strip()}*"


def _warnings(answer: Answer) -> list[str]:
    entries = [_listed(answer, finding) for finding in answer.of("warning")]
    entries += [
        f"- **{plain(row['name'])}**: {plain(row['reason'])}"
        for row in answer.targets
        if row["exercised"] and row["reason"]
    ]
    heading = _heading(answer, 5, "Warnings")
    parts = [heading, "\n".join(limited(entries)) or "None."] if answer.suite or entries else []
    if accepted := [_listed(answer, finding) for finding in answer.accepted]:
        file = code_span(answer.display_path(answer.examination.out / dismissals.FILE_NAME))
        parts += [f"Accepted in {file}:", "\n".join(limited(accepted, 5))]
    return parts


def _dismissing(answer: Answer) -> list[str]:
    if not answer.findings:
        return []
    finding = answer.findings[0]
    words = ["dismiss", finding.id, answer.display_path(finding.place.file), "why it is fine"]
    words += [word for run in answer.watched.data for word in ("--run", run["command"])]
    return [f"If a finding needs no action, say so once: {code_span(_command(answer, *words))}."]
