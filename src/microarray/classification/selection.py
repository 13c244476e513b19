"""Choosing genes, as a step of a pipeline.

Each score takes samples × genes and class codes from 0, and checks nothing. Two classes give a
signed score, the second minus the first; more give a positive one. An untestable gene scores NaN.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from microarray.classification.base import GeneEstimator, checked_matrix
from microarray.classification.choices import CRITERIA
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, listed
from microarray.core.labels import Labels, Study
from microarray.core.matrix import Expression
from microarray.core.names import is_numbering
from microarray.core.options import check_choice, check_count
from microarray.differential.sam import choose_s0
from microarray.differential.tnom import best_comparison, comparisons, sorted_genes
from microarray.preprocessing.step import Step
from microarray.stats.counts import expressed
from microarray.stats.moments import effect_and_error, f_ratio, group_moments, quotient, welch_t
from microarray.stats.variance_prior import fit_prior


class SelectGenes(SelectorMixin, GeneEstimator):
    """Keep the genes that tell the classes apart best.

    Put it in a ``Pipeline``, so that cross-validation chooses anew in each fold. Genes chosen
    on all samples make even shuffled labels look predictable.

    Parameters
    ----------
    by : {"tnom", "t", "moderated_t", "sam", "f"}
        TNoM ranks by its exact p-value, and breaks ties by F. With more than two classes it
        takes each gene's best class, and the other statistics become their F forms.
    k : int
        How many genes to keep. Untestable ones are never kept, so there may be fewer.

    Attributes
    ----------
    genes_ : DataFrame
        The chosen genes, best first, with their ``score``.
    scores_ : ndarray of shape (n_genes,)
        Higher is better: −log10 p for TNoM, else the statistic's size. NaN if untestable.

    Examples
    --------
    >>> SelectGenes(k=1).fit_transform([[5, 1], [7, 2], [6, 8], [5, 9]], list("aabb")).tolist()
    [[1.0], [2.0], [8.0], [9.0]]
    """

    def __init__(self, by: str = "tnom", k: int = 50) -> None:
        self.by = by
        self.k = k

    def fit(self, X: Expression, y: Labels) -> Self:
        """Score the genes of samples × genes. Samples without a label are left out."""
        by, k = check_choice(self.by, "by", CRITERIA), check_count(self.k, "k")
        study = self._study(X, y)
        values = study.matrix.values
        scores = _tnom_scores(study) if by == "tnom" else np.abs(_SCORES[by](values, study.codes))
        ranked = np.sort(scores[~np.isnan(scores)])[::-1]
        if ranked.size == 0:
            raise InputError(
                f"No gene can be scored by {by!r}: the classes "
                f"{listed(study.labels)} have too few values (samples: {listed(study.sizes)})."
            )
        last = ranked[:k][-1]
        self.scores_, self.support_ = scores, scores > last
        tied = np.flatnonzero(scores == last)
        order = np.argsort(-f_score(values[:, tied], study.codes), kind="stable")
        self.support_[tied[order[: k - self.support_.sum()]]] = True
        self._tie_breaks = f_score(values[:, self.support_], study.codes)
        return self

    def _gene_scores(self) -> pd.DataFrame:
        return pd.DataFrame({"score": self.scores_}, self.genes_in_)

    def transform(self, X: Expression) -> Floats | pd.DataFrame:
        """The chosen genes, in training order. A table keeps its names, for later steps."""
        matrix = checked_matrix(X)
        values = self._used_values(matrix)
        if not matrix.named:
            return values
        return pd.DataFrame(values, matrix.samples, self.get_feature_names_out(), copy=False)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the chosen genes, as text."""
        kept = self.get_support()
        if input_features is None and not is_numbering(self.genes_in_):
            return self.genes_in_[kept].map(str).to_numpy(object)
        return super().get_feature_names_out(input_features)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_


class ExpressedGenes(BaseEstimator, Step):
    """Blanks the genes of log2(count + 1) with too few reads, whose values mostly show the depth.

    A gene needs its reads in the `share` of the samples that the smallest class has.
    """

    def __init__(self, share: float) -> None:
        self.share = share

    def fit(self, values: Floats, y: Any = None) -> Self:
        leverage = 1 / max(1, int(self.share * len(values)))
        self.kept_ = expressed(np.exp2(values) - 1, np.array([leverage]), np.ones(len(values)))
        return self

    def transform(self, values: Floats) -> Floats:
        return np.where(self.kept_, values, np.nan)


def _tnom_scores(study: Study) -> Floats:
    compared, genes = comparisons(study, None), sorted_genes(study.matrix)
    scans = [genes.scan(comparison.members) for comparison in compared]
    # Rounded, so that equal p-values tie whatever their last bits.
    return np.abs(best_comparison(scans)[1].log_p / np.log(10)).round(9)


def t_score(values: Floats, codes: Ints) -> Floats:
    """Welch's t, or the F for more than two classes."""
    moments = group_moments(values, codes)
    return welch_t(moments)[0] if len(moments.count) == 2 else f_ratio(moments)


def f_score(values: Floats, codes: Ints) -> Floats:
    """The F of a one-way analysis of variance."""
    return f_ratio(group_moments(values, codes))


def moderated_score(values: Floats, codes: Ints) -> Floats:
    """limma's moderated t, or its moderated F for more than two classes."""
    moments = group_moments(values, codes)
    between, within = moments.between_squares, moments.squares.sum(axis=0)
    tested = between + within > 0
    squares, df = within[tested], moments.within_df[tested]
    mean_square = between[tested] / (len(moments.count) - 1)
    f = np.full(len(tested), np.nan)
    f[tested] = fit_prior(squares, df).moderated_f(mean_square, squares, df)
    return f if len(moments.count) > 2 else np.sign(moments.mean[1] - moments.mean[0]) * np.sqrt(f)


def sam_score(values: Floats, codes: Ints) -> Floats:
    """SAM's d, with s0 chosen from these genes."""
    effect, error = effect_and_error(group_moments(values, codes))
    tested = np.abs(effect) + error > 0
    s0 = choose_s0(effect[tested], error[tested])
    return np.where(tested, quotient(effect, error + s0), np.nan)


_SCORES = {"t": t_score, "moderated_t": moderated_score, "sam": sam_score, "f": f_score}
