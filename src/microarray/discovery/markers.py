"""A partition's marker genes, and the classes that they give the samples."""

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.algebra import centred, nearest_class, unit_length
from microarray.discovery.partitions import agreement, comparisons, members

_CALLING_GENES, _CALLING_ROUNDS = 200, 3
# In units of the mean sample's sum of squares. Half or twice that does about as well.
_RIDGE = 3
# A gene whose t is under this share of the best gene's would only dilute a few sharp markers.
_LEAST_SHARE_OF_T = 0.2
# Calls that agree less than this with a partition would be another one, which was not tested.
_LEAST_AGREEMENT = 0.5
_PROFILE_GENES, _AXIS_GENES = 10, 20


class Markers:
    """Finds the markers of many partitions of one matrix of genes × samples."""

    def __init__(self, values: Floats) -> None:
        self._rows = centred(values)
        self._lengths = np.linalg.norm(self._rows, axis=1).clip(1e-100)

    def of(self, classes: Bools | Floats, count: int) -> Ints:
        """For each of classes × samples, up to `count` genes that follow it and vary much."""
        found = []
        for closeness in np.abs(self._correlations(classes)).round(9):
            merits = (closeness * np.sqrt(self._lengths / self._lengths.max())).round(9)
            best = np.argsort(-merits, kind="stable")[:count]
            t = closeness[best] / np.sqrt(1.01 - closeness[best] ** 2)
            found.append(best[t >= _LEAST_SHARE_OF_T * t.max()])
        return np.unique(np.concatenate(found))

    def called_anew(self, labels: Ints, least_size: int) -> Ints:
        """Each sample in the class that the other samples' markers put it in, a few times over.

        The sharp score prefers a class's core, and a cluster has strays that share other genes.
        """
        n_classes, called = int(labels.max()) + 1, labels
        for _ in range(_CALLING_ROUNDS):
            genes = self.of(comparisons(called[None], n_classes)[0], _CALLING_GENES)
            new = left_out_calls(self._rows[genes], members(called[None], n_classes)[0])
            if (
                (new == called).all()
                or np.bincount(new, minlength=n_classes).min() < least_size
                or agreement(new[None], labels, n_classes)[0] < _LEAST_AGREEMENT
            ):
                break
            called = new
        return called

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
        best = np.argsort(-np.abs(correlations).round(9), kind="stable")[:, :_PROFILE_GENES]
        weights = np.sign(np.take_along_axis(correlations, best, 1)) / self._lengths[best]
        profiles = unit_length(np.einsum("cg,cgs->cs", weights, self._rows[best]))
        between = (profiles @ classes.T) ** 2 @ (1 / classes.sum(axis=1))
        return float(np.prod((between / (1 + 1e-9 - between)) ** classes.mean(axis=1)))

    def _correlations(self, classes: Bools | Floats) -> Floats:
        return _contrasts(classes) @ self._rows.T / self._lengths


def _contrasts(classes: Bools | Floats) -> Floats:
    return unit_length(centred(classes.astype(float)))


def left_out_calls(rows: Floats, classes: Bools) -> Ints:
    """Each sample's class by ridge regression on centred genes × samples, fitted without it.

    Unlike the nearest mean, this discounts what the genes share inside the classes.
    """
    n_genes, n = rows.shape
    ridge = _RIDGE * np.sum(rows**2) / n + 1e-100
    solved = np.linalg.solve(rows @ rows.T + ridge * np.eye(n_genes), rows)
    leverages = np.einsum("gs,gs->s", rows, solved) + 1 / n
    residuals = centred(classes.astype(float)) - classes @ rows.T @ solved
    predicted = classes - residuals / (1 - leverages)
    # The greatest prediction would never be that of a small class, or of one between two others.
    return nearest_class(predicted.round(9), classes)
