"""The samples that stand for a large study, where all would take long and tell no more."""

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Ints

_LEAST_PER_GROUP = 20


def subsample(
    n_samples: int, size: int, groups: Ints | None = None, subjects: Ints | None = None
) -> Bools:
    """About `size` samples at random, or all if there are no more. The seed is fixed.

    A subject's samples stay together, and each of the `groups` keeps 20 samples if it has them.

    Examples
    --------
    >>> int(subsample(1000, 100).sum()), bool(subsample(80, 100).all())
    (100, True)
    """
    if n_samples <= size:
        return np.ones(n_samples, dtype=bool)
    units = np.arange(n_samples) if subjects is None else pd.factorize(subjects)[0]
    # Not a plain seed: a simulation may have drawn its classes with that, and one would be chosen.
    rng = np.random.default_rng(np.random.SeedSequence(0, spawn_key=(n_samples,)))
    lots = pd.Series(rng.random(n_samples)[units])
    chosen = lots.rank(method="min") <= size
    if groups is not None:
        chosen |= lots.groupby(groups).rank(method="dense") <= _LEAST_PER_GROUP
    return np.isin(units, units[chosen])
