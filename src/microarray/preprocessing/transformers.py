"""The steps of preparation as scikit-learn transformers, to be learned inside each fold."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from microarray.core.arrays import Floats
from microarray.core.dataset import Dataset
from microarray.core.kinds import take_genes
from microarray.core.options import check_count
from microarray.preprocessing.collapse import Collapse
from microarray.preprocessing.filter import Filters
from microarray.preprocessing.impute import Neighbours, genes_with_gaps
from microarray.preprocessing.log import Logarithm
from microarray.preprocessing.normalize import mean_quantiles, to_quantiles


class _Step(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A step learns from values alone, and then treats each sample on its own."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the samples in `X`. `y` is ignored."""
        self._learn(self._checked(X, reset=True))
        return self

    def transform(self, X: Any) -> Floats:
        """Treat the samples in `X` as the training samples were treated."""
        check_is_fitted(self)
        return self._apply(self._checked(X, reset=False))

    def _learn(self, values: Floats) -> None:
        raise NotImplementedError

    def _apply(self, values: Floats) -> Floats:
        raise NotImplementedError

    def _checked(self, X: Any, reset: bool) -> Floats:
        table = X.X if isinstance(X, Dataset) else X.to_df() if hasattr(X, "to_df") else X
        # A wide DataFrame would be checked column by column, which is slow.
        cells = table.to_numpy() if isinstance(table, pd.DataFrame) else table
        values = check_array(cells, dtype=np.float64, ensure_all_finite="allow-nan", estimator=self)
        named = table if isinstance(table, pd.DataFrame) else values
        validate_data(self, named, reset=reset, skip_check_array=True)
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Log2(_Step):
    """`log2` as a transformer. The floor, unless given, is learned.

    Parameters
    ----------
    floor, ceiling : float, optional
    scale : {"linear", "counts", "log2", "ln", "log10"}, default "linear"

    Attributes
    ----------
    logarithm_ : Logarithm
        Its ``floor`` is the one in use.
    """

    def __init__(
        self, floor: float | None = None, ceiling: float | None = None, scale: str = "linear"
    ) -> None:
        self.floor = floor
        self.ceiling = ceiling
        self.scale = scale

    def _learn(self, values: Floats) -> None:
        self.logarithm_ = Logarithm.learn(values, self.scale, self.floor, self.ceiling)

    def _apply(self, values: Floats) -> Floats:
        return self.logarithm_.apply(values)


class QuantileNormalizer(_Step):
    """`quantile_normalize` as a transformer: new samples get the training distribution.

    Attributes
    ----------
    target_ : ndarray of shape (n_genes,)
    """

    def _learn(self, values: Floats) -> None:
        self.target_ = mean_quantiles(values, n_jobs=1)

    def _apply(self, values: Floats) -> Floats:
        return to_quantiles(values, self.target_, n_jobs=1)


class ProbeCollapser(_Step):
    """`collapse` as a transformer.

    Parameters
    ----------
    symbols : sequence of str
        One per probe.
    method : {"max_mean", "mean", "median"}, default "max_mean"
    """

    def __init__(self, symbols: Any, method: str = "max_mean") -> None:
        self.symbols = symbols
        self.method = method

    def _learn(self, values: Floats) -> None:
        self.collapse_ = Collapse.learn(values, self.symbols, self.method)

    def _apply(self, values: Floats) -> Floats:
        return self.collapse_.apply(values)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The genes' symbols."""
        check_is_fitted(self)
        return np.array(self.collapse_.names, dtype=object)


class GeneFilter(_Step):
    """`filter_genes` as a transformer.

    Parameters
    ----------
    max_missing, min_range, min_fold, min_sd, top, scale
        As for `filter_genes`.
    unlogged_range : bool, default False
        Whether `min_range` is of the unlogged values, where `X` holds logarithms.

    Attributes
    ----------
    kept_ : ndarray
        The positions of the genes that passed.
    """

    def __init__(
        self,
        *,
        max_missing: float | None = None,
        min_range: float | None = None,
        min_fold: float | None = None,
        min_sd: float | None = None,
        top: int | None = None,
        scale: str | None = None,
        unlogged_range: bool = False,
    ) -> None:
        self.max_missing = max_missing
        self.min_range = min_range
        self.min_fold = min_fold
        self.min_sd = min_sd
        self.top = top
        self.scale = scale
        self.unlogged_range = unlogged_range

    def _learn(self, values: Floats) -> None:
        self.kept_ = Filters(**self.get_params()).passing(values)

    def _apply(self, values: Floats) -> Floats:
        return take_genes(values, self.kept_)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the genes that passed."""
        return super().get_feature_names_out(input_features)[self.kept_]


class Imputer(_Step):
    """`impute` as a transformer: a gene's neighbours are found among the training samples.

    Parameters
    ----------
    k : int, default 10
    """

    def __init__(self, k: int = 10) -> None:
        self.k = k

    def _learn(self, values: Floats) -> None:
        check_count(self.k, "k")
        # Neighbours are dear, so they are sought only for genes that turn out to need them.
        self.training_ = values.copy(order="K")

    def _apply(self, values: Floats) -> Floats:
        return Neighbours.learn(self.training_, self.k, genes_with_gaps(values)).apply(values)
