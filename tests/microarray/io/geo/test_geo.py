import gzip
import io
import tarfile

import format_examples as ex
import numpy as np
import pytest
from format_examples import saved
from numpy.testing import assert_array_equal

import microarray as ma

pytestmark = pytest.mark.filterwarnings("error")

SYMBOLS = [probe.upper() for probe in ex.PROBES]


def matrix_of(probes):
    return "ID_REF\tS1\n" + "".join(f"{probe}\t1.5\n" for probe in probes)


@pytest.mark.parametrize(
    ("cell", "key", "value"),
    [
        ("time (hh:mm): 08:30", "time (hh:mm)", "08:30"),
        ("time [h: min]:08:30", "time [h: min]", "08:30"),
        ("cd4:cd8 ratio: high", "cd4:cd8 ratio", "high"),
        ("agent: drug: 5 mM", "agent", "drug: 5 mM"),
        ("cd4:12a", "cd4", "12a"),
        ("diluted 1:10", "characteristics", "diluted 1:10"),
        ("http://example.org", "characteristics", "http://example.org"),
    ],
)
def test_colons_in_characteristics(tmp_path, cell, key, value):
    assert set(ma.read(saved(tmp_path, ex.series_matrix([[cell] * 4]))).samples[key]) == {value}


@pytest.mark.parametrize(
    ("titles", "first", "second"),
    [
        ("leaf_mock_rep1|leaf_mock_rep2|leaf_ABA_rep1|leaf_ABA_rep2", "leaf mock", "leaf ABA"),
        ("6h, biological replicate A|6h, biological replicate B|9h, rep 1|9h, rep 2", "6h", "9h"),
        ("day 1 r1|day 1 r2|day 7 r1|day 7 r2", "day 1", "day 7"),
        ("WT1|WT2|KO1|KO2", "WT", "KO"),
        ("p53-A|p53-B|p21-A|p21-B", "p53", "p21"),
        ("Patient 1 tumor|Patient 2 tumor|Patient 1 blood|Patient 2 blood", "tumor", "blood"),
        ("WT_1_liver|WT_2_liver|KO_1_liver|KO_2_liver", "WT liver", "KO liver"),
    ],
)
def test_groups_in_titles(tmp_path, titles, first, second):
    text = ex.series_matrix([["tissue: leaf"] * 4])
    text = text.replace('"a"\t"b"\t"c"\t"d"', titles.replace("|", "\t"))
    assert ma.read(saved(tmp_path, text)).samples["title_group"].tolist() == [
        *[first] * 2,
        *[second] * 2,
    ]


@pytest.mark.parametrize("titles", ["array 1\tarray 2\tarray 3\tarray 4", "T1\tT2\tN1\tN2"])
def test_titles_that_add_no_groups(tmp_path, titles):
    text = ex.series_matrix().replace('"a"\t"b"\t"c"\t"d"', titles)
    assert "title_group" not in ma.read(saved(tmp_path, text)).samples


def test_probes_match_in_any_letter_case(tmp_path):
    probes = [*SYMBOLS[:3], *ex.PROBES[3:]]
    data = ma.read(saved(tmp_path, matrix_of(probes)), platform=saved(tmp_path, ex.platform(), "p"))
    assert data.genes["symbol"].to_dict() == dict(zip(probes, SYMBOLS, strict=True))

    family = ma.read(saved(tmp_path, ex.family().replace("p2\tP\t", "P2\tP\t", 1)))
    assert_array_equal(family.X.T, ex.VALUES)
    assert family.genes["symbol"].tolist() == SYMBOLS


def test_letter_case_that_tells_probes_apart(tmp_path):
    table = saved(tmp_path, "ID\tsymbol\nAb\tone\naB\ttwo\n", "p")
    data = ma.read(saved(tmp_path, matrix_of(["aB", "Ab"])), platform=table)
    assert data.genes["symbol"].tolist() == ["two", "one"]
    assert_array_equal(ma.read(saved(tmp_path, ex.family().replace("p2\t", "P1\t"))).X.T, ex.VALUES)


@pytest.mark.parametrize("title", ["Gene_Sym", "GeneSym", "Symbol v12", "UniGene symbol", "HGNC"])
def test_titles_of_the_symbol_column(tmp_path, title):
    data = ma.read(saved(tmp_path, ex.family().replace("Gene Symbol", title)))
    assert data.genes["symbol"].tolist() == SYMBOLS


def test_no_symbols_are_noted(tmp_path):
    with pytest.warns(UserWarning, match="none of the probes a gene symbol"):
        ma.read(saved(tmp_path, ex.family().replace("Gene Symbol", "GB_ACC")))
    with pytest.warns(UserWarning, match="No gene symbols were added.*annotation file"):
        ma.read(saved(tmp_path, ex.series_matrix()), platform="GPL1")
    table = saved(tmp_path, "ID\tGene Symbol\na\t---\nb\t---\n", "p")
    with pytest.warns(UserWarning, match="0 of 2 probes got a gene symbol"):
        assert "symbol" not in ma.read(saved(tmp_path, matrix_of("ab")), platform=table).genes


def test_a_series_own_table_is_no_platform(tmp_path):
    own = "!series_table_begin = top\nID\tGene Symbol\tfold\np2\tX\t2\n!series_table_end\n"
    family = saved(tmp_path, ex.family().replace("^PLATFORM", own + "^PLATFORM"), "family")
    assert ma.read(family).genes["symbol"].tolist() == SYMBOLS
    data = ma.read(saved(tmp_path, matrix_of(ex.PROBES)), platform=family)
    assert data.genes["symbol"].tolist() == SYMBOLS


def test_a_family_that_was_cut_down(tmp_path):
    with pytest.warns(UserWarning, match="says there are 900 rows, but it has 7"):
        data = ma.read(saved(tmp_path, ex.family().replace("count = 7", "count = 900")))
    assert_array_equal(data.X.T, ex.VALUES)
    with pytest.warns(UserWarning, match="the file lacks: 'GSM4'"):
        data = ma.read(saved(tmp_path, ex.family().rpartition("^SAMPLE")[0]))
    assert_array_equal(data.X.T, ex.VALUES[:, :3])


def test_a_family_that_a_spreadsheet_saved(tmp_path):
    line = "!Sample_characteristics_ch1 = class: tumor"
    text = ex.family().replace(line, f'"{line}, late"\t\t').replace("\n", "\r\n")
    assert ma.read(saved(tmp_path, text)).samples["class"].tolist()[1:3] == [
        "tumor, late",
        "normal",
    ]


def sdrf_labels(folder, titles, rows):
    text = ex.joined([["Source Name", "Hybridization Name", *titles], *(["x", *r] for r in rows)])
    return ma.read(saved(folder, ex.magetab()), samples=saved(folder, text, "sdrf")).samples


@pytest.mark.parametrize(
    ("units", "expected"),
    [(["hour", "hour", "day", "day"], ["1 hour"] * 2 + ["1 day"] * 2), (["day"] * 4, [1] * 4)],
)
def test_sdrf_units(tmp_path, units, expected):
    rows = [[name, "1", unit] for name, unit in zip(ex.SAMPLES, units, strict=True)]
    table = sdrf_labels(tmp_path, ["Factor Value[time]", "Unit[time unit]"], rows)
    assert table["time"].tolist() == expected


@pytest.mark.parametrize(("title", "other"), [("Label", ""), ("label", "none")])
def test_sdrf_dye_swaps_are_told_apart(tmp_path, title, other):
    rows = []
    for name, dyes in zip(ex.SAMPLES, [("Cy5", "Cy3"), ("Cy3", "Cy5")] * 2, strict=True):
        rows += [[name, dyes[0], "drug"], [name, dyes[1], other]]
    table = sdrf_labels(tmp_path, [title, "Factor Value[compound]"], rows)
    assert table["compound"].tolist() == ["none / drug", "drug / none"] * 2


def test_raw_scans_are_not_called_damaged(tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("GSM1.CEL"))
    binary = np.array([64, 4, 20, 20], "<i4").tobytes()
    for content in b"[CEL]\r\nVersion=3\r\n", gzip.compress(binary), archive.getvalue():
        with pytest.raises(ma.InputError, match=r"raw.*series matrix"):
            ma.read(saved(tmp_path, content))
