"""Whether a partition is something already known: a column of the sheet, or a fault of arrays."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.columns import is_amount
from microarray.core.errors import counted, listed
from microarray.discovery.partitions import members
from microarray.stats.moments import quantiles
from microarray.stats.permutations import PermutationPlan, plan_permutations, stream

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
    basis: Floats  # unit columns that, with a constant, span the variable
    is_numeric: bool
    is_trait: bool = False


class _Link(NamedTuple):
    column: str
    association: float
    p_value: float
    follows: bool
    detail: str
    equals: bool  # the column has classes, and the partition is made of them
    excess: float  # the share of the explainable that is explained beyond chance, roughly
    n_levels: int  # of two columns that do about as well, the simpler comes first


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
    known = [(sheet, False), (traits, True)] if sheet is not None else [(traits, True)]
    variables = [
        variable
        for table, is_trait in known
        for name, column in table.items()
        for variable in _readings(str(name), column, is_trait)
    ]
    count = max(_LEAST_PERMUTATIONS, _PERMUTATIONS_PER_COLUMN * len(variables) - 1)
    rows = []
    for number, labels in enumerate(partitions.astype(np.uint8) if variables else []):
        plan = plan_permutations(labels, count, stream(root, 2, number))
        permuted = np.vstack([labels, plan.draw(range(plan.count))])
        links = [_link(variable, permuted, plan, len(variables)) for variable in variables]
        if any(link.equals for link in links):
            # True classes often differ in brightness too, which does not make them artefacts.
            links = [
                link._replace(follows=False) if variable.is_trait else link
                for variable, link in zip(variables, links, strict=True)
            ]
        links.sort(key=_closest_first)
        rows += [(number, *link[:5]) for link in links]
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table.drop_duplicates(["partition", "column"], ignore_index=True)


def _closest_first(link: _Link) -> tuple[bool, bool, float, int]:
    return not link.follows, not link.equals, -link.excess, link.n_levels


def _link(variable: _Variable, permuted: Ints, plan: PermutationPlan, n_columns: int) -> _Link:
    """The first of the `permuted` is the partition, and the others are its permutations."""
    explained, ceiling = _explained(variable, permuted), _ceiling(variable, permuted[0])
    p_value = plan.p_value(np.count_nonzero(explained[1:] >= explained[0] - 1e-9))
    # A column of many levels explains much of any partition.
    chance = explained[1:].mean()
    excess = (explained[0] - chance) / max(ceiling - chance, 1e-9)
    # In a small study even a perfect match is too likely by chance, but the user should see it.
    is_perfect = not variable.is_numeric and explained[0] >= ceiling - 1e-9
    is_sure = is_perfect or p_value * n_columns <= 0.05
    follows = is_sure and excess >= _LEAST_TO_FOLLOW**2
    return _Link(
        column=variable.name,
        association=np.sqrt(min(1, explained[0] / ceiling)),
        p_value=p_value,
        follows=follows,
        detail=_detail(variable, permuted[0]),
        equals=follows and not variable.is_numeric and excess >= LEAST_TO_EQUAL**2,
        excess=round(excess, 1),
        n_levels=variable.basis.shape[1],
    )


def _readings(name: str, column: pd.Series, is_trait: bool) -> Iterator[_Variable]:
    """The column as categories and as numbers. Doses that repeat are both."""
    known = np.flatnonzero(column.notna())
    values = column.iloc[known]
    codes, levels = pd.factorize(values.astype(str), sort=True)
    if 2 <= len(levels) <= len(known) / 2 and not is_trait:
        basis = np.eye(len(levels))[codes] / np.sqrt(np.bincount(codes))
        yield _Variable(name, values.astype(str), known, basis, False)
    is_ordered = is_trait or column.dtype.kind in "mM" or is_amount(values)
    if is_ordered and values.nunique() > (1 if is_trait else 2):
        ranks = values.rank().to_numpy(float) - (len(known) + 1) / 2
        yield _Variable(name, values, known, ranks[:, None] / np.linalg.norm(ranks), True, is_trait)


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
        others = f", and {counted(size - inside, 'other')}" if size > inside else ""
        names = listed(levels[own], 5)
        parts.append(f"class {code} has {inside} of the {total} samples of {names}{others}")
    return "; ".join(parts)
