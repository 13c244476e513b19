"""What the training samples look like, to tell a new sample that is unlike them."""

from dataclasses import dataclass

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.scale import apparent_scale
from microarray.stats.moments import medians

MOST_GENES = 500
# With fewer genes, a sample's class can't be told from its level.
_LEAST_GENES = 10


@dataclass(frozen=True, eq=False)
class Profile:
    """The training samples' mean and spread in some genes, and how far a sample may stray.

    A sample is measured in three ways. Its level is its median difference from the mean, in the
    `steady` genes. Its distance is its mean difference once the
    level is taken away, in units of the spread. Its correlation is that with the mean.
    """

    genes: Ints  # positions among the estimator's input
    centre: Floats
    spread: Floats
    steady: Bools
    most_level: float
    most_distance: float
    least_correlation: float
    linear: bool  # if the estimator takes unlogged values, all of this is of their logarithms

    @classmethod
    def learn(cls, genes: Ints, values: Floats, codes: Ints) -> "Profile | None":
        """Set the limits from the training `values` of `genes`, each sample against the others."""
        linear = apparent_scale(values) == "linear"
        values = _logarithms(values) if linear else values
        counts = np.count_nonzero(~np.isnan(values), axis=0)
        usable = counts >= 4
        genes, values, counts = genes[usable], values[:, usable], counts[usable]
        if len(genes) < _LEAST_GENES:
            return None
        centre = np.nanmean(values, axis=0)
        offsets = (values - centre) * counts / (counts - 1)
        squares = np.nansum((values - centre) ** 2, axis=0)
        deviations = np.sqrt(squares / (counts - 1))
        if not (varying := deviations[deviations > 1e-9 * np.abs(centre)]).size:
            return None
        usual = float(np.median(varying))
        others = np.sqrt(np.maximum(squares - offsets * (values - centre), 0) / (counts - 2))
        steady = _steady(values - centre, centre, codes)
        level, distance, correlation = _measures(values, values - offsets, others + usual, steady)
        if not (measured := ~np.isnan(level)).any():
            return None
        # A decile of each class: one bad array must not widen the limits, but a rare class must.
        marks = np.array([np.abs(level), distance, -correlation])[:, measured]
        by_class = [marks[:, codes[measured] == code] for code in np.unique(codes[measured])]
        far = np.max([np.quantile(own, 0.9, axis=1) for own in by_class], axis=0).tolist()
        chance = 4 / len(genes) ** 0.5
        return cls(
            genes,
            centre,
            deviations + usual,
            steady,
            most_level=max(2 * far[0], usual / 2),
            most_distance=(1.75 + chance) * far[1],
            # Centred genes have no mean profile to resemble.
            least_correlation=-far[2] / 3 if -far[2] > max(0.4, chance) else -1.0,
            linear=linear,
        )

    def excess_level(self, values: Floats) -> Floats:
        """The level of each sample whose level is past the limit, and 0 for the others."""
        level, _, _ = self._measured(values)
        return np.where(np.abs(level) > self.most_level, level, 0.0)

    def unlike(self, values: Floats) -> Bools:
        """Which samples are past a limit. One that lacks most of `genes` is not judged."""
        level, distance, correlation = self._measured(values)
        return (
            (np.abs(level) > self.most_level)
            | (distance > self.most_distance)
            | (correlation < self.least_correlation)
        )

    def _measured(self, values: Floats) -> Floats:
        logs = _logarithms(values) if self.linear else values
        return _measures(logs, self.centre, self.spread, self.steady)


def _logarithms(values: Floats) -> Floats:
    """log2 for all but the values near 0, and defined below it."""
    return np.arcsinh(values / 2) / np.log(2)


def _steady(centred: Floats, centre: Floats, codes: Ints) -> Bools:
    """The brighter half, which no floor touches, of the genes that the classes hardly move."""
    centred, members = np.nan_to_num(centred), np.eye(codes.max() + 1)[codes].T
    between = ((members @ centred) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0)
    explained = between / ((centred**2).sum(axis=0) + 1e-300)
    unmoved = explained <= max(0.25, np.median(explained))
    return unmoved & (centre >= np.median(centre[unmoved]))


def _measures(values: Floats, expected: Floats, spread: Floats, steady: Bools) -> Floats:
    """Rows of levels, distances and correlations; NaN for a sample with too few values."""
    present = ~np.isnan(values)
    enough = (present.mean(axis=1) >= 0.5) & present[:, steady].any(axis=1)
    expected, spread = (np.broadcast_to(a, values.shape)[enough] for a in (expected, spread))
    given, expected = values[enough], np.where(present[enough], expected, np.nan)
    level = medians((given - expected)[:, steady], axis=1)
    distance = np.nanmean(np.abs(given - expected - level[:, None]) / spread, axis=1)
    a, b = (np.nan_to_num(m - np.nanmean(m, axis=1, keepdims=True)) for m in (given, expected))
    norms = np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))
    measures = np.full((3, len(values)), np.nan)
    measures[:, enough] = level, distance, np.clip(np.vecdot(a, b) / (norms + 1e-300), -1, 1)
    return measures
