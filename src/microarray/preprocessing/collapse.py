"""From probes to genes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.kinds import Kind, like, take_genes
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice
from microarray.preprocessing.filter import gene_means

COLLAPSE_METHODS = {
    "max_mean": "the probe with the highest mean",
    "mean": "the mean of its probes",
    "median": "the median of its probes",
}


def collapse(X: Kind, by: Any = None, *, method: str = "max_mean") -> Kind:
    """Make one column of each gene's probes, named by its symbol.

    Probes without a symbol, or with several (joined by ``///``), are dropped.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_probes)
    by : str, mapping, Series or array_like, optional
        Each probe's gene: a column of the gene annotations, a mapping from probe names, or one
        name per probe. By default the column ``symbol`` or, without one, the repeated names.
    method : {"max_mean", "mean", "median"}, default "max_mean"
        Take the probe with the highest mean, or combine the probes in each sample.

    Returns
    -------
    The kind of thing that `X` is, with genes in the order of their first probes.

    Examples
    --------
    >>> collapse([[1, 5, 2], [3, 7, 2]], ["TP53", "TP53", "MYC"], method="mean").tolist()
    [[3.0, 2.0], [5.0, 2.0]]
    """
    values = as_matrix(X).values  # type: ignore[arg-type]
    step = Collapse.learn(values, symbols_of(X, by), method)
    return like(X, step.apply(values), step.first_probes, pd.Index(step.names, name="gene"))


@dataclass(frozen=True, eq=False)
class Collapse:
    """Which probes make each gene."""

    method: str
    names: list[str]
    probes: Ints  # positions of the probes that are used
    gene_of: Ints  # for each of them, a position in `names`; ascending

    @classmethod
    def learn(cls, values: Floats, symbols: Any, method: str) -> "Collapse":
        check_choice(method, "method", COLLAPSE_METHODS)
        if len(symbols) != values.shape[1]:
            raise InputError(
                f"There are {counted(len(symbols), 'gene name')} for "
                f"{counted(values.shape[1], 'probe')}."
            )
        codes, names = pd.factorize(pd.Series([_one_symbol(s) for s in symbols], dtype=object))
        if names.empty:
            raise InputError("No probe has a gene symbol, so there is nothing to collapse to.")
        named = np.flatnonzero(codes >= 0)
        probes = named[np.lexsort((-gene_means(values)[named], codes[named]))]
        if method == "max_mean":
            probes = probes[np.unique(codes[probes], return_index=True)[1]]
        return cls(method, names.tolist(), probes, codes[probes])

    @property
    def first_probes(self) -> Ints:
        """The probe with the highest mean of each gene, whose annotations the gene takes."""
        return self.probes[np.unique(self.gene_of, return_index=True)[1]]

    def apply(self, values: Floats) -> Floats:
        used = take_genes(values, self.probes)
        if self.method == "max_mean":
            return used
        combined = pd.DataFrame(used.T, copy=False).groupby(self.gene_of).agg(self.method)
        return np.array(combined, order="C").T


def symbols_of(X: Any, by: Any = None) -> list[Any]:
    """Each probe's gene, from the `by` of `collapse`."""
    probes = as_matrix(X).genes
    known = getattr(X, "var" if hasattr(X, "obs") else "genes", None)
    columns = known.columns if isinstance(known, pd.DataFrame) else pd.Index([])
    if by is None and "symbol" not in columns:
        if probes.has_duplicates:
            return probes.tolist()
        raise InputError(
            "Collapsing needs gene symbols, and these probes have none. Give the platform's "
            "annotation with --platform (in Python, platform= or by=)."
        )
    if by is None or isinstance(by, str):
        if known is None or (by := by or "symbol") not in columns:
            raise InputError(f"No gene column is called {by!r}: there are {listed(columns) or 0}.")
        return known[by].tolist()
    if isinstance(by, pd.Series) and (
        by.index.equals(probes) or isinstance(by.index, pd.RangeIndex)
    ):
        return by.tolist()
    return [by.get(probe) for probe in probes] if hasattr(by, "get") else list(by)


def _one_symbol(text: Any) -> str | None:
    symbols = set() if pd.isna(text) else {s.strip() for s in str(text).split("///")} - {"", "---"}
    return symbols.pop() if len(symbols) == 1 else None
