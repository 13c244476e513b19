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


def test_go_is_whole():
    sets = ma.read_gene_sets("GO")
    assert len(sets) == 9373
    assert (min(map(len, sets.values())), max(map(len, sets.values())) <= 2000) == (5, True)
    # A term has its descendants' genes.
    assert {"CD3D", "ZAP70"} < {*sets["thymic T cell selection"]} < {*sets["T cell activation"]}
    assert as_collection("go").ids["thymic T cell selection"] == "GO:0045061"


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


def test_mouse_symbols_meet_human_sets_by_name():
    result = run(SETS, [*map(str.capitalize, GENES)])
    assert result.table.equals(run(SETS).table)
    assert "by name" in repr(result)
    assert "by name" not in repr(run(SETS))
    assert "Gene1" in set(result.genes("A")["symbol"])


def test_other_species_meet_human_sets_only_when_asked():
    fish = [*map(str.lower, GENES)]
    with pytest.raises(ma.InputError, match=r"Only 0 of the 60 genes.*--ignore-case"):
        run(SETS, fish)
    assert run(SETS, fish, ignore_case=True).table.equals(run(SETS).table)
    yeast = [*ma.read_gene_sets("go")["translation"][:100], *(f"YAL{i}W" for i in range(500))]
    with pytest.raises(ma.InputError, match="Only 100 of the 600 genes"):
        run("go", yeast)


@pytest.mark.parametrize("measured", ["H2AX", "H2AFX"])
def test_former_symbols_meet_current_ones_and_count_once(measured):
    sets = {"old": [*GENES[:9], "H2AFX"], "new": [*GENES[:9], "H2AX"]}
    sets["both"] = [*sets["old"], "H2AX"]
    table = run(sets, [*GENES, measured]).table
    assert table["n_genes"].tolist() == [10, 10, 10]
    assert table["p_value"].nunique() == 1


def test_a_symbol_goes_before_a_former_symbol_of_the_same_gene():
    result = run({"A": [*GENES[:9], "H2AX"]}, [*map(str.capitalize, ["H2AFX", "H2AX", *GENES])])
    assert {"H2afx", "H2ax"} & {*result.genes("A").index} == {"H2ax"}


@pytest.mark.parametrize("data_ids", ["symbol", "entrez", "ensembl"])
@pytest.mark.parametrize("set_ids", ["symbol", "entrez", "ensembl"])
def test_any_kind_of_id_meets_any_other(human_genes, data_ids, set_ids):
    def table(data_ids, set_ids):
        sets = {start: human_genes[set_ids].iloc[start::20] for start in range(20)}
        return run(sets, human_genes[data_ids].tolist()).table

    pd.testing.assert_frame_equal(table(data_ids, set_ids), table("symbol", "symbol"))


def test_numbered_probes_meet_entrez_sets_only_through_the_platform(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 60)), [*"uvwxyz"], range(1, 61))
    ma.write(ma.Dataset(X + 8), tmp_path / "x.tsv")
    rows = "".join(f"{probe}\t{5000 + probe}\tSYM{probe}\n" for probe in X)
    (tmp_path / "platform.txt").write_text(f"ID\tGENE\tGENE_SYMBOL\n{rows}")
    sets = {"measured": range(5001, 5021), "not measured": range(1, 21)}
    data = ma.read(tmp_path / "x.tsv", platform=tmp_path / "platform.txt")
    result = ma.gene_set_test(data, list("aaabbb"), sets)
    assert result.left_out.to_dict() == {"not measured": 0}
    assert set(result.genes("measured")["symbol"]) == {f"SYM{n}" for n in range(1, 21)}
    with pytest.raises(ma.InputError, match="Numbered probes get their symbols from --platform"):
        ma.gene_set_test(X, list("aaabbb"), sets)
    assert len(ma.gene_set_test(X, list("aaabbb"), {"own": range(1, 21)}).table) == 1


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ("go", "Only 0 of the 60 genes.*--platform"),
        ("kegg", "no file 'kegg', and the collections are 'go', 'reactome', 'wikipathways'"),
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
