"""The known classes of ten cancer studies: discovery and subtypes beside k-means and Ward's tree.

It takes about three minutes of one core.
"""

import numpy as np
import pandas as pd
from harness import load, print_table, print_title
from scipy.cluster.hierarchy import fcluster, linkage, to_tree
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import microarray as ma

# Alternate studies in alphabetical order, divided before any method was tried on them.
PARTS = {
    "First five": ["bhattacharjee", "chowdary", "laiho", "pomeroy", "tomlins"],
    "Second five": ["chen", "garber", "nutt", "su", "west"],
}
N_PARTITIONS, LEAST_SIZE, FOUND = 10, 5, 0.8


def best_jaccard(sides, truth):
    """For each class, with the nearest side of any partition."""
    sides = np.concatenate([sides, np.logical_not(sides)])
    classes = [
        truth == label for label, n in pd.Series(truth).value_counts().items() if n >= LEAST_SIZE
    ]
    return [((sides & own).sum(axis=1) / (sides | own).sum(axis=1)).max() for own in classes]


def one_study(name):
    data = load(f"subtypes/{name}")
    X, truth = data.X.to_numpy(), data.samples["class"].to_numpy(str)
    k, variable = len(set(truth)), X[:, np.argsort(-X.var(axis=0))[:1000]]
    means = {c: KMeans(c, n_init=20, random_state=0).fit_predict(variable) for c in range(2, 13)}
    tree = linkage(variable, "ward")
    cuts = {c: fcluster(tree, c, "maxclust") for c in means}
    tops = to_tree(tree, rd=True)[1][: -N_PARTITIONS - 1 : -1]
    branches = [side.pre_order() for node in tops for side in (node.left, node.right)]

    found = ma.discover(X, n_partitions=N_PARTITIONS, rng=0)
    sides = {
        "discover": found.labels.to_numpy(bool).T,
        "k-means": [means[c] == code for c in range(2, 6) for code in range(c)],
        "Ward": [np.isin(range(len(X)), leaves) for leaves in branches],
    }
    chosen = ma.subtypes(X, rng=0)
    k_classes = ma.discover(X, n_partitions=1, n_classes=k, replicates=0, rng=0).labels
    labels = [
        ma.subtypes(X, k, rng=0).labels,
        k_classes.get(0, np.zeros(len(X))),
        means[k],
        cuts[k],
    ]
    labels.append(chosen.labels)
    labels += [
        max(own.values(), key=lambda c: silhouette_score(variable, c)) for own in (means, cuts)
    ]
    return {
        "jaccard": np.array([best_jaccard(np.array(own), truth) for own in sides.values()]),
        "rand": [adjusted_rand_score(truth, own) for own in labels],
        "k": f"{k}, {chosen.k}",
        "trios": int((found.labels.sum() == 3).sum()),
    }


def rows(studies):
    """Each study, each part, and all."""
    for part, names in PARTS.items():
        yield from ((name, [studies[name]]) for name in names)
        yield f"**{part}**", [studies[name] for name in names]
    yield "**All**", list(studies.values())


def classes_row(name, own):
    jaccard = np.concatenate([study["jaccard"] for study in own], axis=1)
    cells = [f"{np.sum(row >= FOUND)} ({row.mean():.3f})" for row in jaccard]
    return name, jaccard.shape[1], *cells, sum(study["trios"] for study in own)


def rand_row(name, own):
    cells = [f"{value:.2f}" for value in np.mean([study["rand"] for study in own], axis=0)]
    return name, *cells, own[0]["k"] if len(own) == 1 else ""


if __name__ == "__main__":
    studies = {name: one_study(name) for names in PARTS.values() for name in names}
    print_title("Classes and subtypes in ten cancer studies")
    print_table(
        "Classes found, and the mean best Jaccard index",
        ("Study", "Classes", "discover", "k-means", "Ward", "Trios"),
        [classes_row(*row) for row in rows(studies)],
        "The studies are as de Souto et al. (2008) filtered them. A known class of "
        f"{LEAST_SIZE} samples or more is found if one side of a partition matches it with a "
        f"Jaccard index of {FOUND}. `ma.discover` offers {N_PARTITIONS} partitions, k-means its "
        f"clusters for k = 2 to 5, and Ward's tree both branches of its {N_PARTITIONS} highest "
        "merges; the last two get the 1,000 most variable genes. *Trios* counts the partitions "
        "of `ma.discover` that split off three samples. The defaults were chosen on the first five "
        "studies, on [other sets](discovery.md) and on simulations. The second five are no clean "
        "test: their results were in view, and the normalisation and the use of k-means for a "
        "small k answer to them. That use decides chen. Leaving out a few samples moves the "
        "count of classes by one or two.",
    )
    true, chosen = ("subtypes", "discover", "k-means", "Ward"), ("subtypes", "k-means", "Ward")
    print_table(
        "Adjusted Rand index of a class for every sample",
        ("Study", *true, *(f"{name}, k chosen" for name in chosen), "True k, and ours"),
        [rand_row(*row) for row in rows(studies)],
        "The first four columns have the true number of classes; *discover* is the first partition "
        "of `ma.discover(n_classes=k, replicates=0)`. k-means and the tree choose k from 2 to 12 "
        "by the mean silhouette.",
    )
