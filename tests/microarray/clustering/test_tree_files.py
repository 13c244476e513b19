import numpy as np
import pandas as pd
import pytest

import microarray as ma

X = pd.DataFrame(
    {"g0": [0, 1, 2.5], "=1+1": [9, np.nan, 9], 'a\t"b': [0, 1, 3.5]}, ["s0", "s1", "s2"]
)


def cells(path):
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]


def test_treeview_files(tmp_path):
    dataset = ma.Dataset(X, genes=pd.DataFrame({"symbol": ["TP53", None, None]}, X.columns))
    genes = ma.cluster(X, of="genes", method="single", metric="manhattan")
    samples = ma.cluster(X, method="single", metric="manhattan")
    cdt, gtr, atr = ma.write_treeview(dataset, tmp_path / "x.cdt", genes=genes, samples=samples)
    assert cells(cdt) == [
        ["GID", "UNIQID", "NAME", "GWEIGHT", "s2", "s0", "s1"],
        ["AID", "", "", "", "ARRY2X", "ARRY0X", "ARRY1X"],
        ["EWEIGHT", "", "", "", "1", "1", "1"],
        ["GENE1X", "'=1+1", "'=1+1", "1", "9", "9", ""],
        ["GENE0X", "g0", "TP53", "1", "2.5", "0", "1"],
        ["GENE2X", "a 'b", "a 'b", "1", "3.5", "0", "1"],
    ]
    assert cells(gtr) == [
        ["NODE1X", "GENE0X", "GENE2X", f"{1 - 1 / 21.75:.9f}"],
        ["NODE2X", "GENE1X", "NODE1X", "0.000000000"],
    ]
    assert [row[:3] for row in cells(atr)] == [
        ["NODE1X", "ARRY0X", "ARRY1X"],
        ["NODE2X", "ARRY2X", "NODE1X"],
    ]


def test_nodes_hold_the_correlation_and_a_table_may_lack_a_tree(tmp_path):
    rows = np.random.default_rng(0).normal(size=(2, 9))
    cdt, atr = ma.write_treeview(rows, tmp_path / "x.cdt", samples=ma.cluster(rows))
    assert cells(cdt)[0][:3] == ["UNIQID", "NAME", "GWEIGHT"]
    assert float(cells(atr)[0][3]) == pytest.approx(np.corrcoef(rows)[0, 1], abs=1e-9)


def test_a_refusal_leaves_earlier_files_whole(tmp_path):
    tree = ma.cluster(X, metric="euclidean")
    (tmp_path / "x.cdt").write_text("earlier")
    for path, options in ("x.cdt", {"genes": tree}), ("x.txt", {}), ("no/x.cdt", {}):
        with pytest.raises(ma.InputError):
            ma.write_treeview(X, tmp_path / path, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_newick_file(tmp_path):
    tree = ma.cluster(X, metric="euclidean")
    ma.write_newick(tree, tmp_path / "x.nwk")
    assert (tmp_path / "x.nwk").read_text() == tree.newick() + "\n"
