"""Normalisation to the median array, and whether a study needs it."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.kinds import Kind
from microarray.preprocessing.step import (
    Description,
    Step,
    stored_number,
    stored_numbers,
    stored_positions,
)
from microarray.stats.least_squares import least_squares
from microarray.stats.moments import Moments, f_ratio, group_moments, medians, quantiles

LEAST_GENES = 100  # in a smaller panel, chosen for the question, most genes may truly change

_MOST_GENES = 3000  # evenly spaced, they describe an array as well as all do
_MOST_KNOTS, _GENES_PER_KNOT = 8, 250  # enough to follow background and saturation, but not noise
_TIED = 0.005  # of the genes: more than rounding puts at an extreme
_BELOW_FLOOR = 0.05  # of the genes may have been adjusted after the floor was set
_WIDE = 1.35  # log2, interquartile: in a narrower range, the brightest genes are those that change
_STRATA = 10  # of intensity, so that every piece of the spline has steady genes
_ROUNDS = 4  # of choosing the steady genes and fitting them; later ones change few genes
# In units of a typical gene's SD. Arrays that vary by less add under a ninth, or a quarter, to its
# variance. A difference between groups adds to every gene's effect, so less is allowed.
_ALLOWED = {"brightness": (1 / 3, 0.1), "spread": (1 / 2, 0.2)}  # between arrays, and groups
# All genes raise the question, in one normalised study of 1,000; the steady ones confirm it.
_ALL_P, _STEADY_P = 0.001, 0.05
_CLEAR_GAIN = 2  # standard errors


def level(X: Kind) -> Kind:
    """Normalise all arrays to the brightness and spread of the median array.

    Each array loses a smooth function of the genes' medians, fitted to the steadier half of the
    genes. Log ratios and z-scores are only shifted.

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
    return Level().fit_apply(X)


@dataclass(eq=False, repr=False, kw_only=True)
class Level(Step):
    """Subtracts from each array a linear spline in the genes' medians."""

    key = "level"

    if_needed: bool = False

    def fit(self, values: Floats, groups: Ints | None = None) -> Self:
        """`groups`, from 0 or −1 for none, keep genes that differ out of the steady ones."""
        self.finding_, self.explains_groups_, self.applies_ = "", False, not self.if_needed
        if groups is None or not 0 < groups.max() < np.sum(groups >= 0) / 2:  # no replicates
            groups = np.zeros(len(values), np.intp)
        suspected = self.if_needed and _unevenness(some_genes(values), slice(None), groups, _ALL_P)
        if self.if_needed and not suspected:
            return self
        at_limits = _at_limits(values)
        measured = np.where(np.logical_or(*at_limits), np.nan, values)
        self.reference_ = medians(measured, axis=0)
        if np.isnan(self.reference_).all():
            raise InputError("No value was measured, so the arrays can't be normalised.")
        self.reference_[np.isnan(self.reference_)] = np.nanmedian(self.reference_)
        usable = some_genes(_well_measured(measured))
        cells, reference = measured[:, usable], self.reference_[usable]
        steady, self.knots_, misfit = _steady_fit(cells, reference, groups)
        self.steady_, self.clips_ = usable[steady], False
        self.floor_, self.ceiling_ = (_common_limit(values, there) for there in at_limits)
        if suspected:
            gain = _gain(cells, misfit, groups)
            found = _unevenness(cells, steady, groups, _STEADY_P)
            self.explains_groups_ = gain > _CLEAR_GAIN
            holds = {"arrays": "arrays" in suspected and gain > -_CLEAR_GAIN, "far": gain > 0}
            findings = (found[how] for how in found if self.explains_groups_ or holds.get(how))
            self.finding_ = next(findings, "")
            self.applies_ = bool(self.finding_) and values.shape[1] >= LEAST_GENES
        return self

    def transform(self, values: Floats) -> Floats:
        if not self.applies_:
            return values
        at_floor, at_ceiling = _at_limits(values, 0 if self.clips_ else _BELOW_FLOOR)
        basis, steady = _spline_basis(self.reference_, self.knots_), self.steady_
        residuals = values[:, steady] - self.reference_[steady]
        residuals[at_floor[:, steady] | at_ceiling[:, steady]] = np.nan
        normalised = (basis @ least_squares(residuals, basis[steady]).T).T
        np.subtract(values, normalised, out=normalised)
        # Moved, the values at a limit would make silent genes differ as the corrections do.
        ends = (self.floor_, at_floor, np.less), (self.ceiling_, at_ceiling, np.greater)
        for limit, there, beyond in ends:
            if limit is not None:
                normalised[there | (self.clips_ and beyond(normalised, limit))] = limit
        return normalised

    def describe(self, values: Floats) -> Description:
        if not self.applies_:
            advice = (
                " They were not normalised, since most genes of so small a panel may truly change. "
                "If they do not, use --normalize level."
            )
            return self.finding_ and self.finding_ + advice, {}
        curve = {1: "constant", 2: "line"}.get(len(self.knots_), "linear spline")
        note = (
            f"{self.finding_} Each array was normalised to the median array, by a {curve} fitted "
            "to the less variable half of the genes."
        )
        return note.strip(), {"step": "normalize", "method": "level", "floor": self.floor_}

    def store(self) -> Any:
        lists = {key: getattr(self, f"{key}_").tolist() for key in ("reference", "steady", "knots")}
        return lists | {"floor": self.floor_, "ceiling": self.ceiling_, "clips": self.clips_}

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        step = cls()
        # The models of version 2 were trained on values that were clipped to the limits.
        step.applies_, step.clips_ = True, bool(stored.get("clips", True))
        step.reference_ = stored_numbers(stored["reference"], n_genes)
        step.steady_ = stored_positions(stored["steady"], n_genes)
        step.knots_ = stored_numbers(stored["knots"])
        step.floor_, step.ceiling_ = map(stored_number, (stored["floor"], stored["ceiling"]))
        if not 1 <= len(step.knots_) <= _MOST_KNOTS or (np.diff(step.knots_) <= 0).any():
            raise ValueError("its knots are damaged")
        return step


def some_genes(values: Any) -> Any:
    """Enough genes, which are the last axis, to judge the arrays by."""
    return values[..., :: math.ceil(values.shape[-1] / _MOST_GENES)]


def _by_group(values: Floats, groups: Ints) -> Moments:
    return group_moments(values, groups)


def _at_limits(values: Floats, leeway: float = _BELOW_FLOOR) -> list[Bools]:
    """The cells at their array's floor, and at its ceiling: extremes that many genes share."""
    least, low, greatest = quantiles(values, [0, leeway, 1]).T[:, :, None]
    floors = np.where(np.mean(values == low, axis=1, keepdims=True) > leeway, low, least)
    ends, many = (values == floors, values == greatest), max(3, _TIED * values.shape[1])
    return [end & (end.sum(axis=1, keepdims=True) >= many) for end in ends]


def _common_limit(values: Floats, there: Bools) -> float | None:
    """A true limit holds the same genes in nearly all arrays. A library's single reads do not."""
    always = there.mean(axis=0) > 0.9
    return float(np.nanmedian(values[:, always])) if always.mean() >= _TIED else None


def _well_measured(measured: Floats) -> Ints:
    """The genes that four arrays in five measure, or else the best that there are."""
    shares = np.mean(~np.isnan(measured), axis=0)
    return np.flatnonzero((shares >= min(0.8, np.sort(shares)[-LEAST_GENES:][0])) & (shares > 0))


def _noise_and_range(residuals: Floats, reference: Floats, groups: Ints) -> tuple[float, float]:
    """A typical gene's SD within groups, and the interquartile range of the genes' intensities.

    Ratios and z-scores have no such range: a slope on their medians would remove true changes.
    """
    variances = _by_group(residuals - medians(residuals, axis=1)[:, None], groups).pooled_variance
    noise = math.sqrt(np.median(variances[variances > 0])) if (variances > 0).any() else 0.0
    low, high = quantiles(reference[None], [0.25, 0.75])[0]
    return noise, high - low if low > 0 and high - low > noise else 0.0


def _steady_fit(cells: Floats, reference: Floats, groups: Ints) -> tuple[Ints, Floats, Floats]:
    """Least trimmed squares: the steadier half of the genes, their knots, and all genes' misfit."""
    residuals = cells - reference
    misfit = residuals - medians(residuals, axis=1)[:, None]
    _, width = _noise_and_range(residuals, reference, groups)
    n_knots = min(max(len(reference) // _GENES_PER_KNOT + 1, 2), _MOST_KNOTS)
    if width < _WIDE:
        n_knots = 2 if width else 1
    # First a line: a spline would bend towards genes that are bright because they change.
    for k in [min(n_knots, 2)] * _ROUNDS + [n_knots] * _ROUNDS:
        moments = _by_group(misfit, groups)
        between = np.nan_to_num(moments.between_squares) / max(len(moments.count) - 1, 1)
        scores, chosen = np.nan_to_num(moments.pooled_variance + between, nan=1e300), []
        for genes in np.array_split(np.argsort(reference, kind="stable"), _STRATA if k > 2 else 1):
            # Under half, where only a few genes of that intensity are steady.
            few, half = np.quantile(scores[genes], [0.1, 0.5], method="lower")
            chosen.append(genes[scores[genes] <= (min(4 * few, half) if k > 2 else half)])
        steady = np.sort(np.concatenate(chosen))
        # Knots lie closer in the tails, where background and saturation bend the trend.
        knots = np.unique(np.quantile(reference[steady], np.sin(np.linspace(0, np.pi / 2, k)) ** 2))
        basis = _spline_basis(reference, knots)
        misfit = residuals - least_squares(residuals[:, steady], basis[steady]) @ basis.T
    return steady, knots, misfit


def _spline_basis(points: Floats, knots: Floats) -> Floats:
    """Points × knots: straight between the knots, and on beyond the outer ones."""
    if len(knots) == 1:
        return np.ones((len(points), 1))
    left = np.searchsorted(knots[1:-1], points)
    along = ((points - knots[left]) / np.diff(knots)[left])[:, None]
    return np.eye(len(knots))[left] * (1 - along) + np.eye(len(knots))[left + 1] * along


def _unevenness(cells: Floats, genes: Ints | slice, groups: Ints, p_value: float) -> dict[str, str]:
    """What differs in `genes`: a group's "arrays", or the "groups", "far" if by a gene's SD."""
    from scipy.special import fdtrc

    reference = medians(cells, axis=0)
    noise, width = _noise_and_range(residuals := cells - reference, reference, groups)
    if cells.shape[1] < 5 or not noise:  # a line through so few genes says nothing
        return {}
    line = np.ones((len(reference), 1))
    if width:
        slope = (reference - np.nanmean(reference)) / np.nanstd(reference)
        line = np.column_stack([line, np.nan_to_num(slope)])
    measures, found = least_squares(residuals[:, genes], line[genes]).T, dict[str, str]()
    for (what, (of_arrays, of_groups)), measure in zip(_ALLOWED.items(), measures, strict=False):
        moments = _by_group(measure[:, None], groups)
        if (size := math.sqrt(moments.pooled_variance[0])) > of_arrays * noise:
            found.setdefault(
                "arrays", f"The arrays differ in {what}, with an SD of {size:.2f} in log2."
            )
        if (size := np.ptp(moments.mean)) > of_groups * noise:
            p = fdtrc(groups.max(), moments.within_df, f_ratio(moments))
            if p < p_value or measure.std(ddof=1) > of_arrays * noise:
                text = f"The groups' arrays differ in {what}, by {size:.2f} in log2."
                found.setdefault("far" if size > noise else "groups", text)
    return found


def _gain(before: Floats, after: Floats, groups: Ints) -> float:
    """How many more genes show no difference between the groups, in standard errors of that count.

    Brightness moves all genes, and biology leaves most where they were. A gene counts if its
    difference is under the median that chance gives, by the same variance before and after.
    """
    from scipy.special import chdtri

    both = _by_group(before, groups), _by_group(after, groups)
    limit = chdtri(groups.max(), 0.5) * both[1].pooled_variance
    n_before, n_after = (int(np.sum(moments.between_squares <= limit)) for moments in both)
    return (n_after - n_before) / math.sqrt(max(n_before + n_after, 1))
