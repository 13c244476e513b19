import itertools

import format_examples as ex
import numpy as np
import pandas as pd
import pytest
from format_examples import saved

import microarray as ma

pytestmark = pytest.mark.filterwarnings("error")


def study(labels="+-+-", **genes):
    X = pd.DataFrame([[1.5, 2], [np.nan, 3], [4, 5], [6, 7]], ex.SAMPLES, ["p1", "p2"])
    sheet = pd.DataFrame({"class": list(labels)}, X.index)
    return ma.Dataset(X, sheet, pd.DataFrame(genes, X.columns))


@pytest.mark.parametrize("first", list(itertools.permutations([0, 1, 2])))
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_reader_takes_a_written_cls_one_way(tmp_path, first, n_classes):
    labels = (list(first[:n_classes]) * 2)[:4]
    matrix, _, path = ma.write(study(labels), tmp_path / "a.gct")
    _, (_, *names), codes = map(str.split, path.read_text().splitlines())
    by_number = [names[int(code)] for code in codes]
    by_appearance = [names[list(dict.fromkeys(codes)).index(code)] for code in codes]
    by_name = codes if set(codes) == set(names) else by_number
    for reading in by_number, by_appearance, by_name:
        assert list(map(float, reading)) == labels
    assert ma.read(matrix, samples=path).samples["class"].tolist() == labels


@pytest.mark.parametrize("codes", ["0 0 1 1", "1 1 0 0"])
def test_cls_whose_names_are_numbers(tmp_path, codes):
    labels = saved(tmp_path, f"4 2 1\n# 1 0\n{codes}\n", "cls")
    data = ma.read(saved(tmp_path, ex.gct()), samples=labels)
    assert data.samples["class"].tolist() == [1, 1, 0, 0]


def test_numeric_cls(tmp_path):
    labels = saved(tmp_path, "#numeric\n#dose\n.5 1E-5 2. +4\n# t\n0 01 2 NaN\n", "cls")
    sheet = ma.read(saved(tmp_path, ex.gct()), samples=labels).samples
    assert sheet["dose"].tolist() == [0.5, 1e-5, 2, 4]
    assert sheet["t"].tolist() == [0, 1, 2, pd.NA]


def test_cmappys_mark_is_missing_in_metadata_only(tmp_path):
    text = ex.gct13().replace("SYM", "-666", 1).replace("tumor", "-666", 1)
    data = ma.read(saved(tmp_path, text))
    assert data.samples["class"].isna().tolist() == [True, False, False, False]
    assert data.genes["symbol"].isna().sum() == 1
    assert data.X.iloc[0, 1] == -666


def test_gct_has_a_decimal_point(tmp_path):
    text = "#1.2\n9\t2\nName\tDescription\ta\tb\n" + "g\tna\t20\t12.345\n" * 9
    assert ma.read(saved(tmp_path, text)).X.iloc[:, 0].tolist() == [20, 12.345]


def test_symbols_go_into_version_1_2(tmp_path):
    path, *_ = ma.write(study(symbol=["AAA", None]), tmp_path / "a.gct")
    assert path.read_text().splitlines()[::3] == ["#1.2", "p1\tAAA\t1.5\tNaN\t4\t6"]
    data = ma.read(path)
    assert data.genes["symbol"].iloc[0] == "AAA"
    assert ma.write(data, tmp_path / "b.gct")[0].read_text() == path.read_text()


def test_version_1_3_is_as_cmappy_writes_it(tmp_path):
    data = study(["+", "-dox", None, "=1+1"], symbol=["AAA", None], chr=["1", "X"])
    path, *_ = ma.write(data, tmp_path / "a.gct")
    assert path.read_text().splitlines()[3:] == [
        "class\t-666\t-666\t+\t-dox\t-666\t'=1+1",
        "p1\tAAA\t1\t1.5\tNaN\t4\t6",
        "p2\t-666\tX\t2\t3\t5\t7",
    ]


@pytest.mark.parametrize(("name", "separator"), [("a.gmx", "\t"), ("a.gmx", ";"), ("a.txt", "\t")])
def test_gmx_has_sets_in_columns(tmp_path, name, separator):
    rows = [["A", "B", "C"], ["na"] * 3, ["a1", "b1", "c1"], ["", "b2", ""]]
    sets = ma.read_gene_sets(saved(tmp_path, ex.joined(rows, separator), name))
    assert sets == {"A": ["a1"], "B": ["b1", "b2"], "C": ["c1"]}


@pytest.mark.parametrize("name", ["library.txt", "library.gmt"])
@pytest.mark.parametrize("weight", ["", ",1.0"])
def test_enrichr_libraries(tmp_path, name, weight):
    sets = {f"Term {i}, of things": [f"G{i}", f"H{i}"] for i in range(3)}
    rows = [[term, "", *(gene + weight for gene in genes), ""] for term, genes in sets.items()]
    assert ma.read_gene_sets(saved(tmp_path, ex.joined(rows), name)) == sets


def test_a_ragged_gmx_past_the_limit(tmp_path):
    text = "\t".join(f"s{i}" for i in range(20_000)) + "\n" + "g\n" * 20_000
    with pytest.raises(ma.InputError, match="limit"):
        ma.read_gene_sets(saved(tmp_path, text, "a.gmx"))
