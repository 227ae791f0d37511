"""Puts a reading into the plan's words, and finds the claims that those words leave possible."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from paperlab.drafting.pairing.captions import Caption
from paperlab.drafting.pairing.lexicon import Lexicon
from paperlab.drafting.pairing.profiles import ClaimProfile, ReadingProfile, Words
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of, parse_name

_SOMETIMES_IDLE = known.PLAIN | {"mean"}
_MEASURED_IN_TRAINING = ("", "time", "memory", "convergence", "return", "regret", "throughput")


@dataclass(frozen=True, eq=False)
class TranslatedReading:
    offered: ReadingProfile
    found: frozenset[str]  # the plan's words that it has
    loose: frozenset[str]  # those of them that it only abbreviates
    extra: frozenset[str]  # the other words of its key
    around: frozenset[str]  # the other words of its headings, file and command
    affixes: frozenset[str]  # those of them that extend the name of a method: `vgg quantized`
    options: tuple[int, ...]  # the claims that it may be about


class Narrower:
    def __init__(self, members: Sequence[ClaimProfile], captions: Sequence[Caption]) -> None:
        self._members = members
        self._captions = captions
        labels = {label for member in members for label in member.labels}
        self.lexicon = Lexicon(sorted(labels))
        self._reversible = {label for label in labels if label[::-1] in labels and label[::-1] != label}
        self._having: dict[str, set[int]] = defaultdict(set)
        self._dimensions: dict[str, set[tuple[str, int]]] = defaultdict(set)
        for index, member in enumerate(members):
            for place, label in enumerate(member.labels):
                for word in label:
                    self._having[word].add(index)
                    self._dimensions[word].add((member.quantity.group, place))
        for index, caption in enumerate(captions):
            for word in caption.words & self._having.keys():
                self._having[word].add(index)

    def narrow(self, readings: Sequence[ReadingProfile]) -> list[TranslatedReading]:
        """The readings that may be about a claim."""
        # A word that some keys of a file carry and others lack is not settled by its name or its command.
        keyed: dict[tuple[str, int], set[str]] = defaultdict(set)
        for offered in readings:
            keyed[offered.source].update(*(self.lexicon.translate(part).found for part in offered.parts))
        usual = self._everywhere(readings)
        every = (self._narrow(offered, keyed[offered.source], usual) for offered in readings)
        return [translated for translated in every if translated.options]

    def _everywhere(self, readings: Sequence[ReadingProfile]) -> set[str]:
        """The plan's words that stand around every reading alike, as in the script's name."""
        found = [
            {word for layer in layers for part in layer for word in self.lexicon.translate(part, True).found}
            for layers in {offered.surroundings for offered in readings}
        ]
        return set.intersection(*found) if len(found) > 1 else set()

    def _narrow(self, offered: ReadingProfile, keyed: set[str], usual: set[str]) -> TranslatedReading:
        """Narrows the claims down by the key, then by what stands around it, the nearest first."""
        parts = [self.lexicon.translate(part, False, offered.names) for part in offered.parts]
        found = {word for part in parts for word in part.found}
        loose = {word for part in parts for word in part.loose}
        extra = {word for part in parts for word in part.unknown}
        options = self._holding(found, None)
        if options == set():
            extra |= found & _SOMETIMES_IDLE
            found -= _SOMETIMES_IDLE
            options = self._holding(found, None)
        around: set[str] = set()
        for place, layer in enumerate(offered.surroundings):
            idle = keyed if place >= len(offered.reading.context) else ()
            translations = [self.lexicon.translate(words, True, offered.names) for words in layer]
            words = {
                word
                for one in translations
                for word in one.found
                if word not in idle and not self._is_settled(word, found, options)
            }
            narrowed = self._holding(words, options)
            if narrowed == set() and words - usual:
                words -= usual
                narrowed = self._holding(words, options)
            options = narrowed
            found |= words
            around.update(word for one in translations for word in one.unknown)
        indices = range(len(self._members)) if options is None else sorted(options)
        fitting = tuple(index for index in indices if self._may_fit(index, offered, found, extra | around))
        affixes = self._affixes(offered)
        return TranslatedReading(
            offered, frozenset(found), frozenset(loose), frozenset(extra), frozenset(around), affixes, fitting
        )

    def _affixes(self, offered: ReadingProfile) -> frozenset[str]:
        """Longer headings are sentences, whose other words say little."""
        headings = (layer[0] for layer in offered.surroundings[: len(offered.reading.context)])
        short = [words for words in headings if sum(anchor_of(word) is None for word in words) <= 2]
        names = [self.lexicon.translate(words) for words in (*short, offered.method)]
        words = {word for name in names if name.found for word in name.unknown if anchor_of(word) is None}
        fields = (re.split("[=:]", heading)[:-1] for heading in offered.reading.context)  # `alias=resnet`
        words -= {word for field in fields for word in parse_name(" ".join(field[:1])).words}
        return frozenset(words - known.PLAIN - known.SPLITS.keys())

    def _holding(self, words: set[str], among: set[int] | None) -> set[int] | None:
        """The claims that have all these words. None stands for every claim."""
        for having in sorted((self._having[word] for word in words), key=len):
            among = having if among is None else among & having
        return among

    def _is_settled(self, word: str, found: set[str], options: set[int] | None) -> bool:
        """Whether a nearer name has said otherwise: `cnn` in the key outranks `mlp` in the file's name."""
        if options is None or not options.isdisjoint(self._having[word]):
            return False
        return word in _SOMETIMES_IDLE or any(
            self._dimensions[word] & self._dimensions[other] for other in found
        )

    def _may_fit(self, index: int, offered: ReadingProfile, found: set[str], unknown: set[str]) -> bool:
        member = self._members[index]
        if not member.required <= found or not _splits_agree(member, offered):
            return False
        directed = [*member.directed, *self._reversible.intersection(member.labels)]
        if any(_is_reversed(label, offered) for label in directed):
            return False
        claimed = member.words | self._captions[index].words
        # ResNet-50 is not ResNet-18, nor CIFAR-100 CIFAR-10.
        lacking = {anchor_of(word) for word in (member.words | member.subject) - found - unknown} - {None, ""}
        return not any(anchor_of(word) in lacking for word in unknown - claimed)


def _is_reversed(label: Words, offered: ReadingProfile) -> bool:
    """`usps_to_mnist` is not "MNIST → USPS"."""
    for layer in (offered.parts, *offered.surroundings):
        words = [word for part in layer for word in part]
        order = tuple(dict.fromkeys(word for word in words if word in label))
        if len(order) > 1:
            return order != tuple(dict.fromkeys(word for word in label if word in order))
    return False


def _splits_agree(member: ClaimProfile, offered: ReadingProfile) -> bool:
    wanted, given = member.split, offered.split
    is_loss = member.metric in ("loss", "cross entropy")
    if wanted and given:
        return wanted == given or ("held-out" in (wanted, given) and "train" not in (wanted, given))
    if wanted == "train":
        return is_loss or offered.is_series
    if wanted:  # a loss that is logged as training goes, and names no split, is the training loss
        return not (is_loss and offered.is_series)
    return given != "train" or is_loss or member.metric in _MEASURED_IN_TRAINING
