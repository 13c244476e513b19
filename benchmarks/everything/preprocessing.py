"""Preprocessing, but for imputation."""

import numpy as np

import microarray as ma

from .gene_tests import ranks
from .study import NUMPY, PANDAS, Row


def quantile_normalize(x):
    if not np.isnan(x).any():
        return np.interp(ranks(x.T), np.arange(1, x.shape[1] + 1), np.sort(x).mean(axis=0))
    grid, counts = np.linspace(0, 1, x.shape[1]), (~np.isnan(x)).sum(axis=1)
    rows = zip(np.sort(x), counts, strict=True)
    target = np.mean([np.interp(grid, np.linspace(0, 1, n), row[:n]) for row, n in rows], axis=0)
    return np.interp((ranks(x.T) - 1) / (counts - 1), grid, target)


def quality(x):
    median, percentile = np.median, np.percentile
    if np.isnan(x).any():
        median, percentile = np.nanmedian, np.nanpercentile
    distances = np.nanmean((x - median(x, axis=0)) ** 2, axis=1)
    return percentile(x, [5, 25, 50, 75, 95], axis=1), distances


def log2(d):
    return np.log2(d.X.clip(1))


def most_variable(d):
    return d.X[d.X.std().nlargest(1000).index]


def brightest_probes(d):
    return d.X[d.X.mean().groupby(d.symbols).idxmax()]


def some_quantiles(d):
    return quantile_normalize(d.x[: round(d.n * share_of_samples(d))])


def share_of_samples(d):
    return min(1, 200 / d.n)


def recipe_of(d):
    return d.once(ma.prepare, d.data).recipe


# fmt: off
ROWS = [
    Row("log2", lambda d: ma.log2(d.X, scale="linear"), NUMPY, log2),
    Row("level", lambda d: ma.level(d.X), NUMPY, lambda d: quality(d.x)),
    Row("quantile_normalize", lambda d: ma.quantile_normalize(d.X), NUMPY, some_quantiles,
        share_of_samples),
    Row("filter_genes", lambda d: ma.filter_genes(d.X, top=1000), PANDAS, most_variable),
    Row("collapse", lambda d: ma.collapse(d.X, d.symbols), PANDAS, brightest_probes),
    Row("remove_batch", lambda d: ma.remove_batch(d.X, d.batch), PANDAS,
        lambda d: d.X - d.X.groupby(d.batch).transform("mean") + d.X.mean()),
    Row("remove_batch, combat", lambda d: ma.remove_batch(d.X, d.batch, method="combat")),
    Row("array_quality", lambda d: ma.array_quality(d.X), NUMPY, lambda d: quality(d.x)),
    Row("prepare", lambda d: ma.prepare(d.data), NUMPY, lambda d: quality(d.x)),
    Row("Recipe.apply", lambda d: recipe_of(d).apply(d.X), NUMPY,
        lambda d: np.nanquantile(abs(d.X[d.names]), 0.95, axis=1), 1, recipe_of),
    Row("Log2", lambda d: ma.Log2(scale="linear").fit_transform(d.X), NUMPY, log2),
    Row("Leveller", lambda d: ma.Leveller().fit_transform(d.X), NUMPY, lambda d: quality(d.x)),
    Row("QuantileNormalizer", lambda d: ma.QuantileNormalizer().fit_transform(d.X), NUMPY,
        some_quantiles, share_of_samples),
    Row("GeneFilter", lambda d: ma.GeneFilter(top=1000).fit_transform(d.X), PANDAS, most_variable),
    Row("ProbeCollapser", lambda d: ma.ProbeCollapser(d.symbols).fit_transform(d.X), PANDAS,
        brightest_probes),
]
# fmt: on
