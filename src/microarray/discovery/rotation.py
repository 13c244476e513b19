"""Replicates of a matrix that keep the correlation between genes, but can hold no classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from microarray.core.arrays import Bools, Floats
from microarray.discovery.separation import in_sample_order
from microcore.sorting import sort_rows
from microcore.tnom import SortedGenes

_IMPUTING_SWEEPS = 5


@dataclass(frozen=True, eq=False)
class Rotations:
    """Random rotations of the samples that fix the mean (Langsrud 2005)."""

    loadings: Floats  # genes × dimensions, with the inner products of the genes' normal scores
    sorted_values: Floats  # genes × samples, with the gaps last
    gaps: Bools | None

    @classmethod
    def of(cls, genes: SortedGenes, normal_scores: Floats) -> Self:
        """`normal_scores` are by place in each gene's sorted values."""
        from scipy.linalg import helmert

        scores, gaps = in_sample_order(genes, normal_scores), np.isnan(genes.values)
        if gaps.any():
            scores = _imputed(scores, gaps)
        n_genes, n = scores.shape
        if n_genes >= n - 1:
            loadings = scores @ helmert(n).T
        else:
            # With few genes and many samples, only a few directions need turning.
            squares, axes = np.linalg.eigh(scores @ scores.T)
            loadings = axes * np.sqrt(squares * (squares > 1e-10)) @ axes.T
        sorted_values = np.take_along_axis(genes.values, genes.order, axis=1)
        return cls(loadings, sorted_values, gaps if gaps.any() else None)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Each gene's own values and gaps, with the values in the order of a rotation."""
        n_genes, n = self.sorted_values.shape
        noise = rng.standard_normal((n, self.loadings.shape[1]))
        frame, triangle = np.linalg.qr(noise - noise.mean(axis=0))
        rotated = self.loadings @ (frame * np.sign(np.diag(triangle))).T
        if self.gaps is not None:
            rotated[self.gaps] = np.nan
        order = sort_rows(rotated)[0]
        rotated.ravel()[order + n * np.arange(n_genes)[:, None]] = self.sorted_values
        return rotated


def _imputed(scores: Floats, gaps: Bools) -> Floats:
    """Fill each sample's gaps by ridge regression on the other samples, again and again.

    Filling with the mean would weaken the correlations, and so the replicates' best partitions.
    """
    n_genes, n = scores.shape
    for _ in range(_IMPUTING_SWEEPS):
        covariance = scores.T @ scores * (n / n_genes)
        # The constant leaves each gene's mean free.
        precision = np.linalg.inv(covariance + (0.05 + n / n_genes) * np.eye(n) + 1e3)
        for sample in np.flatnonzero(gaps.any(axis=0)):
            rows = np.flatnonzero(gaps[:, sample])
            scores[rows, sample] -= scores[rows] @ precision[sample] / precision[sample, sample]
        scores -= scores.mean(axis=1, keepdims=True)
    return scores
