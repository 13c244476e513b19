import numpy as np
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import microarray as ma


def test_figure_shows_the_table_and_names_stay_text():
    golub = ma.datasets.golub()
    y = golub.samples["class"].replace("AML", r"$\bad{$")
    result = ma.overabundance(golub, y, permutations=99, rng=0)
    figure = Figure()
    assert ma.plot.overabundance(result, ax=figure.add_subplot()) is figure
    figure.draw_without_rendering()
    counts, curve = figure.axes
    lines = {line.get_label(): line.get_ydata() for line in counts.lines}
    assert_array_equal(lines["Observed"], result.table["observed"])
    assert_array_equal(lines["Expected"], result.table["expected"])
    assert_array_equal(np.ravel(curve.lines[1].get_data()), [result.threshold, result.surprise])
