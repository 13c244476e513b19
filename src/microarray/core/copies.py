"""Arrays that stand in a study twice. A copy would pass for a replicate that has no noise."""

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression, as_matrix

_SCREENED_GENES = 500
# With fewer distinct values, or fewer genes, two real arrays can agree by chance.
_LEAST_DISTINCT, _LEAST_TO_ORDER = 10, 100
# Limits on 1 − r, as such and as a share of what is usual between an array and its nearest.
# The best technical replicates have about 0.002.
_ROUNDING, _SHARE_OF_USUAL = 1e-6, 0.005


def originals(X: Expression) -> Ints:
    """For each array, the position of the first array that it is a copy of, or its own.

    A copy may have been rounded, rescaled, logged or normalised, and may lack some values.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(4, 200))
    >>> X[3] = X[1].round(2) + 1
    >>> originals(X).tolist()
    [0, 1, 2, 1]
    """
    values = as_matrix(X).values
    first = np.arange(len(values))
    if len(values) < 2:
        return first
    screened = _compressed(values[:, :: max(1, values.shape[1] // _SCREENED_GENES)])
    pairs = list(enumerate(_nearest_earlier(screened)))[1:]
    distances = [_distance(screened[[array, other]]) for array, other in pairs]
    limit = max(_ROUNDING, _SHARE_OF_USUAL * np.quantile(distances, 0.5, method="lower"))
    for (array, other), distance in zip(pairs, distances, strict=True):
        both = [array, other]
        if (distance <= limit and _distance(_compressed(values[both])) <= limit) or (
            _in_same_order(screened[both]) and _in_same_order(values[both])
        ):
            first[array] = first[other]
    return first


def counted_once(dataset: Dataset, group: str | None = None) -> tuple[Dataset, dict[str, str]]:
    """The study without its copies, and for each copy the array that stands for it.

    It is refused if the copies of one array are in different groups, or made all the replicates.
    """
    first, names = originals(dataset), dataset.X.index
    if len(set(first)) == len(first):
        return dataset, {}
    if group is not None and (dataset.X.max() == dataset.X.min()).all():
        raise InputError(
            f"All {len(dataset.genes):,} genes are constant: the samples are copies of one array."
        )
    labels = dataset.samples.get(group, pd.Series(0, names)).reset_index(drop=True)
    kept = first.copy()
    for _, same in labels.dropna().groupby(first[labels.notna()]):
        if same.nunique() > 1:
            raise InputError(
                f"{listed(names[same.index])} are copies of one array, yet differ in {group!r} "
                f"({listed(same.unique())}). Leave out those that are wrong."
            )
        kept[first == first[same.index[0]]] = same.index[0]
    is_copy = kept != np.arange(len(kept))
    copies = dict(zip(map(str, names[is_copy]), map(str, names[kept[is_copy]]), strict=True))
    if group is not None and (labels[~is_copy].value_counts() >= 2).sum() < min(
        2, (labels.value_counts() >= 2).sum()
    ):
        raise InputError(f"{describe_copies(copies)} That leaves too few replicates to compare.")
    return dataset.take_samples(~is_copy), copies


def describe_copies(copies: dict[str, str]) -> str:
    """What `counted_once` left out, in a sentence; empty if nothing."""
    if not copies:
        return ""
    pairs = [f"{copy!r} of {original!r}" for copy, original in copies.items()]
    more = f", and {len(pairs) - 12:,} more" if len(pairs) > 12 else ""
    subject = counted(len(pairs), "array is a copy of another", "arrays are copies of others")
    return f"{subject} ({', '.join(pairs[:12])}{more}), so each array is counted once."


def _compressed(values: Floats) -> Floats:
    """On a linear scale, a few bright genes would make any two arrays alike."""
    return np.arcsinh(values) if (np.abs(values) > 100).any() else values


def _nearest_earlier(values: Floats) -> Ints:
    table = pd.DataFrame(values.T)
    table = (table - table.mean()) / table.std()
    own = table.sub(table.mean(axis=1), axis=0).fillna(0).to_numpy()
    likeness = (own.T @ own) / np.linalg.norm(own, axis=0).clip(1e-12)
    return np.where(np.tri(len(likeness), k=-1), likeness, -np.inf).argmax(axis=1)


def _shared(pair: Floats) -> Floats:
    return pair[:, ~np.isnan(pair).any(axis=0)]


def _varies(pair: Floats) -> bool:
    return all(len(np.unique(array)) >= _LEAST_DISTINCT for array in pair)


def _distance(pair: Floats) -> float:
    pair = _shared(pair)
    return 1 - np.asarray(np.corrcoef(pair))[0, 1] if _varies(pair) else 1.0


def _in_same_order(pair: Floats) -> bool:
    """Whether no two genes swap places, as holds after any rounding or change of scale."""
    pair = _shared(pair)
    if pair.shape[1] < _LEAST_TO_ORDER:
        return False
    # Two real arrays disagree already on which of some neighbouring genes is higher.
    steps = np.sign(np.diff(pair[:, :_LEAST_TO_ORDER]))
    if (steps[0] * steps[1] < 0).any():
        return False
    return bool((np.diff(pair[0, np.lexsort(pair)]) >= 0).all()) and _varies(pair)
