"""Decides, by names alone, which claim a reading is about.

A reading belongs to a claim when no other claim fits its words as well, and nothing in its name speaks of
something else. No value is looked at here.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from paperlab.drafting.pairing.captions import captions_of
from paperlab.drafting.pairing.doubts import Contrast, Overlap, contrast_among, is_doubtful
from paperlab.drafting.pairing.narrowing import Narrower, TranslatedReading
from paperlab.drafting.pairing.profiles import ClaimProfile, ReadingProfile
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of


@dataclass(frozen=True)
class Match:
    wanted: ClaimProfile
    offered: ReadingProfile
    named: frozenset[str] = frozenset()  # the claim's words that the reading has
    loose: frozenset[str] = frozenset()  # those of them that it only abbreviates
    extra: frozenset[str] = frozenset()  # words of its key that the claim lacks
    extra_around: frozenset[str] = frozenset()  # likewise, of its headings, file and command
    is_doubtful: bool = False  # it may be about something that the plan does not list


class CompetingClaims:
    """Claims about one metric and checkpoint, of which at most one can own a given reading."""

    def __init__(self, members: Sequence[ClaimProfile]) -> None:
        self.members = members
        self._captions = captions_of(members)
        self._narrower = Narrower(members, self._captions)
        self._lexicon = self._narrower.lexicon
        self._common = frozenset.intersection(*(member.words for member in members))
        anchors = Counter(anchor_of(word) for word in {word for one in members for word in one.words})
        self._varied = frozenset(anchor for anchor, count in anchors.items() if anchor and count > 1)
        self._namesakes: dict[frozenset[str], list[int]] = defaultdict(list)
        for index, member in enumerate(members):
            self._namesakes[member.words].append(index)

    def matches(self, readings: Sequence[ReadingProfile]) -> list[Match]:
        served: dict[int, list[TranslatedReading]] = defaultdict(list)
        contested = []
        for translated in self._narrower.narrow(readings):
            owners = self._plainest(translated)
            if self._are_one_claim(owners):
                for index in owners:
                    served[index].append(translated)
            else:
                contested.append(translated)
        contrast = contrast_among(
            [[(one.offered, self._unexplained(index, one)) for one in ones] for index, ones in served.items()]
        )
        usual = [frozenset().union(*(one.affixes for one in ones)) for ones in served.values()]
        contrast = replace(contrast, usual_affixes=frozenset.intersection(*usual) if usual else frozenset())
        chosen = [(index, translated) for index, ones in served.items() for translated in ones]
        chosen += [
            (index, translated) for translated in contested for index in self._remaining(translated, served)
        ]
        return [match for index, translated in chosen if (match := self._match(index, translated, contrast))]

    def _plainest(self, translated: TranslatedReading) -> list[int]:
        """`resnet` is "ResNet" rather than "ResNet + mixup"; after that, the captions decide."""
        options = list(translated.options)
        if len(options) == 1:
            return options
        named = [index for index in options if self.members[index].words & translated.found]
        options = named or options
        lacks = {index: self.members[index].words - translated.found for index in options}
        least = min(lacks.values(), key=len)
        says_plain = any(map(self._is_plain_word, translated.extra))
        if (named or not least or says_plain) and all(least <= lack for lack in lacks.values()):
            options = [index for index in options if lacks[index] == least]
        elif says_plain:
            options = self._unchanged(options) or options
        if len({lacks[index] for index in options}) > 1:
            return options
        return self._by_summary(self._by_caption(options, translated), translated)

    def _by_summary(self, options: list[int], translated: TranslatedReading) -> list[int]:
        """Between "Average accuracy" and "Final accuracy", the reading must say which it is."""
        says = ("mean" in translated.extra, translated.offered.pick == "last")
        alike = [at for at in options if (self.members[at].says_mean, self.members[at].says_final) == says]
        is_one_table = len({self.members[at].quantity.group for at in options}) == 1
        return alike if alike and is_one_table else options

    def _by_caption(self, options: list[int], translated: TranslatedReading) -> list[int]:
        hits = {index: self._caption_hits(index, translated) for index in options}
        most = max(hits.values(), key=len)
        if all(hit <= most for hit in hits.values()):
            options = [index for index in options if hits[index] == most]
        if (
            len({self.members[index].quantity.group for index in options}) > 1
            and not translated.offered.split
        ):
            return options
        return [
            index for index in options if self.members[index].split == translated.offered.split
        ] or options

    def _caption_hits(self, index: int, translated: TranslatedReading) -> frozenset[str]:
        caption = self._captions[index]
        return caption.named_by(translated.offered) | (caption.words & translated.found)

    def _skips_caption(self, index: int, translated: TranslatedReading) -> bool:
        """Whether only a caption sets the claim apart from another table's, and the reading lacks it."""
        member = self.members[index]
        return any(
            self.members[other].quantity.group != member.quantity.group
            and not self._are_one_claim((index, other))
            and self._caption_hits(index, translated) <= self._captions[other].words
            for other in self._namesakes[member.words]
        )

    def _is_plain_word(self, word: str) -> bool:
        return word in known.PLAIN or self._lexicon.negates(word)

    def _unchanged(self, options: Sequence[int]) -> list[int]:
        """The claims that say nothing beyond what all the others say, but "baseline" or "without"."""
        positive = {
            index: frozenset(w for w in self.members[index].words - known.PLAIN if not w.startswith("!"))
            for index in options
        }
        least = min(positive.values(), key=len)
        if not all(least <= words for words in positive.values()):
            return []
        others = {word for words in positive.values() for word in words}
        return [
            index
            for index in options
            if positive[index] == least
            and all(word[1:] in others for word in self.members[index].words if word.startswith("!"))
        ]

    def _are_one_claim(self, indices: Sequence[int]) -> bool:
        """A number that two tables repeat is one claim."""
        members = [self.members[index] for index in indices]
        return len({(m.words, m.split, getattr(m.quantity, "paper", None)) for m in members}) == 1

    def _remaining(
        self, translated: TranslatedReading, served: dict[int, list[TranslatedReading]]
    ) -> list[int]:
        """Who gets a reading that fits several claims: the only one that is to be run, or the baseline.

        A claim does not get it merely because all the others already have an output.
        """
        left = [
            index for index in translated.options if index not in served and self.members[index].is_expected
        ]
        if not self._are_one_claim(left):
            return []
        is_only = served.keys().isdisjoint(translated.options)
        return left if is_only or left[0] in self._unchanged(translated.options) else []

    def _unexplained(self, index: int, translated: TranslatedReading) -> frozenset[str]:
        return translated.extra - self._captions[index].explains(translated.offered) - {"mean", "macro"}

    def _match(self, index: int, translated: TranslatedReading, contrast: Contrast) -> Match | None:
        member, caption, offered = self.members[index], self._captions[index], translated.offered
        named = member.words & translated.found
        is_spelt_out = named and member.words - known.PLAIN - self._common <= named
        if not member.is_expected and not is_spelt_out:
            return None
        extra = self._unexplained(index, translated)
        cut_offs = ("", "top", "k", offered.metric)  # recall@20 is no recall@10, however many carry it
        harmless = {word for word in contrast.shared - known.QUALIFIERS if anchor_of(word) not in cut_offs}
        is_other_metric = (extra & offered.qualifiers) - harmless
        if (
            offered.is_no_result
            or is_other_metric
            or caption.is_contradicted_by(translated.extra | translated.around)
        ):
            return None
        naming = [
            part for part in offered.parts if self._lexicon.translate(part).found - set(member.labels[-1])
        ]
        overlap = Overlap(
            wanted=member,
            offered=offered,
            named=named,
            foreign=extra - self._plain_words(member, translated),
            contrast=contrast,
            beside_name=frozenset(word for part in naming for word in part),
            affixes=translated.affixes - caption.words - self._plain_words(member, translated),
            common=self._common,
            is_alone=len(self.members) == 1,
            skips_caption=self._skips_caption(index, translated),
            names_subject=member.subject <= self._caption_hits(index, translated),
            unknown_around=translated.around - caption.explains_around(offered),
            varied=self._varied,
        )
        named_in_all = named | self._caption_hits(index, translated)
        around = translated.around - caption.words
        return Match(
            member, offered, named_in_all, named & translated.loose, extra, around, is_doubtful(overlap)
        )

    def _plain_words(self, member: ClaimProfile, translated: TranslatedReading) -> frozenset[str]:
        """Words that only say "unchanged". `mlp_no_dropout` is the MLP only beside an "MLP + dropout"."""
        if len(translated.options) > 1:
            return frozenset(filter(self._is_plain_word, translated.extra | translated.affixes))
        return known.PLAIN if member.words & translated.found or not member.words else frozenset()
