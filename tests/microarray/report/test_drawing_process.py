import gc
import os
import re
import signal
import subprocess
import sys
import threading
import warnings
import zlib
from io import BytesIO

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from fontTools import subset, ttLib
from matplotlib import font_manager

from microarray.cli import _has_second_core, main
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


@pytest.mark.renders
@pytest.mark.skipif(sys.platform == "win32", reason="it has no timer that sends signals")
def test_an_answer_is_whole_though_signals_cut_its_writing_short(monkeypatch):
    def interrupted(ax):
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
        ax.imshow(np.random.default_rng(0).random((900, 900, 3)), interpolation="none")

    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with drawing_process():
        (order,) = draw_ahead([picture(interrupted)], COLORED)
        assert order.result(timeout=60).pdf.endswith(b"%%EOF\n")


@pytest.mark.renders
def test_a_pdf_embeds_the_outlines_of_its_letters():
    pdf = draw(picture(lambda ax: ax.set(title="Zebra", xticks=[], yticks=[])), COLORED).pdf
    packed = re.findall(rb"/Length1 .*?stream\n(.*?)\nendstream", pdf, re.DOTALL)
    embedded = [ttLib.TTFont(BytesIO(zlib.decompress(stream))) for stream in packed]
    with ttLib.TTFont(font_manager.findfont("DejaVu Sans")) as whole:

        def outline(font, letter):
            return list(font["glyf"][font.getBestCmap()[ord(letter)]].coordinates)

        font = max(embedded, key=lambda font: len(font.getGlyphOrder()))
        assert all(outline(font, letter) == outline(whole, letter) for letter in "Zebra")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("x.tsv --group a --jobs 2", True),
        ("x.tsv --jobs=1 --out y", False),
        ("--jobs 2 -h", False),
        ("--contrast a b --jobs 2 --help", False),
    ],
)
def test_the_second_process_starts_only_for_work_on_several_cores(words, expected):
    assert _has_second_core(words.split()) == expected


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
