"""From probes to genes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import is_anndata
from microarray.core.errors import InputError, counted, listed
from microarray.core.gene_names import one_symbol
from microarray.core.kinds import Kind, take_genes
from microarray.core.matrix import as_matrix
from microarray.core.names import as_list
from microarray.core.options import check_choice
from microarray.preprocessing.filter import gene_means
from microarray.preprocessing.step import Description, Step, stored_positions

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
    matrix = as_matrix(X)  # type: ignore[arg-type]
    return Collapse(symbols_of(X, matrix.genes, by), method).fit(matrix.values).apply(X, matrix)


@dataclass(eq=False, repr=False)
class Collapse(Step):
    """Makes genes of probes."""

    key = "collapse"
    selects = True

    symbols: Any
    method: str = "max_mean"

    def fit(self, values: Floats) -> Self:
        check_choice(self.method, "method", COLLAPSE_METHODS)
        if len(self.symbols) != values.shape[1]:
            raise InputError(
                f"There are {counted(len(self.symbols), 'gene name')} for "
                f"{counted(values.shape[1], 'probe')}."
            )
        codes, names = pd.factorize(np.array([*map(one_symbol, self.symbols)], object))
        if not len(names):
            raise InputError("No probe has a gene symbol, so there is nothing to collapse to.")
        named = np.flatnonzero(codes >= 0)
        means = np.nan_to_num(gene_means(values)[named], nan=-np.inf)
        probes = named[np.lexsort((-means, codes[named]))]
        if self.method == "max_mean":
            probes = probes[np.unique(codes[probes], return_index=True)[1]]
        self.names_: list[str] = names.tolist()
        self.probes_: Ints = probes  # those that are used, each gene's brightest first
        self.gene_of_: Ints = codes[probes]  # for each of them, a position in `names_`
        return self

    def transform(self, values: Floats) -> Floats:
        used = take_genes(values, self.probes_)
        if self.method == "max_mean":
            return used
        combined = pd.DataFrame(used.T, copy=False).groupby(self.gene_of_).agg(self.method)
        return np.array(combined, order="C").T

    def sources(self) -> Ints:
        return self.probes_[np.unique(self.gene_of_, return_index=True)[1]]

    def names(self, inputs: pd.Index) -> pd.Index:
        return pd.Index(self.names_, name="gene")

    def describe(self, values: Floats) -> Description:
        before, after = values.shape[1], len(self.names_)
        note = (
            f"{counted(before, 'probe')} became {counted(after, 'gene')}, each "
            f"{COLLAPSE_METHODS[self.method]}; probes with no symbol or several were dropped."
        )
        sizes = {"n_before": before, "n_after": after}
        return note, {"step": "collapse", "method": self.method, **sizes}

    def store(self) -> Any:
        probes, gene_of = self.probes_.tolist(), self.gene_of_.tolist()
        return {"method": self.method, "names": self.names_, "probes": probes, "gene_of": gene_of}

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        step = cls(None, check_choice(stored["method"], "method", COLLAPSE_METHODS))
        step.names_ = [str(name) for name in stored["names"]]
        step.probes_ = stored_positions(stored["probes"], n_genes)
        step.gene_of_ = stored_positions(stored["gene_of"], len(step.names_))
        n_probes, n_found = len(step.probes_), np.unique(step.gene_of_).size
        one_each = step.method != "max_mean" or n_probes == n_found
        if n_probes != len(step.gene_of_) or n_found != len(step.names_) or not one_each:
            raise ValueError("its probes do not fit its genes")
        return step


def symbols_of(X: Any, probes: pd.Index, by: Any = None) -> list[Any]:
    """Each probe's gene, from the `by` of `collapse`."""
    known = getattr(X, "var" if is_anndata(X) else "genes", None)
    columns = known.columns if isinstance(known, pd.DataFrame) else pd.Index([])
    if by is None and "symbol" not in columns:
        if (symbols := as_matrix(X).symbols) is not None:
            return as_list(symbols)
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
    return [by.get(probe) for probe in probes] if hasattr(by, "get") else as_list(by)
