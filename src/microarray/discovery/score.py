"""The score that the searches raise, and how cleanly a class stands apart on its best genes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.algebra import components
from microcore.tnom import SortedGenes
from microcore.tnom_null import log_cdf_with_gaps

SCORES = ("sharp", "plain")

# Thousands of genes follow a smooth gradient loosely, so the sharp score allows a gene only this
# many errors for each sample that the smaller class has beyond the first few.
_ERRORS_PER_SAMPLE, _SAMPLES_WITHOUT_ERRORS = 0.15, 3
# The null is tabulated for this many different numbers of present values at most.
_MOST_MISSING_LEVELS = 32
_FEW_TIES, _TIE_ROUNDS = 0.05, 3


class Support(NamedTuple):
    """The genes that tell a class from the rest, at the threshold of greatest surprise."""

    threshold: int
    surprise: float
    genes: Bools


@dataclass(frozen=True, eq=False)
class Scoring:
    """The tie-free null of TNoM at the counted thresholds, for each size of the smaller class."""

    caps: Floats  # by size: the highest threshold that counts; a fraction counts in part
    least_genes: int  # that must meet a threshold for it to count
    log_cdfs: Floats  # levels × sizes × thresholds: ln P(TNoM ≤ threshold), if testable
    levels: Ints  # by gene: the row of `log_cdfs` for the number of values that it has

    @classmethod
    def of(cls, score: str, n_samples: int, present: Ints, only: int | None = None) -> Self:
        """For genes that have `present` values each, two at least; for all sizes, or `only` one."""
        sizes = np.arange(n_samples // 2 + 1)
        caps = sizes.astype(float)
        if score == "sharp":
            # Whole caps would draw classes to the sizes at which another threshold starts to count.
            caps = (_ERRORS_PER_SAMPLE * (caps - _SAMPLES_WITHOUT_ERRORS)).clip(0).round(9)
        counts = np.unique(present)
        if len(counts) > _MOST_MISSING_LEVELS:
            # Rounding a gene's values down can only raise what is expected of it.
            places = np.linspace(0, len(counts) - 1, _MOST_MISSING_LEVELS)
            counts = counts[places.round().astype(int)]
        if only is not None:
            caps[sizes != only] = 0
        log_cdfs = np.zeros((len(counts), len(sizes), int(np.ceil(caps.max())) + 1))
        for level, count in enumerate(counts):
            for size in sizes[1:] if only is None else [only]:
                cdf = log_cdf_with_gaps(size, n_samples - size, count, int(np.ceil(caps[size])))
                log_cdfs[level, size, : len(cdf)] = cdf - _log_testable(size, n_samples, count)
        levels = np.searchsorted(counts, present, side="right") - 1
        # Any cut of one gene has that gene's support, so a single gene is no evidence.
        return cls(caps, 2 if score == "sharp" else 1, log_cdfs, levels)

    def log_chances(self, used: Bools, sizes: int | slice = slice(None)) -> Floats:
        """Sizes × thresholds: ln of the expected share of the `used` genes that do as well."""
        genes = np.bincount(self.levels[used], minlength=len(self.log_cdfs))
        terms = self.log_cdfs[genes > 0, sizes].T + np.log(genes[genes > 0] / genes.sum())
        return np.minimum(0, np.logaddexp.reduce(terms, axis=-1)).T

    def scores(self, observed: Ints, sizes: Ints) -> Floats:
        """From partitions × thresholds counts of all genes, and the smaller classes' sizes."""
        from microarray.differential.overabundance import surprise

        log_p = self.log_chances(np.ones(len(self.levels), dtype=bool))[sizes]
        observed = observed[:, : log_p.shape[1]]
        curves = surprise(observed, len(self.levels), log_p) * (observed >= self.least_genes)
        gains = np.diff(np.maximum.accumulate(curves, axis=1), axis=1, prepend=0)
        weights = (self.caps[sizes, None] + 1 - np.arange(log_p.shape[1])).clip(0, 1)
        return (gains * weights).sum(axis=1)

    def support(self, tnom: Ints, used: Bools, in_class: Bools) -> Support:
        """From each gene's score for the class, which is -1 where it is untestable."""
        from microarray.differential.overabundance import surprise

        size = min(np.count_nonzero(in_class), np.count_nonzero(~in_class))
        counted = int(np.ceil(self.caps[size])) + 1
        testable = used & (tnom >= 0)
        if not testable.any():
            return Support(0, 0.0, testable)
        observed = np.bincount(tnom[testable], minlength=counted).cumsum()
        curve = surprise(
            observed[:counted], observed[-1], self.log_chances(testable, int(size))[:counted]
        )
        curve[observed[:counted] < self.least_genes] = 0
        threshold = int(curve.argmax())
        return Support(threshold, float(curve[threshold]), testable & (tnom <= threshold))


def _log_testable(size: int, n_samples: int, present: int) -> float:
    """ln of the chance that both classes are among a gene's `present` values."""
    drawn = np.arange(present)
    alike = (np.array([[size], [n_samples - size]]) - drawn).clip(0) / (n_samples - drawn)
    return float(np.log1p(-alike.prod(axis=1).sum()))


def normal_scores(cuts: Ints, present: Ints) -> Floats:
    """The normal quantile of each place in genes' sorted values; ties share one, NaN has 0.

    Each gene's scores have mean 0 and length 1.
    """
    from scipy.special import ndtri

    n = cuts.shape[1]
    places = np.arange(n)
    last = np.minimum.accumulate(np.where(cuts, places, n)[:, ::-1], axis=1)[:, ::-1]
    first = np.maximum.accumulate(np.where(np.roll(cuts, 1, axis=1), places, 0) * (places > 0), 1)
    counts, level = np.unique(present, return_inverse=True)
    quantiles = ndtri(np.arange(1, 2 * n + 1) / (2 * counts[:, None]))
    has_value = places < present[:, None]
    scores = np.where(has_value, quantiles[level[:, None], first + last], 0)
    scores -= has_value * (scores.sum(axis=1) / present)[:, None]
    return scores / np.linalg.norm(scores, axis=1, keepdims=True)


def in_sample_order(genes: SortedGenes, by_place: Floats) -> Floats:
    """Genes × samples, from what each gene has at each place in its sorted values."""
    n_genes, n = genes.order.shape
    by_sample = np.empty((n_genes, n))
    by_sample.ravel()[genes.order + n * np.arange(n_genes)[:, None]] = by_place
    return by_sample


def untied_scores(genes: SortedGenes) -> Floats:
    """Genes × samples of normal scores, with ties in the order that the other genes predict.

    Values tied at a floor would else weaken the correlations between genes.
    """
    scores = tied = in_sample_order(genes, normal_scores(genes.cuts, genes.present))
    if genes.cuts.sum() >= (1 - _FEW_TIES) * genes.present.sum():
        return scores
    rng, missing = np.random.default_rng(0), np.isnan(genes.values)
    for _ in range(_TIE_ROUNDS):
        axes = components(scores)[1]
        fitted = scores @ axes.T @ axes
        guesses = fitted + rng.normal(size=fitted.shape) * (scores - fitted).std(axis=1)[:, None]
        genes = SortedGenes(np.where(missing, np.nan, tied + 1e-7 * guesses))
        scores = in_sample_order(genes, normal_scores(genes.cuts, genes.present))
    return scores
