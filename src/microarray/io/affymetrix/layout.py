"""Which cells of a chip make each probe set: a CDF, a table of probes, or PGF and CLF files."""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from microarray.core.arrays import Ints
from microarray.core.errors import InputError, listed, note
from microarray.io import archives
from microarray.io.affymetrix import pgf
from microarray.io.affymetrix.cel import Cursor, Scan, damage_reported, stated_count, whole
from microarray.io.options import Options
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.rows import Rows
from microarray.io.text import Content, PathLike, Text, named
from microcore.affymetrix import layout_probes

_BINARY = struct.pack("<i", 67)
_TABLE_COLUMNS = ("probeset(name|id)|transcriptclusterid", "(probe)?x", "(probe)?y")
# A table does not state its chip's size. With ten probes to a row of cells, some are sure to lie
# next to the border of control cells.
_PROBES_TO_A_ROW, _BORDER = 10, 3
# The types of units for genotyping, resequencing and copy number, as each format numbers them.
_TEXT_DNA_UNITS, _BINARY_DNA_UNITS = (1, 2, 5, 6, 8, 9, 11, 12), (2, 3, 5, 6, 8, 9)
# The chip's name and size, its blocks' names, and each probe's x, y and block.
_Probes = tuple[str, tuple[int, int] | None, list[str], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class ChipLayout:
    """The perfect-match probes, set by set, with the sets in the order of their names."""

    file: str
    chip: str  # empty if the file does not say
    size: tuple[int, int] | None  # columns, rows
    probe_sets: list[str]
    starts: Ints
    x: Ints
    y: Ints
    chip_types: tuple[str, ...] = ()  # if the file lists all that its scans may be called

    def cells_in(self, scan: Scan) -> Ints:
        """Each probe's place among the intensities of a scan, which has to be of this size."""
        cols, rows = scan.size
        reach = int(self.x.max()) + 1, int(self.y.max()) + 1
        if self.size is not None:
            fits = sorted(self.size) == sorted(scan.size)  # writers disagree on the order
        else:
            is_whole = len(self.x) >= _PROBES_TO_A_ROW * max(reach)
            fits = not is_whole or min(cols - reach[0], rows - reach[1]) <= _BORDER
        if not fits or reach[0] > cols or reach[1] > rows:
            raise InputError(
                f"It has {cols} × {rows} cells, but {self.file} is a layout of another size, "
                f"{' × '.join(map(str, self.size or reach))}. {advice(scan.chip)}"
            )
        if scan.chip and self.chip_types and _plain(scan.chip) not in map(_plain, self.chip_types):
            raise InputError(
                f"Its chip is {scan.chip}, but {self.file} is the layout of "
                f"{listed(self.chip_types)}. {advice(scan.chip)}"
            )
        if scan.chip and not self._is_named(_plain(scan.chip)):
            # HG-U133A and B share no probes. Two versions share most, and a table may serve both.
            sibling = re.fullmatch(r"(.+\d)([a-e])(v\d)?", _plain(scan.chip))
            letters = "[a-e]" if self.size or not sibling else f"(?!{sibling[2]})[a-e]"
            if sibling and self._is_named(sibling[1], rf"{letters}(_?v\d)?"):
                raise InputError(
                    f"Its chip is {scan.chip}, but {self.file} is the layout of another chip of "
                    f"that family. {advice(scan.chip)}"
                )
            note(
                f"The scans call their chip {scan.chip}, and their layout is {self.file}. The "
                "probes fit, but so would those of other chips: make sure that it is theirs."
            )
        return self.y * cols + self.x

    def _is_named(self, chip: str, ending: str = "") -> bool:
        """Whether the layout's name has the chip's as whole words, and no version after it."""
        pattern = rf"(?<![a-z0-9]){'[-_ .]?'.join(chip)}{ending}(?![a-z0-9]|[-_]v?\d\b)"
        return re.search(pattern, f"{self.chip}/{self.file}".casefold()) is not None


def advice(chip: str) -> str:
    """Which file to get, and where."""
    name = chip or "CHIP"
    if re.search(r"-st\b|clariom|^[hmr]ta-", chip, re.IGNORECASE):
        return (
            f"Give the PGF, CLF and MPS files of {chip}, each as --platform (in Python, platform= "
            "or cdf=), or the zip that holds them: the chip's library files at thermofisher.com. "
            "A CDF from Brainarray will do too."
        )
    return (
        f"Give the layout of {chip or 'the chip'} as --platform {name}.CDF (in Python, platform= "
        "or cdf=). It is among the chip's library files at thermofisher.com, and often among the "
        "supplementary files of the series' platform (GPL) on GEO. The vendor's "
        f"{name}_probe_tab or a CDF from Brainarray will do too."
    )


def recognises(start: bytes) -> bool:
    lines = start.decode("latin-1").splitlines()
    is_table = any(_table_columns(re.split("[\t,;]", line)) for line in lines)
    return is_table or is_cdf(start) or bool(pgf.kind_of(start))


LAYOUTS = archives.Kind("(cdf|pgf|clf|mps)", recognises, "It holds no CDF, PGF or table of probes.")


def may_be_one(path: PathLike) -> bool:
    """An MPS file's comments can be too long for it to be told from its start."""
    return ".mps" in Path(path).name.lower() or archives.may_hold(Path(path), LAYOUTS)


def is_cdf(start: bytes) -> bool:
    return start.removeprefix(b"\xef\xbb\xbf").startswith((b"[CDF]", _BINARY))


def read(*paths: PathLike) -> ChipLayout:
    """From files, or from an archive such as Brainarray's, which has a CDF beside other files."""
    found = list(archives.members(map(Path, paths), LAYOUTS))
    found = [member for member in found if ".cdf" in member.name.lower()] or found
    if library := pgf.sorted_out(found):
        if strangers := [Path(path).name for path in paths if not may_be_one(path)]:
            raise InputError(f"{strangers[0]}: It is not a PGF, CLF or MPS file.")
        file, chips, size, names, cells = pgf.read(library)
        with named(file), damage_reported("layout"):
            layout = _by_set(file, "/".join(chips), size, names, cells)
        return replace(layout, chip_types=tuple(chips))
    if len({member.data for member in found}) > 1:
        several = listed(member.name for member in found)
        holder = Path(paths[0]).name if len(paths) == 1 else "--platform"
        raise InputError(f"{holder} holds the layouts {several}. Give one of them, unpacked.")
    with found[0].opened() as content:
        if not recognises(start := content.start()):
            raise InputError(
                "It is neither a CDF nor a table with probe sets and their probes' x and y."
            )
        with damage_reported("layout"):
            parse = _binary if start.startswith(_BINARY) else _text
            return _by_set(
                found[0].name, *parse(whole(content)) if is_cdf(start) else _table(content)
            )


def _text(data: bytes) -> _Probes:
    header = re.split(r"\[(?:QC|Unit)", data[:4096].decode("latin-1"))[0]
    cols, rows, n_units = (stated_count(header, key) for key in ("Cols", "Rows", "NumberOfUnits"))
    chip = re.search(r"^Name=(\S*)", header, re.MULTILINE)
    _check_is_for_expression(map(int, re.findall(rb"UnitType=(\d\d?)", data)), _TEXT_DNA_UNITS)
    cells, names = layout_probes(data, n_units)
    return chip[1] if chip else "", (cols, rows), names, cells


def _binary(data: bytes) -> _Probes:
    cursor = Cursor(data, "<", len(_BINARY))
    (version,), chips = cursor.numbers("i"), []
    if version not in (1, 2, 3, 4):
        raise ValueError(f"it is of version {version}, and 1 to 4 are read")
    if version == 4:
        cursor.string()  # an identifier, which a checksum follows
        chips = [cursor.string().decode("latin-1") for _ in range(cursor.numbers("32xB")[0])]
    cols, rows, n_units, n_controls = cursor.numbers("HHII")
    cursor.string()
    units = cursor.array("S64", n_units)
    cursor.skip(4 * n_controls)
    cells, names = layout_probes(data, n_units, version, cursor.at)
    types = (data[start] for start in cursor.array("<u4", n_units).tolist())
    _check_is_for_expression(types, _BINARY_DNA_UNITS)
    if len(names) == n_units:  # as on expression chips, where the units' names are the sets'
        names = [name.partition(b"\0")[0].decode("latin-1") for name in units.tolist()]
    return "/".join(chips), (cols, rows), names, cells


def _check_is_for_expression(unit_types: Iterable[int], dna_types: tuple[int, ...]) -> None:
    are_dna = [unit_type in dna_types for unit_type in unit_types]
    if sum(are_dna) > len(are_dna) / 2:
        raise InputError(
            "It is the layout of a chip for genotyping, copy number or resequencing, which "
            "measures no expression."
        )


def _table_columns(header: list[str]) -> list[int]:
    """Those of the probe set, x and y, if it has all three."""
    found = [
        [i for i, t in enumerate(header) if re.fullmatch(c, _plain(t))] for c in _TABLE_COLUMNS
    ]
    return [places[0] for places in found] if all(found) else []


def _table(content: Content) -> _Probes:
    rows = Rows(Text.of(content))
    while not (columns := _table_columns(header := rows.take("its header").cells())):
        pass
    wanted = TableColumns(header, sorted(columns[1:]), columns[:1])
    found = read_body(rows, wanted, Options(), ("```",))
    places = found.values[:, np.argsort(columns[1:])]
    if not ((places >= 0) & (places < 2**16) & (places % 1 == 0)).all():
        raise ValueError("a row lacks its x or its y")
    return "", None, found.genes, np.column_stack([places, range(len(places))]).astype(np.intp)


def _by_set(
    file: str, chip: str, size: tuple[int, int] | None, names: list[str], cells: NDArray[Any]
) -> ChipLayout:
    """Blocks of one name make a set."""
    if "" in names:
        raise ValueError("a probe set has no name")
    codes, sets = pd.factorize(np.array(names, dtype=object), sort=True)
    codes = codes[cells[:, 2]]
    if not len(codes):
        raise ValueError("it has no perfect-match probes")
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=len(sets))
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    x, y = np.ascontiguousarray(cells[order, :2].T, np.intp)
    return ChipLayout(file, chip, size, sets[sizes > 0].tolist(), starts, x, y)


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.casefold())
