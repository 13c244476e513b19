import numpy as np
from numpy.typing import ArrayLike, NDArray

class ZeroFilled:
    def __init__(self, rows: ArrayLike, origin: ArrayLike) -> None: ...
    @property
    def values(self) -> NDArray[np.float64]: ...
    @property
    def counts(self) -> NDArray[np.intp]: ...
    def nearest(
        self,
        block: NDArray[np.float64],
        first: int,
        lengths: NDArray[np.float64],
        squares: NDArray[np.float64],
    ) -> NDArray[np.intp]: ...
    def add(
        self,
        rows: ArrayLike,
        labels: ArrayLike,
        sign: float,
        sums: NDArray[np.float64],
        counts: NDArray[np.float64],
    ) -> None: ...
    def residual_squares(self, prototypes: ArrayLike, labels: ArrayLike) -> NDArray[np.float64]: ...
    def filled(self) -> NDArray[np.float64]: ...
