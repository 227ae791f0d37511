"""The questions that a replication asks the user when no model is at work."""

from collections.abc import Sequence
from functools import cache

from paperlab import readiness
from paperlab.drafting.undrafted import find_undrafted
from paperlab.judging.assessment import Assessment
from paperlab.listing import log_line
from paperlab.readiness import DatedStack, Remedy
from paperlab.replication import Replication
from paperlab.runs.record import Runs
from paperlab.runs.suite import has_tests
from paperlab.settling.answers import Answers
from paperlab.settling.board import Board
from paperlab.settling.checklist import Checklist, Item
from paperlab.settling.choosing import CHOSEN, choosing_screen, save_choices
from paperlab.workspace import PLAN
from runbox.errors import Cancelled
from toolbelt.tool import Context

_GIVE_UP = "Write the report as it is"


def choose(context: Context, replication: Replication, again: bool) -> None:
    """Lets the user choose the commands and claims, unless that is done or a plan gives both. `again`
    insists.
    """
    claims = replication.claims
    is_whole = bool(claims.claims or claims.relations or claims.figures) and bool(claims.commands)
    is_chosen = CHOSEN in replication.claims_file.seals or replication.plan.file == PLAN
    is_chosen = is_chosen or any(claim.origin != "tool" for claim in claims.claims)
    if (is_whole and is_chosen and not again) or not context.session.has_screen:
        return
    tests = len(replication.files.python_files("tests")) * has_tests(replication.files)
    screen = choosing_screen(claims, find_undrafted(replication.texts, claims), replication.texts, tests)
    _show_or_cancel(context, screen)
    save_choices(replication.texts, screen)
    replication.reload_claims()


def get_ready(context: Context, replication: Replication) -> None:
    """Offers fixes for what the check before the runs found. Later jobs offer them only if a command needs
    one.
    """
    root, job = replication.root, replication.job
    remedies = readiness.remedies_before(root, replication.claims, replication.every_command(), job)
    is_first = replication.plan.file != PLAN and not replication.has_run()
    needed = [remedy for remedy in remedies if remedy.is_needed]
    if context.session.has_screen and (needed or (remedies and is_first)):
        items = [
            Item("Before it runs", r.text, not isinstance(r.change, DatedStack), r, r.why) for r in remedies
        ]
        screen = Checklist("Your files stay as they are, and the report lists each of these.", items)
        _show_or_cancel(context, screen)
        _apply(replication, [item.value for item in screen.ticked if isinstance(item.value, Remedy)])
    elif needed and context.session.confirm(_question("The code imports what no requirement names.", needed)):
        _apply(replication, needed)


def repair(context: Context, replication: Replication, runs: Runs) -> bool:
    """True if a crash called for a patch, and the user agreed to it."""
    remedies = readiness.remedies_after(replication.root, replication.claims, runs)
    if not remedies:
        return _change_packages(context, replication, runs)
    if context.session.confirm(_question(f"A command crashed. {runs.crashed[0].failure}", remedies)):
        _apply(replication, remedies)
        return True
    if not context.session.has_screen:
        context.session.tell(
            f"{'. '.join(remedy.text for remedy in remedies)}. To have that done, add --yes."
        )
    return False


def _change_packages(context: Context, replication: Replication, runs: Runs) -> bool:
    """Offers other packages if every command of a published repository crashed. True if any were taken."""
    has_started = any(not step.failure for record in runs.seeds for step in record.steps)
    if has_started or not runs.crashed or replication.plan.file == PLAN or not context.session.has_screen:
        return False
    dated = readiness.dated_stack(replication.root, replication.claims, replication.job)
    question = (
        f"Every command crashed. {runs.crashed[0].failure}\nChoose, or type a requirement such as pandas<2."
    )
    answer = context.session.ask(question, (_GIVE_UP, *([dated.text] if dated else [])))
    if answer in (None, _GIVE_UP):
        return False
    _apply(replication, [dated if dated and answer == dated.text else readiness.typed_package(str(answer))])
    return True


def settle(context: Context, replication: Replication, assessment: Assessment, again: bool) -> bool:
    """Lets the user pair the open claims with outputs. True if they answered any."""
    evidence = assessment.evidence
    in_scope = [claim for claim in evidence.claims.claims if not claim.out_of_scope]
    is_open = any(evidence.pairing.measurements[claim.name].candidates for claim in in_scope)
    if not (is_open or (again and in_scope)) or not context.session.has_screen or replication.options.full:
        return False
    answers = Answers(replication.claims, evidence.pairing, evidence.outputs)
    line_of = cache(lambda option: log_line(replication.root, evidence.runs, option))
    try:
        context.session.show(Board(answers, line_of))
    finally:  # Ctrl-C costs no answer
        answers.save(replication.root)
    replication.reload_claims()
    return bool(answers.given)


def _show_or_cancel(context: Context, screen: Checklist) -> None:
    context.session.show(screen)
    if not screen.confirmed:
        raise Cancelled


def _question(cause: str, remedies: Sequence[Remedy]) -> str:
    return "\n".join([cause, *(f"- {remedy.text}. {remedy.why}".strip() for remedy in remedies), "Do so?"])


def _apply(replication: Replication, remedies: Sequence[Remedy]) -> None:
    readiness.apply(replication.root, remedies)
    replication.reload_claims()
