import numpy as np
from numpy.typing import NDArray

def lowess_points(
    x: NDArray[np.float64], y: NDArray[np.float64], span: float, reweightings: int = 3
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
