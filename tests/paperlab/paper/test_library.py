import gzip
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from PIL import Image

from paperlab.sources.paper import archive, arxiv, library, sandboxed
from paperlab.sources.paper.discovery import papers_found
from paperlab.sources.paper.library import open_paper
from paperlab.sources.paper.model import Unreadable
from paperlab.sources.texts import Texts
from runbox.errors import CannotFinish, InputError
from runbox.job import Job
from typeset_papers import Sheet, small_paper, write_pdf

MAIN = r"\documentclass{article}\begin{document}\input{parts/results}\end{document}"
RESULTS = r"""\begin{table}\caption{Test accuracy (\%).}\begin{tabular}{lc}
Model & Cora \\
Sieve & 84.3 \\
\end{tabular}\end{table}"""


def tarred(files, links=()):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            tar.addfile(link)
        for name, text in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            tar.addfile(info, io.BytesIO(text.encode()))
    return data.getvalue()


def last_cell(edition, table=0):
    return edition.paper.tables[table].rows[-1].entries[1].text


def test_a_paper_is_read_once_remembered_and_drawn(tmp_path, monkeypatch):
    root, outside = tmp_path / "repository", small_paper(tmp_path / "elsewhere" / "paper.pdf")
    edition = open_paper(root, str(outside), Job())
    library.draw(edition, [2], [], Job())
    assert Image.open(edition.page_picture(2)).size == (1530, 1980)
    monkeypatch.delattr(sandboxed, "read")
    assert open_paper(root, str(outside), Job()) == edition
    outside.unlink()
    assert open_paper(root, None, Job()) == edition
    assert open_paper(root, "none", Job()) is open_paper(root, None, Job()) is None


def test_latex_is_read_again_when_an_input_changes_and_takes_pages_from_its_pdf(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "main.tex").write_text(MAIN)
    (tmp_path / "parts/results.tex").write_text(RESULTS)
    small_paper(tmp_path / "main.pdf")
    edition = open_paper(tmp_path, "main.tex", Job())
    assert (last_cell(edition), edition.paper.tables[0].page, edition.paper.tables[0].label) == (
        "84.3",
        2,
        "Table 2",
    )
    (tmp_path / "parts/results.tex").write_text(RESULTS.replace("84.3", "85.0"))
    assert last_cell(open_paper(tmp_path, None, Job())) == "85.0"


ENCRYPTED = (
    f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<01> <01>]"
)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: write_pdf(path, Sheet().prose(60, 60), trailer=ENCRYPTED), "is encrypted"),
        (lambda path: write_pdf(path, Sheet().image(0, 0, 612, 792)), "has no text, so it is a scan"),
        (lambda path: path.write_bytes(small_paper(path).read_bytes()[:60]), "is a broken PDF"),
        (lambda path: write_pdf(path, *[Sheet()] * 301), "has 301 pages; the limit is 300"),
        (
            lambda path: path.write_text("<html>Sign in</html>"),
            "is not a PDF, a .tex file or a source archive",
        ),
        (lambda path: path.write_bytes(tarred({"main.tex": MAIN})[:60]), "is a broken archive"),
        (lambda path: None, "there is no such file"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, make, message):
    make(tmp_path / "paper.pdf")
    with pytest.raises(InputError, match=f"paper.pdf:? {message}"):
        open_paper(tmp_path, "paper.pdf", Job())
    assert not library.is_chosen(tmp_path)


def test_reading_stops_at_its_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(sandboxed, "MAX_SECONDS", 0.01)
    with pytest.raises(InputError, match=r"takes over 0\.01 s"):
        open_paper(tmp_path, str(small_paper(tmp_path / "paper.pdf")), Job())


@pytest.mark.parametrize("name", ["../escaped.tex", "parts/../../escaped.tex", "{folder}/escaped.tex"])
@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name, kind):
    name, file = name.format(folder=tmp_path), tmp_path / "source"
    file.write_bytes(tarred({name: MAIN}))
    if kind == "zip":
        with zipfile.ZipFile(file, "w") as zipped:
            zipped.writestr(name, MAIN)
    with pytest.raises(Unreadable, match="outside its folder"):
        archive.unpack(file, tmp_path / "out")
    assert not (tmp_path / "escaped.tex").exists()


def test_an_archives_links_are_not_made_and_its_size_is_bounded(tmp_path, monkeypatch):
    (file := tmp_path / "source").write_bytes(tarred({"up/main.tex": MAIN}, [("up", str(tmp_path))]))
    assert archive.unpack(file, tmp_path / "out") == tmp_path / "out/up/main.tex"
    assert not (tmp_path / "main.tex").exists()
    monkeypatch.setattr(archive, "MAX_BYTES", 20)
    with pytest.raises(Unreadable, match="unpacks to over"):
        archive.unpack(file, tmp_path / "again")


@pytest.fixture
def server(monkeypatch):
    """Answers each path with the next of its replies, as arXiv would, and with 404 where it has none."""
    replies, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            code, headers, body = (replies.get(self.path) or [(404, {}, b"")]).pop(0)
            self.send_response(code)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv(arxiv.SERVER_VARIABLE, f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(arxiv, "PAUSE", 0)
        yield replies, asked
        http.shutdown()


def test_arxivs_source_comes_first_after_a_wait_and_a_redirect_and_is_fetched_once(tmp_path, server):
    replies, asked = server
    replies["/e-print/2101.00001v2"] = [
        (503, {"Retry-After": 0}, b""),
        (301, {"Location": "/src/2101.00001v2"}, b""),
    ]
    replies["/src/2101.00001v2"] = [(200, {}, tarred({"main.tex": MAIN, "parts/results.tex": RESULTS}))]
    replies["/pdf/2101.00001v2"] = [(200, {}, small_paper(tmp_path / "served.pdf").read_bytes())]
    edition = open_paper(tmp_path, "https://arxiv.org/abs/2101.00001v2", Job())
    (table,) = edition.paper.tables
    assert (edition.place(table.file, table.rows[0].line), table.page) == (
        "arXiv:2101.00001v2/parts/results.tex:3",
        2,
    )
    assert open_paper(tmp_path, "2101.00001v2", Job()) == edition
    assert len(asked) == 4


@pytest.mark.parametrize("source", ["pdf", "withheld", "no tables"])
def test_arxivs_pdf_serves_where_its_source_does_not(tmp_path, server, source):
    pdf = (200, {}, small_paper(tmp_path / "served.pdf").read_bytes())
    first = {"pdf": pdf, "withheld": (403, {}, b""), "no tables": (200, {}, gzip.compress(MAIN.encode()))}[
        source
    ]
    server[0].update({"/e-print/cs/0112017": [first], "/pdf/cs/0112017": [pdf]})
    assert last_cell(open_paper(tmp_path, "cs/0112017", Job()), table=1) == "84.3 ± 0.4"


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ((404, {}, b""), InputError, "arXiv has no paper 2101.00001"),
        ((500, {}, b""), CannotFinish, "it answered 500"),
        ((200, {"Content-Type": "text/html"}, b"<p>Are you a robot?"), CannotFinish, "sent a web page"),
        ((200, {"Content-Length": 999}, b"%PDF-"), CannotFinish, "cut short"),
    ],
)
def test_a_failed_download_says_why_and_keeps_nothing(tmp_path, server, reply, error, message):
    server[0]["/e-print/2101.00001"] = [reply]
    with pytest.raises(error, match=message):
        open_paper(tmp_path, "arXiv:2101.00001", Job())
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


@pytest.mark.parametrize(
    ("given", "identifier"),
    [
        ("arxiv.org/pdf/1706.03762v5.pdf", "1706.03762v5"),
        ("https://doi.org/10.48550/arXiv.1706.03762", "1706.03762"),
        ("math.GT/0309136", "math.GT/0309136"),
        ("https://example.org/abs/1706.03762", None),
        ("../1706.03762", None),
    ],
)
def test_an_arxiv_identifier_is_known_in_its_usual_forms(given, identifier):
    assert arxiv.identifier(given) == identifier


def test_a_paper_that_the_repository_holds_or_links_is_offered(tmp_path):
    (tmp_path / "main.tex").write_text(MAIN)
    for name in ("figures/loss.pdf", "docs/our_paper.pdf"):
        small_paper(tmp_path / name)
    (tmp_path / "README.md").write_text(
        "See [the paper](https://arxiv.org/abs/1902.07153v2) (arXiv:1902.07153)."
    )
    assert papers_found(Texts(tmp_path)) == ["main.tex", "docs/our_paper.pdf", "arXiv:1902.07153"]
