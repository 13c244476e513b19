import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_CELLS: int

def subset_sum_counts(scores: ArrayLike, size: int) -> tuple[int, NDArray[np.float64]]: ...
