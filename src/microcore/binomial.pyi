import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_TRIALS: int

def log_tail(observed: ArrayLike, n: ArrayLike, log_p: ArrayLike) -> NDArray[np.float64]: ...
