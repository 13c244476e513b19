"""Linkage from its definitions, for the tests of both packages."""

import numpy as np
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage


def assert_closest_pairs(merges, square, method, tolerance=1e-10):
    """Replay the merges: each joins a closest pair at its height, however ties were broken."""
    n = len(square)
    assert is_valid_linkage(merges) and is_monotonic(merges) and len(merges) == n - 1
    # By slot: the least, the greatest or the sum of the items' distances; for Ward, of squares.
    table = np.array(square, dtype=float) ** (2 if method == "ward" else 1)
    combine = {"single": np.minimum, "complete": np.maximum}.get(method, np.add)
    sizes, slots, alive = np.ones(n), list(range(n)), np.ones(n, bool)
    for left, right, height, size in merges:
        apart = table / np.outer(sizes, sizes) if combine is np.add else table.copy()
        if method == "ward":
            within = apart.diagonal() / 2
            apart = (apart - within - within[:, None]) * 2 / (1 / sizes + 1 / sizes[:, None])
            height = height**2
        np.fill_diagonal(apart, np.inf)
        a, b = slots[int(left)], slots[int(right)]
        slack = tolerance * max(1, height)
        assert abs(apart[a, b] - height) <= slack
        assert height <= apart[alive][:, alive].min() + slack
        table[a] = combine(table[a], table[b])
        table[:, a] = combine(table[:, a], table[:, b])
        sizes[a] += sizes[b]
        assert sizes[a] == size
        alive[b] = False
        slots.append(a)


def later_rows(square):
    return (square[i, i + 1 :] for i in reversed(range(len(square) - 1)))
