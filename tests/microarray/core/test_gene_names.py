from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import microarray as ma
from microarray.core.gene_names import current_symbols, symbols_for_ids

TABLE = Path(ma.__file__).parent / "core" / "human_genes" / "genes.tsv.gz"
PROBES = ["dim_at", "bright_at", "h_at", "both_at", "fly_at", "other_at"]
SYMBOLS = ["CD3D", "CD3D", "H2AFX", "CD19 /// TP53", "Dl", "dl"]


@pytest.fixture(scope="module")
def genes():
    return pd.read_csv(TABLE, sep="\t", dtype=str).dropna(subset="ensembl")[::100]


def study(probes=PROBES, symbols=SYMBOLS):
    values = np.random.default_rng(0).normal(8, 0.3, (8, len(probes)))
    values[:, 1] += 3
    values[4:, 0] += 2
    X = pd.DataFrame(values, [*"stuvwxyz"], probes)
    samples = pd.DataFrame({"group": [*"aaaabbbb"], "months": range(1, 9), "died": 1}, X.index)
    return ma.Dataset(X, samples, symbols and pd.DataFrame({"symbol": symbols}, X.columns))


def test_current_symbols():
    # P40 has been a name of several genes, and MET is both a symbol and another gene's alias.
    human = ["H2AFX", " TP53", "P40", "MET", "A /// B", "---", None, "Dl"]
    assert current_symbols(human) == ["H2AX", "TP53", "P40", "MET", None, None, None, "Dl"]
    assert current_symbols(["Cd19", "H2afx", "Gm123"]) == ["CD19", "H2AX", "Gm123"]


@pytest.mark.parametrize("kind", ["entrez", "ensembl"])
def test_ids_get_symbols_wherever_data_enter(genes, kind, tmp_path):
    ids = genes["entrez"] if kind == "entrez" else genes["ensembl"].str[:15] + ".12"
    data, symbols = study(ids.tolist(), None), genes["symbol"].tolist()
    ma.write(data, tmp_path / "x.tsv")
    assert ma.read(tmp_path / "x.tsv").genes["symbol"].tolist() == symbols
    assert ma.limma(data.X, data.samples["group"]).table["symbol"].tolist() == symbols
    assert ma.prepare(data.X).dataset.genes["symbol"].tolist() == symbols
    assert ma.collapse(data.X).columns.tolist() == symbols
    assert data.take_genes(symbols[5:6]).X.columns.tolist() == [ids.iloc[5]]


def test_a_platform_with_only_entrez_ids_gives_symbols(tmp_path):
    ma.write(study(PROBES[:3], None), tmp_path / "x.tsv")
    (tmp_path / "platform.txt").write_text(
        "ID\tENTREZ_GENE_ID\ndim_at\t7157\nbright_at\t930\nh_at\t"
    )
    data = ma.read(tmp_path / "x.tsv", platform=tmp_path / "platform.txt")
    assert data.genes["symbol"].fillna("").tolist() == ["TP53", "CD19", ""]


@pytest.mark.parametrize("are_entrez", [False, True])
@pytest.mark.parametrize(("first", "last", "share"), [(1, 50, 1), (1, 9000, 0.1), (1000, 9000, 1)])
def test_numbered_probes_are_no_entrez_ids(first, last, share, are_entrez):
    numbers = np.arange(first, last + 1)
    kept = numbers[np.random.default_rng(0).random(len(numbers)) < share]
    assert symbols_for_ids([*map(str, kept)], are_entrez=are_entrez) is None


@pytest.mark.parametrize(
    ("name", "probes"),
    [
        ("h_at", ["h_at"]),
        ("CD3D", ["dim_at", "bright_at"]),
        ("Cd3d", ["dim_at", "bright_at"]),
        ("H2AX", ["h_at"]),
        ("TP53", ["both_at"]),
        ("7157", ["both_at"]),
        ("ENSG00000141510.18", ["both_at"]),
        ("dl", ["other_at"]),
    ],
)
def test_any_name_of_a_gene_takes_its_probes(name, probes):
    assert study().take_genes([name]).X.columns.tolist() == probes


def test_a_number_is_no_entrez_id_among_numbered_probes():
    with pytest.raises(ma.InputError, match="No gene is called '7157'"):
        study([*"123456"]).take_genes(["7157"])


def test_a_symbol_draws_its_brightest_probe():
    data = study()
    drawn = ma.plot.gene(data, "group", "CD3D").lines[0].get_ydata()
    assert sorted(drawn) == sorted(data.X["bright_at"][:4])
    titles = [ax.get_title() for ax in ma.plot.gene_grid(data, "group", ["H2AX", "CD3D"]).axes]
    assert [*filter(None, titles)] == ["H2AFX", "CD3D"]
    assert (
        ma.plot.kaplan_meier(data, time="months", event="died", gene="CD3D").get_title() == "CD3D"
    )


def test_a_volcano_names_the_genes_that_are_asked_for():
    fit = ma.limma(study(), "group")
    labels = ma.plot.volcano(fit, label=["H2AX", "CD3D"]).texts
    assert [label.get_text() for label in labels] == ["H2AFX", "CD3D"]
    assert labels[1].xy[0] == fit.table.loc["dim_at", "log2_fold_change"]
    with pytest.raises(ma.InputError, match="No tested gene is called 'MYC'"):
        ma.plot.volcano(fit, label="MYC")


def test_a_yeast_gene_is_not_the_human_gene_that_once_had_its_name():
    yeast = ["CLN2", "TPP1", "CDC28", "CLB2", "GAL80", "STE12", "PHO85", "SIC1"]
    assert current_symbols(yeast) == yeast
    assert current_symbols(["CLN2", "CD3D", "CD19"]) == ["TPP1", "CD3D", "CD19"]
