from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import microarray as ma
from microarray.io import write as writing
from microarray.io.tsv import write_lines

ENDINGS = ["tsv", "csv", "gct", "tsv.gz", "gct.gz", "h5ad"]


def awkward():
    """Names that a reader would otherwise take for something else."""
    samples = pd.Index(["01005", "mean", "a, b", "=1+1", "counts"], name="sample")
    genes = pd.Index(["class", "NA", 'say "x"', "IFNγ", "IFNγ", "-1_at", "Total"], name="gene")
    values = np.random.default_rng(0).normal(size=(5, 7)) * 10.0 ** np.arange(-30, 40, 10)
    values[4] = [1, 2, 3, 4, 5, 6, -666]
    values[1, 2] = np.nan
    sheet = {
        "class": ["big tumor", "big tumor", "+/+", np.nan, "+/+"],
        "age": [1.5, np.nan, 3, 4, -5],
        "batch": [1, 1, 2, 2, 3],
    }
    about = {"symbol": ["A", np.nan, "C\tD", "E\nF", "G", "H", "I"], "weight": ["0.5"] * 7}
    return ma.Dataset(
        pd.DataFrame(values, samples, genes),
        pd.DataFrame(sheet, samples),
        pd.DataFrame(about, genes),
    )


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("ending", ENDINGS)
def test_what_is_written_reads_back_the_same(tmp_path, ending):
    if ending == "h5ad":
        pytest.importorskip("anndata")
    data = awkward()
    ma.write(data, tmp_path / f"out.{ending}")
    back = ma.read(tmp_path / f"out.{ending}")
    assert_frame_equal(back.X, data.X, check_exact=True)
    for found, given_table in (back.samples, data.samples), (back.genes, data.genes):
        assert_frame_equal(
            found, given_table, check_dtype=ending != "h5ad", check_categorical=False
        )


NAMES = st.text("ab1 0.,;\t\"'=-#γ", min_size=1, max_size=5).filter(lambda s: s == s.strip())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
@given(st.lists(NAMES, min_size=1, max_size=4), st.lists(NAMES, min_size=1, max_size=4))
def test_any_names_read_back(tmp_path_factory, samples, genes):
    X = pd.DataFrame(1.5, index=samples, columns=genes)
    for ending in "tsv", "csv", "gct":
        path = tmp_path_factory.mktemp("names") / f"out.{ending}"
        ma.write(ma.Dataset(X), path)
        assert_frame_equal(ma.read(path).X, X, check_names=False)


def test_no_cell_is_a_formula(tmp_path):
    for path in ma.write(awkward(), tmp_path / "out.tsv"):
        assert "'=1+1" in path.read_text(encoding="utf-8")


def test_gct_with_cls(tmp_path):
    data = ma.datasets.golub().take_genes(range(20)).take_samples(range(37, -1, -1))
    ma.write(data, tmp_path / "golub.gct")
    assert (tmp_path / "golub.gct").read_text().startswith("#1.2\n20\t38\nName\tDescription\t")
    assert (tmp_path / "golub.cls").read_text().startswith("38 2 1\n# AML ALL\n0 0 ")
    back = ma.read(tmp_path / "golub.gct", samples=tmp_path / "golub.cls")
    assert_frame_equal(back.samples, data.samples)
    assert_frame_equal(back.genes, data.genes)


def test_a_failed_write_leaves_the_earlier_files(tmp_path, monkeypatch):
    ma.write(awkward(), tmp_path / "out.tsv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(path, lines):
        write_lines(path, lines)
        if path.name == "out.tsv":  # the sample sheet comes after it
            return
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "write_lines", full_disk)
    with pytest.raises(OSError, match="No space"):
        ma.write(awkward().take_genes([0]), tmp_path / "out.tsv")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_strangers_cls_is_not_replaced(tmp_path):
    (tmp_path / "out.cls").write_text("mine")
    with pytest.raises(ma.InputError, match=r"would replace 'out\.cls'"):
        ma.write(awkward(), tmp_path / "out.gct")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_unknown_ending(tmp_path):
    with pytest.raises(ma.InputError, match=r"with \.tsv, \.csv"):
        ma.write(awkward(), tmp_path / "out.xyz")


def several_blocks():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(8, 1, (30, 8000))).add_prefix("G").add_prefix("S", axis=0)
    return ma.Dataset(X.mask(rng.random(X.shape) < 0.05).rename(columns={"G7000": 'a, "b"'}))


def test_pandas_reads_the_same_from_a_file_of_several_blocks(tmp_path):
    data = several_blocks()
    ma.write(data, tmp_path / "x.csv.gz")
    table = pd.read_csv(tmp_path / "x.csv.gz", index_col=0, float_precision="round_trip")
    assert_frame_equal(table.T, data.X, check_exact=True, check_names=False)


@pytest.mark.parametrize("name", ["x.tsv", "x.gct.gz"])
def test_progress_of_writing_and_reading_rises_to_its_total(tmp_path, name):
    for call in partial(ma.write, several_blocks()), ma.read:
        steps = []
        call(tmp_path / name, progress=lambda *step, steps=steps: steps.append(step))
        done, totals = np.transpose(steps)
        assert len(done) > 2 and (np.diff(done) > 0).all() and set(totals) == {done[-1]}
