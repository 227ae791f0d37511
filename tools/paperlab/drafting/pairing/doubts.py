"""Whether a reading that fits a claim best may still be about something that the plan does not list.

Take `tta_acc` where the plan never says "tta". If every result has that word, it is ignored. If the run also
gives a plain `acc`, the word marks a different result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from paperlab.drafting.pairing.profiles import ClaimProfile, ReadingProfile
from paperlab.drafting.pairing.scaling import is_complement
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of

Words = frozenset[str]


@dataclass(frozen=True)
class Contrast:
    """How a run uses the words that the plan lacks."""

    shared: Words  # even the plainest readings of every claim carry them
    telling: Words  # they set a reading apart from a plainer one for the same claim
    usual_affixes: Words = frozenset()  # headings and commands add them to the name of every method


@dataclass(frozen=True)
class Overlap:
    """How a reading's words compare with a claim's."""

    wanted: ClaimProfile
    offered: ReadingProfile
    named: Words  # the claim's words that the reading has
    foreign: Words  # words of its key that nothing about the claim accounts for
    contrast: Contrast
    beside_name: Words  # words in the same part of the key as the claim's name
    affixes: Words  # likewise, in a heading or a command
    common: Words  # the words that all its rivals have too
    is_alone: bool  # the claim has no rivals
    skips_caption: bool  # another table has the same row, and the reading does not say which is meant
    names_subject: bool  # it has every proper name of the caption, if there is any
    unknown_around: Words  # words of its headings, file and command that the plan lacks
    varied: Words  # the words that the plan gives with several numbers


def contrast_among(claims: Sequence[Sequence[tuple[ReadingProfile, Words]]]) -> Contrast:
    """`claims` holds, for each claim, its readings with the words that it leaves unexplained."""
    carried = []
    telling: set[str] = set()
    for readings in claims:
        with_metric = [(offered, extra) for offered, extra in readings if offered.metric] or readings
        fewest = min(len(extra) for _, extra in with_metric)
        plainest = [(offered, extra) for offered, extra in with_metric if len(extra) == fewest]
        carried.append(frozenset(word for _, extra in plainest for word in extra))
        sources = {offered.source for offered, _ in plainest}
        telling.update(*(extra - carried[-1] for offered, extra in with_metric if offered.source in sources))
    return Contrast(frozenset.intersection(*carried) if len(carried) > 1 else frozenset(), frozenset(telling))


def is_doubtful(overlap: Overlap) -> bool:
    foreign = frozenset(filter(_could_name_a_method, overlap.foreign))
    checks = (
        _lacks_a_metric,
        _is_another_quantity,
        _names_another_method,
        _swaps_a_word,
        _is_variant,
        _is_of_a_third_table,
        _has_another_subject,
        _has_a_longer_name,
        _shares_only_a_number,
    )
    return _is_one_sample(overlap) or any(check(overlap, foreign) for check in checks)


def _is_one_sample(overlap: Overlap) -> bool:
    """The last fold, or the last episode, is not the result."""
    wanted, offered = overlap.wanted, overlap.offered
    if offered.is_one_of_many or wanted.quantity.pick != "last" or wanted.quantity.at is not None:
        return offered.is_one_of_many
    is_single = offered.is_series and "mean" not in offered.words and not offered.pick
    is_uncounted = offered.reading.axis in ("", "episode") and offered.reading.points[-1].line is not None
    return offered.holds_events or (wanted.says_mean and is_single and is_uncounted)


def _lacks_a_metric(overlap: Overlap, foreign: Words) -> bool:
    """With no metric on one side to go by, every word counts."""
    wanted = overlap.wanted
    is_routine = any(
        word in known.ROUTINE for word in overlap.foreign.intersection(overlap.offered.quantity_words)
    )
    if is_routine and not overlap.offered.metric:  # `lr` or `epoch`, in a file that is named for the method
        return True
    if wanted.metric:
        return not overlap.offered.metric and (not overlap.named or bool(foreign))
    *names, own = wanted.labels
    # The name of a table's only row tells nothing apart, so a script need not print it.
    needed = [label for label in names if not (own and overlap.common.issuperset(label))]
    is_incomplete = any(label and overlap.named.isdisjoint(label) for label in needed)
    if own and overlap.named.isdisjoint(own) and overlap.offered.metric:
        return True
    return is_incomplete or not overlap.named or bool(foreign - overlap.contrast.shared)


def _is_another_quantity(overlap: Overlap, foreign: Words) -> bool:
    """`energy_mae` is not "force MAE", nor is a "rotation error" what an accuracy leaves over."""
    own = frozenset(overlap.wanted.labels[-1]) - known.PLAIN
    if not own or not own.isdisjoint(overlap.named):
        return False
    is_general = own <= known.UNSPECIFIC
    is_swapped = not foreign.isdisjoint(overlap.offered.quantity_words)
    # Among several accuracies, one "in the external cohort" must be called so.
    sets_it_apart = not overlap.named and not own <= overlap.common | known.UNSPECIFIC
    return not is_general and (is_swapped or sets_it_apart or is_complement(overlap.wanted, overlap.offered))


def _names_another_method(overlap: Overlap, foreign: Words) -> bool:
    """`--model mlp` is not the run of a table's only row, "CNN"."""
    if not overlap.is_alone and not overlap.named and foreign - overlap.contrast.shared:
        return True
    of_other_cells = (foreign | overlap.unknown_around) & overlap.wanted.in_its_table
    if of_other_cells and not overlap.wanted.words <= overlap.named:
        return True
    is_unnamed = any(overlap.wanted.labels[:-1]) and not overlap.named
    return is_unnamed and any(map(_could_name_a_method, overlap.offered.method))


def _swaps_a_word(overlap: Overlap, foreign: Words) -> bool:
    """It lacks a word of the claim's and has another instead: `resnet_wide` for "ResNet small"."""
    for label in overlap.wanted.labels[:-1]:
        lacking = {word for word in label if word != "ours"} - overlap.named
        is_absent = overlap.named.isdisjoint(label)
        # With no metric, the label may be one: `sq_rel` for "Abs Rel". A number names its own label.
        is_exact = not overlap.wanted.metric and all(anchor_of(word) is None for word in label)
        if lacking - known.PLAIN and (
            foreign if is_absent or is_exact else foreign - overlap.contrast.shared
        ):
            return True
    return False


def _is_variant(overlap: Overlap, foreign: Words) -> bool:
    """`resnet_pruned` is not "ResNet", nor is `deit.tta_acc` the plain score where the ViT has both."""
    own = foreign - overlap.contrast.shared
    affixes = filter(_could_name_a_method, overlap.affixes - overlap.contrast.usual_affixes)
    is_in_name = not overlap.is_alone and (any(affixes) or not own.isdisjoint(overlap.beside_name))
    return is_in_name or not own.isdisjoint(overlap.contrast.telling)


def _is_of_a_third_table(overlap: Overlap, foreign: Words) -> bool:
    """Between tables for an internal and an external cohort, `pilot` belongs to neither."""
    return overlap.skips_caption and (bool(foreign) or overlap.offered.split != overlap.wanted.split)


def _has_another_subject(overlap: Overlap, foreign: Words) -> bool:
    """The claim is about something that the run does not name, and the run about something else."""
    about = (word for name in overlap.offered.about for word in name)
    others = frozenset(filter(_could_name_a_method, overlap.unknown_around.intersection(about)))
    labels = (set(label) - known.PLAIN - {"ours"} for label in overlap.wanted.labels[:-1])
    lacks_a_label = any(label and overlap.named.isdisjoint(label) for label in labels)
    return bool(others if lacks_a_label else ()) or (not overlap.names_subject and bool(others | foreign))


def _has_a_longer_name(overlap: Overlap, foreign: Words) -> bool:
    """`fashion_mnist` is not MNIST, even where every result carries it."""
    wanted, offered = overlap.wanted, overlap.offered
    in_keys = (foreign, offered.parts[:-1], wanted.subject | overlap.common)
    around = (overlap.unknown_around, offered.about, wanted.subject | wanted.words)
    return any(
        first in unknown and second in own and len(second) > 1 and _could_name_a_method(first)
        for unknown, names, own in (in_keys, around)
        for name in names
        for first, second in pairwise(name)
    )


def _shares_only_a_number(overlap: Overlap, foreign: Words) -> bool:
    """`--k 10` may be the row "Rank 10" beside a "Rank 20", but it is not CIFAR-10 beside SVHN."""
    for label in overlap.wanted.labels[:-1]:
        anchors = {anchor_of(word) for word in overlap.named.intersection(label)}
        if anchors and not anchors & {None, "", *overlap.varied} and not overlap.common.issuperset(label):
            return True
    return False


def _could_name_a_method(word: str) -> bool:
    return word.partition("#")[0] not in known.ROUTINE
