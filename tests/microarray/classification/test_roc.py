import numpy as np
import pytest
from made_studies import made_study
from scipy import stats

import microarray as ma
from microarray.classification.roc import roc


def test_the_area_is_the_share_of_pairs_in_order():
    rng = np.random.default_rng(0)
    is_target = np.arange(30) < 11
    scores = rng.integers(5, size=30) + is_target
    pairs = np.sign(scores[is_target, None] - scores[~is_target])
    assert roc(is_target, scores).auc == pytest.approx((pairs.mean() + 1) / 2)


@pytest.mark.parametrize(("m", "n", "area"), [(10, 10, 0.5), (8, 30, 0.8), (15, 15, 0.97)])
def test_the_interval_covers(m, n, area):
    rng, is_target = np.random.default_rng(m), np.arange(m + n) < m
    shift = np.sqrt(2) * stats.norm.ppf(area) * is_target
    curves = [roc(is_target, rng.normal(size=m + n) + shift) for _ in range(300)]
    assert np.mean([curve.low <= area <= curve.high for curve in curves]) >= 0.92
    assert np.mean([curve.high - curve.low for curve in curves]) < 0.5


@pytest.mark.parametrize(("sizes", "classes"), [((8, 8), ["ctrl"]), ((6, 6, 6), 3)])
def test_the_figure_states_each_area(sizes, classes):
    result = ma.evaluate(ma.ShrunkenCentroids(), made_study(sizes), "group", rng=0)
    curves = result.roc()
    assert classes in (list(curves), len(curves))
    assert curves.get("case", curves["ctrl"]).auc == 1
    texts = [text.get_text() for text in ma.plot.roc(result).get_legend().texts]
    assert texts == [f"{k}: {c.auc:.2f} ({c.low:.2f} to {c.high:.2f})" for k, c in curves.items()]
