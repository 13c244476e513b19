import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_SAMPLES: int

def sort_rows(
    values: ArrayLike,
) -> tuple[NDArray[np.int32], NDArray[np.uint8], NDArray[np.int32]]: ...
def mid_ranks(values: ArrayLike) -> NDArray[np.float64]: ...
