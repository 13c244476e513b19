"""How often survival times that have nothing to do with expression give a finding."""

import numpy as np
from harness import load, print_table, print_title

import microarray as ma

RUNS = 200
MOST_GENES = 2000


def shares(values, outcomes, n_samples, rng):
    found = []
    for _ in range(RUNS):
        X = values[rng.permutation(len(values))[:n_samples]]
        drawn = outcomes.iloc[rng.permutation(len(outcomes))[:n_samples]]
        times = {name: drawn[name].to_numpy() for name in ("time", "event")}
        test = ma.log_rank(X, np.arange(n_samples) < 3, **times, permutations=999, rng=rng)
        found.append(
            [
                len(ma.cox(X, **times).genes()) > 0,
                len(ma.sam(X, **times, permutations=100, rng=rng).genes()) > 0,
                test.permutation_p_value <= 0.05,
                test.p_value <= 0.05,
            ]
        )
    return [f"{share:.1%}" for share in np.mean(found, axis=0)]


if __name__ == "__main__":
    print_title("Survival: calibration")
    rng, outcomes, rows = np.random.default_rng(0), load("rosenwald").samples, []
    for name in "rosenwald", "chiaretti", "golub":
        values = ma.prepare(load(name)).dataset.X.to_numpy()
        values = values[:, rng.permutation(values.shape[1])[:MOST_GENES]]
        rows += [(name, n, *shares(values, outcomes, n, rng)) for n in (len(values), 60, 16)]
    columns = "`ma.cox`", "`ma.sam`", "Log-rank, permuted", "Log-rank, chi-squared"
    note = (
        f"The share of {RUNS} runs with a finding, which should be about 5% or less; its standard "
        f"error is 1.5%. Each run gives random samples, with {MOST_GENES:,} of their genes, the "
        "times and outcomes of random patients of rosenwald. A finding is a gene at FDR 0.05, or "
        "p ≤ 0.05 for three samples against the rest, the smallest class that discovery gives. SAM "
        "has 100 permutations. Many of golub's values lie on a floor."
    )
    print_table("Shuffled survival times", ("Data", "Samples", *columns), rows, note)
