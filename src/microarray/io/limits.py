"""How much is read. Each limit is checked before the memory is taken."""

from microarray.core.errors import InputError

MOST_GENES = 10_000_000
MOST_SAMPLES = 100_000
MOST_CELLS = 1_000_000_000
MOST_WORKBOOK_CELLS = 50_000_000
MOST_SHEET_CELLS = 20_000_000
MOST_LINE_BYTES = 16 << 20
MOST_UNPACKED_BYTES = 16 << 30
MOST_RAW_FILE_BYTES = 1 << 30
MOST_PROBE_VALUES = 2_000_000_000
# Real tables shrink 2 to 50 times. What shrinks far more is refused before it is all unpacked.
MOST_COMPRESSION = 200
ANY_COMPRESSION_BYTES = 256 << 20


def check_limit(number: int, most: int, what: str) -> None:
    if number > most:
        raise InputError(f"It has {number:,} {what}; the limit is {most:,}.")


def check_shape(n_genes: int, n_samples: int) -> None:
    check_limit(n_genes, MOST_GENES, "rows")
    check_limit(n_samples, MOST_SAMPLES, "samples")
    check_limit(n_genes * n_samples, MOST_CELLS, "cells")


def check_unpacked(size: int, packed_size: int) -> None:
    most = min(MOST_UNPACKED_BYTES, max(ANY_COMPRESSION_BYTES, MOST_COMPRESSION * packed_size))
    if size > most:
        raise InputError(
            f"It unpacks to over {most >> 20:,} MiB, the limit for a file of its size. The limits "
            f"are {MOST_UNPACKED_BYTES >> 30} GiB and {MOST_COMPRESSION} times the packed size."
        )
