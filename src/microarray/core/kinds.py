"""Hand back the kind of thing that was given."""

from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset, is_anndata
from microarray.core.matrix import SAW_LABELS, Expression, as_matrix
from microarray.core.scale import PREPARED

Kind = TypeVar("Kind")


def like(X: Any, values: Floats, kept: Ints | None = None, names: pd.Index | None = None) -> Any:
    """`values` as what `X` is. They are of the genes at `kept`, which `names` renames."""
    columns: Any = slice(None) if kept is None else kept
    if isinstance(X, Dataset):
        table = like(X.X, values, kept, names)
        return replace(
            X,
            X=table,
            samples=X.samples.copy(),
            genes=X.genes.iloc[columns].set_axis(table.columns),
        )
    if isinstance(X, pd.DataFrame):
        genes = X.columns[columns] if names is None else names
        return pd.DataFrame(values, index=X.index, columns=genes, copy=False)
    if is_anndata(X):
        annotated = X[:, columns].to_memory(copy=True)
        annotated.X = values
        if names is not None:
            annotated.var_names = names
        return annotated
    return values


def as_dataset(X: Expression) -> Dataset:
    """`X` with whatever names and annotations it has."""
    if isinstance(X, Dataset):
        return X
    if is_anndata(X):
        return Dataset.from_anndata(X)
    matrix = as_matrix(X)
    return Dataset(pd.DataFrame(matrix.values, matrix.samples, matrix.genes), matrix.sheet)


def in_log2(X: Any) -> Any:
    """`X`, which if it is a Dataset now says that it is in log2, whatever its record said."""
    if not isinstance(X, Dataset):
        return X
    return replace(
        X, processing=f"{PREPARED} {SAW_LABELS}" if SAW_LABELS in X.processing else PREPARED
    )


def take_genes(values: Floats, kept: Ints) -> Floats:
    """Some columns of samples × genes, with each gene's values side by side in memory."""
    return values.T[kept].T
