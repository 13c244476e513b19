import numpy as np
import pytest
from click.testing import CliRunner
from made_studies import made_study, write_study
from matplotlib.figure import Figure
from matplotlib.text import Text

from microarray.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def files(tmp_path):
    data = made_study((6, 6), effect=5, n_genes=60)
    data.samples["hiv"] = np.repeat(["seropositive", "seronegative"], 6)
    data.samples["group"] = ["a", "b"] * 6
    data.samples["mrn"] = np.arange(7770001, 7770013)
    (folder := tmp_path / "Jane Doe").mkdir()
    return write_study(folder, data)


@pytest.fixture
def drawn_texts(monkeypatch):
    texts = []

    def record(figure, path, **_):
        texts.extend(text.get_text() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", record)
    return texts


@pytest.mark.parametrize(
    "command",
    [
        "analyze --group group --only data,discovery,clusters",
        "discover --partitions 1 --replicates 0",
        "cluster --resamples 0",
        "classify --group group --permutations 0",
    ],
)
def test_no_folder_and_no_unnamed_column_leaves(tmp_path, files, drawn_texts, command):
    out = tmp_path / "out"
    assert run(*command.split(), *files, "--out", out).exit_code == 0
    sent = [path.read_text("utf-8") for path in (out / "summary.json", *out.glob("*.html"))]
    for private in "Jane Doe", tmp_path.name, "seropositive", "seronegative", "77700", "7.77e":
        assert not any(private in text for text in sent + drawn_texts)


@pytest.mark.parametrize(
    "command", ["analyze --only discovery", "discover --partitions 1 --replicates 0"]
)
def test_a_named_column_is_shown(tmp_path, files, drawn_texts, command):
    run(*command.split(), *files, "--show", "HIV", "--out", tmp_path / "out")
    assert "seropositive" in drawn_texts


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("analyze", "genes.tsv"),
        ("analyze", "report.html"),
        ("discover", "partitions.tsv"),
        ("cluster", "clustered.cdt"),
        ("classify", "model.zip"),
    ],
)
def test_a_folder_is_refused_before_the_file_is_read(tmp_path, command, name):
    (tmp_path / name).write_text("no matrix")
    assert "did not write" in run(command, tmp_path / name, "--out", tmp_path).stderr
    assert "is a file" in run(command, tmp_path / name, "--out", tmp_path / name / "a").stderr


@pytest.mark.parametrize("show", [[], ["--show", "hiv"]])
def test_a_column_that_follows_the_groups_shows_its_labels_only_if_named(tmp_path, show):
    data, out = made_study((6, 6), effect=5, n_genes=60), tmp_path / "out"
    data.samples["hiv"] = np.repeat(["seropositive", "seronegative"], 6)
    options = "--group", "group", "--only", "genes", *show, "--out", out
    said = run("analyze", *write_study(tmp_path, data), *options).output
    assert "confounded with 'hiv'" in said
    sent = said + "".join(
        (out / name).read_text("utf-8") for name in ("report.html", "summary.json")
    )
    assert ("seropositive" in sent) == bool(show)
