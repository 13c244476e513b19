"""Shrunken centroids and SVMs beside pamr and scikit-learn: speed, and error rates.

PAMR_RSCRIPT names an Rscript that has pamr.
"""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import (
    SPEED_COLUMNS,
    best_time,
    duration,
    load,
    print_table,
    print_title,
    r_time,
    speed_row,
)
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, StratifiedKFold
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import microarray as ma

RSCRIPT = os.environ.get("PAMR_RSCRIPT", "Rscript")

PAMR = """
suppressMessages(library(pamr))
x <- t(as.matrix(read.csv("x.csv", header = FALSE)))
y <- factor(readLines("y.txt"))
held_out <- as.matrix(read.csv("held_out.csv", header = FALSE)) == 1
set.seed(1)
errors <- apply(held_out, 1, function(test) {
  data <- list(x = x[, !test], y = y[!test])
  capture.output(fit <- pamr.train(data), cv <- pamr.cv(fit, data))
  threshold <- max(cv$threshold[cv$error == min(cv$error)])
  sum(pamr.predict(fit, x[, test, drop = FALSE], threshold) != y[test])
})
cat(sum(errors))
"""


def scikit_learn(classifier, grid):
    return make_pipeline(StandardScaler(), GridSearchCV(classifier, grid, cv=5))


def rbf_grid(n_genes):
    return {"C": [10, 100, 1, 0.1], "gamma": np.array([1, 0.1, 0.01]) / n_genes}


def classifiers(n_genes):
    shrinking = {"shrink_threshold": [None, *np.arange(0.5, 6, 0.5)]}
    return {
        "`ShrunkenCentroids()`": ma.ShrunkenCentroids(),
        "`ShrunkenCentroidsCV()`": ma.ShrunkenCentroidsCV(),
        **{f'`SVM("{kernel}")`': ma.SVM(kernel) for kernel in ("linear", "poly", "rbf")},
        "`SelectGenes()`, `SVM()`": make_pipeline(ma.SelectGenes(), ma.SVM()),
        "scikit-learn: `NearestCentroid`, tuned": GridSearchCV(NearestCentroid(), shrinking, cv=5),
        "scikit-learn: scaler, linear `SVC`": make_pipeline(StandardScaler(), SVC(kernel="linear")),
        "scikit-learn: scaler, RBF `SVC`, tuned": scikit_learn(SVC(), rbf_grid(n_genes)),
    }


def given_split(X, samples):
    train = (samples["set"] == "train").to_numpy()
    return (
        X.to_numpy(),
        samples["class"].to_numpy(str),
        [(train.nonzero()[0], (~train).nonzero()[0])],
    )


def problems():
    golub, khan, alon = map(load, ("golub", "khan", "alon"))
    clipped = golub.X.clip(100, 16_000)
    training = clipped[golub.samples["set"] == "train"]
    low, high = training.min(), training.max()
    yield given_split(np.log2(clipped.loc[:, (high / low > 5) & (high - low > 500)]), golub.samples)
    tumours = khan.samples["class"] != "non-SRBCT"
    yield given_split(khan.X[tumours], khan.samples[tumours])
    X, y = np.log2(alon.X.to_numpy()), alon.samples["class"].to_numpy(str)
    yield X, y, list(RepeatedStratifiedKFold(n_splits=10, n_repeats=2, random_state=0).split(X, y))


def pamr_errors(X, y, splits):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "x.csv"), X, delimiter=",")
        np.savetxt(Path(folder, "y.txt"), y, fmt="%s")
        held_out = [np.isin(np.arange(len(y)), test) for _, test in splits]
        np.savetxt(Path(folder, "held_out.csv"), held_out, fmt="%d", delimiter=",")
        return int(subprocess.check_output([RSCRIPT, "-"], input=PAMR, text=True, cwd=folder))


def error_rates():
    columns = []
    for X, y, splits in problems():
        tested = sum(len(test) for _, test in splits)
        errors = {}
        for name, model in classifiers(X.shape[1]).items():
            result = ma.evaluate(model, X, y, cv=splits, rng=0)
            errors[name] = round(result.error * tested)
        errors["pamr: `pamr.train`, `pamr.cv`"] = pamr_errors(X, y, splits)
        errors["Always the commonest tested class"] = round(result.baseline * tested)
        columns.append({name: f"{n / tested:.1%} ({n} of {tested})" for name, n in errors.items()})
    print_table(
        "Error rates",
        ("Classifier", "golub's test set", "khan's test set", "alon, cross-validated"),
        pd.DataFrame(columns).T.itertuples(),
        "golub is clipped to 100..16000, filtered on its training set (max / min > 5 and max − min "
        "> 500) and logged. khan is without its 5 other tumours. One of its test arrays is a copy "
        "of a training array, which only pamr trains on. alon is logged, in 10 folds drawn "
        "twice, the same for all. All tuning is on the training samples. With sets this small, "
        "a difference of two or three errors is noise.",
    )


def shuffled_labels():
    alon = load("alon")
    X, rng = np.log2(alon.X.to_numpy()), np.random.default_rng(0)
    permutations = [rng.permutation(alon.samples["class"].to_numpy(str)) for _ in range(20)]
    rows = []
    for name, model in classifiers(X.shape[1]).items():
        if not name.startswith("scikit-learn"):
            errors = [ma.evaluate(model, X, y, cv=5, rng=0).balanced_error for y in permutations]
            rows.append((name, f"{np.mean(errors):.1%} ± {np.std(errors, ddof=1) / 20**0.5:.1%}"))
    note = "The mean and its standard error over 20 shuffles of alon's labels. Chance is 50%."
    print_table("Shuffled labels", ("Classifier", "Balanced error"), rows, note)


def speed():
    data = load("chiaretti")
    X, y = data.X, data.samples["class"]
    pamr = r_time(
        'suppressMessages(library(pamr)); set <- load_set("chiaretti")\n'
        "data <- list(x = set$x, y = factor(set$samples$class))",
        "pamr.cv(pamr.train(data, n.threshold = 30), data, nfold = 10)",
        rscript=RSCRIPT,
    )
    centroids, svm = ma.ShrunkenCentroidsCV(30, cv=10), ma.SVM("rbf", cv=StratifiedKFold(5))
    search = scikit_learn(SVC(), rbf_grid(X.shape[1]))
    rows = [
        speed_row(
            "`ShrunkenCentroidsCV`, 30 thresholds, 10 folds",
            best_time(lambda: clone(centroids).fit(X, y), 20),
            "`pamr.train` and `pamr.cv`",
            pamr,
        ),
        speed_row(
            '`SVM("rbf")`, 12 settings, 5 folds',
            best_time(lambda: clone(svm).fit(X, y)),
            "`GridSearchCV` of `SVC`",
            best_time(lambda: search.fit(X.to_numpy(), y), 1),
        ),
    ]
    nested = best_time(lambda: ma.evaluate(centroids, X, y, permutations=19, rng=0), 1)
    note = (
        "On chiaretti, 128 samples × 12,625 genes. `evaluate` of `ShrunkenCentroidsCV` with 19 "
        f"permutations, which is 200 such fits, takes {duration(nested)} on all cores."
    )
    print_table("Speed", SPEED_COLUMNS, rows, note)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn.neighbors")  # about constant genes
    print_title("Classification")
    speed()
    error_rates()
    shuffled_labels()
