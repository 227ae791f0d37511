"""Checks that a quotation stands in the sources, and that a number stands in the quotation."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from paperlab.names.units import tidy
from paperlab.outputs.file_kinds import IMAGES
from paperlab.sources.texts import Texts
from paperlab.sources.values import NUMBER, VALUE, Value, numbers_in, parse_value, value_of
from paperlab.workspace import REFERENCE_SCRIPT
from runbox.errors import InputError

MAX_QUOTE = 2000
MAX_PAGES = 500

_MARKUP = re.compile(r"</?[a-zA-Z]+[^<>]{0,80}>|[*_`$\\{}]")


@dataclass(frozen=True)
class Place:
    source: str  # FILE:LINE, or the file alone
    quote: str
    page: int | None = None
    unchecked: bool = False
    text: str = ""  # the whole lines that the quotation touches, since it may cut a number short


def locate(texts: Texts, quote: str, source: str = "", page: int | None = None) -> Place:
    """Line breaks, spacing and markup need not be copied exactly. `source` names the file to try first."""
    if not quote.strip() or len(quote) > MAX_QUOTE:
        raise InputError(
            f"It needs a `quote` of up to {MAX_QUOTE:,} characters: the source's words, with the number."
        )
    file = re.sub(r":\d+$", "", source)
    if file.lower().endswith(IMAGES) and not file.lower().endswith(".pdf"):
        if texts.path(file) is None:
            raise InputError(f"There is no picture {file} among the user's files.")
        return Place(file, quote, unchecked=True, text=quote)
    wanted = squeezed(quote)
    for name, lines in _pages(texts, file):
        bare = list(map(squeezed, lines))
        if wanted and (start := "".join(bare).find(wanted)) >= 0:
            ends = list(accumulate(map(len, bare)))
            first, last = bisect_right(ends, start), bisect_right(ends, start + len(wanted) - 1)
            return Place(
                f"{name}:{first + 1}", " ".join(quote.split()), text="\n".join(lines[first : last + 1])
            )
    raise InputError(
        "Its quotation stands in no plan, README or other page. Copy the words as they are written. "
        "For a table that is only a picture, give the picture's path as `source`."
    )


def in_request(request: str, quote: str) -> Place | None:
    """The user may state the paper's number when they ask for the job. No page confirms it then."""
    is_there = squeezed(quote) and squeezed(quote) in squeezed(request)
    return (
        Place("the user's request", " ".join(quote.split()), unchecked=True, text=request)
        if is_there
        else None
    )


def find_number(texts: Texts, number: str, name: str) -> Place | None:
    """The one line that holds a number as it was typed, and a word of its name, if there is just one."""
    pattern = re.compile(rf"(?<![\d.]){re.escape(number)}(?!\.?\d)")
    words = re.findall(r"[^\W\d_]{3,}", name.casefold())
    for page, lines in _pages(texts, ""):
        found = [(at, line) for at, line in enumerate(lines, 1) if number in line and pattern.search(line)]
        found = [(at, line) for at, line in found if any(word in line.casefold() for word in words)]
        if found:
            return Place(f"{page}:{found[0][0]}", found[0][1]) if len(found) == 1 else None
    return None


def find_value(texts: Texts, number: float) -> Place:
    """The first line of the plan or the reference script that holds a number."""
    for name in filter(None, (texts.main, REFERENCE_SCRIPT)):
        for at, line in enumerate((texts.read(name) or "").split("\n"), 1):
            if number in numbers_in(_spaced(line[:MAX_QUOTE])):
                return Place(f"{name}:{at}", line[:MAX_QUOTE])
    raise InputError(
        f"{number:g} stands neither in {texts.main or 'a plan'} nor in {REFERENCE_SCRIPT}. "
        "Give the value as it is written there."
    )


def value_in(place: Place, number: float) -> Value:
    """The number as the source prints it, with its rounding and any limit that it states."""
    quoted, whole = (_spaced(text) for text in (place.quote, place.text))
    if number not in numbers_in(quoted) & numbers_in(whole):
        raise InputError(
            f"{number:g} does not stand in its quotation. Give the value as it is written there."
        )
    values = (value_of(found, commas) for found in VALUE.finditer(whole) for commas in (False, True))
    bare = (parse_value(found, commas) for found in re.findall(NUMBER, whole) for commas in (False, True))
    return next((one for one in (*values, *bare) if one and one.number == number), Value(number, 0.0))


def _pages(texts: Texts, first: str) -> Iterator[tuple[str, list[str]]]:
    names = [*texts.pages[:MAX_PAGES], REFERENCE_SCRIPT]
    for name in sorted(names, key=lambda name: name != first):
        if (text := texts.read(name)) is not None:
            yield name, text.split("\n")


def squeezed(text: str) -> str:
    return "".join(_MARKUP.sub("", unicodedata.normalize("NFKC", text)).split()).replace("−", "-").casefold()


def _spaced(text: str) -> str:
    """A script without spaces sets its numbers right against its words."""
    text = re.sub(r"\\pm", "±", tidy(text))
    return re.sub(r"(?<=[^\W\d_a-zA-Zµ])(?=\d)|(?<=\d)(?=[^\W\d_a-zA-Zµ])", " ", _MARKUP.sub(" ", text))
