"""Saved classifiers on other studies, their probabilities, and their test for junk."""

import itertools
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from bench_meta import read
from harness import PUBLIC_DATA, load, print_table, print_title

import microarray as ma


def saved(data, y):
    prepared = ma.prepare(data, y=y)
    fitted = ma.ShrunkenCentroidsCV().fit(prepared.dataset, y)
    with tempfile.TemporaryDirectory() as folder:
        ma.save_model(fitted, path := Path(folder, "model.zip"), recipe=prepared.recipe)
        return ma.load_model(path)


def outcome(model, new, **options):
    """The balanced accuracy, in which no class is an error, and the confident calls' errors."""
    try:
        table = model.table(new, **options)
    except ma.InputError:
        return "refused", ""
    right = table["predicted"] == (truth := new.samples["summarystage"])
    sure = table.filter(like="probability").max(axis=1) >= 0.9
    return f"{right.groupby(truth).mean().mean():.2f}", f"{(sure & ~right).sum()} of {sure.sum()}"


def directions(studies):
    models = {name: saved(data, "summarystage") for name, data in studies.items()}
    for trained, tried in itertools.permutations(studies, 2):
        model, new = models[trained], studies[tried]
        own = f"{1 - model.transfer.rule.balanced_error:.2f}"
        yield trained, tried, own, *outcome(model, new), outcome(model, new, standardize=True)[0]


def subtypes():
    for folder in sorted((PUBLIC_DATA / "data/subtypes").iterdir()):
        data, rng, row = load(f"subtypes/{folder.name}"), np.random.default_rng(0), [folder.name]
        for estimator in ma.ShrunkenCentroidsCV(), ma.TopScoringPairs():
            result = ma.evaluate(estimator, data, "class", cv=5, rng=0)
            sure = result.probabilities.max(axis=1) >= 0.9
            row.append(f"{int(result.sample_errors[sure].sum())} of {sure.sum()}")
        train = rng.permutation(len(data.X)) % 2 == 0
        model, new = saved(data.X[train], data.samples["class"][train]), data.X[~train]
        shuffled = pd.DataFrame(rng.permuted(new.to_numpy(), axis=1), new.index, new.columns)
        yield *row, *(f"{model.table(X)['predicted'].notna().mean():.0%}" for X in (shuffled, new))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_title("Classifying another laboratory's samples")
    columns = (
        "Trained on",
        "Tried on",
        "Cross-validated",
        "By default",
        "Wrong at 90%",
        "Standardised",
    )
    note = (
        "Balanced accuracy for invasive against superficial bladder tumours, by the rule of gene "
        "pairs of a saved `ShrunkenCentroidsCV`. GSE1827 holds two-colour ratios. The rule was "
        'chosen on other studies. "Wrong at 90%" counts the errors among the default calls with '
        "a probability of 90% or more."
    )
    print_table("Between studies", columns, directions(read()), note)
    columns = "Study", "Centroids", "Pairs", "Shuffled samples", "Real samples"
    note = (
        "Wrong calls among the held-out calls at 90% or more, in five folds. Then, for a model of "
        "half the samples, the share of the other half that gets a class: with each sample's "
        "values shuffled among its genes, and as they are."
    )
    print_table("Probabilities and junk", columns, subtypes(), note)
