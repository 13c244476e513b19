import contextlib
import gzip
import io
import random
import tracemalloc
import warnings
import zipfile

import format_examples as ex
import numpy as np
import pytest
from format_examples import as_bytes, saved

import microarray as ma
from microarray import read_gene_sets
from microarray.io import limits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROUNDS = 60
PIECES = [b"\t", b"\n", b"\r", b'"', b",", b";", b" ", b"#", b"!", b"^", b"=", b"\0", b"\xff"]
PIECES += [b"-", b".", b"9" * 12, b"1e999", b"NA", b"\x1f", "²".encode(), b"\n\n", b"\t\t"]


def mutated(data, rng):
    """One slip, or a cut: a few bytes, or a line, are lost, added or changed."""
    at = rng.randrange(len(data) + 1)
    lines = data.splitlines(keepends=True) or [b""]
    line = rng.randrange(len(lines))
    return rng.choice(
        [
            data[:at],
            data[:at] + data[at + rng.randint(1, 3) :],
            data[:at] + rng.choice(PIECES) + data[at:],
            data[:at] + rng.randbytes(1) + data[at + 1 :],
            b"".join(lines[:line] + lines[line + 1 :]),
            b"".join(lines[: line + 1] + lines[line:]),
            b"".join(lines[:line]),
        ]
    )


def survivors(folder, content, read, change=mutated):
    """What is read without a word from damaged copies. Any error but ours fails the test."""
    rng, found = random.Random(0), []
    for _ in range(ROUNDS):
        damaged = change(as_bytes(content), rng)
        with contextlib.suppress(ma.InputError), warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            result = read(saved(folder, damaged, "damaged"))
            found += [] if notes else [(damaged, result)]
    assert len(found) < ROUNDS
    return found


def assert_no_misread(found, whole, is_cut):
    """A slip may change or lose the name or number that it hit, and nothing else."""
    samples = found.index.intersection(whole.index)
    assert len(samples) >= len(whole) - 1
    assert len(found) <= len(whole)
    # A byte that is no UTF-8 makes the file Windows-1252, which respells names beyond ASCII.
    assert is_cut or len(set(filter(str.isascii, whole.columns)) - set(found.columns)) <= 1
    n_wrong = 0
    for gene, values in found.loc[samples].items():
        if gene in whole:
            rows = whole.loc[samples, [gene]].to_numpy().T
            n_wrong += (~np.isclose(rows, values, 0, 0, equal_nan=True)).sum(axis=1).min()
    assert n_wrong <= 1


def check_matrix(folder, content, change=mutated):
    whole = ma.read(saved(folder, content, "whole")).X
    for damaged, data in survivors(folder, content, ma.read, change):
        assert_no_misread(data.X, whole, is_cut=as_bytes(content).startswith(damaged))


def test_a_misread_would_be_noticed(tmp_path):
    whole = ma.read(saved(tmp_path, ex.gct())).X
    for wrong in whole.shift(1), whole.shift(1, axis=1), whole.iloc[:, 2:], whole.iloc[2:]:
        with pytest.raises(AssertionError):
            assert_no_misread(wrong, whole, is_cut=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ex.MATRICES)
def test_damaged_matrices(tmp_path, name):
    check_matrix(tmp_path, ex.MATRICES[name]())


@pytest.mark.slow
@pytest.mark.parametrize("name", ex.LABELS)
def test_no_damage_to_labels_moves_samples_to_another_class(tmp_path, name):
    matrix = saved(tmp_path, ex.gct())
    other = ["normal" if label == "tumor" else "tumor" for label in ex.CLASSES]
    for _, data in survivors(tmp_path, ex.LABELS[name](), lambda p: ma.read(matrix, samples=p)):
        labels = data.samples.get("class", [None] * 4)
        assert sum(str(a) == b for a, b in zip(labels, other, strict=True)) <= (name == "cls")


@pytest.mark.slow
def test_damaged_platforms_and_gene_sets(tmp_path):
    matrix = saved(tmp_path, "gene\tS1\np1\t1.5\n")
    for _, data in survivors(tmp_path, ex.platform(), lambda path: ma.read(matrix, platform=path)):
        assert not set(data.genes.get("symbol", [])) & {"P0", "P2", "P3"}
    for _, sets in survivors(tmp_path, "a\tna\tA\tB\nb\tna\tC\n", read_gene_sets):
        assert "C" not in sets.get("a", []) or "b" not in sets
        assert not {"A", "B"} & set(sets.get("b", []))


def repacked(data, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return stream.getvalue()


@pytest.mark.slow
def test_damage_inside_a_workbook(tmp_path):
    def change(data, rng):
        return repacked(data, lambda part: mutated(part.replace(b"><", b">\n<"), rng))

    check_matrix(tmp_path, ex.MATRICES["xlsx"](), change)


@pytest.mark.slow
def test_damaged_h5ad(tmp_path):
    pytest.importorskip("anndata")
    (path,) = ma.write(ma.read(saved(tmp_path, ex.family())), tmp_path / "whole.h5ad")
    check_matrix(tmp_path, path.read_bytes())


@pytest.mark.parametrize("name", ["gzip", "gct", "res", "series_matrix", "gds", "family"])
def test_formats_that_state_their_end_notice_every_lost_line(tmp_path, name):
    warnings.filterwarnings("error", ".*it is truncated")  # a cut between samples is only noted
    lines = as_bytes(ex.MATRICES[name]()).splitlines(keepends=True)
    for count in range(len(lines)):
        with pytest.raises((ma.InputError, UserWarning)):
            ma.read(saved(tmp_path, b"".join(lines[:count])))


def wide_header(n_samples):
    return "gene" + "\ts" * n_samples + "\n" + "g" + "\t1" * n_samples + "\n"


PAST_LIMITS = {
    "stated cells": lambda: "#1.2\n900000\t90000\nName\tDescription\tA\n",
    "stated genes": lambda: "#1.2\n99999999999\t1\nName\tDescription\tA\n",
    "samples": lambda: wide_header(3 * limits.MOST_SAMPLES),
    "rows": lambda: gzip.compress(b"gene\tS1\n" + b"g\t1\n" * (limits.MOST_GENES + 9), 1),
    "line": lambda: gzip.compress(b"x" * (2 * limits.MOST_LINE_BYTES), 1),
    "line just past": lambda: gzip.compress(b"gene\tS1\n" + b"x" * (17 << 20) + b"\t1\n", 1),
    "unpacked": lambda: gzip.compress((b"1\t" * 500 + b"\n") * 10_000, 6) * 30,
    "stray cell": lambda: repacked(
        ex.MATRICES["xlsx"](), lambda part: part.replace(b'r="E8"', b'r="XFD1048576"')
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PAST_LIMITS)
def test_refusal_past_a_limit_takes_little_memory(tmp_path, name):
    path = saved(tmp_path, PAST_LIMITS[name]())
    tracemalloc.start()
    try:
        with pytest.raises(ma.InputError, match="limit"):
            ma.read(path)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_ten_thousand_samples_are_within_the_limits(tmp_path):
    names = [f"S{i}" for i in range(10_000)]
    rows = [["gene", *names], *([f"g{i}", *[f"{i}.5"] * len(names)] for i in range(3))]
    sheet = [["sample", "class"], *([name, name[-1]] for name in names[::-1])]
    data = ma.read(saved(tmp_path, ex.joined(rows)), samples=saved(tmp_path, ex.joined(sheet), "s"))
    assert np.array_equal(data.X, [[0.5, 1.5, 2.5]] * len(names))
    assert data.samples["class"].tolist() == [*range(10)] * 1000
