"""A partition's marker genes: how cleanly they part its classes, and the classes that they give."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from microarray.clustering.items import centred, unit_length
from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.algebra import nearest_class
from microarray.discovery.partitions import agreement, comparisons, members
from microarray.discovery.score import in_sample_order
from microcore.tnom import SortedGenes

_REASSIGNING_GENES, _REASSIGNING_ROUNDS = 200, 3
# In units of the mean sample's sum of squares. Half or twice that does about as well.
_RIDGE = 3
# A gene whose t is under this share of the best gene's would only dilute a few sharp markers.
_LEAST_SHARE_OF_T = 0.2
# Classes that agree less than this with a partition would be another one, which was not tested.
_LEAST_AGREEMENT = 0.5
_SHARPNESS_GENES, _AXIS_GENES = 10, 20
# A class may have few markers or many, so profiles of several lengths are tried.
_PROFILE_GENES = np.array([5, 10, 20])
_WEIGHED_GENES = 10


class Markers:
    """Finds the markers of many partitions of one matrix of genes × samples."""

    def __init__(self, values: Floats) -> None:
        self._rows = centred(values, 0)
        self._lengths = np.sqrt(np.vecdot(self._rows, self._rows)).clip(1e-100)

    def of(self, classes: Bools | Floats, count: int) -> Ints:
        """For each of classes × samples, up to `count` genes that follow it and vary much."""
        found = []
        for closeness in np.abs(self._correlations(classes)).round(9):
            merits = (closeness * np.sqrt(self._lengths / self._lengths.max())).round(9)
            best = np.argsort(-merits, kind="stable")[:count]
            t = closeness[best] / np.sqrt(1.01 - closeness[best] ** 2)
            found.append(best[t >= _LEAST_SHARE_OF_T * t.max()])
        return np.unique(np.concatenate(found))

    def reassigned(self, labels: Ints, least_size: int) -> Ints:
        """Each sample in the class that the other samples' markers put it in, a few times over.

        The sharp score prefers a class's core, and a cluster has strays that share other genes.
        """
        n_classes, current = int(labels.max()) + 1, labels
        for _ in range(_REASSIGNING_ROUNDS):
            genes = self.of(comparisons(current[None], n_classes)[0], _REASSIGNING_GENES)
            new = left_out_classes(self._rows[genes], members(current[None], n_classes)[0])
            if (
                (new == current).all()
                or np.bincount(new, minlength=n_classes).min() < least_size
                or agreement(new[None], labels, n_classes)[0] < _LEAST_AGREEMENT
            ):
                break
            current = new
        return current

    def axis(self, in_class: Bools) -> Floats:
        """Each sample's position on the markers of a class, which lies at the high end.

        Genes that were chosen for the class would open a gap with their noise. So they only give a
        first axis, and the genes that follow that axis give the positions.
        """
        positions = in_class.astype(float)
        for _ in range(2):
            genes = self.of(positions[None], _AXIS_GENES)
            r = self._correlations(positions[None])[0, genes]
            positions = r / (1.01 - r**2) / self._lengths[genes] @ self._rows[genes]
        return positions

    def sharpness(self, labels: Ints) -> float:
        """Variance between the classes over that within, on the mean of a class's best genes.

        It is the geometric mean over the classes, which count by their sizes.
        """
        classes = members(labels[None], int(labels.max()) + 1)[0]
        correlations = self._correlations(classes)
        best = np.argsort(-np.abs(correlations).round(9), kind="stable")[:, :_SHARPNESS_GENES]
        weights = np.sign(np.take_along_axis(correlations, best, 1)) / self._lengths[best]
        profiles = unit_length(np.einsum("cg,cgs->cs", weights, self._rows[best]))
        between = (profiles @ classes.T) ** 2 @ (1 / classes.sum(axis=1))
        return float(np.prod((between / (1 + 1e-9 - between)) ** classes.mean(axis=1)))

    def _correlations(self, classes: Bools | Floats) -> Floats:
        return _contrasts(classes) @ self._rows.T / self._lengths


def _contrasts(classes: Bools | Floats) -> Floats:
    return unit_length(centred(classes.astype(float), 0))


def left_out_classes(rows: Floats, classes: Bools) -> Ints:
    """Each sample's class by ridge regression on centred genes × samples, fitted without it.

    Unlike the nearest mean, this discounts what the genes share inside the classes.
    """
    n_genes, n = rows.shape
    ridge = _RIDGE * np.sum(rows**2) / n + 1e-100
    solved = np.linalg.solve(rows @ rows.T + ridge * np.eye(n_genes), rows)
    leverages = np.einsum("gs,gs->s", rows, solved) + 1 / n
    residuals = centred(classes.astype(float), 0) - classes @ rows.T @ solved
    predicted = classes - residuals / (1 - leverages)
    # The greatest prediction would never be that of a small class, or of one between two others.
    return nearest_class(predicted.round(9), classes)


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
        """With a `least_size`, the samples are first reassigned by the best genes.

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
            rows = unit_length(centred(self._genes.values[best.ravel()], 0))
            rows *= is_gene.reshape(-1, 1)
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
            Assessment(labels, gap, weight, [row[row >= 0] for row in genes])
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
    deviations = (profiles - ((profiles * both).sum(axis=-1) / n)[..., None]) * both
    between = (deviations * first).sum(axis=-1) ** 2 / (n * share * (1 - share))
    explained = between / np.maximum((deviations**2).sum(axis=-1), 1e-12)
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    # Genes of two values can leave no variance at all inside the classes.
    return (-np.log(np.maximum(1 - explained, 1e-6)) / 2 - entropy).mean(axis=-1)
