"""From a Dataset to files that read back the same."""

import io
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO, Any

import pandas as pd
from isal import igzip

from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, listed
from microarray.core.labels import per_sample
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice
from microarray.core.parallel import Progress, progress_reporter, waiting
from microarray.io import h5ad
from microarray.io.genepattern import cls
from microarray.io.read import sheet_beside
from microarray.io.replacing import replaced_whole
from microarray.io.table.rows import guarded, with_quotes
from microarray.io.text import PathLike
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
    writers = _writers(dataset, path, format, group, progress)
    if not path.exists() and (taken := [p.name for p in writers if p.exists()]):
        raise InputError(
            f"Writing {path.name!r} would replace {listed(taken)}. Choose another name."
        )
    with replaced_whole(list(writers)) as drafts:
        for writer, draft in zip(writers.values(), drafts, strict=True):
            writer(draft)
    return list(writers)


def _writers(
    dataset: Dataset, path: Path, format: str | None, group: str | None, progress: Progress
) -> dict[Path, Callable[[Path], object]]:
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    ending = plain.suffix.lower().removeprefix(".").replace("txt", "tsv")
    if format is None and ending not in WRITTEN_FORMATS:
        raise InputError(f"End the name {path.name!r} with .tsv, .csv, .gct or .h5ad.")
    format = check_choice(format or ending, "format", WRITTEN_FORMATS)
    if group is not None and format != "gct":
        raise InputError("A group is for the CLS file that goes with GCT; other formats have none.")
    if format == "h5ad":
        if plain != path:
            raise InputError("An h5ad file can't be gzipped. Leave out .gz.")
        return {path: waiting(progress, "Writing")(partial(h5ad.write, dataset))}
    writers: dict[Path, Callable[[Path], object]] = {
        path: partial(_write_gct, dataset, progress)
        if format == "gct"
        else partial(_write_table, dataset, progress, separator="," if format == "csv" else "\t"),
        sheet_beside(path): lambda target: _write_sheet(dataset, target),
    }
    if format == "gct" and (labels := _class_labels(dataset, group)):
        text = cls.text(labels).encode()
        writers[plain.with_suffix(".cls")] = lambda target: target.write_bytes(text)
    return writers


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


def _write_table(dataset: Dataset, progress: Progress, path: Path, separator: str) -> None:
    genes = dataset.genes
    header = ["gene", *_texts(genes.columns), *_texts(dataset.X.index)]
    columns = [_texts(genes.index), *(_texts(column) for _, column in genes.items())]
    _write_rows(dataset, path, [header], columns, separator, "NA", progress)


def _write_gct(dataset: Dataset, progress: Progress, path: Path) -> None:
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
    _write_rows(dataset, path, top, [_gct_texts(genes.index), *about], "\t", "NaN", progress)


def _write_rows(
    dataset: Dataset,
    path: Path,
    top: list[list[str]],
    columns: list[list[str]],
    separator: str,
    missing: str,
    progress: Progress,
) -> None:
    values = as_matrix(dataset).values.T
    step = max(1, _CELLS_AT_ONCE // values.shape[1])
    with _created(path) as file, progress_reporter(progress, len(values), "Writing") as report:
        file.writelines(separator.join(with_quotes(cells, separator)) + "\n" for cells in top)
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            parts = [with_quotes(column[rows], separator) for column in columns]
            parts.append(number_lines(values[rows], separator, missing))
            file.write("\n".join(map(separator.join, zip(*parts, strict=True))) + "\n")
            report(min(rows.stop, len(values)))


def _write_sheet(dataset: Dataset, path: Path) -> None:
    table = dataset.samples
    columns = [_texts(table.index), *(_texts(column) for _, column in table.items())]
    with _created(path) as file:
        for cells in (["sample", *_texts(table.columns)], *zip(*columns, strict=True)):
            # A line with nothing on it would be passed over.
            file.write(("\t".join(with_quotes(cells, "\t")) or '""') + "\n")


def _created(path: Path) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return io.TextIOWrapper(igzip.IGzipFile(path, "wb", 2, mtime=0), "utf-8", newline="")
    return path.open("w", encoding="utf-8", newline="")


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
