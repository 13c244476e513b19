"""Class discovery."""

import microarray as ma

from .study import Row

# fmt: off
ROWS = [
    Row("discover", lambda d: ma.discover(d.X, n_partitions=1, replicates=0, rng=0)),
    Row("subtypes", lambda d: ma.subtypes(d.X, 3, replicates=19, resamples=10, rng=0)),
]
# fmt: on
