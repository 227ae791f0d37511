"""Where each row or column has its own metric: "F1 for MRPC, and accuracy for the other tasks"."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from paperlab.drafting.plan import wording
from paperlab.drafting.plan.surroundings import Surroundings
from paperlab.names.parsing import parse_name
from paperlab.sources.document import sentences

Shares = tuple[tuple[str, str], ...]

MAX_LABELS = 200
OTHERS = "\0"  # stands for every label that the sentence does not name

_FOR = re.compile(r"(?i)(?: scores?)?(?: \([^()]*\))? (?:(?:is|are) (?:reported|used|given) )?(?:for|on) ")
_THE_REST = re.compile(r"(?i)\b(?:others?|rest|remaining|otherwise|elsewhere)\b")


def metrics_by_label(labels: Collection[str], around: Surroundings) -> dict[str, str]:
    """Empty unless one sentence shares out several metrics among these labels."""
    if len(labels) > MAX_LABELS:
        return {}
    for shares in (*_sharings(around.near), *_in_prose(around.section), *_in_prose(around.general)):
        found = {label: metric for metric, text in shares for label in labels if _names(text, label)}
        if found:
            rest = next((metric for metric, text in shares if _THE_REST.search(text)), "")
            return {**found, OTHERS: rest} if rest else found
    return {}


@lru_cache(maxsize=64)
def _in_prose(text: str) -> tuple[Shares, ...]:
    """Every table of a plan asks about the same prose."""
    return _sharings(sentences(text))


def _sharings(texts: Iterable[str]) -> tuple[Shares, ...]:
    every = (tuple(_shares(sentence)) for sentence in texts)
    return tuple(shares for shares in every if len({parse_name(metric).metric for metric, _ in shares}) > 1)


def _shares(sentence: str) -> Iterator[tuple[str, str]]:
    """Each metric, with the text that says what it is for: that after it, or else that before it."""
    phrases = wording.metric_phrases(sentence)
    edges = [0, *(edge for phrase in phrases for edge in (phrase.start, phrase.end)), len(sentence)]
    gaps = [sentence[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    follows = any(map(_FOR.match, gaps[1:]))
    for place, phrase in enumerate(phrases):
        if not follows:
            yield phrase.text, gaps[place]
        elif _FOR.match(gaps[place + 1]) or _THE_REST.search(gaps[place + 1]):
            yield phrase.text, gaps[place + 1]


def _names(text: str, label: str) -> bool:
    return bool(label) and bool(re.search(rf"(?i)(?<![\w-]){re.escape(label)}(?![\w-])", text))
