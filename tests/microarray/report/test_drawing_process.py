import gc
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from fontTools import subset, ttLib
from made_studies import made_study
from matplotlib import font_manager
from matplotlib.textpath import TextToPath

import microarray as ma
from microarray.cli import _has_second_core, main
from microarray.report.content import Colored, Picture
from microarray.report.drawing_process import drawing_processes, drawings

COLORED = Colored(["a", "b"])


def picture(plot):
    return Picture("name", "", (2, 2), plot)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("study")
    values = np.random.default_rng(0).normal(8, 1, (300, 12))
    values[:30, :6] += 3
    table = pd.DataFrame(values).add_prefix("S").add_prefix("G", axis=0)
    table.to_csv(tmp_path / "x.tsv", sep="\t", index_label="gene")
    sheet = pd.DataFrame({"class": list("aaaaaabbbbbb"), "sex": list("fm" * 6)}, table.columns)
    sheet.to_csv(tmp_path / "s.tsv", sep="\t", index_label="sample")
    return ["analyze", str(tmp_path / "x.tsv"), "--samples", str(tmp_path / "s.tsv")]


def drawn(*pictures):
    with drawing_processes(1):
        return [drawing for _, drawing in drawings(list(pictures), COLORED)]


@pytest.mark.renders
def test_the_process_passes_on_its_warnings_and_hides_no_failure():
    first, lock, before = os.getpid(), threading.Lock(), psutil.Process().children()

    def fatal(ax):
        if os.getpid() != first:
            os.write(2, b"last words")
            os._exit(3)

    plots = [
        lambda ax: (print("stray", flush=True), os.write(1, b"output\n")),
        lambda ax: os.getpid() == first or warnings.warn("odd", RuntimeWarning, stacklevel=1),
        lambda ax: 1 / (os.getpid() == first),
        lambda ax: lock,  # can't be pickled
        fatal,
        lambda ax: None,
    ]
    with pytest.warns() as warned:
        done = drawn(*map(picture, plots))
    assert [drawing.pdf[:4] for drawing in done] == [b"%PDF"] * len(plots)
    causes = "odd", "ZeroDivisionError", "cannot pickle", "status 3. last words"
    assert all(cause in str(note.message) for cause, note in zip(causes, warned, strict=True))
    assert warned[0].category is RuntimeWarning
    assert set(psutil.Process().children()) <= set(before)


@pytest.mark.parametrize("executable", [None, "no-such-python"])
def test_a_python_that_cannot_start_another_draws_by_itself_and_says_so(monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    with pytest.warns(UserWarning, match="could not start"):
        assert len(drawn(picture(lambda ax: None))) == 1
    with pytest.warns(UserWarning), pytest.raises(ZeroDivisionError):
        drawn(picture(lambda ax: 1 / 0))


@pytest.mark.renders
@pytest.mark.skipif(sys.platform == "win32", reason="it has no timer that sends signals")
def test_an_answer_is_whole_though_signals_cut_its_writing_short(monkeypatch):
    def interrupted(ax):
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
        ax.imshow(np.random.default_rng(0).random((900, 900, 3)), interpolation="none")

    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    assert drawn(picture(interrupted))[0].pdf.endswith(b"%%EOF\n")


@pytest.mark.renders
@pytest.mark.parametrize("title", ["Zebra é ≤ −1", "Жжя"])  # in the small font, and not
def test_a_pdf_embeds_the_outlines_of_its_letters(title):
    pdf = drawn(picture(lambda ax: ax.set(title=title, xticks=[], yticks=[])))[0].pdf
    packed = re.findall(rb"/Length1 .*?stream\n(.*?)\nendstream", pdf, re.DOTALL)
    embedded = [ttLib.TTFont(BytesIO(zlib.decompress(stream))) for stream in packed]
    with ttLib.TTFont(font_manager.findfont("DejaVu Sans")) as whole:

        def outline(font, letter):
            glyph = font["glyf"][font.getBestCmap()[ord(letter)]]
            return list(glyph.getCoordinates(font["glyf"])[0])

        fonts = {chr(code): font for font in embedded for code in font.getBestCmap()}
        assert all(outline(fonts[letter], letter) == outline(whole, letter) for letter in title)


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


def test_a_command_that_a_program_calls_leaves_its_process_as_it_is(study, tmp_path):
    def state():
        return (
            gc.get_threshold(),
            gc.get_freeze_count(),
            signal.getsignal(signal.SIGTERM),
            dict(os.environ),
        )

    before = state()
    options = ["--only", "data", "--jobs", "2", "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(main, [*study, *options]).exit_code == 0
    assert state() == before


def files_of(out, words, start="", **options):
    program = f"{start}\nfrom microarray.cli import main\nmain()"
    command = [sys.executable, "-c", program, *words, "--out", out]
    done = subprocess.run(command, timeout=120, capture_output=True, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return {path.name: path.read_bytes() for path in out.rglob("*.*")}


@pytest.fixture(scope="module")
def words(study):
    return [*study, "--group", "class", "--show", "sex", "--only", "data"]


@pytest.fixture(scope="module")
def usual_files(words, tmp_path_factory):
    files = files_of(tmp_path_factory.mktemp("usual"), [*words, "--jobs", "1"])
    assert b"/CIDFontType2" in files["pca.pdf"]
    return files


# The command then waits for the other process, rather than draw all by itself.
WAITING = """
from concurrent.futures import Future
Future.cancel = lambda _: False
"""


@pytest.mark.slow
@pytest.mark.parametrize("jobs", "12")
def test_the_users_python_and_matplotlib_settings_change_no_file(
    words, usual_files, tmp_path, jobs
):
    """The page holds each dot's place, so it is among the files that must be the same."""
    (tmp_path / "sitecustomize.py").write_text("print('hello' * 50_000, end='', flush=True)")
    (tmp_path / "matplotlibrc").write_text(
        "text.usetex: True\nsavefig.bbox: tight\nfont.size: 20\npdf.fonttype: 3\n"
    )
    environment = os.environ | {
        "MPLBACKEND": "absent_module.backend_inline",
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
    }
    start = "import pathlib, sys\nsys.path.append(pathlib.Path('elsewhere'))"
    start += WAITING if jobs == "2" else ""
    out, words = tmp_path / "out", [*words, "--jobs", jobs]
    files = files_of(out, words, start, env=environment, cwd=tmp_path)
    assert [name for name in usual_files if files[name] != usual_files[name]] == []


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_stderr_may_be_closed_and_a_files_name_need_not_be_utf8(words, usual_files, tmp_path):
    odd = shutil.copy(words[1], tmp_path / os.fsdecode(b"caf\xe9.tsv"))
    words = [words[0], odd, *words[2:], "--jobs", "2"]
    files = files_of(tmp_path / os.fsdecode(b"\xe9"), words, preexec_fn=lambda: os.close(2))
    assert files.keys() == usual_files.keys() and files["pca.png"] == usual_files["pca.png"]
    assert "caf?.tsv" in files["report.html"].decode()
    assert "caf?.tsv" in files["summary.json"].decode()


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_command_that_is_killed_as_it_writes_leaves_no_drafts(words, tmp_path):
    program = """
import shutil
import signal
from microarray.cli import main
from microarray.report import saving
saving._write_table = lambda *_: signal.raise_signal(signal.SIGTERM)
main()
"""
    command = [sys.executable, "-c", program, *words, "--jobs", "1", "--out", tmp_path]
    assert subprocess.run(command, timeout=120).returncode == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_threads_that_save_reports_change_nothing_for_a_thread_that_watches(tmp_path):
    def state():
        settings = dict(dict.items(matplotlib.rcParams))  # Asking would choose a backend.
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return settings, subset.load_font, handlers, dict(os.environ), gc.get_threshold()

    def watch():
        while not ended.wait(0.002):
            seen.append(state() == before)

    def save(name):
        return analysis.save(tmp_path / name).with_name("figures").joinpath("pca.pdf").read_bytes()

    analysis = ma.analyze(made_study(), "group", only="data")
    import_module("joblib")  # which sets a variable for OpenMP as it loads
    with matplotlib.rc_context({"font.size": 20}), ThreadPoolExecutor(3) as pool:
        before, seen, ended = state(), [], threading.Event()
        watcher, other = pool.submit(watch), pool.submit(save, "a")
        try:
            pdfs = [save("b"), other.result()]
        finally:
            ended.set()
        watcher.result()
        assert seen and all(seen) and state() == before
    assert pdfs[0] == pdfs[1] and b"/CIDFontType2" in pdfs[0]


@pytest.mark.slow
def test_neither_side_loads_the_others_slow_library(tmp_path):
    def loaded(code):
        script = f"import pickle, sys, microarray as ma\n{code}\nprint(*sys.modules)"
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    analysing = """
data = ma.datasets.chiaretti().take_genes(range(3000))
runs = ma.analyze(data, "class", skip="discovery"), ma.analyze(data, only="discovery")
pictures = [p for run in runs for section in run.sections.values() for p in section.pictures]
assert {"pathways", "partition_0", "gene_clusters", "roc"} <= {p.name for p in pictures}
pickle.dump(pictures, open("pictures", "wb"))
"""
    drawing = """
from matplotlib.figure import Figure
for picture in pickle.load(open("pictures", "rb")):
    if callable(picture.draw):
        picture.draw(Figure().add_subplot())
"""
    assert "matplotlib" not in loaded(analysing)
    modules = loaded(drawing)
    assert "microarray.plot.classification" in modules and "sklearn" not in modules


@pytest.mark.renders
def test_the_layout_leaves_a_long_name_the_room_that_it_takes_in_a_pdf():
    def report_widths(ax):
        text = ax.text(0, 0, "positive regulation of interleukin-6 production", size="small")
        in_png = text.get_window_extent().width * 72 / ax.figure.dpi
        font = text.get_fontproperties()
        in_pdf = TextToPath().get_text_width_height_descent(text.get_text(), font, False)[0]
        text.remove()
        warnings.warn(str(in_png / in_pdf), stacklevel=1)

    with pytest.warns(UserWarning) as warned:
        drawn(picture(report_widths))
    assert float(str(warned[0].message)) == pytest.approx(1, abs=0.005)
