import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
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
    down, up = (line.get_xydata()[:, change] for line in ax.lines[1:3])
    assert down.max() < 0 < up.min()
    assert_allclose(np.sort([*down, *up]), np.sort(FIT.genes()["log2_fold_change"]))
    counts = [text.get_text() for text in ax.get_legend().texts[:2]]
    assert counts == [f"Down: {len(down)}", f"Up: {len(up)}"]
    assert "AML minus ALL" in ax.get_xlabel() + ax.get_ylabel()


def test_volcano_names_do_not_overlap():
    ax = drawn(ma.plot.volcano, FIT, label=30, names=pd.Series({"M27891_at": "$CST3^$"}))
    boxes = [Text.get_window_extent(text) for text in ax.texts if text.get_visible()]
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.get_points())
    assert ax.texts[0].get_text() == r"\$CST3^\$"
    assert len(boxes) > 15
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_the_cut_off_is_the_weakest_finding():
    cut = drawn(ma.plot.volcano, FIT).lines[3].get_ydata()[0]
    assert 10**-cut == pytest.approx(FIT.genes()["p_value"].max())


def test_a_fold_change_marks_the_results_own_list_and_its_limits():
    lines = drawn(ma.plot.volcano, FIT, fold_change=1.5).lines
    assert sum(len(line.get_xdata()) for line in lines[1:3]) == len(FIT.genes(fold_change=1.5))
    assert_allclose([line.get_xdata()[0] for line in lines[4:]], np.log2([1 / 1.5, 1.5]))


def test_an_f_test_has_no_up_and_down():
    fit = ma.limma(GOLUB, np.where(np.arange(38) < 27, np.arange(38) % 2, 2).astype(str))
    texts = [text.get_text() for text in drawn(ma.plot.volcano, fit).get_legend().texts]
    assert texts == [f"Significant: {len(fit.genes()):,}", "FDR 0.05"]


def test_histogram_counts_each_tested_gene():
    ax = drawn(ma.plot.p_values, [0.01, 0.02, np.nan, 1], bins=2)
    assert [bar.get_height() for bar in ax.patches] == [2, 1]


def test_sam_plot_marks_the_list():
    result = ma.sam(GOLUB, "class", permutations=50, rng=0)
    assert len(drawn(ma.plot.sam, result).lines[1].get_xdata()) == len(result.genes()) > 0


def test_gene_shows_the_tnom_threshold():
    ax = drawn(ma.plot.gene, GOLUB, "class", "M27891_at")
    assert ax.lines[-1].get_ydata()[0] == ma.tnom(GOLUB, "class").loc["M27891_at", "threshold"]
    assert ax.get_ylabel() == "M27891_at"
    symbols = pd.Series({"M27891_at": "CST3"})
    assert drawn(ma.plot.gene, GOLUB, "class", "M27891_at", names=symbols).get_ylabel() == "CST3"
    with pytest.raises(ma.InputError, match="no gene called 'absent'"):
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
