"""How often the scale is told rightly, and what levelling does to false and true genes."""

import sys
import warnings
from collections import Counter

import numpy as np
from harness import ROOT, load, print_table, print_title

import microarray as ma
from microarray.core.scale import judge_scale

sys.path.insert(0, str(ROOT / "tests"))
from scale_bench import MATRICES, ROUNDINGS, forms

RUNS = 20
DISTORTIONS = {
    "none": lambda x: x,
    "0.1 brighter": lambda x: x + 0.1,
    "0.2 brighter": lambda x: x + 0.2,
    "0.4 brighter": lambda x: x + 0.4,
    "10% wider": lambda x: x + 0.1 * (x - x.mean()),
}


def scales():
    outcomes = Counter()
    for path in MATRICES:
        for scale, rounding, values in forms(path):
            told = judge_scale(values).scale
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
        "were written with these matrices at hand, so this is no independent test."
    )
    print_table("Scale", ("True scale", "Rounding", "Right", "Refused", "Wrong"), rows, note)


def n_listed(data, groups, normalize):
    prepared = ma.prepare(data, ma.Preparation(normalize=normalize), y=groups)
    return prepared.levelled, len(ma.limma(prepared.dataset, groups).genes())


def false_genes():
    data = load("chiaretti")
    values = data.X[data.samples["class"] == "B"].to_numpy()
    rows = []
    for size in 10, 45:
        second = np.arange(2 * size) >= size
        for name, distort in DISTORTIONS.items():
            rng, runs = np.random.default_rng(0), []
            for _ in range(RUNS):
                X = values[rng.permutation(len(values))[: 2 * size]]
                X[second] = distort(X[second])
                runs.append([n_listed(X, second, "none")[1], *n_listed(X, second, None)])
            before, levelled, after = np.array(runs).T
            shown = (f"{np.count_nonzero(n)} ({n.max():,})" for n in (before, after))
            rows.append((f"{size} v {size}", name, levelled.sum(), *shown))
    columns = "Groups", "One group is", "Runs levelled", "`--normalize none`", "Default"
    note = (
        f"{RUNS} random draws of chiaretti's B samples, between which no gene truly differs: the "
        "runs in which limma lists a gene at an FDR of 5%, and the longest list."
    )
    print_table("False genes", columns, rows, note)


def true_genes():
    rows = []
    for name in "alon", "bittner", "chiaretti", "golub", "hedenfalk", "khan", "alizadeh":
        runs = [n_listed(load(name), "class", how) for how in ("none", None, "quantile")]
        rows.append((name, "yes" if runs[1][0] else "no", *(f"{n:,}" for _, n in runs)))
    columns = "Study", "Levelled", "`--normalize none`", "Default", "`--normalize quantile`"
    print_table("Real studies", columns, rows, "Genes that limma lists for `class`, at 5%.")


warnings.simplefilter("ignore")
print_title("Scale and levelling")
scales()
false_genes()
true_genes()
