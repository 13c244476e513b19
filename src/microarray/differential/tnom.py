"""TNoM scores with exact p-values."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.labels import Labels, Study
from microarray.core.matrix import Expression
from microarray.core.parallel import map_slices
from microarray.differential.gene_tests import GeneTests, design_table, gene_tests
from microarray.differential.presort import Presorted, check_size
from microarray.stats.design import DesignOptions
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.simple_design import SimpleDesign, simple_design
from microcore.tnom import Scan, SortedGenes


class Comparison(NamedTuple):
    """One class against the others."""

    code: int
    label: Hashable
    others: Hashable  # the other class, or "not <label>"
    members: Bools


def tnom(
    X: Expression, y: Labels, *, target: Hashable | None = None, n_jobs: int | None = None
) -> GeneTests:
    """Score each gene by the errors of its best single threshold.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression on any scale. No threshold separates equal values, and a gene uses the
        samples that it has.
    y : array_like of shape (n_samples,), or a column's name
        Labels of two classes or more.
    target : label, optional
        Score this class against the rest. Without it, and with more than two classes, each
        gene's row is for its best class, and its p-value is multiplied by the classes tried.
    n_jobs : int, optional
        Cores to use; by default, all.

    Returns
    -------
    GeneTests
        A DataFrame with one row per gene. ``tnom`` is 0 where a gene splits the groups perfectly.
        The group ``higher_in`` lies above ``threshold``; both are missing where no threshold helps.
        ``p_value`` is exact given the gene's ties and missing values (past 1,000 values it ignores
        ties, and can only be too high), and ``q_value`` is Benjamini–Hochberg. ``p_value`` stops at
        2.2e-308, so rank by ``log10_p``. With more than two classes, ``target`` is the row's.

    Examples
    --------
    >>> tnom([[1, 5], [2, 5], [8, 5], [9, 5]], list("aabb"))["tnom"].tolist()
    [0, 2]
    """
    return gene_tests(
        simple_design(X, DesignOptions(y)), partial(tnom_rows, target=target, n_jobs=n_jobs)
    )


def tnom_rows(design: SimpleDesign, target: Hashable | None, n_jobs: int | None) -> pd.DataFrame:
    study = design.study
    compared = comparisons(study, target)
    if isinstance(study.matrix, Presorted):
        scans = [study.matrix.sorted.scan(comparison.members) for comparison in compared]
        return tnom_table(design, compared, scans)
    values = study.matrix.values

    def scan(genes: slice) -> list[Scan]:
        presorted = SortedGenes(values[:, genes].T)
        return [presorted.scan(comparison.members) for comparison in compared]

    parts = map_slices(scan, values.shape[1], values.shape[0], n_jobs)
    scans = [Scan(*map(np.concatenate, zip(*own, strict=True))) for own in zip(*parts, strict=True)]
    return tnom_table(design, compared, scans)


def comparisons(study: Study, target: Hashable | None) -> list[Comparison]:
    """The two-class problems that the labels pose."""
    check_size(study.matrix)
    labels = study.labels
    if target is not None:
        codes = [study.code_of(target, "target")]
    else:
        codes = [1] if len(labels) == 2 else list(range(len(labels)))
    return [
        Comparison(
            code,
            labels[code],
            labels[1 - code] if len(labels) == 2 else f"not {labels[code]}",
            study.codes == code,
        )
        for code in codes
    ]


def best_comparison(scans: Sequence[Scan]) -> tuple[Ints, Scan]:
    """Each gene's comparison of least p-value, and its result there, adjusted for that choice."""
    if len(scans) == 1:
        return np.zeros(len(scans[0].score), dtype=np.intp), scans[0]
    fields = [np.stack(field) for field in zip(*scans, strict=True)]
    tried = np.count_nonzero(~np.isnan(fields[-1]), axis=0)
    best = np.nan_to_num(fields[-1], nan=1).argmin(axis=0)
    scan = Scan(*(field[best, np.arange(len(best))] for field in fields))
    return best, scan._replace(log_p=np.minimum(0, scan.log_p + np.log(np.maximum(tried, 1))))


def tnom_table(
    design: SimpleDesign, compared: Sequence[Comparison], scans: Sequence[Scan]
) -> pd.DataFrame:
    """Each gene's row for the comparison in which its p-value is least."""
    best, (score, threshold, higher, log_p) = best_comparison(scans)
    # A direction of -1, for none, picks the last column.
    sides = np.empty((len(compared), 3), dtype=object)
    for row, comparison in zip(sides, compared, strict=True):
        row[0], row[1] = comparison.others, comparison.label
    p = probability(log_p)
    columns = {
        "tnom": score.astype(np.int64),
        "threshold": threshold,
        "higher_in": pd.Series(sides[best, higher], dtype=object),
        "p_value": p,
        "q_value": benjamini_hochberg(p),
        "log10_p": log_p / np.log(10),
    }
    if design.n_groups > 2:
        columns["target"] = pd.Series(np.where(np.isnan(p), None, sides[best, 1]), dtype=object)
    return design_table(design, columns)


def probability(log_p: Floats) -> Floats:
    """exp, but never 0: what would underflow is rounded up to the least normal double."""
    return np.exp(np.maximum(log_p, np.log(np.finfo(float).tiny)))
