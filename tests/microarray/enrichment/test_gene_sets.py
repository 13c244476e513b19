"""Collections, and how their genes are matched."""

import gzip

import numpy as np
import pandas as pd
import pytest

import microarray as ma
from microarray.enrichment.gene_sets import as_collection

GENES = [f"GENE{i}" for i in range(60)]
SETS = {"A": GENES[:12], "B": GENES[10:40]}


def run(sets, genes=GENES, **options):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(6, len(genes))), columns=genes)
    return ma.gene_set_test(X, list("aaabbb"), sets, **options)


@pytest.mark.parametrize(("name", "n_sets"), [("reactome", 2785), ("WikiPathways", 986)])
def test_bundled_collections_are_whole(name, n_sets):
    collection = as_collection(name)
    assert len(set(collection.sets)) == n_sets
    assert "CD19" in collection.genes


def test_a_file_gives_what_its_mapping_gives(tmp_path):
    lines = "".join("\t".join([name, "na", *genes]) + "\r\n" for name, genes in SETS.items())
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(lines.encode("utf-8-sig")))
    pd.testing.assert_frame_equal(run(tmp_path / "sets.gmt.gz").table, run(SETS).table)


def test_empty_tiny_and_huge_sets_are_left_out_and_counted():
    result = run(SETS | {"empty": [], "tiny": GENES[:2] * 9, "huge": GENES}, max_size=50)
    assert sorted(result.table.index) == ["A", "B"]
    assert result.left_out.to_dict() == {"empty": 0, "tiny": 2, "huge": 60}
    assert "60 of the 60 measured genes are in a set" in repr(result)
    with pytest.raises(ma.InputError, match="It has 2 measured genes"):
        result.genes("tiny")


def test_sets_that_share_a_name(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_text("Notch\tWP1\tA\tB\nNotch\tWP2\tC\nWnt\tna\tD\nWnt\tna\tD\n")
    assert ma.read_gene_sets(path) == {
        "Notch (WP1)": ["A", "B"],
        "Notch (WP2)": ["C"],
        "Wnt": ["D"],
    }
    path.write_text("Notch\tna\tA\tB\nNotch\tna\tC\n")
    with pytest.raises(ma.InputError, match="Line 2 repeats the set 'Notch'"):
        ma.read_gene_sets(path)


def test_mouse_symbols_meet_human_sets_only_when_asked():
    mouse = [*GENES[:1], *map(str.capitalize, GENES[1:])]
    with pytest.raises(ma.InputError, match=r"Only 1 of the 60 genes.*--ignore-case"):
        run(SETS, mouse)
    assert run(SETS, mouse, ignore_case=True).table.equals(run(SETS).table)


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ("reactome", "Only 0 of the 60 genes.*--platform"),
        ("kegg", "no file 'kegg', and the bundled gene sets are 'reactome', 'wikipathways'"),
        ({}, "hold no genes"),
        ({"A": "GENE1"}, "A set is a list of genes"),
        ({"A": GENES[:9]}, "No set has 10 to 500 measured genes: they have 9 to 9"),
        (GENES, "a mapping, a path or a name, not list"),
    ],
)
def test_what_cannot_be_tested_is_named(sets, message):
    with pytest.raises(ma.InputError, match=message):
        run(sets)


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress("\t".join(GENES).encode())[:-9])
    with pytest.raises(ma.InputError, match=r"sets\.gmt\.gz: .*truncated"):
        run(tmp_path / "sets.gmt.gz")
