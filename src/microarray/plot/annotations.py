"""Colours and legend entries for what is known of the samples."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from typing_extensions import TypeAliasType

from microarray.core.arrays import Ints
from microarray.core.columns import is_amount
from microarray.core.labels import Labels, per_sample
from microarray.core.matrix import Matrix
from microarray.plot.style import MISSING, colors_of, group_colors, plain, told_apart

Annotations = TypeAliasType("Annotations", Labels | pd.DataFrame | list[str])

# Up to this many doses or the like are easier to tell apart by colours of their own.
_MOST_NUMBERED_GROUPS = 8


class Coloring(NamedTuple):
    """One column's colours."""

    title: str
    colors: list[str]  # by sample
    entries: list[tuple[str, str]]  # the legend's texts and colours


def annotation_columns(annotations: Annotations | None, matrix: Matrix) -> list[pd.Series]:
    """Each annotation, matched to the samples."""
    if annotations is None:
        return []
    if isinstance(annotations, pd.DataFrame):
        return [per_sample(column, matrix, "annotations") for _, column in annotations.items()]
    if isinstance(annotations, Mapping) and all(map(np.ndim, annotations.values())):
        return [per_sample(v, matrix, "annotations").rename(k) for k, v in annotations.items()]
    if isinstance(annotations, list | tuple) and matrix.sheet is not None:
        known = all(isinstance(name, str) and name in matrix.sheet for name in annotations)
        if known or len(annotations) != len(matrix.samples):
            return [per_sample(str(name), matrix, "annotations") for name in annotations]
    return [per_sample(annotations, matrix, "annotations")]


def by_group(y: Labels | None, matrix: Matrix) -> tuple[Ints, Coloring | None]:
    """The samples' order by group, and their colours in that order."""
    if y is None:
        return np.arange(len(matrix.samples)), None
    groups = per_sample(y, matrix)
    order = np.argsort(pd.factorize(groups, sort=True, use_na_sentinel=False)[0], kind="stable")
    return order, coloring(groups.iloc[order])


@contextmanager
def colors_kept(columns: Iterable[pd.Series]) -> Iterator[None]:
    """Give the groups of each column, in turn, colours that they keep in all figures."""
    with ExitStack() as stack:
        for column in columns:
            if column.nunique() <= _MOST_NUMBERED_GROUPS:
                stack.enter_context(colors_of(column.dropna().tolist()))
        yield


def coloring(column: pd.Series, most_entries: int = 16) -> Coloring:
    """Groups get their usual colours, a measurement a ramp, and what is missing grey."""
    known = column.dropna()
    if is_amount(known) and known.nunique() > _MOST_NUMBERED_GROUPS:
        low, high = float(known.min()), float(known.max())
        shown = np.linspace(low, high, 3).tolist()
        values = [*known.tolist(), *shown]
        shades = colormaps["viridis"]((np.array(values, float) - low) / (high - low))
        colors = dict(zip(values, map(to_hex, shades), strict=True))
        entries = [(f"{value:.3g}", colors[value]) for value in shown]
    else:
        colors = group_colors(known.tolist())
        if known.dtype.kind in "iuf":
            colors = {value: colors[value] for value in np.unique(known).tolist()}
        entries = [
            (plain(name, 24), color)
            for name, color in zip(told_apart(colors, 24), colors.values(), strict=True)
        ]
    if len(entries) > most_entries:
        entries[most_entries - 1 :] = [(f"and {len(entries) - most_entries + 1} more", "none")]
    if len(known) < len(column):
        entries.append(("missing", MISSING))
    title = "" if column.name is None else plain(column.name, 24)
    return Coloring(title, [MISSING if pd.isna(v) else colors[v] for v in column.tolist()], entries)
