"""The public files of each format, against what other readers found in them."""

import json

import pytest
from public_data import PUBLIC_DATA, public_file

import microarray as ma
from microarray import read_gene_sets
from microarray.io.sheets import read_sheet

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LISTING = PUBLIC_DATA / "formats" / "expected.json"
EXPECTED = json.loads(LISTING.read_text()) if LISTING.exists() else {}


def real(name):
    return public_file(f"formats/{name}")


def counts(column):
    return column.dropna().astype(str).value_counts().to_dict()


@pytest.mark.parametrize("name", [name for name, facts in EXPECTED.items() if facts.get("cell")])
def test_matrix(name):
    facts, data = EXPECTED[name], ma.read(real(name))
    X, cell = data.X, facts["cell"]
    assert X.shape == (facts["samples"], facts["genes"])
    assert (X.index[0], X.columns[0]) == (facts["first_sample"], facts["first_gene"])
    assert (X.index[cell["column"]], X.columns[cell["row"]]) == (cell["sample"], cell["gene"])
    assert X.iloc[cell["column"], cell["row"]] == cell["value"]
    assert X.isna().to_numpy().sum() == facts["missing"]
    assert X.index.duplicated().sum() == facts["duplicate_sample_ids"]
    for title, sizes in (facts.get("subsets") or facts.get("characteristics") or {}).items():
        assert counts(data.samples[title]) == sizes
    if "class_labels" in facts:
        assert data.samples["class"].tolist() == facts["class_labels"]
    if "row_metadata_fields" in facts:
        assert data.genes.shape[1] == facts["row_metadata_fields"]
        assert data.samples.shape[1] == facts["column_metadata_fields"]


@pytest.mark.parametrize("name", ["GSE68086_series_matrix.txt", "GSE99709_series_matrix.txt.gz"])
def test_series_without_a_table_serves_as_a_sheet(name):
    with pytest.raises(ma.InputError, match=r"no expression table.*RNA-seq"):
        ma.read(real(name))
    columns = dict(read_sheet(real(name)).other_columns())
    for title, sizes in EXPECTED[name]["characteristics"].items():
        assert {label: columns[title].count(label) for label in sizes} == sizes


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".cls")])
def test_cls(name):
    ((_, labels),) = read_sheet(real(name)).in_order
    assert {label: labels.count(label) for label in labels} == EXPECTED[name]["classes"]
    assert labels[0] == EXPECTED[name]["first_label"]


def test_sdrf():
    data = ma.read(real("e-mexp-428data_v1.0.data"), samples=real("e-mexp-428_v1.0.sdrf"))
    assert counts(data.samples["Genotype"]) == EXPECTED["e-mexp-428_v1.0.sdrf"]["genotype"]


def test_platform():
    symbols = ma.read(real("GDS507.soft.gz"), platform=real("GPL97.annot.gz")).genes["symbol"]
    facts = EXPECTED["GPL97.annot.gz"]
    assert symbols[facts["first_probe"]] == facts["first_symbol"]
    assert symbols.isna().sum() == facts["probes_without_symbol"]
    assert symbols.dropna().str.contains("///").sum() == facts["probes_with_several_symbols"]


def test_gmt():
    sets, facts = read_gene_sets(real("h.all.v7.0.symbols.gmt")), EXPECTED["h.all.v7.0.symbols.gmt"]
    first = sets[facts["first_set"]]
    assert (len(sets), len(first)) == (facts["sets"], facts["first_set_size"])
    assert first[0] == facts["first_gene"]
