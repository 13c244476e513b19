"""The one way from a command's `Output` to its folder."""

from pathlib import Path
from typing import Any

import pandas as pd

from microarray.core.parallel import Progress, progress_reporter
from microarray.io.table.rows import guarded
from microarray.report.content import Output
from microarray.report.folder import FIGURES, PAGE, results_folder


def save(output: Output, out: Path, progress: Progress = None) -> None:
    """Write all of `output` to `out`, or nothing."""
    # These load Matplotlib, which a command need not wait for until now.
    from microarray.plot.annotations import colors_kept
    from microarray.plot.style import colors_of
    from microarray.report.drawing import write_picture
    from microarray.report.page import render_page

    with (
        results_folder(out, output.command, output.summary) as folder,
        progress_reporter(progress, len(output.pictures) + 1, "Writing") as report,
        colors_of(output.groups),
        colors_kept(output.columns),
    ):
        # Without a page, the figures are what one opens.
        figures = folder if output.page is None else folder / FIGURES
        figures.mkdir(exist_ok=True)
        images = {}
        for done, picture in enumerate(output.pictures, start=1):
            images[picture.name] = write_picture(picture, figures)
            report(done)
        for name, table in output.tables.items():
            _write_table(table, folder / f"{name}.tsv")
        for name, write in output.files.items():
            write(folder / name)
        if output.page is not None:
            (folder / PAGE).write_text(render_page(output.page, images), encoding="utf-8")
        report(len(output.pictures) + 1)


def _write_table(table: pd.DataFrame, path: Path) -> None:
    flat = table.reset_index(allow_duplicates=True)
    columns = [
        column if column.dtype.kind in "biuf" else column.astype(object).map(_as_text)
        for _, column in flat.items()
    ]
    pd.concat(columns, axis=1).to_csv(
        path,
        sep="\t",
        header=[_as_text(title) for title in flat.columns],
        index=False,
        na_rep="NA",
        float_format="%.10g",
        lineterminator="\n",
    )


def _as_text(cell: Any) -> Any:
    return guarded(cell) if isinstance(cell, str) else cell
