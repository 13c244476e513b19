from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

class Fits(NamedTuple):
    coefficients: NDArray[np.float64]
    last_variance: NDArray[np.float64]
    tested_squares: NDArray[np.float64]
    residual_squares: NDArray[np.float64]
    residual_df: NDArray[np.float64]
    mean: NDArray[np.float64]
    constant: NDArray[np.bool_]

def fit_rows(
    values: NDArray[np.float64],
    basis: NDArray[np.float64],
    tested: int,
    weights: NDArray[np.float64] | None = None,
    groups: NDArray[np.intp] | None = None,
    residuals: NDArray[np.float64] | None = None,
    aliased_as_zero: bool = ...,
) -> Fits: ...

class Between(NamedTuple):
    squares: NDArray[np.float64]
    df: NDArray[np.float64]
    share: NDArray[np.float64]

def subject_correlations(
    values: NDArray[np.float64],
    basis: NDArray[np.float64],
    subjects: NDArray[np.integer],
    least: float,
    most: float,
    weights: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]: ...
def fit_correlated_rows(
    values: NDArray[np.float64],
    basis: NDArray[np.float64],
    tested: int,
    subjects: NDArray[np.integer],
    correlation: float,
    weights: NDArray[np.float64] | None = None,
) -> tuple[Fits, Between]: ...
