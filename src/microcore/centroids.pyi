from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Moments(NamedTuple):
    counts: NDArray[np.float64]
    centres: NDArray[np.float64]
    differences: NDArray[np.float64]
    deviations: NDArray[np.float64]

def fold_moments(
    values: ArrayLike,
    classes: ArrayLike,
    n_classes: int,
    folds: ArrayLike,
    n_folds: int,
    *,
    simd: str | None = None,
) -> Moments: ...
def path_scores(
    values: ArrayLike,
    folds: ArrayLike,
    centres: ArrayLike,
    differences: ArrayLike,
    scales: ArrayLike,
    errors: ArrayLike,
    thresholds: ArrayLike,
    *,
    simd: str | None = None,
) -> NDArray[np.float64]: ...
