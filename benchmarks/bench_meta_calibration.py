"""Error rates of the meta-analysis, on the four bladder studies with shuffled labels."""

import numpy as np
from bench_meta import read
from harness import print_table, print_title

import microarray as ma
from microarray.differential.meta import METHODS, random_effects

RUNS = 100


def error_rates(studies):
    rng, outcomes = np.random.default_rng(1), {method: [] for method in METHODS}
    for _ in range(RUNS):
        shuffled = {
            name: ma.Dataset(
                data.X, data.samples.sample(frac=1, random_state=rng).set_axis(data.X.index)
            )
            for name, data in studies.items()
        }
        null = ma.meta_analysis(shuffled, "summarystage")
        effects, variances = null.effects.to_numpy().T, null.variances.to_numpy().T
        true = rng.random(effects.shape[1]) < 0.1
        planted = true * rng.choice([-1, 1], len(true)) * rng.gamma(4, 0.2, len(true))
        uneven = (
            effects + planted + rng.normal(size=effects.shape) * rng.exponential(0.25, len(true))
        )
        for method, rows in outcomes.items():
            false, found = (
                random_effects(values, variances, method, 2)["q_value"].to_numpy() <= 0.05
                for values in (effects, uneven)
            )
            tested = true & (null.table["n_studies"].to_numpy() > 1)
            rows.append(
                (false.any(), (found & ~true).sum() / max(found.sum(), 1), found[tested].mean())
            )
    return [(method, *(f"{x:.0%}" for x in np.mean(rows, 0))) for method, rows in outcomes.items()]


if __name__ == "__main__":
    print_title("Calibration of the meta-analysis")
    note = (
        f"{RUNS} runs on the four bladder studies, with each one's labels shuffled, at FDR 0.05. "
        "For the last two columns, a tenth of the genes then got an effect (0.8 standard "
        "deviations on average), and every gene's effect varied between the studies (tau is "
        "exponential, with a mean of 0.25)."
    )
    columns = "Method", "Runs with a list", "False share of the list", "Power"
    print_table("Error rates", columns, error_rates(read()), note)
