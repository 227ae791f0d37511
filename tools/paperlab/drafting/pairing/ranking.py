"""Which of two readings about the same claim answers it more exactly. No value is looked at here."""

from typing import NamedTuple

from paperlab.claims.schema import Better
from paperlab.drafting.pairing.ownership import Match
from paperlab.drafting.pairing.profiles import ClaimProfile, ReadingProfile
from paperlab.drafting.pairing.scaling import is_complement
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of

_EXTREMES = {"higher": "max", "lower": "min", None: None}


class _Faults(NamedTuple):
    metric: int
    split: int
    restarts: int
    abbreviations: int


def own_better(wanted: ClaimProfile, offered: ReadingProfile) -> Better | None:
    """Which way the reading itself is better."""
    return known.better_of(offered.metric) if is_complement(wanted, offered) else wanted.better


def checkpoint_rank(wanted: ClaimProfile, offered: ReadingProfile) -> int | None:
    """How well a reading's checkpoint suits: 0 is best, None not at all."""
    quantity = wanted.quantity
    given = "best" if offered.pick == _EXTREMES[own_better(wanted, offered)] else offered.pick
    asked = "best" if quantity.pick == _EXTREMES[wanted.better] else quantity.pick
    if offered.at is not None:
        return 0 if offered.at == quantity.at else None
    if quantity.at is not None:
        has_step = any(point.step == quantity.at for point in offered.reading.points)
        return 1 if has_step and not given else None
    if given:
        return 0 if given == asked else {("last", "best"): 3}.get((asked, given))
    if offered.is_series:
        return 2 if asked == "last" else 1
    # A score taken once is the script's result: after early stopping, that of the chosen checkpoint.
    return {"last": 1, "best": 0 if quantity.by else 2}.get(asked)


def best_of(matches: list[Match]) -> list[Match]:
    """The matches that no other outranks."""
    return [one for one in matches if not any(_outranks(other, one) for other in matches)] or matches


def _outranks(first: Match, second: Match) -> bool:
    """Better in some respect, and worse in none."""
    ours, theirs = _faults(first), _faults(second)
    if any(a > b for a, b in zip(ours, theirs, strict=True)) or not first.extra <= second.extra:
        return False
    if ours.metric < theirs.metric:
        return True
    if not first.named >= second.named:
        return False
    if first.extra < second.extra:
        return True
    if _leaves_split_open(first, second):
        return False
    if first.named > second.named:
        return True
    rank, other_rank = (checkpoint_rank(match.wanted, match.offered) or 0 for match in (first, second))
    if rank != other_rank:
        return rank < other_rank
    return ours != theirs or _is_plainer_run(first, second)


def _faults(match: Match) -> _Faults:
    wanted, offered = match.wanted, match.offered
    return _Faults(
        metric=int(is_complement(wanted, offered)) if offered.metric else 2,
        split=int(bool(wanted.split) and offered.split != wanted.split),
        restarts=int(offered.reading.restarts),
        abbreviations=len(match.loose),
    )


def _leaves_split_open(first: Match, second: Match) -> bool:
    """Whether the two differ in a split that the plan does not choose between."""
    ours, theirs = first.offered, second.offered
    splits = {ours.split, theirs.split}
    if first.wanted.split or len(splits) == 1:
        return False
    # A test score taken once stands above the validation scores that steered the training.
    steers = theirs.split == "validation" and (theirs.is_series or theirs.pick == "best")
    if steers and ours.split in ("test", "") and not ours.is_series:
        return False
    return "validation" in splits or (first.wanted.metric == "loss" and splits != {"train", ""})


def _is_plainer_run(first: Match, second: Match) -> bool:
    """`--model mlp` is the MLP sooner than `--model mlp --ema` is."""
    ours, theirs = first.offered.reading, second.offered.reading
    are_two_runs = ours.file == theirs.file or ours.command != theirs.command
    anchors = {anchor_of(word) for word in first.extra_around} - {None}
    is_renumbered = any(anchor_of(word) in anchors for word in second.extra_around - first.extra_around)
    return are_two_runs and first.extra_around < second.extra_around and not is_renumbered
