import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from made_studies import write_study
from numpy.testing import assert_allclose

import microarray as ma
from microarray.cli import main


def mice():
    """Genes 0-9 respond to the drug in the knock-out alone, and 10-19 rise with age."""
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame(
        {
            "genotype": ["WT"] * 12 + ["KO"] * 12,
            "treatment": ["vehicle", "drug"] * 12,
            "mouse": np.arange(24) // 2,
            "age": rng.permutation(24) + 10,
            "dose": rng.permutation([0, 10, 100] * 8),
        },
        index=pd.Index([f"s{i}" for i in range(24)], name="sample"),
    )
    values = 8 + rng.normal(0, 0.3, (24, 150)) + rng.normal(0, 0.3, (12, 150))[sheet["mouse"]]
    values += rng.normal(0, 1.5, 150)
    values[:, :10] += 3 * sheet.eval("genotype == 'KO' and treatment == 'drug'").to_numpy()[:, None]
    values[:, 10:20] += 0.1 * sheet[["age"]].to_numpy()
    return ma.Dataset(pd.DataFrame(values, sheet.index).add_prefix("g"), sheet)


def analyze(folder, options):
    arguments = [*write_study(folder, mice()), "--out", str(folder / "out"), *shlex.split(options)]
    result = CliRunner().invoke(main, ["analyze", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    summary = json.loads((folder / "out/summary.json").read_text(encoding="utf-8"))
    return summary, pd.read_csv(folder / "out/genes.tsv", sep="\t", index_col="gene")


def test_an_interaction_with_subjects(tmp_path):
    formula, term = "~ genotype * treatment + age", "genotype:treatment"
    design = f"--reference WT --reference vehicle --contrast {term} --formula '{formula}'"
    summary, genes = analyze(tmp_path, f"{design} --subject mouse --only genes")
    options = {"reference": ["WT", "vehicle"], "contrast": term, "subject": "mouse"}
    fit = ma.limma(mice(), formula=formula, **options)
    assert_allclose(genes["limma_p_value"], fit.table["p_value"], rtol=1e-5)
    assert genes["significant"].iloc[:10].all()
    assert "(KO minus WT) in drug, minus the same in vehicle" in summary["genes"]["answer"]
    assert summary["design"]["correlation"] == pytest.approx(fit.correlation)
    assert design in summary["invocation"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert formula in page
    assert "Smyth GK, Michaud J" in page


def test_a_numeric_group_is_a_slope(tmp_path):
    summary, genes = analyze(tmp_path, "--group age --only genes,classifier")
    assert_allclose(
        genes["log2_fold_change"], np.polyfit(mice().samples["age"], mice().X, 1)[0], atol=1e-6
    )
    assert summary["genes"]["direction"] == "the change per unit of age"
    assert summary["classifier"]["status"] == "not applicable"
    assert [(own["kind"], own["column"]) for own in summary["cautions"]] == [("subject", "mouse")]


def test_doses_that_repeat_are_groups_for_the_other_questions():
    analysis = ma.analyze(mice(), "dose", only=["genes", "overabundance"], permutations=99)
    assert analysis["genes"].direction == "the change per unit of dose"
    assert analysis.summary["design"]["sizes"] == {"0": 8, "10": 8, "100": 8}
    assert (
        ma.analyze(mice(), "dose", contrast=(100, 0), only="genes")["genes"].direction
        == "100 minus 0"
    )


@pytest.mark.filterwarnings("ignore:Each 'mouse' occurs in only one group")
def test_permutations_and_folds_keep_subjects_whole():
    sections = ["overabundance", "genes", "classifier"]
    analysis = ma.analyze(mice(), "genotype", only=sections, pair="mouse")
    assert analysis["overabundance"].permutations == 924  # 6 of the 12 mice
    assert analysis["genes"].tnom["n_samples"].max() == 12
    assert analysis["classifier"].n_folds == 6  # with single samples there would be 10
    assert not [own for own in analysis.cautions if own.kind == "subject"]


def test_a_main_effect_beside_an_interaction_is_one_comparison():
    analysis = ma.analyze(mice(), "genotype", formula="~ genotype * treatment", only="genes")
    assert analysis["genes"].direction == "WT minus KO, where treatment is drug"
    assert "All pairs" not in analysis.methods


def test_a_subject_without_a_telling_title_is_known_by_its_correlation():
    data = mice()
    sheet = data.samples[["genotype"]].assign(tag=data.samples["mouse"], seat=np.arange(24) % 12)
    cautions = ma.analyze(ma.Dataset(data.X, sheet), "genotype", only="data").cautions
    (caution,) = [own for own in cautions if own.kind == "subject"]
    assert "--subject tag" in caution.text
