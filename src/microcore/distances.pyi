import numpy as np
from numpy.typing import ArrayLike, NDArray

METRICS: tuple[str, ...]
LEAST_SHARED: int

class Rows:
    def __init__(self, values: ArrayLike, metric: str) -> None: ...
    def complete(
        self, strip: NDArray[np.float64], first: int, floors: NDArray[np.float64]
    ) -> int: ...

def correlations_to_distances(strip: NDArray[np.float64], absolute: bool) -> None: ...
