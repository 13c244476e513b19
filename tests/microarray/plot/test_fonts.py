import io

import pytest
from made_studies import made_study

import microarray as ma
from microarray.plot.fonts import _family_with


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_chinese_japanese_and_korean_labels_have_glyphs(kind):
    if not all(map(_family_with, "对が환")):
        pytest.skip("no CJK font is installed")
    data = made_study((3, 3, 3), n_genes=30, labels=("对照", "がん", "환자"))
    X = data.X.rename(index={"s0": "样本"}, columns={"g0": "遺伝子"})
    data = ma.Dataset(X, data.samples.set_axis(X.index))
    for drawn in ma.plot.heatmap(data, "group"), ma.plot.gene(data, "group", "遺伝子"):
        drawn.figure.savefig(io.BytesIO(), format=kind)


def test_every_figure_looks_for_fonts():
    assert all(hasattr(getattr(ma.plot, name), "__wrapped__") for name in ma.plot.__all__)
