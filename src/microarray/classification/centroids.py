"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu 2002)."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.utils.validation import check_is_fitted

from microarray.classification.base import GeneClassifier, class_array
from microarray.core.arrays import Floats
from microarray.core.errors import InputError, listed
from microarray.core.labels import Labels, Study
from microarray.core.matrix import Expression
from microcore.centroids import fold_moments

Priors = ArrayLike | Mapping[Any, float] | str | None


class Centroids(NamedTuple):
    """The class centroids before shrinking. Genes that can't be used have NaN as their scale."""

    centre: Floats  # by gene
    scale: Floats  # by gene: s + s0
    errors: Floats  # classes × genes: m = √(1 / n_class − 1 / n)
    statistics: Floats  # classes × genes: d = (class mean − centre) / (m × scale)


class CentroidClassifier(GeneClassifier):
    """A fitted set of shrunken centroids, however its threshold was chosen."""

    threshold_: float
    priors_: Floats
    centre_: Floats
    scale_: Floats
    scores_: Floats

    def _shrink(self, centroids: Centroids, threshold: float) -> None:
        self.threshold_, self.centre_, self.scale_ = threshold, centroids.centre, centroids.scale
        excess = np.abs(centroids.statistics) - threshold
        shrunk = np.copysign(excess, centroids.statistics) * centroids.errors
        self.scores_ = np.where(excess > 0, shrunk, 0)
        self.support_ = np.any(self.scores_, axis=0)

    def _gene_scores(self) -> pd.DataFrame:
        return pd.DataFrame(self.scores_.T, self.genes_in_, self.classes_)

    @property
    def centroids_(self) -> Floats:
        """The shrunken centroids on the scale of the data, classes × genes."""
        check_is_fitted(self)
        return self.centre_ + self.scores_ * np.nan_to_num(self.scale_)

    def _class_scores(self, X: Expression) -> Floats:
        z = (self._used_values(X) - self.centre_[self.support_]) / self.scale_[self.support_]
        scores, present = self.scores_[:, self.support_].T, ~np.isnan(z)
        return np.where(present, z, 0) @ scores - present @ scores**2 / 2 + np.log(self.priors_)

    def predict_proba(self, X: Expression) -> Floats:
        """Each sample's probability of each class, in the order of ``classes_``."""
        return softmax(self._class_scores(X), axis=1)

    def predict_log_proba(self, X: Expression) -> Floats:
        """The logarithm of `predict_proba`, without underflow."""
        return log_softmax(self._class_scores(X), axis=1)


class ShrunkenCentroids(CentroidClassifier):
    """Nearest shrunken centroids, as in R's pamr.

    Each class's centroid is moved towards the overall one by `threshold` standard errors, and
    a gene drops out when all its classes have arrived. A gene is learned from the samples that
    have it, and a new sample is judged by the genes that it has.

    Parameters
    ----------
    threshold : float
        0 gives the plain standardised nearest centroid.
    priors : "equal", mapping or array_like of shape (n_classes,), optional
        The classes' shares among new samples; by default, those of the training samples.

    Attributes
    ----------
    genes_ : DataFrame
        The surviving genes, strongest first. A class's score is how far its shrunken centroid
        lies above the overall one, in units of ``scale_``.
    classes_, priors_ : ndarray of shape (n_classes,)
    centroids_, scores_ : ndarray of shape (n_classes, n_genes)
    centre_, scale_, support_ : ndarray of shape (n_genes,)
        Each gene's mean, its deviation within classes plus the median of those deviations, and
        whether it survives.
    genes_in_ : Index
        The names of all training genes.

    Examples
    --------
    >>> import microarray as ma
    >>> golub = ma.datasets.golub()
    >>> model = ShrunkenCentroids(threshold=2).fit(golub, "class")
    >>> model.predict(golub.X.iloc[[0, -1]]).tolist()
    ['ALL', 'AML']
    """

    def __init__(self, threshold: float = 0.0, *, priors: Priors = None) -> None:
        self.threshold = threshold
        self.priors = priors

    def fit(self, X: Expression, y: Labels) -> Self:
        """Learn from samples × genes. Samples without a label are left out."""
        if not isinstance(self.threshold, Real) or not 0 <= self.threshold < math.inf:
            raise InputError(f"threshold must be a number from 0, not {self.threshold!r}.")
        study = self._study(X, y)
        self.classes_, self.priors_ = class_array(study), class_priors(self.priors, study)
        self._shrink(fit_centroids(study), float(self.threshold))
        return self


def fit_centroids(study: Study) -> Centroids:
    """Standardise each class's mean of each gene."""
    counts, (centre,), (differences,), (deviations,) = fold_moments(
        study.matrix.values.T, study.codes, len(study.labels), np.full(len(study.codes), -1), 1
    )
    if np.isnan(deviations).all():
        raise InputError(
            "Shrunken centroids need two samples of at least one class, to learn how genes vary."
        )
    scale = offset_deviations(deviations)
    total = counts.sum(axis=0)
    counts[(counts == 0) | (counts == total)] = np.nan
    errors = np.sqrt(1 / counts - 1 / np.maximum(total, 1))
    # The kernel's order of operations, so that both agree on what passes a threshold.
    statistics = differences * (1 / scale) / errors
    statistics[np.isnan(statistics)] = 0
    return Centroids(centre, scale, errors, statistics)


def offset_deviations(deviations: Floats) -> Floats:
    """s + s0, where s0 is the median of s, or of the positive s if most genes are constant."""
    offset = _median(deviations[deviations >= 0]) or _median(deviations[deviations > 0])
    # Where nothing varies within a class, any unit serves.
    return deviations + (offset or 1.0)


def class_priors(priors: Priors, study: Study) -> Floats:
    """The `priors=` option as shares, in the order of the classes."""
    if priors is None:
        return study.sizes / len(study.codes)
    given: Any = priors
    if isinstance(priors, str) and priors == "equal":
        given = np.ones(len(study.labels))
    elif isinstance(priors, Mapping | pd.Series):
        given = [priors.get(label) for label in study.labels]
    shares = np.asarray(given)
    fits = shares.shape == (len(study.labels),) and shares.dtype.kind in "iuf"
    if not fits or not (np.isfinite(shares) & (shares > 0)).all():
        raise InputError(
            f'priors must be "equal" or a positive number for each of {listed(study.labels, 20)}, '
            f"not {priors!r}."
        )
    return shares / shares.sum()


def _median(values: Floats) -> float:
    """Several times as fast as np.median, whose two-place partition is not vectorised."""
    if values.size == 0:
        return 0.0
    middle = values.size // 2
    parted = np.partition(values, middle)
    return float(
        parted[middle] if values.size % 2 else (parted[:middle].max() + parted[middle]) / 2
    )
