import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import microarray as ma
from microarray.plot.style import group_colors

LABELS = np.repeat([r"$\bad$", "_b", "c"], 8)


@pytest.fixture(scope="module")
def study():
    values = np.random.default_rng(0).normal(size=(24, 30))
    values += 1.2 * (np.arange(30) // 4 == np.arange(24)[:, None] // 8)
    X = pd.DataFrame(values).add_prefix(r"$\gene$")
    model = make_pipeline(ma.SelectGenes(k=20), ma.ShrunkenCentroidsCV()).fit(X, LABELS)
    return X, model, ma.evaluate(model, X, LABELS, cv=3, rng=0)


def drawn(plot, *arguments, **options):
    figure = Figure(layout="constrained")
    made = plot(*arguments, ax=figure.add_subplot(), **options)
    figure.savefig(io.BytesIO(), dpi=30)
    assert not pyplot.get_fignums()
    return made


def test_centroids_show_each_class_s_scores(study):
    genes = study[1][-1].genes_
    figure = drawn(ma.plot.centroids, study[1], top=3, names={genes.index[0]: "TP53"})
    for panel, (label, scores) in zip(figure.axes, genes.items(), strict=True):
        assert_allclose([bar.get_width() for bar in panel.patches], scores[:3])
        assert to_hex(panel.patches[0].get_facecolor()) == group_colors(LABELS)[label].lower()
    assert figure.axes[0].get_yticklabels()[0].get_text() == "TP53"


def test_centroids_without_genes_say_so(study):
    figure = ma.plot.centroids(ma.ShrunkenCentroids(99).fit(study[0], LABELS))
    assert figure.axes[0].get_ylabel() == "No gene survives"


def test_threshold_path_marks_the_choice(study):
    error, _, chosen = drawn(ma.plot.threshold_path, study[1]).lines
    assert_allclose(error.get_xydata(), study[1][-1].path_["error"].reset_index())
    assert chosen.get_xdata()[0] == study[1][-1].threshold_


def test_probabilities_fill_the_bars_and_cross_the_errors(study):
    result = study[2]
    ax = drawn(ma.plot.class_probabilities, result)
    outlines = [bar.get_paths()[0].vertices.T for bar in ax.collections[:3]]
    heights = [abs(np.diff(x) @ y[:-1]) for x, y in outlines]  # their areas
    assert_allclose(heights, result.probabilities.sum())
    assert len(ax.lines[0].get_xdata()) == round(24 * result.error) > 0
    assert not drawn(ma.plot.class_probabilities, result.probabilities).lines
    by_name = drawn(ma.plot.class_probabilities, result.probabilities, result.labels[::-1])
    assert_allclose(by_name.lines[0].get_xdata(), ax.lines[0].get_xdata())


@pytest.mark.filterwarnings("error::FutureWarning")
def test_classes_that_are_numbers_are_crossed_only_where_wrong():
    table = pd.DataFrame([[0.9, 0.1]] * 3, columns=[1, 2])
    ax = drawn(ma.plot.class_probabilities, table, [1.0, 2.0, np.nan])
    assert len(ax.lines[0].get_xdata()) == 1


def test_confusion_has_true_classes_in_rows(study):
    cells = {t.get_position(): int(t.get_text()) for t in drawn(ma.plot.confusion, study[2]).texts}
    assert cells == {(c, r): count for (r, c), count in np.ndenumerate(study[2].confusion)}


def test_the_wrong_subject_is_named(study):
    X, model, result = study
    for plot, subject, message in [
        (ma.plot.centroids, result, "needs a fitted"),
        (ma.plot.threshold_path, ma.ShrunkenCentroids(), "ShrunkenCentroidsCV"),
        (ma.plot.confusion, model, "ma.evaluate"),
        (ma.plot.class_probabilities, X, "add up to 1"),
        (
            ma.plot.class_probabilities,
            ma.evaluate(ma.SVM(C=1), X, LABELS, cv=2),
            "no probabilities",
        ),
    ]:
        with pytest.raises(ma.InputError, match=message):
            plot(subject)
