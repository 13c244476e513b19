"""GEO's series matrix: lines of attributes with a cell for each sample, then the table."""

import warnings
from dataclasses import dataclass

from microarray.core.errors import InputError, counted, listed
from microarray.io.geo import records
from microarray.io.options import Found, Options
from microarray.io.table.body import TableLayout, read_body
from microarray.io.table.rows import Row, Rows, padded
from microarray.io.text import Text

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"


@dataclass(frozen=True)
class Description:
    """All that stands above the values."""

    header: list[str]
    samples: list[records.Attributes]  # in the header's order
    files: list[str]


def recognises(start: list[str]) -> bool:
    return start[0].lstrip('"').lower().startswith(("!series_", "!sample_"))


def read(text: Text, options: Options) -> Found:
    rows = Rows(text)
    about = describe(rows)
    if rows.head(1) and rows.head(1)[0].first().lower() == _END:
        raise records.no_table(about.files)
    platforms = [records.attribute(sample, "platform_id") for sample in about.samples]
    platform = records.choose_platform(platforms, options.platform_id)
    chosen = [i for i, name in enumerate(platforms) if name == platform]
    last: list[Row] = []

    def is_end(row: Row) -> bool:
        last[:] = [row]
        return row.text.startswith("!") and row.first().lower() == _END

    body = read_body(
        rows, TableLayout(about.header, [i + 1 for i in chosen], [0]), options, until=is_end
    )
    if not last or not is_end(last[0]):
        where = f" at line {rows.last_line}" if last else ""
        raise InputError(f"The file is truncated: it ends{where} without {_END}.")
    if rows.head(1):
        raise InputError(
            f"Line {rows.head(1)[0].line} comes after the table's end. If several series matrices "
            "were joined, read each on its own."
        )
    samples = [about.samples[i] for i in chosen]
    records.note_lost_rows(
        [records.attribute(s, "data_row_count") for s in samples], len(body.values)
    )
    names = [about.header[i + 1] for i in chosen]
    if options.platform_id and len(chosen) == len(platforms):
        warnings.warn(
            f"No gene symbols were added: {platform or 'that'} is the series' only platform, and a "
            f"series matrix has no symbols. Give the path of its annotation file, such as "
            f"{options.platform_id}.annot.gz from GEO.",
            stacklevel=2,
        )
    return records.series(body.values, body.texts[0], names, samples, [], options)


def describe(rows: Rows) -> Description:
    """Use up the rows down to the table's header."""
    lines, files = [], []
    while (name := (row := rows.take(_BEGIN)).first().lower()) != _BEGIN:
        if name.startswith("!sample_"):
            lines.append(row)
        elif name == "!series_supplementary_file":
            files += row.cells()[1:]
    header = rows.take("its table").cells()
    if len(header) < 2:
        raise records.no_table(files)
    samples: list[records.Attributes] = [[] for _ in header[1:]]
    for row in lines:
        name, *cells = padded(row.cells(), len(header))
        if len(cells) > len(samples) or len(row.raw_cells()) < len(header):
            raise InputError(
                f"Line {row.line} ({name}) has {counted(len(row.raw_cells()) - 1, 'value')}, but "
                f"the table has {counted(len(samples), 'sample')}."
            )
        for sample, cell in zip(samples, cells, strict=True):
            sample.append((name.lower().removeprefix("!sample_"), cell))
    by_name = {records.attribute(sample, "geo_accession"): sample for sample in samples}
    if "" not in by_name:
        if strangers := [name for name in header[1:] if name not in by_name]:
            raise InputError(f"!Sample_geo_accession lacks the table's {listed(strangers)}.")
        samples = [by_name[name] for name in header[1:]]
    return Description(header, samples, files)
