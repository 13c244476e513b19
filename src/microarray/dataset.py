"""An expression matrix with what is known of its samples and genes."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from microarray.errors import InputError, counted, listed


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Dataset:
    """Expression values with a sample sheet and gene annotations.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_genes)
    samples : DataFrame, optional
        One row per sample, indexed like the rows of ``X``.
    genes : DataFrame, optional
        One row per gene, indexed like the columns of ``X``.
    processing : str, optional
        What the source says of the values, such as a GEO record's "log10 ratios". It is evidence
        of their scale.
    """

    X: pd.DataFrame
    samples: pd.DataFrame
    genes: pd.DataFrame
    processing: str

    def __init__(
        self,
        X: pd.DataFrame,
        samples: pd.DataFrame | None = None,
        genes: pd.DataFrame | None = None,
        processing: str = "",
    ) -> None:
        if not isinstance(X, pd.DataFrame):
            raise InputError(f"X must be a DataFrame of samples × genes, not {type(X).__name__}.")
        object.__setattr__(self, "X", X)
        object.__setattr__(self, "processing", processing)
        for name, table, index in ("samples", samples, X.index), ("genes", genes, X.columns):
            if table is not None and not table.index.equals(index):
                raise InputError(f"The rows of `{name}` must be the {name} of X, in X's order.")
            object.__setattr__(self, name, pd.DataFrame(index=index) if table is None else table)

    def take_samples(self, rows: ArrayLike) -> "Dataset":
        """Some of the samples, chosen by a mask or by position."""
        positions = np.arange(len(self.X))[np.asarray(rows)]
        values = self.X.to_numpy().T.take(positions, axis=1).T
        X = pd.DataFrame(values, self.X.index[positions], self.X.columns, copy=False)
        return replace(self, X=X, samples=self.samples.iloc[positions])

    def take_genes(self, columns: ArrayLike) -> "Dataset":
        """Some of the genes, chosen by a mask or by position."""
        positions = np.arange(len(self.genes))[np.asarray(columns)]
        return replace(self, X=self.X.iloc[:, positions], genes=self.genes.iloc[positions])

    def to_anndata(self) -> Any:
        """A copy as an AnnData, with `samples` as its ``obs`` and `genes` as its ``var``."""
        obs, var = (t.set_axis(t.index.astype(str)).copy() for t in (self.samples, self.genes))
        return import_anndata().AnnData(self.X.to_numpy(np.float64, copy=True), obs=obs, var=var)

    @classmethod
    def from_anndata(cls, annotated: Any, layer: str | None = None) -> "Dataset":
        """A copy of an AnnData's ``X``, or of one of its layers, with its ``obs`` and ``var``."""
        layers = [name for name in annotated.layers if name is not None]
        if (annotated.X is None) if layer is None else (layer not in layers):
            raise InputError(f"The AnnData has no {layer or 'X'!r}. Its layers: {listed(layers)}.")
        table = annotated.to_df(layer)
        values = np.array(table, dtype=np.float64, order="F")
        X = pd.DataFrame(values, table.index, table.columns, copy=False)
        return cls(X, annotated.obs.copy(), annotated.var.copy())

    def __repr__(self) -> str:
        n_samples, n_genes = self.X.shape
        return (
            f"Dataset: {counted(n_samples, 'sample')} × {counted(n_genes, 'gene')}\n"
            f"  sample columns: {listed(self.samples.columns, 12) or 'none'}\n"
            f"  gene columns: {listed(self.genes.columns, 12) or 'none'}"
        )


def import_anndata() -> Any:
    """The optional package, or an error that says how to get it."""
    if find_spec("anndata") is None:
        raise InputError("h5ad files and AnnData need another package: pip install anndata")
    import anndata

    return anndata
