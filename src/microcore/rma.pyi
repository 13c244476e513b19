import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def background(ascending: NDArray[np.float32]) -> tuple[float, float, float]: ...
def subtract_background(
    values: NDArray[np.float32], mean: float, sd: float, rate: float
) -> None: ...
def summarize(
    values: NDArray[np.float32], starts: NDArray[np.intp], known_effects: _Floats | None = None
) -> tuple[_Floats, _Floats, _Floats]: ...
