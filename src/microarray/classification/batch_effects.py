"""Batch effects as a fold's training samples show them beside their classes.

All of it follows from the moments of each class in each batch, which take one pass over the matrix.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.stats.least_squares import least_squares
from microarray.stats.moments import quotient
from microcore.moments import moments_by_group

_LEAST_NOISE = 1e-12  # for constant genes


class Cells(NamedTuple):
    """The training samples of each class in each batch, where there are any."""

    classes: Floats  # cells × classes, 1 for its own
    batches: Floats  # cells × batches, likewise
    sizes: Ints
    counts: Floats  # cells × genes, of the values that are present
    origin: Floats  # by gene: one cell's mean, so that all else is exactly 0 for a constant gene
    means: Floats  # less the origin; 0 where there is none
    squares: Floats  # by gene, within the cells

    @classmethod
    def of(cls, values: Floats, codes: Ints, batches: Ints, train: Any = slice(None)) -> Self:
        n_batches, cell = batches.max() + 1, np.full(len(codes), -1)
        train = np.unique(np.arange(len(codes))[train])
        keys = (codes * n_batches + batches)[train]
        keys, cell[train], sizes = np.unique(keys, return_inverse=True, return_counts=True)
        counts, means, squares = moments_by_group(values.T, cell)
        origin = np.fmax.reduce(means)
        means = np.where(counts > 0, means - origin, 0)
        members = np.eye(codes.max() + 1)[keys // n_batches], np.eye(n_batches)[keys % n_batches]
        return cls(*members, sizes, counts, origin, means, squares.sum(axis=0))

    def effects(self) -> Floats:
        """Batches × genes. A batch that has no training sample gets 0.

        They are shrunken by empirical Bayes, since where batches nearly follow the classes their
        estimates are noisy enough to hide the classes.
        """
        design, roots = np.hstack([self.classes, self.batches]), np.sqrt(self.sizes)
        inverse, present = np.linalg.pinv(design * roots[:, None]), self.counts.sum(axis=0)
        fitted, incomplete = inverse * roots @ self.means, present < self.sizes.sum()
        if incomplete.any():
            means, counts = self.means.T[incomplete], self.counts.T[incomplete]
            fitted.T[incomplete] = least_squares(means, design, counts)
        shares = self.sizes @ self.batches / self.sizes.sum()
        contrasts = (np.eye(len(shares)) - shares) * (shares[:, None] > 0)
        effects = contrasts @ fitted[-len(shares) :]
        df = np.maximum(present - np.linalg.matrix_rank(design), 1)
        variances = self._squares_about(design @ fitted) / df
        leverages = ((contrasts @ inverse[-len(shares) :]) ** 2).sum(axis=1, keepdims=True)
        noise = leverages * variances + _LEAST_NOISE
        # Constant or blank genes would make it seem that batches have no effects.
        varies = variances > 0 if variances.any() else np.ones(len(variances), bool)
        precision = varies / (noise + leverages * np.median(variances[varies]) + _LEAST_NOISE) ** 2
        excess = effects**2 - noise
        usual = np.vecdot(excess, precision) / precision.sum(axis=1)
        # An effect beyond three standard errors is real, whatever the other genes' are.
        spread = np.maximum(usual.clip(0)[:, None], excess - 8 * noise)
        return effects * spread / (spread + noise)

    def moments_without(self, effects: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """What `fold_moments` would give for one fold, once the `effects` are removed."""
        shifts = self.batches @ effects
        counts = self.classes.T @ self.counts
        sums = self.classes.T @ (self.counts * (self.means - shifts))
        means, centre = sums / counts.clip(1), quotient(sums.sum(axis=0), counts.sum(axis=0))
        df = (counts - 1).clip(0).sum(axis=0)
        variances = self._squares_about(self.classes @ means + shifts) / np.where(df, df, np.nan)
        differences = np.where(counts > 0, means - centre, 0)
        return counts, (self.origin + centre)[None], differences[None], np.sqrt(variances)[None]

    def _squares_about(self, fitted: Floats) -> Floats:
        misfit = self.means - fitted
        return self.squares + np.einsum("cg,cg,cg->g", self.counts, misfit, misfit)


def without_batches(values: Any, codes: Ints, batches: Ints, train: Any = slice(None)) -> Any:
    """Remove from all samples the batch effects that the `train` rows show beside their classes."""
    if not batches.any():
        return values
    return values - Cells.of(np.asarray(values), codes, batches, train).effects()[batches]
