"""From lines to rows of cells, each with its line number."""

import csv
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from microarray.core.errors import InputError
from microarray.io import limits
from microarray.io.table.numbers import is_number
from microarray.io.text import Text
from microarray.io.tsv import FORMULA
from microcore.text_table import Table

# Rows with quotes are split once and joined by this, so that no later step meets a quote.
_UNIT_SEPARATOR = "\x1f"
_MOST_LINES_IN_A_CELL = 50
_MOST_COLUMNS = 20 * limits.MOST_SAMPLES  # a sample may have several


class Row(NamedTuple):
    """A line that is not blank. A tuple, since there may be millions."""

    line: int
    text: str
    separator: str

    def raw_cells(self) -> list[str]:
        limits.check_limit(self.text.count(self.separator), _MOST_COLUMNS, "columns")
        return self.text.split(self.separator)

    def cells(self) -> list[str]:
        """The cells as text, without the empty ones at the end."""
        cells = clean_all(self.raw_cells())
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def first(self) -> str:
        return clean(self.text.partition(self.separator)[0])

    def has_mark(self, marks: tuple[str, ...]) -> bool:
        return self.text[:40].lower().startswith(marks)


class Rows:
    """The rows of a text, with a look ahead."""

    def __init__(self, text: Text, separator: str | None = None, quoted: bool = True) -> None:
        self.text = text
        self.separator = separator or _separator(text)
        self.last_line = 0  # of the row that was given out last
        self.end: Row | None = None  # the row that stopped `until`
        self._quoted = quoted
        self._lines = enumerate(text.lines(), start=1)
        self._lines_ahead: deque[tuple[int, str]] = deque()
        self._rest = _rows(self._lines, self._lines_ahead, self.separator, quoted)
        self._ahead: deque[Row] = deque()

    def __iter__(self) -> Iterator[Row]:
        while row := self._ahead.popleft() if self._ahead else next(self._rest, None):
            self.last_line = row.line
            yield row

    def until(self, marks: tuple[str, ...]) -> Iterator[Row]:
        """The rows before the next that starts with one of the `marks`, which is used up too."""
        for row in self:
            if row.has_mark(marks):
                self.end = row
                return
            yield row

    def take(self, what: str) -> Row:
        """The next row, which has to be there."""
        for row in self:
            return row
        raise InputError(f"The file is truncated: it ends before {what}.")

    def head(self, most: int = 1000) -> list[Row]:
        """Enough of the coming rows to judge the rest by. They are not used up."""
        head = list(_first(self, most))
        self._ahead.extendleft(reversed(head))
        return head

    def add_plain_to(self, table: Table, spare: int) -> None:
        """Let `table` use up the coming lines, for as long as they need nothing done to them."""
        if self.separator == " ":
            return
        table.add_plain(self._seen_ahead(), self.separator, self._quoted, spare)
        if not self._ahead and not self._lines_ahead:
            line = table.add_plain(self._lines, self.separator, self._quoted, spare)
            self._lines_ahead.extend([line] if line else [])
        self.last_line = max(self.last_line, table.last_line)

    def _seen_ahead(self) -> Iterator[tuple[int, str]]:
        """The lines of `head` that had no quotes. Each is used up when the next is asked for."""
        while self._ahead and self._ahead[0].separator == self.separator:
            yield self._ahead[0].line, self._ahead[0].text
            self._ahead.popleft()


def first_lines(text: Text) -> list[str]:
    """The first few lines that are not blank, to tell the format by."""
    lines = list(islice(filter(str.strip, text.lines()), 5))
    if not lines:
        raise InputError("The file is empty.")
    return lines


def clean(cell: str) -> str:
    """A cell's text, without outer spaces or the apostrophe of `guarded`."""
    cell = cell.strip()
    if cell.startswith("'") and FORMULA.match(cell):
        cell = cell[1:]
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell).replace("\xa0", " ")


def clean_all(cells: list[str]) -> list[str]:
    whole = "".join(cells)
    return list(map(str.strip if whole.isascii() and "'" not in whole else clean, cells))


def cell_name(line: int, column: int) -> str:
    """As a spreadsheet shows it.

    >>> cell_name(5, 11)
    'L5'
    """
    from xlsxwriter.utility import xl_col_to_name

    return f"{xl_col_to_name(column)}{line}"


def padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def commonest(numbers: Iterable[int]) -> int:
    """The most frequent number, and of those the greatest."""
    counts = Counter(numbers)
    return max(counts, key=lambda number: (counts[number], number), default=0)


def _first(rows: Iterable[Row], most: int) -> Iterator[Row]:
    size = 0
    for count, row in enumerate(islice(rows, most), start=1):
        yield row
        size += len(row.text)
        if size > (100_000 if count >= 25 else limits.MOST_LINE_BYTES):
            return


def _separator(text: Text) -> str:
    """The separator that cuts the first lines most evenly, and into most numbers."""
    lines = [row.text for row in Rows(text, "\n", quoted=False).head()]
    lines = [line for line in lines if not line.startswith(("#", "```"))][-30:] or lines

    def merit(separator: str) -> tuple[bool, float, int]:
        rows = list(_rows(enumerate(lines, 1), deque(), separator, quoted=True))
        counts = [row.text.count(row.separator) for row in rows]
        usual = commonest(counts[len(counts) // 2 :])
        if usual == 0:
            return False, 0, 0
        numbers = sum(map(is_number, rows[-1].text.split(rows[-1].separator, 200)[:200]))
        return separator == "\t", counts.count(usual) / len(counts), numbers

    merits = {separator: merit(separator) for separator in "\t;,|"}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][1] or not merit(" ")[1] else " "


def _rows(
    numbered: Iterator[tuple[int, str]], ahead: deque[tuple[int, str]], separator: str, quoted: bool
) -> Iterator[Row]:
    while item := ahead.popleft() if ahead else next(numbered, None):
        number, line = item
        if "\0" in line:
            raise InputError(f"Line {number} holds a zero byte: the file is damaged, or not text.")
        if separator == " " or (quoted and '"' in line):
            text = _unquoted(line, separator)
            if text is None:
                ahead.extend(islice(numbered, _MOST_LINES_IN_A_CELL - len(ahead)))
                text = _continued(line, ahead, separator)
            row = Row(number, text, _UNIT_SEPARATOR)
        else:
            row = Row(number, line, separator)
        if row.text.lstrip(row.separator + " \t\xa0\x1a"):
            yield row


def _unquoted(line: str, separator: str) -> str | None:
    """None if the quotes don't pair."""
    lines = [line.strip() if separator == " " else line]
    try:
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    return _UNIT_SEPARATOR.join(cells)


def _continued(line: str, ahead: deque[tuple[int, str]], separator: str) -> str:
    """A row whose quotes don't pair: a cell goes on in the lines `ahead`, or a quote is text."""
    joined = line
    for used, (_, following) in enumerate(ahead, start=1):
        joined += "\n" + following
        if '"' in following and (text := _unquoted(joined, separator)) is not None:
            # Two stray quotes must not swallow the whole rows between them.
            width = text.count(_UNIT_SEPARATOR)
            if line.count(separator) == following.count(separator) == width:
                break
            for _ in range(used):
                ahead.popleft()
            return text
    cells = (re.sub(r'^\s*"(.*)"\s*$', r"\1", cell) for cell in line.split(separator))
    return _UNIT_SEPARATOR.join(cells)
