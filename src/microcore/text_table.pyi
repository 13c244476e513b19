from collections.abc import Iterator, Set

import numpy as np
from numpy.typing import NDArray

class Table:
    n_rows: int
    last_line: int
    texts: tuple[list[str], ...]
    def __init__(
        self,
        values: NDArray[np.float64],
        width: int,
        numbers: list[int],
        texts: list[int],
        mark: str,
        missing: Set[str],
    ) -> None: ...
    def add(self, line: str, separator: str) -> list[tuple[int, str]]: ...
    def add_plain(
        self, numbered_lines: Iterator[tuple[int, str]], separator: str, quoted: bool, spare: int
    ) -> tuple[int, str] | None: ...

def number_lines(
    values: NDArray[np.float64], separator: str, missing: str, digits: int = 0
) -> list[str]: ...
