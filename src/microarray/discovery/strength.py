"""How cleanly classes stand apart on their best genes, which tells them from cuts of a gradient."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.algebra import centred, nearest_class, unit_length
from microarray.discovery.partitions import comparisons, members
from microarray.discovery.score import in_sample_order
from microcore.tnom import SortedGenes

# A class may have few markers or many, so profiles of several lengths are tried.
_PROFILE_GENES = np.array([5, 10, 20])
_WEIGHED_GENES = 10


class Assessment(NamedTuple):
    """A partition, as its best genes show it."""

    labels: Ints
    separation: float
    weight: float  # the best genes' variance, as a multiple of the median gene's
    best_genes: list[Ints]  # for each class against the rest


class Assessor:
    """Assesses many partitions of one matrix at once."""

    def __init__(self, genes: SortedGenes, normal_scores: Floats, variances: Floats) -> None:
        self._genes, self._variances = genes, variances
        self._scores = in_sample_order(genes, normal_scores)

    def assess(self, partitions: Ints, used: Bools, least_size: int | None) -> list[Assessment]:
        """With a `least_size`, the samples are first called anew from the best genes.

        Thresholds alone misplace samples at a class's edge, and one such closes the gap.
        """
        n_classes, n = int(partitions.max()) + 1, partitions.shape[1]
        classes = comparisons(partitions, n_classes)
        # All that follows is by partition and class, then by gene or profile, then by sample.
        best = self._best_genes(classes.reshape(-1, n), used).reshape(*classes.shape[:2], -1)
        is_gene = best >= 0
        scores = self._scores[best] * is_gene[..., None]
        signs = np.where((scores @ classes[..., None]).round(9) < 0, -1, 1)
        profiles = (np.arange(best.shape[2]) < _PROFILE_GENES[:, None]) @ (scores * signs)
        # Technical faults shift many genes a little; classes shift their markers a lot.
        spreads = (np.sqrt(self._variances[best]) * is_gene)[..., :_WEIGHED_GENES]
        weights = (spreads.sum(axis=2) / is_gene[..., :_WEIGHED_GENES].sum(axis=2).clip(1)) ** 2
        if least_size is not None:
            rows = unit_length(centred(self._genes.values[best.ravel()])) * is_gene.reshape(-1, 1)
            called = nearest_class(rows.reshape(len(best), -1, n), members(partitions, n_classes))
            is_allowed = members(called, n_classes).sum(axis=2).min(axis=1) >= least_size
            partitions = np.where(is_allowed[:, None], called, partitions).astype(np.uint8)

        # Two classes are as far apart as any class's genes put them; the closest two count.
        sides = members(partitions, n_classes)[:, :, None, :]
        pairs = combinations(range(n_classes), 2)
        apart = np.array([separation(profiles, sides[:, a], sides[:, b]) for a, b in pairs])
        apart = np.where(is_gene.any(axis=2), apart.round(9), -np.inf)
        each = np.arange(len(best))
        closest = apart[apart.max(axis=2).argmin(axis=0), each]
        view = np.lexsort((weights, closest))[:, -1]
        return [
            Assessment(labels, gap, weight, [own[own >= 0] for own in genes])
            for labels, gap, weight, genes in zip(
                partitions, closest[each, view], weights[each, view], best, strict=True
            )
        ]

    def _best_genes(self, classes: Bools, used: Bools) -> Ints:
        """The used genes of least TNoM, then the closest to the class, then by variance; or −1."""
        tnom, n = self._genes.scores(classes), classes.shape[1]
        shares = np.minimum(classes.mean(axis=1), 1 - classes.mean(axis=1))[:, None]
        # An incomplete gene makes fewer errors for nothing, so it is charged what a guess would.
        errors = np.where(used & (tnom >= 0), tnom + (n - self._genes.present) * shares, np.inf)
        wanted = min(_PROFILE_GENES[-1], errors.shape[1])
        limits = np.partition(errors, wanted - 1, axis=1)[:, wanted - 1, None].clip(max=n)
        rows, genes = np.nonzero(errors <= limits)
        # Rounding keeps the last bits of a sum from deciding between equals.
        closeness = np.abs(np.einsum("is,is->i", self._scores[genes], classes[rows])).round(9)
        genes = genes[np.lexsort((-self._variances[genes], -closeness, errors[rows, genes], rows))]
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        best, is_kept = np.full((len(classes), wanted), -1), places < wanted
        best[rows[is_kept], places[is_kept]] = genes[is_kept]
        return best


def separation(profiles: Floats, first: Bools, second: Bools) -> Floats:
    """The log-likelihood ratio, per sample, of two normal classes to one, averaged over profiles.

    Any cut of a normal gradient comes out under 0, and classes with a gap between them above.
    """
    first, both = first[..., None, :], (first | second)[..., None, :]
    n = both.sum(axis=-1)
    share = first.sum(axis=-1) / n
    own = (profiles - ((profiles * both).sum(axis=-1) / n)[..., None]) * both
    between = (own * first).sum(axis=-1) ** 2 / (n * share * (1 - share))
    explained = between / np.maximum((own**2).sum(axis=-1), 1e-12)
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    # Genes of two values can leave no variance at all inside the classes.
    return (-np.log(np.maximum(1 - explained, 1e-6)) / 2 - entropy).mean(axis=-1)
