"""The one way from a command's `Output` to its folder."""

from pathlib import Path
from typing import Any

import pandas as pd

from microarray.core.parallel import Progress, progress_reporter
from microarray.io.table.rows import guarded
from microarray.report.content import Output, Picture
from microarray.report.folder import PAGE, results_folder


def save(output: Output, out: Path, progress: Progress = None) -> None:
    """Write all of `output` to `out`, or nothing."""
    with (
        results_folder(out, output.command, output.summary) as folder,
        progress_reporter(progress, len(output.pictures) + 1, "Writing") as report,
    ):
        images = {}
        for done, picture in enumerate(output.pictures, start=1):
            images[picture.name] = _draw(picture, output, folder)
            report(done)
        for name, table in output.tables.items():
            _write_table(table, folder / f"{name}.tsv")
        for name, write in output.files.items():
            write(folder / name)
        if output.page is not None:
            from microarray.report.page import render_page

            (folder / PAGE).write_text(render_page(output.page, images), encoding="utf-8")
        report(len(output.pictures) + 1)


def _draw(picture: Picture, output: Output, folder: Path) -> bytes:
    from matplotlib.figure import Figure

    from microarray.plot.style import colors_of

    figure = Figure(picture.size, layout="constrained")
    with colors_of(output.groups):
        picture.draw(ax=figure.add_subplot())
    figure.savefig(png := folder / f"{picture.name}.png", dpi=150)
    figure.set_layout_engine("none")  # Laying it out again would take as long as drawing it.
    figure.savefig(png.with_suffix(".pdf"), dpi=200, metadata={"CreationDate": None})
    return png.read_bytes()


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
