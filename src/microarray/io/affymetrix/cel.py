"""A CEL file: text (version 3), binary (version 4) or Command Console."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microarray.core.errors import InputError
from microarray.io import limits
from microarray.io.archives import Kind
from microarray.io.text import Content
from microcore.affymetrix import text_cells

Intensities = NDArray[np.float32]

_BINARY = struct.pack("<ii", 64, 4)
_CONSOLE = b";\x01"
_MOST_CONSOLE_FIELDS = 100_000
_CONSOLE_FLOAT = 6


@dataclass(frozen=True, eq=False)
class Scan:
    chip: str  # empty if the file does not say
    date: str  # as 2001-08-16, or empty
    size: tuple[int, int]  # columns, rows
    intensities: Intensities  # row by row


def recognises(start: bytes) -> bool:
    is_console = start.startswith(_CONSOLE) and b"-intensity" in start[:80]
    return is_console or start.removeprefix(b"\xef\xbb\xbf").startswith((b"[CEL]", _BINARY))


SCANS = Kind("cel", recognises, "It holds no CEL files.")


def read(content: Content) -> Scan:
    if not recognises(start := content.start()):
        raise InputError("It is not a CEL file.")
    parse = {_BINARY[:2]: _binary, _CONSOLE: _console}.get(start[:2])
    with damage_reported("scan"):
        scan = parse(whole(content)) if parse else _text(_chunks(content))
    if not 0 <= scan.intensities.min() <= scan.intensities.max() < 1e30:
        raise InputError("The scan is damaged: an intensity is missing, negative or not a number.")
    return scan


class Cursor:
    """Reads a binary file in order, and never past its end."""

    def __init__(self, data: bytes, byte_order: str, at: int = 0) -> None:
        self.data, self.byte_order, self.at = data, byte_order, at

    def skip(self, size: int) -> int:
        """Where the `size` bytes start."""
        if size < 0 or self.at + size > len(self.data):
            raise ValueError(f"it has {len(self.data):,} bytes, and its counts call for more")
        self.at += size
        return self.at - size

    def numbers(self, layout: str) -> tuple[int, ...]:
        layout = self.byte_order + layout
        return struct.unpack_from(layout, self.data, self.skip(struct.calcsize(layout)))

    def string(self, width: int = 1) -> bytes:
        """Characters of `width` bytes, after their count."""
        return self.data[self.skip(self.numbers("i")[0] * width) : self.at]

    def array(self, dtype: Any, count: int) -> NDArray[Any]:
        start = self.skip(count * np.dtype(dtype).itemsize)
        return np.frombuffer(self.data, dtype, count, start)


def stated_count(header: str, key: str) -> int:
    if not (match := re.search(rf"^{key} *= *([0-9]{{1,9}})\s", header, re.MULTILINE)):
        raise ValueError(f"its header lacks {key}")
    return int(match[1])


@contextmanager
def damage_reported(noun: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        problem = str(error).rstrip(".")
        raise InputError(
            f"The {noun} is cut off or damaged: {problem}. Download it again."
        ) from error


def whole(content: Content) -> bytes:
    buffer = io.BytesIO()
    buffer.writelines(_chunks(content))
    return buffer.getvalue()


def _chunks(content: Content) -> Iterator[bytes]:
    for chunk in content.chunks():
        limits.check_limit(content.stream.tell(), limits.MOST_RAW_FILE_BYTES, "bytes or more")
        yield chunk


def _text(chunks: Iterator[bytes]) -> Scan:
    """It is read piece by piece, since the text is seven times as large as the intensities."""
    top, _, rest = next(chunks).partition(b"CellHeader=")
    header = top.decode("latin-1")
    size = _size(*(stated_count(header, key) for key in ("Cols", "Rows", "NumberCells")))
    parts = []
    for chunk in chain([rest.partition(b"\n")[2]], chunks):
        places, means, end = text_cells(chunk, *size)
        parts.append((places, means))
        if rest := chunk[end:]:
            break
    places, means = map(np.concatenate, zip(*parts, strict=True))
    if len(places) != (n_cells := size[0] * size[1]):
        raise ValueError(f"it should have {n_cells:,} cells, but {len(places):,} can be read")
    intensities = np.full(n_cells, np.nan, np.float32)  # NaN stays if a cell comes twice
    intensities[places] = means
    for section in b"".join([rest, *chunks]).split(b"[", 8)[1:]:  # masks and outliers, unused
        count = stated_count(section[:99].decode("latin-1"), "NumberCells")
        if count and len(section.strip().splitlines()) < 3 + count:
            raise ValueError("it ends in its list of masked or outlying cells")
    return Scan(*_chip_and_date(header), size, intensities)


def _binary(data: bytes) -> Scan:
    cursor = Cursor(data, "<", len(_BINARY))
    rows, cols, n_cells = cursor.numbers("iii")
    header, _, _ = (cursor.string().decode("latin-1") for _ in range(3))
    # Writers disagree on which of the two numbers comes first, but the header names them.
    if re.search(rf"^Cols={rows}\s", header, re.MULTILINE):
        rows, cols = cols, rows
    size = _size(cols, rows, n_cells)
    _, n_outliers, n_masked, n_subgrids = cursor.numbers("iIIi")
    cells = cursor.array([("mean", "<f4"), ("sd", "<f4"), ("pixels", "<i2")], n_cells)
    cursor.skip(4 * (n_masked + n_outliers))
    if not n_subgrids and data[cursor.at :].strip(b"\0"):
        raise ValueError("it is longer than its counts say")
    return Scan(*_chip_and_date(header), size, cells["mean"].astype(np.float32))


def _console(data: bytes) -> Scan:
    cursor = Cursor(data, ">", len(_CONSOLE))
    _, first_group = cursor.numbers("iI")
    if b"multi" in data[:80]:
        raise ValueError("it has several channels, as scans of genotyping arrays do")
    fields: dict[str, bytes] = {}
    n_headers = 1  # each is followed by those of the files that it was made from
    while n_headers > 0:
        for width in 1, 1, 2, 2:  # kind, identifier, time, locale
            cursor.string(width)
        for name, value in _parameters(cursor):
            fields.setdefault(name.removeprefix("affymetrix-"), value)
        n_headers += cursor.numbers("I")[0] - 1

    cursor.at = first_group
    _, cursor.at, n_tables = cursor.numbers("IIi")
    intensities = None
    for _ in range(min(n_tables, 100)):
        start, following = cursor.numbers("II")
        name = _wide(cursor.string(2))
        _parameters(cursor)
        columns = []
        for _ in _counted(cursor):
            cursor.string(2)
            columns.append(cursor.numbers("bi"))  # its type and width
        (n_rows,) = cursor.numbers("I")
        cursor.at = start
        if name == "Intensity" and columns == [(_CONSOLE_FLOAT, 4)]:
            intensities = cursor.array(">f4", n_rows)
        else:
            cursor.skip(n_rows * sum(width for _, width in columns))
        cursor.at = following
    if intensities is None:
        raise ValueError("it has no intensities")
    cols, rows = (int.from_bytes(fields.get(f"cel-{key}", b"")[:4]) for key in ("cols", "rows"))
    size = _size(cols, rows, len(intensities))
    text = {name: _wide(value) for name, value in fields.items()}
    chip, date = _chip_and_date(text.get("dat-header") or text.get("partial-dat-header", ""))
    stated = re.match(r"\d{4}-\d\d-\d\d", text.get("scan-date", ""))
    chip, date = text.get("array-type") or chip, date or (stated[0] if stated else "")
    return Scan(chip, date, size, intensities.astype(np.float32))


def _counted(cursor: Cursor) -> range:
    (count,) = cursor.numbers("I")
    if count > _MOST_CONSOLE_FIELDS:
        raise ValueError(f"a header claims {count:,} fields")
    return range(count)


def _parameters(cursor: Cursor) -> list[tuple[str, bytes]]:
    """Each has a name, a value and a type."""
    read = cursor.string
    return [(_wide(read(2)), read(), read(2))[:2] for _ in _counted(cursor)]


def _wide(text: bytes) -> str:
    return text.decode("utf-16-be", "replace").partition("\0")[0]


def _size(cols: int, rows: int, n_cells: int) -> tuple[int, int]:
    if min(cols, rows) < 1 or cols * rows != n_cells:
        raise ValueError(f"it claims {n_cells:,} cells in {cols} columns and {rows} rows")
    return cols, rows


def _chip_and_date(header: str) -> tuple[str, str]:
    """From the scanner's line, which has ``08/16/01 17:28:31`` and ``Test3.1sq``."""
    chip = re.search(r"([^\s\x14=]{1,99})\.1sq", header)
    date = ""
    if when := re.search(r"([ \d]?\d)/([ \d]\d)/([ \d]\d) +\d\d?:\d\d", header):
        month, day, year = map(int, when.groups())
        date = f"{year + (1900 if year >= 90 else 2000)}-{month:02}-{day:02}"
    return chip[1] if chip else "", date
