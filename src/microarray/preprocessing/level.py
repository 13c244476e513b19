"""Levelling: whether arrays differ in brightness or spread, and the removal of that difference."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.kinds import Kind
from microarray.core.matrix import as_matrix
from microarray.preprocessing.step import (
    Description,
    Step,
    stored_number,
    stored_numbers,
    stored_positions,
)
from microcore.moments import moments_by_group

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
    return Level().fit(as_matrix(X).values).apply(X)  # type: ignore[arg-type]


@dataclass(eq=False, repr=False)
class Level(Step):
    """Subtracts from each array a linear spline in the genes' medians."""

    key = "level"

    def fit(self, values: Floats) -> Self:
        self.reference_ = medians(values, axis=0)
        if np.isnan(self.reference_).all():
            raise InputError("All values are missing, so the arrays can't be levelled.")
        self.reference_[np.isnan(self.reference_)] = np.nanmedian(self.reference_)
        at_floor, at_ceiling = _at_limits(values)
        measured = ~(at_floor | at_ceiling | np.isnan(values))
        usable = _well_measured(measured)
        usable = usable[:: math.ceil(usable.size / _MOST_GENES)]
        residuals = np.where(measured[:, usable], values[:, usable], np.nan)
        residuals -= self.reference_[usable]
        steady, self.knots_ = _steady_spline(residuals, self.reference_[usable])
        self.steady_ = usable[steady]
        # What a dim array could not measure must count as unmeasured in the bright ones too.
        offsets = self._offsets(values, at_floor | at_ceiling)
        floors = np.min(values, axis=1, where=at_floor, initial=np.inf) - offsets[:, 0]
        ceilings = np.max(values, axis=1, where=at_ceiling, initial=-np.inf) - offsets[:, -1]
        floor = np.quantile(np.where(at_floor.any(axis=1), floors, -np.inf), 0.9, method="lower")
        ceiling = np.quantile(
            np.where(at_ceiling.any(axis=1), ceilings, np.inf), 0.1, method="higher"
        )
        self.floor_, self.ceiling_ = (
            float(limit) if np.isfinite(limit) and floor < ceiling else None
            for limit in (floor, ceiling)
        )
        return self

    def transform(self, values: Floats) -> Floats:
        at_floor, at_ceiling = _at_limits(values)
        offsets = self._offsets(values, at_floor | at_ceiling)
        levelled = (_spline_basis(self.reference_, self.knots_) @ offsets.T).T
        np.subtract(values, levelled, out=levelled)
        if self.floor_ is not None:
            levelled[at_floor | (levelled < self.floor_)] = self.floor_
        if self.ceiling_ is not None:
            levelled[at_ceiling | (levelled > self.ceiling_)] = self.ceiling_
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

    def _offsets(self, values: Floats, at_limit: Bools) -> Floats:
        """Samples × knots: how far each array lies above the median array."""
        reference = self.reference_[self.steady_]
        residuals = np.where(at_limit[:, self.steady_], np.nan, values[:, self.steady_] - reference)
        return _least_squares(residuals, _spline_basis(reference, self.knots_))


def unevenness(values: Floats, groups: Ints | None = None) -> str | None:
    """How the arrays differ by more than normalised ones do, in words; or None.

    `groups` has a code for each sample, −1 for none. A difference too small to show among single
    arrays still gives false genes if a whole group shares it.
    """
    cells = some_genes(values)
    measured = ~(np.logical_or(*_at_limits(cells)) | np.isnan(cells))
    usable = _well_measured(measured)
    arrays = np.flatnonzero(measured[:, usable].mean(axis=1) > 0.25)
    if len(arrays) < 2 or usable.size < 10:
        return None
    cells, groups = cells[arrays], None if groups is None else groups[arrays]
    reference = medians(cells, axis=0)
    residuals = np.where(measured[arrays], cells - reference, np.nan)[:, usable]
    brightness, noise = _levels_and_noise(residuals)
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
        middle = reference[usable]
        steady, _ = _steady_line(residuals, middle)
        z = (middle[steady] - middle[steady].mean()) / max(middle[steady].std(), 1e-12)
        fitted = _least_squares(residuals[:, steady], np.column_stack([np.ones_like(z), z]))
        return fitted[:, 0], fitted[:, 1]

    spread = np.nanstd(cells[:, usable], axis=1)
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
    rest = abs(residuals - levels[:, None])
    rest = rest[rest > 0]  # but for each gene's own median, and ties
    return levels, _MAD_TO_SD * float(np.median(rest)) if rest.size else 0.0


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


def _steady_line(residuals: Floats, reference: Floats) -> tuple[Ints, Floats]:
    """The half of the genes that each array's straight line fits best, and the line's ends."""
    levels, noise = _levels_and_noise(residuals)
    is_flat = _width(reference) <= noise / 2  # as centred ratios are
    knots = np.unique([reference.min(), reference.min() if is_flat else reference.max()])
    rest = residuals - levels[:, None]
    for _ in range(_ROUNDS):
        steady = np.sort(np.argsort(_variances(rest))[: math.ceil(len(reference) / 2)])
        rest = _misfit(residuals, reference, steady, knots)
    return steady, knots


def _steady_spline(residuals: Floats, reference: Floats) -> tuple[Ints, Floats]:
    """As `_steady_line`, with bends and so with genes of every brightness, if there is room."""
    steady, knots = _steady_line(residuals, reference)
    n_knots = min(len(reference) // 250 + 1, _MOST_KNOTS)
    if n_knots < 3 or _width(reference) < _WIDE:
        return steady, knots
    # Closer in the tails, where background and saturation bend the trend.
    shares = np.sin(np.linspace(0, np.pi / 2, n_knots)) ** 2
    strata = np.array_split(np.argsort(reference, kind="stable"), 10)
    for _ in range(_ROUNDS):
        variances, chosen = _variances(_misfit(residuals, reference, steady, knots)), []
        for genes in strata:
            # Under half, where most genes of a brightness are there because they change.
            few, half = np.quantile(variances[genes], [0.1, 0.5], method="lower")
            chosen.append(genes[variances[genes] <= min(4 * few, half)])
        steady = np.sort(np.concatenate(chosen))
        knots = np.unique(np.quantile(reference[steady], shares))
    return steady, knots


def _misfit(residuals: Floats, reference: Floats, steady: Ints, knots: Floats) -> Floats:
    basis = _spline_basis(reference, knots)
    return residuals - _least_squares(residuals[:, steady], basis[steady]) @ basis.T


def _variances(values: Floats) -> Floats:
    count, _, squares = moments_by_group(values.T)[:, 0]
    return np.where(count > 1, squares / np.maximum(count - 1, 1), np.inf)


def _width(reference: Floats) -> float:
    return float(_MAD_TO_SD * np.median(abs(reference - np.median(reference))))


def _spline_basis(points: Floats, knots: Floats) -> Floats:
    """Points × knots: straight between the knots, and on beyond the outer ones."""
    if len(knots) == 1:
        return np.ones((len(points), 1))
    left = np.searchsorted(knots[1:-1], points)
    along = ((points - knots[left]) / np.diff(knots)[left])[:, None]
    return np.eye(len(knots))[left] * (1 - along) + np.eye(len(knots))[left + 1] * along


def _least_squares(rows: Floats, basis: Floats) -> Floats:
    """Each row's coefficients, from the values that it has."""
    present, k = ~np.isnan(rows), basis.shape[1]
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    inverses = np.linalg.pinv((present @ products).reshape(-1, k, k), 1e-10, hermitian=True)
    return np.einsum("ijk,ik->ij", inverses, np.where(present, rows, 0) @ basis)


def _at_limits(values: Floats) -> tuple[Bools, Bools]:
    """The cells at an array's floor, and at its ceiling: extremes that many genes share."""
    low, high = (values == end.reduce(values, axis=1)[:, None] for end in (np.fmin, np.fmax))
    for cells in low, high:
        cells[cells.sum(axis=1) < max(3, 0.005 * values.shape[1])] = False
    return low, high


def _well_measured(measured: Bools) -> Ints:
    """The genes that most arrays measure, or else the best that there are."""
    shares = measured.mean(axis=0)
    return np.flatnonzero(shares >= min(0.8, np.sort(shares)[-LEAST_GENES:][0]))


def medians(values: Floats, axis: int) -> Floats:
    """Without missing values, and NaN where there is none. Sorting beats `np.nanmedian`."""
    ascending = np.sort(values, axis=axis)
    count = np.count_nonzero(~np.isnan(values), axis=axis, keepdims=True)
    low, high = (np.take_along_axis(ascending, at, axis) for at in ((count - 1) // 2, count // 2))
    return ((low + high) / 2).squeeze(axis)
