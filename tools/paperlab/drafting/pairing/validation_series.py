"""Finds the validation series by which a checkpoint is picked."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from paperlab.drafting.pairing.lexicon import Lexicon
from paperlab.drafting.pairing.ownership import Match
from paperlab.drafting.pairing.profiles import ReadingProfile
from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name

ByMetric = Mapping[str, Sequence[ReadingProfile]]

_MEAN = frozenset({"mean"})  # "average accuracy" is the plain one


def validation_series_for(match: Match, by_metric: ByMetric) -> ReadingProfile | None:
    """None unless exactly one series of the same training run has that name."""
    offered, claimed, by = match.offered, match.wanted.metric, parse_name(match.wanted.quantity.by)
    metric = by.metric or offered.metric or claimed
    # Beside a bare `Test:` that answers the claim, a bare `Valid:` is the same metric.
    names = [""] if not offered.metric and metric == claimed else [metric, *["accuracy"] * (metric == "top")]
    lexicon = Lexicon([by.words])
    # In "pixel accuracy", the first word is the metric's and not the run's.
    of_the_metric = Lexicon([match.wanted.labels[-1]]).translate(offered.quantity_words).unknown
    of_the_run = (offered.words - set(offered.quantity_words) | of_the_metric) - _MEAN

    def is_it(other: ReadingProfile) -> bool:
        if _MEAN.issuperset(by.words):
            return other.words - _MEAN in (offered.words - _MEAN, of_the_run)
        found, _, unknown = lexicon.translate(other.quantity_words)
        return bool(found) and (other.words - set(other.quantity_words) | unknown) - _MEAN == of_the_run

    found = [
        other
        for name in names
        for other in by_metric.get(name, ())
        if other.is_series and not other.pick and _is_validation_of(offered, other) and is_it(other)
    ]
    if len(found) > 1:
        found = [other for other in found if other.words == offered.words and not by.metric] or [
            other for other in found if other.words - _MEAN == of_the_run
        ]
    return found[0] if len(found) == 1 and known.better_of(metric) else None


def _is_validation_of(offered: ReadingProfile, other: ReadingProfile) -> bool:
    """In the same file, or in a `val.csv` beside a `test.csv`."""
    ours, theirs = (PurePosixPath(one.reading.file) for one in (offered, other))
    is_beside = ours.parent == theirs.parent and parse_name(ours.stem).words == parse_name(theirs.stem).words
    is_held_out = other.split == "validation" or other.split == offered.split == "held-out"
    return (
        is_held_out
        and is_beside
        and offered.reading.command == other.reading.command
        and set(offered.reading.context) == set(other.reading.context)
    )
