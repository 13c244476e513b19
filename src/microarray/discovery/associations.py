"""Whether a partition is something already known: a column of the sheet, or a fault of arrays."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from microarray.core.arrays import Floats, Ints
from microarray.core.columns import is_amount
from microarray.core.errors import counted, listed
from microarray.discovery.partitions import members
from microarray.stats.contingency import cramers_v
from microarray.stats.moments import in_blocks, quantiles
from microarray.stats.permutations import plan_permutations, stream

TRAITS = BRIGHTNESS, SPREAD, MISSING = "array brightness", "array spread", "missing values"
_COLUMNS: dict[str, Any] = {
    "partition": int,
    "column": object,
    "association": float,
    "p_value": float,
    "follows": bool,
    "detail": object,
}

# Enough for the least p-value to be well under 0.05 over the number of columns.
_LEAST_PERMUTATIONS, _PERMUTATIONS_PER_COLUMN = 999, 200
_LEAST_TO_FOLLOW = 0.5
# A partition that is this close to a column of classes is that column, but for a few samples.
LEAST_TO_EQUAL = 0.75


class _Variable(NamedTuple):
    name: str
    values: pd.Series  # of the samples that have one
    known: Ints  # those samples
    # By all samples: a row of 0s and 1s for each level, or one of the centred ranks at length 1
    # and one of 1s. Unknown values have 0s.
    rows: csr_array
    n_levels: int
    is_numeric: bool
    is_trait: bool = False


def array_traits(values: Floats, samples: pd.Index) -> pd.DataFrame:
    """Each array's median, interquartile range and share of missing values, where they differ."""
    missing = np.isnan(values)
    low, median, high = quantiles(values.T, [0.25, 0.5, 0.75]).T
    traits = pd.DataFrame(
        {BRIGHTNESS: median, SPREAD: high - low, MISSING: missing.mean(axis=0)}, samples
    )
    # After quantile normalisation, what is left of a difference is rounding and ties.
    least = 0.01 * np.array([np.nanmedian(high - low)] * 2 + [1])
    return traits.loc[:, (traits.max() - traits.min()).to_numpy() > least]


def associations(
    partitions: Ints, sheet: pd.DataFrame | None, traits: pd.DataFrame, root: int
) -> pd.DataFrame:
    """A row for each partition and column, the closest column first."""
    variables = [
        variable
        for table, is_trait in ((sheet, False), (traits, True))
        for name, column in (() if table is None else table.items())
        for variable in _readings(str(name), column, is_trait)
    ]
    count = max(_LEAST_PERMUTATIONS, _PERMUTATIONS_PER_COLUMN * len(variables) - 1)
    rows = []
    for number, labels in enumerate(partitions.astype(np.uint8) if variables else []):
        plan = plan_permutations(labels, count, stream(root, 2, number))
        permuted = np.vstack([labels, plan.draw(range(plan.count))])
        for variable, shares in zip(variables, _explained(variables, permuted), strict=True):
            p_value = plan.p_value(np.count_nonzero(shares[1:] >= shares[0] - 1e-9))
            # A column of many levels explains much of any partition.
            excess = (shares[0] - shares[1:].mean()) / max(1 - shares[1:].mean(), 1e-9)
            # In a small study even a perfect match is likely by chance, but the user should see it.
            is_perfect = not variable.is_numeric and shares[0] >= 1 - 1e-9
            is_sure = is_perfect or p_value * len(variables) <= 0.05
            follows = is_sure and excess >= _LEAST_TO_FOLLOW**2
            equals = follows and not variable.is_numeric and excess >= LEAST_TO_EQUAL**2
            link = np.sqrt(min(1, shares[0])), p_value, follows, _detail(variable, labels)
            # Of two columns that do about as well, the simpler comes first.
            rank = not equals, -round(excess, 1), variable.n_levels
            rows.append((number, variable.name, *link, equals, variable.is_trait, rank))
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "equals", "is_trait", "rank"]).astype(_COLUMNS)
    # True classes often differ in brightness too, which does not make them artefacts.
    is_known = table.groupby("partition")["equals"].transform("any")
    table.loc[is_known & table["is_trait"], "follows"] = False
    table = table.sort_values(["partition", "follows", "rank"], ascending=[True, False, True])
    return table[list(_COLUMNS)].drop_duplicates(["partition", "column"], ignore_index=True)


def _readings(name: str, column: pd.Series, is_trait: bool) -> Iterator[_Variable]:
    """The column as categories and as numbers. Doses that repeat are both."""
    known = np.flatnonzero(column.notna())
    values = column.iloc[known]
    codes, levels = pd.factorize(values.astype(str), sort=True)
    if 2 <= len(levels) <= len(known) / 2 and not is_trait:
        rows = csr_array((np.ones(len(known)), (codes, known)), (len(levels), len(column)))
        yield _Variable(name, values.astype(str), known, rows, len(levels), False)
    is_ordered = is_trait or column.dtype.kind in "mM" or is_amount(values)
    if is_ordered and values.nunique() > (1 if is_trait else 2):
        ranks = values.rank().to_numpy(float) - (len(known) + 1) / 2
        scores = np.zeros((2, len(column)))
        scores[0, known], scores[1, known] = ranks / np.linalg.norm(ranks), 1
        yield _Variable(name, values, known, csr_array(scores), 1, True, is_trait)


def _explained(variables: list[_Variable], partitions: Ints) -> Floats:
    """Variables × partitions. The first partition is the real one."""
    n_classes, parts = int(partitions[0].max()) + 1, []
    for block in in_blocks(partitions):
        classes = members(np.vstack([partitions[0], block]), n_classes)
        flat = np.ascontiguousarray(classes.reshape(-1, classes.shape[2]).T, float)
        sums = ((variable.rows @ flat).T.reshape(*classes.shape[:2], -1) for variable in variables)
        parts.append(np.array(list(map(_shares, variables, sums)))[:, 1:])
    return np.hstack(parts)


def _shares(variable: _Variable, sums: Floats) -> Floats:
    """Cramér's V²; for numbers, the share of the ranks' variance, over the most possible."""
    if not variable.is_numeric:
        return cramers_v(sums) ** 2
    ranks, sizes, n = sums[..., 0], sums[..., 1], len(variable.known)
    most = 1 - (sizes[0] ** 3 - sizes[0]).sum() / (n**3 - n)
    return (ranks**2 / sizes.clip(1)).sum(axis=1) / (most or 1)


def _detail(variable: _Variable, labels: Ints) -> str:
    known = labels[variable.known]
    if variable.is_numeric:
        return f"highest in class {variable.values.rank().groupby(known).mean().idxmax()}"
    counts = (variable.rows @ members(labels[None], int(known.max()) + 1)[0].T).T.astype(int)
    levels = np.array(sorted(set(variable.values)))
    # A level goes with the class that has more than its share of it.
    homes = (counts / counts.sum(axis=1, keepdims=True).clip(1)).argmax(axis=0)
    parts = []
    for code in np.unique(homes[homes > 0]):
        held = (homes == code) & (counts[code] * 2 >= counts.sum(axis=0))
        held = held if held.any() else homes == code
        inside, size, total = counts[code, held].sum(), counts[code].sum(), counts[:, held].sum()
        others = f", and {counted(size - inside, 'other')}" if size > inside else ""
        names = listed(levels[held], 5)
        parts.append(f"class {code} has {inside} of the {total} samples of {names}{others}")
    return "; ".join(parts)
