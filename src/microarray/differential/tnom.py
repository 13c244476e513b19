"""TNoM scores with exact p-values, and the sorted matrix that they are read from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import ArrayLike, Bools, Floats, Ints
from microarray.core.errors import InputError, counted
from microarray.core.labels import Labels, Study, per_sample
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.parallel import map_slices
from microarray.differential.gene_tests import GeneTests, design_table, gene_tests
from microarray.stats.design import DesignOptions
from microarray.stats.distributions import LEAST_P
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.simple_design import SimpleDesign, simple_design
from microcore.sorting import MOST_SAMPLES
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
    design = simple_design(X, DesignOptions(y))
    return gene_tests(design, partial(tnom_rows, target=target, n_jobs=n_jobs))


def tnom_rows(design: SimpleDesign, target: Hashable | None, n_jobs: int | None) -> pd.DataFrame:
    matrix, compared = design.study.matrix, comparisons(design.study, target)

    def scan(genes: SortedGenes) -> list[Scan]:
        return [genes.scan(comparison.members) for comparison in compared]

    if isinstance(matrix, Presorted):
        return tnom_table(design, compared, scan(matrix.sorted))
    rows, n_samples = matrix.values.T, len(matrix.samples)
    parts = map_slices(lambda some: scan(SortedGenes(rows[some])), len(rows), n_samples, n_jobs)
    scans = [Scan(*map(np.concatenate, zip(*one, strict=True))) for one in zip(*parts, strict=True)]
    return tnom_table(design, compared, scans)


def comparisons(study: Study, target: Hashable | None) -> list[Comparison]:
    """The two-class problems that the labels pose."""
    _check_size(study.matrix)
    labels = study.labels
    is_two = len(labels) == 2
    codes = [1] if is_two else list(range(len(labels)))
    if target is not None:
        codes = [study.code_of(target, "target")]
    others = labels[::-1] if is_two else [f"not {label}" for label in labels]
    return [Comparison(code, labels[code], others[code], study.codes == code) for code in codes]


def best_comparison(scans: Sequence[Scan]) -> tuple[Ints, Scan]:
    """Each gene's comparison of least p-value, and its result there, adjusted for that choice."""
    columns = [np.stack(field) for field in zip(*scans, strict=True)]
    tried = np.count_nonzero(~np.isnan(columns[-1]), axis=0)
    best = np.nan_to_num(columns[-1], nan=1).argmin(axis=0)
    scan = Scan(*(field[best, np.arange(len(best))] for field in columns))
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
    return np.exp(np.maximum(log_p, np.log(LEAST_P)))


@dataclass(frozen=True, eq=False, repr=False)
class Presorted(Matrix):
    """What `ma.presort` returns. Every function takes it in the place of ``X``."""

    sorted: SortedGenes

    def scores(self, labellings: ArrayLike | pd.DataFrame) -> pd.DataFrame:
        """TNoM of every gene under many sets of labels at once, in SIMD lanes.

        Parameters
        ----------
        labellings : array_like of shape (n_labellings, n_samples)
            0s and 1s, or booleans. A DataFrame's columns are matched to the samples by name.

        Returns
        -------
        DataFrame of shape (n_labellings, n_genes)
            −1 where a gene is constant, or has no value in one of the classes.
        """
        index = None
        if isinstance(labellings, pd.DataFrame):
            positions = pd.Series(range(labellings.shape[1]), index=labellings.columns)
            index = labellings.index
            labellings = labellings.to_numpy()[:, per_sample(positions, self, "labellings")]
        try:
            scores = self.sorted.scores(labellings)
        except ValueError as error:
            raise InputError(f"In labellings, {error}.") from None
        return pd.DataFrame(scores, index=index, columns=self.genes, copy=False)

    def take_samples(self, rows: Ints | Bools) -> Matrix:
        """A plain matrix, since the order is that of all samples."""
        return Matrix(**_fields(self)).take_samples(rows)

    def __repr__(self) -> str:
        n_samples, n_genes = self.values.shape
        return f"Presorted: {counted(n_samples, 'sample')} × {counted(n_genes, 'gene')}"


def presort(X: Expression) -> Presorted:
    """Sort each gene once, so that `ma.tnom` and `ma.overabundance` need not.

    It holds its own copy of the values. Labels that leave samples out are sorted anew.

    Examples
    --------
    >>> presort([[1, 4], [2, 1], [8, 3], [9, 2]]).scores([[0, 0, 1, 1], [0, 1, 0, 1]])
       0  1
    0  0  1
    1  1  0
    """
    matrix = as_matrix(X)
    _check_size(matrix)
    by_gene = np.array(matrix.values.T, order="C")
    by_gene.flags.writeable = False
    return Presorted(**_fields(replace(matrix, values=by_gene.T)), sorted=SortedGenes(by_gene))


def _fields(matrix: Matrix) -> dict[str, Any]:
    return {field.name: getattr(matrix, field.name) for field in fields(Matrix)}


def sorted_genes(matrix: Matrix) -> SortedGenes:
    """The matrix's genes in order, sorted now if they have not been."""
    return matrix.sorted if isinstance(matrix, Presorted) else SortedGenes(matrix.values.T)


def _check_size(matrix: Matrix) -> None:
    if (n := len(matrix.samples)) > MOST_SAMPLES:
        raise InputError(f"TNoM takes {MOST_SAMPLES:,} samples at most, not {n:,}.")
