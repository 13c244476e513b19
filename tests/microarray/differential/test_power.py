import numpy as np
import pytest
from scipy import stats

import microarray as ma


def study(rng, n, n_genes=3000, differing=0):
    """Two groups of n, in which the first genes change twofold."""
    y = np.arange(2 * n) % 2
    values = rng.normal(size=(2 * n, n_genes)) * 0.6 * np.sqrt(5 / rng.chisquare(5, n_genes))
    values[y == 1, :differing] += 1
    return values, y


@pytest.mark.parametrize("n", [8, 20])
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("level", "method"), [("fdr", "bh"), ("fwer", "bonferroni")])
def test_power_matches_simulation(n, paired, level, method):
    rng = np.random.default_rng(n)

    def pairs(size):
        return np.arange(2 * size) // 2 if paired else None

    plan = ma.power(*study(rng, 4), n=n, differing=0.1, pair=pairs(4), **{level: 0.05})
    tables = (
        ma.t_test(*study(rng, n, differing=300), equal_var=True, pair=pairs(n)) for _ in range(10)
    )
    found = [ma.adjust(table["p_value"], method)[:300] <= 0.05 for table in tables]
    assert plan.power == pytest.approx(np.mean(found), abs=0.035)


def test_one_gene_has_the_textbook_power():
    pilot = np.array([[-1.0], [0.0], [1.0]]) * np.ones(500)
    plan = ma.power(pilot, n=17, fwer=0.05, n_genes=1, scale="log2")
    bar = stats.t.isf(0.025, 32)
    assert plan.power == pytest.approx(stats.ncf.sf(bar**2, 1, 32, 17 / 2), rel=1e-6)


def test_the_size_is_the_least_that_has_the_power():
    pilot = study(np.random.default_rng(0), 4)
    plan = ma.power(*pilot, power=0.9, fold_change=1.5)
    assert ma.power(*pilot, n=plan.n - 1, fold_change=1.5).power < 0.9 <= plan.power
    assert f"{plan.n} samples per group" in repr(plan)


@pytest.mark.parametrize(
    "options",
    [{"n": 5, "power": 0.8}, {"fdr": 0.1, "fwer": 0.1}, {"fold_change": 1}, {"n": 1}, {"power": 1}],
)
def test_refuses(options):
    with pytest.raises(ma.InputError):
        ma.power(*study(np.random.default_rng(0), 3, 50), **options)
