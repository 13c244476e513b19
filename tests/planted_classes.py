"""Made-up data for the tests of class discovery."""

import numpy as np


def one_class(rng, n_samples=30, n_genes=120):
    """Samples x genes, correlated through three factors."""
    factors = rng.normal(size=(n_samples, 3)) @ rng.normal(0, 0.6, (3, n_genes))
    return factors + rng.normal(size=factors.shape)


def planted(seed=0, n_samples=30, n_genes=120, size=12):
    """The first `size` samples are high in the first 20 genes."""
    X = one_class(np.random.default_rng(seed), n_samples, n_genes)
    X[:size, :20] += 4
    return X, np.arange(n_samples) < size


def misplaced(found, truth):
    """By partition: the samples on the wrong side of the two-class `truth`."""
    wrong = (np.asarray(truth) != found.labels.to_numpy().T).sum(axis=1)
    return np.minimum(wrong, len(truth) - wrong)


def in_classes(sizes, n_genes=200):
    """Each class is high in 20 genes of its own."""
    truth = np.repeat(range(len(sizes)), sizes)
    X = one_class(np.random.default_rng(0), len(truth), n_genes)
    return X + 4 * (truth[:, None] == np.arange(n_genes) // 20), truth


def along_gradient(n_samples, n_genes=120):
    """One class, whose samples lie along a skewed factor."""
    rng, factor = np.random.default_rng(0), -np.log(np.arange(1, n_samples + 1) / (n_samples + 1))
    noise = rng.normal(size=(n_samples, n_genes))
    return np.outer(factor**1.5, rng.normal(0, 0.5, n_genes)) + noise
