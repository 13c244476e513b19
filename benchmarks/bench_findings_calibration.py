"""How often the report presents genes where nothing differs, and where a few genes do."""

import warnings

import numpy as np
from harness import load, print_table, print_title

import microarray as ma


def drawn(data, rows, labels, shift=0.0):
    """Some samples under new labels, with the first group's arrays `shift` brighter."""
    values = data.X.iloc[rows] + shift * (labels == labels[0])[:, None]
    return ma.Dataset(values, data.samples.iloc[rows, :0].assign(group=labels))


def reported(study, seed):
    return ma.analyze(study, "group", only="genes", rng=seed, n_jobs=1)["genes"]


def r_finds(result):
    return bool((ma.adjust(result.limma.table["p_value"]) <= 0.05).any())


def shuffled_row(data, sizes, shift, runs):
    outcomes = []
    for seed in range(runs):
        rows = np.random.default_rng([seed, *sizes, int(10 * shift)]).permutation(len(data.X))
        result = reported(
            drawn(data, rows[: sum(sizes)], np.repeat(["a", "b"], sizes), shift), seed
        )
        outcomes.append((len(result.genes()) > 0, len(result.limma.genes()) > 0, r_finds(result)))
    rates = (f"{rate:.1%}" for rate in np.mean(outcomes, axis=0))
    return " against ".join(map(str, sizes)), shift, runs, *rates


def sex_row(data, runs):
    sheet = data.samples.reset_index(drop=True).query("`class` == 'B'")
    found = presented = 0
    for seed in range(runs):
        chosen = sheet.groupby("sex").sample(8, random_state=seed)
        result = reported(drawn(data, chosen.index, chosen["sex"].to_numpy()), seed)
        found += r_finds(result)
        presented += len(result.genes()) > 0
    return runs, found, presented, f"{presented / found:.0%}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = load("chiaretti")
    print_title("Calibration of the report's gene list")
    designs = ((8, 8), 100), ((64, 64), 100), ((5, 123), 100)
    print_table(
        "Shuffled labels",
        ("Design", "Shift", "Runs", "The report", "`ma.limma`", "limma with `permutations=0`"),
        [shuffled_row(data, sizes, shift, runs) for sizes, runs in designs for shift in (0, 0.4)],
        "The share of runs that list any gene at FDR 0.05, on random samples of chiaretti. The "
        "shift, in log2, is added to every gene of the first group. All three columns follow "
        "the default preparation of `ma.analyze`. A true 5% gives 1% to 10% in 100 runs.",
    )
    print_table(
        "Sex, 8 against 8",
        ("Subsets", "limma finds genes", "The report presents them", "Share"),
        [sex_row(data, 60)],
        "Random subsets of chiaretti's B samples, in which a handful of genes differ.",
    )
