"""How often the report presents genes where nothing differs, and where a few genes do."""

import warnings

import numpy as np
import pandas as pd
from harness import load, print_table, print_title

import microarray as ma

N_GENES = 2000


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


def strict_row(data, sizes, runs):
    """With no change, and with every gene changed by just the ratio, every finding is false."""
    outcomes, y = [], np.repeat(np.arange(len(sizes)), sizes)
    for seed in range(runs):
        rng = np.random.default_rng([seed, *sizes])
        values = data.X.to_numpy()[rng.permutation(len(data.X))[: len(y)]]
        values = values[:, rng.permutation(values.shape[1])[:N_GENES]]
        at_ratio = values + np.outer(y == 1, np.log2(1.5) * rng.choice([-1, 1], N_GENES))
        plain, changed = (
            ma.limma(X, y, contrast=(1, 0), scale="log2", permutations=200, rng=rng, n_jobs=1)
            for X in (values, at_ratio)
        )
        filtered = changed.genes()["log2_fold_change"].abs() > np.log2(1.5)
        lists = plain.genes(fwer=0.05), changed.genes(fold_change=1.5), filtered[filtered]
        outcomes.append([len(genes) > 0 for genes in lists])
    return " against ".join(map(str, sizes)), *(f"{r:.1%}" for r in np.mean(outcomes, axis=0))


def noisier_row(name, pool, sizes, spread, runs):
    """One class, split at random. The first group gets effects, and `spread` times the noise."""
    labels, is_true = np.repeat(list("abc")[: len(sizes)], sizes), np.arange(N_GENES) < 100
    outcomes = []
    for seed in range(runs):
        rng = np.random.default_rng([seed, *sizes])
        values = rng.permutation(pool)[: len(labels)]
        values = values[:, rng.permutation(pool.shape[1])[:N_GENES]]
        effects = is_true * rng.choice([-1, 1], N_GENES) * rng.gamma(4, 0.25, N_GENES)
        values[: sizes[0]] += effects + (spread - 1) * (values[: sizes[0]] - values.mean(axis=0))
        result = reported(ma.Dataset(pd.DataFrame(values), pd.DataFrame({"group": labels})), seed)
        lists = result.listed(), ma.adjust(result.limma.table["p_value"]).to_numpy() <= 0.05
        outcomes.append(
            [
                (found[~is_true].sum() / max(found.sum(), 1), found[is_true].mean())
                for found in lists
            ]
        )
    shares = (f"{share:.2f}" for share in np.mean(outcomes, axis=0).ravel())
    return name, " against ".join(map(str, sizes)), spread, *shares


def print_noisier_groups(runs=40):
    designs = [((5, 35), 1), ((5, 35), 1.5), ((5, 35), 2.5), ((3, 20), 1.5), ((10, 25), 1.5)]
    designs += [((3, 6), 1.5), ((5, 17, 18), 1.5)]
    rows = []
    for name in "chiaretti", "alon":
        data = ma.prepare(load(name)).dataset
        pool = data.X[data.samples["class"] == data.samples["class"].mode()[0]].to_numpy()
        rows += [noisier_row(name, pool, *design, runs) for design in designs]
    print_table(
        "A smaller group that is noisier",
        ("Study", "Design", "Spread", "False share", "Power", "R's false share", "R's power"),
        rows,
        f"Means of {runs} runs of the report's list at FDR 0.05, on {N_GENES:,} genes of random "
        "samples of the study's largest class. 100 genes change, by 1 in log2 on average. The "
        "first group's standard deviation is multiplied by the spread. R's list is that of "
        "`permutations=0`.",
    )


def print_other_lists(data):
    print_table(
        "Family-wise errors and fold changes",
        ("Design", "`fwer=0.05`", "`fold_change=1.5`", "A list filtered at 1.5-fold"),
        [strict_row(data, sizes, 200) for sizes in ((8, 8), (5, 123), (4, 30, 30))],
        f"The share of 200 runs of `ma.limma`, on {N_GENES:,} genes of random samples, that list a "
        "false gene. For the last two columns every gene of one group was moved by just 1.5-fold.",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = load("chiaretti")
    print_title("Calibration of the report's gene list")
    designs = ((8, 8), 200), ((64, 64), 100), ((5, 123), 100)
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
    print_other_lists(data)
    print_noisier_groups()
