"""Hand back the kind of thing that was given."""

from typing import Any, TypeVar

import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset

Kind = TypeVar("Kind")


def like(X: Any, values: Floats, kept: Ints | None = None, names: pd.Index | None = None) -> Any:
    """`values` as what `X` is. They are of the genes at `kept`, which `names` renames."""
    columns: Any = slice(None) if kept is None else kept
    if isinstance(X, Dataset):
        table = like(X.X, values, kept, names)
        return Dataset(table, X.samples.copy(), X.genes.iloc[columns].set_axis(table.columns))
    if isinstance(X, pd.DataFrame):
        genes = X.columns[columns] if names is None else names
        return pd.DataFrame(values, index=X.index, columns=genes, copy=False)
    if hasattr(X, "obs") and hasattr(X, "to_df"):
        annotated = X[:, columns].to_memory(copy=True)
        annotated.X = values
        if names is not None:
            annotated.var_names = names
        return annotated
    return values


def take_genes(values: Floats, kept: Ints) -> Floats:
    """Some columns of samples × genes, with each gene's values side by side in memory."""
    return values.T[kept].T
