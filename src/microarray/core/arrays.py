"""Names for the array types in annotations.

A long union is a `TypeAliasType`, so that `help` shows its name and not its members.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeAliasType

ArrayLike = TypeAliasType("ArrayLike", np.typing.ArrayLike)
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
