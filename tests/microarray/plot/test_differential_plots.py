import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import microarray as ma
from microarray.differential.compare import compare_methods

GOLUB = ma.datasets.golub()
FIT = ma.limma(GOLUB, "class")


def drawn(plot, *args, **options):
    ax = plot(*args, ax=Figure(layout="constrained").add_subplot(), **options)
    ax.figure.draw_without_rendering()
    assert not pyplot.get_fignums()
    return ax


@pytest.mark.parametrize(("plot", "change"), [(ma.plot.volcano, 0), (ma.plot.ma, 1)])
def test_findings_are_marked_and_the_direction_is_stated(plot, change):
    ax = drawn(plot, FIT)
    marked = ax.lines[1].get_xydata()[:, change]
    assert_allclose(np.sort(marked), np.sort(FIT.genes()["log2_fold_change"]))
    assert "AML minus ALL" in ax.get_xlabel() + ax.get_ylabel()


def test_volcano_names_do_not_overlap():
    ax = drawn(ma.plot.volcano, FIT, label=30, names=pd.Series({"M27891_at": "$CST3^$"}))
    boxes = [text.get_window_extent() for text in ax.texts]
    assert ax.texts[0].get_text() == r"\$CST3^\$"
    assert len(boxes) > 3
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_histogram_counts_each_tested_gene():
    ax = drawn(ma.plot.p_values, [0.01, 0.02, np.nan, 1], bins=2)
    assert [bar.get_height() for bar in ax.patches] == [2, 1]


def test_sam_plot_marks_the_list():
    result = ma.sam(GOLUB, "class", permutations=50, rng=0)
    assert len(drawn(ma.plot.sam, result).lines[1].get_xdata()) == len(result.genes()) > 0


def test_gene_shows_the_tnom_threshold():
    ax = drawn(ma.plot.gene, GOLUB, "class", "M27891_at")
    assert ax.lines[0].get_ydata()[0] == ma.tnom(GOLUB, "class").loc["M27891_at", "threshold"]
    assert ax.get_ylabel() == "M27891_at"
    symbols = pd.Series({"M27891_at": "CST3"})
    assert drawn(ma.plot.gene, GOLUB, "class", "M27891_at", names=symbols).get_ylabel() == "CST3"
    with pytest.raises(ma.InputError, match="0 genes called 'absent'"):
        ma.plot.gene(GOLUB, "class", "absent")


def test_nothing_to_show_and_odd_labels():
    values, y = np.ones((6, 3)), ["$a^$", "_b", "c"] * 2
    result = compare_methods(values, y, rng=0)
    for plot, *args in (
        (ma.plot.volcano, result),
        (ma.plot.ma, result),
        (ma.plot.p_values, result),
        (ma.plot.sam, result.sam),
        (ma.plot.gene, values, y, 0),
    ):
        assert drawn(plot, *args).get_ylabel()


def test_a_table_without_fold_changes_is_refused():
    with pytest.raises(ma.InputError, match="log2_fold_change"):
        ma.plot.volcano(ma.t_test(GOLUB, "class"))
