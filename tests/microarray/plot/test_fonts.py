import io

import numpy as np
import pytest
from made_studies import made_study
from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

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


# DejaVu Sans lacks this letter, and STIX, which comes with Matplotlib, has it.
RARE = "\N{LATIN SMALL LETTER D WITH PALATAL HOOK}"


@pytest.fixture(scope="module")
def calls():
    """Each figure's arguments, with the rare letter in every name."""
    data = made_study((6, 6), n_genes=40, effect=4, labels=(f"a{RARE}", f"b{RARE}"))
    X = data.X.add_suffix(RARE).add_suffix(RARE, axis=0)
    sheet = data.samples.set_axis(X.index).assign(months=range(1, 13), event=[1, 1, 0] * 4)
    data = ma.Dataset(X, sheet)
    fit, model = ma.limma(data, "group"), ma.ShrunkenCentroids(1).fit(X, sheet["group"])
    tested = ma.evaluate(model, data, "group", permutations=0)
    sets = ma.gene_set_test(data, "group", {RARE: list(X.columns[:15])})
    other = ma.Dataset(X + np.random.default_rng(1).normal(size=X.shape), sheet)
    return {
        "barcode": (sets,),
        "centroids": (model,),
        "class_probabilities": (tested,),
        "confusion": (tested,),
        "consensus": (ma.consensus(data, [2], resamples=5, rng=0), 2),
        "dendrogram": (ma.cluster(data),),
        "distributions": (data, "group"),
        "forest": (ma.meta_analysis({RARE: data, "other": other}, "group"), X.columns[0]),
        "gene": (data, "group", X.columns[0]),
        "gene_grid": (data, "group", X.columns[:2]),
        "gene_heatmap": (data, "group", X.columns[:2]),
        "gene_sets": (sets,),
        "heatmap": (data, "group"),
        "kaplan_meier": (data, "group"),
        "ma": (fit,),
        "ma_arrays": ({RARE: X.to_numpy()[:3]},),
        "overabundance": (ma.overabundance(data, "group", permutations=20, rng=0),),
        "overlap": ({RARE: fit, "other": fit},),
        "partition": (ma.discover(data, n_partitions=1, replicates=0, rng=0),),
        "pca": (data, "group"),
        "profiles": (ma.kmeans(data, 2, of="genes", rng=0), sheet["group"]),
        "roc": (tested,),
        "sam": (ma.sam(data, "group", permutations=20, rng=0),),
        "set_scores": (ma.score_sets(data, {RARE: list(X.columns[:15])}), "group"),
        "volcano": (fit,),
    }


@pytest.mark.parametrize(
    "name", sorted(set(ma.plot.__all__) - {"p_values", "search", "threshold_path"})
)
def test_every_figure_with_a_users_text_finds_a_font_for_it(name, calls, monkeypatch):
    stix = FT2Font(font_manager.findfont("STIXGeneral"))
    monkeypatch.setattr("microarray.plot.fonts._system_fonts", lambda: [stix])
    times = {"time": "months", "event": "event"} if name == "kaplan_meier" else {}
    figure = getattr(ma.plot, name)(*calls[name], **times).figure
    texts = [text for text in figure.findobj(Text) if RARE in text.get_text()]
    assert texts
    for text in texts:
        paths = [
            font_manager.findfont(FontProperties(family=[own])) for own in text.get_fontfamily()
        ]
        glyphs = [font_manager.get_font(path).get_char_index(ord(RARE)) for path in paths]
        assert not glyphs[0] and any(glyphs), text
