"""The table that a simple per-gene test returns, and its test of a least fold change."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.core.scale import LOG2_PER_UNIT
from microarray.differential.findings import Criterion, GeneResult, per_gene
from microarray.stats.moments import effect_and_error, f_ratio, pooled_t
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.simple_design import SimpleDesign

Test = Callable[[SimpleDesign], pd.DataFrame]


class GeneTests(GeneResult, pd.DataFrame):
    """A DataFrame with a row for each gene, which also has `table` and `genes`.

    What is derived from it, such as a slice, is a plain DataFrame. To test a fold change,
    `genes` goes back to the values, which must not have been changed since.
    """

    _source: tuple[SimpleDesign, Test, bool] | None = None

    @property
    def table(self) -> pd.DataFrame:  # type: ignore[override]
        """The same rows, as a plain DataFrame."""
        return self.copy(deep=False)

    def _own_criterion(self) -> Criterion:
        if "p_value" not in self:
            raise InputError("This table has no p-values to list genes by. Use ma.limma.")
        return Criterion("FDR" if "q_value" in self else "FWER")

    def _tested(self, criterion: Criterion) -> pd.DataFrame:
        table = self.table
        if criterion.fold_change is not None:
            if self._source is None:
                raise InputError("This table can't be tested against a fold change. Use ma.limma.")
            design, test, signed = self._source
            table = beyond_fold_change(design, test, criterion.fold_change, signed=signed)
        if criterion.column in table:
            return table
        return table.assign(**{criterion.column: criterion.adjusted(table["p_value"].to_numpy())})

    def _sort_keys(self, table: pd.DataFrame, criterion: Criterion) -> list[Floats]:
        keys = super()._sort_keys(table, criterion)
        if self._source is None or not table.index.equals(self._source[0].study.matrix.genes):
            return keys
        # Ranks tie for all genes that split the groups perfectly, so their means have a say.
        design = self._source[0]
        moments = design.moments(None)
        return [*keys, -(pooled_t(moments)[0] ** 2 if design.codes is None else f_ratio(moments))]


def gene_tests(
    design: SimpleDesign, test: Test, table: pd.DataFrame | None = None, *, signed: bool = True
) -> GeneTests:
    """Run a test, unless its `table` is given. `signed`: its statistic follows the difference."""
    table = test(design) if table is None else table
    tests = GeneTests(table)
    tests.attrs = table.attrs
    tests._source = design, test, signed
    return tests


def usual_table(design: SimpleDesign, statistic: Floats, p: Floats, **more: Floats) -> pd.DataFrame:
    """The usual columns of a test."""
    columns = {"statistic": statistic, "p_value": p, "q_value": benjamini_hochberg(p)}
    return design_table(design, columns | more)


def design_table(design: SimpleDesign, columns: dict[str, Any]) -> pd.DataFrame:
    """Any columns, between the genes' symbols and the number of samples used."""
    matrix, is_paired = design.study.matrix, design.codes is None and len(design.study.labels) == 2
    used = np.count_nonzero(~np.isnan(design.values), axis=0) * (2 if is_paired else 1)
    table = per_gene(matrix, columns | {"n_samples": used})
    table.attrs.update(direction=design.direction, n_unlabelled=design.study.n_unlabelled)
    return table


def beyond_fold_change(
    design: SimpleDesign, test: Test, ratio: float, scale: str | None = None, *, signed: bool = True
) -> pd.DataFrame:
    """Test whether each gene changes by more than `ratio`.

    That much of each gene's difference is taken off, and what is left is tested as usual. This is
    the idea of McCarthy and Smyth (2009), in a form that suits any test and errs on the safe side.
    """
    if design.codes is not None and design.n_groups != 2:
        raise InputError(
            "A fold change can be tested only between two groups. Keep the samples of two, or use "
            'ma.limma with contrast="pairwise".'
        )
    unit = LOG2_PER_UNIT[design.study.whole.scale_as(scale).log_base()]
    effect, least = effect_and_error(design.moments(None))[0], math.log2(ratio) / unit
    table = test(_without(design, np.nan_to_num(effect.clip(-least, least))))

    # A test of ranks may still see a difference where the means have none left.
    short = np.abs(effect) <= least
    if signed and "statistic" in table:
        short |= table["statistic"].to_numpy() * effect < 0
    elif signed:
        short |= (table["higher_in"] == design.study.labels[1]).to_numpy() != (effect > 0)
    for column, nothing in ("p_value", 1), ("log10_p", 0), ("q_value", 1), ("fwer", 1):
        if column in table:
            table[column] = table[column].mask(short & table[column].notna().to_numpy(), nothing)
    if "p_value" in table and "q_value" in table:
        table["q_value"] = table["q_value"].clip(benjamini_hochberg(table["p_value"].to_numpy()))
    table.insert(int("symbol" in table), "log2_fold_change", unit * effect)
    return table


def _without(design: SimpleDesign, effect: Floats) -> SimpleDesign:
    if design.codes is None:
        return replace(design, values=design.values - effect)
    values = design.values - np.outer(design.codes, effect)
    # A plain copy, since a presorted matrix would keep the old order.
    matrix = replace(design.study.matrix.take_samples(np.arange(len(values))), values=values)
    return replace(design, study=replace(design.study, matrix=matrix), values=values)
