"""Keys for the printed numbers that have no name: the line up to the number, with `#` for each number.

In `score: (0.91, 0.88)`, the second is `score: (#, #)`.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from paperlab.outputs.rows import MAX_LABEL

# What may be a measurement although it touches a word: `3.2GFLOPs`, `acc0.91`, `12GiB`, but not `resnet18`.
WITHIN_WORDS = re.compile(
    r"(?<![\d.])\d+\.\d+(?:[eE][-+]?\d{1,3})?(?!\.?\d)|(?<![A-Za-z\d_./@-])\d+(?![\d.-])"
)
_ANY = re.compile(r"\d+\.\d+(?:[eE][-+]?\d{1,3})?(?!\.?\d)|(?<![A-Za-z\d_.@-])\d+(?![\d.])")


class Unnamed(NamedTuple):
    position: int  # which of the line's numbers
    label: str
    unit: str = ""
    has_comma: bool = False  # the next number holds its decimals
    is_share: bool = False  # of the next number


def has_decimal_comma(gaps: Sequence[str], whole: Sequence[bool], index: int) -> bool:
    """`90,5` is one number or two, and nothing on the line says which."""
    return gaps[index + 1] == "," and index + 1 < len(whole) and whole[index] and whole[index + 1]


def unnamed_in(gaps: Sequence[str], whole: Sequence[bool], taken: Collection[int]) -> list[Unnamed]:
    """The numbers between the `gaps`, but for those `taken`."""
    found = []
    for index in range(len(whole)):
        before = "#".join(gaps[: index + 1])
        # "8610 / 10000 correct", which unlike a step's `[3/20]` has words after it.
        if gaps[index + 1].strip() in ("/", "of", "out of") and list(whole[index:]) == [True, True]:
            both = _at(index + 1, f"{before}#{gaps[index + 1]}", gaps)
            if gaps[-1].strip()[:1].isalpha():
                found.append(Unnamed(index, f"{both.label} as a share", "fraction", is_share=True))
        if index in taken:
            continue
        found.append(_at(index, before, gaps))
        if has_decimal_comma(gaps, whole, index) and "," not in (gaps[index], gaps[index + 2]):
            joined = _at(index + 1, f"{before}#,", gaps)
            found.append(Unnamed(index, f"{joined.label} as one number", joined.unit, has_comma=True))
    return found


def within_words(gaps: Sequence[str]) -> Iterator[tuple[str, float]]:
    """The key and the value of each number that the `gaps` themselves hold."""
    text = "#".join(gaps)
    for index, found in enumerate(WITHIN_WORDS.finditer(text)):
        word = re.split(r"[\s\d,;]", text[found.end() :], maxsplit=1)[0]
        yield _label(index, text[: found.start()], word), float(found[0])


def _at(index: int, before: str, gaps: Sequence[str]) -> Unnamed:
    after = gaps[index + 1]
    unit = "%" if after.lstrip().startswith(("%", "％")) else ""
    return Unnamed(index, _label(index, before, after if index + 2 == len(gaps) else " …"), unit)


def _label(index: int, before: str, after: str) -> str:
    before, after = (re.sub(r"\s+", " ", _ANY.sub("#", text)) for text in (before, after))
    if len(before) > MAX_LABEL:
        return f"{before[: MAX_LABEL // 2].strip()} … number {index + 1}"
    return f"{before}#{after[: MAX_LABEL // 2]}".strip()
