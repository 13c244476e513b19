"""Class discovery: its speed, and the known classes that it finds beside k-means and a tree."""

from functools import partial

import numpy as np
from bench_tnom import numpy_sort, scan_by_rows
from harness import (
    SPEED_COLUMNS,
    best_time,
    duration,
    in_new_process,
    load,
    print_table,
    print_title,
    speed_row,
)
from scipy.cluster.hierarchy import linkage, to_tree
from sklearn.cluster import KMeans

import microarray as ma
from microarray.discovery.score import Scoring
from microarray.discovery.search import Modules, data_starts, random_starts
from microcore.flips import RankedGenes
from microcore.landscape import Landscape
from microcore.tnom import SortedGenes

N_PARTITIONS = 10
# Data set, column and classes.
KNOWN = [
    ("golub", "class", ["AML"]),
    ("golub", "subtype", ["T-ALL"]),
    ("chiaretti", "class", ["T"]),
    ("chiaretti", "molecular", ["E2A/PBX1", "ALL1/AF4", "BCR/ABL"]),
    ("chiaretti", "sex", ["F"]),
    ("khan", "class", ["EWS", "BL", "RMS", "NB"]),
]
OTHERS = [
    ("alon", "class", ["normal"]),
    ("alizadeh", "diagnosis", ["DLBCL", "CLL", "FL"]),
    ("alizadeh", "dlbcl_subtype", ["activated"]),
    ("bittner", "class", ["cluster"]),
    ("hedenfalk", "class", ["BRCA1", "BRCA2"]),
]


def prepared(name):
    data = load(name)
    X = data.X
    if name == "golub":
        X = X.clip(100, 16000)
        X = X.loc[:, (X.max() / X.min() > 5) & (X.max() - X.min() > 500)]
    if name == "khan":
        X = X[data.samples["class"] != "non-SRBCT"]
    if name in ("golub", "alon", "hedenfalk"):
        X = np.log2(X)
    return ma.Dataset(X, data.samples.loc[X.index])


def flips_with_numpy(order, rises, labels):
    """Each flip's counts of genes by score, from presorted genes."""
    flips = labels ^ np.eye(len(labels), dtype=labels.dtype)
    return [np.bincount(scan_by_rows(order, rises, flipped)) for flipped in flips]


def step_time(genes, score, starts):
    """Seconds for each position at which all flips are scored, with the set-up of each climb."""
    scoring = Scoring.of(score, starts.shape[1], genes.present)
    used = np.ones(len(genes.present), dtype=bool)
    tables = scoring.caps, scoring.log_chances(used)
    landscape = Landscape(RankedGenes(genes), used, *tables, 2, 3, scoring.least_genes)
    steps = sum(map(len, landscape.climb(starts)[1]))
    return best_time(lambda: landscape.climb(starts), 3) / steps


def print_speed():
    values = np.ascontiguousarray(load("chiaretti").X.to_numpy().T)
    genes = SortedGenes(values)
    starts = data_starts(values, Modules.of(values), 3)
    rescore = partial(flips_with_numpy, *numpy_sort(values), starts[0])
    peer = "NumPy, all flips rescored", best_time(rescore, 2)
    chance = random_starts(values.shape[1], 2, 3, np.random.default_rng(0))[:4]
    setup = "data = load('chiaretti'); ma.discover"
    seconds, _, peak = in_new_process(setup, "ma.discover(data, rng=0)")
    rows = [
        speed_row("A step of the ascent", step_time(genes, "sharp", starts), *peer),
        speed_row("The same, plain score, random starts", step_time(genes, "plain", chance), *peer),
    ]
    note = (
        "A step is averaged over whole climbs from the default starts, on one core. The default "
        f"call, with p-values, takes {duration(seconds)}, and its process peaks at {peak:.0f} MiB."
    )
    print_table("Speed on chiaretti (12,625 genes × 128 samples)", SPEED_COLUMNS, rows, note)


def print_scaling():
    rows = []
    for n_samples, n_genes in (12, 54_675), (24, 54_675), (500, 20_000):
        setup = (
            "rng = np.random.default_rng(0); ma.discover\n"
            f"X = rng.normal(size=({n_samples}, 5)) @ rng.normal(0, 0.4, (5, {n_genes}))\n"
            "X += rng.normal(size=X.shape); X[::3, :100] += 4"
        )
        seconds, _, peak = in_new_process(setup, "ma.discover(X, replicates=19, rng=0)")
        rows.append((f"{n_genes:,} × {n_samples}", duration(seconds), f"{peak:,.0f} MiB"))
    note = "Simulated, with a planted class and 19 replicates; time grows with the replicates."
    print_table("Other sizes", ("Genes × samples", "Time", "Peak memory"), rows, note)


def clusterings(X):
    """The clusters of k-means and ten branches, each as one side of a partition."""
    filled = X.fillna(X.mean()).to_numpy()
    variable = filled[:, np.argsort(-filled.var(axis=0))[:1000]]
    variable = variable - variable.mean(axis=0)
    fits = [KMeans(k, n_init=20, random_state=0).fit_predict(variable) for k in range(2, 6)]
    clusters = [fits[0] == 0] + [fit == code for fit in fits[1:] for code in np.unique(fit)]
    nodes = to_tree(linkage(variable, "average", "correlation"), rd=True)[1]
    children = [child for node in nodes[: len(X) - 1 : -1] for child in (node.left, node.right)]
    large = [child.pre_order() for child in children[1:] if child.count >= 3]
    return clusters, [np.isin(np.arange(len(X)), leaves) for leaves in large[:N_PARTITIONS]]


def misplaced(partitions, column, label):
    known = column.notna().to_numpy()
    wrong = (np.array(partitions)[:, known] != (column[known] == label).to_numpy()).sum(axis=1)
    return np.minimum(wrong, known.sum() - wrong)


def class_rows(cases):
    searched = {}
    for name, column, classes in cases:
        if name not in searched:
            data = prepared(name)
            found = ma.discover(data, n_partitions=N_PARTITIONS, rng=0)
            searched[name] = data, found, clusterings(data.X)
        data, found, peers = searched[name]
        for label in classes:
            truth = data.samples[column]
            ours = misplaced(found.labels.to_numpy().T, truth, label)
            best, size = int(ours.argmin()), int((truth == label).sum())
            others = [int(misplaced(peer, truth, label).min()) for peer in peers]
            errors = dict(zip(("discover", "k-means", "tree"), (ours[best], *others), strict=True))
            near = min(size, truth.notna().sum() - size) / 2
            winners = [who for who, wrong in errors.items() if wrong == min(errors.values()) < near]
            p_value = f"{found.table['p_value'][best]:.2g}"
            gap = f"{found.table['gap_p_value'][best]:.2g}"
            place = (best + 1, p_value, gap) if ours[best] < near else ("", "", "")
            best_of = ", ".join(winners) or "none"
            yield name, f"{label} ({size})", *place, *errors.values(), best_of


def print_classes():
    columns = "Data", "Class (size)", "Rank", "p", "Gap p", "discover", "k-means", "Tree", "Closest"
    print_table(
        "Known classes",
        columns,
        list(class_rows(KNOWN)),
        "The samples misplaced by the nearest of each method's candidates, among the samples with "
        "a label. `ma.discover` has its defaults and ten partitions; *Rank* counts from 1, and is "
        "blank where the misplaced number half of the smaller side or more. k-means offers the 13 "
        "splits that its clusters give for k = 2 to 5, and the tree (average linkage, correlation) "
        "its ten highest branches of three samples or more; both get the 1,000 most variable "
        "genes, centred. golub is clipped to 100..16000, filtered (max/min > 5, max − min > 500) "
        "and logged; khan is the 83 SRBCT. **The defaults were chosen on these three sets.**",
    )
    print_table(
        "Known classes in other data",
        columns,
        list(class_rows(OTHERS)),
        "These too had a part in choosing the defaults. alon and hedenfalk are logged; none is "
        "normalised. There are [ten further studies](subtypes.md).",
    )


if __name__ == "__main__":
    print_title("Class discovery")
    print_speed()
    print_scaling()
    print_classes()
