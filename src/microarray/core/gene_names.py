"""What gene a name means: a probe, a symbol, a former symbol, or an Entrez or Ensembl id."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Ints

_TABLE = Path(__file__).parent / "human_genes" / "genes.tsv.gz"
_ENSEMBL = re.compile(r"(ENSG[0-9]{11})(?:[._|].*)?")  # perhaps with a version
_NAMES_TRIED = 2000  # evenly spaced, to tell what kind a table's names are
# Fewer unassigned numbers than this could be missed by chance.
_LEAST_GAPS = 20


def symbols_in(cell: Any) -> list[str]:
    """The symbols of a probe's annotation, which joins several by ``///``."""
    parts = () if pd.isna(cell) else map(str.strip, str(cell).split("///"))
    return [symbol for symbol in dict.fromkeys(parts) if symbol not in ("", "---")]


def one_symbol(cell: Any) -> str | None:
    """A probe's gene as it is written; None if it has none, or several."""
    if isinstance(cell, str) and "///" not in cell:
        return None if (symbol := cell.strip()) in ("", "---") else symbol
    symbols = symbols_in(cell)
    return symbols[0] if len(symbols) == 1 else None


def symbols_for_ids(names: Sequence[str], *, are_entrez: bool = False) -> list[str | None] | None:
    """Human symbols, if `names` are Ensembl or Entrez ids. `are_entrez` is what a file states."""
    tried = names[:: 1 + len(names) // _NAMES_TRIED]
    if 2 * sum(name.startswith("ENSG0") for name in tried) > len(tried):
        ids, symbols = map(_ENSEMBL.fullmatch, names), _symbols_by("ensembl")
        return [match and symbols.get(match[1]) for match in ids]  # type: ignore[misc]
    numbers = [int(name) for name in tried if re.fullmatch("[1-9][0-9]{0,9}", name)]
    if 2 * len(numbers) <= len(tried):
        return None
    symbols = _symbols_by("entrez")
    # Many numbers are unassigned. Ids avoid those, whereas numbered probes meet them as often as
    # the numbers beside them do.
    gaps, gaps_beside = (sum(str(n + step) not in symbols for n in numbers) for step in (0, 1))
    avoids_gaps = gaps_beside >= _LEAST_GAPS and gaps < gaps_beside / 3
    if 2 * gaps < len(numbers) and (are_entrez or avoids_gaps):
        return [symbols.get(name) for name in names]
    return None


def look_like_rodent(symbols: Iterable[str | None]) -> bool:
    """Whether most are a human symbol spelt as for a mouse or rat, such as Cd19 for CD19."""
    named = [symbol for symbol in symbols if symbol]
    tried = named[:: 1 + len(named) // _NAMES_TRIED]
    capitalised = [s.upper() for s in tried if s == s.capitalize() != s.upper()]
    if 2 * len(capitalised) <= len(tried):
        return False
    return 3 * sum(symbol in _symbols_by("symbol") for symbol in capitalised) > len(tried)


def current_symbols(cells: Iterable[Any]) -> list[str | None]:
    """Each probe's gene, spelt so that two studies, or a study and a gene set, can be matched.

    A human, mouse or rat symbol becomes today's human symbol, as does a former one that can mean
    only one gene. Other names stay as they are. A probe of no gene, or of several, gets None.
    """
    symbols = list(map(one_symbol, cells))
    is_rodent = look_like_rodent(symbols)
    known = _symbols_by("former_symbols") | _symbols_by("symbol")
    # In other species letter case tells genes apart: in flies, Dl is not dl.
    return [
        known.get(s.upper(), s) if s and (is_rodent or s.replace("orf", "ORF").isupper()) else s
        for s in symbols
    ]


def find_genes(
    wanted: Iterable[Any], probes: pd.Index, symbols: Iterable[Any] | None
) -> list[Ints]:
    """The positions of each wanted gene's probes, which are none if it is not there.

    The first of these that gives any counts: a probe's name or symbol as it is written, the same
    in any letter case, and the human gene that a former symbol or an id means.
    """
    names = [[str(probe)] for probe in probes]
    for known, cell in zip(names, () if symbols is None else symbols, strict=False):
        known += symbols_in(cell)
    wanted = list(wanted)
    found = [probes.get_indexer_for([name]) if name in probes else None for name in wanted]
    for spelling in str, str.upper, _human_symbol:
        if all(places is not None for places in found):
            break
        rows = defaultdict(list)
        for row, known in enumerate(names):
            for name in set(
                map(spelling, known if spelling is not _human_symbol else known[1:] or known)
            ):
                rows[name].append(row)
        found = [
            rows.get(spelling(str(name).strip())) if places is None else places
            for name, places in zip(wanted, found, strict=True)
        ]
    return [np.array(() if places is None else places, np.intp) for places in found]


def _human_symbol(name: str) -> str:
    name = name.upper()
    if match := _ENSEMBL.fullmatch(name):
        return _symbols_by("ensembl").get(match[1], name).upper()
    return _symbols_by("former_symbols").get(name, name).upper()


@cache
def _symbols_by(column: str) -> dict[str, str]:
    """Today's symbols by the names, in capitals, in one column of the bundled table."""
    columns = _columns()
    cells = zip(columns[column], columns["symbol"], strict=True)
    return {name: symbol for cell, symbol in cells if cell for name in cell.upper().split()}


@cache
def _columns() -> dict[str, list[str]]:
    header, _, body = gzip.decompress(_TABLE.read_bytes()).decode().partition("\n")
    titles, cells = header.split("\t"), body.replace("\n", "\t").split("\t")[:-1]
    return {title: cells[place :: len(titles)] for place, title in enumerate(titles)}
