"""Delimited tables as people and spreadsheets save them."""

import bz2
import datetime
import lzma
import warnings
from itertools import islice

import format_examples as ex
import numpy as np
import pytest
from format_examples import grid, joined, saved
from numpy.testing import assert_array_equal

import microarray as ma
from microarray.io.table.rows import Rows

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = joined(grid())


def with_column(title, cells, at=1):
    cells = [cells] * 7 if isinstance(cells, str) else cells
    return [[*r[:at], c, *r[at:]] for r, c in zip(grid(), [title, *cells], strict=True)]


def quoted(rows):
    return [[f'"{cell}"' for cell in row] for row in rows]


SAME = {
    "semicolons and decimal commas": joined(grid(), ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(".", ","),
    "quoted decimal commas": joined(quoted(grid()), ",").replace(".", ","),
    "thousands commas": CLEAN.replace("1234.5", "1,234.5"),
    "thousands points": CLEAN.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": CLEAN.replace("1234", "1\xa0234"),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 big end": CLEAN.encode("utf-16-be"),
    "utf-16 with crlf": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3).rstrip(),
    "titles": "Table 1, final\n\nExported:\t2024\n" + CLEAN,
    "padded title": "Table 1,,,,\n,,,,\n" + joined(grid(), ","),
    "comments": "# a\tb\tc\td\te\n# more\n" + CLEAN,
    "commented header": "#" + CLEAN,
    "sep line": "sep=;\n" + joined(grid(), ";"),
    "empty rows": CLEAN.replace("\n", "\n\n \n\t\t\t\t\n"),
    "trailing separators": CLEAN.replace("\n", "\t\t\n"),
    "trailing separators below the header": CLEAN.replace("\n", "\t\n").replace("\t\n", "\n", 1),
    "empty first column": joined(with_column("", "", at=0)),
    "header one short": CLEAN.removeprefix("gene\t"),
    "write.table": joined(quoted(grid()), " ").removeprefix('"gene" '),
    "no corner": CLEAN.removeprefix("gene"),
    "spaces": joined(grid(), " , "),
    "row numbers": joined(with_column("", list("1234567"), at=0), ","),
    "description": joined(with_column("about", '"a, ""b"""'), ","),
    "description first": joined(with_column("Gene Description", "a thing", at=0)),
    "description last": joined(with_column("remark", "a thing", at=5)),
    "line break in a cell": joined(with_column("about", '"two\nlines"'), ","),
    "stray quotes": joined(with_column("about", ['"open', "x", '5"', '"a" b', "x", "x", "x"])),
    "chromosomes": joined(with_column("place", ["X", "Y", "1p", "2q", "3", "MT", "X"])),
    "calls": joined([grid()[0][:1] + ex.with_calls(ex.SAMPLES, "call")])
    + joined([[name, *ex.with_calls(rest)] for name, *rest in grid()[1:]]),
    **{f"missing as {mark!r}": joined(grid(mark)) for mark in ("", "NaN", "null", "#N/A", " NA")},
}


@pytest.mark.parametrize("name", SAME)
def test_variant_gives_what_the_clean_file_gives(tmp_path, name):
    data = ma.read(saved(tmp_path, SAME[name]))
    assert (data.X.index.tolist(), data.X.columns.tolist()) == (ex.SAMPLES, ex.GENES)
    assert_array_equal(data.X.T, ex.VALUES)


NOTED = {
    "Entrez ID": joined(with_column("Entrez ID", list("9182736"))),
    "Detection Pval": joined(with_column("GSM1.Detection Pval", "0.01", at=2)),
    "Total": CLEAN + "Total\t1\t2\t3\t4\n",
    "class": joined([grid()[0], ["class", *"0011"], *grid()[1:]]),
    "line 1": joined([["", *ex.CLASSES], *grid()]),
}


@pytest.mark.parametrize("name", NOTED)
def test_what_is_set_aside_is_reported(tmp_path, name):
    with pytest.warns(UserWarning, match=name):
        data = ma.read(saved(tmp_path, NOTED[name]))
    assert data.X.index.tolist() == ex.SAMPLES
    assert_array_equal(data.X.T, ex.VALUES)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("name", ["Müller – 5 µM", "é", "°", "Ça"])
def test_a_lone_accent_far_down_the_file(tmp_path, encoding, name):
    text = "gene\tS1\n" + "g\t1.5\n" * 3000 + f"{name}\t2.5\n"
    assert ma.read(saved(tmp_path, text.encode(encoding))).X.columns[-1] == name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("gene\tS1\tS2\n", "No table of numbers"),
        ("gene\t1\t2\n", "No table of numbers"),
        ("Dear colleague\nhere it is\n", "No table of numbers"),
        (CLEAN.replace("7.125", "7.1O3"), "Line 2, gene '01005', column 'GSM1': '7.1O3' is not"),
        (CLEAN.replace("2.25", "TRUE"), "Line 8, gene 'p7_at', column 'GSM4': 'TRUE'"),
        (CLEAN.replace("8.5", "8,500"), "'8,500' is not a number with '.'"),
        (CLEAN.replace("8.5", "-Inf"), "'-Inf' is infinite"),
        (CLEAN.replace("8.5", "8\x005"), "Line 2 holds a zero byte"),
        (joined(with_column("S0", ["low"] * 6 + ["1.5"])), "column 'S0': 'low'"),
        (CLEAN.replace("\t5.5\t6.75", "\t6.75"), "Line 5 .* has 4 cells, but the header has 5"),
        (CLEAN.replace("\n", "\t\n").replace("\t6.75", ""), "Line 5 .* A cell was lost"),
        (CLEAN.replace("6.75", "6\t75"), "Line 5 .* has 6 cells"),
        (CLEAN.replace("\tGSM4", ""), "Line 2 .* column 5, but the header has 4"),
        (CLEAN.replace("GSM2", ""), "Column 3 holds numbers but has no name"),
        (joined(grid()[1:]), "Line 1 .* holds values where the samples' names should be"),
        (joined(row[1:] for row in grid()), "No column names the genes"),
        (joined(with_column("GSM9", "failed", at=3)), "'GSM9', could be a sample.*'failed'"),
        ("gene,a,b\ng1,1.5,5%\ng2,1,7%\n", "column 'b': '5%'"),
        ("gene,a,a_sd,b,b_sd\ng1,7.5,0.1,8.5,0.2\n", "'a_sd', could be a sample.*'b_sd'"),
    ],
    ids=range(21),
)
def test_bad_input_is_named(tmp_path, text, message):
    with pytest.raises(ma.InputError, match=message):
        ma.read(saved(tmp_path, text))


def test_column_that_cannot_be_told_from_a_sample(tmp_path):
    path = saved(tmp_path, joined(with_column("module", list("1122331"), at=3)))
    with pytest.raises(ma.InputError, match=r"Column 4, 'module', could be a sample.*--annotation"):
        ma.read(path)
    assert_array_equal(ma.read(path, annotations="module").X.T, ex.VALUES)
    assert ma.read(path, keep_columns=["module"]).X.shape == (5, 7)
    with pytest.warns(UserWarning, match="'module'"):
        data = ma.read(path, samples=saved(tmp_path, joined(ex.sheet()), "sheet"))
    assert data.genes["module"].tolist() == list("1122331")


def test_a_sample_that_starts_with_text_is_no_annotation(tmp_path):
    rows = [f"g{i}\t{'low' if i < 1500 else i + 0.5}\t1.5\n" for i in range(2000)]
    with pytest.raises(ma.InputError, match="'S1' holds both numbers and text such as 'low'"):
        ma.read(saved(tmp_path, "gene\tS1\tother\n" + "".join(rows)))


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_thousands_or_decimals_is_asked(tmp_path, mark, other):
    rows = "".join(f"g{i}\t{100 + 7 * i}\t1{mark}{200 + i}\n" for i in range(10))
    path = saved(tmp_path, "gene\tS1\tS2\n" + rows + f"g\t2{mark}000\t5\n")
    with pytest.raises(ma.InputError, match=r"decimals or thousands.*--decimal"):
        ma.read(path)
    assert ma.read(path, decimal=other).X.loc["S2", "g0"] == 1200
    assert ma.read(path, decimal=mark).X.loc["S2", "g0"] == 1.2


def test_dates_among_gene_names_are_reported(tmp_path):
    with pytest.warns(UserWarning, match=r"2 gene names into dates.*'2-Sep'"):
        ma.read(saved(tmp_path, CLEAN.replace("SEPT2", "2-Sep")))
    rows = ex.typed_grid()
    rows[4][0] = datetime.date(2020, 9, 2)
    with pytest.warns(UserWarning, match=r"1 gene name into dates.*2020-09-02"):
        ma.read(saved(tmp_path, ex.workbook(data=rows)))


def test_transposed(tmp_path):
    rows = [["sample", "class", "g1", "g2", "g3", "g4", "g5"]]
    rows += [[n, c, *["1.5"] * 4, n[-1] + ".5"] for n, c in ex.sheet()[1:]]
    path = saved(tmp_path, joined(rows))
    with pytest.warns(UserWarning, match="looks transposed"):
        ma.read(path)
    with pytest.raises(ma.InputError, match=r"the matrix is transposed.*--transposed"):
        ma.read(path, samples=saved(tmp_path, joined(ex.sheet()), "sheet"))
    data = ma.read(path, transposed=True)
    assert data.X["g5"].tolist() == [1.5, 2.5, 3.5, 4.5]
    assert data.samples["class"].tolist() == ex.CLASSES


def test_many_rows_keep_their_order_and_their_line_numbers(tmp_path):
    values = np.random.default_rng(0).normal(size=(3000, 10))
    rows = [[f"g{i}", *map(repr, row)] for i, row in enumerate(values.tolist())]
    header = ["gene", *"ABCDEFGHIJ"]
    assert_array_equal(ma.read(saved(tmp_path, joined([header, *rows]))).X.T, values)
    rows[2900][3] = "x"
    with pytest.raises(ma.InputError, match="Line 2902, gene 'g2900', column 'C'"):
        ma.read(saved(tmp_path, joined([header, *rows])))


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_plain_lines_in_bulk_give_what_each_on_its_own_does(tmp_path, monkeypatch, separator):
    def outcome(path):
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            try:
                data = ma.read(path)
            except ma.InputError as error:
                return str(error)
        return data.X.to_csv(), data.genes.to_csv(), [str(note.message) for note in notes]

    rng = np.random.default_rng(ord(separator))
    slips = [*'"" \t,;.-e!\n\x1f\xa0é', "NA", "```", ""]
    lines = [["gene", "description", "A", "B"]]
    lines += [[f"g{i}", '"x y"', f"{i}.25", "-1e-2"] for i in range(16)]
    start = "".join(separator.join(cells) + "\n" for cells in lines[:12])
    rest = "".join(separator.join(cells) + "\n" for cells in lines[12:])
    monkeypatch.setattr("microarray.io.table.rows._first", lambda rows, _: islice(rows, 10))
    for _ in range(40):
        text = rest
        for place in rng.integers(len(rest), size=2):
            text = text[:place] + rng.choice(slips) + text[place + rng.integers(2) :]
        path = saved(tmp_path, start + text)
        in_bulk = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(Rows, "add_plain_to", lambda *_, spare: None)
            assert outcome(path) == in_bulk, text


@pytest.mark.parametrize("name", ["BM1", "MZ1", "ID3", "PAR1", "OTTO", "RIFF", "FLV1"])
def test_a_name_that_starts_like_a_binary_file(tmp_path, name):
    assert ma.read(saved(tmp_path, f"{name}\tS2\ng1\t1.5\t2.5\n")).X.index[0] == name


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("対照群", "cp932"), ("对照组", "gbk"), ("대조군", "cp949"), ("контроль", "cp1251")],
)
def test_other_code_pages_are_refused_rather_than_garbled(tmp_path, label, encoding):
    matrix, sheet = (
        saved(tmp_path, CLEAN),
        joined([["id", "class"], *([n, label] for n in ex.SAMPLES)]),
    )
    with pytest.raises(ma.InputError, match=r"^sheet: .*save it as UTF-8"):
        ma.read(matrix, samples=saved(tmp_path, sheet.encode(encoding), "sheet"))
    for good in "utf-8-sig", "utf-16":
        data = ma.read(matrix, samples=saved(tmp_path, sheet.encode(good), "sheet"))
        assert set(data.samples["class"]) == {label}
