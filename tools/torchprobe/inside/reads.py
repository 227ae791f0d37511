"""Records each project file that is imported or opened, so that the cache knows what a result depends on."""

import builtins
import functools
import io
import os
import sys
import tokenize
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from torchprobe import searches
from torchprobe.inside.isolation import on_limit, report


class _RecordingOpen:
    """Wraps `open`. It is a class, since a function would be bound to `self` as a class attribute."""

    def __init__(self, opener: Callable[..., Any], note: Callable[[object], None]) -> None:
        self._opener, self._note = opener, note
        functools.update_wrapper(self, opener)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        self._note(arguments[0] if arguments else named.get("file"))
        return self._opener(*arguments, **named)


class Reads:
    """Reports to the results from this process and from its forks, whenever they read."""

    def __init__(self, results: Path, homes: Sequence[str]) -> None:
        """`homes` are the folders of the code under test, which may be installed among the libraries."""
        self._results, self._source, self._seen = results, "", set[str]()
        ours = [Path(os.__file__).parent, Path(__file__).parents[1], results.parents[1], "/proc", "/sys"]
        libraries = [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
        self._ignored = tuple(f"{folder}/" for folder in (*ours, *libraries))
        self._homes = tuple(f"{folder}/" for folder in homes)
        searches.listeners.append(functools.cache(self._note_search))
        on_limit.append(lambda: report(results, file=self._source, limited=True))
        builtins.open = io.open = _RecordingOpen(io.open, self._note)
        io.open_code = _RecordingOpen(io.open_code, self._note)
        vars(tokenize)["_builtin_open"] = io.open
        usual_code = SourceFileLoader.get_code

        # The source of a module is not opened if its bytecode is at hand.
        def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            self._note(loader.path)
            return usual_code(loader, fullname)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]

    def start(self, source: str) -> None:
        """What this process has read so far counts for this source too."""
        self._source = source
        report(self._results, file=source, read=sorted(self._seen))

    def _note_search(self, search: searches.Search) -> None:
        """Only forks search, each for one source."""
        report(self._results, file=self._source, search=search)

    def _note(self, file: object) -> None:
        if isinstance(file, str | bytes | os.PathLike):
            name = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
            if name not in self._seen and (
                name.startswith(self._homes) or not name.startswith(self._ignored)
            ):
                self._seen.add(name)
                report(self._results, file=self._source, read=[name])
