"""Top-scoring pairs (Geman et al. 2004; Tan et al. 2005), with many pairs and weighted votes."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from microarray.classification.base import GeneClassifier
from microarray.classification.folds import checked_scheme, make_splits
from microarray.classification.pair_rule import (
    GENES_A_SIDE,
    PairRule,
    rank_differences,
    ranks_within,
)
from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.options import check_count
from microarray.core.parallel import Progress
from microarray.stats.permutations import Seed, root_seed


class TopScoringPairs(GeneClassifier):
    """Classify each sample by which of two genes is higher in it, over many pairs of genes.

    No scaling, logarithm or normalisation of a sample changes its call, and genes may be absent
    from new samples. The classes count as equally common.

    Parameters
    ----------
    k : int
        Each of the `k` genes whose rank rises most is paired with each of the `k` whose rank
        falls most. With more than two classes, or few genes, there are fewer.
    cv : int, "loo", splitter or list of (train, test)
        The folds whose held-out scores calibrate the probabilities. Nothing is tuned in them.
    random_state : int, optional
        Seeds the folds.
    n_jobs : int, optional
        Cores for the folds; by default, one.

    Attributes
    ----------
    genes_ : DataFrame
        The genes in use, with each class's mean rank (from 0 to 1) less that of all classes.
    rule_ : PairRule
        With the ``pairs``, and the cross-validated ``error`` and ``balanced_error``.

    Examples
    --------
    >>> import microarray as ma
    >>> golub = ma.datasets.golub()
    >>> TopScoringPairs().fit(golub, "class").predict(2 ** golub.X.iloc[[0, -1], ::2]).tolist()
    ['ALL', 'AML']
    """

    priors = "equal"
    _bears_absent_genes = True

    def __init__(
        self,
        k: int = GENES_A_SIDE,
        *,
        cv: Any = 10,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Expression,
        y: Labels,
        groups: Labels | None = None,
        batch: Labels | None = None,
        progress: Progress = None,
    ) -> Self:
        """Learn from samples × genes. `groups` and `batch` are as in `ShrunkenCentroidsCV`."""
        k, study = check_count(self.k, "k", most=1_000), self._training(X, y, groups, batch)
        *_, units, batches = self._seen
        ranks, codes = ranks_within(study.matrix.values), study.codes
        if np.count_nonzero(~np.isnan(ranks).all(axis=0)) < 2:
            raise InputError("Pairs need two genes, but X has only 1 feature(s) with values.")
        scheme, root = checked_scheme(self.cv, study), root_seed(self.random_state)
        splits = make_splits(scheme, codes, units, root, batches=batches)
        n_jobs = 1 if self.n_jobs is None else self.n_jobs
        self.rule_ = PairRule.learn(ranks, codes, splits, batches, k, n_jobs, progress)
        self.support_ = np.isin(np.arange(ranks.shape[1]), self.rule_.genes)
        self.scores_ = rank_differences(ranks, np.eye(len(self.classes_))[codes].T) * self.support_
        return self

    def _gene_scores(self) -> pd.DataFrame:
        return pd.DataFrame(self.scores_.T, self.genes_in_, self.classes_)

    def _class_scores(self, X: Expression) -> Floats:
        used = self._used_values(X)
        values = np.full((len(used), self.n_features_in_), np.nan)
        values[:, self.support_] = used
        return self.rule_.scores(values)

    def predict_proba(self, X: Expression) -> Floats:
        """Each sample's probability of each class, in the order of ``classes_``."""
        return softmax(self._class_scores(X), axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on two features, which make one pair
        return tags
