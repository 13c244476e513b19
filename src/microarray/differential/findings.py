"""What counts as a finding: the rule that every per-gene result shares, singly or by contrast."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Matrix
from microarray.core.options import check_count, check_fraction
from microarray.core.results import Result
from microarray.stats.multiple_testing import adjust, benjamini_hochberg

USUAL_LEVEL = 0.05
Each = TypeVar("Each", bound="GeneResult")
NONE_TESTED = "No gene could be tested: each is constant, or has too few values."


@dataclass(frozen=True)
class Criterion:
    """The error rate that a list holds, and the fold change that its genes exceed."""

    error_rate: str = "FDR"  # or "FWER"
    level: float = USUAL_LEVEL
    fold_change: float | None = None

    @property
    def column(self) -> str:
        """The column of adjusted p-values that is held to `level`."""
        return "q_value" if self.error_rate == "FDR" else "fwer"

    def given(
        self, fdr: float | None, fwer: float | None, fold_change: float | None
    ) -> "Criterion":
        """This criterion, with those of its parts that a user gave."""
        if fdr is not None and fwer is not None:
            raise InputError("Choose one error rate: give `fdr` or `fwer`, not both.")
        ratio = self.fold_change if fold_change is None else check_ratio(fold_change, "fold_change")
        if fdr is not None:
            return Criterion("FDR", check_fraction(fdr, "fdr"), ratio)
        if fwer is not None:
            return Criterion("FWER", check_fraction(fwer, "fwer"), ratio)
        return Criterion(self.error_rate, self.level, ratio)

    def adjusted(self, p: Floats) -> Floats:
        """p-values as Benjamini and Hochberg's q-values or, for the FWER, by Holm's method."""
        return benjamini_hochberg(p) if self.error_rate == "FDR" else adjust(p, "holm")

    def is_met(self, table: pd.DataFrame) -> Bools:
        """Which rows of a table that was tested for this criterion are findings."""
        return table[self.column].to_numpy() <= self.level

    def __str__(self) -> str:
        beyond = "" if self.fold_change is None else f", beyond {self.fold_change:g}-fold"
        return f"{self.error_rate} {self.level:g}{beyond}"


class GeneResult:
    """Base of the results that have a row for each gene."""

    table: pd.DataFrame

    def genes(
        self,
        fdr: float | None = None,
        *,
        fwer: float | None = None,
        fold_change: float | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """The rows that are findings, best first.

        Parameters
        ----------
        fdr, fwer : float, optional
            The false discovery rate of the list, or its family-wise error rate: the chance that
            it has any false gene. By default, the result's own level, or else an FDR of 0.05.
        fold_change : float, optional
            List the genes that change by significantly more than this ratio, such as 1.5. The
            statistics and p-values are then those of that test, so the error rate holds.
        top : int, optional
            Give at most so many. Without `fdr` or `fwer`, these are the best of all tested genes,
            whether or not they are significant.
        """
        table, criterion, chosen = self.selection(fdr, fwer, fold_change)
        if top is not None and check_count(top, "top") and fdr is fwer is None:
            chosen = table[criterion.column].notna().to_numpy()
        keys = [key[chosen] for key in self._sort_keys(table, criterion)]
        return table.iloc[np.flatnonzero(chosen)[np.lexsort(keys[::-1])][:top]]

    def listed(
        self,
        fdr: float | None = None,
        *,
        fwer: float | None = None,
        fold_change: float | None = None,
    ) -> Bools:
        """Which rows of `table` are in `genes`."""
        return self.selection(fdr, fwer, fold_change)[2]

    def selection(self, *given: float | None) -> tuple[pd.DataFrame, Criterion, Bools]:
        """For the arguments of `genes`: every gene's row, the criterion, and who meets it."""
        criterion = self._own_criterion().given(*given)
        table = self._tested(criterion)
        return table, criterion, criterion.is_met(table)

    def _own_criterion(self) -> Criterion:
        return Criterion()

    def _tested(self, criterion: Criterion) -> pd.DataFrame:
        """Every gene's row in the test that `criterion` asks for, with its column."""
        raise NotImplementedError

    def _sort_keys(self, table: pd.DataFrame, criterion: Criterion) -> list[Floats]:
        """What puts the best genes first. In a large study p-values underflow, and so tie."""
        names = [name for name in (criterion.column, "log10_p", "p_value") if name in table]
        keys = [table[name].to_numpy() for name in names]
        return [*keys, -np.abs(table["statistic"].to_numpy())] if "statistic" in table else keys


def per_gene(matrix: Matrix, columns: dict[str, Any]) -> pd.DataFrame:
    """A table of the matrix's genes, which starts with their symbols if they have them."""
    symbols = {} if matrix.symbols is None else {"symbol": matrix.symbols.copy()}
    return pd.DataFrame(symbols | columns).set_axis(matrix.genes)


def check_ratio(ratio: object, name: str) -> float:
    """Return a fold change that the user gave as a ratio."""
    if isinstance(ratio, bool) or not isinstance(ratio, Real) or not 1 <= float(ratio) < math.inf:
        raise InputError(f"{name} is a ratio of at least 1, such as 2 for twofold, not {ratio!r}.")
    return float(ratio)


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
        top: int | None = None,
    ) -> pd.DataFrame:
        """Each contrast's ``genes``, one list below the other, with its name in the index."""
        rule: dict[str, Any] = {"fwer": fwer, "fold_change": fold_change, "top": top}
        return _stacked({name: one.genes(fdr, **rule) for name, one in self.items()})

    @property
    def table(self) -> pd.DataFrame:
        """Each contrast's ``table``, one below the other, with its name in the index."""
        return _stacked({name: result.table for name, result in self.items()})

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
        lists = [one.listed(fdr, fwer=fwer, fold_change=fold_change) for one in self.values()]
        first, *others = (result.table.index for result in self.values())
        if not all(map(first.equals, others)):
            raise InputError("Gene lists can be compared only if they have the same genes.")
        member = np.column_stack(lists)
        patterns, counts = np.unique(member[member.any(axis=1)], axis=0, return_counts=True)
        order = np.argsort(counts, kind="stable")[::-1]
        table = pd.DataFrame(patterns[order], columns=list(self))
        table.insert(len(lists), "n_genes", counts[order], allow_duplicates=True)
        return table

    def _headline(self) -> str:
        criteria = {f", each at {result._own_criterion()}" for result in self.values()}
        return f"{counted(len(self), 'contrast')}{''.join(criteria)}."

    def _preview(self) -> pd.DataFrame:
        counts = {name: int(result.listed().sum()) for name, result in self.items()}
        return pd.Series(counts, dtype=int).to_frame("listed")


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["contrast"]) if tables else pd.DataFrame()
