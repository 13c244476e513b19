"""Writing delimited text, in which users' text stays text."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from isal import igzip

FORMULA = re.compile(r"'*[=+\-@]")
_BREAKS_A_CELL = re.compile(r'["\r\n]')


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """In UTF-8, and gzipped if the name says so. A blank line would be passed over by readers."""
    is_packed = path.suffix.lower() == ".gz"
    stream = igzip.IGzipFile(path, "wb", 2, mtime=0) if is_packed else path.open("wb")
    with io.TextIOWrapper(stream, "utf-8", newline="") as file:
        file.writelines((line or '""') + "\n" for line in lines)


def as_line(cells: Sequence[str], separator: str = "\t") -> str:
    """With quotes where they are needed (RFC 4180)."""

    def is_plain(text: str) -> bool:
        return separator not in text and not _BREAKS_A_CELL.search(text)

    if not is_plain("".join(cells)):
        cells = [c if is_plain(c) else '"{}"'.format(c.replace('"', '""')) for c in cells]
    return separator.join(cells)


def guarded(cell: str) -> str:
    """`cell` as it is written, so that no spreadsheet takes it for a formula."""
    is_formula = FORMULA.match(cell.lstrip()) and cell.strip("+-/ ")  # not + or -/-
    return f"'{cell.lstrip()}" if is_formula else cell
