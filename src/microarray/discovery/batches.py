"""Batches removed without the classes that are spread unevenly over them."""

import numpy as np

from microarray.clustering.pca import pca
from microarray.core.arrays import Floats

# Along a normal gradient, this leaves a shift between batches of under one SD.
_MOST_WIDENING = 1.2


def with_classes_restored(given: Floats, corrected: Floats) -> Floats:
    """Samples × genes less their batch means, but for the shifts that the batches' classes explain.

    A batch's mean also holds its mix of classes, so removing it splits each class in pieces. Along
    a principal axis within the batches, removing a true batch effect narrows the samples' range,
    and removing such a mix does not.
    """
    within = pca(corrected)
    scores, axes = within.scores.to_numpy(), within.loadings.to_numpy()
    shifts = np.nan_to_num(given - corrected) @ axes
    is_mix = np.ptp(scores + shifts, axis=0) <= _MOST_WIDENING * np.ptp(scores, axis=0)
    return corrected + shifts[:, is_mix] @ axes[:, is_mix].T
