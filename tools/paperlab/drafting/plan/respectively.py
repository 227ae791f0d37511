"""Writes out "91% and 93% for VGG and ResNet, respectively" as one sentence for each number."""

import re

from paperlab.sources.values import NUMBER

_SEPARATOR = r"(?:,? and |, )"
_VALUE = rf"(?<![\w.@-])~?{NUMBER}(?: ?± ?{NUMBER})? ?%?(?![\w-])"
_VALUES = re.compile(rf"{_VALUE}(?:{_SEPARATOR}{_VALUE})+")
_RESPECTIVELY = re.compile(r",? respectively\b")
_LINK = (
    r"for|on|with|by|of|at|that|the|in|is|are|(?:reach|achiev|get|obtain|attain|scor|giv|yield|hav|report)\w*"
)
_NAME = rf"(?:the )?(?!(?:{_LINK}|and) )[^\s,]+(?: (?!(?:{_LINK}|and)\b)[^\s,]+){{0,2}}"
_NAMES = re.compile(rf"(?i)(?<!\S){_NAME}(?:{_SEPARATOR}{_NAME})+")
_OPENING = re.compile(r"(?i)(?:on|for|with|in|at) (?:(?! and )[^,\0])+, ")  # "On CIFAR-10, " joins no list
_GAP = "\0"


def _lists_of(count: int, text: str, start: int) -> list[re.Match[str]]:
    lists = (found for found in _NAMES.finditer(text, start) if " and " in found[0])
    return [found for found in lists if len(re.split(_SEPARATOR, found[0])) == count]


def one_for_each(sentence: str) -> list[str]:
    """Where the names cannot be lined up with the numbers, there is no sentence to trust."""
    if not _RESPECTIVELY.search(sentence):
        return [sentence]
    sentence = _RESPECTIVELY.sub("", sentence.replace(_GAP, ""))
    listed = max(_VALUES.finditer(sentence), key=lambda found: len(found[0]), default=None)
    if listed is None:
        return []
    values = re.split(_SEPARATOR, listed[0])
    frame = sentence[: listed.start()] + _GAP + sentence[listed.end() :]
    opening = _OPENING.match(frame)
    lists = _lists_of(len(values), frame, opening.end() if opening else 0) or _lists_of(len(values), frame, 0)
    if len(lists) != 1 or _GAP in lists[0][0]:
        return []
    before, after = frame[: lists[0].start()], frame[lists[0].end() :]
    return [
        (before + name + after).replace(_GAP, value)
        for name, value in zip(re.split(_SEPARATOR, lists[0][0]), values, strict=True)
    ]
