"""How often the scale is told rightly, and what normalisation does to false and true genes."""

import sys
import warnings
from collections import Counter
from itertools import product

import numpy as np
from harness import ROOT, load, print_table, print_title

import microarray as ma
from microarray.core.scale import judge_scale

sys.path.insert(0, str(ROOT / "tests"))
from scale_bench import MATRICES, ROUNDINGS, forms

RUNS = 20
NULL_RUNS = 100
# Samples in each group, the share of genes that change, and their mean change in log2.
PLANTED = {
    "40% of genes change": (20, 0.4, 0.5),
    "z-scores": (10, 0.3, 1),
    "the most variable genes": (10, 0.1, 1),
    "one group 0.3 brighter": (10, 0.1, 1),
    "uneven arrays": (10, 0.1, 1),
    "uneven arrays, and 40% change": (20, 0.4, 0.5),
}
POOLS = {"chiaretti": "B", "alizadeh": "nonACL"}


def scales():
    outcomes = Counter()
    for path in MATRICES:
        for scale, rounding, values in forms(path):
            told = judge_scale(values).name
            outcome = "right" if told == scale else "refused" if told is None else "wrong"
            outcomes[scale, rounding, outcome] += 1
    rows = [
        (scale, rounding, *(outcomes[scale, rounding, o] for o in ("right", "refused", "wrong")))
        for scale in ("log2", "linear", "counts", "log2-counts")
        for rounding in ROUNDINGS
    ]
    note = (
        f"{len(MATRICES)} public matrices, without their records. Each is also logged or unlogged, "
        "rounded, cut to its first 500 genes, and cut to 8 arrays and 500 random genes. The rules "
        "were written with these matrices at hand, so this is no independent test. Each "
        "wrong one is of whole intensities that pass for counts, and get TMM and voom."
    )
    print_table("Scale", ("True scale", "Rounding", "Right", "Refused", "Wrong"), rows, note)


def listed(data, groups, normalize):
    prepared = ma.prepare(data, ma.Preparation(normalize=normalize), y=groups)
    return prepared.levelled, ma.limma(prepared.dataset, groups).listed()


def draw(name, n_samples, rng):
    """Arrays of one class, so that no gene differs between random groups."""
    data = load(name)
    pool = data.X[data.samples["class"] == POOLS[name]].to_numpy()
    return rng.permutation(rng.permutation(pool)[:n_samples], axis=1)[:, :3000]


def planted(name, kind, rng):
    size, share, change = PLANTED[kind]
    values, second = draw(name, 2 * size, rng), np.arange(2 * size) >= size
    true, sign = rng.random(3000) < share, rng.choice([1, -1], 3000, p=[0.9, 0.1])
    values[second] += true * sign * rng.gamma(4, change / 4, 3000)
    if kind == "z-scores":
        values = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    elif "variable" in kind:
        kept = np.argsort(-np.nanstd(values, axis=0))[:375]
        values, true = values[:, kept], true[kept]
    elif "brighter" in kind:
        values[second] += 0.3
    elif "uneven" in kind:
        values += rng.normal(0, 0.4, (2 * size, 1))
    return values, second, true


def planted_genes():
    rows = []
    for name, kind in product(POOLS, PLANTED):
        rng, runs = np.random.default_rng(0), []
        for _ in range(RUNS):
            values, second, true = planted(name, kind, rng)
            (_, plain), (normalised, usual) = (
                listed(values, second, how) for how in ("none", None)
            )
            rates = [
                ((~true)[own].sum() / max(own.sum(), 1), own[true].mean()) for own in (plain, usual)
            ]
            runs.append([normalised, *rates[0], *rates[1]])
        normalised, *rates = np.mean(runs, axis=0)
        shown = (f"{false:.2f}, {power:.2f}" for false, power in (rates[:2], rates[2:]))
        rows.append((name, kind, f"{normalised:.0%}", *shown))
    note = (
        f"3,000 genes of one class, split at random, with changes planted, nine in ten upwards. "
        f"Each cell has the mean over {RUNS} runs of the false share of limma's list at an FDR of "
        "5%, and of its power. Only the last three kinds need normalising."
    )
    columns = "Study", "Data", "Runs normalised", "`--normalize none`", "Default"
    print_table("Planted genes", columns, rows, note)


def shuffled_labels():
    rows = []
    for name, spread in product(POOLS, (0, 0.4)):
        rng, second, runs = np.random.default_rng(0), np.arange(20) >= 10, []
        for _ in range(NULL_RUNS):
            values = draw(name, 20, rng) + rng.normal(0, spread, (20, 1))
            (_, plain), (normalised, usual) = (
                listed(values, second, how) for how in ("none", None)
            )
            blind = ma.limma(ma.level(values), second).listed()
            runs.append([normalised, plain.any(), usual.any(), blind.any()])
        rows.append((name, spread, *np.sum(runs, axis=0)))
    note = (
        f"Of {NULL_RUNS} runs of 10 against 10 with no true difference, those that list any gene. "
        "The default looks at the groups, and `ma.level` does not."
    )
    columns = (
        "Study",
        "SD of brightness",
        "Normalised",
        "`--normalize none`",
        "Default",
        "`ma.level`",
    )
    print_table("Shuffled labels", columns, rows, note)


def true_genes():
    rows = []
    for name in "alon", "bittner", "chiaretti", "golub", "hedenfalk", "khan", "alizadeh":
        runs = [listed(load(name), "class", how) for how in ("none", None, "quantile")]
        rows.append((name, "yes" if runs[1][0] else "no", *(f"{own.sum():,}" for _, own in runs)))
    columns = "Study", "Normalised", "`--normalize none`", "Default", "`--normalize quantile`"
    print_table("Real studies", columns, rows, "Genes that limma lists for `class`, at 5%.")


warnings.simplefilter("ignore")
print_title("Scale and normalisation")
scales()
planted_genes()
shuffled_labels()
true_genes()
