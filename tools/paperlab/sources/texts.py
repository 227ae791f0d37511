"""Finds a repository's own words: its plan, its README and its other pages and scripts."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from paperlab.workspace import PLAN
from runbox.errors import InputError
from runbox.paths import inside
from runbox.text import read_text

MAX_BYTES = 2**20
MAX_FOLDERS = 2000
PAGES = (".md", ".markdown", ".rst", ".tex")

_OURS = ("reports/replication_report.md", "reports/kept/", "reports/examination/")


@dataclass
class Texts:
    root: Path
    instead: Mapping[str, Path | None] = field(default_factory=dict)
    """Other places to read some files from, such as the originals of a model's edits. None means absent."""

    def path(self, name: str) -> Path | None:
        path = self.instead[name] if name in self.instead else inside(self.root, Path(name))
        return path if path and path.is_file() else None

    def read(self, name: str) -> str | None:
        """None for a file that is absent, outside the repository or no small text."""
        try:
            path = self.path(name)
            return read_text(path, MAX_BYTES) if path else None
        except (InputError, OSError, ValueError):
            return None

    @cached_property
    def names(self) -> list[str]:
        """Every file, the shallowest first."""
        found = {*self._walk(), *self.instead} - {name for name, path in self.instead.items() if path is None}
        return sorted(found, key=lambda name: (name.count("/"), name))

    @cached_property
    def main(self) -> str | None:
        """The plan, or else the README at the top."""
        if self.path(PLAN):
            return PLAN
        readmes = [name for name in self.names if "/" not in name and is_readme(name)]
        return min(readmes, key=lambda name: (not name.lower().endswith(".md"), len(name)), default=None)

    @property
    def pages(self) -> list[str]:
        """The main text comes first."""
        others = [name for name in self.names if is_page(name) and name != self.main]
        return [self.main, *others] if self.main else others

    def _walk(self) -> Iterator[str]:
        queue = [self.root]
        for folder in queue:  # breadth first, so that a large data set hides nothing near the top
            try:
                entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
            except OSError:
                continue
            if folder != self.root and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
                continue
            prefix = "" if folder == self.root else f"{folder.relative_to(self.root)}/"
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield prefix + entry.name
                elif len(queue) < MAX_FOLDERS and entry.name not in ("node_modules", "__pycache__"):
                    queue.append(Path(entry.path))


def is_readme(name: str) -> bool:
    path = PurePosixPath(name.lower())
    return path.name.startswith("readme") and path.suffix in (*PAGES, ".txt", "")


def is_page(name: str) -> bool:
    """Whether a file may state the paper's results. Our own report does not."""
    return (name.lower().endswith(PAGES) or is_readme(name)) and not name.startswith(_OURS)
