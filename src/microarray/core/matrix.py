"""The one place that checks an expression matrix."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from typing_extensions import TypeAliasType

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.dataset import (
    OUTDATED,
    SAW_LABELS,
    Dataset,
    anndata_record,
    anndata_table,
    is_anndata,
    known_scale,
)
from microarray.core.errors import InputError, listed
from microarray.core.gene_names import find_genes, symbols_of
from microarray.core.scale import Scale, judge_scale
from microcore.moments import extremes


class AnnDataLike(Protocol):
    """What is used of an AnnData, so that the package need not be imported."""

    @property
    def obs(self) -> Any: ...
    def to_df(self) -> pd.DataFrame: ...


@dataclass(frozen=True, eq=False)
class Matrix:
    """Checked values. They may share memory with the caller's, so they are read-only."""

    values: Floats  # samples × genes, in either memory order; NaN where missing
    samples: pd.Index
    genes: pd.Index
    sheet: pd.DataFrame | None  # the sample sheet of a Dataset or an AnnData
    has_missing: bool
    magnitude: float  # the largest absolute value; 0 if all are missing
    named: bool  # False for a bare array, whose samples and genes are merely numbered
    gene_columns: pd.DataFrame | None  # those of a Dataset or an AnnData
    processing: str  # what a Dataset's source says of the values
    known: Scale | None  # the scale that came with the values

    @property
    def annotation(self) -> pd.DataFrame:
        """A row for each gene, with any columns that came with the values."""
        return pd.DataFrame(index=self.genes) if self.gene_columns is None else self.gene_columns

    @cached_property
    def symbols(self) -> Any:
        """The genes' symbols as an array, or None."""
        return symbols_of(self.annotation) if self.named else None

    def places_of(self, genes: list[Hashable]) -> Ints:
        """Each probe's position or, for a symbol, that of its probe with the highest mean."""
        found = find_genes(genes, self.genes, self.symbols)
        for name, places in zip(genes, found, strict=True):
            if not len(places):
                raise InputError(f"X has no gene called {name!r}, among {listed(self.genes, 3)}.")
        means = (pd.DataFrame(self.values[:, places]).mean().fillna(-np.inf) for places in found)
        return np.array([own[mean.argmax()] for own, mean in zip(found, means, strict=True)])

    @cached_property
    def scale(self) -> Scale:
        """What the values are: as they came or, if nothing has settled it, judged once."""
        return self.known if self.known and self.known.kind else self._judged(None)

    def scale_as(self, stated: str | None) -> Scale:
        """`scale`, unless the user has `stated` it."""
        return self.scale if stated is None else self._judged(stated)

    def _judged(self, stated: str | None) -> Scale:
        known = self.known or Scale(None)
        record = "" if known is OUTDATED else self.processing
        judged = judge_scale(self.values, record, self.samples, stated or known.name)
        return replace(judged, kind=known.kind) if known.kind and known.name == stated else judged

    def as_expression(self, stated: str | None = None) -> "Matrix":
        """With Ct values negated, so that a higher value is always more expression."""
        if "ct" not in (stated, self.known and self.known.name):
            return self
        plain, scale = self.take_samples(np.arange(len(self.samples))), self.scale_as(stated)
        if scale.name != "ct":
            return replace(plain, known=scale)
        return replace(plain, values=_read_only(-self.values), known=scale.in_log2())

    @cached_property
    def by_gene(self) -> Floats:
        """Genes × samples in C order, as the kernels take it."""
        return _read_only(np.ascontiguousarray(self.values.T))

    def take_samples(self, rows: Ints | Bools) -> "Matrix":
        """The matrix of some of the samples, chosen by position or by mask."""
        positions = np.arange(len(self.samples))[rows]
        values = _read_only(self.values.T.take(positions, axis=1)).T
        least, greatest, n_missing = extremes(values)
        return replace(
            self,
            values=values,
            samples=self.samples[positions],
            sheet=None if self.sheet is None else self.sheet.iloc[positions],
            has_missing=n_missing > 0,
            magnitude=max(0, -least, greatest),
        )


Expression = TypeAliasType("Expression", ArrayLike | pd.DataFrame | Dataset | AnnDataLike | Matrix)


def as_matrix(X: Expression) -> Matrix:
    """Check a samples × genes matrix. Doubles are not copied, and a `Matrix` passes through."""
    if isinstance(X, Matrix):
        return X
    table: Any = X
    sheet, gene_columns, processing = None, None, ""
    if isinstance(X, Dataset):
        table, sheet, gene_columns = X.X, X.samples, X.genes
        processing = X.processing
    elif is_anndata(X):
        table, sheet, gene_columns = anndata_table(X), table.obs, table.var
        processing = anndata_record(X)
    elif hasattr(type(X), "toarray"):
        table = table.toarray()

    cells = _cells(table)
    named = isinstance(table, pd.DataFrame)
    samples, genes = table.axes if named else map(pd.RangeIndex, cells.shape)

    def refuse(wrong: Any, problem: str) -> InputError:
        row, column = np.argwhere(wrong)[0]
        return InputError(
            f"Gene {str(genes[column])!r} in sample {str(samples[row])!r} is "
            f"{str(cells[row, column])!r}: {problem}"
        )

    if cells.dtype.kind in "OUST":
        flat = pd.Series(cells.ravel(), dtype=object)
        values = pd.to_numeric(flat, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        values = values.reshape(cells.shape)
        if (text := np.isnan(values) & flat.notna().to_numpy().reshape(cells.shape)).any():
            raise refuse(text, "X must hold numbers only, with NaN for missing values.")
    elif cells.dtype.kind in "biuf":
        values = cells.astype(np.float64, copy=False)
    else:
        raise InputError(f"X must hold real numbers, not {cells.dtype}.")

    least, greatest, n_missing = extremes(values)
    if (magnitude := max(0, -least, greatest)) == np.inf:
        raise refuse(
            np.isinf(values), "if it is the logarithm of 0, set a floor before taking logs."
        )
    return Matrix(
        _read_only(values),
        samples,
        genes,
        sheet,
        n_missing > 0,
        magnitude,
        named,
        gene_columns,
        processing,
        known_scale(X, table),
    )


def warn_if_labels_leaked(matrix: Matrix) -> None:
    """Call this before a test, a classifier or a search for classes."""
    if SAW_LABELS in matrix.processing:
        warnings.warn(
            "These values were corrected with the labels (`keep`), so their groups seem to "
            "differ even if they do not. Use the uncorrected values, and `batch=` in a model.",
            stacklevel=1,
        )


def _cells(table: Any) -> np.ndarray[Any, Any]:
    if isinstance(table, np.ma.MaskedArray):
        table = np.where(np.ma.getmaskarray(table), np.nan, table.data)
    try:
        cells = table.to_numpy() if isinstance(table, pd.DataFrame) else np.asarray(table)
    except ValueError:
        raise InputError("The rows of X differ in length.") from None
    if cells.ndim != 2 or cells.size == 0:
        raise InputError(f"X must be a matrix of samples × genes, but its shape is {cells.shape}.")
    return cells


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view
