import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import microarray as ma
from microarray import InputError
from microarray.report.content import Output, Picture, later
from microarray.report.folder import results_folder
from microarray.report.saving import save


def run(out, files, command="analyze"):
    with results_folder(out, command, {}) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def contents(out):
    return {path.name: path.read_text() for path in out.iterdir()}


def test_a_run_replaces_the_last_one_and_nothing_else(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    run(tmp_path, {"a.tsv": "1", "b.tsv": "1"})
    run(tmp_path, {"a.tsv": "2"})
    found = contents(tmp_path)
    assert json.loads(found.pop("summary.json"))["files"] == ["a.tsv"]
    assert found == {"a.tsv": "2", "mine.txt": "mine"}


@pytest.mark.parametrize("name", ["genes.tsv", "summary.json"])
def test_a_users_file_of_the_same_name_is_kept(tmp_path, name):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(InputError, match=f"{name}.*did not write"):
        run(tmp_path, {"genes.tsv": "new"})
    assert contents(tmp_path) == {name: "[1]"}


def test_figures_move_to_their_folder_beside_the_users_own(tmp_path):
    run(tmp_path, {"a.png": "1"})
    run(tmp_path, {"figures/a.png": "2", "figures/b.png": "2"})
    (tmp_path / "figures" / "mine.png").write_text("mine")
    run(tmp_path, {"figures/a.png": "3"})
    assert contents(tmp_path / "figures") == {"a.png": "3", "mine.png": "mine"}
    assert not (tmp_path / "a.png").exists()
    with pytest.raises(InputError, match=r"figures/mine\.png"):
        run(tmp_path, {"figures/mine.png": "4"})


def test_a_figure_gives_way_to_a_users_file_and_leaves_no_stale_copy(tmp_path):
    tree = ma.cluster(np.random.default_rng(0).normal(size=(4, 5)))
    output = Output("cluster", pictures=[Picture("tree", "", (3, 2), later("dendrogram", tree))])
    (tmp_path / "tree.pdf").write_text("mine")
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"saved as 'tree \(2\)'"):
            save(output, tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"tree.pdf", "tree (2).pdf", "tree (2).png", "summary.json"}
    assert (tmp_path / "tree.pdf").read_text() == "mine"
    (tmp_path / "tree.pdf").unlink()
    save(output, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"tree.pdf", "tree.png", "summary.json"}


def test_another_commands_results_are_kept(tmp_path):
    run(tmp_path, {"model.json": "1"}, "classify")
    with pytest.raises(InputError, match="microarray classify"):
        run(tmp_path, {}, "predict")


def test_a_summary_cannot_claim_files_outside_the_folder(tmp_path):
    run(tmp_path / "out", {"a.tsv": "1"})
    summary = tmp_path / "out" / "summary.json"
    summary.write_text(summary.read_text().replace("a.tsv", "../mine.txt"))
    (tmp_path / "mine.txt").write_text("mine")
    run(tmp_path / "out", {})
    assert (tmp_path / "mine.txt").read_text() == "mine"


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_while_writing_leaves_earlier_results(tmp_path, failure):
    run(tmp_path, {"a.tsv": "1"})
    before = contents(tmp_path)
    for out in tmp_path, tmp_path / "new":
        with pytest.raises(failure), results_folder(out, "analyze", {}) as folder:
            (folder / "a.tsv").write_text("2")
            raise failure
    assert contents(tmp_path) == before


@pytest.mark.parametrize("failing", range(6))
def test_a_failure_while_moving_is_undone(tmp_path, monkeypatch, failing):
    run(tmp_path, {"a.tsv": "1", "b.tsv": "1"})
    before, moves, replace = contents(tmp_path), iter(range(99)), Path.replace

    def flaky(source, target):
        if next(moves) == failing:
            raise OSError("No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", flaky)
    with pytest.raises(OSError, match="No space"):
        run(tmp_path, {"a.tsv": "2", "b.tsv": "2"})
    assert contents(tmp_path) == before


def test_names_are_no_formulas_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame({"=x": [-1.5, np.nan], "name": ["@a", None]}, index=["=1+1", "SEPT2"])
    summary = {"numbers": np.array([np.nan, 1])}
    save(Output("analyze", summary, {"t": table.rename_axis("gene")}), tmp_path)
    assert contents(tmp_path)["t.tsv"] == "gene\t'=x\tname\n'=1+1\t-1.5\t'@a\nSEPT2\tNA\tNA\n"
    assert json.loads(contents(tmp_path)["summary.json"])["numbers"] == [None, 1]
