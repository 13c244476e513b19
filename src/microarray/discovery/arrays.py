"""The arrays as discovery sees them: logged, normalised, less batches, and with outliers known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from microarray.clustering.items import centred, row_means, unit_length
from microarray.clustering.pca import pca
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, listed
from microarray.core.matrix import Matrix
from microarray.core.scale import Scale
from microarray.core.subsample import subsample
from microarray.discovery.algebra import nearest_class, precision
from microarray.discovery.associations import array_traits
from microarray.discovery.markers import Markers
from microarray.discovery.partitions import comparisons
from microarray.preprocessing.level import LEAST_GENES, some_genes
from microarray.preprocessing.quality import unlike_the_others
from microarray.stats.moments import medians

MOST_SAMPLES = 5_000
# The test's time grows with the square of the samples. So many hold five of a class of 1%.
SEARCHED_SAMPLES = 500
_MOST_PER_GENE = 20  # with more, a large matrix is probably the wrong way round
_ASSIGNING_GENES = 50  # for each class
_DESCRIBING_GENES = 1000
_MOST_MISSING = 0.2
_MOST_SPREAD = 2.5  # an array's, as a multiple of the median array's, or the other way round
# An outlying array is not odd if it correlates this well with three others, and is not noisy.
_ALIKE, _LEAST_MATES, _MOST_NOISE = 0.5, 3, 1.5
# More than this share of the arrays are a kind of their own.
_MOST_ODD = 0.2
# Along a normal gradient, this leaves a shift between batches of under one SD.
_MOST_WIDENING = 1.2


@dataclass(frozen=True, eq=False)
class Arrays:
    """The genes of a matrix that can be searched, in all of its samples or in a subsample."""

    whole: Matrix
    searched: Bools  # by sample of `whole`
    matrix: Matrix  # of those samples, as is all that follows
    genes: Ints  # their places in the matrix
    logs: Floats  # genes × samples
    values: Floats  # the same, normalised
    odd: Bools  # by sample: it takes no part in the search
    _unlog: Callable[[Floats], Floats]

    @classmethod
    def of(cls, whole: Matrix, size: int = SEARCHED_SAMPLES, *, as_given: bool = False) -> Self:
        """With `as_given`, all genes that vary are kept, and no array is normalised or odd."""
        n, matrix = len(whole.samples), whole
        if n > MOST_SAMPLES and (size > MOST_SAMPLES or n > _MOST_PER_GENE * len(whole.genes)):
            raise InputError(
                f"Class discovery searches {MOST_SAMPLES:,} samples at most, and subsamples up to "
                f"{_MOST_PER_GENE} samples per gene, but X has {n:,} rows. If those are genes, "
                "pass X.T."
            )
        if not (searched := subsample(n, size)).all():
            _searchable(whole, with_sparse=as_given)  # refuses a sample without values
            matrix = replace(whole.take_samples(searched), known=whole.scale)
        genes = _searchable(matrix, with_sparse=as_given)
        rows = matrix.values.T if len(genes) == len(matrix.genes) else matrix.values.T[genes]
        logs, unlog = _on_log_scale(np.ascontiguousarray(rows), matrix.scale)
        if as_given or len(genes) < LEAST_GENES:
            odd = np.zeros(logs.shape[1], dtype=bool)
            return cls(whole, searched, matrix, genes, logs, logs, odd, unlog)
        normalised = _normalised(logs.T)
        noise = _noise(some_genes(normalised).T)
        odd = _odd(some_genes(logs.T), some_genes(normalised), noise)
        values = _shrunk(np.ascontiguousarray(normalised.T), noise)
        if not (varies := _varies(without(values, odd))).any():
            return cls.of(whole, size, as_given=True)
        if not varies.all():
            genes, logs, values = genes[varies], logs[varies], values[varies]
        return cls(whole, searched, matrix, genes, logs, values, odd, unlog)

    @cached_property
    def traits(self) -> pd.DataFrame:
        """All arrays' brightness, spread and missing values, before normalisation."""
        logs = self.logs if self.searched.all() else self._logs_of_all(self._describing)
        return array_traits(logs, self.whole.samples)

    @property
    def _describing(self) -> Ints:
        """Enough genes to tell each array's level and spread."""
        return self.genes[:: 1 + len(self.genes) // _DESCRIBING_GENES]

    def _logs_of_all(self, genes: Ints) -> Floats:
        return _on_log_scale(self.whole.values.T[genes], self.whole.scale)[0]

    def values_of_all(self, rows: Ints) -> Floats:
        """Those rows of `values`, for the samples that were not searched too."""
        if self.searched.all():
            return self.values[rows]
        logs = self._logs_of_all(np.concatenate([self.genes[rows], self._describing]))
        return (logs if self.values is self.logs else _normalised(logs.T).T)[: len(rows)].copy()

    def markers_of_all(self, labels: Ints) -> Floats:
        """Genes × all samples, standardised: the markers of the searched samples' classes."""
        classes = comparisons(labels[None], int(labels.max()) + 1)[0]
        rows = Markers(self.values).of(classes, _ASSIGNING_GENES)
        return unit_length(centred(self.values_of_all(rows), 0))

    def labels_of_all(self, labels: Ints, markers: Floats | None = None) -> Ints:
        """The searched samples' `labels`, and for each other one the nearest class mean."""
        if self.searched.all():
            return labels
        every = np.full(len(self.searched), -1)
        every[self.searched] = labels
        found = np.unique(labels)
        markers = self.markers_of_all(labels) if markers is None else markers
        nearest = found[nearest_class(markers, every == found[:, None])]
        return np.where(self.searched, every, nearest)

    def with_odd(self, labels: Ints, markers: Ints) -> Ints:
        """The other arrays' `labels`, and for each odd one the class nearest on the `markers`."""
        every = np.full(len(self.odd), -1)
        every[~self.odd] = labels
        classes = every == np.arange(every.max() + 1)[:, None]
        nearest = nearest_class(unit_length(centred(self.values[markers], 0)), classes)
        return np.where(self.odd, nearest, every)

    def in_given_units(self, rows: Ints | Bools) -> Floats:
        """Those rows of `values`, on the scale that the matrix has."""
        if self.values is self.logs:
            return self.matrix.values.T[self.genes[rows]]
        return self._unlog(self.values[rows])


def without(values: Floats, odd: Bools) -> Floats:
    """Genes × the samples that are not `odd`. Usually none is, and nothing is copied."""
    return values[:, ~odd] if odd.any() else values


def _normalised(logs: Floats) -> Floats:
    """Samples × genes, less each array's least-squares line on the median array.

    Unlike `ma.level` this is linear, so it can't bend one normal class out of shape, and is fitted
    to all genes: on the steady ones alone, known classes are lost.
    """
    typical = medians(logs, axis=0)
    residuals = logs - typical
    residuals -= row_means(residuals)
    low, high = np.quantile(typical, [0.25, 0.75])
    # Where genes have much the same level, as in ratios, the median array may be a class's
    # markers. Then most genes lie close together, or many arrays seem to have absurd spreads.
    if high - low > np.median(np.nanstd(some_genes(logs), axis=0)) / 2:
        line = typical - typical.mean()
        slopes = row_means(residuals * line) / line.var()
        if np.mean((1 + slopes > 1 / _MOST_SPREAD) & (1 + slopes < _MOST_SPREAD)) > 0.85:
            residuals -= slopes * line
    level = np.add(residuals, typical, out=residuals)
    # Values at a floor or a ceiling stay tied, lest they rank the arrays by their shifts.
    for limit, bound in (np.nanmin(logs), np.maximum), (np.nanmax(logs), np.minimum):
        if np.count_nonzero(at_limit := logs == limit) > len(logs):
            level = np.where(at_limit, limit, bound(level, limit))
    return level


def _varies(values: Floats) -> Bools:
    return np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)


def _searchable(matrix: Matrix, with_sparse: bool) -> Ints:
    """The genes that vary. Sparse ones separate classes by chance, and would drown the others."""
    searched = np.flatnonzero(_varies(matrix.values.T))
    if searched.size == 0:
        raise InputError("No gene varies between the samples, so they can't form classes.")
    missing = np.isnan(matrix.values.T)
    if not with_sparse:
        shares = missing.mean(axis=1)[searched]
        searched = searched[shares <= max(_MOST_MISSING, np.median(shares))]
    if (empty := np.flatnonzero(missing[searched].all(axis=0))).size:
        raise InputError(
            f"No gene that can be searched has a value in {listed(matrix.samples[empty])}. "
            f"Leave {'that sample' if empty.size == 1 else 'those samples'} out."
        )
    return searched


def _on_log_scale(values: Floats, scale: Scale) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The logarithms, which variances need, and the way back from them."""
    if scale.name == "linear" and scale.is_relative and np.nanmin(values) > 0:
        return np.log(values), np.exp
    if scale.name in ("linear", "counts"):
        # Unlike a floor, this makes no ties of faint and negative intensities.
        unit = np.quantile(values[values > 0], 0.25)
        return np.arcsinh(values / unit), lambda logs: unit * np.sinh(logs)
    return values, np.asarray


def _noise(values: Floats) -> Floats:
    """What the other arrays can't predict of each, as a multiple of the median array's.

    Its whole spread would not do: dividing by that turns a strong gradient into two classes.
    """
    residuals, present = centred(values, 0), ~np.isnan(values)
    inverse = precision(residuals)
    errors = np.abs(residuals @ inverse * present).sum(axis=0) / present.sum(axis=0).clip(1)
    # An error also holds the others' noise, and the more of it the further out the array lies.
    noise = errors / np.linalg.norm(inverse, axis=0) + 1e-100
    return noise / np.median(noise)


def _odd(given: Floats, normalised: Floats, noise: Floats) -> Bools:
    """The outlying rows of samples × genes, but for a rare class or the far end of a gradient."""
    still = unlike_the_others(normalised)
    odd = still | unlike_the_others(given)
    residuals = unit_length(np.nan_to_num(given - medians(given, axis=0)))
    # One that normalisation cures had a fault, whichever sound arrays it is like.
    mates = ((residuals[odd] @ residuals.T > _ALIKE) & (odd | still[odd, None])).sum(axis=1) - 1
    odd[odd] = (mates < _LEAST_MATES) | (noise[odd] > _MOST_NOISE)
    return odd & (odd.mean() <= _MOST_ODD)


def _shrunk(values: Floats, noise: Floats) -> Floats:
    """Genes × samples with no array noisier than the median, lest it be every gene's extreme."""
    # Values at a common floor or ceiling stay tied.
    is_free = (values > np.nanmin(values)) & (values < np.nanmax(values))
    excess = centred(values, 0)
    excess *= 1 - 1 / noise.clip(1)
    return np.subtract(values, excess, out=values, where=is_free)


def with_classes_restored(given: Floats, corrected: Floats) -> Floats:
    """Samples × genes less their batch means, but for the shifts that the batches' classes explain.

    A batch's mean also holds its mix of classes, so removing it splits each class in pieces. Along
    a principal axis within the batches, removing a true batch effect narrows the samples' range,
    and removing such a mix does not.
    """
    searched = subsample(len(given), SEARCHED_SAMPLES)
    within = pca(corrected[searched])
    scores, axes = within.scores.to_numpy(), within.loadings.to_numpy()
    restored = given - corrected
    restored[np.isnan(restored)] = 0
    shifts = restored @ axes
    is_mix = np.ptp(scores + shifts[searched], axis=0) <= _MOST_WIDENING * np.ptp(scores, axis=0)
    np.matmul(axes[:, is_mix], shifts[:, is_mix].T, out=restored.T)
    return np.add(restored, corrected, out=restored)
