"""Records the state of some files and folders, to tell later which of them have changed."""

import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolbelt import access

# Contents are held in memory, the smallest first: those are the plans and the code.
MAX_FILE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 64 * 2**20

# Size, inode, and the time of the last change of any kind, which a program cannot set back.
Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class Snapshot:
    places: Sequence[Path]
    stamps: dict[Path, Stamp]
    contents: dict[Path, bytes]

    @classmethod
    def of(cls, places: Sequence[Path]) -> "Snapshot":
        stamps = _stamps(places)
        return cls(places, stamps, _contents(stamps))

    def changed(self, until_ns: float = float("inf")) -> list[Path]:
        """What has been removed since, and what was added or changed no later than `until_ns`."""
        now = _stamps(self.places)
        written = [path for path, stamp in now.items() if stamp != self.stamps.get(path)]
        return [*(self.stamps.keys() - now.keys()), *(path for path in written if now[path][2] <= until_ns)]


def is_bytecode(path: Path) -> bool:
    return access.BYTECODE in (path.name, path.parent.name)


def _stamps(places: Sequence[Path]) -> dict[Path, Stamp]:
    stamps = {}
    for place in places:
        for path in access.files_under(place):
            with suppress(OSError):
                info = path.lstat()
                if stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode):
                    stamps[path] = (info.st_size, info.st_ino, info.st_ctime_ns)
    return stamps


def _contents(stamps: dict[Path, Stamp]) -> dict[Path, bytes]:
    contents, total = {}, 0
    for path, (size, _, _) in sorted(stamps.items(), key=lambda item: item[1]):
        total += size
        if size > MAX_FILE_BYTES or total > MAX_TOTAL_BYTES:
            break
        with suppress(OSError):
            if not path.is_symlink() and not is_bytecode(path):
                contents[path] = path.read_bytes()
    return contents
