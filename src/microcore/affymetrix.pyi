import numpy as np
from numpy.typing import NDArray

def text_cells(
    data: bytes, cols: int, rows: int
) -> tuple[NDArray[np.int32], NDArray[np.float32], int]: ...
def layout_probes(
    data: bytes, n_units: int, version: int = 0, table: int = 0
) -> tuple[NDArray[np.int32], list[str]]: ...
