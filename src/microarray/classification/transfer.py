"""What a saved model knows of its training study in ranks, for samples from any platform."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc
from sklearn.utils.extmath import randomized_svd

from microarray.classification.folds import make_splits
from microarray.classification.pair_rule import PairRule, ranks_within
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.matrix import Matrix
from microarray.core.scale import judge_scale
from microarray.preprocessing.new_samples import genes_of, matched_values, standardized

_LEAST_GENES, _ENOUGH_GENES, _MOST_GENES = 10, 50, 2_000
_LEAST_TESTED = 20  # genes; in fewer, a real sample can look shuffled
MOST_AXES = 10
_LEVELS = 0.001, 0.04  # the share of shuffled samples that pass
# Ratios can be ranked against the training samples only if they have the same reference.
_LEAST_CORRELATION_OF_RATIOS = 0.5
_REVERSED = -0.5  # a correlation with the mean ranks that ratios do not reach
_LEAST_SHARE = 0.2  # of the rule's genes, that a sample needs


class Seen(NamedTuple):
    """The training samples, with their subjects and batches."""

    matrix: Matrix
    codes: Ints
    units: Ints | None
    batches: Ints


class Ranked(NamedTuple):
    """New samples, as the rule of pairs sees them."""

    scores: Floats  # samples × classes
    missing: Ints  # how many of the rule's genes each lacks
    has_genes: Bools  # enough to be tested and classified
    is_junk: Bools
    is_far: Bools  # from the training samples, as another platform's are
    is_comparable: Bools  # so that its scores count
    ranks: Floats  # samples × genes


@dataclass(frozen=True, eq=False)
class Transfer:
    """A rule of pairs on gene symbols, and the patterns that a real sample's ranks follow."""

    probes: pd.Series  # each training probe's gene
    rule: PairRule  # its positions are those of `genes`
    patterns: Floats  # the mean ranks and then their principal axes, in evenly spaced genes
    levels: list[float]  # the p-value above which a sample is junk; and a standardised one
    least_correlation: float  # with the mean ranks, for the rule of pairs
    usual_correlation: float  # below which a sample seems to be from another platform
    is_relative: bool

    @cached_property
    def genes(self) -> pd.Index:
        return pd.Index(self.probes.dropna().unique())

    @classmethod
    def learn(cls, seen: Seen) -> "Transfer | None":
        """None if there are too few genes to rank, or subjects to hold out."""
        matrix, codes = seen.matrix, seen.codes
        probes = genes_of(matrix).where(np.asarray(~np.isnan(matrix.values).all(axis=0)), None)
        genes = pd.Index(probes.dropna().unique())
        if len(genes) < _LEAST_GENES or (seen.units is not None and not np.ptp(seen.units)):
            return None
        ranks = _ranks(matrix, probes, genes)
        splits = make_splits(None, codes, seen.units, 0, batches=seen.batches)
        rule, some = PairRule.learn(ranks, codes, splits, seen.batches), spaced(ranks)
        held_out = [_held_out(some[train], some[test]) for train, test in splits]
        p_values, correlations, standardized_p_values = np.nan_to_num(np.hstack(held_out))
        levels = [_junk_level(p, len(genes)) for p in (p_values, standardized_p_values)]
        truth = np.concatenate([codes[test] for _, test in splits])
        low = float(min(np.quantile(correlations[truth == c], 0.1) for c in np.unique(truth)))
        least = low / 3 if low > 0.4 else -1
        if is_relative := matrix.scale.is_relative:
            least = _LEAST_CORRELATION_OF_RATIOS if low > _LEAST_CORRELATION_OF_RATIOS else 1
        usual = 1 - (1.75 + 16 / some.shape[1] ** 0.5) * (1 - low)
        return cls(probes, rule, _patterns(some), levels, least, usual, is_relative)

    def judge(self, matrix: Matrix, probes: pd.Series, standardize: bool) -> Ranked:
        """Test and score new samples. `probes` are further names of the training genes."""
        ranks = _ranks(matrix, pd.concat([probes, self.probes]), self.genes)
        p_values, correlations = _resemblance(spaced(ranks), self.patterns)
        if standardize:
            if np.mean(correlations < _REVERSED) > 0.5:  # Standardising would hide it.
                raise InputError(
                    "The genes that are high in the training samples are low in the new ones, as "
                    "between Ct values and intensities. Reverse the signs of the new values."
                )
            z = standardized(ranks)
            p_values, _ = _resemblance(ranks_within(spaced(z)), self.patterns[1:])
            ranks, correlations = self.rule.centre + z * self.rule.spread, np.ones(len(z))
        is_like = correlations >= self.least_correlation
        for row in np.flatnonzero(is_like & (correlations < _LEAST_CORRELATION_OF_RATIOS)):
            is_like[row] = not judge_scale(matrix.values[row : row + 1]).is_relative
        missing = np.isnan(ranks[:, self.rule.genes]).sum(axis=1)
        has_genes = ~np.isnan(p_values) & (missing <= (1 - _LEAST_SHARE) * len(self.rule.genes))
        is_junk, is_far = (
            p_values > self.levels[bool(standardize)],
            correlations < self.usual_correlation,
        )
        is_comparable = has_genes & is_like & ~is_junk
        return Ranked(
            self.rule.scores(ranks), missing, has_genes, is_junk, is_far, is_comparable, ranks
        )


def spaced(values: Floats) -> Floats:
    return values[:, :: math.ceil(values.shape[1] / _MOST_GENES)]


def _ranks(matrix: Matrix, probes: pd.Series, genes: pd.Index) -> Floats:
    return ranks_within(matched_values(matrix.as_expression(), probes, genes))


def _held_out(train: Floats, test: Floats) -> Floats:
    """The rows of `_resemblance`, and the p-values of the same samples once standardised."""
    patterns, spread = _patterns(train), pd.DataFrame(train).std().to_numpy()
    z = (test - patterns[0]) / np.where(spread > 0, spread, np.nan)
    return np.vstack([_resemblance(test, patterns), _resemblance(ranks_within(z), patterns[1:])[0]])


def _junk_level(held_out: Floats, n_genes: int) -> float:
    """Where genes show little pattern, real samples can't be asked to show more."""
    (least, most), (usual, weak) = _LEVELS, np.quantile(held_out, [0.9, 0.95]).tolist()
    level = np.clip(max(10 * weak, weak**0.5), least, most if usual <= most else 1)
    return float(level) if n_genes >= _LEAST_TESTED else 1.0


def _patterns(ranks: Floats) -> Floats:
    """Far fewer axes than samples, so that no sample can be made out from them."""
    mean = np.nan_to_num(pd.DataFrame(ranks).mean().to_numpy(), nan=0.5)
    n_axes = max(1, min(MOST_AXES, len(ranks) // 4, len(mean) // _LEAST_GENES))
    *_, axes = randomized_svd(np.nan_to_num(ranks - mean), n_axes, n_iter=2, random_state=0)
    return np.vstack([mean, axes])


def _resemblance(ranks: Floats, patterns: Floats) -> Floats:
    """Two rows: each sample's p-value, and its correlation with the first pattern.

    The p-value is that of the F-test of a regression on the patterns: the chance that shuffled
    genes follow them as closely. Both are NaN for a sample with too few genes.
    """
    found = np.full((2, len(ranks)), np.nan)
    for row, sample in enumerate(ranks):
        present = ~np.isnan(sample)
        if (n := present.sum()) < np.clip(len(sample) / 2, _LEAST_GENES, _ENOUGH_GENES):
            continue
        y, x = sample[present] - sample[present].mean(), patterns[:, present]
        x = x - x.mean(axis=1, keepdims=True)
        gram, products, total = x @ x.T, x @ y, y @ y + 1e-300
        explained = np.clip(products @ np.linalg.lstsq(gram, products)[0] / total, 0, 1)
        found[0, row] = betainc((n - len(x) - 1) / 2, len(x) / 2, 1 - explained)
        found[1, row] = products[0] / np.sqrt(gram[0, 0] * total + 1e-300)
    return found
