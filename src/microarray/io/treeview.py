"""Stanford's PCL, and the CDT that Cluster 3.0 makes of it."""

import re
from dataclasses import replace

from microarray.core.errors import InputError
from microarray.io.options import Found, Options
from microarray.io.table import titles
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.rows import Rows
from microarray.io.text import Text

_SPECIAL_ROWS = ("AID", "EWEIGHT", "EORDER")
_SPECIAL_COLUMNS = ("GWEIGHT", "GORDER")


def recognises(start: list[str]) -> bool:
    has_rows = any(re.match(r'"?(AID|EWEIGHT)"?[\t,;]', line, re.I) for line in start[1:])
    return has_rows or re.search(r'^"?GID"?\t|[\t,;]"?GWEIGHT\b', start[0], re.I) is not None


def read(text: Text, options: Options) -> Found:
    rows = Rows(text)
    header = rows.take("its header").cells()
    upper = [title.upper() for title in header]
    name = 1 if upper[:1] == ["GID"] else 0
    # All rows down to EWEIGHT are about the samples, and all columns up to GWEIGHT about genes.
    starts = [row.first().upper() for row in rows.head(50)]
    n_special = max((i + 1 for i, cell in enumerate(starts) if cell in _SPECIAL_ROWS), default=0)
    weights_row = n_special - 1
    while n_special < len(starts) - 1 and titles.is_label(starts[n_special]):
        n_special += 1
    special = [rows.take("its first gene") for _ in range(n_special)]
    weights = special[weights_row].cells() if weights_row >= 0 else []
    first_weight = next((i for i, cell in enumerate(weights) if i and cell), name + 2)
    first = max((i + 1 for i, t in enumerate(upper) if t in _SPECIAL_COLUMNS), default=first_weight)
    if not name < first < len(header):
        raise InputError("The header names no sample after its columns of annotation.")
    texts = [i for i in range(name, first) if i == name or upper[i] not in _SPECIAL_COLUMNS]
    header[:first] = ["description" if t.upper() == "NAME" else t for t in header[:first]]
    layout = TableColumns(header, list(range(first, len(header))), texts)
    labelled = [row for row in special if row.first().upper() not in _SPECIAL_ROWS]
    labels = [(row.first(), layout.of_samples(row.cells())) for row in labelled]
    return replace(read_body(rows, layout, options), sample_columns=labels)
