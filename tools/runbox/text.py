"""Reads text in the encodings that people save it in."""

import stat
from functools import lru_cache
from pathlib import Path

from runbox.errors import InputError

MAX_TEXT_BYTES = 16 * 2**20
_MAX_REMEMBERED_BYTES = 2**16

# Any more, and short files are garbled.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def encoding_of(data: bytes) -> str:
    """The encoding of a file that holds, or starts with, these bytes."""
    return _detect_once(data) if len(data) <= _MAX_REMEMBERED_BYTES else _detect(data)


def _detect(data: bytes) -> str:
    import chardet  # not for `--help`

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=MAX_TEXT_BYTES)["encoding"]
    # It names none for a log that is full of colour codes, and a head in ASCII may go on in UTF-8.
    return "utf-8" if found in (None, "ascii") else str(found).lower()


# Each step of a job reads the same small files again.
_detect_once = lru_cache(maxsize=256)(_detect)


def decoded(data: bytes) -> str:
    """For a whole file in which a stray byte does no harm."""
    return data.decode(encoding_of(data), "replace")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A text file's content, without its byte-order mark and with `\\n` line ends."""
    try:
        info = path.stat()
        if not stat.S_ISREG(info.st_mode):
            raise InputError(f"{path} is not a plain file. Name a text file.")
        if info.st_size > limit:
            raise InputError(f"{path} has {info.st_size:,} bytes; the limit is {limit:,}. Shorten it.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its rights.") from None
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
