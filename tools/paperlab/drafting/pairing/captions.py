"""What a table's caption says of all its cells, such as their data set, and how a reading bears on that."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from paperlab.drafting.pairing.lexicon import Lexicon
from paperlab.drafting.pairing.profiles import ClaimProfile, ReadingProfile
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of


class Caption:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = frozenset(words)
        self._lexicon = Lexicon([tuple(words)])

    def named_by(self, offered: ReadingProfile) -> frozenset[str]:
        """Its words that the reading has, in its key or around it."""
        around = (words for layer in offered.surroundings for words in layer)
        translations = [
            *(self._lexicon.translate(part, False, offered.names) for part in offered.parts),
            *(self._lexicon.translate(words, True, offered.names) for words in around),
        ]
        return frozenset(word for one in translations for word in one.found)

    def explains(self, offered: ReadingProfile) -> frozenset[str]:
        """The reading's words that it accounts for. "Mean ± std" does not admit `acc_std`."""
        unknown = {word for part in offered.parts for word in self._lexicon.translate(part).unknown}
        return (self.words | (offered.words - unknown)) - (offered.qualifiers & known.QUALIFIERS)

    def explains_around(self, offered: ReadingProfile) -> frozenset[str]:
        """Likewise, of the words in its headings, file and command."""
        parts = [words for layer in offered.surroundings for words in layer]
        unknown = {
            word for words in parts for word in self._lexicon.translate(words, True, offered.names).unknown
        }
        return frozenset(word for words in parts for word in words) - unknown

    def is_contradicted_by(self, words: Iterable[str]) -> bool:
        """`noise=0.2` is not of the table for "40% label noise". A shorter run is the plan's own affair."""
        if all(anchor_of(word) is None for word in self.words):
            return False
        return any(
            anchor_of(word) in self.words - known.ROUTINE and not self._lexicon.translate((word,)).found
            for word in words
        )


def with_own_captions(wanted: Sequence[ClaimProfile]) -> list[ClaimProfile]:
    """Takes out of each caption the words in which its table's rows and columns vary."""
    varied: dict[str, set[str]] = defaultdict(set)
    for one in wanted:
        varied[one.quantity.group] |= one.words
    tables = {group: frozenset(words) for group, words in varied.items()}
    return [
        replace(
            one,
            caption=tuple(word for word in one.caption if word not in varied[one.quantity.group]),
            subject=one.subject - varied[one.quantity.group],
            in_its_table=tables[one.quantity.group],
        )
        for one in wanted
    ]


def captions_of(members: Sequence[ClaimProfile]) -> list[Caption]:
    captions = {words: Caption(words) for words in {member.caption for member in members}}
    return [captions[member.caption] for member in members]
