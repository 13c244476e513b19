"""Agilent, GenePix, Spot, Illumina and PGF: against limma's values, and what is refused."""

import bz2
import gzip
import json
from pathlib import Path

import affymetrix_examples as chip
import mpmath
import numpy as np
import pandas as pd
import pytest
import raw_examples as ex
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from public_data import public_file
from scipy import optimize

import microarray as ma
from microarray.cli import main
from microarray.io.normexp import Normexp, fit_normexp
from microarray.preprocessing.two_colours import with_dye_swaps_turned
from microarray.report.methods import references

pytestmark = pytest.mark.filterwarnings(
    "ignore:These columns were not taken", "ignore:Of each sample's", "ignore:.*dye swaps"
)
LIMMA = pd.read_csv(Path(__file__).parents[2] / "reference/raw/limma.tsv", sep="\t")
SHORT_OF_OPTIMUM = 3e-3  # where limma's simplex stops


def assert_is_limma_s(data, name, tolerance):
    assert data.scale == "log2"
    assert_allclose(data.X.T[::4], LIMMA.filter(like=name), rtol=0, atol=tolerance)


@pytest.mark.parametrize("x", [-300, 60, 100, 130, 60_000])
def test_the_signal_is_the_posterior_mean(x):
    def density(s):
        return (
            mpmath.npdf(x - s, 100, 15) * mpmath.exp(-s / 500) / mpmath.npdf(min(x, 100), 100, 15)
        )

    edges = sorted({0, 1, 10, max(x - 250, 0), max(x - 100, 0), max(x, 100) + 100})
    expected = mpmath.quad(lambda s: s * density(s), edges) / mpmath.quad(density, edges)
    assert_allclose(Normexp(100, 15, 500).signal(np.array([x])), float(expected), rtol=1e-6)


def test_the_fit_maximises_the_saddle_point_likelihood():
    rng = np.random.default_rng(0)
    x = rng.normal(100, 15, 500) + rng.exponential(400, 500)

    def misfit(parameters):
        """From the cumulant generating function K, with the root of K' = x found by bisection."""
        mu, sigma, alpha = parameters
        low, high = np.full(len(x), -10.0), np.full(len(x), 1 / alpha)
        for _ in range(50):
            t = (low + high) / 2
            u = alpha / (1 - alpha * t)
            low, high = np.where(mu + sigma**2 * t + u > x, (low, t), (t, high))
        k, k2 = mu * t + (sigma * t) ** 2 / 2 - np.log(1 - alpha * t), sigma**2 + u**2
        second_order = 6 * u**4 / (8 * k2**2) - 5 * (2 * u**3) ** 2 / (24 * k2**3)
        return -(k - t * x - np.log(k2) / 2 + second_order).sum()

    best = optimize.minimize(misfit, [100, 15, 400], method="Nelder-Mead").x
    assert_allclose(fit_normexp(x), best, rtol=1e-4)
    assert_allclose(fit_normexp(1000 * x), 1000 * np.array(fit_normexp(x)), rtol=1e-5)


@pytest.mark.parametrize("waves", [(635, 532), (532, 635)])
def test_genepix_equals_limma(tmp_path, waves):
    ex.saved(tmp_path, {f"{i}.gpr": ex.gpr(i, waves=waves) for i in (0, 1)})
    assert_is_limma_s(data := ma.read(tmp_path), "print_tip", SHORT_OF_OPTIMUM)
    assert data.genes.loc["p7", "symbol"] == "G7"
    plain = ma.read_spots(tmp_path, background="subtract", scale_arrays=True)
    assert_is_limma_s(plain, "subtract", 1e-7)


@pytest.mark.parametrize(("dyes", "name"), [("rg", "loess"), ("g", "quantile")])
def test_agilent_equals_limma_and_is_then_averaged(tmp_path, dyes, name):
    ex.saved(tmp_path, {f"{i}.txt": ex.agilent(i, dyes) for i in (0, 1)})
    assert_is_limma_s(spots := ma.read_spots(tmp_path, all_spots=True), name, SHORT_OF_OPTIMUM)
    data, genes = ma.read(tmp_path), spots.X.to_numpy()[:, ex.CONTROLS :]
    assert_allclose(data.X, (genes[:, ::2] + genes[:, 1::2]) / 2)
    assert data.genes["symbol"].iloc[:2].to_dict() == {"A_10": "G10", "A_11": "G11"}
    assert not ma.prepare(data).levelled


def test_spot_takes_its_names_from_a_gal_file_in_any_container(tmp_path):
    files = {"0.spot": ex.spot(0), "1.spot": ex.spot(1), "fish.gal": ex.gal(), "notes.txt": "x"}
    files = {name: text.encode() for name, text in files.items()}
    packed = {"0": gzip.compress(files["0.spot"]), "1": bz2.compress(files["1.spot"])}
    ex.saved(tmp_path, {"a.tar": chip.tar_of(files), "b.zip": chip.zip_of(packed), **files})
    beside, given = ma.read(tmp_path / "a.tar"), ma.read(tmp_path / "b.zip", platform=tmp_path)
    for data in beside, given:
        assert_is_limma_s(data, "print_tip", SHORT_OF_OPTIMUM)
        assert (data.X.index.tolist(), data.X.columns[85]) == (["0", "1"], "p85")
    with pytest.warns(UserWarning, match="give the GAL"):
        assert ma.read(tmp_path / "0.spot").X.columns[85] == "2.1.6"


def test_flagged_spots_are_missing_and_do_not_bend_the_curve(tmp_path):
    ex.saved(tmp_path, {"a.gpr": ex.gpr(0, 0, ex.CHANGED), "b.gpr": ex.gpr(0, 5, ex.CHANGED)})
    X = ma.read_spots(tmp_path, background="subtract", offset=100).X.to_numpy()
    assert np.flatnonzero(np.isnan(X[0])).tolist() == ex.CHANGED
    assert_array_equal(X[0], X[1])


def test_the_order_of_rows_does_not_matter(tmp_path):
    rows = ex.gpr(0).splitlines(keepends=True)
    ex.saved(tmp_path, {"a.gpr": ex.gpr(0), "b.gpr": "".join(rows[:4] + rows[:3:-1])})
    assert_array_equal(*ma.read(tmp_path).X.to_numpy())


LEVELS = {"wild type": 0, "pool": 1, "mutant": 2}
DESIGNS = {  # each array's Cy5 and Cy3
    "dye swaps": [("mutant", "wild type"), ("wild type", "mutant")] * 2,
    "green reference": [("mutant", "pool"), ("wild type", "pool")] * 2,
    "red reference": [("pool", "mutant"), ("pool", "wild type")] * 2,
    "either": [(a, "pool") for a in LEVELS if a != "pool"]
    + [("pool", "mutant"), ("pool", "wild type")],
}


def hybridised(folder, pairs):
    files = {f"GSM{i}.gpr": ex.gpr(i, LEVELS[r] - LEVELS[g]) for i, (r, g) in enumerate(pairs)}
    rows = [[name, *pair] for name, pair in zip(files, pairs, strict=True)]
    return ex.saved(folder, files | {"targets.txt": ex.lines([["FileName", "Cy5", "Cy3"], *rows])})


@pytest.mark.filterwarnings("ignore:Each array compares")
@pytest.mark.parametrize("sheet", ["targets", "geo"])
@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_gives_the_planted_fold_change(tmp_path, design, sheet):
    folder, group = hybridised(tmp_path, DESIGNS[design]), "target"
    if sheet == "geo":  # with Cy3 as channel 1
        (red, green), group = zip(*DESIGNS[design], strict=True), "source_name"
        rows = {"geo_accession": [f"GSM{i}" for i in range(4)], "source_name_ch1": green}
        rows |= {"label_ch1": ["Cy3"] * 4, "source_name_ch2": red, "label_ch2": ["Cy5"] * 4}
        table = [["!Series_title", "x"], *([f"!Sample_{key}", *row] for key, row in rows.items())]
        table += [["!series_matrix_table_begin"], ["ID_REF", *rows["geo_accession"]]]
        ex.saved(folder, {"targets.txt": ex.lines([*table, ["!series_matrix_table_end"]])})
    data = with_dye_swaps_turned(ma.read(folder, samples=folder / "targets.txt"), group)
    changes = ma.limma(data, group, reference="wild type").table["log2_fold_change"]
    assert_allclose(changes.iloc[ex.CHANGED], 1.9, atol=0.3)  # the offset damps it a little


def test_a_loop_is_refused(tmp_path):
    hybridised(tmp_path, [("mutant", "pool"), ("pool", "wild type"), ("wild type", "mutant")])
    with pytest.raises(ma.InputError, match=r"targets.txt: No sample is on every array.*Loops"):
        ma.read(tmp_path, samples=tmp_path / "targets.txt")


@pytest.mark.filterwarnings("ignore:Each array compares")
def test_the_report_says_what_was_done_and_has_ma_plots(tmp_path):
    data = ma.read(hybridised(tmp_path, DESIGNS["dye swaps"]), samples=tmp_path / "targets.txt")
    report = ma.analyze(data, "target", only=["data"])
    assert "print-tip loess (Yang et al. 2002)" in report.methods
    assert any("Nucleic Acids Res 30" in cited for cited in references(report.methods))
    assert "dye_swap" not in report.setting.dataset.samples  # which would pass for a confounder
    assert "ma_arrays" in [picture.name for picture in report.sections["data"].pictures]
    panels = ma.plot.ma_arrays(data.origin.ma_values).axes
    assert_allclose(panels[4].lines[0].get_ydata(), data.X.iloc[0], atol=1e-6)


@pytest.mark.filterwarnings("ignore:Each array compares")
@pytest.mark.parametrize("design", DESIGNS)
def test_an_sdrf_gives_the_planted_fold_change(tmp_path, design):
    rows = [["Source Name", "Label", "Hybridization Name", "Array Data File", "Factor Value[x]"]]
    for i, pair in enumerate(DESIGNS[design]):
        for dye, material in zip(["Cy5", "Cy3"], pair, strict=True):
            rows.append([material, dye, f"h{i}", f"GSM{i}.gpr", material])
    folder = ex.saved(hybridised(tmp_path, DESIGNS[design]), {"sdrf.txt": ex.lines(rows)})
    data = with_dye_swaps_turned(ma.read(folder, samples=folder / "sdrf.txt"), "x")
    reference = next(label for label in data.samples["x"] if "wild type" in label)
    changes = ma.limma(data, "x", reference=reference).table["log2_fold_change"]
    assert_allclose(changes.iloc[ex.CHANGED], 1.9, atol=0.3)


def without_last_rows(text, n):
    return "".join(text.splitlines(keepends=True)[:-n])


GPR, AGILENT = ex.gpr(0), ex.agilent(0)
REFUSED = {
    "b.gpr: The file is cut off: its last block has 77": {"b.gpr": without_last_rows(GPR, 3)},
    "b.gpr: It has 240 spots.*a.gpr has 320": {"a.gpr": GPR, "b.gpr": without_last_rows(GPR, 80)},
    "b.gpr: Line 324.*truncated": {"b.gpr": GPR[:-12]},
    "b.txt: The file is cut off: it has 304": {"b.txt": without_last_rows(AGILENT, 16)},
    "b.txt: It is cut off or damaged": {"b.txt": AGILENT[:90]},
    "b.txt: .* 1 colour.*a.txt has.* 2 colours": {"a.txt": AGILENT, "b.txt": ex.agilent(1, "g")},
    "b.gpr: Its probes are not those of a": {"a.gpr": GPR, "b.gpr": GPR.replace("p9", "q9")},
    "b.gpr: It lacks the columns 'B532 Median'": {"b.gpr": GPR.replace("B532", "C532")},
    "b.gpr: It is not a file of Agilent": {"a.gpr": GPR, "b.gpr": "<html>"},
    "a.gal: It is the layout of 240 spots": {
        "a.spot": ex.spot(0),
        "a.gal": ex.gal(ex.PLACES[:240]),
    },
    "both Affymetrix CEL files.*'a.CEL'.*'b.gpr'": {"a.CEL": "[CEL]", "b.gpr": GPR},
    "IDAT files are not read.*Sample Probe Profile": {"scan": b"IDAT\3\0\0\0"},
    "lacks the samples 'b2'": {"p": ex.profile(), "c": ex.control_profile(["a1", "a2", "b1", "x"])},
    "out of all range": {"p": ex.profile(), "c": ex.control_profile().replace("4000.5", "1e300")},
    "b.txt: The file is damaged: it has 321": {"b.txt": AGILENT + "DATA\t1\t99" + "\t1" * 8},
    "Give one Sample Probe Profile": {"p": ex.profile(), "q": ex.profile()},
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_does_not_fit_is_refused_by_name(tmp_path, message):
    with pytest.raises(ma.InputError, match=message):
        ma.read(ex.saved(tmp_path, REFUSED[message]))


PROFILES = {
    "GenomeStudio": ex.profile(),
    "BeadStudio": ex.profile("AVG_Signal-{}", "Detection-{}", lambda p: 1 - p),
    "GEO": "# A comment\n" + ex.profile("{}", "Detection Pval"),
}


@pytest.mark.parametrize("name", PROFILES)
def test_neqc_from_detection_p_values_equals_limma(tmp_path, name):
    data = ma.read(ex.saved(tmp_path, {"p.txt": PROFILES[name]}) / "p.txt")
    assert_is_limma_s(data, "detection", 1e-7)
    assert data.X.index.tolist() == ex.ILLUMINA
    assert "neqc" in data.origin.methods


def test_neqc_from_control_probes_equals_limma(tmp_path):
    ex.saved(tmp_path, {"p.txt": ex.profile(), "c.txt": ex.control_profile()})
    assert_is_limma_s(ma.read(tmp_path), "controls", 1e-7)
    assert_is_limma_s(ma.read(tmp_path / "p.txt", platform=tmp_path / "c.txt"), "controls", 1e-7)


def test_signals_stay_as_they_are_on_request_or_if_neqc_does_not_apply(tmp_path):
    files = {"p": ex.profile(), "done": "Normalization = quantile\n\n" + ex.profile()}
    ex.saved(tmp_path, files | {"unrelated": ex.profile(change=lambda p: p[::-1])})
    with pytest.warns(UserWarning, match="not corrected for background"):
        unrelated = ma.read(tmp_path / "unrelated")
    for data in unrelated, ma.read(tmp_path / "p", format="table"), ma.read(tmp_path / "done"):
        assert_array_equal(data.X.T, ex.beads()[0])


def test_a_model_of_unnormalised_signals_is_given_them_as_they_are(tmp_path):
    sheet = ex.lines([["sample", "class"], *([name, name[0]] for name in ex.ILLUMINA)])
    ex.saved(tmp_path, {"p.txt": ex.profile(), "samples.txt": sheet})
    signals = ma.read(tmp_path / "p.txt", samples=tmp_path / "samples.txt", format="table")
    prepared = ma.prepare(signals)
    fitted = ma.ShrunkenCentroids(threshold=0).fit(prepared.dataset, "class")
    ma.save_model(fitted, tmp_path / "model.zip", recipe=prepared.recipe)
    run = ["predict", tmp_path / "model.zip", tmp_path / "p.txt", "--out", tmp_path / "out"]
    assert CliRunner().invoke(main, list(map(str, run))).exit_code == 0
    assert json.loads((tmp_path / "out/summary.json").read_text())["input"]["options"] == {
        "format": "table"
    }


@pytest.fixture
def scans(tmp_path):
    return ex.saved(
        tmp_path / "s", {f"{i}.CEL": chip.binary_cel(chip.intensities(i)) for i in (0, 1)}
    )


@pytest.mark.parametrize("is_sequential", [True, False])
def test_pgf_clf_and_mps_give_the_values_of_the_cdf(tmp_path, scans, is_sequential):
    files = ex.library() | {"t.clf": ex.clf(is_sequential=is_sequential)}
    zipped = chip.zip_of({name: text.encode() for name, text in files.items()})
    ex.saved(tmp_path, files | {"Tiny.cdf": chip.text_cdf(), "library.zip": zipped})
    expected = ma.rma(scans, tmp_path / "Tiny.cdf").X
    for platform in [tmp_path / name for name in files], tmp_path / "library.zip":
        pd.testing.assert_frame_equal(ma.read(scans, platform=platform).X, expected, atol=1e-5)


LIBRARY = ex.library()
BAD_LIBRARIES = {
    "lacks its CLF": {"t.clf": None},
    "t.clf: It is for the chip Other": {"t.clf": ex.clf(name="Other")},
    "t.clf: It has no place for probe": {"t.clf": ex.clf(rows=20)},
    "0.CEL|1.CEL: It has 48 × 40 cells": {"t.clf": ex.clf(cols=50)},
    "t.mps: It has probe sets that the PGF file lacks": {"t.mps": ex.mps({"a": [0, 999]})},
    "t.pgf: The layout is cut off": {"t.pgf": LIBRARY["t.pgf"][:-9]},
    "Give one MPS file": {"u.mps": LIBRARY["t.mps"]},
    "Its chip is Tiny, but t.pgf is the layout of 'Other'": {
        name: text.replace("Tiny", "Other") for name, text in LIBRARY.items()
    },
}


@pytest.mark.parametrize("message", BAD_LIBRARIES)
def test_a_library_that_does_not_fit_is_refused(tmp_path, scans, message):
    files = {name: text for name, text in (LIBRARY | BAD_LIBRARIES[message]).items() if text}
    with pytest.raises(ma.InputError, match=message):
        ma.read(scans, platform=ex.saved(tmp_path / "library", files))


def assert_is_the_reference(data, name, tolerance):
    table = pd.read_csv(public_file(f"raw/reference/{name}.matrix.tsv.gz"), sep="\t")
    ours = data.X.T.loc[table["id"]] if name == "clariom" else data.X.T.iloc[table["row"] - 1]
    assert_allclose(ours, table.iloc[:, 2:], rtol=0, atol=tolerance)


@pytest.mark.filterwarnings("ignore:Each array compares")
def test_swirl():
    folder = public_file("raw/swirl")
    plain = ma.read_spots(folder, background="subtract", scale_arrays=True)
    assert_is_the_reference(plain, "swirl", 1e-6)
    assert_is_the_reference(ma.read(folder), "swirl.normexp50", SHORT_OF_OPTIMUM)
    data = with_dye_swaps_turned(ma.read(folder, samples=folder / "SwirlSample.txt.gz"), "target")
    first = ma.limma(data, "target", reference="wild type").table.nsmallest(5, "p_value")
    assert_allclose(first.loc["control:8.2.3", "log2_fold_change"], -2.19406, atol=1e-3)  # Dlx3


def test_real_genepix_and_illumina_files():
    files = sorted(public_file("raw/genepix").glob("*neu*"))
    assert_is_the_reference(ma.read_spots(files, all_spots=True), "genepix", SHORT_OF_OPTIMUM)
    data = ma.read(public_file("raw/illumina/GSE47363_non-normalized.txt.gz"))
    assert_is_the_reference(data, "GSE47363", 1e-6)


@pytest.mark.slow
def test_clariom(tmp_path):
    folder = public_file("raw/clariom")
    table = pd.read_csv(folder / "Clariom_S_Human.layout.derived.tsv.gz", sep="\t", dtype={0: str})
    library = ex.saved(tmp_path, ex.clariom_library(table))
    data = ma.read(folder, platform=library, samples=folder / "samples.tsv")
    assert_is_the_reference(data, "clariom", 1e-4)
    vegfa = "TC0600008109.hg.1"
    assert vegfa in ma.limma(data, "oxygen").table.nsmallest(5, "p_value").index


@pytest.mark.parametrize("title", ["{}_pval", "p-value"])
def test_illumina_s_p_values_need_not_be_called_detection(tmp_path, title):
    data = ma.read(ex.saved(tmp_path, {"p.txt": ex.profile("{}", title)}) / "p.txt")
    assert_is_limma_s(data, "detection", 1e-7)


def test_logarithms_are_not_corrected_with_a_control_profile(tmp_path):
    logs = pd.DataFrame(np.log2(ex.beads()[0]), columns=ex.ILLUMINA).rename("ILMN_{}".format)
    ex.saved(tmp_path, {"p.txt": logs.to_csv(sep="\t"), "c.txt": ex.control_profile()})
    with pytest.raises(ma.InputError, match="look like logarithms"):
        ma.read(tmp_path / "p.txt", platform=tmp_path / "c.txt")
