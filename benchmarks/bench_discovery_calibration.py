"""How often discovery's p-values cry wolf, and how often they find a planted class.

It takes about 20 minutes of one core.
"""

from unittest.mock import patch

import numpy as np
from harness import print_table, print_title
from joblib import Parallel, delayed
from scipy.stats import binomtest

import microarray as ma

N_SAMPLES, N_GENES, N_FACTORS, LOADING = 40, 400, 3, 0.6
CLASS_SIZE = 15
# The genes that a planted class shifts, and by how much.
SHARP, LOOSE = (30, 3), (400, 1.5)
NULL_SETS, PLANTED_SETS, REPLICATES = 1200, 25, 19
SUBTYPE_SETS = 30
# The choices behind the defaults were tried on seeds from 0.
FIRST_SEED = 1_000_000

KINDS = {
    "Normal": {},
    "Normal, 10% missing": {"missing": 0.1},
    "Heavy-tailed noise": {"heavy_noise": True},
    "Heavy-tailed noise and factors": {"heavy_noise": True, "heavy_factors": True},
    "Arrays of unequal spread": {"spread": 0.25},
    "Three outlying arrays": {"odd": 3},
    "Half of the values at a floor": {"floor": True},
}


def simulate(
    rng, planted, missing=0, heavy_noise=False, heavy_factors=False, spread=0, odd=0, floor=False
):
    def draw(shape, heavy):
        return rng.standard_t(3, shape) / np.sqrt(3) if heavy else rng.normal(size=shape)

    X = draw((N_SAMPLES, N_FACTORS), heavy_factors) @ rng.normal(0, LOADING, (N_FACTORS, N_GENES))
    X += draw(X.shape, heavy_noise)
    X *= rng.lognormal(0, spread, (N_SAMPLES, 1))
    if planted:
        n_genes, shift = planted
        X[:CLASS_SIZE, :n_genes] += shift * (1 if planted == SHARP else (-1) ** np.arange(n_genes))
    if odd:
        X[-odd:] = 2 * X[-odd:] + 1 + rng.normal(size=N_GENES) + draw((odd, N_GENES), False)
    if floor:
        X = (X + rng.normal(size=N_GENES)).clip(0)
    X[rng.random(X.shape) < missing] = np.nan
    return X


def one_set(seed, planted, options):
    """How many partitions are significant, and whether the planted class is one of them."""
    rng = np.random.default_rng(seed)
    X = simulate(rng, planted, **options)
    # The verdict rests on the first partition, so one is enough where there is no class.
    wanted = 5 if planted else 1
    # Of 19 replicates, one that does as well puts p above 0.05, so the others can be spared.
    with patch("microarray.discovery.significance._enough_to_stop", return_value=1):
        found = ma.discover(X, n_partitions=wanted, replicates=REPLICATES, rng=rng, n_jobs=1)
    labels = found.labels.to_numpy()[:, : found.n_significant]
    wrong = ((np.arange(N_SAMPLES) < CLASS_SIZE) != labels.T).sum(axis=1)
    return found.n_significant, bool((np.minimum(wrong, N_SAMPLES - wrong) <= 2).any())


def is_left_whole(seed, options):
    rng = np.random.default_rng(seed)
    return ma.subtypes(simulate(rng, None, **options), rng=rng, n_jobs=1).k == 1


def outcomes(first, n_sets, *arguments):
    seeds = range(first, first + n_sets)
    return np.array(Parallel(-1)(delayed(one_set)(seed, *arguments) for seed in seeds)).T


def rate(alarms):
    test = binomtest(int(np.count_nonzero(alarms)), len(alarms))
    low, high = test.proportion_ci()
    return f"{test.statistic:.1%}", f"{low:.1%} to {high:.1%}"


def rows():
    every = []
    for number, (name, options) in enumerate(KINDS.items(), 1):
        every.append(outcomes(number * FIRST_SEED, NULL_SETS, None, options)[0])
        planted = [outcomes(FIRST_SEED, PLANTED_SETS, kind, options) for kind in (SHARP, LOOSE)]
        further = np.mean([significant > 1 for significant, _ in planted])
        powers = [f"{is_found.mean():.0%}" for _, is_found in planted]
        yield name, *rate(every[-1]), *powers, f"{further:.0%}"
    yield "All", *rate(np.concatenate(every)), "", "", ""


if __name__ == "__main__":
    print_title("Calibration of class discovery")
    print_table(
        "Share of data sets with p ≤ 0.05",
        ("Data", "One class", "95% interval", "Sharp class", "Loose class", "A further partition"),
        rows(),
        f"`ma.discover` with {REPLICATES} replicates, on {N_SAMPLES} samples × {N_GENES} genes: "
        f"{N_FACTORS} shared factors with loadings of SD {LOADING}, and noise of SD 1. "
        f"*One class* counts the sets, of {NULL_SETS:,}, in which any partition is significant. "
        f"In {PLANTED_SETS} further sets each, {CLASS_SIZE} samples are a *sharp class*, with "
        f"{SHARP[0]} genes raised by {SHARP[1]}, or a *loose class*, with {LOOSE[0]} genes shifted "
        f"by ±{LOOSE[1]}. Those columns count the sets in which a significant partition misplaces "
        "two samples at most, and *A further partition* those with a second significant one. "
        "Heavy tails are Student's t with 3 degrees of freedom; unequal spreads are log-normal "
        "with an SD of 0.25. The outlying arrays have twice the spread, are brighter by 1, and "
        "have further noise of SD 1 that they share and as much of their own.",
    )
    kinds = enumerate(list(KINDS.values()) * SUBTYPE_SETS, 100 * FIRST_SEED)
    whole = Parallel(-1)(delayed(is_left_whole)(*kind) for kind in kinds)
    print_table(
        "Share of one-class sets that are left whole",
        ("Call", "k = 1", "95% interval"),
        [("`ma.subtypes`", *rate(whole))],
        f"With its defaults, on {SUBTYPE_SETS} further sets of each kind.",
    )
