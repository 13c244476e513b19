import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import microarray as ma
from microarray.cli import main

TIMES = {"time": "months", "event": "died"}
LEVELS = np.random.default_rng(0).normal(8, 1.5, 200)


def study(seed, n=70):
    """Sixty genes rise or fall with the risk."""
    rng = np.random.default_rng(seed)
    risk, effects = rng.normal(size=n), (np.arange(200) < 60) * (-0.6) ** (np.arange(200) % 2)
    X = pd.DataFrame(LEVELS + np.outer(risk, effects) + rng.normal(0, 0.5, (n, 200)))
    X = X.rename(index="s{}".format, columns="GENE{}".format)
    sheet = {"months": rng.exponential(np.exp(-1.5 * risk)), "died": rng.binomial(1, 0.8, n)}
    return ma.Dataset(X, pd.DataFrame(sheet | {"age": rng.normal(60, 9, n)}, X.index))


def other_platform(data, centred=False):
    X = data.X.iloc[:, 20:] + np.random.default_rng(0).normal(0, 0.3, 180)
    X = X.assign(**{f"OTHER{i}": X.iloc[:, -i] for i in range(1, 30)})
    return ma.Dataset(X - X.mean() if centred else X, data.samples)


def run(folder, command, data, *options):
    folder.mkdir(exist_ok=True)
    data.X.T.rename_axis("gene").to_csv(folder / "x.tsv", sep="\t")
    data.samples.rename_axis("sample").to_csv(folder / "sheet.tsv", sep="\t")
    files = folder / "x.tsv", "--samples", folder / "sheet.tsv", "--out", folder / "out"
    return CliRunner().invoke(main, list(map(str, [*command, *files, *options])))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("risk")
    done = run(folder, ["classify"], study(1), "--survival", *TIMES.values(), "--covariate", "age")
    assert done.exit_code == 0 and "Yes, better" in done.output, done.output
    return folder / "out/model.zip"


def test_predict_gives_the_fitted_scores_and_validates_them(saved, tmp_path):
    new, fitted = study(2), ma.RiskScore().fit(study(1), **TIMES)
    options = "--survival", *TIMES.values(), "--covariate", "age"
    done = run(tmp_path, ["predict", saved], new, *options)
    assert done.exit_code == 0 and "The score adds to age" in done.output, done.output
    table = pd.read_csv(tmp_path / "out/predictions.tsv", sep="\t", index_col=0)
    assert_allclose(table["score"], fitted.predict(new), atol=1e-5)
    assert table["risk_group"].tolist() == fitted.risk_group(new).tolist()
    summary = json.loads((tmp_path / "out/summary.json").read_text("utf-8"))
    assert_allclose(summary["validation"]["concordance"]["value"], fitted.score(new, **TIMES))
    assert (tmp_path / "out/figures/risk_groups.png").exists()


def test_another_platform_is_scored_sample_by_sample(saved):
    model, new = ma.load_model(saved), other_platform(study(2))
    table = model.table(new)
    assert (table["rule"] == "pairs").all()
    assert ma.concordance(new, table["score"], **TIMES).value > 0.7
    with pytest.warns(UserWarning, match="rule of gene pairs"):
        assert_allclose(model.predict(new.take_samples([3])), table["score"].iloc[3])


def test_ratios_need_standardising(saved):
    model, ratios = ma.load_model(saved), other_platform(study(2), centred=True)
    with pytest.raises(ma.InputError, match="--standardize"):
        model.table(ratios)
    table = model.table(ratios, standardize=True)
    assert ma.concordance(ratios, table["score"], **TIMES).value > 0.7
    assert 0.35 < (table["risk_group"].dropna() == "high risk").mean() < 0.65


def test_shuffled_genes_get_no_score(saved):
    X = study(2).X.copy()
    X.iloc[0] = np.random.default_rng(0).permutation(X.iloc[0])
    table = ma.load_model(saved).table(X)
    assert table[["score", "risk_group"]].isna().sum().tolist() == [1, 1]
    with pytest.raises(ma.InputError, match="'s0' are unlike"):
        ma.load_model(saved).predict(X)


def test_options_of_classes_and_of_times_are_not_mixed(saved, tmp_path):
    for command, options, message in [
        (["classify"], ["--survival", *TIMES.values(), "--method", "svm"], "--method"),
        (["classify"], ["--group", "died", "--covariate", "age"], "--covariate needs"),
        (["predict", saved], ["--group", "died"], "--survival"),
    ]:
        done = run(tmp_path, command, study(2), *options)
        assert done.exit_code and message in done.output
