from typing import Any

import numpy as np
from numpy.typing import NDArray

def add_quantiles(ascending: NDArray[np.floating[Any]], total: NDArray[np.float64]) -> None: ...
def assign_quantiles(
    values: NDArray[np.floating[Any]], order: NDArray[np.intp], target: NDArray[np.float64]
) -> None: ...
