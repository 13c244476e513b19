import os
import signal
import stat
from pathlib import Path

import pytest

import microarray as ma
from microarray.io import replacing
from microarray.io.replacing import drafts_in, put_in_place
from microarray.report.folder import check_folder

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and modes")


@pytest.mark.parametrize("interrupted", range(4))
def test_ctrl_c_right_after_a_move_leaves_the_earlier_files(tmp_path, monkeypatch, interrupted):
    moves, replace = iter(range(99)), Path.replace
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def move(source, target):
        assert all(signal.getsignal(number) is handlers[number] for number in handlers)
        replace(source, target)
        if next(moves) == interrupted:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", move)
    with pytest.raises(KeyboardInterrupt), drafts_in(tmp_path) as drafts:
        for name in "ab":
            (tmp_path / name).write_text("old")
            (drafts / name).write_text("new")
        put_in_place(drafts, "ab")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}


def test_only_abandoned_drafts_are_cleared(tmp_path):
    dead = [f"{replacing._HOST}-999999999-0000abcd", "k3j_x9ab", "00000000-1-00000001"]
    alive = [f"{replacing._HOST}-{os.getpid()}-0000abcd", "00000000-1-00000002"]
    for name in dead + alive:
        (tmp_path / f".microarray-{name}" / "new").mkdir(parents=True)
    os.utime(tmp_path / f".microarray-{dead[2]}", (0, 0))
    (tmp_path / ".microarray-venv" / "bin").mkdir(parents=True)
    with drafts_in(tmp_path):
        pass
    left = {path.name.removeprefix(".microarray-") for path in tmp_path.iterdir()}
    assert left == {*alive, "venv"}


@posix
def test_results_get_the_permissions_of_any_new_file(tmp_path):
    tmp_path.chmod(0o2775)
    with drafts_in(tmp_path) as drafts:
        for folder, prefix in (tmp_path, "plain"), (drafts, "our"):
            (folder / f"{prefix} file").touch()
            (folder / f"{prefix} folder").mkdir()
        put_in_place(drafts, ["our file", "our folder"])
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert (modes["our file"], modes["our folder"]) == (modes["plain file"], modes["plain folder"])


@pytest.mark.skipif(os.name != "nt", reason="only Windows locks a file that is open")
def test_a_file_that_is_open_is_named_before_any_work(tmp_path):
    data = ma.datasets.golub().take_genes(range(50))
    ma.analyze(data, only="data", out=tmp_path)
    before = (tmp_path / "summary.json").read_bytes()
    with (tmp_path / "tables.xlsx").open("rb"), (tmp_path / "arrays.tsv").open("rb"):
        with pytest.raises(ma.InputError, match=r"'arrays.tsv'.*'tables.xlsx'.*Excel"):
            check_folder(tmp_path, "analyze")
        with pytest.raises(ma.InputError, match=r"'arrays.tsv'.*Excel"):
            ma.write(data, tmp_path / "arrays.tsv")
    assert (tmp_path / "summary.json").read_bytes() == before
