import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.utils.estimator_checks import parametrize_with_checks

import microarray as ma

RNG = np.random.default_rng(0)
SHEET = RNG.random((600, 2)) * [5, 3] @ np.linalg.qr(RNG.normal(size=(6, 2)))[0].T + 10
INCOMPLETE = np.where(RNG.random(SHEET.shape) < 0.15, np.nan, SHEET)


@parametrize_with_checks([ma.SOM(), ma.SOM((2, 3), topology="hexagonal")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("rows", [SHEET, INCOMPLETE], ids=["whole", "missing values"])
def test_an_epoch_is_kohonens_batch_rule(topology, rows):
    before, after = (
        ma.SOM((3, 5), topology=topology, epochs=epochs, radius=0.8, final_radius=0.8, tol=1).fit(
            rows
        )
        for epochs in (2, 3)
    )
    nearest = nan_euclidean_distances(rows, before.cluster_centers_).argmin(axis=1)
    pull = np.exp(-cdist(before.positions_, before.positions_[nearest], "sqeuclidean") / 1.28)
    assert_allclose(after.cluster_centers_, pull @ np.nan_to_num(rows) / (pull @ ~np.isnan(rows)))


@pytest.mark.parametrize(("topology", "touching"), [("rectangular", 8), ("hexagonal", 6)])
def test_errors_follow_their_definitions(topology, touching):
    rows = np.random.default_rng(1).normal(size=(300, 8))
    rows[::5, 2] = np.nan
    som = ma.SOM((3, 5), topology=topology).fit(rows)
    distances = nan_euclidean_distances(rows, som.cluster_centers_)
    first, second = distances.argsort(axis=1)[:, :2].T
    touches = cdist(som.positions_, som.positions_) < 1.5
    assert touches[7].sum() - 1 == touching
    assert_allclose(som.transform(rows), distances)
    assert_array_equal(som.predict(rows), first)
    assert_array_equal(som.labels_, first)
    assert som.quantization_error_ == pytest.approx(distances.min(axis=1).mean())
    assert som.topographic_error_ == pytest.approx(1 - touches[first, second].mean())
    assert som.topographic_error(rows) == som.topographic_error_ > 0
    assert som.score(rows) == -som.quantization_error_
    assert_allclose(som.means_, pd.DataFrame(rows).groupby(first).mean())


@pytest.mark.parametrize("shape", [(3, 5), (5, 3)])
def test_a_sheet_is_mapped_without_folds_whatever_the_order(shape):
    som = ma.SOM(shape).fit(SHEET)
    assert som.topographic_error_ == 0
    assert som.quantization_error_ < 0.45
    assert_allclose(ma.SOM(shape).fit(SHEET[::-1]).cluster_centers_, som.cluster_centers_)


def test_units_that_no_row_reaches_stay_finite():
    som = ma.SOM((1, 200), radius=0.01, final_radius=0.01).fit([[0, 1], [5, 1]])
    assert np.isfinite(som.cluster_centers_).all()
    assert som.quantization_error_ == 0


def test_a_dataset_gives_its_samples():
    assert len(ma.SOM((1, 2)).fit(ma.datasets.golub()).labels_) == 38


@pytest.mark.parametrize(
    "options",
    [
        {"shape": 4},
        {"shape": (0, 2)},
        {"shape": (200, 200)},
        {"topology": "torus"},
        {"epochs": 0},
        {"radius": -1},
        {"final_radius": np.nan},
    ],
)
def test_bad_options(options):
    with pytest.raises(ma.InputError):
        ma.SOM(**options).fit(SHEET)


def test_an_empty_row_or_column_is_named():
    table = pd.DataFrame([[1, 2], [np.nan, np.nan], [3, 1]], list("abc"), list("xy"))
    with pytest.raises(ma.InputError, match="row 'b'"):
        ma.SOM().fit(table)
    with pytest.raises(ma.InputError, match="column 'b'"):
        ma.SOM().fit(table.T)


def test_a_map_says_whether_it_converged():
    rows = np.random.default_rng(1).normal(size=(1000, 8))
    hurried, settled = ma.SOM(epochs=2).fit(rows), ma.SOM().fit(rows)
    assert (hurried.converged_, hurried.n_iter_) == (False, 4)
    assert settled.converged_ and 20 < settled.n_iter_ < 40
    pull = np.exp(-2 * cdist(settled.positions_, settled.positions_[settled.labels_]) ** 2)
    again = cdist(rows, pull @ rows / pull.sum(axis=1, keepdims=True)).argmin(axis=1)
    assert np.mean(again != settled.labels_) < 0.02
