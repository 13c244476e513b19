"""How cleanly a class stands apart on its best genes, which tells it from a cut of a gradient."""

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microcore.tnom import SortedGenes

# A class may have few markers or many, so profiles of several lengths are tried.
PROFILE_GENES = (5, 10, 20)


def normal_scores(cuts: Ints, present: Ints) -> Floats:
    """The normal quantile of each place in genes' sorted values: ties share one, a gap has 0.

    Each gene's scores have mean 0 and length 1.
    """
    from scipy.special import ndtri

    n = cuts.shape[1]
    places = np.arange(n)
    last = np.minimum.accumulate(np.where(cuts, places, n)[:, ::-1], axis=1)[:, ::-1]
    first = np.maximum.accumulate(np.where(np.roll(cuts, 1, axis=1), places, 0) * (places > 0), 1)
    counts, level = np.unique(present, return_inverse=True)
    quantiles = ndtri(np.arange(1, 2 * n + 1) / (2 * counts[:, None]))
    has_value = places < present[:, None]
    scores = np.where(has_value, quantiles[level[:, None], first + last], 0)
    scores -= has_value * (scores.sum(axis=1) / present)[:, None]
    return scores / np.linalg.norm(scores, axis=1, keepdims=True)


def in_sample_order(genes: SortedGenes, by_place: Floats) -> Floats:
    """Genes × samples, from what each gene has at each place in its sorted values."""
    n_genes, n = genes.order.shape
    by_sample = np.empty((n_genes, n))
    by_sample.ravel()[genes.order + n * np.arange(n_genes)[:, None]] = by_place
    return by_sample


def best_genes(
    tnom: Ints, used: Bools, gaps: Ints, scores: Floats, variances: Floats, in_class: Bools
) -> Ints:
    """The used genes of least TNoM, best first; then the closest to the class; then by variance."""
    share = in_class.mean()
    # A gene with gaps makes fewer errors for nothing, so it is charged what a guess would make.
    errors = np.where(used & (tnom >= 0), tnom + gaps * min(share, 1 - share), np.inf)
    wanted = min(PROFILE_GENES[-1], len(errors))
    limit = np.partition(errors, wanted - 1)[wanted - 1]
    candidates = np.flatnonzero(errors <= min(limit, len(in_class)))
    # Rounding keeps the last bits of a sum from deciding between equals.
    closeness = np.abs(scores[candidates] @ in_class).round(9)
    return candidates[np.lexsort((-variances[candidates], -closeness, errors[candidates]))[:wanted]]


def mean_profiles(scores: Floats, in_class: Bools) -> Floats:
    """For each profile length, the sum of that many best genes, turned to be high in the class."""
    signs = np.where((scores @ in_class).round(9) < 0, -1, 1)
    sums = (scores * signs[:, None]).cumsum(axis=0)
    return sums[np.minimum(PROFILE_GENES, len(scores)) - 1]


def separation(profiles: Floats, first: Bools, second: Bools) -> float:
    """The log-likelihood ratio, per sample, of two normal classes to one, averaged over profiles.

    Any cut of a normal gradient comes out under 0, and classes with a gap between them above.
    """
    in_first = first[first | second]
    n, share = len(in_first), in_first.mean()
    own = profiles[:, first | second]
    own -= own.mean(axis=1, keepdims=True)
    between = (own @ in_first) ** 2 / (n * share * (1 - share))
    explained = between / np.maximum((own**2).sum(axis=1), 1e-12)
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    # Genes of two values can leave no variance at all inside the classes.
    return float(-np.log(np.maximum(1 - explained, 1e-6)).mean() / 2 - entropy)
