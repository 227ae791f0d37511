"""Detects changed behaviour: code that now fails the pins which its suite recorded on an earlier run."""

import contextlib
import difflib
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runbox.errors import CannotFinish, InputError
from runbox.files import write_file
from runbox.text import read_text
from runbox.user_folders import user_folder
from torchprobe import sources
from torchprobe.codebase import Codebase
from torchprobe.mutation import PINNING_PREFIX
from torchprobe.schema import CaseResult, Place, Target
from torchprobe.suite import files


@dataclass(frozen=True)
class BehaviourChange:
    """One file that no longer behaves as it did."""

    place: Place
    targets: list[str]
    """The targets whose pins fail, those with edited lines first."""
    tests: list[str]
    message: str
    diff: str
    """The edits to the file since its pins last held, if that was on this machine."""


def change_of(
    file: Path, suite: Path, targets: Sequence[Target], results: Sequence[CaseResult]
) -> BehaviourChange | None:
    failed = [
        result
        for result in results
        if result.outcome == "failed" and (PINNING_PREFIX in result.node or result.error == "CollectionError")
    ]
    if not failed:
        return None
    before, now = _pinned_code(suite), []
    with contextlib.suppress(InputError, ValueError, KeyError, TypeError):  # it may no longer be readable
        now = sources.text_of(file).splitlines()
    edited = _edited_lines(before, now) if before else []
    by_group: Mapping[str, Target] = {group.name: target for target in targets for group in target.groups}
    groups = dict.fromkeys(result.node.split("::")[1] for result in failed if "::" in result.node)
    known = sorted(
        (by_group[group] for group in groups if group in by_group), key=lambda one: not _within(one, edited)
    )
    gone = [group.removeprefix("Test") for group in groups if group not in by_group]
    names = list(dict.fromkeys([*(target.name for target in known), *gone]))
    lines = [*(_within(known[0], edited) or [known[0].place.line] if known else ()), *edited, 1]
    diff = difflib.unified_diff(before or now, now, f"{file.name}, as pinned", file.name, n=1, lineterm="")
    tests = [result.node for result in failed]
    return BehaviourChange(Place(str(file), lines[0]), names, tests, _message(names, failed), "\n".join(diff))


def orphans(codebase: Codebase, update: bool) -> list[BehaviourChange]:
    """The suites of files that are gone from the named folders. `update` removes the unedited ones."""
    found = []
    for suite, stamp in files.stamped(codebase.out).items():
        file = Path(os.path.normpath(codebase.out / stamp.source.partition("::")[0]))
        if file.exists() or not any(map(file.is_relative_to, codebase.folders)):
            continue
        if update and not stamp.is_edited:
            suite.unlink()
        else:
            edits = " It has your edits, so move or remove it yourself." * stamp.is_edited
            message = f"{codebase.display_path(file)} is gone, so its suite can no longer be loaded.{edits}"
            found.append(BehaviourChange(Place(str(suite), 1), [], [], message, ""))
    return found


def _message(names: Sequence[str], failed: Sequence[CaseResult]) -> str:
    first = next((result for result in failed if names and names[0] in result.node), failed[0])
    lines = first.message.strip().split("\n")
    detail = " ".join(lines[0 if names else -1].removeprefix("E ").split())[:300].rstrip(".")
    if not names:
        return f"Its suite can no longer be loaded: {detail}."
    listed = ", ".join(names[:-1]) + " and " * bool(names[1:]) + names[-1]
    behave = "no longer behave as their" if names[1:] else "no longer behaves as its"
    return f"{listed} {behave} suite pinned. {f'{first.error}: ' * bool(first.error)}{detail}."


def _edited_lines(before: Sequence[str], now: Sequence[str]) -> list[int]:
    steps = difflib.SequenceMatcher(None, before, now, autojunk=False).get_opcodes()
    return [max(1, start + (step != "delete")) for step, _, _, start, _ in steps if step != "equal"]


def _within(target: Target, lines: Sequence[int]) -> list[int]:
    return [line for line in lines if target.place.line <= line <= target.last_line]


def remember(file: Path, suite: Path) -> None:
    """Keep a copy of code whose pins hold, to show what was edited once they fail."""
    with contextlib.suppress(CannotFinish, InputError):
        write_file(_copy_for(suite), f"{_heading(suite)}\n{sources.text_of(file)}", private=True)


def _pinned_code(suite: Path) -> list[str]:
    with contextlib.suppress(InputError):
        heading, _, code = read_text(_copy_for(suite)).partition("\n")
        return code.splitlines() if heading == _heading(suite) else []
    return []


def _heading(suite: Path) -> str:
    stamp = files.stamp_of(suite)
    return f"# version 1, draft {stamp.draft if stamp else ''}"


def _copy_for(suite: Path) -> Path:
    return user_folder("cache") / "pinned" / hashlib.sha256(os.fsencode(suite)).hexdigest()[:24]
