"""GenePattern's GCT 1.2, and GCT 1.3 with its metadata on rows and columns."""

import re
from dataclasses import replace

from microarray.core.errors import InputError, counted
from microarray.io import limits
from microarray.io.options import Found, Options
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.rows import Row, Rows
from microarray.io.text import Text

_SYMBOL = re.compile(r"(?=.*[A-Z])[A-Za-z0-9][-A-Za-z0-9.@]{0,19}( ?///.*)?")


def recognises(start: list[str]) -> bool:
    return re.match(r'"?#1\.\d"?[\s,;"]*$', start[0]) is not None


def read(text: Text, options: Options) -> Found:
    rows = Rows(text)
    version = rows.take("its version").first()
    if version not in ("#1.2", "#1.3"):
        raise InputError(f"A GCT file starts with #1.2 or #1.3, not {version[:40]!r}.")
    line = rows.take("its counts")
    counts = stated_counts(line, 2 if version == "#1.2" else 4)
    n_genes, n_samples, n_gene_fields, n_sample_fields = [*counts, 1, 0][:4]
    limits.check_shape(n_genes, n_samples)
    header = rows.take("its header").cells()
    first = 1 + n_gene_fields
    check_stated(line, n_samples, max(0, len(header) - first), "sample")
    layout = TableColumns(header, list(range(first, len(header))), list(range(first)))
    labels = []
    for _ in range(n_sample_fields):
        row = rows.take("the end of its sample metadata")
        if len(row.raw_cells()) < len(header) or len(row.cells()) > len(header):
            raise InputError(f"Line {row.line} does not have a cell for each sample.")
        labels.append((row.first(), _known(layout.of_samples(row.cells()))))
    found = read_body(rows, layout, options)
    check_stated(line, n_genes, len(found.genes), "gene")
    annotations = [(title, _known(cells)) for title, cells in found.gene_columns]
    if version == "#1.2":
        ((_, about),) = annotations
        annotations = [("symbol", about)] if _are_symbols(about, found.genes) else []
        annotations += [("description", about)] if any(about) else []
    return replace(found, gene_columns=annotations, sample_columns=labels)


def _known(cells: list[str]) -> list[str]:
    """For missing metadata, GenePattern writes "na" and cmapPy −666."""
    return ["" if cell in ("na", "NA", "-666", "-666.0") else cell for cell in cells]


def _are_symbols(descriptions: list[str], names: list[str]) -> bool:
    """GCT 1.2 has no other place for symbols, so GTEx and `write` put them here."""
    given = [text for text, name in zip(descriptions, names, strict=True) if text and text != name]
    symbols = {text for text in given if _SYMBOL.fullmatch(text)}
    return len(symbols) > 0.8 * len(set(given)) and len(symbols) > len(given) / 10


def stated_counts(row: Row, how_many: int) -> list[int]:
    words = " ".join(row.cells()).split()
    if len(words) != how_many or not all(re.fullmatch("[0-9]{1,18}", word) for word in words):
        found = " ".join(words)[:40]
        raise InputError(
            f"Line {row.line} should hold {counted(how_many, 'count')}, not {found!r}."
        )
    return [int(word) for word in words]


def check_stated(row: Row, stated: int, found: int, noun: str) -> None:
    if stated != found or not found:
        cause = "The file is truncated, or the count" if found < stated else "The count"
        raise InputError(
            f"Line {row.line} says there are {counted(stated, noun)}, but there are {found:,}. "
            f"{cause} is wrong."
        )
