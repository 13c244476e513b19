"""What the page's script needs to link the figures, the gene table and the gene sets."""

import gzip
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.plot.style import MISSING, MUTED, group_colors, told_apart
from microarray.report.cells import cells
from microarray.report.content import GeneTable, Image, Page

ROWS_PER_PAGE = 15
GRID = 2000  # steps across a figure, and down it
_MOST_GENES_HELD, _MOST_VALUES_HELD = 1000, 1_000_000
# The columns that a table may have, and their titles. A phone shows only the main ones.
_MAIN = {
    "symbol": "Symbol",
    "gene": "Gene",
    "log2_fold_change": "log2 fold change",
    "log2_range": "log2 range",
    "log_hazard_ratio": "log hazard ratio",
    "q_value": "q",
    "fwer": "FWER",
}
_MINOR = {
    "significant": "Finding",
    "higher_in": "Higher in",
    "limma_q_value": "limma q",
    "sam_q_value": "SAM q",
    "tnom": "TNoM",
    "tnom_q_value": "TNoM q",
    "description": "Description",
}


def gene_columns(genes: GeneTable) -> list[dict[str, Any]]:
    """The columns to show, each with its cells as text, best gene first."""
    table = genes.table.assign(significant=genes.listed).iloc[genes.order]
    table = table.rename_axis("gene").reset_index(allow_duplicates=True).filter([*_MAIN, *_MINOR])
    # The list's q is one method's, which need not stand twice.
    repeats = [
        name for name, q in table.filter(like="_q_value").items() if q.equals(table["q_value"])
    ]
    return [
        {
            "name": name,
            "title": (_MAIN | _MINOR)[str(name)],
            "numeric": name != "gene" and column.dtype.kind in "iuf",
            "minor": name in _MINOR,
            "cells": cells(column.astype("string") if name in ("gene", "higher_in") else column),
        }
        for name, column in table.items()
        if column.notna().any() and name not in repeats
    ]


def n_held(page: Page) -> int:
    """For how many genes, from the best, the page holds each sample's value."""
    n_samples, n_genes = page.values.shape
    return min(n_genes, _MOST_GENES_HELD, _MOST_VALUES_HELD // max(1, n_samples))


def packed(
    page: Page,
    genes: GeneTable | None,
    columns: list[dict[str, Any]],
    images: Mapping[str, list[Image]],
) -> bytes:
    """All of it as gzipped JSON. A gene is known by its rank."""
    data: dict[str, Any] = {"columns": columns, "figures": {}}
    for name, variants in images.items():
        for number, (_, _, kind, places, names) in enumerate(variants):
            if places is None:
                continue
            if kind == "samples":
                data["figures"][f"{name}-{number}"] = _places(places, names=names)
            elif genes is not None and len(places) == len(genes.order):
                data["figures"][f"{name}-{number}"] = _places(places[genes.order])
    if genes is not None:
        ranks = np.argsort(genes.order)
        values = page.values.to_numpy(float)[:, genes.order[: n_held(page)]].T.round(2)
        data["values"] = np.ma.masked_invalid(values).tolist()  # None where missing
        data["samples"] = page.values.index.map(str).tolist()
        data["groups"] = _groups(page.groups, len(page.values))
        data["sets"] = [np.sort(ranks[rows]).tolist() for rows in page.gene_sets.values()]
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return gzip.compress(text.encode(), compresslevel=4, mtime=0)


def _places(shares: Floats, **more: Any) -> dict[str, Any]:
    steps = np.where(np.isfinite(shares).all(axis=1, keepdims=True), shares * GRID, -GRID)
    x, y = steps.round().astype(int).T.tolist()
    return {"x": x, "y": y, **more}


def _groups(groups: pd.Series | None, n_samples: int) -> list[dict[str, Any]]:
    if groups is None:
        return [{"name": "All samples", "color": MUTED, "samples": list(range(n_samples))}]
    labels, codes = groups.cat.categories, groups.cat.codes.to_numpy()
    colors = group_colors(labels)
    named = zip(range(len(labels)), told_apart(labels, 16), map(colors.get, labels), strict=True)
    return [
        {"name": label, "color": color, "samples": np.flatnonzero(codes == code).tolist()}
        for code, label, color in [*named, (-1, "No group", MISSING)]
        if code in codes
    ]
