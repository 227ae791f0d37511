"""Finds the data set's name in a run's headings, command and paths, without a list of data sets."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from paperlab.names import vocabulary as known
from paperlab.names.parsing import parse_name
from paperlab.names.subjects import subject_of

Words = tuple[str, ...]

_DATA_FIELD = re.compile(
    r"(?i)\b(?:data(?:set)?|env|task)(?:[_-](?:id|name|dir|path|root))?(?:[ =]|: ?| = )([\w./-]+)"
)
_AFTER_ON = re.compile(r"\bon (?:the )?([\w-]+)")
_COUNTER = re.compile(r"[A-Za-z]+[_=]\d+")  # `version_0`


@lru_cache(maxsize=4096)
def names_in(headings: Words, arguments: Words, path: Words) -> tuple[Words, ...]:
    """The names in a run's headings, its command (the script, then each flag) and its file's path."""
    texts = [
        *_DATA_FIELD.findall(" ".join((*headings, *arguments))),
        *path,
        *_files_and_bare_words(arguments),
    ]
    texts += _AFTER_ON.findall(" ".join(headings))
    names = [parse_name(_COUNTER.sub("", text)).words for text in texts]
    names += [(word,) for heading in headings if "=" not in heading for word in sorted(subject_of(heading))]
    return tuple(tuple(word for word in name if len(word.partition("#")[0]) > 1) for name in names)


def _files_and_bare_words(arguments: Sequence[str]) -> list[str]:
    """`train_svhn.py`, `train.py svhn` and `--config svhn.yaml` name something; `fit.py` does not."""
    found = re.search(r"(\w+)\.(?:py|sh)\b(.*)", arguments[0]) if arguments else None
    script = [found[1] if "_" in found[1] else "", found[2]] if found else []
    files = re.findall(r"\S+\.(?:ya?ml|toml|json|py|cfg)\b", " ".join(arguments[1:]))
    return [*script, *(PurePosixPath(file.rpartition("=")[2]).stem for file in files)]


def numbered_names(text: str) -> frozenset[str]:
    """The words that are written as one with their number, as in `cifar10`, and are no setting."""
    return frozenset(re.findall(r"[a-z]{3,}(?=-?\d)", text.lower())) - known.SETTINGS
