import format_examples as ex
import numpy as np
import pytest
from format_examples import saved
from numpy.testing import assert_allclose

import microarray as ma

NAMES = [f"GSM{i}" for i in range(8)]
SWAPPED = np.arange(8) % 2 == 1
SIGNS = np.where(SWAPPED, -1, 1)
TESTS = ["control"] * 4 + ["treated"] * 4


def ratios(common, effect=0.0):
    """Test over reference. `common` is the spread of what all arrays share."""
    rng = np.random.default_rng(0)
    values = common * rng.normal(size=(300, 1)) + rng.normal(scale=0.2, size=(300, 8))
    values[:10] += effect
    return values.round(3)


def rows_of(values):
    return [[f"g{i}", *map(str, row)] for i, row in enumerate(values)]


def series(values, tests=TESTS, reference="pool", said="", swap="channels", key="source_name"):
    def line(name, usual, other):
        return [f"!Sample_{name}", *np.where(SWAPPED, other, usual)]

    prefix = "" if key == "source_name" else "agent: "
    tests, reference = [prefix + test for test in tests], prefix + reference
    moved = swap == "channels"
    lines = [
        ["!Sample_geo_accession", *NAMES],
        line(f"{key}_ch1", tests, reference if moved else tests),
        line(f"{key}_ch2", reference, tests if moved else reference),
        line("label_ch1", "Cy5", "Cy5" if moved else "Cy3"),
        line("label_ch2", "Cy3", "Cy3" if moved else "Cy5"),
        line("data_processing", said, said),
        ["!series_matrix_table_begin"],
        ["ID_REF", *NAMES],
    ]
    return ex.joined([*lines, *rows_of(values), ["!series_matrix_table_end"]])


@pytest.mark.parametrize(
    "said", ["", "log2 (Cy5/Cy3), test/reference", "ch1/ch2, swaps not inverted"]
)
@pytest.mark.parametrize("swap", ["channels", "dyes"])
def test_the_values_tell_whether_they_have_been_turned(tmp_path, said, swap):
    values = ratios(1)
    with pytest.warns(UserWarning, match="'GSM1', 'GSM3', 'GSM5', 'GSM7' are dye swaps"):
        raw = ma.read(saved(tmp_path, series(values * SIGNS, said=said, swap=swap)))
    for data in raw, ma.read(saved(tmp_path, series(values, said=said, swap=swap))):
        assert_allclose(data.X.T, values)
        assert data.samples["source_name"].tolist() == TESTS
        assert data.samples["dye_swap"].tolist() == ["no", "yes"] * 4


@pytest.mark.filterwarnings("ignore:.*dye swaps")
def test_other_ways_to_write_ratios(tmp_path):
    values = ratios(1)
    assert_allclose(ma.read(saved(tmp_path, series(2 ** (values * SIGNS)))).X.T, 2**values)
    inverse = series(-values * SIGNS, said="log2 of ch2/ch1", key="characteristics")
    assert_allclose(ma.read(saved(tmp_path, inverse)).X.T, values)
    intensities = 8 + values * SIGNS
    assert_allclose(ma.read(saved(tmp_path, series(intensities))).X.T, intensities)


@pytest.mark.filterwarnings("ignore:.*dye swaps")
def test_where_the_values_do_not_tell(tmp_path):
    values = ratios(0)
    for said, signs in ("log2(Cy5/Cy3)", SIGNS), ("log2(sample/pool)", 1):
        assert_allclose(ma.read(saved(tmp_path, series(values * signs, said=said))).X.T, values)
    path = saved(tmp_path, series(values))
    with pytest.raises(ma.InputError, match=r"'GSM7' are dye swaps.*--dye-swaps"):
        ma.read(path)
    assert_allclose(ma.read(path, dye_swaps="turn").X.T, values * SIGNS)
    assert_allclose(ma.read(path, dye_swaps="keep").X.T, values)


def test_dye_bias_is_not_taken_for_turned_ratios(tmp_path):
    text = series(ratios(1), ["treated"] * 8, "control", "log2(ch1/ch2)")
    with pytest.raises(ma.InputError, match="dye swaps"):
        ma.read(saved(tmp_path, text))


@pytest.mark.filterwarnings("ignore:.*dye swaps")
@pytest.mark.parametrize("swap", ["channels", "dyes"])
@pytest.mark.parametrize(
    ("said", "signs", "answer"), [("Cy5/Cy3", 1, "keep"), ("sample/pool", SIGNS, "turn")]
)
def test_values_that_contradict_the_record_raise_a_question(tmp_path, swap, said, signs, answer):
    path = saved(tmp_path, series(ratios(1) * signs, said=said, swap=swap))
    with pytest.raises(ma.InputError, match="--dye-swaps turn or"):
        ma.read(path)
    assert_allclose(ma.read(path, dye_swaps=answer).X.T, ratios(1))


@pytest.mark.parametrize(("first", "second"), [("normal", "tumour"), ("pre", "post")])
def test_no_word_decides_which_way_up_the_ratios_are(tmp_path, first, second):
    for top, below in (first, second), (second, first):
        stated = ma.read(saved(tmp_path, series(ratios(1), [first] * 8, second, f"{top}/{below}")))
        path = saved(tmp_path, series(ratios(1), [first] * 8, second))
        with pytest.raises(ma.InputError, match=f"'over {first}' or 'over {second}'"):
            ma.read(path)
        for data in stated, ma.read(path, dye_swaps=f"over {below}"):
            assert set(data.samples["source_name"]) == {top}
            assert_allclose(data.X.T, ratios(1))


def fold_changes(data, group):
    return ma.analyze(data, group, only="genes")["genes"].table["log2_fold_change"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("signs", "said"), [(SIGNS, "ch1/ch2"), (1, "treated/control")])
def test_a_direct_comparison_gives_the_mean_ratio(tmp_path, signs, said):
    values = ratios(0, effect=2)
    data = ma.read(saved(tmp_path, series(values * signs, ["treated"] * 8, "control", said)))
    assert_allclose(fold_changes(data, "source_name"), values.mean(axis=1), atol=1e-9)
    data.samples["red"] = np.where(SWAPPED, "control", "treated")
    assert_allclose(fold_changes(data, "red"), values.mean(axis=1), atol=1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("tests", "reference"), [(["treated"] * 8, "control"), (TESTS, "pool")])
def test_swaps_in_an_sdrf(tmp_path, tests, reference):
    values = ratios(1)
    header = [["Hybridization REF", *NAMES], ["Reporter REF", *["log2 ratio"] * 8]]
    rows = [["Source Name", "Label", "Hybridization Name", "Factor Value[agent]"]]
    for name, test, swapped in zip(NAMES, tests, SWAPPED, strict=True):
        red, green = (reference, test) if swapped else (test, reference)
        rows += [["x", "Cy5", name, red], ["y", "Cy3", name, green]]
    matrix = saved(tmp_path, ex.joined(header + rows_of(values * SIGNS)))
    data = ma.read(matrix, samples=saved(tmp_path, ex.joined(rows), "sdrf"))
    weights = np.repeat([-1, 1], 4) / 4 if reference == "pool" else np.full(8, 1 / 8)
    assert_allclose(fold_changes(data, "agent"), values @ weights, atol=1e-9)
