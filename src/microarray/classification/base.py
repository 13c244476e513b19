"""What the estimators share: scikit-learn's conventions, with genes and labels matched by name."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from microarray.classification.profile import MOST_GENES, Profile
from microarray.classification.transfer import Seen, Transfer
from microarray.core.arrays import ArrayLike, Bools, Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, as_study, per_sample
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.names import as_text, is_numbering

Classes = np.ndarray[Any, Any]
Priors = ArrayLike | Mapping[Any, float] | str | None


class GeneEstimator(BaseEstimator):
    """Learns from labelled samples, and finds its genes in new ones by name."""

    genes_in_: pd.Index
    support_: Bools
    _bears_absent_genes = False

    def _study(
        self,
        X: Expression,
        y: Labels | None,
        groups: Labels | None = None,
        batch: Labels | None = None,
    ) -> Study:
        """Check the training data, and note its genes."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        matrix = checked_matrix(X)
        if len(matrix.samples) == 1:
            raise InputError("X has only 1 sample, and at least two classes are needed.")
        study = as_study(matrix, _checked_labels(y), least_size=1)
        with _as_input_error():
            if np.asarray(study.labels).dtype.kind == "f":
                check_classification_targets(np.asarray(study.labels))
        _check_variation(study.matrix.values)
        study = _in_sorted_order(study)
        units, batches = study.block_codes(groups, "groups"), study.block_codes(batch, "batch")
        # A Matrix is the package's own, but callers may change their values before saving.
        self._note_training(study, units, batches, copy=not isinstance(X, Matrix))
        return study

    def _note_training(
        self,
        study: Study,
        units: Ints | None = None,
        batches: Ints | None = None,
        copy: bool = True,
    ) -> None:
        self._set_genes(study.matrix.genes)
        genes = np.arange(0, self.n_features_in_, math.ceil(self.n_features_in_ / MOST_GENES))
        self._training_part = genes, study.matrix.values[:, genes], study.codes
        matrix = (
            replace(study.matrix, values=study.matrix.values.copy("K")) if copy else study.matrix
        )
        batches = np.zeros_like(study.codes) if batches is None else batches
        self._seen = Seen(matrix, study.codes, units, batches)
        for learned in "_profile", "_transfer":
            self.__dict__.pop(learned, None)

    @cached_property
    def _profile(self) -> Profile | None:
        """Learned on demand: it takes longer than a fit, and a fold's model never needs it."""
        part = self.__dict__.pop("_training_part", None)
        return part and Profile.learn(*part)

    @cached_property
    def _transfer(self) -> Transfer | None:
        """Learned on demand too."""
        seen = self.__dict__.pop("_seen", None)
        return seen and Transfer.learn(seen)

    def __getstate__(self) -> Any:
        if vars(self).keys() & {"_training_part", "_seen"}:
            _ = self._profile, self._transfer  # A pickle gets these, not the samples' values.
        return super().__getstate__()

    @property
    def genes_(self) -> pd.DataFrame:
        """The genes in use, strongest first, with their scores or weights."""
        order = self.gene_order_
        return self._gene_scores()[self.support_].iloc[order]

    @property
    def gene_order_(self) -> Ints:
        """The place of each row of `genes_` among the genes in ``support_``."""
        check_is_fitted(self)
        strengths = np.abs(self._gene_scores().to_numpy()[self.support_]).max(axis=1, initial=0)
        return np.lexsort((-getattr(self, "_tie_breaks", strengths), -strengths.round(9)))

    def _gene_scores(self) -> pd.DataFrame:
        raise NotImplementedError

    def _set_genes(self, genes: pd.Index) -> None:
        self.genes_in_, self.n_features_in_ = genes, len(genes)
        if genes.inferred_type == "string":
            self.feature_names_in_ = genes.to_numpy(object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _used_values(self, X: Expression) -> Floats:
        """New samples' values of the genes in `support_`. Other genes need not be there."""
        check_is_fitted(self)
        matrix = checked_matrix(X)
        positions = self._positions(matrix.genes)[self.support_]
        if (absent := positions < 0).any() and (absent.all() or not self._bears_absent_genes):
            needed = self.genes_in_[self.support_]
            raise InputError(
                f"The new samples lack {absent.sum():,} of the model's "
                f"{counted(len(needed), 'gene')}: {listed(needed[absent])}. They have "
                f"{listed(matrix.genes, 3)}. To predict without those genes, add them as missing "
                "values: X.reindex(columns=model.genes_in_)."
            )
        # One memory order, so that the last bits of a product do not depend on the caller's.
        values = np.ascontiguousarray(matrix.values[:, positions])
        values[:, absent] = np.nan
        return values

    def _positions(self, given: pd.Index) -> Ints:
        """Where each training gene is among those `given`; −1 if it is not."""
        known = self.genes_in_
        if given.equals(known):
            return np.arange(len(known))
        if not is_numbering(given) and (not is_numbering(known) or given.dtype.kind in "iu"):
            return _by_name(as_text(known), self.support_, as_text(given))
        if len(given) != len(known):
            raise InputError(
                f"X has {len(given)} features, but {type(self).__name__} is expecting "
                f"{len(known)} features as input. Without names on both sides, genes are "
                "matched by position."
            )
        warnings.warn(
            f"{'The model' if is_numbering(known) else 'X'} has no gene names, so genes are "
            "matched by position.",
            stacklevel=4,
        )
        return np.arange(len(known))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags


class GeneClassifier(ClassifierMixin, GeneEstimator):
    """A classifier that gives each class a score, and predicts the highest."""

    priors: Priors

    def _training(self, X: Expression, y: Labels, *related: Labels | None) -> Study:
        study = self._study(X, y, *related)
        self.classes_, self.priors_ = class_array(study), _priors(self.priors, study)
        return study

    def _class_scores(self, X: Expression) -> Floats:
        raise NotImplementedError

    def predict(self, X: Expression) -> Classes:
        """Each sample's class."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: Expression) -> Floats:
        """Scores by sample and class; with two classes, the second's lead over the first."""
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Expression, y: Labels, sample_weight: Any = None) -> float:
        """The share of the labelled samples that are predicted rightly."""
        matrix = checked_matrix(X)
        truth = per_sample(_checked_labels(y), matrix)
        labelled = truth.notna().to_numpy()
        if not labelled.any():
            raise InputError("y has no labels.")
        right = self.predict(matrix)[labelled] == truth.to_numpy(object)[labelled]
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(right, weights=weights))


def class_array(study: Study) -> Classes:
    """The labels as scikit-learn holds them."""
    return pd.Series(study.labels).to_numpy()


def _priors(priors: Priors, study: Study) -> Floats:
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


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


def checked_matrix(X: Expression) -> Matrix:
    """`as_matrix`, with the errors that scikit-learn expects. A Series is one sample."""
    if isinstance(X, pd.Series):
        return as_matrix(X.to_frame().T)
    if isinstance(X, pd.DataFrame | Dataset | Matrix | np.ma.MaskedArray) or hasattr(X, "obs"):
        return as_matrix(X)
    with _as_input_error():
        matrix = as_matrix(check_array(X, accept_sparse=True, ensure_all_finite=False))
    # A polars frame names its genes, but not its samples.
    return replace(matrix, genes=pd.Index(X.columns)) if hasattr(X, "columns") else matrix


def _check_variation(values: Floats) -> None:
    if (np.abs(values[0, :100] - values[-1, :100]) > 0).any():
        return  # spares each of a permutation test's fits a pass over the matrix
    if not (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
        raise InputError(
            f"All {values.shape[1]:,} genes are constant, or without values, in these samples, "
            "so nothing separates the classes."
        )


def _checked_labels(y: Labels) -> Labels:
    is_pandas = isinstance(y, pd.Series | pd.DataFrame | pd.api.extensions.ExtensionArray)
    if is_pandas or not hasattr(y, "__array__") or (type(y) is np.ndarray and y.ndim == 1):
        return y
    with _as_input_error():
        return column_or_1d(np.asarray(y), warn=True)


def _in_sorted_order(study: Study) -> Study:
    """scikit-learn's scorers take classes to be sorted, whatever a categorical's order."""
    try:
        order = np.argsort(class_array(study))
    except TypeError:
        raise InputError(f"The labels mix text and numbers: {listed(study.labels)}.") from None
    labels = tuple(study.labels[code] for code in order)
    return replace(study, codes=np.argsort(order)[study.codes], labels=labels)


def _by_name(known: pd.Index, used: Bools, given: pd.Index) -> Ints:
    if given.equals(known):
        return np.arange(len(known))
    for names, side in (known, "the training data"), (given, "the new samples"):
        if len(repeated := known[used].intersection(names[names.duplicated()])):
            raise InputError(
                f"Genes can't be matched by name, since {side} repeat {listed(repeated)}. Make "
                "the names unique."
            )
    single = np.flatnonzero(~given.duplicated(keep=False))
    return np.append(single, -1)[given[single].get_indexer(known)]
