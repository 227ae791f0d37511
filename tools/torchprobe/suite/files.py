"""Names and writes the suite's files. A file that someone has edited is never overwritten."""

import contextlib
import hashlib
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runbox.errors import InputError
from runbox.files import write_file
from runbox.text import read_text
from torchprobe.schema import CONTRACTS
from torchprobe.sources import SourceFile

VERSION = 2
BY_A_MODEL = "# Written by a model, through test-architect. Once you edit it, no model replaces it.\n"
_STAMP = re.compile(
    r"\A# Written by test-architect \(format (\d+), for (\w+), checksum (\w+)\)\.\n"
    r'(?:# Draft (\w+) for ("[^"\\\n]*(?:\\["\\][^"\\\n]*)*")\.\n)?(?:#.*\n)?'
)
_NOTE = "# Edit freely: an edited file is kept, and a newer suite goes beside it.\n"


class Stamp(NamedTuple):
    """The first lines of a file that we wrote."""

    identity: str
    checksum: str
    is_edited: bool
    draft: str
    """The checksum that the suite had before grading added to it."""
    source: str
    """The path from the suite's folder to the code, with `::Name`. Format 1 has none."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _identity(source: SourceFile) -> str:
    return digest(f"{source.module}::{source.only}")[:6]


def _address(source: SourceFile, out: Path) -> str:
    address = "::".join(filter(None, (os.path.relpath(source.file, out), source.only)))
    return address if address.isprintable() else ""


def _is_for(source: SourceFile, out: Path, stamp: Stamp) -> bool:
    """Whether the stamped suite tests this source: by its path, or by its module's name if it has moved."""
    if stamp.source and (out / stamp.source.partition("::")[0]).exists():
        return stamp.source == _address(source, out)
    return stamp.identity == _identity(source)


def suite_names(sources: Sequence[SourceFile], out: Path | None = None) -> dict[SourceFile, str]:
    """Each source's suite name, which includes the folder's name where two files share theirs.

    A suite that is already in `out` keeps its name.
    """

    def suite_name(source: SourceFile, depth: int) -> str:
        parts = [part for part in source.file.with_suffix("").parts if part != "__init__"][-depth:]
        return "test_" + re.sub(r"\W+", "_", "_".join([*parts, source.only or ""])).strip("_").lower()

    uses = Counter(suite_name(source, depth) for source in sources for depth in range(1, 5))
    usual = {
        s: next((suite_name(s, d) for d in range(1, 5) if uses[suite_name(s, d)] == 1), suite_name(s, 9))
        for s in sources
    }
    if out is None:
        return usual
    standing: dict[str, str] = {}
    for file, stamp in stamped(out).items():
        standing.setdefault(stamp.source, file.stem)
    names = {source: standing.get(_address(source, out), name) for source, name in usual.items()}
    return {
        source: usual[source] if name.startswith(usual[source]) else name for source, name in names.items()
    }


def _candidates(out: Path, suite_name: str) -> Iterator[Path]:
    yield out / f"{suite_name}.py"
    yield out / f"{suite_name}_generated.py"
    yield from (out / f"{suite_name}_generated_{number}.py" for number in itertools.count(2))


def stamp_of(file: Path) -> Stamp | None:
    """None if the file is not ours."""
    try:
        text = read_text(file)
    except InputError:
        return None
    if file.is_symlink() or not (found := _STAMP.match(text)):
        return None
    if int(found[1]) > VERSION:
        raise InputError(
            f"{file} has format {found[1]}, and this release writes {VERSION}. Upgrade orchestrate."
        )
    is_edited = found[3] != digest(text[found.end() :])
    return Stamp(found[2], found[3], is_edited, found[4] or "", json.loads(found[5] or '""', strict=False))


def stamped(out: Path) -> dict[Path, Stamp]:
    """The folder's suites that name their code."""
    found = {}
    for file in sorted(out.glob("test_*.py")):
        with contextlib.suppress(InputError):
            if (stamp := stamp_of(file)) and stamp.source:
                found[file] = stamp
    return found


def added(out: Path, suite_name: str) -> Path:
    """Where the tests of `add_test` are kept."""
    return out / f"{suite_name}_added.py"


def generated(source: SourceFile, out: Path, suite_name: str) -> list[Path]:
    """The suites that were written for a source, edited or not, the newest last."""
    stamps = {
        file: stamp_of(file) for file in sorted(out.glob(f"{suite_name}*.py"), key=lambda f: (len(f.name), f))
    }
    return [file for file, stamp in stamps.items() if stamp and _is_for(source, out, stamp)]


def write(
    source: SourceFile, out: Path, suite_name: str, text: str, draft: str = ""
) -> tuple[Path, list[Path]]:
    """Writes the suite. Returns its path, and the edited suites of the same source that were left alone."""
    address = json.dumps(_address(source, out), ensure_ascii=False)
    origin = f"# Draft {draft or digest(text)} for {address}.\n"
    stamped = _stamped(_identity(source), text, origin)
    file, edited = _write(out, suite_name, stamped, text, partial(_is_for, source, out))
    suites = generated(source, out, suite_name)
    for later in suites[suites.index(file) + 1 :] if file in suites else ():  # an earlier one fits again
        if (stamp := stamp_of(later)) and not stamp.is_edited:
            later.unlink()
    return file, edited


def write_contracts(out: Path, text: str) -> Path:
    """Writes the file that all suites of a folder import, and returns its path."""
    return _write(out, CONTRACTS, _stamped("all", text), text, lambda stamp: stamp.identity == "all")[0]


def _stamped(identity: str, text: str, origin: str = "") -> str:
    stamp = f"# Written by test-architect (format {VERSION}, for {identity}, checksum {digest(text)}).\n"
    return stamp + origin + _NOTE + text


def _write(
    out: Path, suite_name: str, stamped: str, text: str, is_ours: Callable[[Stamp], bool]
) -> tuple[Path, list[Path]]:
    edited = []
    for file in _candidates(out, suite_name):
        if os.path.lexists(file):
            if not ((stamp := stamp_of(file)) and is_ours(stamp)):
                continue
            edited += [file] * stamp.is_edited
            if stamp.is_edited and stamp.checksum != digest(text):
                continue
            if stamp.is_edited or read_text(file) == stamped:
                return file, edited
        write_file(file, stamped)
        return file, edited
    raise AssertionError("the candidates never end")


def is_generated(file: Path, text: str) -> bool:
    return bool(_STAMP.match(text)) or text.startswith(BY_A_MODEL) or file.stem.endswith("_added")
