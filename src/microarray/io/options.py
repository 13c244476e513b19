"""What the caller of `read` says about a file, and what a reader finds in it."""

from dataclasses import dataclass, field, replace

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.errors import InputError

MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "#NV", "<NA>"}
    | {"NaN", "NAN", "nan", "-nan", "NULL", "Null", "null"}
)

Columns = list[tuple[str, list[str]]]
"""Titled columns of text. Titles may repeat."""


@dataclass(frozen=True)
class Options:
    """The options of `read`, and what the sample sheet tells of the matrix."""

    annotations: tuple[str, ...] = ()
    keep_columns: tuple[str, ...] = ()
    quantitation: str | None = None
    decimal: str | None = None
    transposed: bool = False
    platform_id: str | None = None
    sheet_columns: tuple[frozenset[str], ...] = ()  # one of them names the samples
    separator: str | None = None
    own_samples: list[str] | None = None  # from the sheet that `write` left beside the file
    dye_swaps: str = ""  # the option, as a statement about the values
    missing: frozenset[str] = MISSING

    def named_in_sheet(self, titles: list[str]) -> set[str]:
        """Those of a header's `titles` that the sample sheet takes for samples."""
        return max((set(titles) & column for column in self.sheet_columns), key=len, default=set())


@dataclass(frozen=True, eq=False)
class Found:
    """A matrix as it is in a file."""

    values: Floats  # genes × samples
    genes: list[str]
    samples: list[str]
    gene_columns: Columns = field(default_factory=list)
    sample_columns: Columns = field(default_factory=list)
    platform_id: str | None = None
    key_title: str | None = None  # the column of an SDRF that has the samples' names
    processing: str = ""  # what the record says of its values
    detection: Floats | None = None  # Illumina's p-values; empty if its table has none

    def transposed(self) -> "Found":
        values = np.ascontiguousarray(self.values.T)
        return Found(values, self.samples, self.genes, self.sample_columns, self.gene_columns)

    def without_genes(self, rows: set[int]) -> "Found":
        kept = [row for row in range(len(self.genes)) if row not in rows]
        columns = [(title, [cells[row] for row in kept]) for title, cells in self.gene_columns]
        genes = [self.genes[row] for row in kept]
        return replace(self, values=self.values[kept], genes=genes, gene_columns=columns)


class NoTableError(InputError):
    """Nothing like a matrix was found, so another sheet of a workbook may be tried."""
