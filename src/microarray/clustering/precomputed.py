"""Distances that the caller brings."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from microarray.core.arrays import ArrayLike, Floats
from microarray.core.errors import InputError
from microcore.linkage import LARGEST_DISTANCE

# How far a square matrix may be from symmetric, as a share of its largest distance.
_TOLERANCE = 1e-6
_ITEMS_FOR_EUCLIDEAN_CHECK = 300


class Precomputed:
    """A square matrix, or a condensed one as SciPy's `pdist` gives. It is not copied."""

    unit = 1.0

    def __init__(self, distances: ArrayLike | pd.DataFrame) -> None:
        try:
            cells = self._cells = np.asarray(distances)
        except ValueError:
            raise InputError("The rows of the distance matrix differ in length.") from None
        self.n = len(cells) if cells.ndim == 2 else math.isqrt(2 * cells.size) + 1
        shapes = (self.n, self.n), (self.n * (self.n - 1) // 2,)
        if self.n < 2 or cells.shape not in shapes or cells.dtype.kind not in "biuf":
            raise InputError(
                "Precomputed distances must be numbers for two items or more, in a square matrix "
                f"or a condensed one, not {cells.dtype} of shape {cells.shape}."
            )
        self.names = distances.index if isinstance(distances, pd.DataFrame) else range(self.n)
        self._slack = _TOLERANCE * float(np.fmax.reduce(cells, None))
        if cells.ndim == 2 and (own := ~(np.abs(cells.diagonal()) <= self._slack)).any():
            first = int(own.argmax())
            raise self._refusal(
                first, first, "An item is at distance 0 from itself; for correlations, pass 1 − r."
            )

    def later_rows(self) -> Iterator[Floats]:
        """For i = n − 2, ..., 0, the distances from item i to the items after it."""
        for row in reversed(range(self.n - 1)):
            later = self._later(row).astype(np.float64)
            # 1 − r can round to just under 0.
            if not (valid := (later >= -self._slack) & (later <= LARGEST_DISTANCE)).all():
                column = row + 1 + int(valid.argmin())
                raise self._refusal(row, column, f"It must be from 0 to {LARGEST_DISTANCE:g}.")
            if self._cells.ndim == 2:
                alike = np.abs(later - self._cells[row + 1 :, row]) <= self._slack
                if not alike.all():
                    column = row + 1 + int(alike.argmin())
                    back = self._cells[column, row]
                    raise self._refusal(row, column, f"The way back is {back}; they must agree.")
            yield np.maximum(later, 0)

    def is_euclidean(self) -> bool:
        """False if some of the items are such that no points have their distances."""
        chosen = np.arange(0, self.n, -(-self.n // _ITEMS_FOR_EUCLIDEAN_CHECK))
        squares = np.zeros((len(chosen), len(chosen)))
        for k, row in enumerate(chosen[:-1]):
            squares[k, k + 1 :] = self._later(row)[chosen[k + 1 :] - row - 1]
        squares = (squares + squares.T) ** 2
        squares -= squares.mean(axis=0)
        spectrum = np.linalg.eigvalsh(squares.mean(axis=1, keepdims=True) - squares)
        return bool(spectrum[0] >= -1e-3 * spectrum[-1])  # Distances may have been rounded.

    def _later(self, row: int) -> np.ndarray:
        if self._cells.ndim == 2:
            return self._cells[row, row + 1 :]
        start = row * (2 * self.n - row - 1) // 2
        return self._cells[start : start + self.n - 1 - row]

    def _refusal(self, row: int, column: int, problem: str) -> InputError:
        value = self._cells[row, row] if row == column else self._later(row)[column - row - 1]
        return InputError(
            f"The distance from {str(self.names[row])!r} to {str(self.names[column])!r} is "
            f"{value}. {problem}"
        )
