import format_examples as ex
import numpy as np
import pandas as pd
import pytest
from format_examples import CLASSES, SAMPLES, joined, saved, sheet

import microarray as ma

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = joined(sheet(), ",")


@pytest.fixture
def labelled(tmp_path):
    def read(content, matrix=None):
        path = saved(tmp_path, matrix or joined(ex.grid()))
        return ma.read(path, samples=saved(tmp_path, content, "sheet")).samples

    return read


def column(cells):
    return joined([["sample", "x"], *zip(SAMPLES, cells, strict=True)])


SAME = {
    "reordered": joined([sheet()[0], *sheet()[:0:-1]]),
    "key last, under any title": joined([row[::-1] for row in sheet()]).replace("sample", "who"),
    "spare rows first": CLEAN.replace("sample,class\n", "who,class\nx,other\nGSM9,more\n"),
    "titles": "My study\nExported:,today\n\n" + CLEAN,
    "groups above": "About,Clinic\n" + CLEAN,
    "units below": CLEAN.replace("class\n", "class\n,by histology\n"),
    "header one short": CLEAN.removeprefix("sample,"),
    "spaces": CLEAN.replace(",", " , ").replace("tumor\n", "tumor\xa0\n", 1),
    "utf-16": CLEAN.replace(",", ";").encode("utf-16"),
    "a row twice": CLEAN + "GSM1,tumor\n",
    "names in another case": CLEAN.lower(),
    "samples in columns": joined(zip(*sheet(), strict=True)),
    "second worksheet": ex.workbook(notes=[["Read", "me"], ["first", "please"]], samples=sheet()),
}


@pytest.mark.parametrize("name", SAME)
def test_variant_gives_what_the_clean_sheet_gives(labelled, name):
    assert labelled(SAME[name]).to_dict("list") == {"class": CLASSES}


def test_a_title_may_also_be_a_label(labelled):
    assert list(labelled("A title\n" + CLEAN.replace("class", "tumor"))) == ["tumor"]


def test_no_header(labelled):
    with pytest.warns(UserWarning, match="no header"):
        assert labelled(joined(sheet()[1:]))["column2"].tolist() == CLASSES


def test_a_dataframe_serves_as_a_sheet(tmp_path):
    table = pd.DataFrame({"class": CLASSES, "age": [1.5, np.nan, 3, 4]}, index=SAMPLES)
    data = ma.read(saved(tmp_path, ex.gct()), samples=table.iloc[::-1])
    pd.testing.assert_frame_equal(data.samples, table.rename_axis("sample"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("GSM2", "GSM22"), "1 of the matrix's 4 samples: 'GSM2'. It has 'GSM22'"),
        (CLEAN.replace("GSM", "GSM."), "It has 'GSM.1' for 'GSM1'"),
        (CLEAN + "GSM1,normal\n", "'GSM1' is on lines 2 and 6, which disagree"),
        (CLEAN.replace("GSM2,", "GSM2,early,"), "Line 3 has more cells than the header"),
        ("a,b\nGSM1,GSM2\nGSM2,GSM1\nGSM3,GSM4\nGSM4,GSM3\n", "'a', 'b' all hold the samples'"),
        ("sample,class\n", "no rows of samples"),
    ],
    ids=range(6),
)
def test_what_does_not_match_is_named(labelled, text, message):
    with pytest.raises(ma.InputError, match=f"^sheet: .*{message}"):
        labelled(text)


def test_lost_leading_zeros_are_pointed_out(labelled):
    with pytest.raises(ma.InputError, match="It has '1005' for '01005'"):
        labelled("id,x\n1005,a\n1010,b\n", "gene,01005,01010\ng1,1.5,2.5\n")


def test_repeated_sample_names_are_never_matched(labelled):
    with pytest.raises(ma.InputError, match="repeats the sample 'GSM1'"):
        labelled(CLEAN.replace("GSM2", "GSM1"), joined(ex.grid()).replace("GSM2", "GSM1"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["001", "1", "02", "2"], ["001", "1", "02", "2"]),
        (["1.1", "1.10", "2.1", "2.2"], ["1.1", "1.10", "2.1", "2.2"]),
        (["None", "none given", "TRUE", "-"], ["None", "none given", "TRUE", "-"]),
        (["40", "NA", "", "7"], [40, 7]),
        (["40", "52,5", "#N/A", "7"], [40.0, 52.5, 7.0]),
    ],
)
def test_labels_stay_as_typed_and_numbers_are_numbers(labelled, cells, expected):
    found = labelled(column(cells))["x"].dropna().tolist()
    assert list(map(repr, found)) == list(map(repr, expected))


def test_spellings_of_one_label_are_merged_with_a_note(labelled):
    with pytest.warns(UserWarning, match="read 'Tumor' as 'tumor'"):
        assert labelled(column(["Tumor", "tumor", "normal", "normal"]))["x"].tolist() == CLASSES


@pytest.mark.parametrize("cells", [["AA", "Aa", "aa", "aa"], ["Shh/shh", "shh/shh", "x", "x"]])
def test_genotypes_are_kept_apart_with_a_note(labelled, cells):
    with pytest.warns(UserWarning, match="kept apart"):
        found = labelled(column(cells))["x"]
    assert found.tolist() == cells
    assert isinstance(found.dtype, pd.CategoricalDtype)


@pytest.mark.parametrize("cells", [["1", "2", "", "3"], ["1.0", "2.0", "", "3.0"]])
def test_whole_numbers_are_integers_however_they_are_written(labelled, cells):
    rows = [["sample", "batch"], *map(list, zip(SAMPLES, cells, strict=True))]
    batch = labelled(joined(rows, ","))["batch"]
    assert (batch.dtype, batch.dropna().tolist()) == ("Int64", [1, 2, 3])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("WT WT null null", ["WT", "WT", "null", "null"]),
        ("het wild-type NULL NA", ["het", "wild-type", "NULL", None]),
        ("male female NULL ?", ["male", "female", None, None]),
        ("7.5 null ? .5", [7.5, None, None, 0.5]),
        ("7.5 n.d. - 8", [7.5, None, None, 8]),
        ("+ - - unknown", ["+", "-", "-", "unknown"]),
        ("34 >89 ? 51", ["34", ">89", None, "51"]),
    ],
)
def test_what_stands_for_no_label_depends_on_the_column(tmp_path, cells, expected):
    rows = [["sample", "x"], *zip(ex.SAMPLES, cells.split(), strict=True)]
    data = ma.read(saved(tmp_path, ex.gct()), samples=saved(tmp_path, ex.joined(rows), "sheet"))
    assert [None if pd.isna(cell) else cell for cell in data.samples["x"]] == expected
