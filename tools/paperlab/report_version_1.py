"""Reads reports of version 1, whose manifest holds hashes alone.

Their status, numbers and pairings stand in the report itself, which those hashes vouch for. The words looked
for here are the ones that version 1 wrote, and must not follow today's templates.
"""

import html
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from paperlab.claims.schema import Claims, Output
from paperlab.evidence import outputs_of
from paperlab.manifest import Result, ResultSet
from paperlab.measuring.measurer import measure
from paperlab.runs.inventory import stamp, stamps_behind
from paperlab.runs.record import Runs
from paperlab.stored import digest
from runbox.files import sha256

_STATUS = re.compile(r"Status(?:\*\*: |</strong>: <span[^>]*>)(Complete|Partial|Needs Investigation)")
_ONLY_IN_MARKDOWN = {"✅", "⚠️", "❌", "➖", "[x]", "[", "]"}  # the page draws these
_UNITS: tuple[tuple[float, float], ...] = (
    (1, 0),
    (100, 0),
    (0.01, 0),
    (-1, 1),
    (-1, 100),
    (-100, 100),
    (-0.01, 1),
    (1000, 0),
    (0.001, 0),
    (60, 0),
    (1 / 60, 0),
    (3600, 0),
    (1 / 3600, 0),
    (1e-6, 0),
    (1e-9, 0),
)
_IGNORED = re.compile(
    r"\.(orchestrate|git|hg|venv|tox|env(\..*)?|claude|opencode|idea|vscode|hypothesis|DS_Store)"
    r"|\.\w+_cache|\.ipynb_checkpoints|__pycache__|node_modules|.*\.partial"
)


@dataclass(frozen=True)
class _Row:
    """A line of the table "Where each number comes from"."""

    shown: tuple[Decimal, ...]
    output: Output  # but for its unit, which the table gives in prose


def status(report: str, page: str) -> str:
    found = _STATUS.search(report or page)
    return found[1] if found else ""


def shown_words(report: str) -> list[tuple[int, str]]:
    """Each word that the page would show of this markdown, with its line."""
    words = []
    for token in _parse(report):
        first = (token.map[0] if token.map else 0) + 1 + (token.type == "fence")
        text = _plain(token) if token.type == "inline" else token.content
        words += [(n, word) for n, line in enumerate(text.split("\n"), first) for word in line.split()]
    return [(line, word) for line, word in words if word not in _ONLY_IN_MARKDOWN]


def page_words(page: str) -> list[str]:
    text = html.unescape(re.sub(r"<[^>]*>", "", page.partition("<main>")[2]))
    return [word for word in text.split() if word not in _ONLY_IN_MARKDOWN]


def batches(root: Path, claims: Claims, runs: Runs, report: str) -> tuple[tuple[ResultSet, ...], list[str]]:
    """The pairings that give the numbers which the report shows, and the claims that none gives."""
    rows, outputs = dict(_rows(report)), outputs_of(root, runs.seeds)
    results: dict[str, Result] = {}
    for attempt in _attempts(claims, rows):
        untried = {name: output for name, output in attempt.items() if name in rows.keys() - results.keys()}
        found = ResultSet.of(measure(_paired(claims, untried), outputs)).results if untried else {}
        results |= {name: result for name, result in found.items() if _is_shown(result, rows[name])}
    made = [ResultSet(results=results)]
    for experiment, records in zip(claims.experiments, runs.experiments, strict=True):
        # An experiment has commands of its own, so their numbers may be others.
        anywhere = {name: one.output.model_copy(update={"command": None}) for name, one in results.items()}
        pairing = measure(_paired(claims, anywhere), outputs_of(root, records))
        relied_on = _letters(f"of the gap {experiment.cause}") in _letters(report)
        made.append(ResultSet.of(pairing, relied_on))
    return tuple(made), [claim.name for claim in claims.claims if claim.name in rows.keys() - results.keys()]


def fingerprints(root: Path, name: str) -> Iterator[str]:
    """What version 1 could have stored for a source as it is now. It knew large data by size and time."""
    path = root / name
    if path.is_symlink():
        target = Path(os.path.realpath(path))
        yield digest(os.path.relpath(target, path.parent))
        yield digest([str(target), *islice(stamps_behind(target), 100_000)])
    elif path.is_dir():
        yield digest(list(_listing(path)))
    elif path.is_file():
        yield digest(stamp(path.lstat()))
        yield sha256(path)


def _attempts(claims: Claims, rows: Mapping[str, _Row]) -> Iterator[dict[str, Output]]:
    """The claims file's pairings come first. A job with `--full` or `--import-results` wrote none there."""
    yield {one.name: one.output for one in claims.claims if one.output}
    for scale, offset in _UNITS:
        unit = {"scale": scale, "offset": offset}
        yield {name: row.output.model_copy(update=unit) for name, row in rows.items()}


def _is_shown(result: Result, row: _Row) -> bool:
    return len(result.values) == len(row.shown) and all(
        abs(value - float(shown)) <= 0.5001 * 10.0 ** int(shown.as_tuple().exponent)
        for (_, value), shown in zip(result.values, row.shown, strict=True)
    )


def _rows(report: str) -> Iterator[tuple[str, _Row]]:
    table = report.rpartition("\n### Where each number comes from\n")[2].partition("\n### Runs\n")[0]
    cells = [token for token in _parse(table) if token.type == "inline"]
    for name, values, origin in zip(cells[4::4], cells[5::4], cells[7::4], strict=False):
        links = [pair for pair in pairwise(values.children or ()) if pair[0].type == "link_open"]
        codes = [child.content for child in origin.children or () if child.type == "code_inline"]
        shown = [label.content.replace("−", "-") for _, label in links]
        command = re.search(r"/runs/[^/]+/(\d+)", str(links[0][0].attrs["href"])) if links else None
        if (
            command
            and len(codes) > 1
            and all(re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", one) for one in shown)
        ):
            output = Output(
                key=codes[0],
                file=codes[1],
                command=int(command[1]),
                by=codes[2] if "read where" in origin.content else "",
                pick="last" if "its last value" in origin.content else None,
            )
            yield _plain(name).removesuffix(" †"), _Row(tuple(map(Decimal, shown)), output)


def _paired(claims: Claims, outputs: Mapping[str, Output]) -> Claims:
    return claims.with_outputs(lambda quantity: outputs.get(quantity.name))


def _parse(markdown: str) -> list[Token]:
    return MarkdownIt("commonmark", {"html": False}).enable("table").parse(markdown)


def _plain(inline: Token) -> str:
    children = (child for child in inline.children or () if child.type != "image")
    return "".join("\n" if child.type.endswith("break") else child.content for child in children)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]|&lt;|&amp;", "", text)


def _listing(folder: Path, prefix: str = "") -> Iterator[tuple[str, int, int]]:
    paths = [folder / name for name in sorted(os.listdir(folder)) if not _IGNORED.fullmatch(name)]  # noqa: PTH208
    inner = [path for path in paths if path.is_dir() and not path.is_symlink()]
    yield from (
        (prefix + path.name, *stamp(path.lstat())) for path in paths if path.is_symlink() or path.is_file()
    )
    for path in inner:
        yield from _listing(path, f"{prefix}{path.name}/")
