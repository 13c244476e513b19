"""Collections of gene sets, and matching them to the genes that were measured."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from microarray.core.errors import InputError, counted, listed
from microarray.core.names import as_list
from microarray.core.options import check_count
from microarray.io.gmt import read_gene_sets
from microarray.preprocessing.collapse import one_symbol

GeneSets = str | os.PathLike[str] | Mapping[str, Iterable[str]]

BUNDLED = {"reactome": "Reactome (August 2025)", "wikipathways": "WikiPathways (June 2026)"}
MIN_SIZE, MAX_SIZE = 10, 500
# Of the measured genes or of the collection's, whichever are fewer.
_LEAST_SHARE_MATCHED = 0.1


@dataclass(frozen=True, eq=False)
class Collection:
    """Gene sets as they are given."""

    sets: pd.Index
    genes: pd.Index  # each once
    matrix: sparse.csr_array  # sets × genes, of ones

    @classmethod
    def of(cls, sets: Mapping[str, Iterable[Any]]) -> "Collection":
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
        return cls(pd.Index(list(sets), name="set"), pd.Index(genes, dtype=object), matrix)

    @cached_property
    def by_capitals(self) -> dict[str, str]:
        return {name.upper(): name for name in self.genes[::-1]}


@dataclass(frozen=True, eq=False)
class Membership:
    """Which of the measured genes each set of a usable size holds."""

    sets: pd.Index
    genes: pd.Index  # each once
    matrix: sparse.csr_array  # sets × genes, of ones
    n_matched: int  # genes that are in any set
    left_out: pd.Series  # the sizes of the sets that are too small or too large
    limits: tuple[int, int]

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
            f"{self.limits[1]:,} of them{others if len(self.left_out) else ''}."
        )


def as_collection(sets: GeneSets) -> Collection:
    """The sets of a mapping, of a bundled collection or of a file."""
    if isinstance(sets, Mapping):
        if wrong := [n for n, g in sets.items() if isinstance(g, str) or not np.iterable(g)]:
            raise InputError(f"A set is a list of genes, and {listed(wrong)} is not.")
        return Collection.of(sets)
    if not isinstance(sets, str | os.PathLike):
        raise InputError(f"Gene sets are a mapping, a path or a name, not {type(sets).__name__}.")
    if is_bundled(sets):
        return _bundled(str(sets).lower())
    if not Path(sets).exists():
        raise InputError(
            f"There is no file {str(sets)!r}, and the bundled gene sets are {listed(BUNDLED)}."
        )
    return Collection.of(read_gene_sets(sets))


def is_bundled(sets: GeneSets) -> bool:
    return (
        not isinstance(sets, Mapping) and str(sets).lower() in BUNDLED and not Path(sets).is_file()
    )


def gene_names(genes: Iterable[Any]) -> list[str]:
    return [str(name).strip() for name in as_list(genes) if isinstance(name, str) or pd.notna(name)]


def names_in_sets(
    probes: Iterable[Any], symbols: Iterable[Any] | None, sets: Collection, ignore_case: bool
) -> pd.Series:
    """What the sets call each probe: its symbol, or its own name if they know more of those."""

    def n_known(names: list[Any]) -> int:
        return len(sets.by_capitals.keys() & map(str.upper, map(str, names)))

    choices = [as_list(names) for names in (symbols, probes) if names is not None]
    names = [one_symbol(name) for name in max(choices, key=n_known)]
    if ignore_case:
        names = [name and sets.by_capitals.get(name.upper(), name) for name in names]
    return pd.Series(np.array(names, object), dtype=object, copy=False)


def check_sizes(min_size: int, max_size: int) -> tuple[int, int]:
    return check_count(min_size, "min_size"), check_count(max_size, "max_size", least=min_size)


def membership(sets: Collection, genes: pd.Index, min_size: int, max_size: int) -> Membership:
    """Match the sets to distinct gene names, and refuse a match too poor to test."""
    limits = check_sizes(min_size, max_size)
    places = genes.get_indexer(sets.genes)
    matched = np.flatnonzero(places >= 0)
    _check_match(len(matched), genes, sets)
    found = sets.matrix[:, matched]
    cells = found.data, places[matched][found.indices], found.indptr
    matrix = sparse.csr_array(cells, shape=(len(sets.sets), len(genes)))

    sizes = pd.Series(np.diff(matrix.indptr), sets.sets, name="n_genes")
    usable = sizes.between(*limits).to_numpy()
    if not usable.any():
        raise InputError(
            f"No set has {min_size} to {max_size:,} measured genes: they have {sizes.min()} to "
            f"{sizes.max():,}. Change the limits with --set-sizes (in Python, min_size= and "
            "max_size=)."
        )
    kept = matrix[np.flatnonzero(usable)]
    return Membership(sizes.index[usable], genes, kept, len(matched), sizes[~usable], limits)


def _check_match(n_matched: int, genes: pd.Index, sets: Collection) -> None:
    if genes.empty:
        raise InputError("No gene has both a name and values that vary, so no set can be tested.")
    known = sets.genes
    least = _LEAST_SHARE_MATCHED * min(len(genes), len(known))
    if n_matched > least:
        return
    if len(sets.by_capitals.keys() & map(str.upper, genes)) > least:
        advice = (
            "They differ in letter case, as mouse or rat symbols do from human ones. To take the "
            "same letters for the same gene, pass --ignore-case (in Python, ignore_case=True)."
        )
    else:
        advice = (
            "If these are probes or other ids, give their symbols with --platform; for another "
            "species, give sets of its own."
        )
    raise InputError(
        f"Only {n_matched:,} of the {counted(len(genes), 'gene')} ({listed(genes[:2])}) are among "
        f"the sets' {len(known):,} ({listed(known[:2])}), so nothing was tested. {advice}"
    )


@cache
def _bundled(name: str) -> Collection:
    return Collection.of(read_gene_sets(Path(__file__).parent / "collections" / f"{name}.gmt.gz"))
