"""Levelling: whether arrays differ in brightness or spread, and the removal of that difference."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.kinds import Kind, take_genes
from microarray.core.matrix import as_matrix
from microarray.core.parallel import map_slices
from microarray.preprocessing.step import (
    Description,
    Step,
    stored_number,
    stored_numbers,
    stored_positions,
)
from microarray.stats.moments import along_genes, count_by_sample, medians
from microcore.moments import extremes, moments_by_group, split_missing

# In a smaller panel, chosen for the study's question, most genes may truly change.
LEAST_GENES = 100

_MOST_GENES = 3000  # evenly spaced, they show an array's level as well as all do
_MOST_KNOTS = 8
_ROUNDS = 5  # of choosing the steady genes and fitting them
_WIDE = 1.0  # in log2: genes whose medians have a greater SD can show a bend
_MAD_TO_SD = 1.4826
# As multiples of a gene's noise. Normalised studies stay below them.
_BETWEEN_ARRAYS = {"brightness": 1 / 3, "spread": 1 / 2}
_BETWEEN_GROUPS = {"brightness": 0.1, "spread": 0.2}
_GROUPS_P_VALUE, _STEADY_P_VALUE = 0.001, 0.05


def level(X: Kind) -> Kind:
    """Give all arrays the brightness and spread of the typical array.

    Each array loses a smooth function of the genes' median levels, fitted to the steadier half of
    the genes, so that those which truly change have no say.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)
        Logarithms.

    Returns
    -------
    The kind of thing that `X` is.

    Examples
    --------
    >>> genes = np.linspace(4, 12, 200)
    >>> bool(np.allclose(level([genes - 1, genes, 1.1 * genes]), genes))
    True
    """
    matrix = as_matrix(X)  # type: ignore[arg-type]
    return Level().fit(matrix.values).apply(X, matrix)


@dataclass(eq=False, repr=False)
class Level(Step):
    """Subtracts from each array a linear spline in the genes' medians."""

    key = "level"

    def fit(self, values: Floats) -> Self:
        self.reference_ = medians(values, axis=0)
        if np.isnan(self.reference_).all():
            raise InputError("All values are missing, so the arrays can't be levelled.")
        self.reference_[np.isnan(self.reference_)] = np.nanmedian(self.reference_)
        limits = _Limits.of(values)
        usable = _well_measured(limits.measured(values))
        usable = usable[:: math.ceil(usable.size / _MOST_GENES)]
        residuals = _Residuals(values, usable, self.reference_, limits)
        steady, self.knots_ = _steady_spline(residuals)
        self.steady_ = usable[steady]
        # What a dim array could not measure must count as unmeasured in the bright ones too.
        offsets = residuals.fit(_spline_basis(residuals.reference, self.knots_), steady)
        floor = np.quantile(limits.floors - offsets[:, 0], 0.9, method="lower")
        ceiling = np.quantile(limits.ceilings - offsets[:, -1], 0.1, method="higher")
        self.floor_, self.ceiling_ = (
            float(limit) if np.isfinite(limit) and floor < ceiling else None
            for limit in (floor, ceiling)
        )
        return self

    def transform(self, values: Floats) -> Floats:
        limits = _Limits.of(values)
        residuals = _Residuals(values, self.steady_, self.reference_, limits)
        basis = _spline_basis(self.reference_, self.knots_)
        levelled = (basis @ residuals.fit(basis[self.steady_]).T).T
        np.subtract(values, levelled, out=levelled)
        for limit, own, within in (
            (self.floor_, limits.floors, np.maximum),
            (self.ceiling_, limits.ceilings, np.minimum),
        ):
            if limit is not None:
                within(levelled, limit, out=levelled)
                np.copyto(levelled, limit, where=values == own[:, None])
        return levelled

    def describe(self, values: Floats) -> Description:
        note = (
            "The arrays were levelled: each was normalised to the median array, by a linear "
            "spline fitted to the steadier half of the genes."
        )
        return note, {"step": "normalize", "method": "level", "floor": self.floor_}

    def store(self) -> Any:
        return {
            "reference": self.reference_.tolist(),
            "steady": self.steady_.tolist(),
            "knots": self.knots_.tolist(),
            "floor": self.floor_,
            "ceiling": self.ceiling_,
        }

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        step = cls()
        step.reference_ = stored_numbers(stored["reference"], n_genes)
        step.steady_ = stored_positions(stored["steady"], n_genes)
        step.knots_ = stored_numbers(stored["knots"])
        step.floor_, step.ceiling_ = map(stored_number, (stored["floor"], stored["ceiling"]))
        if not 1 <= len(step.knots_) <= _MOST_KNOTS or (np.diff(step.knots_) <= 0).any():
            raise ValueError("its knots are damaged")
        return step


class _Limits(NamedTuple):
    """Each array's floor and ceiling: extremes that many genes share. Infinite if it has none."""

    floors: Floats
    ceilings: Floats

    @classmethod
    def of(cls, values: Floats) -> "_Limits":
        found = []
        for extreme, none in (np.fmin, -np.inf), (np.fmax, np.inf):
            ends = along_genes(extreme, values)
            n_there = count_by_sample(values == ends[:, None])
            found.append(np.where(n_there < max(3, 0.005 * values.shape[1]), none, ends))
        return cls(*found)

    def measured(self, values: Floats) -> Bools:
        """The cells that are neither missing nor at a limit."""
        return (values > self.floors[:, None]) & (values < self.ceilings[:, None])


class _Residuals:
    """How far the arrays' measured values of some genes lie above those genes' `reference`."""

    def __init__(self, values: Floats, genes: Ints, reference: Floats, limits: _Limits) -> None:
        self.values, self.reference = take_genes(values, genes), reference[genes]
        if np.isfinite(limits).any():
            np.copyto(self.values, np.nan, where=~limits.measured(self.values))
        self.values -= self.reference
        self.present, self.filled = None, self.values
        if extremes(self.values)[2]:
            self.present, self.filled = split_missing(self.values)

    def fit(self, basis: Floats, genes: Ints | slice = slice(None)) -> Floats:
        """Each array's coefficients, from the values that it has of `genes`."""
        used, k = np.zeros_like(basis), basis.shape[1]
        used[genes] = basis[genes]
        grams = (used.T @ used)[None]
        if self.present is not None:
            # Most of a spline's products are 0 for every gene.
            rows, columns = np.nonzero(np.triu(abs(used).T @ abs(used)))
            grams = np.zeros((len(self.values), k, k))
            products = self.present @ (used[:, rows] * used[:, columns])
            grams[:, rows, columns] = grams[:, columns, rows] = products
        inverses = np.linalg.pinv(grams, 1e-10, hermitian=True)
        return (inverses @ (self.filled @ used)[:, :, None])[:, :, 0]

    def variances(self, basis: Floats, coefficients: Floats) -> Floats:
        """Each gene's, about the arrays' fitted curves."""

        def of_some(genes: slice) -> Floats:
            misfit = basis[genes] @ coefficients.T
            return moments_by_group(np.subtract(self.values.T[genes], misfit, out=misfit))[:, 0]

        step = 16 * (1 + 4000 // len(self.values))
        parts = map_slices(of_some, len(basis), len(coefficients), 1, rows_per_slice=step)
        count, _, squares = np.hstack(parts)
        return np.where(count > 1, squares / np.maximum(count - 1, 1), np.inf)

    def misfit(self, steady: Ints, knots: Floats) -> Floats:
        """Each gene's variance about the splines that the `steady` genes give."""
        basis = _spline_basis(self.reference, knots)
        return self.variances(basis, self.fit(basis, steady))


def unevenness(values: Floats, groups: Ints | None = None) -> str | None:
    """How the arrays differ by more than normalised ones do, in words; or None.

    `groups` has a code for each sample, −1 for none. A difference too small to show among single
    arrays still gives false genes if a whole group shares it.
    """
    cells = some_genes(values)
    limits = _Limits.of(cells)
    measured = limits.measured(cells)
    usable = _well_measured(measured)
    arrays = np.flatnonzero(measured[:, usable].mean(axis=1) > 0.25)
    if len(arrays) < 2 or usable.size < 10:
        return None
    if len(arrays) < len(cells):
        cells, limits = cells[arrays], _Limits(*(ends[arrays] for ends in limits))
        groups = None if groups is None else groups[arrays]
    residuals = _Residuals(cells, usable, medians(cells, axis=0), limits)
    brightness, noise = _levels_and_noise(residuals.values)
    if not noise > 0:
        return None

    def differs(plain: Floats, what: str, of_steady: Callable[[], Floats]) -> str | None:
        """The steady genes must agree, or it is many genes that truly change in one direction."""
        if plain.std(ddof=1) > (limit := _BETWEEN_ARRAYS[what] * noise):
            size = of_steady().std(ddof=1)
            if size > limit and (what == "spread" or size > noise or _uneven_with_floor(cells)):
                return f"The arrays differ in {what}, with an SD of {size:.2f} in log2."
        # Among few genes, those that truly change can tip the balance by chance.
        limit = (_BETWEEN_GROUPS[what] + 2 / math.sqrt(usable.size)) * noise
        if groups is not None and _spacing(plain, groups) > limit:
            size = _spacing(steady := of_steady(), groups)
            is_sure = _p_value(plain, groups) < _GROUPS_P_VALUE
            if size > limit and is_sure and _p_value(steady, groups) < _STEADY_P_VALUE:
                return f"The groups' arrays differ in {what}, by {size:.2f} in log2."
        return None

    def line() -> tuple[Floats, Floats]:
        """Each array's offset at the middle gene, and how that grows with one SD of the genes."""
        middle, (steady, _) = residuals.reference, _steady_line(residuals)
        z = (middle - middle[steady].mean()) / max(middle[steady].std(), 1e-12)
        fitted = residuals.fit(np.column_stack([np.ones_like(z), z]), steady)
        return fitted[:, 0], fitted[:, 1]

    count, _, squares = moments_by_group(take_genes(cells, usable))[:, 0]
    spread = np.sqrt(squares / count)
    return differs(brightness, "brightness", lambda: line()[0]) or differs(
        spread, "spread", lambda: line()[1]
    )


def shifts_as_a_whole(values: Floats, groups: Ints) -> bool:
    """Whether one group's arrays are brighter than another's in nearly every gene."""
    brightness = medians(values - medians(values, axis=0), axis=1)
    groups = np.where(np.isnan(brightness), -1, groups)
    means = pd.DataFrame(values).groupby(groups).mean().drop(-1, errors="ignore")
    if not 2 <= len(means) < np.sum(groups >= 0) or not _p_value(brightness, groups) < 0.05:
        return False
    levels = (means - means.mean()).median(axis=1).to_numpy()
    shifts = (means.iloc[int(levels.argmax())] - means.iloc[int(levels.argmin())]).dropna()
    return bool((shifts > shifts.median() / 4).mean() >= 0.75)


def some_genes(values: Floats) -> Floats:
    """Enough genes to judge the arrays by."""
    return values[:, :: math.ceil(values.shape[1] / _MOST_GENES)]


def _uneven_with_floor(cells: Floats) -> bool:
    """Arrays that were scaled as wholes may differ a little in their bright half alone."""
    levels, noise = _levels_and_noise(cells - medians(cells, axis=0))
    return bool(levels.std(ddof=1) >= _BETWEEN_ARRAYS["brightness"] * noise)


def _levels_and_noise(residuals: Floats) -> tuple[Floats, float]:
    """Each array's relative log expression, and the robust SD of what is left."""
    levels = medians(residuals, axis=1)
    rest = (residuals - levels[:, None]).ravel("K")
    np.abs(rest, out=rest)
    # Zeros, which are each gene's own median and ties, come first; missing values come last.
    n_zeros, n_above = np.count_nonzero(rest == 0), np.count_nonzero(rest > 0)
    if not n_above:
        return levels, 0.0
    rest.partition(middle := n_zeros + n_above // 2)
    below = rest[middle] if n_above % 2 else rest[:middle].max()
    return levels, _MAD_TO_SD * float(below + rest[middle]) / 2


def _spacing(measure: Floats, groups: Ints) -> float:
    means = pd.Series(measure).groupby(groups).mean().drop(-1, errors="ignore")
    return float(means.max() - means.min())


def _p_value(measure: Floats, groups: Ints) -> float:
    """Of the analysis of variance."""
    from scipy.special import fdtrc

    values = pd.Series(measure[groups >= 0])
    by_group = values.groupby(groups[groups >= 0])
    within = ((values - by_group.transform("mean")) ** 2).sum()
    between = ((values - values.mean()) ** 2).sum() - within
    tested, left = by_group.ngroups - 1, len(values) - by_group.ngroups
    return float(fdtrc(tested, left, between * left / max(within * tested, 1e-300)))


def _steady_line(residuals: _Residuals) -> tuple[Ints, Floats]:
    """The half of the genes that each array's straight line fits best, and the line's ends."""
    reference, (levels, noise) = residuals.reference, _levels_and_noise(residuals.values)
    is_flat = _width(reference) <= noise / 2  # as centred ratios are
    knots = np.unique([reference.min(), reference.min() if is_flat else reference.max()])

    def steadier_half(variances: Floats) -> Ints:
        return np.sort(np.argsort(variances)[: math.ceil(len(reference) / 2)])

    basis = np.ones((len(reference), 1))
    steady = steadier_half(residuals.variances(basis, levels[:, None]))
    for _ in range(_ROUNDS - 1):
        last, steady = steady, steadier_half(residuals.misfit(steady, knots))
        if np.array_equal(last, steady):
            break
    return steady, knots


def _steady_spline(residuals: _Residuals) -> tuple[Ints, Floats]:
    """As `_steady_line`, with bends and so with genes of every brightness, if there is room."""
    reference, (steady, knots) = residuals.reference, _steady_line(residuals)
    n_knots = min(len(reference) // 250 + 1, _MOST_KNOTS)
    if n_knots < 3 or _width(reference) < _WIDE:
        return steady, knots
    # Closer in the tails, where background and saturation bend the trend.
    shares = np.sin(np.linspace(0, np.pi / 2, n_knots)) ** 2
    strata = np.array_split(np.argsort(reference, kind="stable"), 10)
    for _ in range(_ROUNDS):
        variances, chosen = residuals.misfit(steady, knots), []
        for genes in strata:
            # Under half, where most genes of a brightness are there because they change.
            rising = np.sort(variances[genes])
            few, half = (rising[int((len(genes) - 1) * share)] for share in (0.1, 0.5))
            chosen.append(genes[variances[genes] <= min(4 * few, half)])
        before = steady, knots
        steady = np.sort(np.concatenate(chosen))
        knots = np.unique(np.quantile(reference[steady], shares))
        if all(map(np.array_equal, before, (steady, knots))):
            break
    return steady, knots


def _width(reference: Floats) -> float:
    return float(_MAD_TO_SD * np.median(abs(reference - np.median(reference))))


def _spline_basis(points: Floats, knots: Floats) -> Floats:
    """Points × knots: straight between the knots, and on beyond the outer ones."""
    if len(knots) == 1:
        return np.ones((len(points), 1))
    left = np.searchsorted(knots[1:-1], points)
    along, rows = (points - knots[left]) / np.diff(knots)[left], np.arange(len(points))
    basis = np.zeros((len(points), len(knots)))
    basis[rows, left], basis[rows, left + 1] = 1 - along, along
    return basis


def _well_measured(measured: Bools) -> Ints:
    """The genes that most arrays measure, or else the best that there are."""
    shares = np.einsum("sg->g", measured.view(np.uint8), dtype=np.int32) / len(measured)
    return np.flatnonzero(shares >= min(0.8, np.sort(shares)[-LEAST_GENES:][0]))
