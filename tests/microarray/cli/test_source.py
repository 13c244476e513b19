"""The input options, through `info` and `convert`."""

import hashlib

import format_examples as ex
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import microarray as ma
from microarray.cli import main
from microarray.cli.source import Source


@pytest.fixture
def series(tmp_path):
    rows = [[f"class: {label}" for label in ex.CLASSES], ["dose: 1", "dose: 2.5", "", "dose: 1"]]
    return ex.saved(tmp_path, ex.series_matrix(rows))


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_info(series):
    shown = run("info", series).output
    assert "7 probes × 4 samples" in shown
    assert "Scale: linear." in shown
    assert "Missing: 2 cells (7.1%), in 2 probes" in shown
    assert "--group:\n  class: tumor (2), normal (2)\n" in shown


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["class=tumor"], "12"),
        (["Class = TUMOR", "class=normal"], "1234"),
        (["class=tumor", "dose=1"], "1"),
        (["dose!=2.5"], "134"),
        (["dose=NA"], "3"),
        (["sample!=GSM1", "sample!=GSM4"], "23"),
    ],
)
def test_where(series, where, kept):
    assert list(Source(series, where=tuple(where)).read().X.index) == [f"GSM{i}" for i in kept]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "class"], "COLUMN=VALUE"),
        (["--where", "class=tumour"], "2 values: 'tumor', 'normal'"),
        (["--where", "kind=tumor"], "The columns are 'class', 'dose'"),
        (["--where", "class=normal", "--where", "dose=2.5"], "No sample meets"),
        (["--group", "kind"], "could serve as --group:\n  class: tumor (2), normal (2)"),
        (["--floor", "-1"], "floor must be above 0"),
    ],
)
def test_wrong_options_get_one_message(series, tmp_path, options, message):
    result = run("convert", series, tmp_path / "out.gct", *options)
    assert result.exit_code == 1
    assert message in result.output
    assert list(tmp_path.iterdir()) == [series]


def test_convert_copies_values_unless_asked(series, tmp_path):
    out = tmp_path / "out.csv"
    assert run("convert", series, out).exit_code == 0
    assert_array_equal(ma.read(out).X.T, ex.VALUES)
    assert ma.read(out).samples["class"].tolist() == ex.CLASSES
    assert "--force" in run("convert", series, out, "--floor", 2).output
    assert "floor of 2" in run("convert", series, out, "--floor", 2, "--force").output
    assert_array_equal(ma.read(out).X.T, np.log2(np.maximum(ex.VALUES, 2)))


def test_record(series):
    record = Source(series, where=("class=tumor",)).record()
    checksum = hashlib.sha256(series.read_bytes()).hexdigest()
    assert record["files"] == {"expression": {"name": "data", "sha256": checksum}}
    assert record["options"] == {"where": ("class=tumor",)}


def test_a_narrow_encoding_of_the_output_is_no_crash(tmp_path):
    (tmp_path / "x.csv").write_text("gene,a,b\nIFNγ,1.5,2.5\nMYC,3.5,4.5\n", encoding="utf-8")
    done = CliRunner(charset="cp1252").invoke(main, ["info", str(tmp_path / "x.csv")])
    assert done.exit_code == 0
    assert "IFN\\u03b3" in done.output
