"""Collections of gene sets, and matching them to the genes that were measured."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.gene_names import (
    are_capitalised,
    are_mammalian,
    are_numbers,
    entrez_ids,
    match_genes,
    one_symbol,
    symbols_for_ids,
    symbols_of,
)
from microarray.core.names import as_list
from microarray.core.options import check_count
from microarray.core.origin import Download
from microarray.io.gmt import read_sets_file
from microarray.io.pathway_databases import reactome, wikipathways

GeneSets = str | os.PathLike[str] | Mapping[str, Iterable[str]]

_PUBLISHED = {"reactome": ("Reactome", reactome), "wikipathways": ("WikiPathways", wikipathways)}
_GO_TEXTS = "ids", "names", "genes"
MIN_SIZE, MAX_SIZE = 10, 500
# Of the measured genes or of the collection's, whichever are fewer.
_LEAST_SHARE_MATCHED = 0.1
# Sets that were made of numbered probes have no other numbers, but for a few that were filtered.
_LEAST_SHARE_IN_RANGE = 0.95


@dataclass(frozen=True, eq=False)
class Collection:
    """Gene sets as they are given."""

    sets: pd.Index
    genes: pd.Index  # each once
    matrix: sparse.csr_array  # sets × genes, of ones
    title: str = "the given sets"
    is_human: bool = False  # as far as is known
    ids: pd.Series | None = None  # of the sets
    download: Download | None = None

    @classmethod
    def of(cls, sets: Mapping[str, Iterable[Any]], **about: Any) -> "Collection":
        """A gene that a set repeats counts once, and a missing name not at all."""
        lists = [gene_names(genes) for genes in sets.values()]
        columns, genes = pd.factorize(np.array([*chain.from_iterable(lists)], object))
        if not len(genes):
            raise InputError("The gene sets hold no genes.")
        starts = np.cumsum([0, *map(len, lists)])
        cells = np.repeat(np.arange(len(lists)) * len(genes), np.diff(starts)) + columns
        if (repeated := pd.Index(cells).duplicated()).any():
            columns, starts = columns[~repeated], starts - np.append(0, repeated.cumsum())[starts]
        matrix = sparse.csr_array((np.ones(len(columns)), columns, starts))
        return cls(pd.Index(list(sets), name="set"), pd.Index(genes, dtype=object), matrix, **about)


@dataclass(frozen=True, eq=False)
class Membership:
    """Which of the measured genes each set of a usable size holds."""

    sets: pd.Index
    genes: pd.Index  # each once
    matrix: sparse.csr_array  # sets × genes, of ones
    n_matched: int  # genes that are in any set
    left_out: pd.Series  # the sizes of the sets that are too small or too large
    limits: tuple[int, int]
    is_by_name: bool  # whether symbols of two species were matched, as Cd19 with CD19

    @property
    def sizes(self) -> Any:
        return np.diff(self.matrix.indptr)

    def of(self, name: str) -> Any:
        """The positions of a set's genes."""
        if name not in self.sets:
            size = self.left_out.get(name)
            why = "There is no such set" if size is None else f"It has {size} measured genes"
            raise InputError(f"The set {name!r} was not tested. {why}.")
        row = self.sets.get_indexer(pd.Index([name]))[0]
        return self.matrix.indices[self.matrix.indptr[row] : self.matrix.indptr[row + 1]]

    def describe(self) -> str:
        others = f"; {len(self.left_out):,} smaller or larger were left out"
        return (
            f"{self.n_matched:,} of the {counted(len(self.genes), 'measured gene')} are in a set. "
            f"{counted(len(self.sets), 'set has', 'sets have')} {self.limits[0]} to "
            f"{self.limits[1]:,} of them{others if len(self.left_out) else ''}.{self.species_note}"
        )

    @property
    def species_note(self) -> str:
        return " Mouse or rat genes were matched to human genes by name." * self.is_by_name


def read_gene_sets(path: str | os.PathLike[str], *, refresh: bool = False) -> dict[str, list[str]]:
    """Read a collection of gene sets, a GMT or GMX file, or a list of genes.

    Parameters
    ----------
    path : {"go", "reactome", "wikipathways"}, str or Path
        A collection is given in human symbols. GMT has a set on each line: its name, a
        description and its genes, between tabs. GMX has the same in columns. A list has a gene on
        each line, or all on one. Of a table with a header, such as ``genes.tsv``, the first
        column is taken. Lines that start with ``#`` are comments.
    refresh : bool
        Download Reactome or WikiPathways again, although it is in the cache.

    Returns
    -------
    dict
        Each set's genes, in order and each once. A list is one set, named after the file. Sets
        that share a name get their descriptions added, in brackets.

    Examples
    --------
    >>> "CD3D" in read_gene_sets("go")["thymic T cell selection"]
    True
    """
    if _name_of(path) is None:
        return read_sets_file(path)
    sets = as_collection(path, refresh=refresh)
    names = _as_symbols(as_list(sets.genes))
    lists = np.split(np.array(names, object)[sets.matrix.indices], sets.matrix.indptr[1:-1])
    return {name: [*filter(None, genes)] for name, genes in zip(sets.sets, lists, strict=True)}


def as_collection(sets: GeneSets, study: Any = None, refresh: bool = False) -> Collection:
    """The sets of a mapping, of a file, or of a named collection for the study's species."""
    if isinstance(sets, Mapping):
        if wrong := [n for n, g in sets.items() if isinstance(g, str) or not np.iterable(g)]:
            raise InputError(f"A set is a list of genes, and {listed(wrong)} is not.")
        return Collection.of(sets)
    if not isinstance(sets, str | os.PathLike):
        raise InputError(f"Gene sets are a mapping, a path or a name, not {type(sets).__name__}.")
    if (name := _name_of(sets)) == "go":
        return _go()
    if name is not None:
        # Other species' sets are in Entrez ids, for which only the study can have symbols.
        has_ids = isinstance(study, Dataset) and entrez_ids(study.genes)
        title, fetch = _PUBLISHED[name]
        file = fetch(study.origin.organism if has_ids else "", refresh)
        about = {"title": title, "is_human": name == "reactome", "download": file.record()}
        return Collection.of(read_sets_file(file.path), **about)
    if not Path(sets).exists():
        names = listed(["go", *_PUBLISHED])
        raise InputError(f"There is no file {str(sets)!r}, and the collections are {names}.")
    # Without its folder, which can name people and projects.
    return replace(Collection.of(read_sets_file(sets)), title=Path(sets).name)


def _name_of(sets: str | os.PathLike[str]) -> str | None:
    """A collection's name, unless a file has it."""
    name = str(sets).lower()
    return name if name in ("go", *_PUBLISHED) and not Path(sets).is_file() else None


def gene_names(genes: Iterable[Any]) -> list[str]:
    return [str(name).strip() for name in as_list(genes) if isinstance(name, str) or pd.notna(name)]


def names_in_sets(genes: pd.DataFrame, sets: Collection) -> pd.Series:
    """Of the names that an annotation has for its probes, those of the kind that the sets use."""
    known, probes, symbols = as_list(sets.genes), as_list(genes.index), symbols_of(genes)
    if are_numbers(known) and are_numbers(probes) and _are_only_numbered(probes, known):
        probes = [None] * len(probes)
    ids = entrez_ids(genes) if are_numbers(known) else None
    choices = [[*map(one_symbol, as_list(c))] for c in (symbols, ids or probes) if c is not None]
    capitals = set(map(str.upper, [*known, *_as_symbols(known)]))
    names = max(choices, key=lambda names: len(capitals & {n.upper() for n in names if n}))
    return pd.Series(np.array(names, object), dtype=object, copy=False)


def _as_symbols(known: list[str]) -> list[str]:
    """The sets' genes, with human symbols in place of Entrez or Ensembl ids."""
    return [symbol or "" for symbol in symbols_for_ids(known, are_entrez=True) or known]


def _are_only_numbered(probes: list[Any], known: list[str]) -> bool:
    """Whether the probes' numbers are a count, and the sets' numbers something else."""
    numbers, wanted = ([int(n) for n in map(str, s) if n.isdecimal()] for s in (probes, known))
    if symbols_for_ids(known) is not None:
        return symbols_for_ids(probes) is None
    is_count = max(numbers) - min(numbers) < 2 * len(numbers)
    return is_count and bool(np.mean(np.less_equal(wanted, max(numbers))) < _LEAST_SHARE_IN_RANGE)


def check_sizes(min_size: int, max_size: int) -> tuple[int, int]:
    return check_count(min_size, "min_size"), check_count(max_size, "max_size", least=min_size)


def membership(
    sets: Collection, names: pd.Series, min_size: int, max_size: int, ignore_case: bool
) -> Membership:
    """Match the sets to the distinct `names`, and refuse a match too poor to test."""
    limits, genes = check_sizes(min_size, max_size), pd.Index(names.dropna().unique(), dtype=object)
    measured, known = as_list(genes), as_list(sets.genes)
    if are_numbers(known) and not are_numbers(measured):
        known = _as_symbols(known)
    is_by_name = are_capitalised(measured) != are_capitalised(known)
    places = match_genes(known, measured, ignore_case or is_by_name)
    matched = np.flatnonzero(places >= 0)
    n_matched = len(np.unique(places[matched]))
    _check_match(n_matched, genes, sets, ignore_case)
    found = sets.matrix[:, matched]
    cells = found.data, places[matched][found.indices], found.indptr
    matrix = sparse.csr_array(cells, shape=(len(sets.sets), len(genes)))
    if n_matched < len(matched):  # a gene has two names in the sets
        matrix.sum_duplicates()
        matrix.data[:] = 1

    sizes = pd.Series(np.diff(matrix.indptr), sets.sets, name="n_genes")
    usable = sizes.between(*limits).to_numpy()
    if not usable.any():
        raise InputError(
            f"No set has {min_size} to {max_size:,} measured genes: they have {sizes.min()} to "
            f"{sizes.max():,}. Change the limits with --set-sizes (in Python, min_size= and "
            "max_size=)."
        )
    kept = matrix[np.flatnonzero(usable)]
    left_out = sizes[~usable]
    return Membership(sizes.index[usable], genes, kept, n_matched, left_out, limits, is_by_name)


def _check_match(n_matched: int, genes: pd.Index, sets: Collection, ignore_case: bool) -> None:
    if genes.empty:
        raise InputError(
            "No gene has both a symbol or id and values that vary, so no set can be tested. "
            "Numbered probes get their symbols from --platform (in Python, platform=)."
        )
    known = sets.genes
    is_few = n_matched <= _LEAST_SHARE_MATCHED * min(len(genes), len(known))
    if is_few or (sets.is_human and not ignore_case and not are_mammalian(as_list(genes))):
        raise InputError(
            f"Only {n_matched:,} of the {counted(len(genes), 'gene')} ({listed(genes[:2])}) are "
            f"among the sets' {len(known):,} ({listed(known[:2])}), so nothing was tested. If "
            "these are probes or other ids, give their symbols with --platform. For another "
            "species, give sets of its own, or match symbols by name with --ignore-case."
        )


@cache
def _go() -> Collection:
    """As tools/export_go.py packed it."""
    with np.load(Path(__file__).parent / "go_data" / "biological_processes.npz") as stored:
        ids, names, genes = (stored[k].tobytes().decode().split("\n") for k in _GO_TEXTS)
        columns = stored["steps"].cumsum(dtype=np.uint16).astype(np.int32)
        starts = np.append(0, stored["sizes"]).cumsum(dtype=np.int32)
    matrix = sparse.csr_array((np.ones(len(columns)), columns, starts))
    sets, title = pd.Index(names, name="set"), "GO biological process (July 2022)"
    return Collection(
        sets, pd.Index(genes, dtype=object), matrix, title, True, pd.Series(ids, sets)
    )
