"""The report's classifier on studies with batches: on noise, and with planted genes."""

import warnings

import numpy as np
import pandas as pd
from harness import load, print_table, print_title

import microarray as ma

RUNS, SIGNAL_RUNS = 20, 10
GENES, PLANTED, BATCH_SD = 1000, 30, 0.3
# Each batch's samples of the two groups.
LAYOUTS = {
    "20 batches of 1 + 1": [(1, 1)] * 20,
    "10 batches of 3 + 1 or 1 + 3": [(3, 1), (1, 3)] * 5,
    "18 + 2 and 2 + 18": [(18, 2), (2, 18)],
    "12 + 0, 8 + 8 and 0 + 12": [(12, 0), (8, 8), (0, 12)],
    "Two large and five small": [(12, 4), (3, 11), (1, 1), (2, 0), (0, 2), (1, 2), (1, 0)],
}


def classified(values, sheet, batch):
    data = ma.Dataset(pd.DataFrame(values), sheet, scale="log2")
    return ma.analyze(data, "group", batch=batch, only="classifier", n_jobs=1)["classifier"]


def rates(arrays, counts, rng):
    groups = np.repeat(np.tile([0, 1], len(counts)), counts.ravel())
    batches = np.repeat(np.arange(len(counts)), counts.sum(axis=1))
    sheet = pd.DataFrame({"group": groups, "batch": batches}).astype("category")
    noise, signal = [], []
    for run in range(RUNS):
        values = rng.permutation(arrays)[: len(groups), rng.permutation(arrays.shape[1])[:GENES]]
        effects = rng.normal(0, BATCH_SD, (len(counts), GENES))[batches]
        result = classified(values + effects, sheet, "batch")
        noise.append([result.p_value <= 0.05, result.error])
        if run < SIGNAL_RUNS:
            values[:, :PLANTED] += np.outer(groups, rng.choice([-1, 1], PLANTED))
            result = classified(values + effects, sheet, "batch")
            plain = classified(values, sheet, None)
            signal.append([result.p_value <= 0.05, result.error, plain.error])
    return [f"{rate:.2f}" for rate in (*np.mean(noise, axis=0), *np.mean(signal, axis=0))]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_title("Classification: calibration")
    rng, rows = np.random.default_rng(0), []
    for name, label in ("chiaretti", "B"), ("subtypes/bhattacharjee", "AD"):
        study = load(name)
        arrays = study.X[study.samples["class"] == label].to_numpy()
        for layout, counts in LAYOUTS.items():
            rows.append((name.split("/")[-1], layout, *rates(arrays, np.array(counts), rng)))
    columns = "Noise: p ≤ 0.05", "Noise: error", "Planted: p ≤ 0.05", "Planted: error"
    note = (
        f"Each run takes 40 arrays of one class, with {GENES:,} of their genes, and gives each "
        f"batch a random effect on each gene, with an SD of {BATCH_SD} in log2. On noise "
        f"({RUNS} runs), p ≤ 0.05 should come in 0.05 of the runs, with a standard error of "
        f"{(0.05 * 0.95 / RUNS) ** 0.5:.3f}, and the error should be about 0.5. In {SIGNAL_RUNS} "
        f"runs, {PLANTED} genes change twofold; the last column is the error of the same arrays "
        "without batch effects and without `batch=`."
    )
    print_table("Batches", ("Data", "Batches", *columns, "Without batches"), rows, note)
