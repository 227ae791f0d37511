"""The paper's figures: the reference images, what the plan calls them, and the claims that they show."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from paperlab.claims.schema import Claim, Figure
from paperlab.drafting.plan.wording import numbered
from paperlab.names.parsing import parse_name
from paperlab.outputs.file_kinds import IMAGES
from paperlab.sources.document import Document, Table, sentences
from paperlab.sources.script import Drawing, Picture
from paperlab.workspace import REFERENCE_IMAGES, REFERENCE_SCRIPT

_PATH = re.compile(r"(?i)(?<![\w./{}:-])[\w./{}-]{1,200}\.(?:png|jpe?g|svg|gif|webp)\b")


def find_figures(
    document: Document, drawing: Drawing, images: Sequence[str], claims: Sequence[Claim]
) -> list[Figure]:
    drawn = {f"{REFERENCE_IMAGES}/{picture.file}": picture for picture in drawing.pictures if picture.file}
    references = dict.fromkeys([*(image for image in images if image.lower().endswith(IMAGES)), *drawn], "")
    stated: dict[str, str] = {}
    for text in _statements(document):
        paths = list(dict.fromkeys(_PATH.findall(text)))
        theirs = [
            _reference(path)
            for path in paths
            if "reference" in path or (_reference(path) in references and "/" not in path)
        ]
        ours = [
            path
            for path in paths
            if ("reference" not in path and "/" in path) or _reference(path) not in theirs
        ]
        for path in theirs:
            references[path] = references.get(path) or (
                numbered(_PATH.sub("", text)) if len(theirs) == 1 else ""
            )
        if len(theirs) == len(ours) == 1:
            stated[theirs[0]] = ours[0]
    figures: dict[str, Figure] = {}
    for path, called in references.items():
        stem = PurePosixPath(path).stem
        if path.endswith(".pdf") and any(
            PurePosixPath(other).stem == stem for other in references if other != path
        ):
            continue
        number = called or numbered(stem)
        words = (
            re.sub(r"(?i)^(?:fig(?:ure)?|tab(?:le)?)[_ -]?\w?\d+[a-d]?", "", stem)
            .replace("_", " ")
            .strip(" -")
        )
        name = ": ".join(filter(None, (number, words))) or stem
        name = path if name in figures else name
        shown = _shown(number, stem, drawn.get(path), claims)
        figures[name] = Figure(
            name=name, reference=path, ours=stated.get(path, ""), claims=shown, origin="tool"
        )
    return list(figures.values())


def _statements(document: Document) -> list[str]:
    texts = [
        sentence
        for text in document.texts
        for sentence in (*sentences(text.text), *(f"{text.text} {image}" for image in text.images))
    ]
    return texts + [
        " ".join(row.cells) for block in document.blocks if isinstance(block, Table) for row in block.rows
    ]


def _reference(path: str) -> str:
    return f"{REFERENCE_IMAGES}/{PurePosixPath(path).name}"


def _shown(number: str, stem: str, picture: Picture | None, claims: Sequence[Claim]) -> tuple[str, ...]:
    """The claims that a picture draws, or whose table has its number, or failing those its metric."""
    marks = [mark for panel in picture.panels for mark in panel.marks] if picture else []
    sources = {f"{REFERENCE_SCRIPT}:{mark.line}" for mark in marks}
    values = {
        float(f"{value:.4g}")
        for mark in marks
        for value in (*mark.y, *mark.x)
        if isinstance(value, int | float)
    }
    own = [claim for claim in claims if claim.source in sources and claim.paper in values]
    own = own or [claim for claim in claims if number and numbered(claim.group) == number]
    if not own:
        metric = parse_name(stem).metric
        unnumbered = [claim for claim in claims if not (number and numbered(claim.group))]
        own = [
            claim
            for claim in unnumbered
            if metric and parse_name(claim.metric).metric == metric and (not marks or claim.paper in values)
        ]
    return tuple(claim.name for claim in own)
