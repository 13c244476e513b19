import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_SAMPLES_FOR_TIES: int

def log_cdf(n_ones: int, n_zeros: int, cuts: ArrayLike | None = None) -> NDArray[np.float64]: ...
def log_cdf_with_gaps(
    n_ones: int, n_zeros: int, present: int, most: int | None = None
) -> NDArray[np.float64]: ...
def log_p_values(
    scores: NDArray[np.int32],
    n_ones: NDArray[np.int32],
    present: NDArray[np.int32],
    cuts: NDArray[np.uint8],
) -> NDArray[np.float64]: ...
