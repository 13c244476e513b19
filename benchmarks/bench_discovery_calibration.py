"""How often discovery's p-values cry wolf, and how often they find a planted class.

It takes about 30 minutes of one core.
"""

import numpy as np
from harness import print_table, print_title, verdict
from joblib import Parallel, delayed

import microarray as ma

N_SAMPLES, N_GENES, N_FACTORS, LOADING = 40, 400, 3, 0.6
CLASS_SIZE, MARKERS, SHIFT = 15, 30, 3
NULL_SETS, PLANTED_SETS = 400, 100
# The choices behind the defaults were tried on seeds from 0.
FIRST_SEED = 1_000_000

# Name, options of `simulate`, replicates, and whether the goals apply.
KINDS = [
    ("Normal", {}, 99, True),
    ("Normal, 10% missing", {"missing": 0.1}, 99, True),
    ("Heavy-tailed noise", {"heavy_noise": True}, 19, False),
    ("Heavy-tailed noise and factors", {"heavy_noise": True, "heavy_factors": True}, 19, False),
    ("Arrays of unequal spread", {"spread": 0.25}, 19, False),
]


def simulate(rng, planted, missing=0, heavy_noise=False, heavy_factors=False, spread=0):
    def draw(shape, heavy):
        return rng.standard_t(3, shape) / np.sqrt(3) if heavy else rng.normal(size=shape)

    X = draw((N_SAMPLES, N_FACTORS), heavy_factors) @ rng.normal(0, LOADING, (N_FACTORS, N_GENES))
    X += draw(X.shape, heavy_noise)
    X *= rng.lognormal(0, spread, (N_SAMPLES, 1))
    X[:CLASS_SIZE, :MARKERS] += SHIFT * planted
    X[rng.random(X.shape) < missing] = np.nan
    return X


def one_set(seed, planted, options, replicates):
    """How many partitions are significant, and whether the planted class is one of them."""
    rng = np.random.default_rng(seed)
    found = ma.discover(simulate(rng, planted, **options), replicates=replicates, rng=rng, n_jobs=1)
    labels = found.labels.to_numpy()[:, : found.n_significant]
    wrong = ((np.arange(N_SAMPLES) < CLASS_SIZE) != labels.T).sum(axis=1)
    return found.n_significant, bool((np.minimum(wrong, N_SAMPLES - wrong) <= 2).any())


def outcomes(n_sets, *arguments):
    seeds = range(FIRST_SEED, FIRST_SEED + n_sets)
    return np.array(Parallel(-1)(delayed(one_set)(seed, *arguments) for seed in seeds)).T


def row(name, options, replicates, has_goals):
    alarms = np.mean(outcomes(NULL_SETS, False, options, replicates)[0] > 0)
    significant, is_planted = outcomes(PLANTED_SETS, True, options, replicates)
    power, further = is_planted.mean(), np.mean(significant > 1)
    goals = f"7% and 85%: {verdict(alarms <= 0.07 and power >= 0.85)}" if has_goals else ""
    return name, replicates, f"{alarms:.2%}", f"{power:.0%}", f"{further:.0%}", goals


if __name__ == "__main__":
    print_title("Calibration of class discovery")
    print_table(
        "Share of data sets with p ≤ 0.05",
        ("Data", "Replicates", "One class", "Planted class", "A further partition", "Goal"),
        [row(*kind) for kind in KINDS],
        f"`ma.discover` with five partitions, on {N_SAMPLES} samples × {N_GENES} genes: "
        f"{N_FACTORS} shared factors with loadings of SD {LOADING}, and noise of SD 1. "
        f"*One class* counts the sets, of {NULL_SETS}, in which any partition is significant; at "
        "a true rate of 5% its standard error is 1.1 points. "
        f"In {PLANTED_SETS} further sets, {MARKERS} genes are shifted by {SHIFT} in {CLASS_SIZE} "
        "samples. *Planted class* counts those in which a significant partition misplaces two "
        "samples at most, and *A further partition* those with a second significant one. "
        "Heavy tails are Student's t with 3 degrees of freedom; unequal spreads are log-normal "
        "with an SD of 0.25.",
    )
