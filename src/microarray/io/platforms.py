"""Gene symbols for probes, from a GPL annotation or any table that has both."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from microarray.core.arrays import Ints
from microarray.core.errors import InputError, listed, note
from microarray.core.gene_names import ENTREZ_TITLE
from microarray.io import limits
from microarray.io.annotations import NO_ANNOTATION
from microarray.io.options import Columns, Found
from microarray.io.table import titles
from microarray.io.table.numbers import is_whole
from microarray.io.table.rows import Row, Rows, clean, padded
from microarray.io.text import Text

NO_SYMBOLS = (
    "No column of gene symbols was found. Give a GPL annotation, or a table with probes in its "
    "first column and another titled 'symbol'."
)
# Submitters title the column as they like: Gene_Sym, "Symbol v12", HGNC.
_ANY_SYMBOL = (
    r"(?!.*(alias|synonym|previous|source|type|\bid\b))(.*sym(b|bol)?s?(?![a-z]).*|hgnc|hugo)"
)


@dataclass(frozen=True)
class Platform:
    """Each probe's symbol, description and Entrez id."""

    accession: str | None
    probes: dict[str, tuple[str, str, str]]

    def columns_for(self, genes: list[str]) -> Columns:
        entries = [*self.probes.values(), ("", "", "")]
        known = [entries[place] for place in positions(genes, list(self.probes))]
        columns = zip(("symbol", "description", "entrez"), zip(*known, strict=True), strict=False)
        return [(title, list(cells)) for title, cells in columns if any(cells)]

    def checked_columns(self, found: Found) -> Columns:
        matched = np.count_nonzero(positions(found.genes, list(self.probes)) >= 0)
        if not matched:
            raise InputError(
                f"It has none of the matrix's probes: it has {listed(self.probes, 3)}, "
                f"not {listed(found.genes, 3)}."
            )
        if self.accession and found.platform_id and self.accession != found.platform_id:
            clash = (
                f"The annotation is of {self.accession}, but the data are on {found.platform_id}."
            )
            # Probes that are merely numbered match by chance.
            if all(map(is_whole, found.genes[:100])) or matched < len(found.genes) / 2:
                raise InputError(f"{clash} Give the annotation of {found.platform_id}.")
            note(clash)
        if matched < 0.9 * len(found.genes):
            note(f"The annotation has only {matched:,} of the {len(found.genes):,} probes.")
        if not {"symbol", "entrez"} & dict(columns := self.columns_for(found.genes)).keys():
            note(f"None of the {len(found.genes):,} probes has a gene symbol in the annotation.")
        return columns


def positions(probes: list[str], known: list[str]) -> Ints:
    """Where each probe is among `known`, or -1. Letter case counts only where it has to."""
    places = {name: index for index, name in enumerate(known)}
    if strangers := set(probes) - places.keys():
        spellings = Counter(name.casefold() for name in strangers)
        others = defaultdict(list)
        for name in places.keys() - set(probes):
            others[name.casefold()].append(places[name])
        for name in strangers:
            if spellings[key := name.casefold()] == len(others[key]) == 1:
                places[name] = others[key][0]
    return np.array([places.get(name, -1) for name in probes], dtype=np.intp)


def read_table(text: Text) -> Platform:
    """A table of probes and symbols, below any comments."""
    rows = Rows(text)
    for row in rows:
        if not row.text.startswith(("!", "#")) and has_symbols(row.cells()):
            return read_probes(row.cells(), (r for r in rows if r.text[0] != "!"), None)
    raise InputError(NO_SYMBOLS)


def read_probes(header: list[str], rows: Iterable[Row], accession: str | None) -> Platform:
    symbol, description = _symbol_column(header), titles.description_column(header)
    name, entrez = _probe_column(header), _entrez_column(header)
    probes: dict[str, tuple[str, str, str]] = {}
    for row in rows:
        cells = padded(row.text.split(row.separator, len(header)), len(header))
        gene, about = ("" if i is None else clean(cells[i]) for i in (symbol, description))
        if symbol is not None and header[symbol].casefold() == "gene_assignment":
            gene, about = _assignment(gene, 1), _assignment(gene, 2)
        gene, about = ("" if text in NO_ANNOTATION else text for text in (gene, about))
        number = "" if entrez is None else clean(cells[entrez])
        if not number.partition("///")[0].strip().isdigit():
            number = ""
        elif entrez == symbol:  # as under the title GENE
            gene = ""
        earlier = probes.setdefault(probe := clean(cells[name]), (gene, about, number))
        if (gene, number) != earlier[::2]:
            probes[probe] = (
                _joined(earlier[0], gene),
                earlier[1] or about,
                _joined(earlier[2], number),
            )
        limits.check_limit(len(probes), limits.MOST_GENES, "probes")
    return Platform(accession, probes)


def _joined(earlier: str, name: str) -> str:
    is_new = name and f"///{name}///" not in f"///{earlier}///"
    return f"{earlier}///{name}".removeprefix("///") if is_new else earlier


def has_symbols(header: list[str]) -> bool:
    return len(header) > 1 and (_symbol_column(header), _entrez_column(header)) != (None, None)


def _entrez_column(header: list[str]) -> int | None:
    """Of several, such as ENTREZ_GENE_ID and GENE, that with the plainest title."""
    probe = _probe_column(header)
    found = [i for i, title in enumerate(header) if i != probe and ENTREZ_TITLE.fullmatch(title)]
    return max(found, key=lambda i: len(header[i]), default=None)


def _probe_column(header: list[str]) -> int:
    """The first column, unless it is plainly something else and another names probes."""
    first = header[0] if header else ""
    if first and not titles.is_description(first) and titles.symbol_column([first]) is None:
        return 0
    named = (
        i for i, t in enumerate(header) if titles.is_name(t) and titles.symbol_column([t]) is None
    )
    return next(named, 0)


def _symbol_column(header: list[str]) -> int | None:
    probe = _probe_column(header)
    lower = ["" if i == probe else title.casefold() for i, title in enumerate(header)]
    found = titles.symbol_column(lower)
    others = (
        index
        for pattern in (_ANY_SYMBOL, "gene_assignment", "gene", "orf")
        for index, title in enumerate(lower)
        if len(title) < 60 and re.fullmatch(pattern, title)
    )
    return next(others, None) if found is None else found


def _assignment(cell: str, part: int) -> str:
    """Affymetrix writes ``accession // symbol // description // ...`` for each transcript."""
    transcripts = (padded(text.split(" // "), 3) for text in cell.split(" /// "))
    return "///".join(dict.fromkeys(t[part].strip() for t in transcripts if t[part].strip("- ")))
