import numpy as np
from numpy.typing import NDArray

def two_sided(t: NDArray[np.float64], df: NDArray[np.float64]) -> NDArray[np.float64]: ...
