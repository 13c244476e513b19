import gc
import os
import subprocess
import sys
import threading
import warnings

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from fontTools import subset

from microarray.cli import main
from microarray.report.content import Colored, Picture
from microarray.report.drawing import draw
from microarray.report.drawing_process import draw_ahead, drawing_process, drawings

COLORED = Colored(["a", "b"])


def picture(plot):
    return Picture("name", "", (2, 2), plot)


@pytest.fixture
def study(tmp_path):
    values = np.random.default_rng(0).normal(8, 1, (300, 12))
    values[:30, :6] += 3
    table = pd.DataFrame(values).add_prefix("S").add_prefix("G", axis=0)
    table.to_csv(tmp_path / "x.tsv", sep="\t", index_label="gene")
    sheet = pd.DataFrame({"class": list("aaaaaabbbbbb"), "sex": list("fm" * 6)}, table.columns)
    sheet.to_csv(tmp_path / "s.tsv", sep="\t", index_label="sample")
    return ["analyze", str(tmp_path / "x.tsv"), "--samples", str(tmp_path / "s.tsv")]


@pytest.mark.renders
def test_the_second_process_draws_the_same_and_leaves_trouble_to_the_first():
    first, lock = os.getpid(), threading.Lock()
    plain = picture(lambda ax: (print("stray output"), ax.set_title("plain")))
    troubled = [
        picture(lambda ax: warnings.warn("odd", stacklevel=1)),
        picture(lambda ax: 1 / (os.getpid() == first)),
        picture(lambda ax: lock),  # can't be pickled
    ]
    fatal = picture(lambda ax: os.getpid() == first or os._exit(1))
    pictures, before = [*troubled, plain, fatal, picture(plain.draw)], psutil.Process().children()
    with drawing_process():
        done = [order.result() for order in draw_ahead(pictures, COLORED)]
        assert done == [None, None, None, draw(plain, COLORED), None, None]
        with pytest.warns(UserWarning, match="odd"):
            assert all(drawn.pdf.startswith(b"%PDF") for _, drawn in drawings(pictures, COLORED))
    assert set(psutil.Process().children()) <= set(before)


def test_a_command_that_a_program_calls_leaves_its_process_as_it_is(study, tmp_path, monkeypatch):
    def state():
        return gc.get_threshold(), gc.get_freeze_count(), subset.load_font

    monkeypatch.setattr("microarray.report.drawing_process.drawing_process", None)
    before = state()
    options = ["--only", "data", "--jobs", "2", "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(main, [*study, *options]).exit_code == 0
    assert state() == before


@pytest.mark.slow
def test_the_files_are_the_same_with_one_process_and_with_two(study, tmp_path):
    files = {}
    for jobs in "12":
        options = ["--group", "class", "--show", "sex", "--only", "data,genes", "--jobs", jobs]
        out = tmp_path / jobs
        subprocess.run(
            [sys.executable, "-m", "microarray", *study, *options, "--out", out], check=True
        )
        files[jobs] = {path.name: path.read_bytes() for path in out.rglob("*.*")}
    assert "volcano.pdf" in files["1"]
    assert [name for name, content in files["1"].items() if content != files["2"][name]] == []
