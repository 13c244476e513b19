"""The steps of preparation as scikit-learn transformers, to be learned inside each fold."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from microarray.core.arrays import Floats
from microarray.core.dataset import Dataset, anndata_table, is_anndata
from microarray.preprocessing.collapse import Collapse
from microarray.preprocessing.filter import Filter
from microarray.preprocessing.impute import Impute
from microarray.preprocessing.level import Level
from microarray.preprocessing.log import Logarithm
from microarray.preprocessing.normalize import Quantiles
from microarray.preprocessing.step import Step


class _Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, Step):
    """Adds scikit-learn's checks to a step. Steps go without them, as they are slow to import."""

    n_jobs = 1  # the folds run side by side

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the samples in `X`. `y` is ignored."""
        return super().fit(self._checked(X, reset=True))

    def transform(self, X: Any) -> Floats:
        """Treat the samples in `X` as the training samples were treated."""
        check_is_fitted(self)
        return super().transform(self._checked(X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the genes that come out."""
        inputs = pd.Index(super().get_feature_names_out(input_features))
        return self.names(inputs).to_numpy(object)

    def _checked(self, X: Any, reset: bool) -> Floats:
        table = X.X if isinstance(X, Dataset) else anndata_table(X) if is_anndata(X) else X
        # scikit-learn would check a wide DataFrame column by column.
        cells = table.to_numpy() if isinstance(table, pd.DataFrame) else table
        values = check_array(cells, dtype=np.float64, ensure_all_finite="allow-nan", estimator=self)
        validate_data(self, table, reset=reset, skip_check_array=True)
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Log2(_Transformer, Logarithm):
    """`log2` as a transformer. The floor and the scale, unless given, are learned.

    Parameters
    ----------
    floor, ceiling, scale
        As for `log2`.

    Attributes
    ----------
    logarithm_ : Logarithm
        Its ``floor`` and ``scale`` are the ones in use.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the samples in `X`, on the scale that it carries. `y` is ignored."""
        source = X if isinstance(X, Dataset) or is_anndata(X) else None
        return Logarithm.fit(self, self._checked(X, reset=True), source)

    @property
    def logarithm_(self) -> Logarithm:
        return Logarithm.restore(self.store(), self.n_features_in_)


class Leveller(_Transformer, Level):
    """`level` as a transformer: new samples are normalised to the training samples.

    Genes that differ between the classes of `y`, if `fit` is given any, have no say in the fit.

    Parameters
    ----------
    if_needed : bool, default False
        Leave the values alone unless the training arrays need normalising, as `prepare` does.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the samples in `X`, and from their classes `y` if given."""
        values, labels = self._checked(X, reset=True), np.asarray(y, object)
        groups = pd.factorize(labels)[0] if labels.shape == values.shape[:1] else None
        return Level.fit(self, values, groups)


class QuantileNormalizer(_Transformer, Quantiles):
    """`quantile_normalize` as a transformer: new samples get the training distribution.

    Attributes
    ----------
    target_ : ndarray of shape (n_genes,)
    """


class ProbeCollapser(_Transformer, Collapse):
    """`collapse` as a transformer.

    Parameters
    ----------
    symbols : sequence of str
        One per probe.
    method : {"max_mean", "mean", "median"}, default "max_mean"
    """


class GeneFilter(_Transformer, Filter):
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


class Imputer(_Transformer, Impute):
    """`impute` as a transformer: a gene's neighbours are found among the training samples.

    Parameters
    ----------
    k : int, default 10
    """


def as_transformer(step: Step) -> Any:
    """An unfitted transformer with the options of `step`."""
    kind = next(kind for kind in _Transformer.__subclasses__() if issubclass(kind, type(step)))
    return kind(**{field.name: getattr(step, field.name) for field in fields(step) if field.init})
