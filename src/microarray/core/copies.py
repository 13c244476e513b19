"""Arrays that stand in a study twice. A copy would pass for a replicate that has no noise."""

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression, as_matrix
from microcore.moments import moments_by_group

_SCREENED_GENES, _ARRAYS_AT_ONCE = 500, 256
# With fewer distinct values, or fewer genes, two real arrays can agree by chance.
_LEAST_DISTINCT, _LEAST_TO_ORDER = 10, 100
# Limits on 1 − r, as such and as a share of what is usual between an array and its nearest.
# The best technical replicates have about 0.002.
_ROUNDING, _SHARE_OF_USUAL = 1e-6, 0.005


def originals(X: Expression) -> Ints:
    """For each array, the position of the first array that it is a copy of, or its own.

    A copy may have been rounded, rescaled, logged or quantile-normalised, and may lack some values.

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
    step = max(1, values.shape[1] // _SCREENED_GENES)
    screened = _compressed(np.ascontiguousarray(values[:, ::step]))
    nearest = _nearest_earlier(screened)[1:]
    pairs = screened[1:], screened[nearest]
    distances = _distances(*pairs)
    limit = max(_ROUNDING, _SHARE_OF_USUAL * np.quantile(distances, 0.5, method="lower"))
    # Two real arrays disagree already on which of some neighbouring genes is higher.
    swap = (np.sign(np.diff(pairs[0])) * np.sign(np.diff(pairs[1])) < 0).any(axis=1)
    for place in np.flatnonzero((distances <= limit) | ~swap):
        array, other = both = [place + 1, nearest[place]]
        whole = _compressed(values[both])
        if (distances[place] <= limit and _distances(whole[:1], whole[1:])[0] <= limit) or (
            _in_same_order(screened[both]) and _in_same_order(values[both])
        ):
            first[array] = first[other]
    return first


def counted_once(dataset: Dataset, group: str | None = None) -> tuple[Dataset, dict[str, str]]:
    """The study without its copies, and for each copy the array that stands for it.

    It is refused if the copies of one array are in different groups, or made all the replicates.
    """
    X = dataset.X  # Two arrays nearly always settle it, which saves a pass over all.
    if group is not None and not any((x.max() > x.min()).any() for x in (X.iloc[[0, -1]], X)):
        raise InputError(f"All {len(dataset.genes):,} genes are constant, so nothing can differ.")
    first, names = originals(dataset), X.index
    if len(set(first)) == len(first):
        return dataset, {}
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
    sizes = np.abs(values[np.abs(values) > 0])
    usual = np.median(sizes) if len(sizes) else 1
    return np.arcsinh(values / usual) if (sizes > 10 * usual).any() else values


def _nearest_earlier(values: Floats) -> Ints:
    count, mean, squares = moments_by_group(values)[:, 0, :, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        own = (values - mean) / np.sqrt(squares / (count - 1))
    own -= moments_by_group(own.T)[1]
    own[np.isnan(own)] = 0
    others, nearest = own / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-12), []
    for start in range(0, len(own), _ARRAYS_AT_ONCE):
        stop = min(start + _ARRAYS_AT_ONCE, len(own))
        likeness = own[start:stop] @ others[:stop].T
        likeness[:, start:][~np.tri(stop - start, k=-1, dtype=bool)] = -np.inf
        nearest.append(likeness.argmax(axis=1))
    return np.concatenate(nearest)


def _vary(arrays: Floats) -> Bools:
    return np.count_nonzero(np.diff(np.sort(arrays)) > 0, axis=1) >= _LEAST_DISTINCT - 1


def _distances(arrays: Floats, others: Floats) -> Floats:
    """1 − r of each row and its other, on the genes that both have; 1 if one hardly varies."""
    # Adding 0 times the other makes a value missing where the other is.
    pair = arrays + 0 * others, others + 0 * arrays
    varies = _vary(pair[0]) & _vary(pair[1])
    (_, mean, squares), (_, other_mean, other_squares) = map(moments_by_group, pair)
    count, products, _ = moments_by_group((pair[0] - mean.T) * (pair[1] - other_mean.T))
    with np.errstate(divide="ignore", invalid="ignore"):
        r = (count * products / np.sqrt(squares) / np.sqrt(other_squares))[0]
    return np.where(varies, 1 - r, 1)


def _in_same_order(pair: Floats) -> bool:
    """Whether no two genes swap places, as holds after any rounding or change of scale."""
    pair = pair[:, ~np.isnan(pair).any(axis=0)]
    if pair.shape[1] < _LEAST_TO_ORDER:
        return False
    return bool((np.diff(pair[0, np.lexsort(pair)]) >= 0).all() and _vary(pair).all())
