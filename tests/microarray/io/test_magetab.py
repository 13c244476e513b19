import format_examples as ex
import pytest
from format_examples import saved

import microarray as ma

pytestmark = pytest.mark.filterwarnings("error")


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
