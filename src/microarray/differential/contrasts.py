"""The results of several contrasts, and how their lists overlap."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, counted, listed
from microarray.core.results import Result
from microarray.differential.findings import GeneResult

Each = TypeVar("Each", bound=GeneResult)


@dataclass(frozen=True, eq=False, repr=False)
class Contrasts(Mapping[str, Each], Result):
    """A mapping of names, such as "B - A", to the results of contrasts of one model.

    Each list holds its error rate by itself, as with R's ``decideTests(method="separate")``.
    """

    _results: dict[str, Each]

    def __getitem__(self, name: str) -> Each:
        if name not in self._results:
            raise KeyError(f"No contrast is called {name!r}. There are {listed(self, 15)}.")
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def genes(
        self,
        fdr: float | None = None,
        *,
        fwer: float | None = None,
        fold_change: float | None = None,
    ) -> pd.DataFrame:
        """Each contrast's ``genes``, one list below the other, with its name in the index."""
        lists = {n: own.genes(fdr, fwer=fwer, fold_change=fold_change) for n, own in self.items()}
        return _stacked(lists)

    @property
    def table(self) -> pd.DataFrame:
        """Each contrast's ``table``, one below the other, with its name in the index."""
        return _stacked({name: own.table for name, own in self.items()})

    def overlap(
        self,
        fdr: float | None = None,
        *,
        fwer: float | None = None,
        fold_change: float | None = None,
    ) -> pd.DataFrame:
        """A row for each combination of lists, with the ``n_genes`` that are in just those.

        The commonest combination is first. The options are those of each result's ``genes``.
        """
        return overlaps(self, fdr, fwer, fold_change)

    def _headline(self) -> str:
        criteria = {f", each at {result._own_criterion()}" for result in self.values()}
        return f"{counted(len(self), 'contrast')}{''.join(criteria)}."

    def _preview(self) -> pd.DataFrame:
        counts = {name: int(result.listed().sum()) for name, result in self.items()}
        return pd.Series(counts, dtype=int).to_frame("listed")


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["contrast"]) if tables else pd.DataFrame()


def overlaps(
    results: Mapping[str, GeneResult],
    fdr: float | None,
    fwer: float | None,
    fold_change: float | None,
) -> pd.DataFrame:
    """`Contrasts.overlap`, for any results."""
    lists = [own.listed(fdr, fwer=fwer, fold_change=fold_change) for own in results.values()]
    first, *others = (own.table.index for own in results.values())
    if len({len(own) for own in lists}) > 1 or not all(map(first.equals, others)):
        raise InputError("Lists can be set side by side only if their results have the same genes.")
    member = np.column_stack(lists)
    patterns, counts = np.unique(member[member.any(axis=1)], axis=0, return_counts=True)
    order = np.argsort(counts, kind="stable")[::-1]
    table = pd.DataFrame(patterns[order], columns=list(results))
    table.insert(len(lists), "n_genes", counts[order], allow_duplicates=True)
    return table
