"""From cells to numbers, in the ways that people and spreadsheets write them."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.errors import InputError

MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "#NV", "<NA>"}
    | {"NaN", "NAN", "nan", "-nan", "NULL", "Null", "null"}
)

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_ANY_NUMBER = re.compile(
    rf"[-+−]?(?:\d[\d.,'\u2019\s]*+|[.,]\d+){_EXPONENT}|[-+]?(?i:inf|infinity)"
)
_PLAIN = re.compile(rf"[-+]?(?:\d+\.?\d*|\.\d+){_EXPONENT}|[-+]?(?i:inf|infinity)", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[, '\u2019]\d{3})+(?:\.\d*)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(r"[-+−]?\d+")
_SWAP_MARKS = str.maketrans(".,", ",.")


def is_number(cell: str) -> bool:
    """Whether `cell` is a number in anyone's notation."""
    return _ANY_NUMBER.fullmatch(cell.strip()) is not None


def is_whole(cell: str) -> bool:
    return _WHOLE.fullmatch(cell) is not None


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers."""

    decimal: str = "."
    grouped: bool = False  # whether 1,234 is known to be a thousand and more

    @classmethod
    def of(
        cls, cells: Iterable[str], separator: str, decimal: str | None, has_point: bool
    ) -> "Notation":
        """Tell it from some of the cells, unless `decimal` says. `has_point` settles 1.234."""
        if decimal is not None:
            return cls(decimal, grouped=True)
        decimals: Counter[str] = Counter()
        doubtful, wholes, grouped = [], [], False
        for cell in filter(is_number, cells):
            marks = [mark for mark in cell if mark in ".,"]
            if not marks:
                wholes.append(cell)
            elif _EITHER_WAY.fullmatch(cell):
                doubtful.append(cell)
            else:
                grouped |= len(marks) > 1 and (marks[-1] != marks[0] or len(cell) > 8)
                decimals[marks[-1] if marks.count(marks[-1]) == 1 else _other(marks[-1])] += 1
        if decimals:
            mark = decimals.most_common(1)[0][0]
            return cls(mark, grouped or sum(_other(mark) in cell for cell in doubtful) > 5)
        if not doubtful:
            return cls("," if separator == ";" else ".")
        mark = Counter(cell[-4] for cell in doubtful).most_common(1)[0][0]
        if has_point and mark == ".":
            return cls(mark)
        # Whole numbers up to 999 beside 1,234 are what counts with a thousands mark look like.
        small = sum(0 < len(cell.lstrip("-+0")) <= 3 for cell in wholes)
        is_usual = mark == ("," if separator == ";" else ".")
        if small > (max(5, len(doubtful) / 10) if is_usual else 0):
            raise InputError(
                f"In numbers such as {doubtful[0]!r}, {mark!r} could mark decimals or thousands. "
                "Say which mark is the decimal one with --decimal (in Python, decimal=)."
            )
        return cls(mark)

    def number(self, cell: str) -> float | None:
        """The value of one cell: NaN if it is missing, and None if it is no number."""
        text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
        if text in MISSING:
            return math.nan
        if self.decimal == ",":
            text = text.translate(_SWAP_MARKS)
        if _GROUPED.fullmatch(text) and (self.grouped or not _EITHER_WAY.fullmatch(text)):
            text = re.sub("[, '\u2019]", "", text)
        return float(text) if _PLAIN.fullmatch(text) else None

    def numbers(self, cells: str, exact: bool) -> Floats | None:
        """The values of cells that each end in a line feed; None if any needs `number`.

        Before version 3, pandas may miss the last bit of a long number. `exact` mends that.
        """
        data = cells.encode()
        try:
            column = pd.read_csv(
                io.BytesIO(b"0\n" + data),  # with a number among them, TRUE is not read as 1
                sep="\x1f",
                header=None,
                dtype=np.float64,
                decimal=self.decimal,
                na_values=list(MISSING),
                keep_default_na=False,
                skip_blank_lines=False,
                quoting=csv.QUOTE_NONE,
                low_memory=False,
            )
            values = np.array(column.to_numpy()[1:, 0])
            if exact and self.decimal == "." and _has_long_numbers(data):
                present = ~np.isnan(values)
                values[present] = np.array(data.split(b"\n")[:-1], object)[present].astype(float)
        except (ValueError, IndexError):
            return None
        return values


def _has_long_numbers(data: bytes) -> bool:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return bool(np.diff(ends, prepend=-1).max() > 16) or b"e" in data or b"E" in data


def _other(mark: str) -> str:
    return mark.translate(_SWAP_MARKS)
