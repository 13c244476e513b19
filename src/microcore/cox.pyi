from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

class CoxFits(NamedTuple):
    coefficient: NDArray[np.float64]
    standard_error: NDArray[np.float64]
    likelihood_ratio: NDArray[np.float64]
    score: NDArray[np.float64]
    n_samples: NDArray[np.float64]
    n_events: NDArray[np.float64]

def fit_cox(
    values: NDArray[np.float64],
    time: ArrayLike,
    event: ArrayLike,
    covariates: ArrayLike | None = None,
    *,
    simd: str | None = None,
) -> CoxFits: ...
