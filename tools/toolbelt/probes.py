"""test-architect's main steps. The work is in `torchprobe`, which is imported only when one is called."""

from collections import Counter
from typing import Annotated

from runbox.errors import InputError
from runbox.files import write_file
from toolbelt.tool import Context, Result, tool

CodePaths = Annotated[
    str | list[str] | None,
    "Python files, notebooks or folders, or PATH::Name for one class, method or function",
]
Out = Annotated[str, "the folder for the suite"]
Commands = Annotated[list[str] | None, "commands to watch as they train, such as: python train.py"]
Changed = Annotated[str | None, "only the files that differ from this git ref, such as HEAD"]
Update = Annotated[bool, "accept changed behaviour and pin it again; only when the user says it is intended"]
TargetName = Annotated[str, "the class or function"]

MAX_FAILURES_SHOWN = 10
_CHECKED_EARLY = "only checked here; report_findings writes it"


@tool("bash")
def examine_code(
    context: Context,
    path: CodePaths = None,
    out: Out = "tests",
    run: Commands = None,
    changed: Changed = None,
    update: Update = False,
    sarif: Annotated[str | None, _CHECKED_EARLY] = None,
    junit: Annotated[str | None, _CHECKED_EARLY] = None,
    export: Annotated[list[str] | None, _CHECKED_EARLY] = None,
) -> Result:
    """Find the PyTorch code, write its pytest suite, run it, and list the bugs and what was not tested."""
    from toolbelt import probe_session
    from torchprobe.answer import brief

    probe_session.files_to_export(context, export or [], sarif, junit)  # refuses a bad name before any work
    code = probe_session.open_codebase(context, path, out, changed)
    if not context.model:
        probe_session.start_job(code)
    answer = probe_session.build_answer(context, code, run, update=update)
    # The playbook makes this call before a large model starts, so the source is included for that model.
    with_source = context.session.model_size == "large" and not context.model
    files = [report.source.file for report in answer.examination.reports if not report.source.error]
    shown = [file for file in files if with_source and context.session.rule_for("read", str(file)) == "allow"]
    return Result("\n".join([brief.text(answer), *brief.numbered_sources(answer, shown)]))


@tool("bash")
def grade_suite(
    context: Context,
    path: CodePaths = None,
    out: Out = "tests",
    mutation: bool = True,
    run: Commands = None,
    changed: Changed = None,
) -> Result:
    """Seed mistakes in a copy of the code, and show those that no test notices."""
    from toolbelt import probe_session
    from torchprobe.answer import brief

    code = probe_session.open_codebase(context, path, out, changed)
    return Result(brief.survivors(probe_session.build_answer(context, code, run, mutation), mutation))


@tool("bash", catches_up=True)
def report_findings(
    context: Context,
    path: CodePaths = None,
    out: Out = "tests",
    mutation: bool = True,
    run: Commands = None,
    changed: Changed = None,
    update: Update = False,
    sarif: Annotated[str | None, "also write the findings to this file, as SARIF"] = None,
    junit: Annotated[str | None, "also write the tests' results to this file, as JUnit XML"] = None,
    export: Annotated[list[str] | None, "also write these files, each in the format of its suffix"] = None,
) -> Result:
    """Give the final answer: bugs, suite, mutation score and warnings. Call this last."""
    from toolbelt import probe_session
    from torchprobe.answer import brief, markdown

    exports = probe_session.files_to_export(context, export or [], sarif, junit)
    code = probe_session.open_codebase(context, path, out, changed)
    answer = probe_session.build_answer(context, code, run, mutation, update)
    if probe_session.offer_fixes(context, answer):
        answer = probe_session.build_answer(
            context, code, run, mutation, update=not answer.examination.changes
        )
    for file, file_format in exports.items():
        write_file(file, file_format.render(answer))
    return Result(brief.text(answer), answer.data(), markdown.view(answer), answer.exit_code)


@tool("bash")
def set_example(
    context: Context,
    target: TargetName,
    path: CodePaths = None,
    build: Annotated[str, "the constructor's arguments, such as: dim=8, heads=2"] = "",
    call: Annotated[str, "the call's arguments, such as: x=torch.randn(batch, length, 8)"] = "",
    out: Out = "tests",
    setup: Annotated[str, "a call that must come first, such as: model.setup_caches(32)"] = "",
    run: Commands = None,
    changed: Changed = None,
) -> Result:
    """Say how to build and call a target, or Class.method, so that the generic checks can run on it."""
    from toolbelt import probe_session
    from torchprobe.answer import brief
    from torchprobe.examination import try_example

    arguments = {
        key: text for key, text in (("build", build), ("setup", setup), ("call", call)) if text.strip()
    }
    code = probe_session.open_codebase(context, path, out, changed)
    origin = "model" if context.model else "user"
    file = try_example(probe_session.examine_codebase(context, code, run), target, arguments, origin)
    answer = probe_session.build_answer(context, code, run)
    return Result(f"The example runs, and is kept in {code.display_path(file)}.\n{brief.text(answer)}")


@tool("bash", offered_to="small")
def add_test(
    context: Context,
    target: TargetName,
    code: Annotated[str, "one `def test_...():` function; torch, pytest, math and the target are imported"],
    path: CodePaths = None,
    bug: Annotated[str, "only if the test fails because the code is wrong: why, in one sentence"] = "",
    out: Out = "tests",
    run: Commands = None,
    changed: Changed = None,
) -> Result:
    """Run a new test. It is kept if it passes, or if it fails and `bug` says why the code is wrong."""
    from toolbelt import probe_session
    from torchprobe.model_tests import one_test

    examination = probe_session.examine_codebase(
        context, probe_session.open_codebase(context, path, out, changed), run
    )
    return Result(one_test.add(examination, target, code, bug))


@tool("bash", offered_to="small")
def run_tests(
    context: Context, path: CodePaths = None, out: Out = "tests", changed: Changed = None
) -> Result:
    """Run the code's suite again as it stands, in a worker that already has torch imported."""
    from toolbelt import probe_session
    from torchprobe.examination import rerun
    from torchprobe.model_tests import records, running, writing

    code = probe_session.open_codebase(context, path, out, changed)
    written = writing.written_for(code, records.load(code.out))
    results = [*rerun(code), *(running.run_files(code, code.out, written).results if written else ())]
    if not results:
        raise InputError(f"{out} has no tests for this code. Call examine_code first.")
    counts = Counter[str](result.outcome for result in results)
    failures = [result for result in results if result.outcome == "failed"]
    lines = [", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())]
    lines += [
        f"FAILED {failure.node}: {running.summary(failure)}" for failure in failures[:MAX_FAILURES_SHOWN]
    ]
    return Result("\n".join(lines), dict(counts), exit_code=int(bool(failures)))
