"""Power and sample size for a study of many genes."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.options import check_count, check_fraction, refuse_options
from microarray.core.results import Result
from microarray.core.scale import LOG2_PER_UNIT
from microarray.differential.findings import Criterion, check_ratio
from microarray.stats.design import DesignOptions
from microarray.stats.simple_design import SimpleDesign, simple_design
from microarray.stats.variance_prior import fit_prior

_MOST_PER_GROUP = 1_000_000
_QUANTILES = 200


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """The result of `power`.

    Attributes
    ----------
    n : int
        Samples in each group, or pairs.
    power : float
        The expected share of the differing genes that is found.
    alpha : float
        The p-value that a gene will have to reach.
    error_rate : {"FDR", "FWER"}
        What is held at `level`.
    fold_change, n_genes, differing, paired, scale
        What was assumed.
    """

    n: int
    power: float
    alpha: float
    error_rate: str
    level: float
    fold_change: float
    n_genes: int
    differing: float
    paired: bool
    scale: str

    def _headline(self) -> str:
        size = counted(self.n, "pair") if self.paired else f"{counted(self.n, 'sample')} per group"
        share = f", if {self.differing:.3g} of them differ" if self.error_rate == "FDR" else ""
        return (
            f"With {size}, t-tests find {self.power:.1%} of the genes that change "
            f"{self.fold_change:g}-fold,\nat {self.error_rate} {self.level:g} among "
            f"{counted(self.n_genes, 'gene')}{share} (p ≤ {self.alpha:.2g}). "
            f"The pilot was taken as {self.scale}."
        )


def power(
    X: Expression,
    y: Labels | None = None,
    *,
    fold_change: float = 2.0,
    n: int | None = None,
    power: float | None = None,
    fdr: float | None = None,
    fwer: float | None = None,
    differing: float = 0.05,
    n_genes: int | None = None,
    pair: Labels | None = None,
    scale: str | None = None,
) -> Power:
    """The power of two groups of `n` samples, or the least `n` that has a given `power`.

    Power is the expected share of the differing genes that pooled or paired t-tests find. The
    differing genes are taken to vary as much as the pilot's genes do.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        A pilot data set, as logarithms.
    y : array_like of shape (n_samples,), or a column's name, optional
        The pilot's groups, if it has any. The spread is measured within them.
    fold_change : float
        The ratio to detect, such as 2 for twofold.
    n, power : int and float, optional
        Give one, and get the other. By default, `power` is 0.8.
    fdr, fwer : float, optional
        Benjamini and Hochberg's level (by default 0.05), or Bonferroni's.
    differing : float
        The share of genes that differ. It matters for the FDR only.
    n_genes : int, optional
        The genes that will be tested; by default, the pilot's.
    pair : array_like of shape (n_samples,), or a column's name, optional
        The pilot's pairs. The plan is then for `n` pairs.
    scale : {"log2", "ln", "log10"}, optional
        The base of `X`. By default it is 2, and values that look linear are refused.

    Returns
    -------
    Power

    Examples
    --------
    >>> import microarray as ma
    >>> plan = power(ma.datasets.golub(), "class", fold_change=2, power=0.8)
    >>> plan.n, plan.power >= 0.8
    (12, True)
    """
    if n is not None:
        refuse_options("`n` is given", power=power)
    criterion = Criterion().given(fdr, fwer, None)
    error_rate, level = criterion.error_rate, criterion.level
    differing = check_fraction(differing, "differing")
    if not (effect := math.log2(check_ratio(fold_change, "fold_change"))):
        raise InputError("fold_change is a ratio above 1, such as 2 for twofold.")
    design = simple_design(X, DesignOptions(y, pair=pair))
    base = design.study.whole.scale_as(scale).log_base()
    spreads, n_tested = _spreads(design)
    tests = n_tested if n_genes is None else check_count(n_genes, "n_genes")
    effects, groups = effect / (LOG2_PER_UNIT[base] * spreads), 2 if pair is None else 1

    def found(size: int, alpha: float) -> float:
        return _share_found(effects * math.sqrt(size / groups), groups * (size - 1), alpha)

    alpha = level / tests
    if n is None:
        wanted = check_fraction(0.8 if power is None else power, "power")
        # With just the wanted power, the step-up rule would stop here.
        at_wanted = level * differing * wanted / (1 - level * (1 - differing))
        bar = alpha if fwer is not None else max(alpha, at_wanted)
        n = _least_size(lambda size: found(size, bar), wanted)
    n = check_count(n, "n", least=2, most=_MOST_PER_GROUP)
    if fwer is None:
        alpha = _step_up_threshold(partial(found, n), level, differing, alpha)
    assumed = float(fold_change), tests, differing, pair is not None, base
    return Power(n, found(n, alpha), alpha, error_rate, level, *assumed)


def _spreads(design: SimpleDesign) -> tuple[Floats, int]:
    """Quantiles of the genes' true standard deviations, and the number of genes.

    A small pilot's own deviations scatter too widely, so each gene gives a point of its
    posterior under limma's prior instead.
    """
    moments = design.moments(None)
    usable = moments.pooled_variance > 0
    if not usable.any():
        raise InputError(
            "No gene of the pilot varies within groups, so the variances can't be estimated."
        )
    squares, df = moments.squares.sum(axis=0)[usable], moments.within_df[usable]
    prior = fit_prior(squares, df)
    posterior = prior.posterior(squares, df)
    if math.isfinite(prior.df):
        # Steps of the golden ratio cover each posterior evenly, with no random numbers.
        rounds = -(-10 * _QUANTILES // len(df))
        order = np.repeat(np.argsort(posterior), rounds)
        chances = (0.5 + 0.6180339887498949 * np.arange(len(order))) % 1
        total_df = df[order] + prior.df
        posterior = posterior[order] * total_df / special.chdtri(total_df, chances)
    places = (len(posterior) - 1) * (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return np.sqrt(np.interp(places, np.arange(len(posterior)), np.sort(posterior))), len(df)


def _share_found(shifts: Floats, df: int, alpha: float) -> float:
    bar = -special.stdtrit(df, alpha / 2)
    # From a shift of 6 the wrong tail holds less than 1e-9, and is hard to compute.
    both = np.append(np.minimum(shifts, 1e4), -shifts[shifts < 6])
    tails = special.nctdtr(df, -both, -bar)  # scipy.stats takes 0.4 s to import
    # SciPy gives NaN for some tails that are 0 or 1 but for rounding.
    return float(np.where(np.isnan(tails), both > bar, tails).sum() / len(shifts))


def _step_up_threshold(
    found: Callable[[float], float], fdr: float, differing: float, least: float
) -> float:
    """The p at which Benjamini–Hochberg stops: the FDR times the share of genes that reach it."""
    alpha = fdr
    for _ in range(200):
        last, alpha = alpha, max(least, fdr * (differing * found(alpha) + (1 - differing) * alpha))
        if last - alpha <= 1e-5 * alpha:
            break
    return alpha


def _least_size(power_of: Callable[[int], float], wanted: float) -> int:
    if wanted == 1 or power_of(_MOST_PER_GROUP) < wanted:
        raise InputError(
            f"No group of up to {_MOST_PER_GROUP:,} samples has a power of {wanted:g}. "
            "Ask for less power, or for a larger fold change."
        )
    return bisect_left(range(_MOST_PER_GROUP), wanted, lo=2, key=power_of)
