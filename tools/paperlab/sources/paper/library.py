"""Opens a workspace's paper. It is read once, and kept under `.orchestrate/paper/`."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from paperlab.sources.paper import arxiv, sandboxed
from paperlab.sources.paper.model import Paper, PaperFigure, StoredPaper
from paperlab.workspace import state
from runbox.errors import InputError
from runbox.files import sha256, write_file
from runbox.job import Job

READER = 1  # raised when the readers change, so that papers are read again
NO_PAPER = "none"
LATEX = (".tex", ".ltx")

_PDF, _READING = "paper.pdf", "reading.json"


class _Chosen(BaseModel):
    version: int = 1
    given: str  # a path in the workspace or an arXiv id; empty for a file elsewhere
    name: str = ""
    prefix: str = ""
    key: str = Field(default="", pattern=r"^[0-9a-f]*$")


def is_chosen(root: Path) -> bool:
    """Whether the user has named a paper, or said that there is none."""
    return _chosen(root) is not None


def chosen_name(root: Path) -> str:
    return chosen.name if (chosen := _chosen(root)) else ""


def is_address(given: str) -> bool:
    return bool(re.match(r"(?i)https?:/|arxiv:", given))


def is_edited(root: Path, changed: Iterable[str], given: str | None = None) -> bool:
    """Whether a paper, by default the chosen one, could be among the files that a model has changed."""
    chosen = _chosen(root)
    file = root / (given or (chosen.given if chosen else ""))
    is_latex = file.suffix.lower() in LATEX
    return any(root / name == file or (is_latex and name.lower().endswith(LATEX)) for name in changed)


def open_paper(root: Path, given: str | None, job: Job) -> StoredPaper | None:
    """`given` is an arXiv id or address, or a path from the root. Without it, the last one given counts."""
    if given is None:
        return _reopened(root, job)
    if given == NO_PAPER:
        write_file(state(root, "paper", "chosen.json"), _Chosen(given=NO_PAPER).model_dump_json())
        return None
    if not (root / given).is_file() and (paper := arxiv.identifier(given)):
        edition, given = _from_arxiv(root, paper, job), f"arXiv:{paper}"
    else:
        file = _existing(root, given)
        edition = _from_file(root, file, job)
        given = edition.name if file.is_relative_to(root) else ""
    chosen = _Chosen(given=given, name=edition.name, prefix=edition.prefix, key=edition.folder.name)
    write_file(state(root, "paper", "chosen.json"), chosen.model_dump_json())
    return edition


def draw(edition: StoredPaper, pages: Iterable[int], figures: Iterable[PaperFigure], job: Job) -> None:
    """Make the pictures that `edition` names for these, unless they are there."""
    turns = {page.number: page.turn for page in edition.paper.pages}
    wanted: dict[Path, sandboxed.Part] = {
        edition.page_picture(page): (page, turns[page], None) for page in pages if page in turns
    }
    for figure in figures:
        if figure.page and figure.box:
            wanted[edition.figure_picture(figure)] = (figure.page, turns[figure.page], figure.box.grown(4))
    if missing := {path: part for path, part in wanted.items() if not path.is_file()}:
        job.progress(f"Drawing pages of {edition.name}")
        pictures = sandboxed.draw(edition.folder / _PDF, list(missing.values()), edition.name, job)
        for path, picture in zip(missing, pictures, strict=True):
            write_file(path, picture)


def picture_of(root: Path, pdf: Path) -> Path:
    """Where `draw_first_page` leaves its picture of a figure that was saved as a PDF."""
    return state(root, "paper", "pictures", f"{sha256(pdf)[:16]}.png")


def draw_first_page(root: Path, pdf: Path, job: Job) -> None:
    """One that cannot be drawn is left without a picture."""
    if not (picture := picture_of(root, pdf)).is_file():
        with suppress(InputError):
            write_file(picture, sandboxed.draw(pdf.resolve(), [(1, None, None)], pdf.name, job)[0])


def _chosen(root: Path) -> _Chosen | None:
    file = state(root, "paper", "chosen.json")
    try:
        chosen = _Chosen.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    if chosen.version > 1:
        raise InputError(f"{file} was written by a newer orchestrate. Upgrade this one.")
    return chosen


def _reopened(root: Path, job: Job) -> StoredPaper | None:
    """Only a file in the workspace is looked at again; any other paper stays as it was read."""
    chosen = _chosen(root)
    if chosen is None or chosen.given == NO_PAPER:
        return None
    file = (root / chosen.given).resolve()
    is_there = file.is_file() and file.is_relative_to(root)
    return open_paper(root, chosen.given, job) if is_there else as_last_read(root)


def as_last_read(root: Path) -> StoredPaper | None:
    chosen = _chosen(root)
    if chosen is None or chosen.given == NO_PAPER:
        return None
    folder = state(root, "paper", chosen.key)
    if paper := _kept(folder):
        return StoredPaper(chosen.name, paper, folder, chosen.prefix)
    raise InputError(f"What was read from {chosen.name} is gone. Give --paper again, or --paper {NO_PAPER}.")


def file_of(root: Path) -> Path | None:
    """A file in the workspace from which the chosen paper can be read again."""
    edition = as_last_read(root)
    files = (root / edition.name, edition.folder / _PDF) if edition else ()
    return next(filter(Path.is_file, files), None)


def _existing(root: Path, given: str) -> Path:
    if is_address(given):
        raise InputError(
            f"--paper {given}: of addresses, only arXiv's are fetched. Download it, and give the file."
        )
    file = (root / given).resolve()
    if not file.is_file():
        problem = "that is a folder" if file.is_dir() else "there is no such file"
        raise InputError(
            f"--paper {given}: {problem}. Give a PDF, the main .tex file, a source archive, "
            "or an arXiv id such as 1706.03762."
        )
    return file


def _from_file(root: Path, file: Path, job: Job) -> StoredPaper:
    is_ours = file.is_relative_to(root)
    name = str(file.relative_to(root)) if is_ours else file.name
    if file.suffix.lower() not in LATEX:
        return StoredPaper(name, *_reading(root, file, file, None, name, job), prefix=f"{name}/")
    typeset = file.with_suffix(".pdf")
    beside = typeset if typeset.is_file() and not typeset.is_symlink() else None
    return StoredPaper(name, *_reading(root, file, root if is_ours else file.parent, beside, name, job))


def _from_arxiv(root: Path, paper: str, job: Job) -> StoredPaper:
    name = f"arXiv:{paper}"
    folder = state(root, "paper", "arxiv", paper.replace("/", "_"))
    source, pdf = arxiv.download(paper, folder, sandboxed.MAX_BYTES, job)
    try:
        if source:
            edition = StoredPaper(name, *_reading(root, source, source, pdf, name, job), prefix=f"{name}/")
            if pdf is None or any(table.rows for table in edition.paper.tables):
                return edition
    except InputError:
        if pdf is None:
            raise
    assert pdf is not None
    return StoredPaper(name, *_reading(root, pdf, pdf, None, name, job))


def _reading(
    root: Path, file: Path, inputs: Path, typeset: Path | None, name: str, job: Job
) -> tuple[Paper, Path]:
    """`typeset` is the PDF of a source, which gives it pages and figures."""
    hashes = [READER, sha256(file), typeset and sha256(typeset), file.suffix.lower() in LATEX and name]
    folder = state(root, "paper", hashlib.sha256(repr(hashes).encode()).hexdigest()[:16])
    paper = _kept(folder)
    if paper and all(_hash(inputs, input) == digest for input, digest in paper.inputs.items()):
        return paper, folder
    job.progress(f"Reading {name}")
    paper = sandboxed.read(file, inputs, name, job)
    pdf = file if paper.pages else typeset
    if typeset:
        try:
            paper = _with_pages(paper, sandboxed.read(typeset, typeset, f"The PDF of {name}", job))
        except InputError as error:
            paper, pdf = replace(paper, notes=(*paper.notes, str(error))), None
    if pdf:
        write_file(folder / _PDF, pdf.read_bytes())
    write_file(folder / _READING, sandboxed.serialised(paper))
    return paper, folder


def _kept(folder: Path) -> Paper | None:
    return sandboxed.parsed((folder / _READING).read_bytes()) if (folder / _READING).is_file() else None


def _hash(folder: Path, name: str) -> str:
    path = (folder / name).resolve()
    return sha256(path) if path.is_relative_to(folder) and path.is_file() else ""


def _with_pages(source: Paper, typeset: Paper) -> Paper:
    """The source's tables, each on the page of the typeset one that has its caption or its number."""

    def opening(caption: str) -> str:
        return "".join(filter(str.isalpha, caption)).casefold()[:60]

    tables = []
    for table in source.tables:
        same = [one for one in typeset.tables if opening(one.caption) == opening(table.caption)]
        number = table.label.rstrip("abcdefgh")
        numbered = [one for one in same or typeset.tables if one.label in (table.label, number)]
        twin = next(iter(numbered or same), None)
        label = twin.label if twin and number == table.label else table.label
        tables.append(replace(table, label=label, page=twin.page, box=twin.box) if twin else table)
    return replace(source, tables=tuple(tables), figures=typeset.figures, pages=typeset.pages)
