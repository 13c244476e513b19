"""Removing batch effects, to look at the samples: a linear model, or ComBat."""

from dataclasses import replace
from typing import Any

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, listed
from microarray.core.kinds import Kind, like, take_genes
from microarray.core.labels import Labels, ungrouped
from microarray.core.matrix import SAW_LABELS, as_matrix
from microarray.core.options import check_choice
from microarray.core.scale import value_range
from microarray.stats.covariates import Covariates, as_categories, as_covariates
from microarray.stats.hypotheses import is_estimable, orthonormal
from microcore.moments import extremes, moments_by_group, split_missing

METHODS = ("linear", "combat")

_CELLS_AT_ONCE, _CELLS_IN_CACHE = 150_000, 30_000
# ComBat's iteration stops where sva's does, so that the values are the same.
_CONVERGED, _MOST_ITERATIONS = 1e-4, 1000


def remove_batch(
    X: Kind, batch: Labels, *, keep: Covariates | None = None, method: str = "linear"
) -> Kind:
    """Take the differences between batches out of the values, for figures and clustering.

    To test genes, give the uncorrected values and ``batch=`` to `limma` instead. A test or a
    classifier on values that were corrected with `keep` finds differences that are not there.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)
        Logarithms. Missing values stay missing.
    batch : str or array_like of shape (n_samples,)
    keep : str, list of str, array_like or DataFrame, optional
        Variables, such as the class, whose effects are not to be taken for a batch's.
    method : {"linear", "combat"}, default "linear"
        Subtract each gene's batch means, as limma's ``removeBatchEffect`` does; or also even out
        the batches' variances, with both estimates shrunk across genes, as sva's ``ComBat`` does
        (Johnson, Li and Rabinovic 2007).

    Returns
    -------
    The kind of thing that `X` is.

    Examples
    --------
    >>> remove_batch([[1], [2], [5], [6]], list("aabb")).round(9).ravel().tolist()
    [3.0, 4.0, 3.0, 4.0]
    """
    check_choice(method, "method", METHODS)
    matrix = as_matrix(X)  # type: ignore[arg-type]
    if matrix.scale.name in ("linear", "counts"):
        raise InputError(
            f"Batches are removed from logarithms, but these values look unlogged "
            f"({value_range(matrix.values)}). Take logs with ma.log2(X)."
        )
    study = ungrouped(matrix)
    batches, kept = as_categories(study, batch, "batch"), as_covariates(study, keep)
    if batches is None or batches.codes is None:
        raise InputError("batch must give each sample's batch.")
    columns = [np.ones((len(matrix.samples), 1)), *(variable.columns for variable in kept)]
    protected = orthonormal(np.hstack(columns)).T
    if not is_estimable(batches.columns, protected):
        raise InputError(
            f"The batches of {batches.name!r} are confounded with {listed(v.name for v in kept)}: "
            "their effects can't be told apart, so neither can be removed alone."
        )
    if batches.codes.max() == 0:
        corrected = matrix.values.copy()
    else:
        corrected = (_linear if method == "linear" else _combat)(
            matrix.values, batches.codes, protected
        )
    result: Any = like(X, corrected)
    if kept and isinstance(result, Dataset):
        result = replace(result, processing=f"{result.processing} {SAW_LABELS}".strip())
    return result


def _linear(values: Floats, batches: Ints, protected: Floats) -> Floats:
    """The batches' effects add up to 0, so a gene keeps the mean of its batches' levels."""
    members = np.eye(batches.max() + 1)[batches]
    contrasts = members[:, :-1] - members[:, -1:]
    effects = _coefficients(values, np.hstack([protected, contrasts]))[protected.shape[1] :]
    shifts = (effects.T @ contrasts.T).T
    return np.subtract(values, shifts, out=shifts)


def _combat(values: Floats, batches: Ints, protected: Floats) -> Floats:
    rows = [np.flatnonzero(batches == code) for code in range(batches.max() + 1)]
    sizes = np.array([[len(own)] for own in rows])
    counts = np.repeat(sizes, values.shape[1], axis=1)
    if extremes(values)[2]:
        counts = moments_by_group(values.T, batches)[0].astype(np.intp)
    scarce = (counts < np.minimum(sizes, 2)).any(axis=0)
    # A gene that is constant in a batch has no variance to adjust, and stays as it is, as in sva.
    constant = np.zeros(values.shape[1], dtype=bool)
    for own in (own for own in rows if len(own) > 1):
        alike = np.flatnonzero(~(abs(values[own[0]] - values[own[1]]) > 0))
        cells = values[np.ix_(own, alike)]
        constant[alike] |= np.fmin.reduce(cells) == np.fmax.reduce(cells)
    usable = ~(scarce | constant)
    if usable.sum() < 2 or len(rows) + protected.shape[1] - 1 >= len(values):
        raise InputError(
            "ComBat needs several genes that vary within every batch, and more samples than "
            'batches and kept effects. Use method="linear".'
        )
    if usable.all():
        return _empirical_bayes(values, batches, protected, counts)
    corrected = values.copy(order="K")
    some = take_genes(values, np.flatnonzero(usable))
    corrected.T[usable] = _empirical_bayes(some, batches, protected, counts[:, usable]).T
    corrected[:, scarce] = _linear(values[:, scarce], batches, protected)
    return corrected


def _empirical_bayes(values: Floats, batches: Ints, protected: Floats, counts: Ints) -> Floats:
    """ComBat proper. `counts` has the number of values of each batch and gene."""
    members = np.eye(len(counts))[batches]
    design = np.hstack([members, protected[:, 1:]])
    coefficients = _coefficients(values, design)
    is_complete = counts.sum() == values.size
    # Genes × samples, as the values lie in memory, and in blocks that stay in the cache.
    blocks = _blocks(values.shape[1], len(values))
    residuals, squares = np.empty(values.T.shape), np.empty(counts.shape)
    for genes in blocks:
        own = np.subtract(values.T[genes], coefficients.T[genes] @ design.T, out=residuals[genes])
        squares[:, genes] = (np.square(own if is_complete else split_missing(own)[1]) @ members).T
    # sva divides by n, but by n − 1 if any value is missing.
    sd = np.sqrt(squares.sum(axis=0) / (counts.sum(axis=0) - (0 if is_complete else 1)))
    levels = coefficients[: len(counts)]
    shifts = (levels - members.mean(axis=0) @ levels) / sd
    if (members.sum(axis=0) == 1).any():  # no variance there, so only means are adjusted
        prior = shifts.var(axis=1, ddof=1, keepdims=True)
        means = (prior * shifts + shifts.mean(axis=1, keepdims=True)) / (prior + 1)
        variances = np.ones_like(means)
    else:
        means, variances = np.stack(list(map(_posterior, shifts, squares / sd**2, counts)), axis=1)
    stretch = 1 / np.sqrt(variances)
    moved = sd * ((shifts - means) * stretch - shifts)
    for genes in blocks:
        own = residuals[genes]
        own *= (stretch.T[genes] - 1) @ members.T
        own += moved.T[genes] @ members.T
        own += values.T[genes]
    return residuals.T


def _posterior(shifts: Floats, squares: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """One batch's means and variances, under a normal and an inverse gamma prior across genes."""
    means, variances = shifts, squares / (counts - 1)
    centre, spread = shifts.mean(), shifts.var(ddof=1)
    if not variances.var() > 0:
        return means, variances
    shape = 2 + variances.mean() ** 2 / variances.var(ddof=1)
    rate = variances.mean() * (shape - 1)
    for _ in range(_MOST_ITERATIONS):
        before = means, variances
        means = (spread * counts * shifts + variances * centre) / (spread * counts + variances)
        variances = (rate + (squares + counts * (shifts - means) ** 2) / 2) / (
            counts / 2 + shape - 1
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            changes = [
                abs(new - old) / old for new, old in zip((means, variances), before, strict=True)
            ]
        if np.nanmax(changes) <= _CONVERGED:
            break
    return means, variances


def _blocks(n_genes: int, n_samples: int) -> list[slice]:
    step = 1 + _CELLS_IN_CACHE // n_samples
    return [slice(start, start + step) for start in range(0, n_genes, step)]


def _coefficients(values: Floats, design: Floats) -> Floats:
    """Columns × genes, by least squares. One that a gene's samples can't tell is 0."""
    coefficients = np.linalg.pinv(design) @ values
    incomplete = np.flatnonzero(np.isnan(coefficients[0]))
    width = design.shape[1]
    # The samples that share a row of the design are summed first.
    rows, codes = np.unique(design, axis=0, return_inverse=True)
    products = (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)
    step = 16 + _CELLS_AT_ONCE // max(width**2, len(design))
    for start in range(0, incomplete.size, step):
        genes = incomplete[start : start + step]
        counts, means, _ = moments_by_group(values.T[genes], codes.ravel())
        system = np.empty((width, width + 1, len(genes)))
        system[:, :-1] = (products.T @ counts).reshape(width, width, -1)
        system[:, -1] = rows.T @ (counts * split_missing(means)[1])
        least = 1e-10 * system.diagonal().T
        # Gauss–Jordan elimination for all genes at once, skipping what earlier columns explain.
        for k in range(width):
            pivot = system[k, k]
            row = system[k, k + 1 :] / np.where(pivot > least[k], pivot, np.inf)
            system[:, k + 1 :] -= system[:, k, None] * row
            system[k, k + 1 :] = row
        coefficients[:, genes] = system[:, -1]
    return coefficients
