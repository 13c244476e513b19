import numpy as np
from numpy.typing import ArrayLike, NDArray

def tail_chances(
    scores: ArrayLike, sizes: ArrayLike | None, bounds: ArrayLike, *, simd: str | None = None
) -> NDArray[np.float64]: ...
def subset_sum_counts(scores: ArrayLike, size: int) -> tuple[int, NDArray[np.float64]]: ...
