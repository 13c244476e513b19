import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import microarray as ma
from microarray.cli import main


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Genes 0 to 9 follow `kind`; the rest follow another split, more strongly."""
    rng = np.random.default_rng(0)
    values = 8 + 0.3 * rng.normal(size=(12, 60))
    values[:, :10] += np.outer(np.arange(12) % 2, rng.normal(size=10))
    values[:, 10:] += np.outer(np.arange(12) // 6, rng.normal(size=50))
    values[3, 20] = np.nan
    X = pd.DataFrame(values, [f"s{k}" for k in range(12)], [f"p{k}" for k in range(60)])
    genes = pd.DataFrame({"symbol": [f"GEN{k}///ALT{k}" for k in range(60)]}, X.columns)
    ma.write(
        ma.Dataset(X, pd.DataFrame({"kind": list("ab") * 6}, X.index), genes), tmp_path / "x.tsv"
    )
    monkeypatch.chdir(tmp_path)
    return X


def run(*options):
    return CliRunner().invoke(main, ["cluster", "x.tsv", "--out", "out", *options])


def table(name):
    return pd.read_csv(f"out/{name}.tsv", sep="\t", index_col=0)


def test_everything(study, tmp_path):
    genes = "--kmeans=2-3", "--som=1x2", "--hexagonal", "--gene-clusters=4"
    done = run("--group=kind", *genes)
    assert done.exit_code == 0, done.output
    assert "k = 2: 6 (1.00), 6 (1.00)" in done.output
    files = json.loads((tmp_path / "out/summary.json").read_text())["files"]
    assert {"heatmap.png", "som.pdf", "kmeans.png", "clustered.gtr", "genes.nwk"} < set(files)
    samples, genes = table("sample_clusters"), table("gene_clusters")
    assert samples["cluster_k3"].tolist() == ma.cluster(study, center=True).cut(3).tolist()
    assert genes["cluster"].tolist() == ma.cluster(study, of="genes").cut(4).tolist()
    assert genes["som_unit"].nunique() == 2 and genes.index.equals(study.columns)


def test_a_gene_set_by_name_or_symbol(study, tmp_path):
    known = ["p0", "GEN1", "alt2", *(f"GEN{k}" for k in range(3, 10)), "NOPE"]
    (tmp_path / "sets.gmt").write_text("\t".join(["ONE", "na", *known]) + "\nTWO\tna\tp50\n")
    done = run("--genes", "sets.gmt", "--set", "ONE", "-k", "2", "--method", "ward")
    assert "Found 10 of the 11 genes of 'ONE', in 10 rows. Not found: 'NOPE'." in done.output
    assert table("gene_clusters").index.tolist() == study.columns[:10].tolist()
    samples = table("sample_clusters")["cluster_k2"]
    assert samples[::2].nunique() == samples[1::2].nunique() == 1 < samples.nunique()
    assert "Choose one with --set" in run("--genes", "sets.gmt").output
    assert "It has 'ONE'" in run("--genes", "sets.gmt", "--set", "one").output
    assert "matches 1 row" in run("--genes", "sets.gmt", "--set", "TWO").output


def test_a_list_of_genes_with_the_samples_kept_in_order(study, tmp_path):
    (tmp_path / "list.txt").write_text("p1\np2\np30\n")
    assert run("--genes", "list.txt", "--of", "genes").exit_code == 0
    header = (tmp_path / "out/clustered.cdt").read_text().splitlines()[0]
    assert header.split("\t")[4:] == study.index.tolist()
    assert not (tmp_path / "out/clustered.atr").exists()


def test_three_samples(study):
    done = run(*(f"--where=sample=s{k}" for k in range(3)))
    assert done.exit_code == 0 and "too few samples" in done.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method ward --metric correlation", "no meaning"),
        ("-k 13", "from 1 to 12"),
        ("-k 5-2", "range such as"),
        ("--som 4", "rows by columns"),
        ("--hexagonal", "needs --som"),
        ("--set A", "needs a GMT"),
        ("--of genes -k 2", "tree of the samples"),
        ("--group nope", "kind"),
    ],
)
def test_refusals_write_nothing(study, tmp_path, options, message):
    done = run(*options.split())
    assert done.exit_code != 0 and message in done.output
    assert not (tmp_path / "out").exists()
