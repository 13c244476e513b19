import numpy as np
import pytest
from planted_classes import along_gradient, in_classes

import microarray as ma
from microarray.discovery.significance import _distances, gap_p_value, gap_p_values

SHAPES = {
    "uniform": lambda rng, n: rng.uniform(0, 3.5, n),
    "exponential": lambda rng, n: rng.exponential(size=n),
}


def along(positions, rng, n_genes=150):
    return np.outer(positions, rng.normal(size=n_genes)) + rng.normal(
        size=(len(positions), n_genes)
    )


def test_the_distances_are_those_of_each_cut():
    x = np.sort(np.random.default_rng(0).normal(size=9))
    for cut, (means, edges) in enumerate(_distances(x[::-1]).T, 2):
        sd = max(x[:cut].std(ddof=1), x[cut:].std(ddof=1))
        assert np.exp(means) == pytest.approx((x[cut:].mean() - x[:cut].mean()) / sd)
        assert edges**3 == pytest.approx((x[cut] - x[cut - 1]) / sd)


@pytest.mark.parametrize(("shape", "least"), [("uniform", 0.02), ("exponential", 0.005)])
def test_the_cleanest_cut_of_a_gradient_has_a_gap_at_the_stated_rate(shape, least):
    rng = np.random.default_rng(1)
    gradients = (np.sort(SHAPES[shape](rng, 20)) for _ in range(300))
    p = [min(gap_p_value(x, x >= cut) for cut in x[2:-1:2]) for x in gradients]
    assert least <= np.mean(np.less_equal(p, 0.05)) <= 0.08


def test_markers_that_were_chosen_for_a_cut_open_no_gap():
    rng, p = np.random.default_rng(0), []
    for _ in range(30):
        x = rng.uniform(0, 1.5, 30)
        p.append(gap_p_values(along(x, rng, 2000).T, (x > np.median(x)).astype(int))[0, 1])
    assert np.mean(np.less_equal(p, 0.05)) <= 0.1


@pytest.mark.parametrize("sizes", [[20, 20], [57, 3], [12, 12, 12]])
def test_classes_on_one_axis_have_a_gap(sizes):
    rng, truth = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    assert gap_p_values(along(2 * truth, rng).T, (truth > 0).astype(int))[0, 1] <= 0.05


def test_a_skewed_gradient_is_structure_and_no_classes():
    X = along_gradient(40)
    found = ma.discover(X, n_partitions=1, replicates=19, rng=0)
    assert (found.verdict, found.n_significant) == ("possible gradient", 1) and found.classes.empty
    whole, halved = (ma.subtypes(X, k, replicates=19, resamples=2, rng=0) for k in (None, 2))
    assert (whole.k, halved.k) == (1, 2)
    assert all("may be a continuum" in result.answer for result in (found, whole, halved))


def test_subtypes_that_halve_a_class_are_named():
    found = ma.subtypes(in_classes([30, 10])[0], 3, replicates=19, resamples=2, rng=0)
    (pair,) = [pair for pair, p_value in found.gap_p_values.items() if p_value > 0.05]
    assert set(pair) == set(found.labels[:30])
    assert "No clear gap divides subtype {} from {}".format(*pair) in found.answer
