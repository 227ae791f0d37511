from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paperlab.drafting.paper import claims_of
from paperlab.sources.paper.latex import read_latex
from paperlab.sources.paper.model import StoredPaper, Unreadable


def read(folder, body, preamble="", **others):
    for name, text in others.items():
        (folder / f"{name}.tex").write_text(text)
    main = folder / "main.tex"
    main.write_text(f"\\documentclass{{article}}{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n")
    return StoredPaper("main.tex", read_latex(main, folder), folder)


def table(rows, caption=r"Accuracy (\%)."):
    tabular = f"\\begin{{tabular}}{{@{{}}lcc@{{}}}}\n{rows}\n\\end{{tabular}}"
    return f"\\begin{{table}}\\caption{{{caption}}}{tabular}\\end{{table}}"


def claims(edition):
    return [claim for one in edition.paper.tables for claim in claims_of(edition, one)]


@pytest.mark.parametrize(
    "cell",
    [
        r"81.5 $\pm$ 0.3",
        r"$\mathbf{81.5}_{\pm 0.3}$",
        r"$81.5_{0.3}$",
        r"\cellcolor{gray!20}\textbf{81.5}{\scriptsize$\pm$0.3}",
        r"\textcolor{red}{\underline{81.5}} {\tiny(0.3)}",
        r"81.5\textsubscript{0.3}",
        r"\res{81.5}{0.3}",
        r"\best{\res{81.5}{0.3}}",
        r"\usual{81.5}",
        r"\makecell{81.5\\$\pm$0.3}",
        r"\multicolumn{1}{c|}{81.5$^\dagger$ $\pm$ 0.3}",
    ],
)
def test_a_cell_is_read_however_it_is_written(tmp_path, cell):
    macros = (
        r"\newcommand{\res}[2]{$#1_{\pm #2}$}\def\best#1{{\bf #1}}\newcommand\usual[2][0.3]{\res{#2}{#1}}"
    )
    rows = rf"Model & Cora & Wiki \\ \midrule GCN~\citep[p.~3]{{kipf}} & {cell} & 1.5 \\"
    first = claims(read(tmp_path, table(rows), macros))[0]
    assert (first.of, first.paper, first.error) == (("GCN", "Cora"), 81.5, 0.3)


def test_spans_comments_and_inputs_keep_each_row_on_its_own_line(tmp_path):
    rows = r"""\toprule
\multirow{2}{*}{Search} & & \multicolumn{2}{c}{Burgers} \\ \cmidrule(lr){3-4}
 & Model & $\nu=0.1$ & $\nu=0.2$ \\ \midrule
\multirow{2}{*}{Greedy} & Base & 1.5 & 2.5 \\[2pt]
% & Withdrawn & 9.1 & 9.2 \\
\iffalse & Hidden & 8.1 & 8.2 \\ \fi
 & \ours & 3.5 & 4.5 \\ \bottomrule"""
    edition = read(tmp_path, r"\input{results}", "\\newcommand{\\ours}{%\nR\\&D}", results=table(rows))
    assert [(claim.of, claim.paper, claim.source) for claim in claims(edition)][1:] == [
        (("Greedy", "Base", "Burgers", "ν=0.2"), 2.5, "results.tex:5"),
        (("Greedy", "R&D", "Burgers", "ν=0.1"), 3.5, "results.tex:8"),
        (("Greedy", "R&D", "Burgers", "ν=0.2"), 4.5, "results.tex:8"),
    ]


def test_greek_headings_and_arrows_name_the_metric_and_its_direction(tmp_path):
    rows = r"Model & MSE $\downarrow$ & $\rho$ $\uparrow$ \\ \hline A & 1.2 & 0.8 \\ B & 2.2 & 0.6"
    found = claims(read(tmp_path, table(rows, "Results.")))[:2]
    assert [(claim.metric, claim.better) for claim in found] == [("MSE", "lower"), ("ρ", "higher")]


def test_two_captions_in_one_float_are_two_tables(tmp_path):
    half = r"\begin{minipage}{3in}\begin{tabular}{lc}M&X\\ A&%s\end{tabular}\caption{%s}\end{minipage}"
    edition = read(tmp_path, rf"\begin{{table}}{half % (1.5, 'Error.')}{half % (2.5, 'Loss.')}\end{{table}}")
    assert [(claim.group, claim.paper) for claim in claims(edition)] == [
        ("Table 1: Error", 1.5),
        ("Table 2: Loss", 2.5),
    ]


def test_an_input_outside_the_root_is_named_and_not_read(tmp_path):
    (tmp_path / "secret.tex").write_text("The secret words")
    (root := tmp_path / "paper").mkdir()
    paper = read(root, r"\input{../secret} \input{main}").paper
    assert "secret words" not in repr(paper)
    assert paper.notes == ("main.tex:3 takes in ../secret, which is not with the paper.",)


def test_macros_that_multiply_without_end_are_refused(tmp_path):
    names = "abcdefghij"
    macros = "".join(rf"\def\{a}{{{(chr(92) + b + ' ' * 99) * 9}}}" for a, b in pairwise(names))
    with pytest.raises(Unreadable, match="grows past"):
        read(tmp_path, r"\a", macros)


PIECES = [
    "{",
    "}",
    "&",
    "\\\\",
    "\n",
    "%",
    "$",
    "1.5",
    "x",
    r"\multirow",
    r"\multicolumn{3}",
    r"\hline",
    r"\def\a",
]
PIECES += [
    r"\a",
    "#1",
    r"\caption",
    r"\textbf",
    r"\begin{tabular}",
    r"\end{table}",
    r"\frac",
    "[",
    r"\input{main}",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_no_text_inside_a_table_breaks_the_reader(tmp_path_factory, pieces):
    edition = read(tmp_path_factory.mktemp("tex"), table(r"M & X \\ " + " ".join(pieces)))
    assert all(len(row.entries) == len(one.headings) for one in edition.paper.tables for row in one.rows)
    assert {claim.paper for claim in claims(edition)} <= {1.5, 1, 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_paper_is_read_however_it_was_saved(tmp_path, encoding):
    read(tmp_path, table(r"Model & Cora \\ Réseau & 81.5 ± 0.3 \\ Other & 70.1 ± 0.2"))
    main = tmp_path / "main.tex"
    main.write_bytes(main.read_text().encode(encoding))
    first, _ = claims(StoredPaper("main.tex", read_latex(main, tmp_path), tmp_path))
    assert (first.of[0], first.paper, first.error) == ("Réseau", 81.5, 0.3)


def test_braces_without_end_are_refused(tmp_path):
    with pytest.raises(Unreadable, match="too deeply"):
        read(tmp_path, table(r"Model & Cora \\ A & 81.5", caption="{" * 5000 + r"\x a" + "}" * 5000))
