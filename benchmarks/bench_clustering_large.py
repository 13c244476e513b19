"""Linkage of a whole array's genes: its memory, and its time on awkward input."""

import math

import numpy as np
from harness import best_time, duration, in_new_process, print_table, print_title

import microarray as ma

JOBS = ("average", "correlation"), ("single", "correlation"), ("ward", "euclidean")
COMPLETE = ("complete", "correlation")


def modules(n, width=100):
    """Genes that follow a few shared factors, each to its own degree."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(n, 20)) * (rng.random((n, 20)) < 0.15)
    return loadings @ rng.normal(size=(20, width)) + rng.normal(size=(n, width))


def chain(n, width=100):
    """On an arc, each gap wider than the last: only one pair is each other's nearest."""
    angles = np.cumsum(np.linspace(1, 2, n)) / n
    plane = np.random.default_rng(0).normal(size=(2, width))
    return np.column_stack([np.cos(angles), np.sin(angles)]) @ plane


def duplicates(n):
    return modules(50)[np.random.default_rng(0).integers(50, size=n)]


def star(n, width=100):
    """Noisier and noisier copies of one gene: each is nearest to the middle, merge after merge."""
    rng = np.random.default_rng(0)
    return rng.normal(size=width) + np.linspace(0, 1, n)[:, None] * rng.normal(size=(n, width))


def whole_array():
    rows = []
    for method, metric in *JOBS, COMPLETE:
        seconds, _, peak = in_new_process(
            "from bench_clustering_large import modules\nx = modules(54_675)",
            f"ma.linkage(x, {method!r}, {metric!r})",
        )
        rows.append((f"{method}, {metric}", duration(seconds), f"{peak:,.0f} MiB"))
    columns = "Job", "Time", "Peak of the whole process"
    note = "Simulated genes. Their condensed distance matrix alone would take 11.1 GiB."
    print_table("54,675 genes × 100 samples", columns, rows, note)


def growth(small=3_000, large=12_000):
    rows = []
    for make in chain, duplicates, star:
        for job in *JOBS, COMPLETE:
            first, second = (
                best_time(lambda x=x, job=job: ma.linkage(x, *job), repeats)
                for x, repeats in ((make(small), 2), (make(large), 1))
            )
            power = math.log(second / first, large / small)
            times = duration(first), duration(second)
            rows.append((make.__name__, job[0], *times, f"{power:.1f}"))
    columns = "Input", "Method", f"{small:,} rows", f"{large:,} rows", "Power of n"
    note = "A power of 2 is quadratic and 3 cubic. Up to 2.4 is put down to the caches."
    print_table("Awkward input", columns, rows, note)


if __name__ == "__main__":
    print_title("Clustering a whole array")
    whole_array()
    growth()
