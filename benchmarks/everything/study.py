"""The simulated study that every call is timed on, and what a row holds."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import microarray as ma

NUMPY, SCIPY, PANDAS, LEARN = "NumPy", "SciPy", "pandas", "scikit-learn"


class Study:
    """Simulated log intensities with modules of genes, and all that the calls take."""

    def __init__(self, n, n_genes, kind, folder):
        rng, self.n, self.n_genes = np.random.default_rng(n), n, n_genes
        self.kind = kind
        self.y, self.uneven, self.three = (
            np.arange(n) % 2 == 1,
            np.arange(n) % 4 == 1,
            np.r_[:n] % 3,
        )
        self.batch, self.age = np.arange(n) * 2 // n, rng.normal(50, 10, n)
        self.time, self.event = rng.exponential(30, n).round(1) + 1, (np.arange(n) % 5 > 0) * 1
        loadings = rng.normal(size=(n_genes, 10)) * (rng.random((n_genes, 10)) < 0.1)
        x = rng.normal(size=(n_genes, n)) + loadings @ rng.normal(size=(10, n))
        x[::20] += 2 * self.y
        x = (x * rng.lognormal(-1, 0.4, (n_genes, 1)) + rng.normal(8, 1.5, (n_genes, 1))).round(5)
        if kind in ("missing", "both"):
            x[rng.random(x.shape) < 0.05] = np.nan
        if kind in ("ties", "both"):
            x = np.maximum(np.round(x * 4) / 4, 6)
        self.x, self.names = x.T, np.array([f"{i}_at" for i in range(n_genes)], object)
        self.X = pd.DataFrame(self.x, [f"S{i}" for i in range(n)], self.names, copy=False)
        self.symbols = np.array([f"G{i}" for i in rng.integers(n_genes // 2, size=n_genes)], object)
        self.sheet = pd.DataFrame({"class": np.where(self.y, "b", "a")}, self.X.index)
        self.data = ma.Dataset(self.X, self.sheet)
        self.sets = {f"set {i}": rng.choice(self.names, 60, False).tolist() for i in range(500)}
        self.pair, self.p, self.folder = np.arange(n) // 2, rng.random(n_genes), Path(folder)
        self.some = self.X.iloc[:, :3000]
        self.made = {}

    def once(self, function, *arguments, **options):
        """A result that is the input of what is timed."""
        if function not in self.made:
            self.made[function] = function(*arguments, **options)
        return self.made[function]

    @cached_property
    def file(self):
        ma.write(ma.Dataset(self.X), self.folder / "x.tsv")
        (self.folder / "x.tsv.samples.tsv").unlink(missing_ok=True)
        self.sheet.to_csv(self.folder / "samples.tsv", sep="\t", index_label="sample")
        return self.folder / "x.tsv"

    @cached_property
    def membership(self):
        columns = self.X.columns.get_indexer(np.ravel(list(self.sets.values())))
        starts, shape = np.arange(0, len(columns) + 1, 60), (len(self.sets), self.n_genes)
        return sparse.csr_array((np.ones(len(columns)), columns, starts), shape)


class Row(NamedTuple):
    name: str
    ours: Callable
    peer_name: str = ""
    peer: Callable | None = None
    share: float | Callable = 1  # of the job that the peer is given; its time is scaled up
    before: Callable | None = None  # makes the inputs, untimed
    is_timed: Callable = lambda d: True  # false of a study that would cost the same as another


def filled(x):
    """With each gene's mean for its missing values, for peers that refuse them."""
    missing = np.isnan(x)
    return np.where(missing, np.nanmean(x, axis=0), x) if missing.any() else x


def first(d, share):
    return d.x[:, : round(d.n_genes * share)]
