import numpy as np
from numpy.typing import ArrayLike, NDArray

MEASURES: tuple[str, ...]
ALIGNMENT: int

class SharedColumns:
    def __init__(
        self,
        points: ArrayLike,
        values: ArrayLike,
        measure: str,
        least: int,
        simd: str | None = None,
    ) -> None: ...
    def correct(self, strip: NDArray[np.float64], first: int) -> None: ...
