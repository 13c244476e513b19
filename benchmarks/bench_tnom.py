"""TNoM and overabundance beside vectorised NumPy."""

import numpy as np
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

import microarray as ma


def numpy_sort(by_gene):
    """Sort along the fast axis, then lay the samples along the first, for the scan."""
    order = np.argsort(by_gene, axis=1)
    ordered = np.take_along_axis(by_gene, order, axis=1)
    rises = np.ones(order.shape, dtype=np.int8)
    rises[:, :-1] = ordered[:, 1:] != ordered[:, :-1]
    return np.ascontiguousarray(order.T), np.ascontiguousarray(rises.T)


def scores_of(walk, rises, labels):
    # Inside a tie the height is read as 0, which it is at the start anyway.
    walk *= rises
    ones = int(labels.sum())
    high, low = walk.max(axis=0).clip(0), walk.min(axis=0).clip(max=0)
    return np.minimum(ones - high, len(labels) - ones + low)


def scan_by_cumsum(order, rises, labels):
    steps = np.where(labels, 1, -1).astype(np.int8)
    return scores_of(np.cumsum(steps.take(order), axis=0, dtype=np.int8), rises, labels)


def scan_by_rows(order, rises, labels):
    """NumPy's cumsum has no SIMD loop, so adding whole rows is faster."""
    walk = np.where(labels, 1, -1).astype(np.int8).take(order, mode="wrap")
    for before, row in zip(walk, walk[1:], strict=False):  # noqa: RUF007
        row += before
    return scores_of(walk, rises, labels)


SCANS = {"NumPy, `cumsum`": scan_by_cumsum, "NumPy, row by row": scan_by_rows}


def permutation_rows():
    golub = load("golub")
    labels = (golub.samples["class"] == "ALL").to_numpy()
    order, rises = numpy_sort(np.ascontiguousarray(golub.X.to_numpy().T))
    ours = best_time(lambda: ma.overabundance(golub, "class", permutations=50_000, rng=0), 7)
    shuffles = np.random.default_rng(0).permuted(np.tile(labels, (200, 1)), axis=1)
    for name, scan in SCANS.items():
        assert (scan(order, rises, labels) == ma.tnom(golub, "class")["tnom"]).all()
        peer = best_time(lambda f=scan: [np.bincount(f(order, rises, y)) for y in shuffles])
        job = "`ma.overabundance`, golub, per permutation of 50,000"
        yield speed_row(job, ours / 50_000, name, peer / len(shuffles))


def single_rows():
    chiaretti = load("chiaretti")
    labels = (chiaretti.samples["class"] == "B").to_numpy()
    by_gene = np.ascontiguousarray(chiaretti.X.to_numpy().T)
    ours = best_time(lambda: ma.tnom(chiaretti, "class"), 30)
    assert (scan_by_rows(*numpy_sort(by_gene), labels) == ma.tnom(chiaretti, "class")["tnom"]).all()
    peer = best_time(lambda: scan_by_rows(*numpy_sort(by_gene), labels), 15)
    yield speed_row("`ma.tnom`, chiaretti, with p-values", ours, "argsort and scan", peer)


def scaling_rows():
    for genes, samples, permutations in [
        (7129, 72, 10_000),
        (7129, 72, 1_000_000),
        (71_290, 72, 10_000),
        (7129, 720, 10_000),
    ]:
        seconds, before, after = in_new_process(
            f"X = np.random.default_rng(0).normal(size=({genes}, {samples})).T\n"
            f"y = np.arange({samples}) % 3 == 0\n"
            "ma.overabundance(X[:9, :9], y[:9])",
            f"ma.overabundance(X, y, permutations={permutations}, rng=0)",
        )
        sizes = (f"{size:,}" for size in (genes, samples, permutations))
        yield *sizes, duration(seconds), f"{after - before:.0f} MiB", f"{after:.0f} MiB"


def calibration_rows(shuffles=400):
    for name, group, kept in [
        ("golub", "class", None),
        ("alon", "class", None),
        ("alizadeh", "class", None),
        ("chiaretti", "molecular", ["BCR/ABL", "NEG"]),
        ("khan", "class", ["BL", "EWS", "NB", "RMS"]),
    ]:
        data = load(name)
        y = data.samples[group]
        y = y if kept is None else y[y.isin(kept)]
        X, rng = ma.presort(data.X.loc[y.index]), np.random.default_rng(0)
        p = [
            ma.overabundance(X, rng.permutation(y), permutations=199, rng=rng).p_value
            for _ in range(shuffles)
        ]
        sizes = ", ".join(f"{label} {size}" for label, size in y.value_counts().items() if size)
        real = ma.overabundance(X, y, rng=0)
        yield name, sizes, f"{np.mean(np.less_equal(p, 0.05)):.1%}", f"{real.p_value:.2g}"


if __name__ == "__main__":
    print_title("TNoM and overabundance")
    print_table(
        "Speed",
        SPEED_COLUMNS,
        [*permutation_rows(), *single_rows()],
        "Our times are whole calls. The peers give scores only, on int8 with samples along the "
        "first axis; for permutations their data are sorted beforehand.",
    )
    print_table(
        "Scaling",
        ("Genes", "Samples", "Permutations", "Time", "Memory added", "Whole process"),
        scaling_rows(),
        "`ma.overabundance` on normal noise, each in a new process.",
    )
    print_table(
        "Calibration",
        ("Data", "Classes", "Shuffled labels with p ≤ 0.05", "p with the real labels"),
        calibration_rows(),
        "400 shuffles of 199 permutations each, so a rate has a standard error of 1.1 points.",
    )
