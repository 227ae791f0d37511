"""Pairs the paper's figures with the pictures that a run drew, by their names."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from paperlab.claims.schema import Claims, Figure
from paperlab.drafting.plan.wording import numbered
from paperlab.measuring.measurement import Seed
from paperlab.measuring.patterns import covering
from paperlab.names import vocabulary as known
from paperlab.names.parsing import anchor_of, parse_name
from paperlab.outputs.reading import Outputs

MAX_UNPAIRED = 12
_IDLE = {"ours", "plot", "seed", "replication", "comparison"}


def pair_figures(claims: Claims, runs: Mapping[Seed, Outputs]) -> tuple[Figure, ...]:
    seed, run = next(iter(runs.items()), (None, Outputs()))
    # A PDF cannot be shown in a report, so it counts only where there is no other form of the picture.
    shown = {PurePosixPath(image).with_suffix("") for image in run.images if not image.endswith(".pdf")}
    images = [
        covering({seed: image})
        for image in run.images
        if "reference_images/" not in image
        and not (image.endswith(".pdf") and PurePosixPath(image).with_suffix("") in shown)
    ]
    settled = {f.name: f.ours for f in claims.figures if f.ours and (f.origin != "tool" or f.ours in images)}
    figures = [figure for figure in claims.figures if figure.name not in settled]
    free = [image for image in images if image not in settled.values()]
    scores = {(figure.name, image): _likeness(figure, image) for figure in figures for image in free}
    for (name, image), score in scores.items():
        rivals = [scores[name, other] for other in free if other != image]
        rivals += [scores[figure.name, image] for figure in figures if figure.name != name]
        if score >= 0 and all(score > max(rival, 0) for rival in rivals) and (score or len(images) == 1):
            settled[name] = image
    paired = [
        figure.model_copy(update={"ours": settled.get(figure.name, figure.ours)}) for figure in claims.figures
    ]
    alone = [image for image in images if image not in settled.values()][:MAX_UNPAIRED]
    return (*paired, *(Figure(name=image, ours=image, origin="tool") for image in alone))


def _likeness(figure: Figure, image: str) -> int:
    """How many words the names share; negative where they name different things."""
    stem, reference = PurePosixPath(image).stem, PurePosixPath(figure.reference).stem
    if stem == reference:
        return 100
    numbers = numbered(stem), numbered(reference) or numbered(figure.name)
    if all(numbers):
        return 50 + len(_words(stem) & _words(reference)) if numbers[0] == numbers[1] else -1
    ours, theirs = _words(stem), _words(reference) | _words(figure.name)
    metrics = ours & known.METRICS.keys(), theirs & known.METRICS.keys()
    if (all(metrics) and metrics[0].isdisjoint(metrics[1])) or (ours and theirs and ours.isdisjoint(theirs)):
        return -1
    return len(ours & theirs)


def _words(text: str) -> set[str]:
    name = parse_name(text.replace("{seed}", ""))
    return {word for word in (*name.label, name.split) if word and anchor_of(word) != "seed"} - _IDLE
