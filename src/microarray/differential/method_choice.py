"""Which list of genes a design can bear. The choice never looks at an expression value."""

import math
from typing import NamedTuple

import numpy as np

from microarray.arrays import Floats, Ints
from microarray.differential.design import Model, orthonormal
from microarray.differential.moderated import Limma
from microarray.differential.permuted_model import permuted
from microarray.differential.significance_analysis import Sam
from microarray.inputs import Study
from microarray.parallel import Progress
from microarray.permutations import relabellings

_MOST_SKEW = 0.16
_MOST_KURTOSIS = 0.02
# Permutations need this many times the labellings that could just reach the FDR.
_LABELLINGS_TO_SPARE = 2
_LIST_PERMUTATIONS = 400
_CHECK_PERMUTATIONS = 199
_MOST_PERMUTATIONS = 100_000
# Past this many samples × coefficients, an even design's p-values hold without a check.
_LARGEST_CHECKED = 1000

_UNEVEN = "The groups are too uneven for limma's p-values, which assume normal errors, so"


class Choice(NamedTuple):
    method: str
    reason: str
    q: Floats


def choose_list(
    model: Model,
    blocks: Ints | None,
    least_p: float,
    linear: Limma,
    damped: Sam | None,
    fdr: float,
    rng: int,
    n_jobs: int | None,
    progress: Progress,
) -> Choice:
    """The q-values to present. `damped` is SAM's result if it answers the model's question."""
    if is_even(model):
        reason = "The list is limma's, whose p-values suit a design as even as this."
    elif damped is not None and least_p * _LABELLINGS_TO_SPARE <= fdr:
        reason = f"{_UNEVEN} the list is SAM's, which rests on permuting the labels."
        return Choice("SAM", reason, damped.table["q_value"].to_numpy())
    elif least_p_value(model.study, blocks) * _LABELLINGS_TO_SPARE <= fdr:
        shuffled = permuted(model, blocks, enough_permutations(_LIST_PERMUTATIONS, fdr), rng)
        reason = f"{_UNEVEN} its statistic is set against permutations of the design."
        return Choice("permuted limma", reason, shuffled.q_values(n_jobs, progress))
    else:
        reason = (
            "There are too few samples for a permutation test, so the list is limma's, which "
            "borrows strength across genes and assumes normal errors."
        )

    q = linear.table["q_value"].to_numpy()
    if (q <= fdr).any() and model.basis.size <= _LARGEST_CHECKED:
        # An odd array can give limma a list by itself, and gives one to shuffled labels too.
        shuffled = permuted(model, blocks, _CHECK_PERMUTATIONS, rng)
        p, unbeaten = shuffled.standing(n_jobs, progress)
        if unbeaten or p <= fdr:
            reason += f" {'No' if unbeaten else 'Hardly any'} shuffling of the labels did better."
        else:
            reason += f" It is withheld, since {p:.0%} of shuffled labels did as well."
            q = np.maximum(q, p)
    return Choice("limma", reason, q)


def enough_permutations(usual: int, fdr: float) -> int:
    """No q-value is below 1 / permutations, so a strict FDR needs more of them."""
    return min(max(usual, math.ceil(10 / fdr)), _MOST_PERMUTATIONS)


def is_even(model: Model) -> bool:
    """Whether t and F keep their tails when the errors are skewed or heavy-tailed.

    An effect is a weighted sum of samples. With the weights a of unit length, the errors'
    skewness enters t's distribution in proportion to Σa³, and their kurtosis to Σa⁴ − 3/n
    (the first terms of its Edgeworth expansion). For equal groups neither is above 0.
    An F is judged by the comparison of its smallest group with its largest.
    """
    weights = model.basis[-1]
    # A sample that is fitted exactly, such as one without its partner, adds nothing.
    n = np.count_nonzero((model.basis**2).sum(axis=0) < 1 - 1e-9)
    if model.n_tested > 1:
        codes, sizes = model.study.codes, model.study.sizes
        by_size = np.argsort(sizes, kind="stable")
        sides = [(codes == k) / sizes[k] for k in by_size[[0, -1]]]
        weights = orthonormal((sides[0] - sides[1])[:, None])[0]
        n = np.count_nonzero(weights)
    skew, kurtosis = abs(np.sum(weights**3)), np.sum(weights**4) - 3 / n
    return bool(skew <= _MOST_SKEW and kurtosis <= _MOST_KURTOSIS)


def least_p_value(study: Study, blocks: Ints | None, weights: Floats | None = None) -> float:
    """The least p-value that permuting labels can give, among the groups that have a weight."""
    inside = np.full(len(study.codes), True) if weights is None else weights[study.codes] != 0
    codes = study.codes[inside]
    blocks = np.zeros_like(codes) if blocks is None else blocks[inside]
    counts = np.zeros((len(study.labels), blocks.max() + 1), dtype=np.intp)
    np.add.at(counts, (codes, blocks), 1)
    mixed = counts[np.unique(codes)][:, np.count_nonzero(counts, axis=0) > 1]
    if not mixed.size:
        return 1.0
    # Groups of the same sizes can trade names without changing a two-sided statistic.
    alike = np.unique(mixed[mixed.any(axis=1)], axis=0, return_counts=True)[1]
    return math.prod(map(math.factorial, alike)) / relabellings(codes, 1, 0, blocks).distinct
