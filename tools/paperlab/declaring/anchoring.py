"""Checks what a model read in the paper: a cell against its row on the page, a sentence against the text."""

import re
from collections.abc import Sequence
from contextlib import suppress

from paperlab.claims.schema import Claim
from paperlab.declaring.quotes import MAX_QUOTE, Place, locate, squeezed
from paperlab.sources.paper.anchors import Anchor, Finder
from paperlab.sources.paper.cells import is_number
from paperlab.sources.paper.model import StoredPaper
from paperlab.sources.plan import Hyperparameter
from paperlab.sources.texts import Texts
from runbox.errors import InputError


def place_of(claim: Claim, edition: StoredPaper, texts: Texts) -> Place:
    """One that names its `page`, or the paper, must stand there. Any other may quote the README too."""
    is_of_paper = claim.page is not None or claim.source.startswith(
        (edition.name, edition.prefix or edition.name)
    )
    pages = edition.paper.pages
    if claim.page and pages and claim.page > len(pages):
        raise InputError(f"{edition.name} has {len(pages)} pages, and no page {claim.page}.")
    if not is_of_paper and (claim.source or claim.quote) and not re.search(r"\.(?:tex|pdf)\b", claim.source):
        with suppress(InputError):
            return locate(texts, claim.quote, claim.source)
    page, finder = claim.page if pages else None, Finder(edition)
    labels = claim.of or tuple(filter(None, map(str.strip, re.split(r"[,:]", claim.name))))
    if anchor := finder.anchor(claim.paper, [*labels, claim.metric], page):
        _check_column(
            finder, anchor, [*labels, *([claim.metric] if finder.knows(claim.metric, anchor.table) else [])]
        )
        return Place(anchor.source, anchor.quote, anchor.page, text=anchor.text)
    if sentence := quotation(edition, claim.quote, page):
        return sentence
    is_in_text = any(cell.page == page for cell in finder.named(labels))
    if _has_picture(edition, page) and not is_in_text:
        quote = claim.quote or f"{claim.paper:g}"
        return Place(edition.name, quote, page, unchecked=True, text=quote)
    where = f"on page {page} of {edition.name}" if page else f"in {edition.name}"
    raise InputError(
        f"{claim.paper:g} does not stand {where} in line with any label in `of`. Give the row's "
        "label and the number as they are printed, and its `page`. For a sentence, give it as `quote`."
    )


def quotation(edition: StoredPaper, quote: str, page: int | None = None) -> Place | None:
    """Where the words stand in the paper's prose or captions. A row of a table is no sentence."""
    wanted = _letters(quote)
    if not any(map(str.isalpha, wanted)) or len(quote) > MAX_QUOTE:
        return None
    paper = edition.paper
    passages = [(one.text, one.page, edition.place(one.file, one.line)) for one in paper.paragraphs]
    passages += [(one.caption, one.page, edition.name) for one in paper.tables]
    passages += [(one.caption, one.page, edition.name) for one in paper.figures]
    for (text, on, source), (following, _, _) in zip(passages, [*passages[1:], ("", None, "")], strict=True):
        # A sentence may run on into the next column.
        is_here = 0 <= _letters(f"{text} {following}").find(wanted) < len(_letters(text))
        if is_here and (page is None or on in (page, None)):
            typeset = (
                one.number for one in paper.pages if wanted in _letters("".join(p.text for p in one.phrases))
            )
            return Place(
                source, " ".join(quote.split()), on or next(typeset, None), text=f"{text} {following}"
            )
    return None


def checked_setting(edition: StoredPaper, name: str, value: str, quote: str) -> Hyperparameter:
    place = quotation(edition, quote)
    if place is None:
        raise InputError(
            f"Its quotation does not stand in {edition.name}. Copy the words as they are written."
        )
    pattern = r"\s*".join(map(re.escape, squeezed(value)))
    edges = (r"(?<![\d.])", r"(?!\.?\d)") if is_number(value) else ("", "")
    if not value.strip() or not all(
        re.search(pattern.join(edges), text, re.IGNORECASE) for text in (place.quote, place.text)
    ):
        raise InputError(f"{value!r} does not stand in its quotation. Give the value as it is written there.")
    where = f"{edition.name}, page {place.page}" if place.page else place.source
    return Hyperparameter(name, value, f"{where}, found by a model: “{place.quote}”")


def _letters(text: str) -> str:
    return squeezed(text).replace("-", "").replace("^", "")


def _check_column(finder: Finder, anchor: Anchor, labels: Sequence[str]) -> None:
    """Refuse a number of the right row where the labels plainly name another cell of the table."""
    named = finder.named(labels, anchor.table) if anchor.table else []
    if named and all(cell.value.number != anchor.value.number for cell in named):
        raise InputError(
            f"{anchor.value.number:g} stands in another row or column. At {', '.join(labels)}, the table has "
            f"{named[0].text}. Give every label of the cell's row and column, as printed."
        )


def _has_picture(edition: StoredPaper, page: int | None) -> bool:
    """Whether the page has a table that no text can confirm."""
    paper = edition.paper
    is_scan = any(one.number == page and one.images and not one.phrases for one in paper.pages)
    return is_scan or any(table.is_picture and table.page == page for table in paper.tables)
