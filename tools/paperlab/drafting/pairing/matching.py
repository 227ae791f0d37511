"""Matches all the claims with the readings of one run."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from paperlab.drafting.pairing.captions import with_own_captions
from paperlab.drafting.pairing.ownership import CompetingClaims, Match
from paperlab.drafting.pairing.profiles import ClaimProfile, ReadingProfile
from paperlab.drafting.pairing.ranking import checkpoint_rank
from paperlab.drafting.pairing.scaling import Magnitudes
from paperlab.drafting.pairing.selection import Selection, choose, unpaired
from paperlab.names.units import PERCENT


class Matcher:
    def __init__(self, wanted: Sequence[ClaimProfile]) -> None:
        groups: dict[tuple[object, ...], list[ClaimProfile]] = defaultdict(list)
        self._checkpoints: dict[tuple[object, ...], set[object]] = defaultdict(set)
        for one in with_own_captions(wanted):
            checkpoint = one.quantity.pick, one.quantity.at
            groups[_metrics_for(one), checkpoint].append(one)
            self._checkpoints[one.metric, one.words, one.split].add(checkpoint)
        self._groups = [CompetingClaims(members) for members in groups.values()]

    def choose(self, readings: Sequence[ReadingProfile], magnitudes: Magnitudes) -> dict[str, Selection]:
        by_metric: dict[str, list[ReadingProfile]] = defaultdict(list)
        readings = [offered for offered in readings if offered.reading.named]
        for offered in readings:
            by_metric[offered.metric].append(offered)
        related = [
            [one for metric in _metrics_for(r.members[0]) for one in by_metric[metric]] for r in self._groups
        ]
        matches = [self._matches(group, found) for group, found in zip(self._groups, related, strict=True)]
        contested = _contested([match for found in matches for match in found])
        selections = {}
        for group, candidates, found in zip(self._groups, related, matches, strict=True):
            owned: dict[str, list[Match]] = defaultdict(list)
            for match in found:
                is_contested = id(match.offered) in contested
                owned[match.wanted.quantity.name].append(
                    replace(match, is_doubtful=True) if is_contested else match
                )
            spare = _spare(group.members[0], candidates, found)
            for member in group.members:
                name = member.quantity.name
                own = _by_stated_key(member, readings) if member.quantity.key else owned[name]
                if all(match.is_doubtful for match in own):
                    near = [match.offered for match in own if match.offered.metric]
                    selections[name] = unpaired(member, near or spare, magnitudes)
                else:
                    selections[name] = choose(own, by_metric, magnitudes)
        return selections

    def _matches(self, group: CompetingClaims, related: Sequence[ReadingProfile]) -> list[Match]:
        suited = [offered for offered in related if checkpoint_rank(group.members[0], offered) is not None]
        return list(filter(self._is_distinct, group.matches(suited)))

    def _is_distinct(self, match: Match) -> bool:
        """One number cannot be both the best and the last, nor a best one stand in for a final one."""
        wanted, offered = match.wanted, match.offered
        pick = wanted.quantity.pick
        has_siblings = len(self._checkpoints[wanted.metric, wanted.words, wanted.split]) > 1
        if pick == "last" and offered.pick not in ("", "last"):
            return not (wanted.says_final or has_siblings)
        return pick == "last" or bool(offered.pick) or offered.is_series or not has_siblings


def _contested(matches: Sequence[Match]) -> set[int]:
    """The readings that name no metric, and that would answer claims about different ones."""
    metrics: dict[int, set[str]] = defaultdict(set)
    for match in matches:
        if not match.offered.metric and not match.is_doubtful:
            metrics[id(match.offered)].add(match.wanted.metric)
    return {reading for reading, found in metrics.items() if len(found) > 1 and "" not in found}


def _spare(
    wanted: ClaimProfile, related: Sequence[ReadingProfile], matches: Sequence[Match]
) -> list[ReadingProfile]:
    taken = {id(match.offered) for match in matches if not match.is_doubtful}
    return [
        offered for offered in related if id(offered) not in taken and (offered.metric or not wanted.metric)
    ]


def _by_stated_key(wanted: ClaimProfile, readings: Sequence[ReadingProfile]) -> list[Match]:
    """The readings under the key that the plan itself gives."""
    key = re.split(r"[./]", wanted.quantity.key)
    return [
        Match(wanted, one) for one in readings if re.split(r" ?[./] ?", one.reading.key)[-len(key) :] == key
    ]


def _metrics_for(wanted: ClaimProfile) -> tuple[str, ...]:
    """The metrics that can answer a claim. The empty one is that of readings that name none."""
    metric = wanted.metric
    if metric == "top" or (not metric and wanted.quantity.unit == PERCENT):  # "Top-1", "Linear probe (%)"
        return ("top", "accuracy", "")
    if metric == "accuracy":
        return ("accuracy", "top", "error", "")
    if metric == "error":
        return ("error", "accuracy", "top", "")
    return tuple(dict.fromkeys((metric, "")))
