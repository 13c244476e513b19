"""Reactome and WikiPathways, from a stand-in for their publishers."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import microarray as ma
from microarray.cli import main
from microarray.core.origin import Origin

REACTOME = "/reactome.org/download/current/ReactomePathways.gmt.zip"
WIKIPATHWAYS = "/data.wikipathways.org/current/gmt/"


def zipped(genes, name="Signaling"):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ReactomePathways.gmt", "\t".join([name, "R-HSA-1", *genes]) + "\n")
    return packed.getvalue()


def publish(mirror, date, **species):
    mirror.replies.clear()
    links = ""
    for name, ids in species.items():
        file = f"wikipathways-{date}-gmt-{name}.gmt"
        links += f"<a href='../../elsewhere/{file}'>{file}</a>"
        title = f"Notch in {name[:3]}%WikiPathways_{date}%WP61%{name.replace('_', ' ')}"
        mirror.replies[WIKIPATHWAYS + file] = "\t".join([title, "https://w/WP61", *ids]).encode()
    mirror.replies[WIKIPATHWAYS] = f"<html>{links}</html>".encode()


def study(organism="", **columns):
    X = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (6, 400)), [*"uvwxyz"]).add_prefix("p")
    genes = pd.DataFrame({title: [*cells] for title, cells in columns.items()}, X.columns)
    samples = pd.DataFrame({"group": [*"aaabbb"]}, X.index)
    return ma.Dataset(X, samples, genes, origin=Origin(organism=organism))


def test_reactome_is_downloaded_once_recorded_and_refreshed(mirror, human_genes, tmp_path):
    symbols = human_genes["symbol"].tolist()
    mirror.replies[REACTOME] = zipped(symbols[:20])
    assert ma.read_gene_sets("reactome") == {"Signaling": symbols[:20]}
    mirror.replies[REACTOME] = zipped(symbols[:20], "Newer")
    analysis = ma.analyze(study(symbol=symbols), "group", only="pathways", gene_sets="Reactome")
    assert analysis.tables["pathways"].index.tolist() == ["Signaling"]
    assert f"downloaded from https:/{REACTOME}" in analysis.methods
    assert mirror.requests == [REACTOME]

    ma.write(study(symbol=symbols), tmp_path / "x.tsv")
    options = f"--group group --only pathways --gene-sets reactome --refresh --out {tmp_path}/out"
    CliRunner().invoke(main, ["analyze", str(tmp_path / "x.tsv"), *options.split()])
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["pathways"]["download"]["address"] == f"https:/{REACTOME}"
    assert [*ma.read_gene_sets(tmp_path / "cache" / "ReactomePathways.gmt.zip")] == ["Newer"]


@pytest.mark.parametrize("reply", [b"<html>Moved</html>", zipped(["TP53"])[:-30]])
def test_a_bad_download_is_named_and_not_kept(mirror, tmp_path, monkeypatch, reply):
    monkeypatch.setattr("microarray.io.download.PAUSES", ())
    mirror.replies[REACTOME] = reply
    with pytest.raises(ma.InputError, match="download it by hand"):
        ma.read_gene_sets("reactome")
    assert not [*(tmp_path / "cache").iterdir()]


def test_wikipathways_has_the_studys_species_where_it_can_be_matched(mirror, human_genes):
    human, mouse = human_genes["entrez"].tolist(), [str(11300 + 7 * n) for n in range(400)]
    symbols = human_genes["symbol"].str.capitalize()

    def tested(organism, **columns):
        data = study(organism, symbol=symbols, **columns)
        return ma.gene_set_test(data, "group", "wikipathways").table["n_genes"].to_dict()

    publish(mirror, "20260510", Homo_sapiens=human[:20], Mus_musculus=mouse[:30])
    assert ma.read_gene_sets("wikipathways") == {"Notch in Hom": [*human_genes["symbol"][:20]]}
    publish(mirror, "20260610", Homo_sapiens=human[:25], Mus_musculus=mouse[:30])
    for _ in "online", "offline":
        mirror.requests.clear()
        assert tested("Mus musculus", entrez=mouse) == {"Notch in Mus": 30}
        assert tested("Mus musculus") == {"Notch in Hom": 20}
        assert tested("Mesocricetus auratus", entrez=mouse) == {"Notch in Hom": 20}
    assert not mirror.requests
    assert len(ma.read_gene_sets("wikipathways", refresh=True)["Notch in Hom"]) == 25


def test_the_default_needs_no_network(mirror):
    analysis = ma.analyze(ma.datasets.chiaretti(), "class", only="pathways")
    assert "GO biological process" in analysis.sections["pathways"].answer
    assert not mirror.requests
