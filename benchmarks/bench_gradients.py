"""How often a gradient in one class is called classes, and how often true classes are.

It takes about two minutes of one core.
"""

from unittest.mock import patch

import numpy as np
from harness import load, print_table, print_title

import microarray as ma

N_SETS, N_GENES, REPLICATES, FIRST_SEED = 25, 600, 19, 1000
# The study, and the class whose arrays are mixed.
STUDIES = {"chiaretti": "B", "subtypes/bhattacharjee": "AD"}
SHAPES = {
    "Uniform": lambda rng, n: rng.uniform(0, 12**0.5, n),
    "Exponential": lambda rng, n: rng.exponential(size=n),
    "Log-normal": lambda rng, n: rng.lognormal(0, 0.7, n),
    "Triangular": lambda rng, n: rng.triangular(0, 0, 18**0.5, n),
    "Half at zero, half uniform": lambda rng, n: rng.uniform(-3, 3, n).clip(0),
}


def purity(arrays):
    """Each sample is a mixture of two real arrays."""

    def simulate(rng, n):
        first, second = 2 ** rng.choice(
            rng.choice(arrays, 2, replace=False), N_GENES, False, axis=1
        )
        share = rng.uniform(0.2, 1, (n, 1))
        return np.log2(share * first + (1 - share) * second) + rng.normal(0, 0.3, (n, N_GENES))

    return simulate


def factor(shape):
    def simulate(rng, n):
        loadings = rng.normal(size=N_GENES) * (rng.random(N_GENES) < 0.2)
        return np.outer(shape(rng, n), loadings) + rng.normal(size=(n, N_GENES))

    return simulate


def classes(distance):
    """A third of the samples lie `distance` away on a normal factor of SD 0.5."""
    return factor(lambda rng, n: 0.5 * (rng.normal(size=n) + distance * (np.arange(n) < n / 3)))


def shares(simulate):
    for n in 30, 60:
        verdicts = []
        for seed in range(FIRST_SEED, FIRST_SEED + N_SETS):
            rng = np.random.default_rng([seed, n])
            # Of 19 replicates, one that does as well puts p above 0.05, so the rest can be spared.
            with patch("microarray.discovery.significance._enough_to_stop", return_value=1):
                found = ma.discover(simulate(rng, n), replicates=REPLICATES, rng=rng, n_jobs=1)
            verdicts.append(found.verdict)
        yield from (f"{verdicts.count(v) / N_SETS:.0%}" for v in ("classes", "possible gradient"))


def simulations():
    for name, label in STUDIES.items():
        data = load(name)
        arrays = data.X[data.samples["class"] == label].to_numpy()
        yield f"Purity, {name.split('/')[-1]}", purity(arrays)
    yield from ((name, factor(shape)) for name, shape in SHAPES.items())
    yield from ((f"Two classes, {distance} SD apart", classes(distance)) for distance in (4, 6))


if __name__ == "__main__":
    print_title("Classes or a gradient")
    print_table(
        "The verdicts of `ma.discover`",
        ("Data", "30 samples: classes", "possible gradient", "60: classes", "possible gradient"),
        [(name, *shares(simulate)) for name, simulate in simulations()],
        f"Each cell is a share of {N_SETS} data sets of {N_GENES:,} genes, with {REPLICATES} "
        'replicates; the rest are "no classes". *Purity* mixes two arrays of one class of a '
        "study, in shares from 0.2 to 1, and adds noise of SD 0.3. In the other rows a fifth of "
        "the genes follow one factor of that shape, with normal loadings and noise of SD 1. Only "
        "the last two rows hold two separate classes. Where half of the samples are at zero, they "
        "are a tight cluster, which is often called a class though no gap parts it from the rest.",
    )
