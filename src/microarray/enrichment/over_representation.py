"""Which gene sets a list of genes falls into."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.dataset import Dataset, is_anndata
from microarray.core.errors import InputError, counted, listed, note
from microarray.core.gene_names import find_genes, symbols_of
from microarray.core.matrix import as_matrix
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
    sets: GeneSets = "go",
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
    sets : {"go", "reactome", "wikipathways"}, path, or mapping of names to genes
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
    collection = as_collection(sets, universe)
    if isinstance(universe, Dataset | pd.DataFrame) or is_anndata(universe):
        annotation = as_matrix(universe).annotation
    else:
        annotation = pd.DataFrame(index=_names(universe, "universe"))
    names = names_in_sets(annotation, collection)
    members = membership(collection, names, min_size, max_size, ignore_case)

    wanted = sorted({*_names(genes.index if isinstance(genes, pd.DataFrame) else genes, "genes")})
    found = find_genes(wanted, annotation.index, symbols_of(annotation))
    if absent := [gene for gene, rows in zip(wanted, found, strict=True) if not len(rows)]:
        message = f"{counted(len(absent), 'gene')} of the list ({listed(absent, 3)})"
        if absent == wanted:
            raise InputError(f"The universe has none of the {message}.")
        note(f"Left out {message}, which the universe lacks.")
    return overlaps(members, names.iloc[[row for rows in found for row in rows]])


def overlaps(members: Membership, genes: Iterable[str]) -> pd.DataFrame:
    """The table of `over_representation`, for genes that are named as `members` names them."""
    from scipy.stats import hypergeom  # which is slow to load

    places = members.genes.get_indexer(pd.Index(list(genes), dtype=object))
    places = np.unique(places[places >= 0])
    hits, names = members.matrix[:, places], members.genes[places].to_numpy()
    overlap, n_all = np.diff(hits.indptr), len(members.genes)
    # Thousands of sets share some hundred pairs of overlap and size.
    pair, distinct = pd.factorize(overlap + (len(names) + 1) * np.asarray(members.sizes, np.int64))
    sizes, shared = np.divmod(distinct, len(names) + 1)
    p = np.take(hypergeom.sf(shared - 1, n_all, sizes, len(names)), pair)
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
