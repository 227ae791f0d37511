"""The tools `glob` and `grep`. They skip hidden files, which often hold secrets."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from runbox.errors import InputError
from runbox.text import read_text
from toolbelt import access
from toolbelt.tool import Context, Result, tool

MAX_HITS = 200
_NOT_SOURCE = ("node_modules", access.BYTECODE)


def _preview(context: Context, pattern: str, path: str, **_: str) -> str:
    return f"{pattern} in {access.display_path(context, access.readable(context, path))}"


@tool("read", subject="path", preview=_preview)
def glob(context: Context, pattern: Annotated[str, "Such as src/**/*.py"], path: str = ".") -> Result:
    """List the files under `path` that match a pattern."""
    files, withheld = _matching(context, "glob", path, pattern)
    return _listed((access.display_path(context, file) for file in files), withheld)


@tool("read", subject="path", preview=_preview)
def grep(
    context: Context,
    pattern: Annotated[str, "A regular expression"],
    path: str = ".",
    files: Annotated[str, "Such as *.py"] = "*",
) -> Result:
    """Find the lines that match a pattern, in a file or under a folder."""
    import regex  # unlike `re`, it can give up on a pattern that backtracks without end

    searched, withheld = _matching(context, "grep", path, files)

    def hits() -> Iterator[str]:
        wanted = regex.compile(pattern)
        for file in searched:
            for number, line in enumerate(_lines(file), 1):
                if wanted.search(line, timeout=2):
                    yield f"{access.display_path(context, file)}:{number}: {line.strip()[:300]}"

    try:
        return _listed(hits(), withheld)
    except (regex.error, TimeoutError) as error:
        raise InputError(f"Cannot search for {pattern!r}: {error}. Write a simpler expression.") from None


def _matching(
    context: Context, permission: str, path: str, pattern: str
) -> tuple[Iterator[Path], list[Path]]:
    """The files that the rules allow, and a list that collects the others as those are taken."""
    top = access.readable(context, path)
    if not top.exists():
        raise InputError(f"There is no {path}. Leave `path` out to search the whole project.")
    # Unless the user was asked about this search, it shows no file that they would be asked about.
    was_asked = context.session.rule_for(permission, str(top)) == "ask"
    withheld: list[Path] = []

    def allowed() -> Iterator[Path]:
        for file in _visible(top, pattern):
            context.job.stop_if_cancelled()
            action = context.session.rule_for(permission, str(file))
            if action == "allow" or (action == "ask" and was_asked):
                yield file
            else:
                withheld.append(file)

    return allowed(), withheld


def _visible(top: Path, pattern: str) -> Iterator[Path]:
    from pathspec import PathSpec

    try:
        wanted = PathSpec.from_lines("gitignore", [pattern.removeprefix("./")])
    except ValueError:
        raise InputError(f"{pattern!r} is not a file pattern. Write one like src/**/*.py.") from None
    folder = top if top.is_dir() else top.parent
    for file in access.files_under(top):
        relative = file.relative_to(folder)
        hidden = any(part.startswith(".") or part in _NOT_SOURCE for part in relative.parts)
        if not hidden and not file.is_symlink() and wanted.match_file(relative):
            yield file


def _lines(file: Path) -> list[str]:
    try:
        return read_text(file).split("\n")
    except InputError:  # binary, huge or unreadable
        return []


def _listed(found: Iterable[str], withheld: list[Path]) -> Result:
    hits = list(islice(found, MAX_HITS + 1))
    if len(hits) > MAX_HITS:
        hits[-1] = "[more follow: narrow the search]"
    if withheld:
        hits.append(f"[the rules leave out {len(withheld)} file(s)]")
    return Result("\n".join(hits) or "Nothing matches.")
