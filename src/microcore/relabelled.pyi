from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

KINDS: tuple[str, ...]

class Packed(NamedTuple):
    values: NDArray[np.float64]
    n_genes: int
    kind: str
    scores: NDArray[np.float64] | None

def pack(
    values: NDArray[np.float64],
    kind: str,
    scores: ArrayLike | None = None,
    genes: ArrayLike | None = None,
) -> Packed: ...
def effects_and_variances(
    packed: Packed, labellings: ArrayLike, simd: str | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def step_down_counts(
    packed: Packed, labellings: ArrayLike, bars: NDArray[np.float64], simd: str | None = None
) -> NDArray[np.int64]: ...
