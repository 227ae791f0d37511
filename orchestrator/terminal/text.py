"""Makes text from users, files and models safe to print, and draws it as plain text or markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions
from rich.text import Text
from rich.theme import Theme

from orchestrator.models.address import without_keys

# Control characters but tab and line feed, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_THEME = Theme({"markdown.code": "cyan", "markdown.h1": "bold", "markdown.h2": "bold", "markdown.h3": "bold"})


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader has left, as `head` does. The job goes on to its files; rich would exit 1."""
        self.quiet = True


def console(stderr: bool = False) -> Console:
    made = _Console(stderr=stderr, theme=_THEME, highlight=False, markup=False, emoji=False)
    if not made.is_terminal:
        made.width = max(made.width, 120)
    return made


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], without_keys(text).replace("\r\n", "\n"))


def plain(text: str, style: str = "") -> Text:
    return Text(harmless(text), style)


def one_line(text: str, style: str = "") -> Text:
    return Text(harmless(" ".join(text.split())), style, no_wrap=True, overflow="ellipsis")


@dataclass(frozen=True)
class Prose:
    """Markdown, without the padding to the right and the blank first line that rich would add."""

    text: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        from markdown_it import MarkdownIt
        from rich.markdown import Markdown

        drawn = Markdown("", hyperlinks=False, code_theme="ansi_dark")
        # rich's own parser takes `<Tensor>` for HTML, and drops it.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        drawn.parsed = parser.parse(harmless(self.text))
        # Again, since the parser decodes `%1b` in a link and `&#x202e;` anywhere.
        lines = [
            Text.assemble(*((harmless(segment.text), segment.style or "") for segment in segments))
            for segments in console.render_lines(drawn, options, pad=False)
        ]
        blank = True
        for line in lines:
            line.rstrip()
            if line or not blank:
                yield line
            blank = not line
