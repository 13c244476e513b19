"""Collections of gene sets, and matching them to the genes that were measured."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from microarray.core.errors import InputError, counted, listed
from microarray.core.options import check_count
from microarray.io.gmt import read_gene_sets
from microarray.preprocessing.collapse import one_symbol

GeneSets = str | os.PathLike[str] | Mapping[str, Iterable[str]]

BUNDLED = {"reactome": "Reactome (August 2025)", "wikipathways": "WikiPathways (June 2026)"}
MIN_SIZE, MAX_SIZE = 10, 500
# Of the measured genes or of the collection's, whichever are fewer. A mouse meets 1 in 300 of ours.
_LEAST_SHARE_MATCHED = 0.1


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
        row = self.sets.get_indexer([name])[0]
        return self.matrix.indices[self.matrix.indptr[row] : self.matrix.indptr[row + 1]]

    def describe(self) -> str:
        others = f"; {len(self.left_out):,} smaller or larger were left out"
        return (
            f"{self.n_matched:,} of the {counted(len(self.genes), 'measured gene')} are in a set. "
            f"{counted(len(self.sets), 'set has', 'sets have')} {self.limits[0]} to "
            f"{self.limits[1]:,} of them{others if len(self.left_out) else ''}."
        )


def as_gene_sets(sets: GeneSets) -> Mapping[str, Sequence[str]]:
    """The sets of a mapping, of a bundled collection or of a file."""
    if isinstance(sets, Mapping):
        if wrong := [n for n, g in sets.items() if isinstance(g, str) or not np.iterable(g)]:
            raise InputError(f"A set is a list of genes, and {listed(wrong)} is not.")
        return {name: list(map(str, genes)) for name, genes in sets.items()}
    if not isinstance(sets, str | os.PathLike):
        raise InputError(f"Gene sets are a mapping, a path or a name, not {type(sets).__name__}.")
    if is_bundled(sets):
        return _bundled(str(sets).lower())
    if not Path(sets).exists():
        raise InputError(
            f"There is no file {str(sets)!r}, and the bundled gene sets are {listed(BUNDLED)}."
        )
    return read_gene_sets(sets)


def is_bundled(sets: GeneSets) -> bool:
    return isinstance(sets, str) and sets.lower() in BUNDLED


def names_in_sets(
    probes: pd.Index,
    symbols: Iterable[Any] | None,
    sets: Mapping[str, Sequence[str]],
    ignore_case: bool,
) -> pd.Series:
    """What the sets call each probe: its symbol, or its own name if they know more of those."""
    known = set(chain.from_iterable(sets.values()))
    upper = set(map(str.upper, known))
    choices = [[*map(one_symbol, names)] for names in (symbols, probes) if names is not None]
    names = max(choices, key=lambda names: len(upper & {name.upper() for name in names if name}))
    if ignore_case:
        spelling = {name.upper(): name for name in sorted(known, reverse=True)}
        names = [name and spelling.get(name.upper(), name) for name in names]
    return pd.Series(names, dtype=object)


def membership(
    sets: Mapping[str, Sequence[str]], genes: pd.Index, min_size: int, max_size: int
) -> Membership:
    """Match the sets to distinct gene names, and refuse a match too poor to test."""
    limits = check_count(min_size, "min_size"), check_count(max_size, "max_size", least=min_size)
    if not any(sets.values()):
        raise InputError("The gene sets hold no genes.")
    place = {name: index for index, name in enumerate(genes)}
    members = list(chain.from_iterable(sets.values()))
    columns = np.fromiter(map(place.get, members, repeat(-1)), np.intp, len(members))
    rows = np.repeat(np.arange(len(sets)), [len(members) for members in sets.values()])
    found = columns >= 0
    cells = np.ones(found.sum()), (rows[found], columns[found])
    matrix = sparse.csr_array(cells, shape=(len(sets), len(genes)))
    matrix.data[:] = 1  # a gene that a set lists twice counts once
    n_matched = np.count_nonzero(np.bincount(matrix.indices))
    if n_matched <= _LEAST_SHARE_MATCHED * len(genes):
        _check_match(int(n_matched), genes, set(members))

    sizes = pd.Series(np.diff(matrix.indptr), pd.Index(list(sets), name="set"), name="n_genes")
    usable = sizes.between(*limits).to_numpy()
    if not usable.any():
        raise InputError(
            f"No set has {min_size} to {max_size:,} measured genes: they have {sizes.min()} to "
            f"{sizes.max():,}. Change the limits with --set-sizes (in Python, min_size= and "
            "max_size=)."
        )
    kept = matrix[np.flatnonzero(usable)]
    return Membership(sizes.index[usable], genes, kept, int(n_matched), sizes[~usable], limits)


def _check_match(n_matched: int, genes: pd.Index, known: set[str]) -> None:
    least = _LEAST_SHARE_MATCHED * min(len(genes), len(known))
    if n_matched > least:
        return
    if len(set(map(str.upper, genes)) & set(map(str.upper, known))) > least:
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
        f"the sets' {len(known):,} ({listed(sorted(known)[:2])}), so nothing was tested. {advice}"
    )


@cache
def _bundled(name: str) -> Mapping[str, Sequence[str]]:
    return read_gene_sets(Path(__file__).parent / "collections" / f"{name}.gmt.gz")
