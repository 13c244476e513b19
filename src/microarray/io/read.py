"""From a file in any of the field's formats to a Dataset."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, listed, note
from microarray.core.kinds import as_dataset, with_scale
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice
from microarray.core.origin import Origin
from microarray.core.parallel import Progress, waiting
from microarray.core.scale import RMA, Scale
from microarray.core.scans import RmaFit
from microarray.io import archives, excel, genepattern, h5ad, illumina, magetab, raw_files, treeview
from microarray.io.affymetrix import cel, layout
from microarray.io.affymetrix.rma import summarized
from microarray.io.annotations import gene_table, sample_table
from microarray.io.dye_swaps import statement
from microarray.io.geo import records, series_matrix, soft
from microarray.io.geo.accessions import Geo, accession, has_only_reads, header
from microarray.io.oddities import genes_only, report_oddities
from microarray.io.options import MISSING, Columns, Found, NoTableError, Options
from microarray.io.platforms import read_table
from microarray.io.sheets import Sheet, read_sheet
from microarray.io.spots import files as spot_files
from microarray.io.spots.normalise import Method, normalised, with_distinct_names
from microarray.io.spots.targets import oriented
from microarray.io.table import delimited
from microarray.io.table.rows import first_lines
from microarray.io.text import Content, PathLike, Text, followed, named, opened

# How each is recognised from its first lines, and read.
_TEXT_FORMATS = {
    "series_matrix": (series_matrix.recognises, series_matrix.read),
    "soft": (soft.recognises, soft.read),
    "gct": (genepattern.is_gct, genepattern.read_gct),
    "res": (genepattern.is_res, genepattern.read_res),
    "pcl": (treeview.recognises, treeview.read),
    "cdt": (treeview.recognises, treeview.read),
    "magetab": (magetab.recognises, magetab.read),
}
FORMATS = ("table", "tsv", "csv", "xlsx", *_TEXT_FORMATS, "h5ad")


def read(
    path: PathLike,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    platform: PathLike | RmaFit | Sequence[PathLike | RmaFit] | None = None,
    format: str | None = None,
    annotations: str | Iterable[str] = (),
    keep_columns: str | Iterable[str] = (),
    quantitation: str | None = None,
    worksheet: str | None = None,
    decimal: str | None = None,
    missing: str | Iterable[str] = (),
    transposed: bool = False,
    dye_swaps: str | None = None,
    refresh: bool = False,
    progress: Progress = None,
) -> Dataset:
    """Read expression values, with what is known of their samples and genes.

    Parameters
    ----------
    path : str or Path
        Genes in rows and samples in columns: delimited text, Excel, a GEO series matrix or SOFT
        file, GCT, RES, PCL, CDT or a MAGE-TAB matrix; or h5ad. Text may be compressed.
        Or raw files, alone or in a folder, tar or zip: Affymetrix scans, for `rma`; Agilent,
        GenePix or Spot files, for `read_spots`; or Illumina's unnormalised signals, for neqc.
        Or a GEO accession, such as ``"GSE42872"`` or ``"GDS507"``, which is downloaded once, with
        its platform's gene symbols.
    samples : str, Path or DataFrame, optional
        A sample sheet, SDRF or GEO record, matched by sample name; or a CLS file, in the order of
        the samples. Its columns join those that `path` has. By default, the sheet that `write`
        left beside `path`.
    platform : str or Path, or a list of them, optional
        A GPL annotation, or a table of probes and symbols. An accession such as ``"GPL570"``
        is downloaded, and chooses among the platforms of a GEO series. Raw files take their layout
        or Illumina's control profile here, with any annotation beside it.
    format : str, optional
        "table" (or "tsv", "csv"), "xlsx", "series_matrix", "soft", "gct", "res", "pcl", "cdt",
        "magetab" or "h5ad". By default it is told from the content. With "table", Illumina's
        signals are left as they are.
    annotations, keep_columns : str or list of str, optional
        Columns of a table that are no samples, and columns that are, where that can't be told.
    quantitation : str, optional
        Which of each sample's columns to read, such as ``"TPM"`` or ``"AVG_Beta"``.
    worksheet : str, optional
        Which sheet of a workbook to read; by default the first with a table.
    decimal : {".", ","}, optional
        The decimal mark, where ``1,234`` could be read either way.
    missing : str or list of str, optional
        Further marks of a missing value, such as ``"Filtered"`` or ``"Undetermined"``.
    transposed : bool, default False
        Whether the file has samples in rows.
    dye_swaps : {"turn", "keep", "over NAME"}, optional
        Whether the ratios of dye-swapped arrays have yet to be turned, where that can't be told.
        ``"over control"`` keeps them, and names the material that they are all divided by.
    refresh : bool, default False
        Whether to download again what is in the cache.
    progress : bool or callable, optional
        True for a bar, or a function of (done, total).

    Returns
    -------
    Dataset
        ``X`` is samples × genes, with the values as they are in the file, but for raw files,
        which are normalised, and dye swaps, which are turned. Symbols and descriptions, where
        known, are ``genes["symbol"]`` and ``genes["description"]``.

    Examples
    --------
    >>> from microarray.datasets import GOLUB_FOLDER as folder
    >>> read(folder / "expression.tsv.gz", samples=folder / "samples.tsv")
    Dataset: 38 samples × 3,051 genes
      sample columns: 'class'
      gene columns: 'description'
    """
    if format is not None:
        check_choice(format, "format", FORMATS)
    if decimal is not None:
        check_choice(decimal, "decimal", (".", ","))
    swaps, marks = statement(dye_swaps), MISSING | set(_as_tuple(missing))
    given = _as_list(platform)
    gpl = next(filter(None, (accession(item, "GPL") for item in given)), None)
    files = [item for item in given if not (isinstance(item, RmaFit) or accession(item, "GPL"))]
    geo = Geo(refresh, progress)
    if study := accession(path):
        path = geo.study(study, gpl)
    beside = sheet_beside(path) if sheet_beside(path).is_file() else None
    kind = raw_files.kind_in(Path(path)) if format is None else None
    if kind in (cel.SCANS, spot_files.SPOTS):
        samples = beside if samples is None else samples
        files += [geo.annotation(gpl)] if gpl else []
        if kind is cel.SCANS:
            chips = [item for item in files if layout.may_be_one(item)]
            cdf = next((item for item in given if isinstance(item, RmaFit)), chips)
            others = [item for item in files if item not in chips]
            dataset = rma(path, cdf, samples=samples, platform=others, progress=progress)
        else:
            options = Options(decimal=decimal, missing=marks)
            method = Method(options=options)
            dataset = _from_spots([Path(path)], samples, files, method, dye_swaps, progress)
        origin = dataset.origin._replace(platform=gpl or "", downloads=tuple(geo.downloads))
        return replace(dataset, origin=origin)
    profile, controls, files = raw_files.illumina_files(Path(path) if kind else None, files)
    own = read_sheet(beside, "\t") if beside else None
    sheet = own if samples is None else read_sheet(samples)
    options = Options(
        _as_tuple(annotations),
        _as_tuple(keep_columns),
        quantitation,
        decimal,
        transposed,
        gpl,
        sheet.column_contents() if sheet else (),
        separator={"tsv": "\t", "csv": ","}.get(format or ""),
        own_samples=own.first_column() if own else None,
        dye_swaps=swaps,
        missing=marks,
    )
    with waiting(progress, "Reading"), profile.opened() if profile else opened(path) as content:
        stored, has_counts = None, bool(study) and has_only_reads(header(content))
        if study and has_counts:
            with opened(geo.counts(study)) as table:
                counts = delimited.read(Text.of(table), Options())
            found = series_matrix.with_counts(Text.of(content), counts, options)
        elif format == "h5ad" or (format is None and h5ad.recognises(content.start())):
            stored = h5ad.read(content)
            values = as_matrix(stored).values.T
            found = Found(values, [*map(str, stored.X.columns)], [*map(str, stored.X.index)])
        else:
            found = _found(content, format, worksheet, options, progress)
            found = genes_only(found.transposed() if transposed else found)
        about = header(content) if found.platform_id else defaultdict(list)
    methods = ""
    if found.detection is not None or controls is not None:
        found, methods = illumina.neqc(found, controls)
    # A SOFT family brings its platform's symbols, and sequencers have none.
    is_annotated = about["series_title"] and "symbol" in dict(found.gene_columns)
    if not (files or has_counts or is_annotated) and (name := gpl or (study and found.platform_id)):
        try:
            found = _with_platform(found, geo.annotation(name))
        except InputError as error:
            note(f"No gene symbols were added from {name}. {error}")
    for annotation in files:
        found = _with_platform(found, annotation)
    if sheet is not None:
        found = _with_labels(found, sheet, is_own=sheet is own)
    if dye_swaps is not None:
        found = replace(found, processing=f"{found.processing}\n{swaps}")
    report_oddities(found, transposed)
    origin = geo.origin(about, found.platform_id or gpl)._replace(methods=methods)
    dataset = replace(_as_dataset(found, stored), origin=origin)
    return dataset.with_values(dataset.X, scale=illumina.NEQC) if methods else dataset


def rma(
    paths: PathLike | Iterable[PathLike],
    cdf: PathLike | Sequence[PathLike] | RmaFit | None = None,
    *,
    samples: PathLike | pd.DataFrame | None = None,
    platform: PathLike | Sequence[PathLike] | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Dataset:
    """Turn Affymetrix scans into expression by RMA, with the values of R's affy.

    Parameters
    ----------
    paths : str or Path, or a list of them
        CEL files in any format, gzipped or not, or folders, tar or zip archives of them.
    cdf : str or Path, or a list of them
        The chip's layout: a text or binary CDF, the vendor's probe table, or the PGF and CLF
        files, with an MPS file for transcript clusters. Given an earlier
        result's ``scans.fit``, each scan is treated on its own, as that study's scans were.
    samples : str, Path or DataFrame, optional
        As for `read`. It may name the scans' files, or the accessions that these start with.
    platform : str or Path, optional
        An annotation with the probe sets' gene symbols.
    n_jobs : int, optional
        Cores to use; by default all.
    progress : bool or callable, optional
        True for a bar, or a function of (done, total).

    Returns
    -------
    Dataset
        In log2, with the samples in the order of their files' names, and their ``scan_date``.
        `array_quality` gives each one's RLE and NUSE.
    """
    if not (given := tuple(Path(path).absolute() for path in _as_list(paths))):
        raise InputError("There are no CEL files in `paths`.")
    cdf = cdf or None
    chip = cdf if cdf is None or isinstance(cdf, RmaFit) else layout.read(*_as_list(cdf))
    sheet = None if samples is None else read_sheet(samples)
    found, scans, names = summarized(given, chip, n_jobs, progress)
    for annotation in _as_list(platform):
        found = _with_platform(found, annotation)
    dataset = _as_dataset(_with_file_labels(found, sheet, names, cel.SCANS), None)
    return dataset.with_values(dataset.X, scans=scans, scale=RMA)


def read_spots(
    paths: PathLike | Iterable[PathLike],
    *,
    samples: PathLike | pd.DataFrame | None = None,
    platform: PathLike | Sequence[PathLike] | None = None,
    background: str = "normexp",
    offset: float | None = None,
    scale_arrays: bool = False,
    all_spots: bool = False,
    dye_swaps: str | None = None,
    progress: Progress = None,
) -> Dataset:
    """Read and normalise the files of Agilent Feature Extraction, GenePix or Spot.

    Two colours become log2 ratios by print-tip loess, and one colour is quantile-normalised.

    Parameters
    ----------
    paths : str or Path, or a list of them
        One file for each array, gzipped or not, or folders, tar or zip archives of them.
    samples : str, Path or DataFrame, optional
        As for `rma`. A targets file's columns Cy3 and Cy5 give the sample columns ``target`` and
        ``target_ch2``, and each ratio is then the first over the second.
    platform : str or Path, or a list of them, optional
        A GAL file, if none lies beside the files of Spot; and an annotation with gene symbols.
    background : {"normexp", "subtract"}
        How to correct for background. Subtraction leaves spots below it missing.
    offset : float, optional
        Added before taking logarithms. With normexp it is 50 for two colours and 16 for one.
    scale_arrays : bool, default False
        Whether to give all arrays' log ratios the same median absolute value.
    all_spots : bool, default False
        Whether to keep flagged spots, control spots and each replicate spot, as limma does.
    dye_swaps : str, optional
        ``"over NAME"`` names the reference of a direct comparison.
    progress : bool or callable, optional
        True for a bar, or a function of (done, total).

    Returns
    -------
    Dataset
        In log2, with the samples in the order of their files' names. ``origin.methods`` says
        what was done.
    """
    if not (given := [Path(path) for path in _as_list(paths)]):
        raise InputError("There are no files in `paths`.")
    check_choice(background, "background", ("normexp", "subtract"))
    if offset is not None and not (isinstance(offset, Real) and 0 <= offset < 1e9):
        raise InputError(f"offset must be a number of 0 or more, not {offset!r}.")
    method = Method(background, offset, scale_arrays, all_spots)
    return _from_spots(given, samples, _as_list(platform), method, dye_swaps, progress)


def _from_spots(
    paths: list[Path],
    samples: PathLike | pd.DataFrame | None,
    platforms: list[PathLike],
    method: Method,
    dye_swaps: str | None,
    progress: Progress,
) -> Dataset:
    if (swaps := statement(dye_swaps)) and not str(dye_swaps).startswith("over "):
        raise InputError(
            "Raw dye-swap ratios are always inverted, so dye_swaps can only be 'over NAME'."
        )
    files = [Path(item) for item in platforms]
    gals = [item for item in files if archives.may_hold(item, spot_files.GALS)]
    with waiting(progress, "Reading and normalising"):
        done = normalised(paths, gals, method)
    found, turning = done.found, ""
    for annotation in (item for item in files if item not in gals):
        found = _with_platform(found, annotation)
    if samples is not None:
        by_dye = partial(records.with_test_first, statement=swaps)
        sheet = read_sheet(samples, None, by_dye if done.ma_values else records.sample_columns)
        found = _with_file_labels(found, sheet, done.files, spot_files.NAMED)
        with named(sheet.name):
            found, turning = oriented(found, swaps) if done.ma_values else (found, "")
    dataset = _as_dataset(with_distinct_names(found), None)
    kind, what = ("ratio", "ratios") if done.ma_values else ("intensity", "intensities")
    scale = Scale("log2", f"The values are log2 {what}.", kind)
    origin = Origin(methods=f"{done.methods} {turning}".strip(), ma_values=done.ma_values or None)
    return dataset.with_values(dataset.X, scale=scale, origin=origin)


def _with_file_labels(
    found: Found, sheet: Sheet | None, files: list[str], kind: archives.Kind
) -> Found:
    """A sheet may name raw files with or without their endings, or by their accessions."""
    if sheet is None:
        return found
    columns = [set(map(str.casefold, cells)) for cells in sheet.column_contents()] or [set()]

    def n_named(way: list[str]) -> int:
        return max(len(cells.intersection(map(str.casefold, way))) for cells in columns)

    renamed = replace(found, samples=max(archives.ways_to_name(files, kind), key=n_named))
    return replace(_with_labels(renamed, sheet, is_own=False), samples=found.samples)


def _as_list(given: Any) -> list[Any]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if is_several else [] if given is None else [given]


def sheet_beside(path: PathLike) -> Path:
    """Where `write` puts the sample sheet of a text file, and where `read` looks for it."""
    return Path(f"{Path(path)}.samples.tsv")


def _as_tuple(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def _found(
    content: Content,
    format: str | None,
    worksheet: str | None,
    options: Options,
    progress: Progress,
) -> Found:
    if format != "xlsx" and not excel.recognises(content.start()):
        with followed(Text.of(content), progress) as text:
            return _from_text(text, format, options)
    refusals = []
    for name, load, others in excel.worksheets(content, worksheet):
        try:
            with named(f"Sheet {name!r}"), followed(load(), progress) as watched:
                found = _from_text(watched, None if format == "xlsx" else format, options)
        except NoTableError as refusal:
            refusals.append(refusal)
            continue
        if others:
            note(
                f"Sheet {name!r} was read. For another ({listed(others)}), pass --worksheet "
                "(in Python, worksheet=)."
            )
        return found
    raise refusals[0]


def _from_text(text: Text, format: str | None, options: Options) -> Found:
    start = first_lines(text)
    if is_unstated := format is None:
        if genepattern.is_cls(start) and start[1:2] and start[1].startswith("#"):
            raise InputError("It is a CLS file of labels. Give it as --samples, beside its matrix.")
        format = next((name for name, (fits, _) in _TEXT_FORMATS.items() if fits(start)), "table")
    found = (_TEXT_FORMATS[format][1] if format in _TEXT_FORMATS else delimited.read)(text, options)
    if options.quantitation and format in ("series_matrix", "gct", "res", "pcl", "cdt"):
        note("Each sample has one column, so --quantitation was not used.")
    if is_unstated and format == "table" and found.genes:
        found = illumina.with_detection(found, text, options)
    if not found.genes:
        raise InputError("There are no rows below the header: the file is truncated, or empty.")
    if "" in found.samples:
        raise InputError(f"Sample number {found.samples.index('') + 1} has no name in the header.")
    return found


def _with_platform(found: Found, path: PathLike) -> Found:
    with opened(path) as content:
        if layout.is_cdf(content.start()):
            raise InputError(
                "It is a chip's layout, which has no symbols. Only CEL files need one."
            )
        text = excel.text_of(content)
        is_soft = soft.recognises(first_lines(text))
        platform = soft.read_platform(text, found.platform_id) if is_soft else read_table(text)
        return replace(
            found, gene_columns=_over(platform.checked_columns(found), found.gene_columns)
        )


def _with_labels(found: Found, sheet: Sheet, is_own: bool) -> Found:
    with named(sheet.name):
        is_current = is_own and sheet.first_column() == found.samples
        added = sheet.other_columns() if is_current else sheet.labels(found)
    return replace(found, sample_columns=_over(added, found.sample_columns))


def _over(new: Columns, old: Columns) -> Columns:
    return new + [column for column in old if column[0] not in dict(new)]


def _as_dataset(found: Found, stored: Dataset | None) -> Dataset:
    """`stored` is an h5ad file's content, whose columns keep their types."""
    samples, genes = pd.Index(found.samples, name="sample"), pd.Index(found.genes, name="gene")
    tables = [sample_table(found.sample_columns, samples), gene_table(found.gene_columns, genes)]
    if stored is None:
        X = pd.DataFrame(found.values.T, samples, genes, copy=False)
        return with_scale(as_dataset(Dataset(X, tables[0], tables[1], found.processing)))
    X = stored.X.copy(deep=False)
    X.index, X.columns = samples, genes
    renamed = stored.with_values(
        X,
        samples=stored.samples.set_axis(samples).assign(**tables[0]),
        genes=stored.genes.set_axis(genes).assign(**tables[1]),
    )
    return with_scale(as_dataset(renamed))
