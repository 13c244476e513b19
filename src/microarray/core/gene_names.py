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
from microarray.core.names import as_list, as_plain

ENTREZ_TITLE = re.compile(r"(?i)(entrez|locus.?link)(.?gene)?(.?ids?)?|(ncbi.?)?gene(.?id)?")
_TABLE = Path(__file__).parent / "human_genes" / "genes.tsv.gz"
_ENSEMBL = re.compile(r"(ENSG[0-9]{11})(?:[._|].*)?")  # perhaps with a version
_YEAST_OR_PLANT = re.compile(r"[A-Z]{3}[0-9]|AT[1-5]G[0-9]")  # CLN2, YPL256C, AT1G01010
_NUMBER = re.compile(r"[1-9][0-9]{0,9}")
_NAMES_TRIED = 2000  # evenly spaced, to tell what kind a table's names are
_LEAST_GAPS = 20  # Fewer unassigned numbers than this could be missed by chance.
_MOST_BY_CHANCE = 4000  # names that a distant species, such as yeast, shares with human genes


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


def current_symbols(cells: Iterable[Any]) -> list[str | None]:
    """Each probe's gene, spelt so that two studies can be matched.

    A human, mouse or rat symbol becomes today's human symbol, as does a former one that can mean
    only one gene. Other names stay as they are. A probe of no gene, or of several, gets None.
    """
    symbols = list(map(one_symbol, as_list(cells)))
    tried = [symbol for symbol in _some(symbols) if symbol]
    if 2 * sum(map(bool, map(_YEAST_OR_PLANT.match, tried))) > len(tried) and not are_mammalian(
        symbols
    ):
        return symbols  # The human CLN2 is now called TPP1, but in yeast these are two genes.
    # In other species letter case tells genes apart: in flies, Dl is not dl.
    any_case = are_capitalised(symbols) and are_mammalian(symbols)
    known = _symbols_by("symbol") | _symbols_by("former_symbols")
    return [known.get(s.upper(), s) if s and (any_case or _is_upper(s)) else s for s in symbols]


def are_capitalised(symbols: Sequence[str | None]) -> bool:
    """Whether most are spelt as a mouse's or rat's are: Cd19 for CD19."""
    tried = [symbol for symbol in _some(symbols) if symbol and symbol[0].isalpha()]
    return 2 * sum(s == s.capitalize() != s.upper() for s in tried) > len(tried)


def are_mammalian(symbols: Iterable[str | None]) -> bool:
    """Whether, but for letter case, they are human symbols more often than by chance."""
    names = {symbol.upper() for symbol in symbols if symbol}
    return len(names & _human_names()) > min(len(names) / 2, _MOST_BY_CHANCE)


def are_numbers(names: Sequence[Any]) -> bool:
    """Whether most are whole numbers, as Entrez ids and numbered probes are."""
    tried = [name for name in _some(names) if name is not None]
    return 2 * sum(str(name).isdigit() for name in tried) > len(tried)


def symbols_for_ids(names: Sequence[Any], *, are_entrez: bool = False) -> list[str | None] | None:
    """Human symbols, if `names` are Ensembl or Entrez ids. `are_entrez` is what a file states."""
    tried = [str(name) for name in as_list(_some(names)) if name is not None]
    if 2 * sum(name.startswith("ENSG0") for name in tried) > len(tried):
        ids = (_ENSEMBL.fullmatch(str(name)) for name in as_list(names))
        return [_symbols_by("ensembl").get(match[1]) if match else None for match in ids]
    numbers = [int(name) for name in tried if _NUMBER.fullmatch(name)]
    if 2 * len(numbers) <= len(tried) or max(numbers) <= len(names):
        return None
    symbols = _symbols_by("entrez")
    # Many numbers are unassigned. Ids avoid those, whereas numbered probes meet them as often as
    # the numbers beside them do.
    gaps, gaps_beside = (sum(str(n + step) not in symbols for n in numbers) for step in (0, 1))
    if gaps_beside < _LEAST_GAPS:
        are_ids = are_entrez
    else:  # Old annotations have ids that were since withdrawn.
        are_ids = gaps < gaps_beside * (2 / 3 if are_entrez else 1 / 3)
    if are_ids and 2 * gaps < len(numbers):
        return [symbols.get(str(name)) for name in as_list(names)]
    return None


def entrez_ids(genes: pd.DataFrame) -> list[str | None] | None:
    """Each probe's Entrez id, if a column of the annotation has them."""
    for title, column in genes.items():
        if ENTREZ_TITLE.fullmatch(str(title)):
            ids = [one_symbol(cell) for cell in column.convert_dtypes().tolist()]
            if are_numbers(ids):
                return ids
    return None


def symbols_of(genes: pd.DataFrame) -> Any:
    """An annotation's symbols as an array: its own, or those that its ids mean. Or else None."""
    if "symbol" in genes:
        return as_plain(genes["symbol"])
    ids: list[Any] = [column for title, column in genes.items() if "ensembl" in str(title).lower()]
    ids.insert(0, genes.index)
    stated = symbols_for_ids(entrez_ids(genes) or [], are_entrez=True)
    symbols = stated or next(filter(None, map(symbols_for_ids, ids)), None)
    return None if symbols is None else pd.Series(symbols).array


def match_genes(wanted: Sequence[str], names: Sequence[str], any_case: bool) -> Ints:
    """Where each wanted gene is among distinct `names`, or -1: as written, or as the same gene."""
    exact = {name: place for place, name in enumerate(names)}
    usable = [name for name in names[::-1] if any_case or _is_upper(name)]
    # A gene's own symbol goes before another name that means it.
    same = {spelt(name): exact[name] for spelt in (_meaning, str.upper) for name in usable}
    places = np.array([exact.get(name, -1) for name in wanted], np.intp)
    for row in np.flatnonzero(places < 0).tolist():
        if any_case or _is_upper(wanted[row]):
            places[row] = same.get(_meaning(wanted[row]), -1)
    return places


def find_genes(wanted: Iterable[Any], probes: pd.Index, symbols: Any) -> list[Ints]:
    """The positions of each wanted gene's probes, which are none if it is not there.

    The first of these that gives any counts: a probe's name, a symbol as it is written, either in
    any letter case, and the human gene that a former symbol or an id means.
    """
    wanted = list(wanted)
    by_probe = defaultdict(list)
    for row, probe in enumerate(as_list(probes)):
        by_probe[probe].append(row)
    found = [by_probe[name] for name in wanted]
    if all(found):
        return list(map(np.array, found))
    names = [*enumerate(map(str, as_list(probes)))]
    for row, cell in enumerate(() if symbols is None else as_list(symbols)):
        names += [(row, symbol) for symbol in symbols_in(cell)]
    by_entrez = {} if are_numbers(as_list(probes)) else _symbols_by("entrez")
    for spelling in str, str.upper, lambda name: _meaning(by_entrez.get(name) or name):
        rows = defaultdict(set)
        for row, name in () if all(found) else names:
            rows[spelling(name)].add(row)
        for place, name in enumerate(wanted):
            if isinstance(name, str) and not found[place]:
                found[place] = sorted(rows[spelling(name.strip())])
    return [np.asarray(places, np.intp) for places in found]


def _meaning(name: str) -> str:
    """Today's symbol in capitals, for a symbol, a former symbol or an Ensembl id."""
    name = name.upper()
    if name.startswith("ENSG") and (match := _ENSEMBL.fullmatch(name)):
        return _symbols_by("ensembl").get(match[1], match[1]).upper()
    return _symbols_by("former_symbols").get(name, name).upper()


def _is_upper(name: str) -> bool:
    return name.replace("orf", "ORF").isupper()


def _some(names: Sequence[Any]) -> Sequence[Any]:
    return names[:: 1 + len(names) // _NAMES_TRIED]


@cache
def _symbols_by(title: str) -> dict[str, str]:
    """Today's symbols by the names, in capitals, in one column of the bundled table."""
    cells = zip(_columns()[title], _columns()["symbol"], strict=True)
    return {name: symbol for cell, symbol in cells if cell for name in cell.upper().split()}


@cache
def _human_names() -> set[str]:
    """Today's and former symbols, in capitals."""
    return {*map(str.upper, _columns()["symbol"]), *_symbols_by("former_symbols")}


@cache
def _columns() -> dict[str, list[str]]:
    header, _, body = gzip.decompress(_TABLE.read_bytes()).decode().partition("\n")
    titles, cells = header.split("\t"), body.replace("\n", "\t").split("\t")[:-1]
    return {title: cells[place :: len(titles)] for place, title in enumerate(titles)}
