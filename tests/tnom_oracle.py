"""TNoM by its definition: slow, plain, and sharing no code with the kernels."""

from fractions import Fraction
from itertools import combinations

import numpy as np


def score(row, labels):
    """The fewest errors of any threshold, on the samples that have a value."""
    labels = np.asarray(labels, dtype=bool)[~np.isnan(row)]
    row = row[~np.isnan(row)]
    errors = ((row > np.append(row, -np.inf)[:, None]) != labels).sum(axis=1)
    return int(min(errors.min(), len(row) - errors.max()))


def is_testable(row, labels):
    present = ~np.isnan(row)
    return len(set(row[present])) > 1 and len(set(np.asarray(labels)[present])) > 1


def labellings(n_samples, n_ones):
    chosen = combinations(range(n_samples), n_ones)
    return np.array([np.isin(np.arange(n_samples), ones) for ones in chosen])


def p_value(row, labels):
    """The share of all labellings of the gene's own samples that score as well."""
    if not is_testable(row, labels):
        return np.nan
    labels, row = np.asarray(labels)[~np.isnan(row)], row[~np.isnan(row)]
    null = [score(row, other) for other in labellings(len(row), int(labels.sum()))]
    return float(np.mean(np.less_equal(null, score(row, labels))))


def exact_tail(limit, n_ones, n_zeros, cuts=None):
    """P(TNoM <= limit) as a fraction: one less the lattice paths that never do so well."""
    n = n_ones + n_zeros
    every, clear = np.zeros((2, n_ones + 1), dtype=object)
    every[0] = clear[0] = 1
    ones = np.arange(n_ones + 1)
    for i in range(n + 1):
        if i in (0, n) or cuts is None or cuts[i - 1]:
            errors = ones + n_zeros - (i - ones)
            clear[np.minimum(errors, n - errors) <= limit] = 0
        if i < n:
            every[1:] = every[1:] + every[:-1]
            clear[1:] = clear[1:] + clear[:-1]
    return 1 - Fraction(clear[-1], every[-1])


def awkward_matrix(rng, n_genes, labels, levels=5):
    """Genes x samples, from noise to perfect, with ties, gaps, a constant and an empty gene."""
    n = len(labels)
    effect = np.outer(rng.integers(-levels, levels + 1, n_genes), labels)
    values = (rng.integers(levels, size=(n_genes, n)) + effect).astype(float)
    values[::3] += rng.random((len(values[::3]), n))
    values[rng.random((n_genes, n)) < rng.choice([0, 0, 0.1, 0.6], (n_genes, 1))] = np.nan
    values[0], values[1] = 7, np.nan
    values[2] = np.where(labels, np.nan, np.arange(n))
    values[3], values[4] = labels, np.where(labels, -1, 1) * np.arange(1, n + 1)
    return values
