"""A prognostic score from all genes: a penalised Cox model, one Newton step from no effect.

That step is a penalised regression of the log-rank scores on the genes, so its leave-one-out
error has a closed form, and one decomposition serves every penalty and every permutation.
"""

from collections.abc import Hashable
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from microarray.classification.base import GeneEstimator, checked_matrix
from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.stats.concordance import concordance
from microarray.stats.survival import as_survival, log_rank_scores

RISK_GROUPS = pd.CategoricalDtype(["low risk", "high risk"])
_PENALTIES = 2.0 ** np.arange(-3, 8)
# Beyond so many patients, the leading components keep the cost linear.
_MOST_DECOMPOSED, _COMPONENTS = 1000, 300


class RiskScore(GeneEstimator):
    """A risk score for censored survival times: the higher, the earlier the event.

    Every gene gets a small weight by ridge regression, and a gene that stands out from all the
    others gets more, as in the lava estimator (Chernozhukov et al. 2017). A missing value counts
    as the gene's mean. `evaluate` tells how well the score does on new patients.

    Parameters
    ----------
    penalty : float, optional
        The ridge penalty, as a ratio of noise to signal. By default, the one from 1/8 to 128 with
        the least leave-one-out error.

    Attributes
    ----------
    genes_ : DataFrame
        Each gene's ``weight`` in the score, per standard deviation, strongest first.
    coef_, centre_, spread_ : ndarray
        By gene: the weight per unit, and the training mean and standard deviation.
    cut_, score_spread_ : float
        The median and the standard deviation of the training patients' leave-one-out scores.
        Above the cut, the risk is high.
    penalty_ : float

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 20))
    >>> model = RiskScore().fit(X[:40], time=np.exp(-X[:40, 0]), event=[1] * 40)
    >>> model.score(X[40:], time=np.exp(-X[40:, 0]), event=[1] * 20) > 0.8
    True
    """

    def __init__(self, penalty: float | None = None) -> None:
        self.penalty = penalty

    def fit(
        self,
        X: Expression,
        y: Any = None,
        *,
        time: Labels | None = None,
        event: Labels | None = None,
        event_value: Hashable | None = None,
        subject: Labels | None = None,
    ) -> Self:
        """Learn the score. The keywords are those of `cox`.

        For scikit-learn's tools, give instead a `y` with two columns: the time and the event.
        """
        survival = as_survival(checked_matrix(X), *outcome(y, time, event), subject, event_value)
        ridge = Ridge(survival.per_subject(survival.study.matrix.values), self.penalty)
        fitted = ridge.fit(log_rank_scores(survival.time, survival.event)[:, None])
        # A saved model's rule for other platforms learns to tell these two halves apart.
        places = (ridge.genes @ fitted.weights[:, 0]).argsort().argsort()
        halves = (2 * places // len(places))[survival.subjects]
        self._note_training(replace(survival.study, codes=halves), survival.subjects)
        self.centre_, self.spread_, self.support_ = ridge.centre, ridge.spread, ridge.spread > 0
        self.coef_, self.penalty_ = fitted.weights[:, 0] / ridge.scale, fitted.penalty.item()
        self.cut_, self.score_spread_ = np.median(fitted.held_out), fitted.held_out.std()
        return self

    def predict(self, X: Expression) -> Floats:
        """Each sample's score: roughly its log hazard ratio against the mean training patient."""
        centred = self._used_values(X) - self.centre_[self.support_]
        return np.vecdot(np.nan_to_num(centred), self.coef_[self.support_])

    def risk_group(self, X: Expression) -> pd.Categorical:
        """Each sample's group, "low risk" or "high risk", by the training patients' `cut_`."""
        return risk_groups(self.predict(X) > self.cut_)

    def score(self, X: Expression, y: Any = None, **times: Any) -> float:
        """Harrell's C of the samples' scores. The outcome is given as to `fit`."""
        time, event = outcome(y, times.pop("time", None), times.pop("event", None))
        return concordance(X, self.predict(X), time=time, event=event, **times).value

    def _gene_scores(self) -> pd.DataFrame:
        return pd.DataFrame({"weight": self.coef_ * self.spread_}, self.genes_in_)


def risk_groups(is_high: Any) -> Any:
    """A Categorical, in which −1 becomes a missing value."""
    return pd.Categorical.from_codes(np.asarray(is_high, np.intp), dtype=RISK_GROUPS)


def outcome(y: Any, time: Any, event: Any) -> tuple[Any, Any]:
    """The times and the events, from the keywords or from the two columns of `y`."""
    if y is None and time is not None and event is not None:
        return time, event
    if time is None and event is None:
        if isinstance(y, tuple) and len(y) == 2:
            return y
        table = pd.DataFrame(y) if getattr(y, "ndim", 0) in (1, 2) or type(y) is list else None
        if table is not None and table.shape[1] == 2:
            # scikit-survival puts the event first, as true or false.
            columns = sorted((c for _, c in table.items()), key=lambda c: c.dtype.kind == "b")
            first, second = (c if isinstance(y, pd.DataFrame) else c.to_numpy() for c in columns)
            return first, second
    raise InputError(
        "A risk score needs time= and event=, or else a y with two columns: the time and the event."
    )


class Fits(NamedTuple):
    """A column, or an entry, for each outcome."""

    weights: Floats  # of the scaled genes
    penalty: Floats
    held_out: Floats  # the training patients' leave-one-out scores


class Ridge:
    """The training patients' genes, scaled and decomposed once for any number of outcomes."""

    def __init__(self, values: Floats, penalty: float | None) -> None:
        if penalty is not None and not (isinstance(penalty, Real) and 0 < penalty < np.inf):
            raise InputError(f"penalty must be a positive number, not {penalty!r}.")
        self.penalties = _PENALTIES if penalty is None else np.array([penalty], float)
        missing = np.isnan(values)
        counts = np.maximum(len(values) - missing.sum(axis=0), 1)
        self.centre = np.where(missing, 0, values).sum(axis=0) / counts
        self.genes = np.where(missing, 0, values - self.centre)
        spread = np.sqrt(np.vecdot(self.genes.T, self.genes.T) / np.maximum(counts - 1, 1))
        self.spread = np.where(spread > 1e-9 * np.abs(self.centre), spread, 0)
        if not (varies := self.spread > 0).any():
            raise InputError("All genes are constant in these samples, so none can predict risk.")
        # As in shrunken centroids, the median spread keeps quiet genes from counting as much.
        self.scale = np.where(varies, self.spread + np.median(self.spread[varies]), np.inf)
        self.genes /= self.scale
        self.norms = np.where(varies, np.sqrt(np.vecdot(self.genes.T, self.genes.T)), np.inf)
        if len(values) <= _MOST_DECOMPOSED:
            self.eigenvalues, self.vectors = np.linalg.eigh(self.genes @ self.genes.T)
        else:
            self.vectors, singular, _ = randomized_svd(self.genes, _COMPONENTS, random_state=0)
            self.eigenvalues = singular**2
        self.mean_eigenvalue = np.sum(self.norms[varies] ** 2) / len(values)

    def scaled(self, values: Floats) -> Floats:
        return np.nan_to_num((values - self.centre) / self.scale)

    def fit(self, residuals: Floats) -> Fits:
        """Fit each column of log-rank scores. Their variance is the information of one patient."""
        n, outcomes = len(residuals), np.arange(residuals.shape[1])
        response = residuals / np.maximum(residuals.var(axis=0), 1e-12)
        sparse = self._outstanding(response)
        rest = response - self.genes @ sparse
        rotated = self.vectors.T @ rest
        shifted = self.eigenvalues + self.mean_eigenvalue * self.penalties[:, None]
        kept = self.eigenvalues / shifted
        leverages = kept @ self.vectors.T**2 + 1 / n
        errors = (rest - self.vectors @ (kept[..., None] * rotated)) / (1 - leverages[..., None])
        best = np.square(errors).sum(axis=1).argmin(axis=0)
        dense = self.genes.T @ (self.vectors @ (rotated / shifted[best].T))
        # A score has no intercept, so the mean of the other patients is taken out again.
        held_out = response - errors[best, :, outcomes].T + rest / (n - 1)
        return Fits(sparse + dense, self.penalties[best], held_out)

    def _outstanding(self, response: Floats) -> Floats:
        """Weights from what Cox scores have beyond √(2 log genes), which noise seldom reaches."""
        slopes = self.genes.T @ response / self.norms[:, None]
        bar = np.sqrt(2 * np.log(np.count_nonzero(self.spread))) * response.std(axis=0)
        excess = slopes - np.clip(slopes, -bar, bar)
        weights = excess / self.norms[:, None]
        # Correlated genes share one effect.
        overlap = np.square(self.genes @ weights).sum(axis=0)
        return weights * np.square(excess).sum(axis=0) / np.maximum(overlap, 1e-300)
