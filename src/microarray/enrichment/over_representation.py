"""Which gene sets a list of genes falls into."""

import warnings
from collections.abc import Iterable
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.dataset import Dataset, is_anndata
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import as_matrix
from microarray.core.names import as_list
from microarray.enrichment.gene_sets import (
    MAX_SIZE,
    MIN_SIZE,
    GeneSets,
    Membership,
    as_collection,
    gene_names,
    membership,
    names_in_sets,
)
from microarray.stats.multiple_testing import benjamini_hochberg


def over_representation(
    genes: Iterable[str] | pd.DataFrame,
    sets: GeneSets = "reactome",
    *,
    universe: Any,
    min_size: int = MIN_SIZE,
    max_size: int = MAX_SIZE,
    ignore_case: bool = False,
) -> pd.DataFrame:
    """Count a list's genes in each set, against a random draw from the genes that were measured.

    It describes a list that has no contrast behind it, such as a cluster. Its p-values take
    genes for independent, which those of a pathway are not: to ask which pathways differ between
    groups, use `gene_set_test`.

    Parameters
    ----------
    genes : list of str, or a table of genes such as ``result.genes()``
        Probes or symbols of the universe. Each gene counts once.
    sets : {"reactome", "wikipathways"}, path, or mapping of names to genes
        As in `gene_set_test`.
    universe : list of str, Dataset, AnnData or DataFrame of shape (n_samples, n_genes)
        The genes that could have been on the list: those measured, not the genome.
    min_size, max_size, ignore_case
        As in `gene_set_test`.

    Returns
    -------
    DataFrame
        A row for each set, the smallest p-value first: ``n_genes`` in the universe, their
        ``overlap`` with the list, the overlap ``expected``, the hypergeometric ``p_value``,
        ``q_value``, and the ``genes`` of the overlap.

    Examples
    --------
    >>> sets = {"vowels": list("aeiou"), "last": list("vwxyz")}
    >>> letters = list("abcdefghijklmnopqrstuvwxyz")
    >>> table = over_representation(list("aeiz"), sets, universe=letters, min_size=5)
    >>> table["overlap"].to_dict(), round(float(table["p_value"].iloc[0]), 4)
    ({'vowels': 3, 'last': 1}, 0.0144)
    """
    collection = as_collection(sets)
    if isinstance(universe, Dataset | pd.DataFrame) or is_anndata(universe):
        matrix = as_matrix(universe)
        probes = list(map(str, as_list(matrix.genes)))
        symbols = None if matrix.symbols is None else as_list(matrix.symbols)
    else:
        probes, symbols = _names(universe, "universe"), None
    in_sets = names_in_sets(probes, symbols, collection, ignore_case)
    measured, names = pd.Index(in_sets, dtype=object).dropna().unique(), in_sets.tolist()
    members = membership(collection, measured, min_size, max_size)

    wanted = set(_names(genes.index if isinstance(genes, pd.DataFrame) else genes, "genes"))
    chosen = {gene for gene in wanted if gene in measured}
    lacking = wanted - chosen
    for aliases in probes, [*map(str, symbols or ())]:
        if aliases != names:
            chosen.update(compress(names, map(wanted.__contains__, aliases)))
            lacking.difference_update(aliases)
    if absent := sorted(lacking):
        message = f"{counted(len(absent), 'gene')} of the list ({listed(absent, 3)})"
        if not chosen:
            raise InputError(f"The universe has none of the {message}.")
        warnings.warn(f"Left out {message}, which the universe lacks.", stacklevel=2)
    return overlaps(members, chosen)


def overlaps(members: Membership, genes: Iterable[str]) -> pd.DataFrame:
    """The table of `over_representation`, for genes that are named as `members` names them."""
    from scipy.stats import hypergeom  # which is slow to load

    places = members.genes.get_indexer(pd.Index(list(genes), dtype=object))
    places = np.unique(places[places >= 0])
    hits, names = members.matrix[:, places], members.genes[places].to_numpy()
    overlap, n_all = np.diff(hits.indptr), len(members.genes)
    p = hypergeom.sf(overlap - 1, n_all, members.sizes, len(names))
    found = names[hits.indices].tolist()
    columns = {
        "n_genes": members.sizes,
        "overlap": overlap,
        "expected": members.sizes * (len(names) / n_all),
        "p_value": p,
        "q_value": benjamini_hochberg(p),
        "genes": [", ".join(found[start:stop]) for start, stop in pairwise(hits.indptr.tolist())],
    }
    return pd.DataFrame(columns, members.sets).sort_values("p_value", kind="stable")


def _names(genes: Any, what: str) -> list[str]:
    if isinstance(genes, str) or not np.iterable(genes):
        raise InputError(f"`{what}` must be a list of gene names, not {type(genes).__name__}.")
    return gene_names(genes)
