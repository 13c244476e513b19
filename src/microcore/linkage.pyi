from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

METHODS: tuple[str, ...]
LARGEST_DISTANCE: float

def matrix_linkage(
    distances: NDArray[np.float64], method: str, report: Callable[[int], object] | None = None
) -> NDArray[np.float64]: ...
def single_linkage(n: int, rows: Iterable[ArrayLike]) -> NDArray[np.float64]: ...
def farthest_distances(sizes: ArrayLike, rows: Iterable[ArrayLike]) -> NDArray[np.float64]: ...
def linkage_matrix(pairs: ArrayLike, heights: ArrayLike) -> NDArray[np.float64]: ...
