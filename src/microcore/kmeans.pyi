import numpy as np
from numpy.typing import ArrayLike, NDArray

def hartigan(
    rows: ArrayLike,
    k: int,
    rng: np.random.Generator,
    *,
    spherical: bool = False,
    simd: str | None = None,
) -> tuple[NDArray[np.intp], float]: ...
