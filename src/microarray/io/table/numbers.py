"""From cells to numbers, in the ways that people and spreadsheets write them."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from microarray.core.errors import InputError
from microarray.io.options import MISSING

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_ANY_NUMBER = re.compile(
    rf"[-+−]?(?:\d[\d.,'\u2019\s]*+|[.,]\d+){_EXPONENT}|[-+]?(?i:inf|infinity)"
)
_PLAIN = re.compile(rf"[-+]?(?:\d+\.?\d*|\.\d+){_EXPONENT}|[-+]?(?i:inf|infinity)", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[, '\u2019]\d{3})+(?:\.\d*)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(r"[-+−]?\d+")
_ONES = str.maketrans("23456789", "11111111")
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
        cls, cells: list[str], separator: str, decimal: str | None, has_point: bool
    ) -> "Notation":
        """Tell it from some of the cells, unless `decimal` says. `has_point` settles 1.234."""
        if decimal is not None:
            return cls(decimal, grouped=True)
        decimals: Counter[str] = Counter()
        doubtful: Counter[str] = Counter()
        small, grouped = 0, False
        forms = Counter("\0".join(cells).translate(_ONES).split("\0"))  # 1 for each digit but 0
        for form, count in forms.items():
            if not is_number(form):
                continue
            if not (marks := [mark for mark in form if mark in ".,"]):
                small += count if 0 < len(form.lstrip("-+0")) <= 3 else 0
            elif _EITHER_WAY.fullmatch(form):
                doubtful[marks[0]] += count
            else:
                grouped |= len(marks) > 1 and (marks[-1] != marks[0] or len(form) > 8)
                decimals[marks[-1] if marks.count(marks[-1]) == 1 else _other(marks[-1])] += count
        if decimals:
            mark = decimals.most_common(1)[0][0]
            return cls(mark, grouped or doubtful[_other(mark)] > 5)
        if not doubtful:
            return cls("," if separator == ";" else ".")
        mark = doubtful.most_common(1)[0][0]
        if has_point and mark == ".":
            return cls(mark)
        # Whole numbers up to 999 beside 1,234 are what counts with a thousands mark look like.
        is_usual = mark == ("," if separator == ";" else ".")
        if small > (max(5, doubtful.total() / 10) if is_usual else 0):
            example = next(filter(_EITHER_WAY.fullmatch, cells))
            raise InputError(
                f"In numbers such as {example!r}, {mark!r} could mark decimals or thousands. "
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


def _other(mark: str) -> str:
    return mark.translate(_SWAP_MARKS)
