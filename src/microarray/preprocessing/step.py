"""What every step of preparation is, and the checks of a stored one."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.kinds import like
from microarray.core.matrix import Matrix, as_matrix

Description = tuple[str, dict[str, Any]]
"""What a step did: in sentences, and as facts in JSON's types. Both are empty if it did nothing."""


@dataclass(eq=False, repr=False)
class Step:
    """A step learns from samples × genes, and then treats each sample on its own.

    Its fields are its options, and what it learns ends in ``_``.
    """

    key: ClassVar[str]  # its name in a stored recipe, which never changes
    selects: ClassVar[bool] = False  # whether other genes come out than go in

    n_jobs: int | None = field(default=None, init=False)

    def fit(self, values: Floats) -> Self:
        raise NotImplementedError

    def transform(self, values: Floats) -> Floats:
        raise NotImplementedError

    def describe(self, values: Floats) -> Description:
        """What `transform` does to `values`."""
        raise NotImplementedError

    def store(self) -> Any:
        """All that `transform` needs, in JSON's types."""
        raise NotImplementedError

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        """The step that `store` described, for so many genes. Whatever does not fit raises."""
        raise NotImplementedError

    def needs_most_genes(self) -> bool:
        """Whether a gene's result depends on the sample's other genes."""
        return not self.selects

    def sources(self) -> Ints | None:
        """The inputs whose annotations the outputs take, if not all in their order."""
        return None

    def names(self, inputs: pd.Index) -> pd.Index:
        """The genes that come out."""
        return inputs if (kept := self.sources()) is None else inputs[kept]

    def apply(self, X: Any, matrix: Matrix) -> Any:
        """`transform` the `matrix` of any kind of thing, and keep its names and annotations."""
        names = self.names(matrix.genes) if self.selects else None
        return like(X, self.transform(matrix.values), self.sources(), names)

    def fit_apply(self, X: Any) -> Any:
        matrix = as_matrix(X)
        return self.fit(matrix.values).apply(X, matrix)


def stored_numbers(items: Any, count: int | None = None) -> Floats:
    numbers = np.array(items, dtype=np.float64)
    if numbers.ndim != 1 or count not in (None, len(numbers)) or not np.isfinite(numbers).all():
        raise ValueError("a list of numbers is damaged")
    return numbers


def stored_number(item: Any) -> float | None:
    return None if item is None else float(stored_numbers([item])[0])


def stored_positions(items: Any, limit: int, dimensions: int = 1) -> Ints:
    positions = np.array(items, dtype=np.intp)
    if positions.ndim != dimensions or positions.min() < 0 or positions.max() >= limit:
        raise ValueError("a gene's position is out of range")
    return positions
