"""A run's own copy of the workspace, in which it may write as it likes."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from paperlab.outputs.file_kinds import LARGE_FILE
from paperlab.runs import inventory
from paperlab.runs.inventory import Inventory, Item
from paperlab.workspace import CLAIMS, REFERENCE_IMAGES, REPORTS
from runbox.errors import CannotFinish
from runbox.files import sha256

# A view's files are dated in the first days of 2000. A later time of change or of access is the run's doing.
UNTOUCHED = 946_684_800
_MAX_AGE = 10**6
# Scripts save pictures here without making the folders first.
_ALWAYS_THERE = (f"{REPORTS}/figures", REFERENCE_IMAGES)


@dataclass
class Layout:
    """What a command finds in its view. Each layer is laid over those before it."""

    items: dict[str, Item] = field(default_factory=dict)
    folders: set[str] = field(default_factory=lambda: set(_ALWAYS_THERE))
    contents: dict[str, bytes] = field(default_factory=dict)  # patched files, and those that we add
    ages: dict[str, int] = field(default_factory=dict)  # the order in which earlier commands wrote files

    def add(self, layer: Inventory, in_order: bool = False) -> None:
        """`in_order` keeps the files' order in time, by which scripts find their latest checkpoint."""
        folders = {
            *layer.folders,
            *(str(above) for name in layer.items for above in PurePosixPath(name).parents),
        }
        for name in sorted(folders - {"."}):
            if (whole := self.items.get(name)) and whole.how != "alias":
                del self.items[name]
                self.items |= inventory.parts_of(name, whole)
        for name, item in layer.items.items():
            self.contents.pop(name, None)
            is_shared = name in self.folders and item.how == "link"
            self.items |= inventory.parts_of(name, item) if is_shared else {name: item}
        self.folders |= folders - {"."}
        if in_order:
            for name in sorted(layer.items, key=lambda name: _changed(layer.items[name])):
                self.ages[name] = min(len(self.ages) + 1, _MAX_AGE)

    def remove(self, names: Sequence[str]) -> None:
        for name in names:
            self.items.pop(name, None)
            self.contents.pop(name, None)

    def build(self, view: Path) -> None:
        view.mkdir(parents=True)
        for name, item in self.items.items():
            if item.how == "alias" and _is_free(view, name):
                self._put(view, name)
        for folder in sorted(self.folders):
            if _is_free(view, folder) and folder not in self.items:
                (view / folder).mkdir(parents=True)
        for name in (*self.contents, *self.items):
            if _is_free(view, name):
                self._put(view, name)

    def _put(self, view: Path, name: str) -> None:
        item, file = self.items.get(name), view / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if name in self.contents:
            file.write_bytes(self.contents[name])
        elif item and item.how == "copy":
            shutil.copyfile(item.source, file)
        elif item:
            file.symlink_to(item.source)
        if not file.is_symlink():
            file.chmod(0o644 | (item.source.stat().st_mode & 0o111 if item else 0))
        date(file, self.ages.get(name, 0))

    def is_as_given(self, name: str, path: Path) -> bool:
        """False for a file that was written, or that had another moved onto it."""
        item, info = self.items.get(name), path.lstat()
        if int(info.st_mtime) != UNTOUCHED + self.ages.get(name, 0):
            return False
        if name in self.contents or item is None:
            return name in self.contents
        return item.how != "copy" or info.st_size == item.source.stat().st_size

    @property
    def readable(self) -> tuple[Path, ...]:
        """The folders and files that a run must be allowed to read."""
        paths = set()
        for name, item in self.items.items():
            if item.how == "link":
                # One grant for each top folder, since thousands of them would not fit a command line.
                depth = len(Path(name).parts)
                paths.add(item.source.parents[depth - 2] if depth > 1 else item.source)
        return tuple(sorted(paths))


@contextmanager
def frozen(files: Inventory, parent: Path) -> Iterator[Inventory]:
    """`files` as they are now. A run may start hours later, and must get the code that its record names."""
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=parent, prefix="sources-") as folder:
        items = dict(files.items)
        for number, (name, item) in enumerate(files.items.items()):
            if item.how == "copy" and item.source.stat().st_size <= LARGE_FILE:
                copy = Path(shutil.copy(item.source, Path(folder, str(number))))
                if sha256(copy) != item.fingerprint and name != CLAIMS:
                    raise CannotFinish(f"{item.source} changed just as the runs were starting. Run again.")
                items[name] = replace(item, source=copy)
        yield replace(files, items=items)


def date(path: Path, age: int = 0) -> None:
    os.utime(path, (UNTOUCHED, UNTOUCHED + age), follow_symlinks=False)


def is_from_before(time: float) -> bool:
    return UNTOUCHED <= time <= UNTOUCHED + _MAX_AGE


def _changed(item: Item) -> int:
    return 0 if item.how == "alias" else item.source.stat().st_mtime_ns


def _is_free(view: Path, name: str) -> bool:
    """False also below a link or a file, where writing would leave the view or fail."""
    above = [view / parent for parent in Path(name).parents]
    return not os.path.lexists(view / name) and not any(p.is_symlink() or p.is_file() for p in above)
