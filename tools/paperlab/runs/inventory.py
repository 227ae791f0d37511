"""Lists what a run sees of a workspace: which files are copied, which linked, and what each holds."""

import ast
import os
import re
import stat
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Literal

from paperlab.outputs.file_kinds import BINARIES, IMAGES, LARGE_FILE, holds_numbers
from paperlab.runs import fingerprints
from paperlab.stored import digest
from paperlab.workspace import REPORT, REPORT_PAGE, REPORTS, STATE
from runbox.errors import InputError
from runbox.files import sha256
from runbox.syntax import parse_python
from runbox.text import read_text

LARGE_FOLDER = 64 * 2**20
MANY_FILES = 500
MAX_CHECKPOINT = 2**30
MAX_DEPTH = 64
MAX_FILES_BEHIND_A_LINK = 100_000
CODE = (".py", ".sh", ".ipynb")
SETTINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".gin")
DATA_FOLDERS = ("data", "datasets")

_IGNORED = re.compile(
    rf"{re.escape(STATE)}|\.(git|hg|venv|tox|env(\..*)?|claude|opencode|idea|vscode|hypothesis|DS_Store)"
    r"|\.\w+_cache|\.ipynb_checkpoints|__pycache__|node_modules|.*\.partial"
)
_INPUT_FOLDERS = {"src", "tests", "analysis", "data", "datasets", "config", "configs", "conf"}
_RESULT_FOLDER = re.compile(
    r"(results?|outputs?|out|logs?|runs?|wandb|lightning_logs|figures|plots)([-_].*)?"
)
_RESULT_NAME = re.compile(r"(.*[-_])?(results?|metrics|logs?|history|scores|summary|accuracy)([-_.].*)")
_NO_RESULT = (*CODE, *SETTINGS, ".md", "")
_SETTINGS_NAME = re.compile(r"config|vocab|token|merges|params|args")
_CHECKPOINT = re.compile(r".*(model|checkpoint|ckpt|best|last|weights).*\.(pt|pth|bin|safetensors)|.*\.ckpt")


@dataclass(frozen=True)
class Item:
    """A file or a whole folder. An `alias` is the user's own link, whose `source` is where it leads."""

    source: Path
    how: Literal["copy", "link", "alias"]
    fingerprint: str
    stamp: str = ""  # of large data: their size and time, which version 1 of the records took for content


@dataclass
class Inventory:
    items: dict[str, Item] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    earlier_results: list[str] = field(default_factory=list)

    def text(self, name: str) -> str:
        """A small file's text; empty if there is no such file, or it is no text."""
        item = self.items.get(name)
        try:
            return read_text(item.source) if item and item.how == "copy" else ""
        except InputError:
            return ""

    def python_files(self, folder: str = "") -> list[str]:
        prefix = f"{folder}/" if folder else ""
        return [name for name in self.items if name.startswith(prefix) and name.endswith(".py")]

    def syntax_tree(self, name: str) -> ast.Module:
        """Empty for a file that does not parse, which the runs will show."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return parse_python(self.text(name))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.Module([], [])


@dataclass
class _Folder:
    files: dict[str, os.stat_result] = field(default_factory=dict)
    folders: dict[str, "_Folder"] = field(default_factory=dict)
    count: int = 0
    size: int = 0
    has_code: bool = False

    @property
    def is_bulk_data(self) -> bool:
        return not self.has_code and (self.count > MANY_FILES or self.size > LARGE_FOLDER)


def of_data(root: Path, writable: bool = False) -> Inventory:
    """What earlier runs left, without fingerprints. Unless it must be `writable`, bulk data are linked."""
    inventory = Inventory()
    for folder, folders, names in os.walk(root):
        here = Path(folder).relative_to(root)
        may_link = not writable and (len(here.parts) > 1 or (here.parts and len(names) > MANY_FILES))
        if may_link and any(islice(Path(folder).rglob("*"), MANY_FILES, None)):
            inventory.items[str(here)] = Item(Path(folder), "link", "")
            folders.clear()
            continue
        inventory.folders += [str(here)] if here.parts else []
        for name in (*names, *(name for name in folders if Path(folder, name).is_symlink())):
            source = Path(folder, name)
            if source.is_symlink():
                inventory.items[str(here / name)] = Item(source.readlink(), "alias", "")
            else:
                is_copied = source.stat().st_size <= (MAX_CHECKPOINT if writable else LARGE_FILE)
                inventory.items[str(here / name)] = Item(source, "copy" if is_copied else "link", "")
    return inventory


def parts_of(name: str, whole: Item) -> dict[str, Item]:
    """A link for each entry of a linked folder, so that other files can lie among them."""
    entries = whole.source.iterdir() if whole.source.is_dir() else ()
    return {f"{name}/{entry.name}": Item(entry, "link", "") for entry in entries}


def of_workspace(root: Path, instead: Mapping[str, Path | None]) -> Inventory:
    """The files that `instead` names are taken from elsewhere, or left out where it gives None."""
    inventory = Inventory()
    tree = _scan(root, depth=0)
    _remove_our_reports(tree)
    inventory.earlier_results = _remove_earlier_results(tree, PurePosixPath())
    _add_folder(inventory, root, PurePosixPath(), tree)
    for name, source in instead.items():
        inventory.items.pop(name, None)
        if source is not None:
            inventory.items[name] = Item(source, "copy", sha256(source))
    return inventory


def is_earlier_result(path: PurePosixPath) -> bool:
    """Such a file stays out of a run's view, where the run could append to it or print it again."""
    return _lies_among_results(path) and (is_readable_result(path) or path.suffix not in _NO_RESULT)


def is_readable_result(path: PurePosixPath) -> bool:
    """Whether it holds numbers or a figure, and is unlikely to be an input, as weights or settings are."""
    suffix = path.suffix.lower()
    return suffix not in (*_NO_RESULT, *BINARIES, ".pdf") and (suffix in IMAGES or holds_numbers(path.name))


def is_named_like_a_result(name: str) -> bool:
    return bool(_RESULT_NAME.fullmatch(name) or _CHECKPOINT.fullmatch(name))


def _lies_among_results(path: PurePosixPath) -> bool:
    *folders, name = (part.lower() for part in path.parts)
    if _INPUT_FOLDERS.intersection(folders) or _SETTINGS_NAME.search(name):
        return False
    is_named_so = _RESULT_NAME.fullmatch(name) and (is_readable_result(path) or path.suffix in BINARIES)
    return bool(is_named_so or any(map(_RESULT_FOLDER.fullmatch, folders)))


def _remove_our_reports(tree: _Folder) -> None:
    """A repository may keep files of its own in `reports/`, and runs get those."""
    reports = tree.folders.get(REPORTS, _Folder())
    for name in (REPORT, REPORT_PAGE):
        reports.files.pop(PurePosixPath(name).name, None)
    for name in ("kept", "examination"):
        reports.folders.pop(name, None)
    if figures := reports.folders.get("figures"):
        figures.files = {name: info for name, info in figures.files.items() if name.endswith(CODE)}


def _scan(path: Path, depth: int) -> _Folder:
    if depth > MAX_DEPTH:
        raise InputError(f"{path} lies more than {MAX_DEPTH} folders deep. Move it out of the workspace.")
    folder = _Folder()
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if _IGNORED.fullmatch(entry.name):
            continue
        info = entry.stat(follow_symlinks=False)
        if stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode):
            folder.files[entry.name] = info
            folder.count += 1
            folder.size += info.st_size
            folder.has_code |= entry.name.endswith(".py")
        elif stat.S_ISDIR(info.st_mode) and not _is_environment(Path(entry.path)):
            child = folder.folders[entry.name] = _scan(Path(entry.path), depth + 1)
            folder.count += child.count
            folder.size += child.size
            folder.has_code |= child.has_code
    return folder


def _is_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()


def _remove_earlier_results(folder: _Folder, here: PurePosixPath) -> list[str]:
    if here.name.lower() in _INPUT_FOLDERS:
        return []
    is_package = "__init__.py" in folder.files and _RESULT_FOLDER.fullmatch(here.name.lower())
    removed = [] if is_package else [name for name in folder.files if is_earlier_result(here / name)]
    for name in removed:
        del folder.files[name]
    below = (_remove_earlier_results(child, here / name) for name, child in folder.folders.items())
    return [*(str(here / name) for name in removed), *chain.from_iterable(below)]


def _add_folder(inventory: Inventory, root: Path, here: PurePosixPath, folder: _Folder) -> None:
    for name, info in folder.files.items():
        inventory.items[str(here / name)] = _file_item(root, here / name, info, folder.is_bulk_data)
    for name, child in folder.folders.items():
        if _is_linked_whole(here / name, child):
            source, listing = root / here / name, list(_listing(child))
            mark = fingerprints.of_files(source, [entry[0] for entry in listing])
            inventory.items[str(here / name)] = Item(source, "link", mark, digest(listing))
        else:
            inventory.folders.append(str(here / name))
            _add_folder(inventory, root, here / name, child)


def _is_linked_whole(path: PurePosixPath, folder: _Folder) -> bool:
    # Folders of results stay writable, and so does `data/` itself, where scripts keep what they derive.
    if _RESULT_FOLDER.fullmatch(path.parts[0].lower()) or folder.has_code or folder.count <= MANY_FILES:
        return False
    return len(path.parts) > 1 or len(folder.files) > MANY_FILES


def _file_item(root: Path, path: PurePosixPath, info: os.stat_result, among_bulk_data: bool) -> Item:
    source = root / path
    if stat.S_ISLNK(info.st_mode):
        return _alias_item(root, source)
    is_checkpoint = _CHECKPOINT.fullmatch(str(path).lower()) and info.st_size <= MAX_CHECKPOINT
    if info.st_size <= LARGE_FILE and (is_checkpoint or not among_bulk_data):
        return Item(source, "copy", sha256(source))
    # Training saves over its last checkpoint, which a read-only link would refuse.
    mark = sha256(source) if info.st_size <= LARGE_FILE else fingerprints.of_path(source)
    return Item(source, "copy" if is_checkpoint else "link", mark, digest(stamp(info)))


def _alias_item(root: Path, link: Path) -> Item:
    target = Path(os.path.realpath(link))
    if target.is_relative_to(root):
        within = Path(os.path.relpath(target, link.parent))
        return Item(within, "alias", digest(str(within)))
    stamps = islice(stamps_behind(target), MAX_FILES_BEHIND_A_LINK)
    return Item(
        target, "alias", digest(fingerprints.of_path(target, but=root)), digest([str(target), *stamps])
    )


def stamps_behind(target: Path) -> Iterator[tuple[int, int]]:
    if os.path.isfile(target):  # noqa: PTH113 (Path.is_file raises on a folder that we may not enter)
        yield stamp(target.stat())
    for folder, folders, names in os.walk(target):
        folders.sort()
        yield from (stamp(Path(folder, name).lstat()) for name in sorted(names))


def _listing(folder: _Folder, prefix: str = "") -> Iterator[tuple[str, int, int]]:
    for name, info in folder.files.items():
        yield prefix + name, *stamp(info)
    for name, child in folder.folders.items():
        yield from _listing(child, f"{prefix}{name}/")


def stamp(info: os.stat_result) -> tuple[int, int]:
    return info.st_size, info.st_mtime_ns
