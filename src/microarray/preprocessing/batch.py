"""Removing batch effects, to look at the samples: a linear model, or ComBat."""

from dataclasses import replace
from typing import Any

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import SAW_LABELS, Dataset
from microarray.core.errors import InputError, listed
from microarray.core.kinds import Kind, like
from microarray.core.labels import Labels, ungrouped
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice
from microarray.core.scale import value_range
from microarray.stats.covariates import Covariates, as_categories, as_covariates
from microarray.stats.hypotheses import is_estimable, orthonormal
from microarray.stats.least_squares import least_squares
from microarray.stats.moments import group_moments, quotient

METHODS = ("linear", "combat")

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
            "their effects can't be separated, so neither can be removed alone."
        )
    correct = _combat if method == "combat" and batches.codes.any() else _linear
    result: Any = like(X, correct(matrix.values, batches.codes, protected))
    if kept and isinstance(result, Dataset):
        result = replace(result, processing=f"{result.processing} {SAW_LABELS}".strip())
    return result


def _linear(values: Floats, batches: Ints, protected: Floats) -> Floats:
    """The batches' effects add up to 0, so a gene keeps the mean of its batches' levels."""
    members = np.eye(batches.max() + 1)[batches]
    contrasts = members[:, :-1] - members[:, -1:]
    coefficients = least_squares(values.T, np.hstack([protected, contrasts]))
    effects = (coefficients[:, protected.shape[1] :] @ contrasts.T).T
    return np.subtract(values, effects, out=effects)


def _combat(values: Floats, batches: Ints, protected: Floats) -> Floats:
    sizes, (counts, _, squares) = np.bincount(batches), group_moments(values, batches)
    scarce = (counts < np.minimum(sizes, 2)[:, None]).any(axis=0)
    # A gene that is constant in a batch has no variance to adjust, and stays as it is, as in sva.
    constant = (squares[sizes > 1] == 0).any(axis=0)
    usable = ~(scarce | constant)
    if usable.sum() < 2 or len(sizes) + protected.shape[1] - 1 >= len(values):
        raise InputError(
            "ComBat needs several genes that vary within every batch, and more samples than "
            'batches and kept effects. Use method="linear".'
        )
    corrected = values.copy(order="K")
    corrected[:, usable] = _empirical_bayes(
        values[:, usable], batches, protected, counts[:, usable]
    )
    corrected[:, scarce] = _linear(values[:, scarce], batches, protected)
    return corrected


def _empirical_bayes(values: Floats, batches: Ints, protected: Floats, counts: Floats) -> Floats:
    """ComBat proper. `counts` has the number of values of each batch and gene."""
    members = np.eye(len(counts))[batches]
    design = np.hstack([members, protected[:, 1:]])
    coefficients = least_squares(values.T, design).T
    residuals = values - (coefficients.T @ design.T).T
    squares = members.T @ np.fmax(residuals**2, 0)  # a missing value adds nothing
    # sva divides by n, but by n − 1 if any value is missing.
    sd = np.sqrt(squares.sum(axis=0) / (counts.sum(axis=0) - (counts.sum() < values.size)))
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
    residuals *= ((stretch - 1).T @ members.T).T
    residuals += (moved.T @ members.T).T
    return np.add(residuals, values, out=residuals)


def _posterior(shifts: Floats, squares: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """One batch's means and variances, under a normal and an inverse gamma prior across genes."""
    means, variances = shifts, squares / (counts - 1)
    centre, spread = shifts.mean(), shifts.var(ddof=1)
    if not variances.var() > 0:
        return means, variances
    shape = 2 + variances.mean() ** 2 / variances.var(ddof=1)
    rate = variances.mean() * (shape - 1)
    for _ in range(_MOST_ITERATIONS):
        before = np.array([means, variances])
        means = (spread * counts * shifts + variances * centre) / (spread * counts + variances)
        about_means = squares + counts * (shifts - means) ** 2
        variances = (rate + about_means / 2) / (counts / 2 + shape - 1)
        if np.nanmax(quotient(abs([means, variances] - before), before)) <= _CONVERGED:
            break
    return means, variances
