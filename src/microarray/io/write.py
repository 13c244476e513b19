"""From a Dataset to files that read back the same."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, listed
from microarray.core.labels import per_sample
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice
from microarray.core.parallel import Progress, progress_reporter, waiting
from microarray.io import h5ad
from microarray.io.genepattern import cls_text
from microarray.io.read import sheet_beside
from microarray.io.replacing import replaced_whole
from microarray.io.text import PathLike
from microarray.io.tsv import as_line, guarded, write_lines
from microcore.text_table import number_lines

WRITTEN_FORMATS = ("tsv", "csv", "gct", "h5ad")
_CELLS_AT_ONCE = 100_000


def write(
    dataset: Dataset,
    path: PathLike,
    *,
    format: str | None = None,
    group: str | None = None,
    progress: Progress = None,
) -> list[Path]:
    """Write a data set so that `read` gives it back. Files are replaced whole or not at all.

    Beside a text file goes its sample sheet, named like it with ``.samples.tsv`` added. Beside a
    GCT file goes a CLS file too, if there is a `group`.

    Parameters
    ----------
    dataset : Dataset
    path : str or Path
        Ending in ``.tsv``, ``.txt``, ``.csv`` or ``.gct``, perhaps with ``.gz``; or in ``.h5ad``.
    format : {"tsv", "csv", "gct", "h5ad"}, optional
        For a path with another ending.
    group : str, optional
        The sample column for the CLS file; by default ``class``, or the only one.
    progress : bool or callable, optional
        True for a bar, or a function of (done, total).

    Returns
    -------
    list of Path
        The files that were written.
    """
    if not isinstance(dataset, Dataset):
        raise InputError(f"write takes a Dataset and then a path, not a {type(dataset).__name__}.")
    as_matrix(dataset)
    names = [*map(str, dataset.X.index.tolist()), *map(str, dataset.X.columns.tolist())]
    if broken := [name for name in names if "\n" in name or "\r" in name]:
        raise InputError(f"Names must not hold line breaks, as {listed(broken)} do.")
    path = Path(path)
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    ending = plain.suffix.lower().removeprefix(".").replace("txt", "tsv")
    if format is None and ending not in WRITTEN_FORMATS:
        raise InputError(f"End the name {path.name!r} with .tsv, .csv, .gct or .h5ad.")
    format = check_choice(format or ending, "format", WRITTEN_FORMATS)
    if group is not None and format != "gct":
        raise InputError("A group is for the CLS file that goes with GCT; other formats have none.")
    if format == "h5ad" and plain != path:
        raise InputError("An h5ad file can't be gzipped. Leave out .gz.")
    paths = [path] if format == "h5ad" else [path, sheet_beside(path)]
    if labels := _class_labels(dataset, group) if format == "gct" else None:
        paths.append(plain.with_suffix(".cls"))
    if not path.exists() and (taken := [p.name for p in paths if p.exists()]):
        raise InputError(
            f"Writing {path.name!r} would replace {listed(taken)}. Choose another name."
        )
    with replaced_whole(paths) as drafts:
        if format == "h5ad":
            with waiting(progress, "Writing"):
                h5ad.write(dataset, drafts[0])
        else:
            write_lines(drafts[0], _matrix_lines(dataset, format, progress))
            write_sheet(dataset, drafts[1])
        if labels:
            drafts[2].write_bytes(cls_text(labels).encode())
    return paths


def write_sheet(dataset: Dataset, path: Path) -> None:
    """The sample columns, between tabs."""
    write_lines(path, map(as_line, _rows("sample", dataset.samples)))


def _class_labels(dataset: Dataset, group: str | None) -> list[str] | None:
    columns = dataset.samples.columns
    usual = "class" if "class" in columns else columns[0] if len(columns) == 1 else None
    if (name := group or usual) is None:
        return None
    column = (
        dataset.samples[name] if name == usual else per_sample(name, as_matrix(dataset), "group")
    )
    labels = ["NA" if pd.isna(label) else str(label).strip() or "NA" for label in column]
    if len({"_".join(label.split()) for label in labels}) < len(set(labels)):
        raise InputError(f"CLS has _ for a space, which would merge labels of {name!r}.")
    return labels


def _matrix_lines(dataset: Dataset, format: str, progress: Progress) -> Iterator[str]:
    separator, missing = "," if format == "csv" else "\t", "NaN" if format == "gct" else "NA"
    if format == "gct":
        top, genes = _gct_rows(dataset)
    else:
        header, *genes = _rows("gene", dataset.genes)
        top = [[*header, *_texts(dataset.X.index)]]
    yield from (as_line(cells, separator) for cells in top)
    values = as_matrix(dataset).values.T
    step = max(1, _CELLS_AT_ONCE // values.shape[1])
    with progress_reporter(progress, len(values), "Writing") as report:
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            for cells, line in zip(
                genes[rows], number_lines(values[rows], separator, missing), strict=True
            ):
                yield as_line(cells, separator) + separator + line
            report(min(rows.stop, len(values)))


def _rows(corner: str, table: pd.DataFrame) -> list[Sequence[str]]:
    columns = [_texts(table.index), *(_texts(column) for _, column in table.items())]
    return [[corner, *_texts(table.columns)], *zip(*columns, strict=True)]


def _gct_rows(dataset: Dataset) -> tuple[list[list[str]], list[Sequence[str]]]:
    """Version 1.2, the only one that GSEA takes, wherever its one column of annotation will do."""
    genes, samples = dataset.genes, _gct_texts(dataset.X.index)
    about = [_gct_texts(column, "na") for _, column in genes.items()] or [["na"] * len(genes)]
    top: list[list[str]]
    if set(genes.columns) <= {"symbol", "description"} and about[0] == about[-1]:
        top = [["#1.2"], _texts([len(genes), len(samples)]), ["Name", "Description", *samples]]
        about = about[:1]
    else:
        about = [_gct_texts(column) for _, column in genes.items()]
        top = [["#1.3"], _texts([len(genes), len(samples), len(about), dataset.samples.shape[1]])]
        top.append(["id", *_gct_texts(genes.columns), *samples])
        top += [
            _gct_texts([title, *[None] * len(about), *column])
            for title, column in dataset.samples.items()
        ]
    return top, list(zip(_gct_texts(genes.index), *about, strict=True))


def _texts(cells: Iterable[Any]) -> list[str]:
    """Text that a spreadsheet won't run. Numbers need no guard."""
    return [
        guarded(cell) if isinstance(cell, str) else "" if pd.isna(cell) is True else str(cell)
        for cell in (cells.tolist() if isinstance(cells, pd.Index | pd.Series) else cells)
    ]


def _gct_texts(cells: Iterable[Any], missing: str = "-666") -> list[str]:
    """GCT is for programs that would keep an apostrophe, so only what could run gets one."""
    texts = (missing if pd.isna(cell) is True or cell == "" else str(cell) for cell in cells)
    return [guarded(text) if re.search(r"^\s*['=@]|[(|!]", text) else text for text in texts]
