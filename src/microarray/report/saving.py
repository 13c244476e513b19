"""The one way from a command's `Output` to its folder."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from microarray.core.options import check_count
from microarray.core.parallel import Progress, progress_reporter, waiting, worker_count
from microarray.io.tsv import as_line, guarded, write_lines
from microarray.report.content import DPI, DPI_RANGE, Image, Output
from microarray.report.drawing_process import draw_ahead, drawing_processes, drawings
from microarray.report.folder import FIGURES, PAGE, free_name, results_folder
from microcore.text_table import number_lines

# A drawing process takes as long to start as some five pictures, and 150 MiB or more.
_PICTURES_PER_PROCESS, _MOST_PROCESSES = 5, 3
_ROWS_AT_ONCE = 5000  # As text, a table takes ten times its memory.


def save(
    output: Output, out: Path, progress: Progress = None, n_jobs: int | None = None, dpi: int = DPI
) -> None:
    """Write all of `output` to `out`, or nothing."""
    if check_count(dpi, "dpi", *DPI_RANGE) != DPI:
        output.pictures = [picture._replace(dpi=dpi) for picture in output.pictures]
    shares = math.ceil(len(output.pictures) / _PICTURES_PER_PROCESS)
    # In the pictures' order, whichever is drawn first.
    images: dict[str, list[Image]] = {picture.name: [] for picture in output.pictures}
    steps = count(1)
    total = len(output.tables) + len(output.files) + len(output.pictures) + 1
    with (
        drawing_processes(min(shares, worker_count(n_jobs), _MOST_PROCESSES)),
        results_folder(out, output.command, output.summary) as folder,
        waiting(progress, "Writing"),
        progress_reporter(progress, total, "Files") as report,
    ):
        draw_ahead(output.pictures, output.colored)
        for name, table in output.tables.items():
            _write_table(table, folder / f"{name}.tsv")
            report(next(steps))
        for name, write in output.files.items():
            write(folder / name)
            report(next(steps))
        # Without a page, the figures are what one opens.
        figures = "" if output.page is None else f"{FIGURES}/"
        (folder / figures).mkdir(exist_ok=True)
        for picture, drawing in drawings(output.pictures, output.colored):
            images[picture.name] = drawing.images
            name = free_name(out, output.command, figures + picture.name, (".png", ".pdf"))
            if name != figures + picture.name:
                warnings.warn(
                    f"The folder holds a figure of yours called {picture.name!r}, so the new one "
                    f"is saved as {name!r}.",
                    stacklevel=3,
                )
            (folder / f"{name}.png").write_bytes(drawing.png)
            (folder / f"{name}.pdf").write_bytes(drawing.pdf)
            report(next(steps))
        if output.page is not None:
            from microarray.report.page import render_page

            # A file's name may hold bytes that are no UTF-8.
            (folder / PAGE).write_text(render_page(output.page, images), "utf-8", "replace")
        report(total)


def _write_table(table: pd.DataFrame, path: Path) -> None:
    flat = table.reset_index(allow_duplicates=True)
    write_lines(path, map(as_line, _rows(flat)))


def _rows(table: pd.DataFrame) -> Iterator[Sequence[str]]:
    yield list(map(_as_text, table.columns))
    typed = [_typed(column) for _, column in table.items()]
    for start in range(0, len(table), _ROWS_AT_ONCE):
        parts = (column.iloc[start : start + _ROWS_AT_ONCE] for column in typed)
        yield from zip(*map(_texts, parts), strict=True)


def _typed(column: pd.Series) -> pd.Series:
    """Of the whole column, so that all its rows are written alike."""
    if column.dtype.kind not in "biuf":
        column = column.astype(object).infer_objects()
    return column.astype(str).where(column.notna()) if column.dtype.kind in "mM" else column


def _texts(column: pd.Series) -> list[str]:
    if column.dtype.kind == "f":
        return number_lines(column.to_numpy(float, na_value=np.nan)[:, None], "\t", "NA", 10)
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["NA" if is_missing else _as_text(cell) for cell, is_missing in pairs]


def _as_text(cell: object) -> str:
    return guarded(cell) if isinstance(cell, str) else str(cell)
