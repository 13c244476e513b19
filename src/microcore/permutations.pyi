import numpy as np
from numpy.typing import ArrayLike, NDArray

def count_reaching(statistics: ArrayLike, bars: ArrayLike) -> NDArray[np.int64]: ...
