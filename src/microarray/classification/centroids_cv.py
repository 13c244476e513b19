"""Shrunken centroids whose threshold is chosen by cross-validation."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from microarray.classification.base import class_array
from microarray.classification.centroids import (
    CentroidClassifier,
    Centroids,
    Priors,
    class_priors,
    fit_centroids,
    offset_deviations,
)
from microarray.classification.folds import Split, checked_scheme, make_splits
from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError
from microarray.core.labels import Labels, Study
from microarray.core.matrix import Expression
from microarray.core.options import check_count
from microarray.stats.permutations import Seed, root_seed
from microcore.centroids import fold_moments, path_scores

MOST_THRESHOLDS = 1_000
# Folds × classes in one pass over the matrix; each takes a value per gene.
_CENTROIDS_PER_PASS = 64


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

    def fit(self, X: Expression, y: Labels, groups: Labels | None = None) -> Self:
        """Learn from samples × genes. Samples of one of the `groups` stay in one fold."""
        study = self._study(X, y)
        self.classes_, self.priors_ = class_array(study), class_priors(self.priors, study)
        scheme, root = checked_scheme(self.cv, study), root_seed(self.random_state)
        centroids = fit_centroids(study)
        splits = make_splits(scheme, study.codes, study.block_codes(groups, "groups"), root)
        strengths = np.sort(np.abs(centroids.statistics).max(axis=0))
        thresholds = _thresholds(self.thresholds, strengths[-1])
        n_genes = len(strengths) - np.searchsorted(strengths, thresholds, side="right")
        wrong, tested = _held_out_errors(study, splits, centroids, self.priors_, thresholds)
        # A model without genes calls the likeliest class, even if a fold's still has some.
        wrong[n_genes == 0] = tested * (np.arange(len(tested)) != self.priors_.argmax())
        rates = wrong / np.maximum(tested, 1)
        self.path_ = pd.DataFrame(
            {
                "n_genes": n_genes,
                "error": wrong.sum(axis=1) / tested.sum(),
                "balanced_error": rates[:, tested > 0].mean(axis=1),
            },
            index=pd.Index(thresholds, name="threshold"),
        )
        risk = self.path_["error"].to_numpy() if self.priors is None else rates @ self.priors_
        self._shrink(centroids, float(thresholds[risk <= risk.min() + 1e-12][-1]))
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


def _held_out_errors(
    study: Study, splits: list[Split], whole: Centroids, priors: Floats, thresholds: Floats
) -> tuple[Ints, Ints]:
    """The errors by threshold and class, and the predictions made for each class.

    As in pamr, the folds take the whole study's standard errors and priors. A threshold then
    shrinks as far in a fold as in the final model, and holding a sample out does not tilt the
    priors against it.
    """
    values, n_classes = study.matrix.values.T, len(study.labels)
    members = np.eye(n_classes, dtype=np.intp)[study.codes]
    wrong = np.zeros((len(thresholds), n_classes), dtype=np.intp)
    tested = np.zeros(n_classes, dtype=np.intp)
    for batch in _batches(splits, max(1, _CENTROIDS_PER_PASS // n_classes)):
        classes, folds = np.full((2, len(study.codes)), -1)
        log_priors = np.zeros((n_classes, len(study.codes)))
        for fold, (train, test) in enumerate(batch):
            classes[train], folds[test] = study.codes[train], fold
            learned = members[train].any(axis=0)
            log_priors[:, test] = np.where(learned, np.log(priors), -np.inf)[:, None]
        _, centres, differences, scales = fold_moments(
            values, classes, n_classes, folds, len(batch)
        )
        for row in scales:
            # One sample of each class says nothing of how genes vary.
            row[:] = whole.scale if np.isnan(row).all() else offset_deviations(row)
        scores = path_scores(values, folds, centres, differences, scales, whole.errors, thresholds)
        held_out = members * (folds >= 0)[:, None]
        wrong += ((scores + log_priors).argmax(axis=1) != study.codes) @ held_out
        tested += held_out.sum(axis=0)
    return wrong, tested


def _batches(splits: list[Split], most: int) -> Iterator[list[Split]]:
    """Runs of splits that hold out different samples of one set, and so can share a pass."""
    batch: list[Split] = []
    pool: set[int] = set()
    held_out: set[int] = set()
    for split in splits:
        test = set(split.test.tolist())
        samples = test.union(split.train.tolist())
        if batch and (len(batch) == most or samples != pool or test & held_out):
            yield batch
            batch, held_out = [], set()
        batch.append(split)
        pool, held_out = samples, held_out | test
    yield batch
