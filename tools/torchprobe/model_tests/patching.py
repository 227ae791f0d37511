"""A fix as edits to one file: the new content, and its diff."""

import difflib
import io
import json
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runbox.errors import InputError
from torchprobe.model_tests.records import Edit


@dataclass(frozen=True)
class Patch:
    file: Path
    before: bytes
    after: bytes

    def diff(self, name: str) -> str:
        old, new = (content.decode(errors="replace").splitlines() for content in (self.before, self.after))
        return "\n".join(difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=2, lineterm=""))


def patch_of(file: Path, edits: Sequence[Edit], line: int) -> Patch:
    """Applies the edits, and keeps every other byte. If an old text occurs twice, `line` picks one."""
    before = after = file.read_bytes()
    for edit in edits:
        old, new = (_as_stored(text, file, before) for text in (edit.old, edit.new))
        starts = [at for at in range(len(after)) if after.startswith(old, at)] if old and old in after else []
        if len(starts) > 1:
            at_line = [at for at in starts if 0 <= line - 1 - after.count(b"\n", 0, at) <= old.count(b"\n")]
            if len(at_line) != 1:
                raise InputError(
                    f"{file.name} holds {edit.old[:80]!r} {len(starts)} times. Give more of its text."
                )
            starts = at_line
        if not starts:
            raise InputError(
                f"{file.name} does not hold {edit.old[:80]!r}. Copy `old` from the file exactly."
            )
        after = after[: starts[0]] + new + after[starts[0] + len(old) :]
    if after == before:
        raise InputError("The edits change nothing.")
    return Patch(file, before, after)


def _as_stored(text: str, file: Path, content: bytes) -> bytes:
    if file.suffix == ".ipynb":
        return json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="backslashreplace")
    if b"\r\n" in content:
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    try:
        return text.encode(tokenize.detect_encoding(io.BytesIO(content).readline)[0].removesuffix("-sig"))
    except (UnicodeError, SyntaxError):
        raise InputError(f"{file.name}'s encoding cannot hold {text[:80]!r}. Use plain letters.") from None
