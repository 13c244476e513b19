"""A score for each sample and gene set: single-sample GSEA (Barbie et al. 2009)."""

import numpy as np
import pandas as pd
from scipy import sparse

from microarray.core.arrays import Floats
from microarray.core.dataset import Dataset
from microarray.core.matrix import Expression, as_matrix
from microarray.core.scale import Scale
from microarray.enrichment.gene_sets import (
    MAX_SIZE,
    MIN_SIZE,
    GeneSets,
    as_collection,
    membership,
    names_in_sets,
)
from microcore.sorting import mid_ranks

_RANK_EXPONENT = 0.25
_SAMPLES_AT_ONCE = 256
_SCALE = Scale("log2", "The values are gene-set scores, which need no logarithm.", "z-score")


def score_sets(
    X: Expression,
    sets: GeneSets = "go",
    *,
    min_size: int = MIN_SIZE,
    max_size: int = MAX_SIZE,
    ignore_case: bool = False,
) -> Dataset:
    """Score how highly each sample expresses each set's genes, by ssGSEA.

    A score depends only on the ranks of the sample's own genes, not on the other samples.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, with or without logarithms. In each sample, a gene has the value of its
        highest probe, and missing genes are left out.
    sets, min_size, max_size, ignore_case
        As in `gene_set_test`.

    Returns
    -------
    Dataset
        Samples × sets, with the sample sheet of `X`. A score is the enrichment score divided by
        the number of genes, from about −0.5 to 0.5. It is missing where all the set's genes are.

    Examples
    --------
    >>> import microarray as ma
    >>> scores = score_sets(ma.datasets.chiaretti())
    >>> scores.X["thymic T cell selection"].groupby(scores.samples["class"]).mean().idxmax()
    'T'
    """
    matrix, collection = as_matrix(X).as_expression(), as_collection(sets, X)
    names = names_in_sets(matrix.annotation, collection)
    members = membership(collection, names, min_size, max_size, ignore_case)
    scores = np.empty((len(members.sets), len(matrix.samples)))
    for start in range(0, len(matrix.samples), _SAMPLES_AT_ONCE):
        block = slice(start, start + _SAMPLES_AT_ONCE)
        genes = pd.DataFrame(matrix.values[block].T).groupby(names, sort=False).max()
        scores[:, block] = scores_of(genes.to_numpy().T, members.matrix)
    table = pd.DataFrame(scores.T, matrix.samples, members.sets, copy=False)
    about = pd.DataFrame({"n_genes": members.sizes}, members.sets)
    return Dataset(table, matrix.sheet, about, matrix.processing, scale=_SCALE)


def scores_of(values: Floats, members: sparse.csr_array) -> Floats:
    """Sets × samples, from samples × genes.

    The running sum's total is the set's weighted mean rank less the other genes' mean rank.
    """
    ranks = np.ascontiguousarray(mid_ranks(np.ascontiguousarray(values)).T)  # 0 where missing
    weights, is_measured = ranks**_RANK_EXPONENT, (ranks > 0).astype(float)
    n_genes = is_measured.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        inside = members @ (weights * ranks) / (members @ weights)
        outside = (ranks.sum(axis=0) - members @ ranks) / (n_genes - members @ is_measured)
        return (inside - outside) / n_genes
