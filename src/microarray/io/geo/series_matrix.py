"""GEO's series matrix: lines of attributes with a cell for each sample, then the table."""

from dataclasses import replace

from microarray.core.errors import InputError, counted, listed, note
from microarray.io.geo import records
from microarray.io.options import Found, Options
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.rows import Rows, padded
from microarray.io.text import Text

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"


def recognises(start: list[str]) -> bool:
    return start[0].lstrip('"').lower().startswith(("!series_", "!sample_"))


def read(text: Text, options: Options) -> Found:
    rows = Rows(text)
    header, described, files = describe(rows)
    if rows.head(1) and rows.head(1)[0].first().lower() == _END:
        raise records.no_table(files)
    platforms = [sample["platform_id"] for sample in described]
    platform = records.choose_platform(platforms, options.platform_id)
    chosen = [i for i, name in enumerate(platforms) if name == platform]
    found = read_body(rows, TableColumns(header, [i + 1 for i in chosen], [0]), options, (_END,))
    if rows.end is None:
        raise InputError(f"The file is truncated: it ends at line {rows.last_line} without {_END}.")
    if rows.head(1):
        raise InputError(
            f"Line {rows.head(1)[0].line} comes after the table's end. If several series matrices "
            "were joined, read each on its own."
        )
    samples = [described[i] for i in chosen]
    records.note_lost_rows([s["data_row_count"] for s in samples], len(found.genes))
    return records.series(found, samples, options)


def with_counts(text: Text, counts: Found, options: Options) -> Found:
    """The samples of a matrix without rows, with the reads that NCBI counted for the series."""
    header, described, files = describe(Rows(text))
    samples = dict(zip(header[1:], described, strict=True))
    if not (names := [name for name in samples if name in counts.samples]):
        raise records.no_table(files)
    if lacking := [name for name in samples if name not in names]:
        note(f"NCBI has no counts for {listed(lacking)}, which were left out.")
    values = counts.values[:, [counts.samples.index(name) for name in names]]
    found = records.series(Found(values, counts.genes, names), [samples[n] for n in names], options)
    # The record's account of its processing is of the submitter's own table.
    return replace(found, processing="raw read counts")


def describe(rows: Rows) -> tuple[list[str], list[records.Entity], list[str]]:
    """Use up the rows above the values: the header, its samples, and the supplementary files."""
    lines, files = [], []
    while (name := (row := rows.take(_BEGIN)).first().lower()) != _BEGIN:
        if name.startswith("!sample_"):
            lines.append(row)
        elif name == "!series_supplementary_file":
            files += row.cells()[1:]
    header = rows.take("its table").cells()
    if len(header) < 2:
        raise records.no_table(files)
    samples = [records.Entity("sample", name) for name in header[1:]]
    for row in lines:
        name, *cells = padded(row.cells(), len(header))
        if len(cells) > len(samples) or len(row.raw_cells()) < len(header):
            raise InputError(
                f"Line {row.line} ({name}) has {counted(len(row.raw_cells()) - 1, 'value')}, but "
                f"the table has {counted(len(samples), 'sample')}."
            )
        for sample, cell in zip(samples, cells, strict=True):
            sample.attributes.append((name.lower().removeprefix("!sample_"), cell))
    by_name = {sample["geo_accession"]: sample for sample in samples}
    if "" not in by_name:
        if strangers := [name for name in header[1:] if name not in by_name]:
            raise InputError(f"!Sample_geo_accession lacks the table's {listed(strangers)}.")
        samples = [replace(by_name[name], name=name) for name in header[1:]]
    return header, samples, files
