"""Whether a partition is something already known: a column of the sheet, or a fault of arrays."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from microarray.arrays import Floats, Ints
from microarray.discovery.labellings import members
from microarray.errors import listed
from microarray.permutations import relabellings, stream

BRIGHTNESS, SPREAD, GAPS = "array brightness", "array spread", "missing values"
COLUMNS = "partition", "column", "association", "p_value", "follows", "detail"

_PERMUTATIONS = 9_999
_LEAST_TO_FOLLOW = 0.5


class _Variable(NamedTuple):
    name: str
    values: pd.Series  # of the samples that have one
    known: Ints  # those samples
    basis: Floats  # unit columns that, with a constant, span the variable
    is_numeric: bool


def array_traits(values: Floats, samples: pd.Index) -> pd.DataFrame:
    """Each array's median, interquartile range and share of gaps, where the arrays differ."""
    gaps = np.isnan(values)
    low, median, high = np.transpose(
        [
            np.quantile(array[~absent], [0.25, 0.5, 0.75]) if not absent.all() else [np.nan] * 3
            for array, absent in zip(values.T, gaps.T, strict=True)
        ]
    )
    traits = pd.DataFrame(
        {BRIGHTNESS: median, SPREAD: high - low, GAPS: gaps.mean(axis=0)}, samples
    )
    # After quantile normalisation, what is left of a difference is rounding and ties.
    least = 0.01 * np.array([np.nanmedian(high - low)] * 2 + [1])
    return traits.loc[:, (traits.max() - traits.min()).to_numpy() > least]


def associations(
    partitions: Ints, sheet: pd.DataFrame | None, traits: pd.DataFrame, root: int
) -> pd.DataFrame:
    """A row for each partition and column, the closest column first."""
    columns = [] if sheet is None else [(*item, False) for item in sheet.items()]
    columns += [(*item, True) for item in traits.items()]
    made = (_variable(str(name), column, is_trait) for name, column, is_trait in columns)
    variables = [variable for variable in made if variable is not None]
    rows = []
    for number, labels in enumerate(partitions if variables else []):
        plan = relabellings(labels.astype(np.uint8), _PERMUTATIONS, stream(root, 2, number))
        shuffled = plan.draw(range(plan.count))
        own = []
        for variable in variables:
            explained = _explained(variable, np.vstack([labels.astype(np.uint8), shuffled]))
            p_value = plan.p_value(np.count_nonzero(explained[1:] >= explained[0] - 1e-9))
            ceiling = _ceiling(variable, labels)
            association = np.sqrt(min(1, explained[0] / ceiling))
            # A column of many levels explains much of any partition.
            excess = (explained[0] - explained.mean()) / max(ceiling - explained.mean(), 1e-9)
            follows = excess >= _LEAST_TO_FOLLOW**2 and p_value * len(variables) <= 0.05
            row = number, variable.name, association, p_value, follows, _detail(variable, labels)
            own.append((not follows, -round(excess, 9), row))
        rows += [row for *_, row in sorted(own, key=lambda item: item[:2])]
    types = dict(zip(COLUMNS, (int, object, float, float, bool, object), strict=True))
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(types)


def _variable(name: str, column: pd.Series, is_trait: bool) -> _Variable | None:
    """None for a column that can't tell classes apart: a constant, or a name for each sample."""
    known = np.flatnonzero(column.notna())
    values = column.iloc[known]
    codes, levels = pd.factorize(values.astype(str), sort=True)
    # Batches are often numbered.
    is_numeric = column.dtype.kind in "iufmM" and (is_trait or len(levels) > max(3, len(known) / 5))
    if len(levels) < 2 or (not is_numeric and len(levels) > len(known) / 2):
        return None
    if is_numeric:
        ranks = values.rank().to_numpy(float)
        basis = (ranks - ranks.mean())[:, None]
    else:
        basis = np.eye(len(levels))[codes]
        values = values.astype(str)
    return _Variable(name, values, known, basis / np.linalg.norm(basis, axis=0), is_numeric)


def _explained(variable: _Variable, partitions: Ints) -> Floats:
    """Chi-square over n for categories; for numbers, the share of the ranks' variance."""
    total = np.zeros(len(partitions))
    labels = partitions[:, variable.known]
    for code in range(int(partitions[0].max()) + 1):
        in_class = labels == code
        total += ((in_class @ variable.basis) ** 2).sum(axis=1) / in_class.sum(axis=1).clip(1)
    return total if variable.is_numeric else (total - 1).clip(0)


def _ceiling(variable: _Variable, labels: Ints) -> float:
    """What `_explained` gives for a column that tells the classes apart without fail."""
    sizes = np.unique(labels[variable.known], return_counts=True)[1]
    if len(sizes) < 2:
        return 1
    if variable.is_numeric:
        return float(1 - (sizes**3 - sizes).sum() / (sizes.sum() ** 3 - sizes.sum()))
    return min(len(sizes), variable.basis.shape[1]) - 1


def _detail(variable: _Variable, labels: Ints) -> str:
    labels = labels[variable.known]
    if variable.is_numeric:
        return f"highest in class {variable.values.rank().groupby(labels).mean().idxmax()}"
    classes = members(labels[None], int(labels.max()) + 1)[0]
    counts = classes.astype(int) @ (variable.basis > 0)
    levels = np.array(sorted(set(variable.values)))
    # A level goes with the class that has more than its share of it.
    homes = (counts / counts.sum(axis=1, keepdims=True).clip(1)).argmax(axis=0)
    parts = []
    for code in np.unique(homes[homes > 0]):
        own = (homes == code) & (counts[code] * 2 >= counts.sum(axis=0))
        own = own if own.any() else homes == code
        inside, size, total = counts[code, own].sum(), counts[code].sum(), counts[:, own].sum()
        others = f" and {size - inside} more" if size > inside else ""
        parts.append(f"class {code} has {inside} of the {total} {listed(levels[own], 4)}{others}")
    return "; ".join(parts)
