"""An expression matrix with what is known of its samples and genes."""

from dataclasses import dataclass

import pandas as pd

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
    """

    X: pd.DataFrame
    samples: pd.DataFrame
    genes: pd.DataFrame

    def __init__(
        self,
        X: pd.DataFrame,
        samples: pd.DataFrame | None = None,
        genes: pd.DataFrame | None = None,
    ) -> None:
        object.__setattr__(self, "X", X)
        for name, table, index in ("samples", samples, X.index), ("genes", genes, X.columns):
            if table is not None and not table.index.equals(index):
                raise InputError(f"The rows of `{name}` must be the {name} of X, in X's order.")
            object.__setattr__(self, name, pd.DataFrame(index=index) if table is None else table)

    def __repr__(self) -> str:
        n_samples, n_genes = self.X.shape
        return (
            f"Dataset: {counted(n_samples, 'sample')} × {counted(n_genes, 'gene')}\n"
            f"  sample columns: {listed(self.samples.columns, 12) or 'none'}\n"
            f"  gene columns: {listed(self.genes.columns, 12) or 'none'}"
        )
