"""The rule of `TopScoringPairs`: which of two genes is higher in a sample, for many pairs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from microarray.classification.batch_effects import without_batches
from microarray.classification.calibration import calibration_factor
from microarray.classification.folds import Split, sample_weights
from microarray.core.arrays import Floats, Ints
from microarray.core.parallel import Progress, map_chunks
from microarray.stats.moments import group_moments

GENES_A_SIDE = 100
_CELLS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class PairRule:
    """Pairs of genes, each class's usual order of each pair, and how the rule did when tested."""

    pairs: Ints  # 2 × pairs: the genes' positions
    orders: Floats  # classes × pairs: the mean sign of the first gene minus the second
    centre: Floats  # by gene: the mean of its ranks
    spread: Floats  # and their standard deviation
    calibration: float
    error: float
    balanced_error: float

    @classmethod
    def learn(
        cls,
        ranks: Floats,
        codes: Ints,
        splits: list[Split],
        batches: Ints,
        k: int = GENES_A_SIDE,
        n_jobs: int = 1,
        progress: Progress = None,
    ) -> "PairRule":
        """Fit to all samples, and test in `splits`, whose held-out samples keep their batch."""
        members = np.eye(codes.max() + 1)[codes].T
        shared = ranks, codes, members, batches, k
        held_out = list(map_chunks(_held_out, shared, splits, n_jobs, progress, "Testing pairs"))
        scores, rows = np.vstack(held_out), np.concatenate([test for _, test in splits])
        truth, weights = codes[rows], sample_weights(codes, batches)[rows]
        balanced = weights / np.maximum(np.bincount(truth, weights), 1e-300)[truth]
        wrong, corrected = scores.argmax(axis=1) != truth, without_batches(ranks, codes, batches)
        (counts,), (centre,), (squares,) = group_moments(corrected)
        return cls(
            *_choose(corrected, members, k),
            np.nan_to_num(centre),
            np.nan_to_num(np.sqrt(squares / np.maximum(counts, 1))),
            calibration_factor(scores, truth, balanced),
            float(np.average(wrong, weights=weights)),
            float(np.average(wrong, weights=balanced)),
        )

    @property
    def genes(self) -> Ints:
        return np.unique(self.pairs)

    def scores(self, values: Floats) -> Floats:
        """Samples × classes: log-probabilities, but for a constant. Missing pairs have no say."""
        return self.calibration * _scores(values, self.pairs, self.orders)


def ranks_within(values: Floats) -> Floats:
    """Each value's mid-rank among its sample's, from 0 to 1. Missing values stay missing."""
    ranks = np.full(values.shape, np.nan)
    for sample, out in zip(values, ranks, strict=True):
        order = np.flatnonzero(~np.isnan(sample))
        order = order[np.argsort(sample[order])]
        _, first, ties = np.unique(sample[order], return_index=True, return_counts=True)
        out[order] = np.repeat(first + ties / 2, ties) / max(len(order), 1)
    return ranks


def rank_differences(ranks: Floats, members: Floats) -> Floats:
    """Classes × genes: a class's mean rank less the mean of all classes."""
    means = _class_means(ranks, members)
    return means - means.mean(axis=0)


def _held_out(shared: tuple[Floats, Ints, Floats, Ints, int], split: Split) -> Floats:
    (ranks, codes, members, batches, k), (train, test) = shared, split
    corrected = without_batches(ranks, codes, batches, train)
    return _scores(ranks[test], *_choose(corrected[train], members[:, train], k))


def _choose(ranks: Floats, members: Floats, k: int) -> tuple[Ints, Floats]:
    """Pair each gene that rises most in a class with each that falls most.

    Another platform shifts every gene by an amount of its own, whatever its variance. So genes
    are chosen by their difference in rank, not by a t-statistic, and many share the vote.
    """
    differences = rank_differences(ranks, members)[int(len(members) == 2) :]
    usable = np.flatnonzero(~np.isnan(ranks).all(axis=0))
    k = min(math.ceil(k / len(differences) ** 0.5), math.isqrt(2 * len(usable)), len(usable) // 2)
    orders = usable[np.argsort(differences[:, usable].round(12), kind="stable")]
    pairs = np.hstack([[np.repeat(order[-k:], k), np.tile(order[:k], k)] for order in orders])
    return pairs, np.hstack([_class_means(signs, members) for _, signs in _signs(ranks, pairs)])


def _class_means(values: Floats, members: Floats) -> Floats:
    """A missing value counts as the mean of all samples, so that it speaks for no class."""
    if (missing := np.isnan(values)).any():
        means = np.nansum(values, axis=0) / np.maximum(len(values) - missing.sum(axis=0), 1)
        values = np.where(missing, means, values)
    members = np.where(members.any(axis=1, keepdims=True), members, 1)  # A fold may lack a class.
    return members @ values / members.sum(axis=1, keepdims=True)


def _signs(values: Floats, pairs: Ints) -> Iterator[tuple[slice, Floats]]:
    genes, places = np.unique(pairs, return_inverse=True)
    by_gene, (first, second) = values.T[genes], places.reshape(2, -1)
    for part in gen_batches(len(first), max(100, _CELLS_AT_ONCE // len(values))):
        yield part, np.sign(by_gene[first[part]] - by_gene[second[part]]).T


def _scores(values: Floats, pairs: Ints, orders: Floats) -> Floats:
    """The nearest class has the highest score, by the squared distance in the pairs at hand."""
    scores = np.zeros((len(values), len(orders)))
    for part, signs in _signs(values, pairs):
        usual, present = orders[:, part].T, ~np.isnan(signs)
        scores += np.where(present, signs, 0) @ usual - present @ usual**2 / 2
    return scores - scores.mean(axis=1, keepdims=True)
