from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

def ward_linkage(
    rows: ArrayLike, report: Callable[[int], object] | None = None
) -> NDArray[np.float64]: ...
def cosine_linkage(
    rows: ArrayLike, report: Callable[[int], object] | None = None
) -> NDArray[np.float64]: ...
