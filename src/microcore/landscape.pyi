import numpy as np
from numpy.typing import ArrayLike, NDArray

from microcore.flips import RankedGenes

MOST_CLASSES: int

class Landscape:
    def __new__(
        cls,
        ranked: RankedGenes,
        used: ArrayLike,
        caps: ArrayLike,
        log_p: ArrayLike,
        n_classes: int = 2,
        least_size: int = 1,
        least_genes: int = 1,
    ) -> Landscape: ...
    def scores(self, partitions: ArrayLike) -> NDArray[np.float64]: ...
    def moves(self, partition: ArrayLike) -> NDArray[np.float64]: ...
    def climb(self, starts: ArrayLike) -> tuple[NDArray[np.uint8], list[list[float]]]: ...
    def anneal(
        self, start: ArrayLike, temperatures: ArrayLike, rng: np.random.Generator
    ) -> tuple[NDArray[np.uint8], NDArray[np.float64]]: ...
