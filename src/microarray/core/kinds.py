"""Hand back the kind of thing that was given."""

from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset, Stamp, is_anndata, known_scale
from microarray.core.errors import InputError
from microarray.core.gene_names import symbols_of
from microarray.core.matrix import Expression, as_matrix
from microarray.core.scale import Scale

Kind = TypeVar("Kind")


def like(
    X: Any,
    values: Floats,
    kept: Ints | None = None,
    names: pd.Index | None = None,
    scale: Scale | None = None,
) -> Any:
    """`values` as what `X` is, on its scale or on `scale`.

    They are of the genes at `kept`, which `names` renames.
    """
    columns: Any = slice(None) if kept is None else kept
    if isinstance(X, pd.DataFrame):
        genes = X.columns[columns] if names is None else names
        return pd.DataFrame(values, index=X.index, columns=genes, copy=False)
    scale = scale or known_scale(X)
    if isinstance(X, Dataset):
        table = like(X.X, values, kept, names)
        genes = X.genes.iloc[columns].set_axis(table.columns)
        return X.with_values(table, samples=X.samples.copy(), genes=genes, scale=scale)
    if is_anndata(X):
        annotated = X[:, columns].to_memory(copy=True)
        annotated.X = values
        if names is not None:
            annotated.var_names = names
        if scale and scale.name:
            annotated.uns.update(Stamp.of(annotated.to_df(), scale).to_uns())
        return annotated
    return values


def as_dataset(X: Expression) -> Dataset:
    """`X` with whatever names and annotations it has, and the symbols that its ids mean."""
    if is_anndata(X):
        X = Dataset.from_anndata(X)
    elif not isinstance(X, Dataset):
        matrix = as_matrix(X)
        table = pd.DataFrame(matrix.values, matrix.samples, matrix.genes)
        X = Dataset(table, matrix.sheet, matrix.gene_columns)
    symbols = None if "symbol" in X.genes else symbols_of(X.genes)
    return X if symbols is None else replace(X, genes=X.genes.assign(symbol=symbols))


def with_scale(dataset: Dataset) -> Dataset:
    """Where data enter: `dataset` with its scale, if its values and their record settle it."""
    try:
        return dataset.with_values(dataset.X, scale=as_matrix(dataset).scale)
    except InputError:  # an infinite value is an error only for what analyses it
        return dataset


def take_genes(values: Floats, kept: Ints) -> Floats:
    """Some columns of samples × genes, with each gene's values side by side in memory."""
    return values.T[kept].T
