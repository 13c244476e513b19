import numpy as np
from numpy.typing import ArrayLike, NDArray

def moments_by_group(values: ArrayLike, codes: ArrayLike | None = None) -> NDArray[np.float64]: ...
