import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import gammaln

from microcore import simd_levels
from microcore.cox import fit_cox


def log_likelihood(coefficients, columns, time, event):
    hazards, total = np.exp(coefficients @ columns), 0
    for moment in np.unique(time[event]):
        dying = event & (time == moment)
        gone = np.arange(dying.sum()) / dying.sum() * hazards[dying].sum()
        total += np.log(hazards[dying]).sum() - np.log(hazards[time >= moment].sum() - gone).sum()
    return total


def maximum(columns, time, event):
    if not len(columns):
        return None, log_likelihood(np.empty(0), columns, time, event)
    best = minimize(lambda b: -log_likelihood(b, columns, time, event), np.zeros(len(columns)))
    return best.x[-1], -best.fun


@pytest.mark.parametrize("n_covariates", [0, 2])
def test_matches_the_definition_alike_at_every_level(n_covariates):
    rng = np.random.default_rng(n_covariates)
    time, event = rng.integers(8, size=40), rng.random(40) < 0.7
    values = rng.normal(size=(18, 40)) - np.linspace(0, 0.5, 18)[:, None] * time
    values[::3][rng.random((6, 40)) < 0.2] = np.nan
    covariates = rng.normal(size=(n_covariates, 40))
    fits = fit_cox(values, time, event, covariates, simd="plain")
    for gene in 0, 1, 15, 17:
        has = ~np.isnan(values[gene])
        columns = np.vstack([covariates, values[gene]])[:, has]
        coefficient, full = maximum(columns, time[has], event[has])
        _, null = maximum(columns[:-1], time[has], event[has])
        assert_allclose(fits.coefficient[gene], coefficient, atol=1e-4)
        assert_allclose(fits.likelihood_ratio[gene], 2 * (full - null), atol=1e-7)
        assert (fits.n_samples[gene], fits.n_events[gene]) == (has.sum(), event[has].sum())
    for level in simd_levels():
        assert_array_equal(fit_cox(values, time, event, covariates, simd=level), fits)


def test_units_and_offsets_change_nothing():
    rng = np.random.default_rng(0)
    values, time, event = rng.normal(size=(3, 30)), rng.random(30), rng.random(30) < 0.8
    plain, far = fit_cox(values, time, event), fit_cox(1e5 * values + 1e9, time, event)
    assert_allclose(1e5 * far.coefficient, plain.coefficient, rtol=1e-8)


def test_genes_without_a_finite_estimate():
    time = np.arange(8.0)
    values = np.array([-time, time, np.full(8, 0.1), np.full(8, np.nan), time % 2])
    fits = fit_cox(values, time, np.ones(8))
    assert fits.coefficient[:2].tolist() == [np.inf, -np.inf]
    assert_allclose(fits.likelihood_ratio[:2], 2 * gammaln(9), rtol=1e-6)
    assert np.isnan(np.array(fits)[:4, 2:4]).all() and np.isfinite(fits.coefficient[4])
    assert np.isnan(fit_cox(values[4:], time, np.ones(8), 3 * values[4:]).score).all()
