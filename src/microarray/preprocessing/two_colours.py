"""Two-colour arrays, made ready for a comparison of groups."""

from dataclasses import replace

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.dataset import Dataset
from microarray.core.errors import note
from microarray.io.dye_swaps import TEST_DYE, to_power, turned
from microarray.io.options import Found


def with_dye_swaps_turned(dataset: Dataset, group: str | None) -> Dataset:
    """`dataset` such that the groups' difference is that of the materials, despite dye swaps."""
    table = dataset.samples
    if group is None or list(table).count(group) != 1 or table[group].isna().any():
        return dataset
    labels = [str(label) for label in table[group]]
    if "dye_swap" in table:  # from GEO, and turned as it was read
        for column in group, "source_name":
            pairs = table.filter([column, f"{column}_ch2"]).astype(str).drop_duplicates()
            if pairs.shape != (1, 2) or pairs.iloc[0].nunique() == 1:
                continue
            test, reference = pairs.iloc[0]
            if column == group or set(labels) == {test, reference}:
                marks = (
                    table["dye_swap"] == "yes" if column == group else np.array(labels) == reference
                )
                return _direct(dataset, group, test, reference, np.asarray(marks))
    elif {"Label", "label"} & set(table) and all(label.count(" / ") == 1 for label in labels):
        return _from_sdrf(dataset, group, labels)
    return dataset


def _from_sdrf(dataset: Dataset, group: str, labels: list[str]) -> Dataset:
    """`labels` are Cy3's / Cy5's."""
    materials = [(red, green) for green, red in (label.split(" / ") for label in labels)]
    found = Found(
        dataset.X.to_numpy().T, [], [*map(str, dataset.X.index)], processing=dataset.processing
    )
    if (swaps := turned(found, materials, ["Cy5"] * len(labels))) is None:
        reds, greens = map(set, zip(*materials, strict=True))
        if dataset.origin.ma_values and len(reds) == 1 < len(greens):  # raw, and Cy5 the reference
            return _with(dataset, -found.values, group, labels)
        return dataset
    values, swapped = swaps
    materials = [
        (b, a) if swap else (a, b) for (a, b), swap in zip(materials, swapped, strict=True)
    ]
    labels = [f"{reference} / {test}" for test, reference in materials]
    dataset = _with(dataset, values, group, labels)
    return _direct(dataset, group, *materials[0], swapped) if len(set(labels)) == 1 else dataset


def _direct(dataset: Dataset, group: str, test: str, reference: str, swapped: Bools) -> Dataset:
    """Every array is `test` over `reference`. Let it stand for the one in its first dye.

    Against the mean of both, that one has half the log ratio. The groups then differ by the mean of
    the ratios, and the dyes' bias, which they share, drops out.
    """
    note(
        f"Each array compares {test!r} with {reference!r}. Each is assigned to one of them by its "
        "dyes, with half its log ratio, so that the fold change is the mean of the ratios."
    )
    values = to_power(dataset.X.to_numpy().T, np.where(swapped, -0.5, 0.5))
    # The new groups follow these columns by construction, which is no confounding.
    dyes = [title for title in ("dye_swap", "label", "label_ch2", TEST_DYE) if title != group]
    dataset = replace(dataset, samples=dataset.samples.drop(columns=dyes, errors="ignore"))
    return _with(dataset, values, group, np.where(swapped, reference, test).tolist())


def _with(dataset: Dataset, values: Floats, group: str, labels: list[str]) -> Dataset:
    X = pd.DataFrame(values.T, dataset.X.index, dataset.X.columns, copy=False)
    return dataset.with_values(X, samples=dataset.samples.assign(**{group: labels}))
