import io

import numpy as np
import pandas as pd
import pytest
from made_studies import made_study
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import microarray as ma


@pytest.fixture(scope="module")
def found():
    data = made_study(sizes=(18, 12), effect=3, labels=(r"$\bad{$", "_case"))
    data.X.iloc[0, :30:4] = np.nan
    return ma.discover(data, n_partitions=2, replicates=19, rng=0)


def test_partition_shows_the_best_genes_by_class(found):
    figure = Figure(layout="constrained")
    names = pd.Series({f"g{i}": f"$marker{i}^^$" for i in range(30)})
    assert ma.plot.partition(found, names=names, ax=figure.add_subplot()) is figure
    figure.savefig(io.BytesIO())
    assert not pyplot.get_fignums()
    strip, *_, main = (ax for ax in figure.axes if ax.images)
    assert [label.get_text() for label in strip.get_yticklabels()] == ["group"]
    assert all("marker" in label.get_text() for label in main.get_yticklabels())
    cells = main.images[0].get_array()
    assert cells.shape == (20, 30)
    contrast = cells[:, 18:].mean(axis=1) - cells[:, :18].mean(axis=1)
    assert abs(contrast).min() > 1
    assert_array_equal(np.sign(contrast), np.sort(np.sign(contrast)))


def test_a_candidate_is_not_shown_as_a_finding(found):
    assert "not significant" in ma.plot.partition(found, 1).axes[0].get_title(loc="left")
    assert "not significant" not in ma.plot.partition(found, 0).axes[0].get_title(loc="left")


@pytest.mark.parametrize(
    ("search", "steps"),
    [("ascent", "Moves"), ("annealing", "Accepted moves"), ("genetic", "Generations")],
)
def test_search_ends_at_the_partitions_score(search, steps):
    X = np.random.default_rng(0).normal(size=(20, 200))
    X[:10, :20] += 5
    X[::2, 20:40] += 5
    found = ma.discover(X, n_partitions=2, search=search, replicates=0, rng=0)
    for number in 0, 1:
        ax = ma.plot.search(found, number)
        assert ax.lines[-1].get_ydata()[-1] == found.table["score"][number]
        assert ax.get_xlabel() == steps


@pytest.mark.parametrize("name", ["partition", "search"])
def test_bad_arguments_are_refused(found, name):
    with pytest.raises(ma.InputError, match="from 0 to 1"):
        getattr(ma.plot, name)(found, 2)
    with pytest.raises(ma.InputError, match="DataFrame"):
        getattr(ma.plot, name)(found.table)
