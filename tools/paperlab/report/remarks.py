"""Sentences about the claims. Each states something measured, or quotes whoever said it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from paperlab.claims.schema import Cause
from paperlab.judging.assessment import Assessment, causes_by_claim
from paperlab.judging.classes import Class, Verdict
from paperlab.judging.relations import RelationVerdict
from paperlab.judging.spread import spread
from paperlab.report import numbers, readings
from paperlab.wording import sentence

MAX_NAMED = 6
MAX_EMPTY_ROWS = 3


def on_spread(verdict: Verdict) -> list[str]:
    found = spread(verdict)
    side = "falls below" if found.all_on_side == "below" else "lies above"
    luck = "so seed luck is no explanation" if found.beyond_luck else "but their spread leaves room for luck"
    remarks = {
        f"Every seed {side} the paper, {luck}": found.all_on_side,
        "The class depends on the seed": found.class_depends_on_seed,
        "Ours is better than the paper": found.better_than_paper,
        "The mean lies within the paper's error bar": found.within_error_bar,
    }
    return [remark for remark, applies in remarks.items() if applies]


def on_seeds(verdicts: Sequence[Verdict], labels: Mapping[str, str]) -> list[str]:
    named: dict[str, list[str]] = defaultdict(list)
    for verdict in verdicts:
        for remark in on_spread(verdict):
            named[remark].append(labels[verdict.claim.name])
    return [f"{remark}: {some(names)}." for remark, names in sorted(named.items())]


def explained(assessment: Assessment) -> list[tuple[list[Verdict], str]]:
    """The claims that differ, the worst first. Those with one class and one explanation stand together."""
    causes = causes_by_claim(assessment.evidence.claims.causes)
    alike: dict[tuple[Class, str], list[Verdict]] = defaultdict(list)
    for verdict in worst_first(assessment.measured):
        if verdict.grade is not Class.MATCH:
            alike[verdict.grade, _explanation(verdict, causes[verdict.claim.name])].append(verdict)
    return [(verdicts, explanation) for (_, explanation), verdicts in alike.items()]


def not_compared(assessment: Assessment) -> list[tuple[list[Verdict], str]]:
    """The claims with no number and no candidate, by their reason."""
    alike: dict[tuple[Class, str], list[Verdict]] = defaultdict(list)
    for verdict in assessment.having(Class.NOT_MEASURED, Class.OUT_OF_SCOPE):
        if not readings.is_open(assessment, verdict):
            alike[verdict.grade, sentence(verdict.reason)].append(verdict)
    return [(verdicts, reason) for (_, reason), verdicts in alike.items()]


def worst_first(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """A number that was measured tells more than one that was not."""
    ranks = list(Class)
    return sorted(verdicts, key=lambda v: (v.ours is None, -ranks.index(v.grade), -abs(v.relative or 0)))


def most_telling(verdicts: Sequence[Verdict], most: int) -> list[Verdict]:
    """Those in scope, in the paper's order; if they do not all fit, the worst."""
    in_scope = [verdict for verdict in verdicts if verdict.grade is not Class.OUT_OF_SCOPE]
    if len(in_scope) > most:  # rows with no number say little, so a few stand for all
        most = min(most, sum(verdict.ours is not None for verdict in in_scope) + MAX_EMPTY_ROWS)
    chosen = {verdict.claim.name for verdict in worst_first(in_scope)[:most]}
    return [verdict for verdict in in_scope if verdict.claim.name in chosen]


def some(names: Sequence[str]) -> str:
    more = [f"and {len(names) - MAX_NAMED:,} more"] if len(names) > MAX_NAMED else []
    return "; ".join([*names[:MAX_NAMED], *more])


def _explanation(verdict: Verdict, causes: Sequence[Cause]) -> str:
    """Why a measured claim differs, as far as anyone has shown or said."""
    if verdict.fixes:
        return "A bug in the code. Its verified fix stands among the findings."
    parts = [] if verdict.grade is Class.ACCEPTABLE else [sentence(verdict.reason)]
    for trial in verdict.trials:
        if trial.cause not in verdict.reason:
            effect = "closed at least half of the gap" if trial.explains else "did not close half of the gap"
            which = "below" if len(verdict.trials) == 1 else f"“{trial.cause}”"
            parts.append(f"The experiment {which} {effect}.")
    for cause in causes:
        if cause.origin == "model":
            what = "suspects an error in the paper" if cause.paper_issue else "guesses"
            parts.append(sentence(f"The model {what}, which changes nothing: “{cause.cause}”"))
        elif cause.cause not in verdict.reason:
            parts.append(sentence(f"The user names a cause, untested here: “{cause.cause}”"))
    if not parts:
        parts.append("Within 10% of the paper. No cause has been tested.")
    return " ".join(parts)


def on_ruling(ruling: RelationVerdict) -> str:
    if ruling.holds is None:
        return ruling.reason
    means = [numbers.number(mean) for mean in ruling.means]
    relation, observed = ruling.relation, ruling.observed or 0.0
    if relation.kind == "order":
        return _chain(ruling.means, means)
    if relation.kind == "ratio":
        shown = f"{means[0]} / {means[1]} = {numbers.number(observed)}"
    else:
        shown = f"{means[0]} − {means[1]} = {numbers.beside(observed, means[0])}"
    if relation.value is None:
        return shown
    return f"{shown}; the paper has {relation.bound.replace('_', ' ')} {relation.value:g}"


def _chain(values: Sequence[float], shown: Sequence[str]) -> str:
    chain = shown[0]
    for before, after, text in zip(values, values[1:], shown[1:], strict=False):
        chain += f" {'>' if before > after else '<' if before < after else '='} {text}"
    return chain
