import re

import format_examples as ex
import pytest
from format_examples import saved
from numpy.testing import assert_array_equal

import microarray as ma

pytestmark = pytest.mark.filterwarnings("error")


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


@pytest.mark.parametrize("table", ["", "!sample_table_begin\nID_REF\tVALUE\n!sample_table_end\n"])
def test_a_failed_scan_is_left_out_and_named(tmp_path, table):
    platform = re.search(r"!Sample_platform_id.*\n", ex.family())[0]
    failed = f"^SAMPLE = GSM9\n{platform}!Sample_data_row_count = 0\n{table}"
    for text in ex.family() + failed, ex.family().replace("^SAMPLE", failed + "^SAMPLE", 1):
        with pytest.warns(UserWarning, match="left out: 'GSM9'"):
            assert_array_equal(ma.read(saved(tmp_path, text)).X.T, ex.VALUES)
