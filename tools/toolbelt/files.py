"""The tools `read`, `write` and `edit`."""

import difflib
import stat
from itertools import islice
from pathlib import Path
from typing import Annotated

from runbox.errors import InputError
from runbox.files import write_file
from runbox.text import encoding_of, read_text
from toolbelt import access, ledger
from toolbelt.tool import IMAGE_TYPES, Context, Result, tool

MAX_LINE = 2000


def _preview_read(context: Context, path: str, **_: int) -> str:
    """Refuses what is out of reach, so that the user is not asked in vain."""
    return access.display_path(context, access.readable(context, path))


@tool("read", subject="path", preview=_preview_read)
def read(
    context: Context, path: str, start: Annotated[int, "First line, from 1"] = 1, lines: int = 400
) -> Result:
    """Read a text file, look at an image, or list a folder."""
    file = access.readable(context, path)
    if file.is_dir():
        names = sorted(child.name + "/" * child.is_dir() for child in file.iterdir())
        return Result("\n".join(names) or "The folder is empty.")
    if not file.is_file():
        raise InputError(f"There is no file {path}. Use glob to find it.")
    if file.suffix.lower() in IMAGE_TYPES:
        return Result(f"The image {path}.", images=(file,))
    with file.open("rb") as raw:
        head = raw.read(65536)
    encoding = encoding_of(head)
    if "\0" in head.decode(encoding, "replace"):
        raise InputError(f"{path} is not text. Inspect it with a command instead.")
    start, lines = max(start, 1), min(max(lines, 1), 5000)
    with file.open(encoding=encoding, errors="replace") as text:
        # Reading in bounded pieces keeps a one-line gigabyte out of memory.
        pieces = iter(lambda: text.readline(2**20), "")
        found = [piece.rstrip("\n")[:MAX_LINE] for piece in islice(pieces, start - 1, start + lines)]
    numbered = [f"{number}\t{line}" for number, line in enumerate(found[:lines], start)]
    if len(found) > lines:
        numbered.append(f"[more follows: start={start + lines}]")
    return Result("\n".join(numbered) or f"{path} has no line {start}.")


def _preview_write(context: Context, path: str, content: str) -> str:
    return _diff(access.writable(context, path), path, content)


@tool("edit", subject="path", preview=_preview_write)
def write(context: Context, path: str, content: str) -> Result:
    """Create a file, or replace all of one."""
    return _save(context, access.writable(context, path), content)


def _preview_edit(context: Context, path: str, old: str, new: str, everywhere: bool = False) -> str:
    file = access.writable(context, path)
    return _diff(file, path, _replaced(file, old, new, everywhere))


@tool("edit", subject="path", preview=_preview_edit)
def edit(context: Context, path: str, old: str, new: str, everywhere: bool = False) -> Result:
    """Replace the exact text `old` in a file with `new`. `old` must occur once, unless `everywhere`."""
    file = access.writable(context, path)
    return _save(context, file, _replaced(file, old, new, everywhere))


def _replaced(file: Path, old: str, new: str, everywhere: bool) -> str:
    text = read_text(file)
    old = old.replace("\r\n", "\n")
    found = text.count(old) if old else 0
    if found == 0:
        raise InputError(f"{file.name} does not hold that text. Read it, and copy `old` exactly.")
    if found > 1 and not everywhere:
        raise InputError(f"{file.name} holds that text {found} times. Give more of it, or set `everywhere`.")
    return text.replace(old, new)


def _diff(file: Path, name: str, after: str) -> str:
    before = read_text(file) if file.exists() else ""
    return "\n".join(difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm=""))


def _save(context: Context, file: Path, text: str) -> Result:
    before = None
    if file.exists():
        read_text(file)  # refuses folders, and binary or huge files
        before = file.read_bytes()
        if not file.stat().st_mode & stat.S_IWUSR:
            raise InputError(
                f"{access.display_path(context, file)} is read-only. Tell the user what you wanted there."
            )
    with ledger.watching([file], context.model):
        write_file(file, text if before is None else _saved_like(before, text))
    return Result(f"{'Created' if before is None else 'Changed'} {access.display_path(context, file)}.")


def _saved_like(before: bytes, text: str) -> str | bytes:
    """`text` with the line ends and, if it can hold the text, the encoding that the user saved with."""
    encoding = encoding_of(before)
    if "\r\n" in before.decode(encoding):
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:
        return text
