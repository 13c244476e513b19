from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

def centroid_merges(
    rows: ArrayLike,
    method: str,
    metric: str,
    until: int = 1,
    report: Callable[[int], object] | None = None,
    threads: int = 1,
) -> tuple[NDArray[np.intp], NDArray[np.float64]]: ...
