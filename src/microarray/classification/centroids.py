"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu 2002)."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.utils.validation import check_is_fitted

from microarray.classification.base import GeneClassifier, Priors
from microarray.classification.batch_effects import Cells
from microarray.classification.calibration import calibration_factor
from microarray.classification.folds import Split, checked_scheme, make_splits, sample_weights
from microarray.core.arrays import ArrayLike, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.labels import Labels, Study
from microarray.core.matrix import Expression
from microarray.core.options import check_count
from microarray.stats.moments import medians
from microarray.stats.permutations import Seed, root_seed
from microcore.centroids import fold_moments, path_scores
from microcore.moments import split_missing

MOST_THRESHOLDS = 1_000
# Folds × classes in one pass over the matrix; each takes a value per gene.
_CENTROIDS_PER_PASS = 64


class Centroids(NamedTuple):
    """The class centroids before shrinking. Genes that can't be used have NaN as their scale."""

    centre: Floats  # by gene
    scale: Floats  # by gene: s + s0
    errors: Floats  # classes × genes: m = √(1 / n_class − 1 / n)
    statistics: Floats  # classes × genes: d = (class mean − centre) / (m × scale)


class CentroidClassifier(GeneClassifier):
    """A fitted set of shrunken centroids, however its threshold was chosen."""

    threshold_: float
    centre_: Floats
    scale_: Floats
    scores_: Floats
    calibration_: float

    def _shrink(self, centroids: Centroids, threshold: float) -> None:
        self.threshold_, self.centre_, self.scale_ = threshold, centroids.centre, centroids.scale
        statistics, errors = centroids.statistics, np.nan_to_num(centroids.errors)
        self.scores_ = (statistics - statistics.clip(-threshold, threshold)) * errors
        self.support_, self.calibration_ = np.any(self.scores_, axis=0), 1.0

    def _gene_scores(self) -> pd.DataFrame:
        return pd.DataFrame(self.scores_.T, self.genes_in_, self.classes_)

    @property
    def centroids_(self) -> Floats:
        """The shrunken centroids on the scale of the data, classes × genes."""
        check_is_fitted(self)
        return self.centre_ + self.scores_ * np.nan_to_num(self.scale_)

    def _class_scores(self, X: Expression) -> Floats:
        values, used = self._used_values(X), np.flatnonzero(self.support_)
        z = (values - self.centre_[used]) / self.scale_[used]
        scores, (present, z) = self.scores_.take(used, axis=1).T, split_missing(z)
        return z @ scores - present @ scores**2 / 2 + np.log(self.priors_)

    def predict_proba(self, X: Expression) -> Floats:
        """Each sample's probability of each class, in the order of ``classes_``."""
        return softmax(self._class_scores(X) * self.calibration_, axis=1)

    def predict_log_proba(self, X: Expression) -> Floats:
        """The logarithm of `predict_proba`, without underflow."""
        return log_softmax(self._class_scores(X) * self.calibration_, axis=1)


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
        study = self._training(X, y)
        self._shrink(fit_centroids(study), float(self.threshold))
        return self


def fit_centroids(study: Study, batches: Ints | None = None) -> Centroids:
    """Standardise each class's mean of each gene, without the effects of any `batches`."""
    values, codes = study.matrix.values, study.codes
    if batches is not None and batches.any():
        cells = Cells.of(values, codes, batches)
        moments = cells.moments_without(cells.effects())
    else:
        moments = fold_moments(values.T, codes, len(study.labels), np.full(len(codes), -1), 1)
    counts, (centre,), (differences,), deviations = moments
    if np.isnan(deviations).all():
        raise InputError(
            "Shrunken centroids need two samples of at least one class, to learn how genes vary."
        )
    (scale,) = _offset(deviations)
    total = counts.sum(axis=0)
    counts[(counts == 0) | (counts == total)] = np.nan
    errors = np.sqrt(1 / counts - 1 / np.maximum(total, 1))
    # The kernel's order of operations, so that both agree on what passes a threshold.
    statistics = differences * (1 / scale) / errors
    statistics[np.isnan(statistics)] = 0
    return Centroids(centre, scale, errors, statistics)


def _offset(deviations: Floats) -> Floats:
    """s + s0 by row. s0 is the median of s, or of the positive s if most genes are constant."""
    offsets = medians(deviations, axis=1)
    if not offsets.all():
        positive = medians(np.where(deviations > 0, deviations, np.nan), axis=1)
        # Where nothing varies within a class, any unit serves.
        offsets = np.where(offsets > 0, offsets, np.nan_to_num(positive, nan=1))
    return deviations + offsets[:, None]


class ShrunkenCentroidsCV(CentroidClassifier):
    """Nearest shrunken centroids with the fewest genes among the best cross-validated errors.

    The least error of ``path_`` was picked for being least, so it flatters the model. For the
    error to expect on new samples, pass the estimator to `evaluate`.

    Parameters
    ----------
    thresholds : int or array_like
        The thresholds to try, or how many, evenly from 0 to where the last gene drops out.
    cv : int, "loo", splitter or list of (train, test)
        The folds. A number gives stratified ones, and at most one a sample.
    priors : "equal", mapping or array_like of shape (n_classes,), optional
        As in `ShrunkenCentroids`. They also weigh the classes' errors in the choice.
    random_state : int, optional
        Seeds the folds.

    Attributes
    ----------
    threshold_ : float
    calibration_ : float
        The factor of the scores in `predict_proba`, learned from the folds' held-out scores.
    path_ : DataFrame
        By threshold: ``n_genes``, and the cross-validated ``error`` and ``balanced_error``.
    genes_ : DataFrame
        This and the other attributes are those of `ShrunkenCentroids` at ``threshold_``.

    Examples
    --------
    >>> import microarray as ma
    >>> model = ShrunkenCentroidsCV().fit(ma.datasets.golub(), "class")
    >>> model.path_["n_genes"].iloc[[0, -1]].tolist()
    [3051, 0]
    """

    def __init__(
        self,
        thresholds: int | ArrayLike = 30,
        *,
        cv: Any = 10,
        priors: Priors = None,
        random_state: Seed = 0,
    ) -> None:
        self.thresholds = thresholds
        self.cv = cv
        self.priors = priors
        self.random_state = random_state

    def fit(
        self, X: Expression, y: Labels, groups: Labels | None = None, batch: Labels | None = None
    ) -> Self:
        """Learn from samples × genes. Samples of one of the `groups` stay in one fold.

        The effects of `batch` are removed, and learned anew in each fold.
        """
        study = self._training(X, y, groups, batch)
        *_, units, batches = self._seen
        scheme, root = checked_scheme(self.cv, study), root_seed(self.random_state)
        centroids = fit_centroids(study, batches)
        splits = make_splits(scheme, study.codes, units, root, batches=batches)
        strengths = np.sort(np.abs(centroids.statistics).max(axis=0))
        thresholds = _thresholds(self.thresholds, strengths[-1])
        n_genes = len(strengths) - np.searchsorted(strengths, thresholds, side="right")
        scores, rows = _held_out_scores(study, batches, splits, centroids, self.priors_, thresholds)
        truth, weights = study.codes[rows], sample_weights(study.codes, batches)[rows]
        members = np.eye(len(study.labels))[truth] * weights[:, None]
        wrong, tested = (scores.argmax(axis=1) != truth) @ members, members.sum(axis=0)
        # A model without genes calls the likeliest class, even if a fold's still has some.
        wrong[n_genes == 0] = tested * (np.arange(len(tested)) != self.priors_.argmax())
        rates = wrong / np.where(tested > 0, tested, 1)
        self.path_ = pd.DataFrame(
            {
                "n_genes": n_genes,
                "error": wrong.sum(axis=1) / tested.sum(),
                "balanced_error": rates[:, tested > 0].mean(axis=1),
            },
            index=pd.Index(thresholds, name="threshold"),
        )
        risk = self.path_["error"].to_numpy() if self.priors is None else rates @ self.priors_
        best = np.flatnonzero(risk <= risk.min() + 1e-12)[-1]
        self._shrink(centroids, float(thresholds[best]))
        # A fold that lacks a class says nothing of that class's probability.
        usable = np.isfinite(scores[best]).all(axis=0)
        if n_genes[best] and usable.any():
            weights = (self.priors_ / study.sizes)[truth[usable]]
            self.calibration_ = calibration_factor(scores[best].T[usable], truth[usable], weights)
        return self


def _thresholds(option: Any, highest: float) -> Floats:
    if np.ndim(option) == 0:
        count = check_count(option, "thresholds", least=2, most=MOST_THRESHOLDS)
        return np.unique(np.linspace(0, highest, count))
    given = np.asarray(option)
    fits = given.ndim == 1 and 1 <= given.size <= MOST_THRESHOLDS and given.dtype.kind in "iuf"
    if not fits or not (np.isfinite(given) & (given >= 0)).all():
        raise InputError(f"thresholds must be 1 to {MOST_THRESHOLDS:,} numbers, none under 0.")
    return np.unique(given.astype(float))


def _held_out_scores(
    study: Study,
    batches: Ints,
    splits: list[Split],
    whole: Centroids,
    priors: Floats,
    thresholds: Floats,
) -> tuple[Floats, Ints]:
    """Thresholds × classes × predictions, and each prediction's sample.

    As in pamr, the folds take the whole study's standard errors and priors. A threshold then
    shrinks as far in a fold as in the final model, and holding a sample out does not tilt the
    priors against it.
    """
    all_scores, all_rows = [], []
    for run, rows, values, folds, moments in _passes(study, batches, splits):
        _, centres, differences, deviations = moments
        scales = _offset(deviations)
        # One sample of each class says nothing of how genes vary.
        scales[np.isnan(scales).all(axis=1)] = whole.scale
        scores = path_scores(values, folds, centres, differences, scales, whole.errors, thresholds)
        learned = [np.bincount(study.codes[train], minlength=len(priors)) for train, _ in run]
        log_priors = np.where(learned, np.log(priors), -np.inf)
        all_scores.append((scores + log_priors[folds].T)[:, :, folds >= 0])
        all_rows.append(rows[folds >= 0])
    return np.concatenate(all_scores, axis=2), np.concatenate(all_rows)


def _passes(
    study: Study, batches: Ints, splits: list[Split]
) -> Iterator[tuple[list[Split], Ints, Floats, Ints, Any]]:
    """Some folds; samples, with their values and the fold that holds each out; and the moments."""
    values, codes, n_classes = study.matrix.values, study.codes, len(study.labels)
    if batches.any():
        for split in splits:
            cells, test = Cells.of(values, codes, batches, split.train), np.unique(split.test)
            corrected = values[test] - (effects := cells.effects())[batches[test]]
            yield [split], test, corrected.T, np.zeros_like(test), cells.moments_without(effects)
        return
    # Folds share a pass over the matrix if they deal out one set of values.
    is_dealt = np.bincount(np.concatenate([test for _, test in splits])).max() == 1
    is_dealt &= all(len(train) + len(test) == len(codes) for train, test in splits)
    step = max(1, _CENTROIDS_PER_PASS // n_classes) if is_dealt else 1
    for run in (splits[start : start + step] for start in range(0, len(splits), step)):
        classes, folds = np.full((2, len(codes)), -1)
        for fold, (train, test) in enumerate(run):
            classes[train], folds[test] = codes[train], fold
        moments = fold_moments(values.T, classes, n_classes, folds, len(run))
        yield run, np.arange(len(codes)), values.T, folds, moments
