import numpy as np
from numpy.typing import ArrayLike, NDArray

def centre(
    values: ArrayLike,
    missing: float = ...,
    factor: float = 1,
    normalise: bool = False,
    at_mean: bool = True,
    simd: str | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
