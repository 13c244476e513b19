"""Which cells of a chip make each probe set: a CDF, as text or binary, or a table of probes."""

import io
import re
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from microarray.core.arrays import Ints
from microarray.core.errors import InputError
from microarray.io.affymetrix.cel import Cursor, Scan, stated_count, whole
from microarray.io.text import PathLike, opened
from microcore.affymetrix import layout_probes

_BINARY = struct.pack("<i", 67)
_TABLE_COLUMNS = ("probeset(name|id)|transcriptclusterid", "(probe)?x", "(probe)?y")
# A table does not state its chip's size, but a whole chip's probes reach nearly to the edges.
_WHOLE_CHIP_PROBES, _LEAST_REACH = 10_000, 0.95


@dataclass(frozen=True, eq=False)
class Layout:
    """The perfect-match probes, set by set, with the sets in the order of their names."""

    file: str
    chip: str  # empty if the file does not say
    size: tuple[int, int] | None  # columns, rows
    probe_sets: list[str]
    starts: Ints
    x: Ints
    y: Ints

    def cells_in(self, scan: Scan) -> Ints:
        """Each probe's place among the intensities of a scan, which has to be of this size."""
        cols, rows = scan.size
        reach = int(self.x.max()) + 1, int(self.y.max()) + 1
        if self.size is not None:
            fits = sorted(self.size) == sorted(scan.size)  # writers disagree on the order
        else:
            is_whole = len(self.x) >= _WHOLE_CHIP_PROBES
            fits = not is_whole or max(reach[0] / cols, reach[1] / rows) >= _LEAST_REACH
        if not fits or reach[0] > cols or reach[1] > rows:
            raise InputError(
                f"It has {cols} × {rows} cells, but {self.file} is a layout of another size, "
                f"{' × '.join(map(str, self.size or reach))}. {advice(scan.chip)}"
            )
        if not any(_plain(scan.chip) in _plain(name) for name in (self.chip, self.file)):
            warnings.warn(
                f"The scans call their chip {scan.chip}, and their layout is {self.file}. The "
                "sizes agree, but other chips have that size too: make sure that it is theirs.",
                stacklevel=2,
            )
        return self.y * cols + self.x


def advice(chip: str) -> str:
    """Which file to get, and where."""
    name = chip or "CHIP"
    return (
        f"Give the layout of {chip or 'the chip'} as --platform {name}.CDF (in Python, platform= "
        "or cdf=). It is among the chip's library files at thermofisher.com, and often among the "
        "supplementary files of the series' platform (GPL) on GEO. The vendor's "
        f"{name}_probe_tab or a CDF from Brainarray will do too."
    )


def recognises(path: PathLike) -> bool:
    with opened(path) as content:
        return is_cdf(content.start()) or _table_columns(content.start()) is not None


def is_cdf(start: bytes) -> bool:
    return start.removeprefix(b"\xef\xbb\xbf").startswith((b"[CDF]", _BINARY))


def read(path: PathLike) -> Layout:
    with opened(path) as content:
        start, file = content.start(), Path(path).name
        try:
            if is_cdf(start):
                return (_binary if start.startswith(_BINARY) else _text)(whole(content), file)
            if (columns := _table_columns(start)) is not None:
                return _table(whole(content), file, *columns)
        except InputError:
            raise
        except (ValueError, OverflowError) as error:
            problem = str(error).rstrip(".")
            raise InputError(f"The layout is cut off or damaged: {problem}.") from error
        raise InputError("It is no CDF, nor a table with probe sets and their probes' x and y.")


def _text(data: bytes, file: str) -> Layout:
    header = re.split(r"\[(?:QC|Unit)", data[:4096].decode("latin-1"))[0]
    cols, rows, n_units = (stated_count(header, key) for key in ("Cols", "Rows", "NumberOfUnits"))
    chip = re.search(r"^Name=(\S*)", header, re.MULTILINE)
    cells, names = layout_probes(data, n_units)
    return _by_set(file, chip[1] if chip else "", (cols, rows), names, *cells.T)


def _binary(data: bytes, file: str) -> Layout:
    cursor = Cursor(data, "<", len(_BINARY))
    version, cols, rows, n_units, n_controls = cursor.numbers("iHHII")
    if version not in (1, 2, 3):
        raise ValueError(f"it is of version {version}, and 1 to 3 are read")
    cursor.string()
    units = cursor.array("S64", n_units)
    cursor.skip(4 * n_controls)
    cells, names = layout_probes(data, n_units, version, cursor.at)
    if len(names) == n_units:  # as on expression chips, where the units' names are the sets'
        names = [name.partition(b"\0")[0].decode("latin-1") for name in units.tolist()]
    return _by_set(file, "", (cols, rows), names, *cells.T)


def _table_columns(start: bytes) -> tuple[int, str, list[int]] | None:
    """Where the header starts, its separator, and the columns of the probe set, x and y."""
    for line in re.finditer(r"[^\r\n]+", start.decode("latin-1")):
        separator = max("\t,;", key=line[0].count)
        titles = [_plain(title) for title in line[0].split(separator)]
        found = [[i for i, t in enumerate(titles) if re.fullmatch(c, t)] for c in _TABLE_COLUMNS]
        if all(found):
            return line.start(), separator, [places[0] for places in found]
    return None


def _table(data: bytes, file: str, start: int, separator: str, columns: list[int]) -> Layout:
    data = data[start:]
    table = pd.read_csv(
        io.BytesIO(data),
        sep=separator,
        header=None,
        skiprows=1,
        usecols=columns,
        dtype=dict(zip(columns, (str, np.float64, np.float64), strict=True)),
        keep_default_na=False,
        na_values=[""],
        encoding="latin-1",
    ).dropna(how="all")
    sets, x, y = (table[column] for column in columns)
    if sets.isna().any() or not all(((c >= 0) & (c < 2**16) & (c % 1 == 0)).all() for c in (x, y)):
        raise ValueError("a row lacks its probe set, its x or its y")
    # Its last line may end anywhere, but a vendor's table has the sequence after x and y.
    first, last = data[:4096].splitlines()[0], data.rstrip(b"\r\n")[-4096:].splitlines()[-1]
    if last.count(separator.encode()) < first.rstrip().count(separator.encode()):
        raise ValueError("its last row is short")
    blocks, names = pd.factorize(sets)
    return _by_set(file, "", None, names.tolist(), x, y, blocks)


def _by_set(
    file: str,
    chip: str,
    size: tuple[int, int] | None,
    names: list[str],
    x: ArrayLike,
    y: ArrayLike,
    blocks: ArrayLike,
) -> Layout:
    """Each probe is in one of `blocks`, which have `names`. Blocks of one name make a set."""
    if "" in names:
        raise ValueError("a probe set has no name")
    codes, sets = pd.factorize(np.array(names, dtype=object), sort=True)
    codes = codes[np.asarray(blocks)]
    if not len(codes):
        raise ValueError("it has no perfect-match probes")
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=len(sets))
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    x, y = np.asarray(x, np.intp)[order], np.asarray(y, np.intp)[order]
    return Layout(file, chip, size, sets[sizes > 0].tolist(), starts, x, y)


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.casefold())
