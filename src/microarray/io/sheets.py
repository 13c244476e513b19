"""Sample sheets of every kind, and matching them to a matrix's samples by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from microarray.core.errors import InputError, counted, listed, note
from microarray.io import excel, limits, magetab
from microarray.io.genepattern import is_cls, read_cls
from microarray.io.geo import records, series_matrix, soft
from microarray.io.options import Columns, Found
from microarray.io.table import titles
from microarray.io.table.columns import ANNOTATION_OPTION
from microarray.io.table.rows import Rows, commonest, first_lines, padded
from microarray.io.text import PathLike, Text, opened


@dataclass(frozen=True)
class Grid:
    """Rows of cells, all as wide, in which the header and the key have yet to be found."""

    rows: list[list[str]]
    lines: list[int]
    widths: list[int]  # before padding

    @classmethod
    def of(cls, rows: list[list[str]], lines: list[int] | None = None) -> "Grid":
        widths = [len(cells) for cells in rows]
        width = max(widths, default=0)
        limits.check_limit(width * len(rows), limits.MOST_SHEET_CELLS, "cells")
        numbers = lines or list(range(1, len(rows) + 1))
        return cls([padded(cells, width) for cells in rows], numbers, widths)

    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*self.rows, strict=True))

    def turned(self) -> "Grid":
        return Grid.of([list(column) for column in self.columns()])


@dataclass(frozen=True)
class Sheet:
    """Labels by name in one of `grids`, or labels in the order of the samples."""

    name: str
    grids: list[Grid]
    in_order: Columns | None = None

    def column_contents(self) -> tuple[frozenset[str], ...]:
        """What each column holds below its first row."""
        return tuple(frozenset(cells[1:]) - {""} for grid in self.grids for cells in grid.columns())

    def first_column(self) -> list[str]:
        """The names in a sheet that has them first, below a plain header."""
        return [cells[0] for grid in self.grids[:1] for cells in grid.rows[1:]]

    def other_columns(self) -> Columns:
        return [(title, list(cells)) for title, *cells in self.grids[0].columns()[1:]]

    def labels(self, found: Found) -> Columns:
        """The sheet's columns, in the order of the matrix's samples."""
        if self.in_order is not None:
            if wrong := [len(c) for _, c in self.in_order if len(c) != len(found.samples)]:
                raise InputError(
                    f"It has {counted(wrong[0], 'label')}, but the matrix has "
                    f"{counted(len(found.samples), 'sample')}."
                )
            return self.in_order
        names = pd.Index(found.samples)
        if names.has_duplicates:
            raise InputError(
                f"It can't be matched by name, since the matrix repeats the sample "
                f"{listed(names[names.duplicated()].unique())}. Give each sample its own name."
            )
        grids = [*self.grids, *(grid.turned() for grid in self.grids)]
        for fold in str, str.casefold:
            wanted = list(map(fold, found.samples))
            for grid in grids if len(set(wanted)) == len(wanted) else ():
                columns = enumerate(list(map(fold, cells)) for cells in grid.columns())
                if places := {i: _places(c, wanted) for i, c in columns if set(c) >= set(wanted)}:
                    return _matched(grid, places, found)
        raise _mismatch(self.grids, found)


def read_sheet(
    source: PathLike | pd.DataFrame,
    separator: str | None = None,
    columns_of: Callable[[list[records.Entity]], Columns] = records.sample_columns,
) -> Sheet:
    if isinstance(source, pd.DataFrame):
        is_numbered = isinstance(source.index, pd.RangeIndex)
        flat = source.reset_index(drop=is_numbered, allow_duplicates=True)
        cells = flat.astype(object).where(flat.notna(), "").to_numpy().tolist()
        rows = [[str(cell).strip() for cell in row] for row in (flat.columns, *cells)]
        return Sheet("The sample sheet", [Grid.of(rows)])
    name = Path(source).name
    with opened(source) as content:
        if excel.recognises(content.start()):
            main, *others = (load for _, load, _ in excel.worksheets(content))
            grids = [_grid(main(), "\t")]
            for load in others:
                with suppress(InputError):  # such a sheet is of no use, and may not be needed
                    grids.append(_grid(load(), "\t"))
            return Sheet(name, grids)
        text = Text.of(content)
        start = first_lines(text)
        if is_cls(start):
            limits.check_limit(text.size, limits.MOST_SHEET_CELLS, "bytes")
            return Sheet(name, [], read_cls([line for line in text.lines() if line.strip()]))
        if series_matrix.recognises(start):
            samples = series_matrix.describe(Rows(text))[1]
        elif soft.recognises(start):
            samples = soft.describe(text)
        else:
            return Sheet(name, [_grid(text, separator)])
        columns = [
            ("sample", [sample.name for sample in samples]),
            *columns_of(samples),
        ]
        return Sheet(name, [Grid.of([[title, *cells] for title, cells in columns]).turned()])


def _grid(text: Text, separator: str | None) -> Grid:
    rows, lines, n_cells = [], [], 0
    for row in islice(Rows(text, separator), 10 * limits.MOST_SAMPLES + 1):
        rows.append(row.cells())
        lines.append(row.line)
        n_cells += len(rows[-1])
        limits.check_limit(n_cells, limits.MOST_SHEET_CELLS, "cells")
    limits.check_limit(len(rows), 10 * limits.MOST_SAMPLES, "rows")
    return Grid.of(rows, lines)


def _places(names: Iterable[str], samples: Iterable[str]) -> list[list[int]]:
    """For each sample, the rows that have its name."""
    rows = defaultdict(list)
    for index, name in enumerate(names):
        rows[name].append(index)
    return [rows[name] for name in samples]


def _matched(grid: Grid, places: dict[int, list[list[int]]], found: Found) -> Columns:
    used = sorted({row for rows in next(iter(places.values())) for row in rows})
    header = _header(grid, used, next(iter(places)))
    key = _key(header, places, found)
    is_sdrf = magetab.is_sdrf(header)
    for name, rows in zip(found.samples, places[key], strict=True):
        if not is_sdrf and any(grid.rows[row] != grid.rows[rows[0]] for row in rows):
            lines = " and ".join(str(grid.lines[row]) for row in rows[:4])
            raise InputError(f"Sample {name!r} is on lines {lines}, which disagree. Keep one.")
    # A row that reaches past the header may have been cut at a separator inside a cell.
    width = max((i + 1 for i, title in enumerate(header) if title), default=1)
    if long := [row for row in used if grid.widths[row] > width]:
        raise InputError(
            f"Line {grid.lines[long[0]]} has more cells than the header "
            f"({listed(filter(None, grid.rows[long[0]]), 12)}). Give every column a title, and "
            "put quotes around text that holds the separator."
        )
    samples = [[grid.rows[row] for row in rows] for rows in places[key]]
    if is_sdrf:
        return magetab.sdrf_columns(header, key, samples)
    return [(t, [rows[0][i] for rows in samples]) for i, t in enumerate(header) if i != key]


def _header(grid: Grid, used: list[int], key: int) -> list[str]:
    """The row of titles, from among the titles, notes and spare samples above the first match."""
    width = commonest(grid.widths[row] for row in used)
    labels = [{grid.rows[row][i] for row in used} - {""} for i in range(len(grid.rows[0]))]

    shapes = {titles.shape(name) for name in labels[key]}

    def aligned(row: int) -> list[str]:
        """R leaves out the title above its row names."""
        cells = grid.rows[row]
        is_short = grid.widths[row] == width - 1 and key == 0 and cells[0]
        return ["", *cells[:-1]] if is_short and not titles.is_sample(cells[0]) else cells

    def merit(row: int) -> tuple[int, ...]:
        cells = aligned(row)
        others = {cell for i, cell in enumerate(cells) if cell and i != key}
        known = sum(cell in kinds for cell, kinds in zip(cells, labels, strict=True))
        is_shifted = cells is not grid.rows[row]
        return (
            bool(others) or width == 1,
            titles.shape(cells[key]) not in shapes,
            titles.is_sample(cells[key]),
            len(others) - known,
            not is_shifted and not cells[0].endswith(":"),
            row > 0 and grid.lines[row] > grid.lines[row - 1] + 1,
            row if is_shifted else -row,
        )

    best = max(range(used[0]), key=merit, default=None)
    if best is None or not merit(best)[0]:
        note("The sample sheet has no header, so its columns are numbered.")
        return [f"column{i + 1}" for i in range(len(grid.rows[0]))]
    return aligned(best)


def _key(header: list[str], places: dict[int, list[list[int]]], found: Found) -> int:
    """The column of sample names, where several have them all."""
    stated = [i for i in places if header[i].casefold() == (found.key_title or "?").casefold()]
    keys = stated[:1] or [i for i in places if titles.is_sample(header[i])] or list(places)
    if any(places[key] != places[keys[0]] for key in keys):
        raise InputError(
            f"The columns {listed(header[key] for key in keys)} all hold the samples' names, in "
            "different orders. Give the right one, and no other, the title 'sample'."
        )
    return keys[0]


def _mismatch(grids: list[Grid], found: Found) -> InputError:
    columns = [cells for grid in grids for cells in grid.columns()]
    if not columns or max(map(len, columns)) < 2:
        return InputError("It has no rows of samples.")
    samples, genes = set(found.samples), set(found.genes)
    best = max(columns, key=lambda cells: len(samples.intersection(cells)))
    named = set(best)
    if not samples & named and any(len(genes.intersection(c)) > len(genes) / 2 for c in columns):
        return InputError(
            "It names the matrix's rows, not its columns, so the matrix is transposed. Files have "
            "genes in rows; for this one, pass --transposed (in Python, transposed=True)."
        )
    absent = [name for name in found.samples if name not in named]
    near = {_loosely(cell): cell for cells in columns for cell in cells if cell not in samples}
    twin = next((name for name in absent if _loosely(name) in near), None)
    if twin is not None:
        hint = f"It has {near[_loosely(twin)]!r} for {twin!r}: spell the names alike."
    else:
        spare = [cell for cell in best[1:] if cell and cell not in samples]
        hint = f"It has {listed(spare, 3)}. " if spare else ""
        hint += "Add a row for each, with empty labels if it is to be left out."
        if len(absent) < len(samples) / 2:
            hint += f" A column that is not a sample is named with {ANNOTATION_OPTION}."
    return InputError(
        f"It does not name {len(absent):,} of the matrix's {counted(len(samples), 'sample')}: "
        f"{listed(absent)}. {hint}"
    )


def _loosely(name: str) -> str:
    """A name without what Excel and R do to names: lost zeros, an X in front, dots for dashes."""
    return re.sub(r"^x?0*(?=\d)|\.cel(\.gz)?$|[\W_]", "", name.casefold()) or name
