import format_examples as ex
import numpy as np
import pytest
from format_examples import saved
from numpy.testing import assert_array_equal

import microarray as ma
from microarray import read_gene_sets

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", ex.MATRICES)
def test_every_format_gives_the_study(tmp_path, name):
    data = ma.read(saved(tmp_path, ex.MATRICES[name]()))
    assert_array_equal(data.X.T, ex.VALUES)
    assert data.X.index.tolist() == ex.SAMPLES
    assert data.X.columns.tolist() == (ex.PROBES if name == "family" else ex.GENES)
    assert data.X.to_numpy().T.flags.c_contiguous
    if name in ("gct13", "series_matrix", "gds", "family"):
        assert data.samples["class"].tolist() == ex.CLASSES


@pytest.mark.parametrize("name", ex.LABELS)
def test_every_kind_of_label_file(tmp_path, name):
    data = ma.read(saved(tmp_path, ex.gct()), samples=saved(tmp_path, ex.LABELS[name](), "labels"))
    assert data.samples["class"].tolist() == ex.CLASSES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ex.gct().replace("7\t4", "8\t4"), "Line 2 says there are 8 genes, but there are 7"),
        (ex.gct().replace("7\t4", "7\t3"), "Line 2 says there are 3 samples, but there are 4"),
        (ex.gct().replace("7\t4", "7"), "Line 2 should hold 2 counts"),
        (ex.gct().replace("#1.2", "#1.4"), "#1.2 or #1.3"),
        (ex.gct()[:-12], r"Line 10 \('p7_at'\) has 4 cells.*truncated"),
        (ex.res().replace("\n7\n", "\n9\n"), "Line 3 says there are 9 genes"),
        (ex.pcl().replace("8.5", "8.S"), "Line 3, gene '01005', column 'GSM2': '8.S'"),
        (ex.series_matrix().rpartition("!")[0], "truncated: it ends at line 15"),
        (ex.series_matrix()[:100], "truncated"),
        (ex.series_matrix() * 2, "Line 17 comes after the table's end"),
        (ex.series_matrix().replace('\t"d"', ""), "Line 3 .* 3 values, but the table has 4"),
        (ex.gds().rpartition("!")[0], "truncated"),
        (ex.gds().replace("count = 4", "count = 5"), "says there are 5 samples"),
        (ex.family().rpartition("^SAMPLE")[0] + "^SAM", "truncated.*'GSM4'"),
        (ex.family().rpartition("!")[0], "truncated: the table of GSM4"),
        (ex.family().rpartition("!Sample_data")[0], "no table for 'GSM4'"),
        (ex.platform(), "Give it as --platform"),
        (ex.LABELS["cls"](), "Give it as --samples"),
        (ex.MATRICES["gzip"]()[:-20], "truncated"),
        (ex.MATRICES["xlsx"]()[:-200], "damaged or truncated"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "workbook is damaged"),
    ],
    ids=range(21),
)
def test_damage_is_named(tmp_path, content, message):
    with pytest.raises(ma.InputError, match=f"^data: .*{message}"):
        ma.read(saved(tmp_path, content))


def test_format_overrides_the_content(tmp_path):
    path = saved(tmp_path, "UID\tNAME\tA\tB\ng1\t17\t1.5\t2.5\n")
    assert ma.read(path, format="pcl").genes["description"].tolist() == ["17"]
    with pytest.raises(ma.InputError, match="A GCT file starts with"):
        ma.read(path, format="gct")


def test_pcl_without_gweight_starts_where_the_weights_do(tmp_path):
    data = ma.read(saved(tmp_path, "UID\tA\tB\nEWEIGHT\t1\t1\ng1\t1.5\t2.5\ng2\t3.5\t4.5\n"))
    assert data.X.T.to_numpy().tolist() == [[1.5, 2.5], [3.5, 4.5]]


def test_characteristics_land_under_their_keys(tmp_path):
    rows = [
        ["tissue: liver", "age: 40", "Tissue: lung", "age: 7; tissue: skin"],
        ["age: 35", "tissue: liver", "", "time: 10:30"],
        ["drug: a", "drug: b", "drug: a", "untreated"],
        ["drug: c", "", "", ""],
    ]
    table = ma.read(saved(tmp_path, ex.series_matrix(rows))).samples.astype(object).fillna("-")
    assert table["tissue"].tolist() == ["liver", "liver", "lung", "skin"]
    assert table["age"].tolist() == [35, 40, "-", 7]
    assert table["drug"].tolist() == ["a", "b", "a", "-"]
    assert table["drug_2"].tolist() == ["c", "-", "-", "-"]
    assert table.loc["GSM4", ["time", "characteristics"]].tolist() == ["10:30", "untreated"]


@pytest.mark.parametrize("make", [ex.family, ex.series_matrix])
def test_several_platforms_need_a_choice(tmp_path, make):
    path = saved(tmp_path, make(platforms=["GPL1", "GPL2", "GPL1", "GPL2"]))
    with pytest.raises(ma.InputError, match=r"GPL1 \(2 samples\), GPL2 .* --platform GPL1"):
        ma.read(path)
    order = -1 if make is ex.family else 1  # its second sample lists the probes backwards
    with pytest.warns(UserWarning, match="No gene symbols were added from GPL2"):
        chosen = ma.read(path, platform="GPL2")
    assert_array_equal(chosen.X.T, ex.VALUES[::order, 1::2])
    with pytest.raises(ma.InputError, match="GPL3 is not among"):
        ma.read(path, platform="GPL3")


def test_family_has_its_own_symbols_and_may_lack_probes(tmp_path):
    text = ex.family().replace("!Sample_data_row_count = 7\n", "").replace("p0\tP\t8.5\n", "")
    data = ma.read(saved(tmp_path, text))
    assert data.genes.loc["p3"].tolist() == ["P3", '5" end']
    assert_array_equal(data.X["p0"], [7.125, np.nan, 6.25, 9.75])


def test_a_table_shorter_than_geo_says_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="says there are 9 rows, but it has 7"):
        ma.read(saved(tmp_path, ex.gds().replace("count = 7", "count = 9")))


def test_quantitation_type_that_cannot_be_told(tmp_path):
    path = saved(tmp_path, ex.magetab(("Cy3", "Scanner:Cy5"), second="2.5"))
    with pytest.raises(ma.InputError, match="'Cy3', 'Scanner:Cy5' with --quantitation"):
        ma.read(path)
    assert_array_equal(ma.read(path, quantitation="Cy3").X.T, ex.VALUES)
    assert (ma.read(path, quantitation="cy5").X == 2.5).all(axis=None)


def test_sdrf_joins_the_channels_in_the_order_of_their_dyes(tmp_path):
    rows = [["Source Name", "Characteristics[class]", "Label", "Hybridization Name"]]
    for i, (name, label) in enumerate(zip(ex.SAMPLES, ex.CLASSES, strict=True)):
        rows += [["x", label, "Cy5", name], ["pool", "pool", "Cy3", name]][:: (-1) ** i]
    data = ma.read(saved(tmp_path, ex.magetab()), samples=saved(tmp_path, ex.joined(rows), "sdrf"))
    assert data.samples["class"].tolist() == [f"pool / {label}" for label in ex.CLASSES]


@pytest.mark.parametrize(
    "text",
    [
        "4 2 1\r\n#tumor normal\r\ntumor tumor normal normal",
        "4 2 1\n# normal tumor\ntumor tumor normal normal\n",
        "4\t2\t1\t\n#\ttumor\tnormal\t\n1\t1\t2\t2\n",
        "4 2 1\n# tumor normal\nT T N N\n",
    ],
)
def test_cls_dialects(tmp_path, text):
    data = ma.read(saved(tmp_path, ex.gct()), samples=saved(tmp_path, text, "cls"))
    assert data.samples["class"].tolist() == ex.CLASSES


def test_cls_that_gsea_would_read_otherwise_is_reported(tmp_path):
    labels = saved(tmp_path, "4 2 1\n# normal tumor\n1 1 0 0\n", "cls")
    with pytest.warns(UserWarning, match="1 was read as 'tumor'"):
        data = ma.read(saved(tmp_path, ex.gct()), samples=labels)
    assert data.samples["class"].tolist() == ex.CLASSES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 2 1\n# a b\n0 0 1\n", "4 samples, but there are 3 labels"),
        ("3 2 1\n# a b\n0 0 1\n", "3 labels, but the matrix has 4"),
        ("4 2 1\n# a b\n0 0 1 2\n", "2 classes"),
    ],
)
def test_cls_counts_must_agree(tmp_path, text, message):
    with pytest.raises(ma.InputError, match=message):
        ma.read(saved(tmp_path, ex.gct()), samples=saved(tmp_path, text, "cls"))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ([1, 2, 1, 2], {"class": [1, 2, 1, 2]}),
        ([-1, 1, 2, -2], {"class": [1, 2, 2, 1], "pair": [1, 1, 2, 2]}),
        (
            ["1Block1", "2Block1", "1Block2", "2Block2"],
            {"class": [1, 2] * 2, "block": [1, 1, 2, 2]},
        ),
    ],
)
def test_sam_layout(tmp_path, header, expected):
    rows = [[None, None, *header], *([g, "SYM ", *rest] for g, *rest in ex.typed_grid()[1:])]
    data = ma.read(saved(tmp_path, ex.workbook(data=rows)))
    assert data.samples.to_dict("list") == expected
    assert set(data.genes["symbol"]) == {"SYM"}
    assert_array_equal(data.X.T, ex.VALUES)


def test_worksheets(tmp_path):
    other = [["gene", "A", "B"], ["g1", 1.5, 2.5], ["g2", 3.5, 4.5]]
    path = saved(tmp_path, ex.workbook(notes=[["Read me"]], data=ex.typed_grid(), more=other))
    with pytest.warns(UserWarning, match=r"Sheet 'data' was read. For another \('more'\)"):
        assert_array_equal(ma.read(path).X.T, ex.VALUES)
    assert ma.read(path, worksheet="more").X.shape == (2, 2)
    with pytest.raises(ma.InputError, match="no sheet 'x', only 'notes'"):
        ma.read(path, worksheet="x")


def test_a_typo_in_the_first_sheet_does_not_lead_to_the_second(tmp_path):
    rows = [[], *ex.typed_grid()]
    rows[3][2] = "7.1O3"
    with pytest.raises(ma.InputError, match=r"Sheet 'data': Line 4, gene '1007', column 'GSM2'"):
        ma.read(saved(tmp_path, ex.workbook(data=rows, copy=ex.typed_grid())))


def test_failed_formulas_are_reported(tmp_path):
    rows = ex.typed_grid()
    rows[3][2], rows[5][4] = "#N/A", "#DIV/0!"
    with pytest.warns(UserWarning, match="#DIV/0! in cell E6"):
        assert_array_equal(ma.read(saved(tmp_path, ex.workbook(data=rows))).X.T, ex.VALUES)


@pytest.mark.parametrize(
    "annotation",
    [
        "ID,Gene Symbol\n1,A\n2,---\n3,B /// C\n",
        "#ID = probe\nID\tgene_assignment\n1\tNM_1 // A // a /// NM_2 // A // a\n2\t---\n3\tx // B /// y // C\n",  # noqa: E501
        "symbol\tprobe_id\nA\t1\nB\t3\nC\t3\nNA\t2\n",
    ],
)
def test_platform_tables(tmp_path, annotation):
    matrix = saved(tmp_path, "gene\tS1\n3\t1.5\n1\t2.5\n2\t3.5\n")
    symbols = ma.read(matrix, platform=saved(tmp_path, annotation, "gpl")).genes["symbol"]
    assert symbols.fillna("-").str.replace(" ", "").tolist() == ["B///C", "A", "-"]


def test_another_platforms_annotation_is_refused(tmp_path):
    with pytest.raises(ma.InputError, match="none of the matrix's probes"):
        ma.read(saved(tmp_path, ex.gds()), platform=saved(tmp_path, ex.platform(), "gpl"))
    numbered = ex.platform("GPL9").replace("\np0", "\n1007")
    with pytest.raises(ma.InputError, match="of GPL9, but the data are on GPL1"):
        ma.read(saved(tmp_path, ex.gds()), platform=saved(tmp_path, numbered, "gpl"))


@pytest.mark.parametrize(
    "text",
    ["NA\n01005\n\n# note\nNA\nMYC", "NA, 01005, MYC\n", "gene\tp\nNA\t0.1\n01005\t1\nMYC\t1\n"],
)
def test_gene_lists(tmp_path, text):
    assert read_gene_sets(saved(tmp_path, text, "mine.txt")) == {"mine": ["NA", "01005", "MYC"]}


def test_gmt(tmp_path):
    path = saved(tmp_path, "one\t\tA\tB\t\ntwo, too\tabout it\tC\n", "sets.gmt")
    assert read_gene_sets(path) == {"one": ["A", "B"], "two, too": ["C"]}
