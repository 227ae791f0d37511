"""The papers that a repository holds or links, which the user may have meant."""

from pathlib import Path, PurePosixPath

from paperlab.sources.paper import arxiv
from paperlab.sources.texts import Texts

MAX_OFFERS = 4
MAX_DEPTH = 2  # of folders; a figure's or a reference's PDF usually lies deeper


def papers_found(texts: Texts) -> list[str]:
    """Values for `--paper`, the likeliest first."""
    root, names, readme = texts.root, texts.names, texts.read(texts.main or "") or ""
    near = [name for name in names if name.count("/") <= MAX_DEPTH]
    sources = [name for name in near if name.lower().endswith(".tex") and _is_document(root / name)]
    typeset = {str(PurePosixPath(name).with_suffix(".pdf")) for name in sources}
    pdfs = [
        name
        for name in near
        if name.lower().endswith(".pdf")
        and (
            "/" not in name or name in typeset or "paper" in name.lower().rpartition("/")[2] or name in readme
        )
    ]
    linked = [f"arXiv:{paper}" for paper in arxiv.mentioned(readme)]
    return [*sources[:1], *pdfs[:2], *linked][:MAX_OFFERS]


def _is_document(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        text = file.read(2**18)
    return b"\\documentclass" in text and b"\\begin{document}" in text and b"{standalone}" not in text
