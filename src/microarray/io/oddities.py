"""What a matrix of any format may hold that is no gene, or that hints at a slip."""

import re

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, counted, listed, note
from microarray.io.options import Found
from microarray.io.table import titles

_CONTROL_CLASSES = ("positive", "negative", "ligation", "spikein", "binding", "purification")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|sept|oct|nov|dec)"
_DATE = re.compile(
    rf"\d\d?[-./ ]+{_MONTH}([-./ ]+\d+)?|{_MONTH}[- ]\d\d|\d{{4}}-\d\d-\d\d([T ].*)?|"
    r"\d\d?/\d\d?/\d\d(\d\d)?|\d\d\.\d\d\.\d{4}",
    re.IGNORECASE,
)


def genes_only(found: Found) -> Found:
    """Rows that are no genes would be tested, and would count towards library sizes."""
    summaries = {row for row, name in enumerate(found.genes) if titles.SUMMARY_ROW.fullmatch(name)}
    controls = {
        row
        for title, cells in found.gene_columns
        if titles.is_code_class(title)
        for row, cell in enumerate(cells)
        if cell.casefold() in _CONTROL_CLASSES
    }
    for rows, kind in (summaries, "the read counter's summary"), (controls, "control probes"):
        if rows:
            names = listed(found.genes[row] for row in sorted(rows))
            note(f"Left out {counted(len(rows), 'row')} of {kind}: {names}.")
    if len(summaries | controls) == len(found.genes):
        raise InputError("None of its rows is a gene.")
    return found.without_genes(summaries | controls) if summaries or controls else found


def report_oddities(found: Found, transposed: bool) -> None:
    samples = pd.Index(found.samples)
    symbols = [
        cell for title, cells in found.gene_columns if "symbol" in title.lower() for cell in cells
    ]
    if dates := list(filter(_DATE.fullmatch, [*found.genes, *symbols])):
        note(
            f"A spreadsheet seems to have turned {counted(len(dates), 'gene name')} into dates, as "
            f"it does to SEPT2 and MARCH1: {listed(dates)}. They were left as they are."
        )
    if "" in found.genes:
        note(f"There is no gene name in {counted(found.genes.count(''), 'row')}.")
    if samples.has_duplicates and "class" not in dict(found.sample_columns):
        note(f"Several samples share a name: {listed(samples[samples.duplicated()].unique())}.")
    if len(empty := samples[np.flatnonzero(np.isnan(found.values).all(axis=0))]):
        note(f"There are no values at all for {listed(empty)}.")
    has_accessions = all(re.match(r"GSM\d", name) for name in found.genes)
    is_wide = len(samples) > max(500, 5 * len(found.genes)) and not found.sample_columns
    has_labels = any(titles.is_label(title) for title, _ in found.gene_columns)
    is_labelled = has_labels and len(samples) > len(found.genes)
    if not transposed and (has_accessions or is_wide or is_labelled):
        note(
            f"The file was read as {counted(len(found.genes), 'gene')} in rows and "
            f"{counted(len(samples), 'sample')} in columns, but looks transposed. If it is, pass "
            "--transposed (in Python, transposed=True)."
        )
