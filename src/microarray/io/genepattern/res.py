"""GenePattern's RES: a description, a name, and a value and a call for each sample."""

import re

from microarray.core.errors import InputError
from microarray.io.genepattern.gct import check_stated, stated_counts
from microarray.io.options import Found, Options
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.rows import Rows
from microarray.io.text import Text


def recognises(start: list[str]) -> bool:
    has_count = any(re.fullmatch(r'"?\d+[\s,;"]*', line) for line in start[1:3])
    return has_count and re.match(r'"?description\W+accession\W', start[0], re.I) is not None


def read(text: Text, options: Options) -> Found:
    rows = Rows(text)
    top = rows.take("its header")
    header = ["description", *top.cells()[1:], ""]
    samples = header[2::2]
    if not samples or not all(samples) or any(header[3::2]):
        raise InputError(f"Line {top.line} should name each sample above its value, not its call.")
    # The line of scale factors may be blank.
    line = rows.take("its count of genes")
    if len(line.cells()) != 1:
        line = rows.take("its count of genes")
    (n_genes,) = stated_counts(line, 1)
    found = read_body(rows, TableColumns(header, list(range(2, len(header), 2)), [1, 0]), options)
    check_stated(line, n_genes, len(found.genes), "gene")
    return found
