import numpy as np
from numpy.typing import ArrayLike, NDArray

from microcore.tnom import SortedGenes

MOST_SAMPLES: int

class RankedGenes:
    def __new__(cls, genes: SortedGenes) -> RankedGenes: ...
    @property
    def testable(self) -> NDArray[np.bool_]: ...
    def flip_counts(self, labels: ArrayLike, most: int) -> NDArray[np.int32]: ...
