"""Small made-up studies for the tests of the report and the command line."""

import numpy as np
import pandas as pd

import microarray as ma


def made_study(sizes=(10, 10), effect=2.5, n_genes=200, labels=("ctrl", "case", "other"), seed=0):
    """Log values in which the first 20 genes are higher, and the next 10 lower, in group 1."""
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(8, 1, size=(len(codes), n_genes)) + rng.normal(size=n_genes)
    values[codes == 1, :20] += effect
    values[codes == 1, 20:30] -= effect
    samples = pd.Index([f"s{i}" for i in range(len(codes))], name="sample")
    X = pd.DataFrame(values, samples, pd.Index([f"g{i}" for i in range(n_genes)], name="gene"))
    patients = [f"p{i}" for size in sizes for i in range(size)]
    return ma.Dataset(
        X, pd.DataFrame({"group": np.array(labels)[codes], "patient": patients}, samples)
    )


def write_study(folder, dataset):
    """The arguments that name the study's files."""
    dataset.X.T.to_csv(folder / "matrix.tsv", sep="\t")
    dataset.samples.to_csv(folder / "sheet.tsv", sep="\t")
    return [str(folder / "matrix.tsv"), "--samples", str(folder / "sheet.tsv")]
