import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from public_data import public_file

import microarray as ma
from microarray.cli import main
from microarray.differential.meta import hedges_g, random_effects
from microarray.stats.moments import group_moments

REFERENCE = Path(__file__).parents[2] / "reference" / "meta"
AS_IT_IS = ma.Preparation(normalize="none")


def study(seed, shift=0.0, genes=None, labels=("normal", "tumour"), n=15):
    """200 genes, of which the first 20 rise by 2 standard deviations, and the last by `shift`."""
    values = np.random.default_rng(seed).normal(8, 1, (2 * n, 200))
    values[n:, :20] += 2
    values[n:, -1] += shift
    X = pd.DataFrame(
        values, [f"s{i}" for i in range(2 * n)], genes or [f"g{i}" for i in range(200)]
    )
    return ma.Dataset(X, pd.DataFrame({"class": np.repeat(labels, n)}, X.index), scale="log2")


def test_it_equals_metafor_with_missing_values_and_genes():
    tables = {name: pd.read_csv(REFERENCE / f"{name}.csv", index_col=0).T for name in "abc"}
    studies = {
        name: ma.Dataset(X, pd.DataFrame({"class": X.index.str[0]}, X.index), scale="log2")
        for name, X in tables.items()
    }
    expected = pd.read_csv(REFERENCE / "metafor.csv")
    table = ma.meta_analysis(studies, "class", method="dl", preparation=AS_IT_IS).table
    np.testing.assert_allclose(table[expected.columns], expected, rtol=1e-8, atol=1e-12)
    default = ma.meta_analysis(studies, "class", preparation=AS_IT_IS).table
    assert default["effect"].equals(table["effect"]) and (default.p_value >= table.p_value).all()


def test_it_equals_metafor_on_the_bladder_studies():
    folder = public_file("data/bladder")
    expected = pd.read_csv(folder / "metafor.tsv.gz", sep="\t", index_col=0)
    names = [path.name.removesuffix(".samples.tsv") for path in folder.glob("*.samples.tsv")]
    read = {n: ma.read(folder / f"{n}.tsv.gz", samples=folder / f"{n}.samples.tsv") for n in names}
    studies = {name: data.take_genes(expected.index) for name, data in read.items()}
    options = {"reference": "superficial", "method": "dl", "preparation": AS_IT_IS}
    table = ma.meta_analysis(studies, "summarystage", **options).table.loc[expected.index]
    ours = table[["effect", "standard_error", "p_value", "tau2", "q_value"]]
    np.testing.assert_allclose(ours, expected[["g", "se", "p", "tau2", "fdr"]], atol=1e-6)


@pytest.mark.parametrize("tau", [0, 0.5])
def test_the_default_holds_its_level_also_where_studies_differ(tau):
    rng, codes = np.random.default_rng(0), np.repeat([0, 1], 15)
    arrays = [
        rng.normal(size=(30, 6000)) + np.outer(codes, rng.normal(0, tau, 6000)) for _ in "abc"
    ]
    effects, variances = np.swapaxes([hedges_g(group_moments(x, codes)) for x in arrays], 0, 1)
    p = random_effects(effects, variances, "moderated", 2)["p_value"]
    assert 0.015 < (p <= 0.05).mean() < 0.06 and (p <= 0.002).mean() < 0.004
    p = random_effects(effects, variances, "dl", 2)["p_value"]
    assert ((p <= 0.002).mean() > 0.004) == (tau > 0)


def test_genes_meet_by_symbol_and_labels_in_any_case():
    others = [f"g{i}" for i in range(2, 200)]
    first = study(0, genes=["H2AFX", "only here", *others])
    second = study(1, labels=("normal", "Tumour"))  # sorted, the tumours come first
    symbols = pd.DataFrame({"symbol": ["H2AX", None, *others]}, second.X.columns)
    result = ma.meta_analysis(
        {"a": first, "b": ma.Dataset(second.X, second.samples, symbols)}, "class"
    )
    assert result.direction == "tumour minus normal" and result.table.loc["H2AX", "effect"] > 1
    assert np.isnan(result.table.loc["only here", "p_value"]) and len(result.table) == 200
    assert ma.plot.forest(result, "h2afx").axes[0].get_title().startswith("H2AX")
    with pytest.raises(ma.InputError, match="too few"):
        ma.plot.forest(result, "only here")


def test_it_says_which_study_carries_a_gene_and_which_disagrees():
    studies = {"large": study(0, 1, n=200), "b": study(1, n=3), "c": study(2, n=3)}
    for name in "bc":  # the same effect of half a standard deviation, too weak to tell alone
        studies[name].X["g199"] = [7, 8, 9, 7.5, 8.5, 9.5]
    result = ma.meta_analysis(studies, "class")
    assert result.genes().loc["g199", "carried_by"] == "large" and "one study" in repr(result)
    held = ma.meta_analysis({"a": study(0), "b": study(1)}, "class").replication()
    assert (held["n_genes"] >= 20).all() and (held["replicated"] > 0.85).all()
    turned = study(1, labels=("tumour", "normal"))
    held = ma.meta_analysis({"a": study(0), "b": turned}, "class").replication()
    assert (held["same_direction"] < 0.15).all()


def test_a_contrast_picks_two_groups_and_a_subjects_samples_count_once():
    plain, data = study(0), study(1)
    X = pd.concat([data.X + 0.1, data.X - 0.1, data.X[:4] * 1.1], ignore_index=True)
    X += np.random.default_rng(2).normal(0, 0.2, X.shape)
    sheet = {
        "class": [*data.samples["class"]] * 2 + ["other"] * 4,
        "id": [*range(30)] * 2 + [*range(30, 34)],
    }
    studies = {"a": plain, "b": ma.Dataset(X, pd.DataFrame(sheet), scale="log2")}
    result = ma.meta_analysis(studies, "class", contrast=("normal", "tumour"), subject={"b": "id"})
    assert result.sizes.to_numpy().tolist() == [[15, 15]] * 2
    assert (result.effects.loc["g0"] < -1).all()
    with pytest.raises(ma.InputError, match=r"b: .*3 classes"):
        ma.meta_analysis(studies, "class")


def test_refusals():
    named = study(0)
    names = "GSM" + named.X.index
    named = ma.Dataset(named.X.set_axis(names), named.samples.set_axis(names))
    for second, message in (
        (named, "not independent"),
        (study(1, labels=("control", "tumour")), "same labels"),
        (study(1, genes=[f"p{i}" for i in range(200)]), "No gene is in 2"),
    ):
        with pytest.raises(ma.InputError, match=message):
            ma.meta_analysis({"a": named, "b": second}, "class")
    with pytest.raises(ma.InputError, match="two or more"):
        ma.meta_analysis({"a": named}, "class")
    probes = study(2, genes=[f"p{i}" for i in range(200)])
    for third, message in (probes, "No gene of 'c'"), (study(0), "c is a copy of a"):
        with pytest.raises(ma.InputError, match=message):
            ma.meta_analysis({"a": study(0), "b": study(1), "c": third}, "class")


def test_labels_that_are_numbers_match_whatever_their_type():
    studies = {"a": study(0, labels=(0, 1)), "b": study(1, labels=(0.0, 1.0))}
    assert (ma.meta_analysis(studies, "class").effects.loc["g0"] > 1).all()


def test_the_command_writes_a_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ma.write(study(0), "a.tsv")
    ma.write(study(1, labels=("<b>healthy", "tumour")), "b.tsv")
    words = (
        "meta a.tsv b.tsv --group class --scale log2 --scale - --out out --merge normal=<b>healthy"
    )
    done = CliRunner().invoke(main, words.split(), catch_exceptions=False)
    assert done.exit_code == 0 and "between tumour and normal" in done.output
    listed = pd.read_csv("out/listed_genes.tsv", sep="\t", index_col=0)
    assert len(listed) >= 15 and set(listed.index) <= {f"g{i}" for i in range(20)}
    summary = json.loads(Path("out/summary.json").read_text("utf-8"))
    assert summary["n_significant"] == len(listed) and "figures/forest_1.png" in summary["files"]
    assert "DerSimonian R" in Path("out/report.html").read_text("utf-8")
    done = CliRunner().invoke(main, [*words.split(), "--scale", "log2"])
    assert "once for each of the 2 studies" in done.output
