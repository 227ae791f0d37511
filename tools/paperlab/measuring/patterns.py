"""File names and keys that differ from seed to seed: `runs/seed{seed}/events.out.tfevents.*`."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from paperlab.measuring.measurement import Seed
from paperlab.outputs.formats import every_format

_STAMP = re.compile(
    "".join(f"{one.stamp}|" for one in every_format() if one.stamp) + r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d[^/]*"
    r"|\d{4}-?\d\d-?\d\d[-_T/]\d\d[-:]?\d\d[-:]?\d\d|(?<![\d.])1[5-9]\d{8}(?!\d)"
)


def without_stamps(path: str) -> str:
    """The numbers of a date or a time could be taken for a plan's."""
    return _STAMP.sub("", path)


def fits(pattern: str, text: str, seed: Seed) -> bool:
    pattern = pattern.removeprefix("./").replace("{seed}", "*" if seed is None else str(seed))
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def covering(texts: Mapping[Seed, str]) -> str:
    """A pattern that fits each seed's text."""
    patterns = {
        seed: re.sub(rf"(?i)(seed[ _=-]?){seed}(?!\d)", r"\1{seed}", _STAMP.sub("*", text))
        for seed, text in texts.items()
    }
    parts = [re.split(r"(\d+)", pattern) for pattern in patterns.values()]
    if len({len(one) for one in parts}) > 1:
        return next(iter(patterns.values()))
    merged = []
    for column in zip(*parts, strict=True):
        is_seed = column == tuple(map(str, patterns))
        merged.append(column[0] if len(set(column)) == 1 else "{seed}" if is_seed else "*")
    return "".join(merged)
