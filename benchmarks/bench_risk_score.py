"""The risk score's error rates under the null, and its concordance in another study."""

import json
import tempfile
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from harness import PUBLIC_DATA, load, print_table, print_title
from scipy.special import ndtr, ndtri

import microarray as ma
from microarray.cli import main

RUNS = 200
BREAST = PUBLIC_DATA / "data/breast"


def shuffled(name, X, time, event):
    found = []
    for seed in range(RUNS):
        order = np.random.default_rng(seed).permutation(len(time))
        times = {"time": time[order], "event": event[order]}
        result = ma.evaluate(ma.RiskScore(), X, **times, permutations=19, rng=seed, n_jobs=1)
        c, low, high = result.concordance
        found.append((c, result.p_value <= 0.05, low <= 0.5 <= high))
    c, rejected, covered = np.mean(found, axis=0)
    return name, f"{c:.3f}", f"{rejected:.1%}", f"{covered:.1%}"


def adds_nothing(name, X, covariate):
    """Times depend on the covariate alone."""
    p_values = []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        death = rng.exponential(np.exp(-0.8 * covariate / covariate.std()))
        end = rng.exponential(2, len(X))
        times = {"time": np.minimum(death, end), "event": death < end, "covariates": covariate}
        p_values.append(ma.evaluate(ma.RiskScore(), X, **times, rng=seed, n_jobs=1).added_p_value)
    both = np.array([p_values, ndtr(ndtri(p_values) * np.sqrt(2))])
    return name, *(f"{share:.1%}" for share in np.mean(both <= 0.05, axis=1))


def across(first, second):
    def run(*command, study, out):
        files = BREAST / f"{study}.tsv.gz", "--samples", BREAST / f"{study}.samples.tsv"
        words = *command, *files, "--survival", "t.dmfs", "e.dmfs", "--out", out
        done = CliRunner().invoke(main, list(map(str, words)))
        assert done.exit_code == 0, done.output
        return json.loads((out / "summary.json").read_text("utf-8"))

    with tempfile.TemporaryDirectory() as folder:
        model, out = Path(folder, "model"), Path(folder, "new")
        own = run("classify", study=first, out=model)["evaluation"]
        new = run("predict", "--standardize", model, study=second, out=out)["validation"]
    figures = own["concordance"], new["concordance"], new["group_hazard_ratio"]
    return first, second, *("{value:.3f} ({low:.2f} to {high:.2f})".format(**f) for f in figures)


if __name__ == "__main__":
    print_title("The risk score")
    rosenwald = load("rosenwald")
    X = np.ascontiguousarray(rosenwald.X.iloc[:, ::10])
    time, event = rosenwald.samples[["time", "event"]].to_numpy().T
    print_table(
        "Shuffled times",
        ("Patients", "Mean C", "p ≤ 0.05", "Interval holds 0.5"),
        [shuffled(n, X[:n], time[:n], event[:n]) for n in (40, 240)],
        f"Every tenth gene of rosenwald, in {RUNS} runs of `ma.evaluate` with 19 permutations.",
    )
    X = X[:120] - X[:120].mean(axis=0)
    component, noise = np.linalg.svd(X)[0][:, 0], np.random.default_rng(RUNS).normal(size=120)
    print_table(
        "A score that adds nothing",
        ("The covariate is", "`added_p_value` ≤ 0.05", "Without the factor √2"),
        [adds_nothing("the first component", X, component), adds_nothing("noise", X, noise)],
        f"The same genes in 120 patients, in {RUNS} runs. Times depend on the covariate alone.",
    )
    print_table(
        "Another study",
        ("Trained on", "Tested on", "Cross-validated C", "C in the other", "High against low risk"),
        [across("nkis", "vdxs"), across("vdxs", "nkis")],
        "`classify --survival`, then `predict --standardize`, between two studies of breast cancer "
        "with 254 genes in common: Agilent ratios (nkis) and Affymetrix intensities (vdxs). The "
        "last column is a hazard ratio. Intervals are 95%.",
    )
