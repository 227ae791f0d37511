"""Finds the project's own tests of each file, whose calls are real examples."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from runbox.errors import InputError
from runbox.text import read_text
from torchprobe.sources import SourceFile
from torchprobe.suite import files

MAX_FOR_A_FILE = 2


def _written_by_people(folders: Sequence[Path]) -> dict[Path, str]:
    found = {}
    for folder in folders:
        nested = [*(folder / "tests").rglob("*.py"), *(folder / "test").rglob("*.py")]
        for file in sorted([*folder.glob("*.py"), *nested]):
            if re.fullmatch(r"test_.*|.*_test", file.stem) and not file.is_symlink():
                with contextlib.suppress(InputError):
                    found[file] = read_text(file)
    return {file: text for file, text in found.items() if not files.is_generated(file, text)}


def own_tests(sources: Sequence[SourceFile], project: Path) -> dict[Path, list[Path]]:
    """For each source file, the shortest test files that import its package and call what it defines."""
    # With a `src` layout, the tests folder is next to the import root.
    near = (folder for source in sources for root in source.roots for folder in (root, root.parent))
    texts = _written_by_people([folder for folder in dict.fromkeys(near) if folder.is_relative_to(project)])
    tests = {}
    for source in sources:
        imports = re.compile(rf"(?m)^\s*(from|import) .*\b{re.escape(source.module.partition('.')[0])}\b")
        calls = re.compile(rf"\b({'|'.join(source.defines) or '$^'})\(")
        callers = [file for file, text in texts.items() if calls.search(text) and imports.search(text)]
        tests[source.file] = sorted(callers, key=lambda file: len(texts[file]))[:MAX_FOR_A_FILE]
    return tests
