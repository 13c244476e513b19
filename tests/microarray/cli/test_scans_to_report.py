"""The commands, the report and saved models, starting from CEL files."""

import gzip
import json

import affymetrix_examples as ex
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from public_data import public_file

import microarray as ma
from microarray.cli import main

GROUPS = ["control"] * 6 + ["treated"] * 6


def run(words):
    return CliRunner().invoke(main, words.split(), catch_exceptions=False)


def scan(i, effect, spoilt=False):
    values = ex.intensities(i, effect)
    if spoilt:  # a bright smear over a third of the chip
        values[: len(values) // 3] += np.random.default_rng(0).exponential(300, len(values) // 3)
    return gzip.compress(ex.binary_cel(values))


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {f"GSM{i}_x.CEL.gz": scan(i, 2 * (g == "treated")) for i, g in enumerate(GROUPS)}
    (tmp_path / "raw.tar").write_bytes(ex.tar_of(files))
    (tmp_path / "Tiny.CDF").write_bytes(ex.text_cdf())
    (tmp_path / "symbols.tsv").write_text(
        "ID\tsymbol\n" + "".join(f"{n}\tG{n[:3]}\n" for n in ex.NAMES)
    )
    pd.Series(GROUPS, [f"GSM{i}" for i in range(12)], name="group").to_csv("sheet.csv")
    return files


def test_info_and_convert(scans):
    shown = run("info raw.tar --platform Tiny.CDF --samples sheet.csv").output
    assert "55 probe sets × 12 samples" in shown
    assert "55 probe sets of Tiny\nOutlying scans: none" in shown
    assert run("convert raw.tar out.tsv --platform Tiny.CDF").exit_code == 0
    assert_allclose(ma.read("out.tsv").X, ma.rma("raw.tar", "Tiny.CDF").X, rtol=0)


def test_the_report_flags_a_bad_scan(scans, tmp_path):
    (tmp_path / "scans").mkdir()
    for name, content in (scans | {"GSM2_x.CEL.gz": scan(2, 0, spoilt=True)}).items():
        (tmp_path / "scans" / name).write_bytes(content)
    platforms = "--platform Tiny.CDF --platform symbols.tsv"
    shown = run(f"analyze scans {platforms} --samples sheet.csv --group group --only data --out o")
    assert "probe-level checks flag 1 scan" in shown.output
    arrays = pd.read_csv("o/arrays.tsv", sep="\t", index_col=0)
    assert arrays.index[arrays["nuse_median"] > 1.05].tolist() == ["GSM2_x"]
    summary = json.loads((tmp_path / "o" / "summary.json").read_text())
    assert summary["preparation"][0] == {"step": "rma", "chip": "Tiny", "n_probes": ex.STARTS[-1]}
    assert [len(file["sha256"]) for file in summary["input"]["files"].values()] == [64] * 4
    page = (tmp_path / "o" / "report.html").read_text("utf-8")
    assert all(words in page for words in ("Normalised unscaled", "Biostatistics 4:249"))


def test_a_model_treats_one_new_scan_as_the_training_scans(scans, tmp_path):
    training = "raw.tar --platform Tiny.CDF --samples sheet.csv --group group"
    assert run(f"classify {training} --permutations 0 --threshold 1 --out model").exit_code == 0
    for group, effect in ("control", 0), ("treated", 2):
        (tmp_path / "new.CEL").write_bytes(scan(99, effect))
        assert f"new: {group}" in run("predict model new.CEL --out calls").output

    model = ma.load_model("model/model.zip")
    (tmp_path / "again.CEL").write_bytes(scans["GSM7_x.CEL.gz"])
    expected = model.decision_function(ma.rma("raw.tar", "Tiny.CDF").take_samples(["GSM7_x"]))
    for layout in model.recipe.rma, "Tiny.CDF":
        assert_allclose(model.decision_function(ma.rma("again.CEL", layout)), expected, rtol=1e-10)

    (tmp_path / "other.CEL").write_bytes(ex.binary_cel(ex.intensities(0), chip="Other"))
    refusal = run("predict model other.CEL --out calls")
    assert refusal.exit_code == 1
    assert "unlike the model's training scans" in refusal.output


@pytest.mark.parametrize(
    "damage", [{"size": [2, 2]}, {"probe_sets": ["a"]}, {"cells": "AAAA"}, {"effects": ""}]
)
def test_a_damaged_fit_is_refused(scans, damage):
    recipe = ma.prepare(ma.rma("raw.tar", "Tiny.CDF")).recipe
    stored = recipe.to_json()
    with pytest.raises(ma.InputError, match="can't be read"):
        type(recipe).from_json(stored | {"rma": stored["rma"] | damage})


@pytest.mark.slow
def test_the_spikes_come_first(tmp_path):
    folder = public_file("affymetrix/spikein")
    words = ["analyze", folder, "--platform", folder / "HG_U95A.derived.CDF.gz", "--samples"]
    words += [
        folder / "samples.tsv",
        "--group",
        "group",
        "--only",
        "genes",
        "--out",
        tmp_path / "o",
    ]
    assert CliRunner().invoke(main, list(map(str, words))).exit_code == 0
    first = pd.read_csv(tmp_path / "o" / "genes.tsv", sep="\t").nsmallest(16, "limma_p_value")[
        "gene"
    ]
    assert first.isin(pd.read_csv(folder / "spikes.tsv", sep="\t")["gene"]).sum() >= 11
