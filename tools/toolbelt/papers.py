"""Tools that replicate a paper. A model can start runs and add to a report, but never set a number in it."""

from typing import Annotated, Literal

from toolbelt.access import display_path, writable
from toolbelt.prompts import prompt
from toolbelt.tool import IMAGE_TYPES, Context, Result, tool

Workspace = Annotated[str, "a folder, a git URL, or a name under ./workspace/"]
Seeds = Annotated[list[int] | None, "The seeds to run; leave out for the usual ones."]
MAX_OUTPUTS = 40
Section = Literal["summary", "figures", "code", "differences", "conclusion"]


@tool("edit", subject="name")
def init_workspace(
    context: Context,
    name: Annotated[str, "the new folder's name"],
    example: Annotated[str | None, "start from a worked example: mnist1d or amsgrad"] = None,
) -> Result:
    """Make a folder for a paper's code and plan, in ./workspace/."""
    from paperlab import scaffold, workspace

    parent = writable(context, "workspace")
    with workspace.explained_faults(parent):
        root = display_path(context, scaffold.lay_out(parent, name, example))
    first = (
        "" if example else f"Describe the paper in `{root}/{workspace.PLAN}`, and put your code in `src/`. "
    )
    text = f"Made `{root}`. {first}Replicate it with `orchestrate --agent test-runner {name}`."
    return Result(text, {"workspace": str(parent / name)}, view=text)


@tool("edit", subject="workspace")
def read_claims(
    context: Context,
    workspace: Workspace,
    seeds: Seeds = None,
    full: Annotated[bool, "Run the plan's optional full-length commands."] = False,
    import_results: Annotated[str | None, "A folder of finished results, read in place of training."] = None,
    jobs: Annotated[int | None, "How many runs at a time."] = None,
    executor: Literal["local", "slurm"] = "local",
    partition: Annotated[str | None, "Slurm partition."] = None,
    gpus: Annotated[int, "GPUs for each Slurm job."] = 0,
    minutes: Annotated[int | None, "Time limit of each Slurm job."] = None,
    dry_run: Annotated[bool, "Stop after this step."] = False,
    run: Annotated[list[str] | None, "The commands, in place of those that the plan or README gives."] = None,
    override_seeds: Annotated[
        bool, "Run a script that takes no seed once for each seed all the same."
    ] = False,
    stack: Annotated[
        Literal["today", "dated"] | None, "`dated` takes the packages of the code's date."
    ] = None,
    settle: Annotated[bool, "Show the user's screens even if nothing is open."] = False,
    paper: Annotated[str | None, "The paper: a PDF, a .tex file, a source archive or an arXiv id."] = None,
) -> Result:
    """Start a replication: draft its commands and claims from the paper, plan or README, and check them."""
    from paperlab import preview
    from paperlab.drafting.undrafted import find_undrafted
    from paperlab.run_options import RunOptions, distinct_seeds
    from paperlab.workspace import PLAN
    from toolbelt import paper_choice, paper_questions, paper_session

    root = paper_session.locate(context, workspace)
    options = RunOptions(
        seeds=distinct_seeds(seeds),
        full=full,
        import_results=context.path(import_results) if import_results else None,
        jobs=jobs,
        executor=executor,
        partition=partition,
        gpus=gpus,
        minutes=minutes,
        override_seeds=override_seeds,
    )
    paper_session.start(context, root, options)
    is_new_paper = paper_choice.take_paper(
        context, root, paper, may_ask=not dry_run and paper_session.is_users_job(context)
    )
    with paper_session.open_replication(context, root) as replication:
        paper_session.take_flags(context, replication, run, stack)
        if paper_session.is_users_job(context) and not dry_run:
            paper_questions.choose(
                context, replication, settle or (is_new_paper and replication.plan.file != PLAN)
            )
        problems = [str(problem) for problem in replication.problems()]
        text = view = preview.for_user(replication, problems, paper_session.command_for(context, root))
        if context.model or (context.session.model_size == "large" and not dry_run):
            found = find_undrafted(replication.texts, replication.claims)
            text = preview.for_model(replication, problems, found, display_path(context, root))
        return Result(text, preview.as_json(replication, problems), view=view, final=dry_run)


@tool("bash", subject="workspace")
def run_replication(context: Context, workspace: Workspace, seeds: Seeds = None) -> Result:
    """Run the tests and every seed in the sandbox. What has not changed is not run again."""
    from paperlab import readiness, summary
    from paperlab.listing import listing
    from toolbelt import paper_session

    root = paper_session.locate(context, workspace)
    runs, new = paper_session.run(context, root, seeds)
    lines = [summary.of_runs(runs, new, display_path(context, root))]
    if context.model:
        with paper_session.open_replication(context, root, seeds) as replication:
            assessment = replication.assess(runs)
            lines.append(summary.for_model(assessment))
            if context.session.model_size == "small":
                lines.append(prompt("explain-next"))
            else:
                lines += map(summary.of_repair, readiness.remedies_after(root, replication.claims, runs))
                lines.append(
                    listing(runs, assessment.evidence.outputs, display_path(context, root), "", MAX_OUTPUTS)
                )
    return Result("\n".join(lines))


@tool("bash", subject="workspace", catches_up=True)
def write_report(
    context: Context,
    workspace: Workspace,
    seeds: Seeds = None,
    settle: Annotated[bool, "Show the user's screens even if nothing is open."] = False,
) -> Result:
    """Judge every claim from the recorded runs, write the report, and show its figures."""
    from paperlab import summary
    from paperlab.judging.assessment import Status
    from paperlab.pruning import size_notice
    from paperlab.workspace import REPORT, REPORT_PAGE
    from toolbelt import paper_session

    root = paper_session.locate(context, workspace)
    assessment, published = paper_session.report(context, root, seeds, settle)
    report, kept = (
        display_path(context, root / REPORT),
        [display_path(context, file) for file in published.kept],
    )
    return Result(
        f"{summary.for_model(assessment)}\nThe report is {report}.",
        {
            "report": str(root / REPORT),
            "html": str(root / REPORT_PAGE),
            **summary.as_json(assessment),
            "kept": kept,
        },
        view="\n\n".join(
            filter(
                None,
                (summary.for_terminal(assessment, display_path(context, root), kept), size_notice(root)),
            )
        ),
        exit_code=0 if assessment.status is Status.COMPLETE else 1,
        images=tuple(picture for picture in published.pictures if picture.suffix in IMAGE_TYPES),
    )


@tool("bash", subject="workspace")
def verify_report(
    context: Context,
    workspace: Workspace,
    rerun: Annotated[bool, "also run every seed again, and compare the numbers"] = False,
) -> Result:
    """Check a replication report against its records and sources."""
    from paperlab import summary
    from paperlab.verify import verify
    from toolbelt import paper_session

    root = paper_session.locate(context, workspace)
    with paper_session.locked(context, root):
        found = verify(root, context.job, paper_session.review(root).instead, rerun)
    data = {"verified": not found.problems, "problems": list(found.problems), "status": found.status or None}
    text = summary.of_verification(found)
    return Result(text, data, view=text, exit_code=1 if found.problems else 0)


@tool("bash", subject="workspace", offered_to="small")
def pair_claim(
    context: Context,
    workspace: Workspace,
    claim: Annotated[str, "The claim's name."],
    file: Annotated[str, "The output file, or stdout."],
    key: Annotated[str, "The number's key in it."],
    scale: Annotated[float, "A power of ten that gives the paper's unit: 100 for a percentage."] = 1.0,
    paper: Annotated[float | None, "Only for a claim that is not listed: its value in the plan."] = None,
) -> Result:
    """Say which output an unmeasured claim stands for. Go by names, never by which value is nearest."""
    from paperlab import contributions
    from toolbelt import paper_session

    with paper_session.open_replication(context, paper_session.locate(context, workspace)) as replication:
        return Result(contributions.pair_claim(replication, claim, file, key, scale, paper))


@tool("bash", subject="workspace")
def pair_figure(
    context: Context,
    workspace: Workspace,
    reference: Annotated[str, "The paper's picture, in analysis/reference_images/, or its figure: Figure 2."],
    ours: Annotated[str, "The picture that a run writes."],
) -> Result:
    """Set one of our pictures beside a picture from the paper."""
    from paperlab import contributions
    from toolbelt import paper_session

    with paper_session.open_replication(context, paper_session.locate(context, workspace)) as replication:
        return Result(contributions.pair_figure(replication, reference, ours))


@tool("bash", subject="command", offered_to="small")
def add_command(
    context: Context, workspace: Workspace, command: Annotated[str, "Write {seed} where the seed goes."]
) -> Result:
    """Add a missing evaluation or plotting command to every seed's run. It is kept only if it works."""
    from paperlab import contributions
    from toolbelt import paper_session

    with paper_session.open_replication(context, paper_session.locate(context, workspace)) as replication:
        return Result(contributions.add_command(replication, command))


@tool("bash", subject="command")
def try_cause(
    context: Context,
    workspace: Workspace,
    cause: Annotated[str, "What might explain a gap, in one sentence."],
    command: Annotated[str, "The usual command, changed so that this cause is removed."] = "",
    edits: Annotated[
        list[dict[str, str]] | None,
        "Or a change of the code, tried on a copy. Each has `file`, `old` and `new`.",
    ] = None,
) -> Result:
    """Test an explanation: run a changed command or changed code, and see how much of each gap it closes."""
    from paperlab import contributions
    from toolbelt import paper_session

    with paper_session.open_replication(context, paper_session.locate(context, workspace)) as replication:
        return Result(contributions.try_cause(replication, cause, command, edits or []))


@tool("bash", subject="workspace", takes_answer="text")
def explain(
    context: Context,
    workspace: Workspace,
    text: Annotated[str, "Plain sentences."],
    section: Section = "differences",
) -> Result:
    """Add your explanation to a section of the report, where it is marked as yours."""
    from paperlab import contributions
    from toolbelt import paper_session

    with paper_session.open_replication(context, paper_session.locate(context, workspace)) as replication:
        return Result(contributions.explain(replication, section, text, context.model or "the host's model"))
