import numpy as np
import pytest
from made_studies import made_study
from numpy.testing import assert_allclose

import microarray as ma


@pytest.fixture
def data():
    data = made_study((4, 5), effect=6, n_genes=60).take_samples([0, 4, 1, 5, 2, 6, 3, 7, 8])
    data.genes["symbol"] = data.genes.index.str.upper()
    return data


def test_the_grid_has_the_first_findings_by_symbol(data):
    fit = ma.limma(data, "group")
    panels, first = ma.plot.gene_grid(data, "group", fit, top=7).axes, fit.genes().index[:7]
    assert [panel.get_title() for panel in panels] == first.str.upper().tolist()
    cases = data.X.loc[data.samples["group"] == "case", first[0]]
    assert_allclose(panels[0].lines[0].get_ydata(), np.sort(cases))


def test_the_heat_map_has_z_scores_by_group(data):
    data.samples.loc["s8", "group"] = None
    figure = ma.plot.gene_heatmap(data, "group", ["g0", "g1", "g25"], annotations="patient")
    bars, cells = (ax for ax in figure.axes if ax.images)
    assert [tick.get_text() for tick in bars.get_yticklabels()] == ["group", "patient"]
    samples = [tick.get_text() for tick in cells.get_xticklabels()]
    assert samples == ["s4", "s5", "s6", "s7", "s0", "s1", "s2", "s3"]
    values = data.X.loc[samples, [tick.get_text().lower() for tick in cells.get_yticklabels()]]
    assert_allclose(cells.images[0].get_array().T, (values - values.mean()) / values.std())


def test_an_empty_list_is_refused(data):
    with pytest.raises(ma.InputError, match="no genes"):
        ma.plot.gene_grid(data, "group", [])


def test_pca_names_its_samples(data):
    assert {text.get_text() for text in ma.plot.pca(data, "group").texts} == set(data.X.index)
    assert not ma.plot.pca(data, label=0).texts


def test_two_bars_share_no_colour(data):
    data.samples["sex"] = [*"FMFFMMFMF"]
    bars, _ = (
        ax for ax in ma.plot.gene_heatmap(data, "group", annotations="sex").axes if ax.images
    )
    assert len(np.unique(bars.images[0].get_array().reshape(-1, 4), axis=0)) == 4
