from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paperlab.drafting.paper import claims_of, holds_results, settings_of
from paperlab.sources.paper.model import StoredPaper
from paperlab.sources.paper.typeset import read_pdf
from typeset_papers import PROSE, Sheet, small_paper, write_pdf

XS = (60, 140, 200)
ROWS = [("Model", "Cora", "Pubmed"), ("GCN", "81.5", "79.0"), ("Sieve", "84.3", "80.7")]
CELLS = {("GCN", "Cora"): 81.5, ("GCN", "Pubmed"): 79.0, ("Sieve", "Cora"): 84.3, ("Sieve", "Pubmed"): 80.7}


def read(folder, *sheets):
    return StoredPaper("paper.pdf", read_pdf(write_pdf(folder / "paper.pdf", *sheets)), folder)


def claims(edition, table=0):
    return claims_of(edition, edition.paper.tables[table])


def cells(edition, table=0):
    return {claim.of: claim.paper for claim in claims(edition, table)}


def captioned(rows, xs=XS, caption="Table 1: Test accuracy (%).", **options):
    return Sheet().text(60, 80, caption).table(xs, 100, rows, **options).prose(60, 400)


@pytest.mark.parametrize("ruled", [(0, 1, -1), (1,), (), (0, 1, 2, -1)])
@pytest.mark.parametrize("caption_at", [80, 145])
def test_a_table_is_read_with_any_rules_and_its_caption_on_either_side(tmp_path, ruled, caption_at):
    sheet = Sheet().prose(60, 30).text(60, caption_at, "Table 1: Accuracy.").table(XS, 100, ROWS, ruled)
    assert cells(read(tmp_path, sheet.prose(60, 170))) == CELLS


def test_the_other_column_of_the_page_is_left_out(tmp_path):
    sheet = captioned(ROWS, ruled=()).prose(320, 60, lines=12, text=f"{PROSE} 12.5")
    assert cells(read(tmp_path, sheet)) == CELLS


def test_a_page_that_lies_on_its_side_is_turned(tmp_path):
    sheet = Sheet(turned=True).text(60, 80, "Table 1: Accuracy.").table(XS, 100, ROWS).prose(60, 200)
    assert cells(read(tmp_path, sheet)) == CELLS


def test_each_of_two_stacked_tables_keeps_its_own_caption(tmp_path):
    other = [("Model", "A", "B"), ("MLP", "1.5", "2.5"), ("SVM", "3.5", "4.5")]
    sheet = Sheet().table(XS, 100, ROWS).text(60, 145, "Table 1: Accuracy.")
    edition = read(tmp_path, sheet.table(XS, 162, other).text(60, 207, "Table 2: Error."))
    assert (cells(edition, 0), cells(edition, 1)["SVM", "B"]) == (CELLS, 4.5)


@pytest.mark.parametrize("underlined", [True, False])
def test_a_heading_spans_its_columns_and_a_label_its_rows(tmp_path, underlined):
    rows = [
        ("", "", "", "", "", ""),
        ("Search", "Model", "clean", "other", "clean", "other"),
        ("", "Base", "7.1", "19.0", "7.4", "19.5"),
        ("", "Ours", "6.4", "17.3", "6.7", "17.8"),
        ("Beam", "Base", "5.1", "14.4", "5.6", "14.9"),
        ("", "Ours", "4.6", "13.2", "4.9", "13.7"),
    ]
    sheet = captioned(rows, (60, 110, 160, 200, 250, 290), "Table 1: WER.", ruled=(0, 2, 4, -1))
    sheet.text(183, 100, "dev").text(273, 100, "eval").text(60, 130, "Greedy")
    if underlined:
        sheet.rule(158, 103, 225).rule(248, 103, 315)
    found = cells(read(tmp_path, sheet))
    assert len(found) == 16
    assert found["Greedy", "Base", "dev", "other"] == 19.0
    assert found["Greedy", "Ours", "eval", "clean"] == 6.7
    assert found["Beam", "Ours", "eval", "other"] == 13.7


def test_a_band_names_the_rows_under_it(tmp_path):
    rows = [ROWS[0], ("Supervised", "", ""), ROWS[1], ("Unsupervised", "", ""), ("GCN", "70.1", "68.2")]
    found = cells(read(tmp_path, captioned(rows, ruled=(0, 1, 3, -1))))
    assert (found["Supervised", "GCN", "Cora"], found["Unsupervised", "GCN", "Cora"]) == (81.5, 70.1)


@pytest.mark.parametrize(
    "cell", ["81.5 ± 0.3", "81.5±0.3", "81.5_{±0.3}", "81.5_{0.3}", "81.5 (0.3)", "*81.5 ± 0.3"]
)
def test_a_deviation_is_read_however_it_is_set(tmp_path, cell):
    first = claims(read(tmp_path, captioned([ROWS[0], ("GCN [12]", cell, "79.0"), ROWS[2]])))[0]
    assert (first.of, first.paper, first.error, first.rounding) == (("GCN", "Cora"), 81.5, 0.3, 0.05)
    assert (first.source, first.page, first.unit) == ("paper.pdf", 1, "%")


def test_a_scale_in_the_caption_is_the_unit(tmp_path):
    edition = read(tmp_path, captioned(ROWS, caption="Table IV. Squared error (×10^{-3})."))
    assert {(claim.unit, claim.group[:9]) for claim in claims(edition)} == {("×1e-03", "Table IV:")}


def test_cells_as_close_as_words_are_parted_at_the_rule_between_them(tmp_path):
    sheet = captioned(
        [("Model", "Cora", "Wiki"), ("GCN", "815", "790"), ("Sieve", "8430", "807")], (60, 140, 163)
    )
    found = cells(read(tmp_path, sheet.rule(161.5, 91, 161.5, 127)))
    assert (found["Sieve", "Cora"], found["Sieve", "Wiki"]) == (8430, 807)


def test_a_remark_in_brackets_stays_with_its_number(tmp_path):
    rows = [*ROWS, ("Fast", "75.7 (13s)", "77.2 (25s)")]
    assert cells(read(tmp_path, captioned(rows))) == CELLS | {
        ("Fast", "Cora"): 75.7,
        ("Fast", "Pubmed"): 77.2,
    }


def test_a_second_header_starts_a_new_panel(tmp_path):
    rows = [*ROWS, ("Model", "Reddit", "Flickr"), ("GCN", "93.3", "49.2"), ("Sieve", "96.4", "51.1")]
    edition = read(tmp_path, captioned(rows, ruled=(0, 1, 3, 4, -1)))
    assert (cells(edition, 0), cells(edition, 1)["Sieve", "Flickr"]) == (CELLS, 51.1)


def test_a_column_of_counts_names_the_rows_that_need_it(tmp_path):
    rows = [("Model", "Depth", "Cora"), ("GCN", "2", "81.5"), ("", "8", "69.5"), ("Sieve", "8", "84.3")]
    assert cells(read(tmp_path, captioned(rows)))["GCN", "Depth 8", "Cora"] == 69.5


def test_a_sentence_that_ends_in_a_tables_name_is_no_caption(tmp_path):
    sheet = (
        Sheet().text(60, 70, PROSE).text(60, 81, "Table 2. It goes on with more of the same kind of words.")
    )
    assert read(tmp_path, sheet).paper.tables == ()


@pytest.mark.parametrize(
    ("rows", "are_results"),
    [
        ([("Graph", "Nodes", "Homophily"), ("Cora", "2,708", "0.81"), ("Wiki", "2,405", "0.23")], False),
        ([("Name", "Small", "Large"), ("Batch size", "32", "64"), ("Learning rate", "0.1", "0.01")], False),
        ([("Model", "Zing", "Zang"), ("A", "0.61", "0.46"), ("B", "0.84", "0.69")], True),
        (
            [
                ("Task", "Old", "New"),
                ("Ant", "4,108 ± 719", "5,581 ± 149"),
                ("Hop", "3,187 ± 214", "3,409 ± 71"),
            ],
            True,
        ),
        ([("Task", "Old", "New"), ("Ant", "4108", "*5581"), ("Hop", "*3487", "3409")], True),
    ],
)
def test_the_layout_says_which_tables_hold_results(tmp_path, rows, are_results):
    (table,) = read(tmp_path, captioned(rows, caption="Table 1: Overview.")).paper.tables
    assert holds_results(table) is are_results


def test_settings_come_with_their_page_and_a_picture_is_known_as_one(tmp_path):
    edition = StoredPaper("paper.pdf", read_pdf(small_paper(tmp_path / "paper.pdf")), Path())
    listed, _, picture = edition.paper.tables
    assert [(one.name, one.value, one.source) for one in settings_of(edition, listed)] == [
        ("Learning rate", "0.01", "paper.pdf, Table 1, page 1"),
        ("Batch size", "256", "paper.pdf, Table 1, page 1"),
    ]
    assert (picture.is_picture, picture.rows, edition.paper.title) == (True, (), "Sieves for small graphs")


@settings(max_examples=25)
@given(
    st.integers(2, 6).flatmap(
        lambda width: st.lists(
            st.lists(st.none() | st.integers(1, 99_999), min_size=width, max_size=width),
            min_size=2,
            max_size=6,
        )
    ),
    st.integers(42, 70),
)
def test_every_number_comes_back_in_its_own_row_and_column(tmp_path_factory, numbers, pitch):
    columns = [f"Set{letter}" for letter in "ABCDEF"[: len(numbers[0])]]
    rows = {f"Net{letter}": row for letter, row in zip("UVWXYZ", numbers, strict=False)} | {
        "Last": [7] * len(columns)
    }
    printed = [(name, *(f"{n / 100:.2f}" if n else "-" for n in row)) for name, row in rows.items()]
    sheet = captioned([("Model", *columns), *printed], [60 + pitch * at for at in range(len(columns) + 1)])
    (table,) = read(tmp_path_factory.mktemp("grid"), sheet).paper.tables
    assert [headings[-1] for headings in table.headings] == ["Model", *columns]
    assert [tuple(entry.text for entry in row.entries) for row in table.rows] == printed
