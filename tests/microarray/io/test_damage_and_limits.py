import gzip
import io
import random
import tracemalloc
import zipfile

import format_examples as ex
import numpy as np
import pytest
from format_examples import as_bytes, saved

import microarray as ma
from microarray.io import limits
from microarray.io.gene_sets import read_gene_sets

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROUNDS = 60
PIECES = [b"\t", b"\n", b"\r", b'"', b",", b";", b" ", b"#", b"!", b"^", b"=", b"\0", b"\xff"]
PIECES += [b"-", b".", b"9" * 12, b"1e999", b"NA", b"\x1f", "²".encode(), b"\n\n", b"\t\t"]


def mutated(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        lines = data.splitlines(keepends=True) or [b""]
        line = rng.randrange(len(lines))
        data = rng.choice(
            [
                data[:at],
                data[:at] + data[at + rng.randint(1, 20) :],
                data[:at] + rng.choice(PIECES) + data[at:],
                data[:at] + rng.randbytes(1) + data[at + 1 :],
                b"".join(lines[:line] + lines[line + 1 :]),
                b"".join(lines[: line + 1] + lines[line:]),
                b"".join(lines[:line]),
            ]
        )
    return data


def meets_only_our_errors(folder, content, read, change=mutated):
    rng, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        try:
            read(saved(folder, change(as_bytes(content), rng), "damaged"))
        except ma.InputError:
            refused += 1
    assert refused > 0


@pytest.mark.parametrize("name", ex.MATRICES)
def test_damaged_matrices(tmp_path, name):
    meets_only_our_errors(tmp_path, ex.MATRICES[name](), ma.read)


@pytest.mark.parametrize("name", ex.LABELS)
def test_damaged_labels(tmp_path, name):
    matrix = saved(tmp_path, ex.gct())
    meets_only_our_errors(tmp_path, ex.LABELS[name](), lambda path: ma.read(matrix, samples=path))


def test_damaged_platforms_and_gene_sets(tmp_path):
    matrix = saved(tmp_path, "gene\tS1\np1\t1.5\n")
    meets_only_our_errors(tmp_path, ex.platform(), lambda path: ma.read(matrix, platform=path))
    meets_only_our_errors(tmp_path, "a\tna\tA\tB\nb\tna\tC\n", read_gene_sets)


def repacked(data, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return stream.getvalue()


def test_damage_inside_a_workbook(tmp_path):
    def change(data, rng):
        return repacked(data, lambda part: mutated(part.replace(b"><", b">\n<"), rng))

    meets_only_our_errors(tmp_path, ex.MATRICES["xlsx"](), ma.read, change)


def test_damaged_h5ad(tmp_path):
    pytest.importorskip("anndata")
    (path,) = ma.write(ma.read(saved(tmp_path, ex.family())), tmp_path / "whole.h5ad")
    meets_only_our_errors(tmp_path, path.read_bytes(), ma.read)


@pytest.mark.parametrize("name", ["gzip", "gct", "res", "series_matrix", "gds", "family"])
def test_formats_that_state_their_end_notice_every_lost_line(tmp_path, name):
    lines = as_bytes(ex.MATRICES[name]()).splitlines(keepends=True)
    for count in range(len(lines)):
        with pytest.raises(ma.InputError):
            ma.read(saved(tmp_path, b"".join(lines[:count])))


def wide_header(n_samples):
    return "gene" + "\ts" * n_samples + "\n" + "g" + "\t1" * n_samples + "\n"


PAST_LIMITS = {
    "stated cells": lambda: "#1.2\n900000\t90000\nName\tDescription\tA\n",
    "stated genes": lambda: "#1.2\n99999999999\t1\nName\tDescription\tA\n",
    "samples": lambda: wide_header(3 * limits.MOST_SAMPLES),
    "rows": lambda: gzip.compress(b"gene\tS1\n" + b"g\t1\n" * (limits.MOST_GENES + 9), 1),
    "line": lambda: gzip.compress(b"x" * (2 * limits.MOST_LINE_BYTES), 1),
    "unpacked": lambda: gzip.compress((b"1\t" * 500 + b"\n") * 10_000, 6) * 30,
    "stray cell": lambda: repacked(
        ex.MATRICES["xlsx"](), lambda part: part.replace(b'r="E8"', b'r="XFD1048576"')
    ),
}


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


def test_ten_thousand_samples_are_within_the_limits(tmp_path):
    names = [f"S{i}" for i in range(10_000)]
    rows = [["gene", *names], *([f"g{i}", *[f"{i}.5"] * len(names)] for i in range(3))]
    sheet = [["sample", "class"], *([name, name[-1]] for name in names[::-1])]
    data = ma.read(saved(tmp_path, ex.joined(rows)), samples=saved(tmp_path, ex.joined(sheet), "s"))
    assert np.array_equal(data.X, [[0.5, 1.5, 2.5]] * len(names))
    assert data.samples["class"].tolist() == [*range(10)] * 1000
