"""Lists of genes, and GMT and GMX files of gene sets."""

import re
from collections import defaultdict
from contextlib import AbstractContextManager
from pathlib import Path

from microarray.core.errors import InputError
from microarray.io import archives, excel, limits
from microarray.io.table import titles
from microarray.io.table.rows import Rows
from microarray.io.text import Content, PathLike, opened

_WEIGHTED = re.compile(r".+, ?-?\d[\d.eE+-]*")  # as Enrichr writes TP53,1.0
_WIKIPATHWAYS = re.compile(r"(.+)%WikiPathways_\d+%(WP\d+)%.*")
_GMT = archives.Kind("gmt", lambda start: start.partition(b"\n")[0].count(b"\t") > 1)


def read_sets_file(path: PathLike) -> dict[str, list[str]]:
    """Each set's genes, in order and each once. A list is one set, named after the file."""
    with _opened(Path(path)) as content:
        text = excel.text_of(content)
        limits.check_limit(text.size, 10 * limits.MOST_SHEET_CELLS, "bytes")
        endings = [ending.lower() for ending in Path(path).suffixes]
        named_gmt = ".gmt" in endings
        rows = Rows(text, "\t" if named_gmt else None)
        rows = Rows(text, "\t") if rows.separator in " |" else rows
        table = [
            (f"Line {row.line}", cells)
            for row in rows
            if (cells := row.cells()) and cells[0][:1] != "#"
        ]
        if ".gmx" in endings or (
            len(table) > 2 and len(table[1][1]) > 1 and all(map(_is_link, table[1][1]))
        ):
            return _sets(_columns([cells for _, cells in table]))
        has_header = bool(table) and (titles.is_name(table[0][1][0]) or not table[0][1][0])
        if not (table := table[has_header and not named_gmt :]):
            raise InputError("It names no genes.")
        widths = {len(cells) for _, cells in table}
        has_links = all(c[1:2] and _is_link(c[1]) for _, c in table)
        if named_gmt or (not has_header and min(widths) > 2 and (has_links or len(widths) > 1)):
            return _sets(table)
        genes = [cells[0] for _, cells in table] if has_header or len(table) > 1 else table[0][1]
        return {Path(path).name.partition(".")[0] or "genes": _each_once(genes)}


def _opened(path: Path) -> AbstractContextManager[Content]:
    if path.suffix.lower() != ".zip":  # as Reactome's is
        return opened(path)
    if len(files := list(archives.members([path], _GMT))) != 1:
        raise InputError(f"{path.name} holds {len(files)} GMT files. Give one, unpacked.")
    return files[0].opened()


def _columns(rows: list[list[str]]) -> list[tuple[str, list[str]]]:
    width = max(map(len, rows), default=0)
    limits.check_limit(width * len(rows), 10 * limits.MOST_SHEET_CELLS, "cells")
    columns = [[(*row[i : i + 1], "")[0] for row in rows[:2]] for i in range(width)]
    for row in rows[2:]:
        for column, gene in zip(columns, row, strict=False):
            column.append(gene)
    return [(f"Column {i}", column) for i, column in enumerate(columns, 1) if any(column)]


def _sets(table: list[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """Sets that share a name are told apart by their descriptions, such as WikiPathways' ids."""
    described: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for place, (name, *rest) in table:
        if not name:
            raise InputError(f"{place} has genes but no name for their set.")
        if coded := _WIKIPATHWAYS.fullmatch(name):
            name, rest = coded[1].strip(), [coded[2], *rest[1:]]
        genes = _each_once(rest[1:])
        if all(map(_WEIGHTED.fullmatch, genes)):
            genes = _each_once([gene.rpartition(",")[0] for gene in genes])
        if described[name].setdefault("".join(rest[:1]), genes) != genes:
            raise InputError(f"{place} repeats the set {name!r}, with other genes. Rename one.")
    sets = {
        name if len(kinds) == 1 else f"{name} ({description})": genes
        for name, kinds in described.items()
        for description, genes in kinds.items()
    }
    if not any(sets.values()):
        raise InputError("Each line should hold a name, a description and genes, between tabs.")
    return sets


def _is_link(description: str) -> bool:
    return description.lower() in ("", "na") or description.startswith("http")


def _each_once(genes: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, genes)))
