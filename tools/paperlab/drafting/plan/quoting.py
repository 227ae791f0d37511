"""Gives each drafted claim its line and quotation, and any sentence that may choose its checkpoint."""

import re
from collections.abc import Sequence

from paperlab.claims.schema import Claim
from paperlab.drafting.plan.checkpoints import checkpoints
from paperlab.names.parsing import parse_name
from paperlab.sources.document import Document, sentences
from paperlab.sources.values import numbers_in
from paperlab.workspace import PLAN

MAX_QUOTE = 200
_LINES_SEARCHED = 12  # a paragraph is known by its first line

# These decide nothing. They only say that a sentence is worth showing before the last epoch is assumed.
_MAY_CHOOSE = re.compile(
    r"(?i)valid|\b(?:val|dev|development|held.?\w*|hold.?out|epoch|ckpt|best|peak\w*)\b"
    r"|checkpoint|snapshot|early|select|cho[os]s|pick|patience"
)


def placed(claims: Sequence[Claim], file: str, source: str) -> list[Claim]:
    lines = source.split("\n")
    numbers: dict[int, set[float]] = {}
    found = []
    for claim in claims:
        first = int(claim.source.rpartition(":")[2] or 1)
        for line in range(first, min(first + _LINES_SEARCHED, len(lines) + 1)):
            if line not in numbers:
                numbers[line] = numbers_in(lines[line - 1][:5000])
            if claim.paper in numbers[line]:
                first = line
                break
        fields: dict[str, object] = {
            "source": f"{file}:{first}",
            "quote": excerpt(lines[first - 1], claim.paper),
        }
        if file != PLAN and claim.paper == 0:  # nobody wrote it for us, so its rounding is all that we have
            fields["tolerance"] = claim.rounding or None
        found.append(claim.model_copy(update=fields))
    return found


def excerpt(line: str, number: float, length: int = MAX_QUOTE) -> str:
    """The line, or of a long one the stretch around the number."""
    line = " ".join(line.split())
    if len(line) <= length:
        return line
    start = max(0, min(line.find(f"{number:g}") - length * 2 // 3, len(line) - length))
    return " ".join(line[start : start + length].split(" ")[bool(start) : -1] or [line[:length]])


def with_checkpoint_notes(claims: Sequence[Claim], document: Document) -> list[Claim]:
    """A claim's `pick` stays only where the plan states it. Else `doubt` holds what we could not read."""
    every = [sentence for text in document.texts for sentence in sentences(text.text)]
    asking_last = [one for one in every if any(asked.pick == "last" for asked in checkpoints(one))]
    is_last = any(
        not re.search(r"(?i)after training|end of training", one) or not _may_choose(one)
        for one in asking_last
    )
    unread = sorted(
        filter(_may_choose, every), key=lambda one: not re.search(r"(?i)valid|\b(?:val|dev)\b", one)
    )
    doubt = unread[0][:MAX_QUOTE] if unread else ""
    names_validation = bool(re.search(r"(?i)valid|\b(?:val|dev|held.?\w*)\b", doubt))
    noted = []
    for claim in claims:
        fields = claim.model_dump(exclude_defaults=True)
        if claim.pick == "last" and claim.at is None:
            says_final = any(parse_name(text).pick == "last" for text in (claim.metric, *claim.of))
            fields |= (
                {"pick": "last"} if is_last or (says_final and not names_validation) else {"doubt": doubt}
            )
        elif claim.pick == "best" and not claim.by and names_validation:
            fields["doubt"] = (
                "" if any(parse_name(text).pick for text in (claim.metric, *claim.of)) else doubt
            )
        noted.append(Claim.model_validate(fields))
    return noted


def _may_choose(sentence: str) -> bool:
    """Whether it may say which checkpoint counts. Any sentence in a non-Latin alphabet may."""
    letters = [character for character in sentence if character.isalpha()]
    return bool(_MAY_CHOOSE.search(sentence)) or 2 * sum(map(str.isascii, letters)) < len(letters)
