"""The parsers on damaged files. These tests are here so that the sanitizers see them."""

import contextlib
import random
import struct

import affymetrix_examples as ex
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import microarray as ma
from microarray.io.affymetrix import cel, layout
from microarray.io.archives import Member
from microcore.affymetrix import layout_probes, text_cells

ROUNDS = 300
VALUES = ex.intensities(0)
PIECES = [b"\t", b"\n", b"\r", b" ", b"[", b"=", b"\0", b"-", b".", b"e99", b"9" * 12, b"9" * 400]
COUNTS = [struct.pack(order, n) for order in ("<i", ">i") for n in (0, -1, 2**31 - 1, 2**16, 7)]


def read_scan(data):
    with Member("", data).opened() as content:
        return cel.read(content)


def damaged(data, rounds=ROUNDS):
    """Copies with one slip or cut, half of them in the first bytes, where the counts are."""
    rng = random.Random(0)
    for _ in range(rounds):
        at = rng.randrange(rng.choice([30, 600, len(data), len(data)]))
        yield data[:at] + rng.choice(
            [
                b"",
                data[at + rng.randint(1, 40) :],
                rng.choice(PIECES) + data[at:],
                rng.randbytes(1) + data[at + 1 :],
                rng.choice(COUNTS) + data[at + 4 :],
            ]
        )


def test_text_numbers_in_any_order_and_notation():
    text = b" 1\t 1\t1.5e2\t9\n0 0 7\r\n1\t0\t0.125 3\n0\t1\t25E-1\t1\n[MASKS]"
    places, values, end = text_cells(text, 2, 2)
    assert (places.tolist(), values.tolist()) == ([3, 0, 1, 2], [150, 7, 0.125, 2.5])
    assert text[end:] == b"[MASKS]"


@pytest.mark.parametrize(
    "line", [b"2 0 2\n", b"1 1 2\n", b"1 0 -2\n", b"1 0 2,5\n", b"1 0 9e99\n", b"1 0 22"]
)
def test_reading_stops_at_a_cell_that_is_out_of_range_or_cut(line):
    _, values, end = text_cells(b"0 0 1\n" + line, 2, 1)
    assert (values.tolist(), end) == ([1], 6)


def test_a_text_scan_of_several_chunks():
    values = np.arange(ex.COLS * 1500) / 2
    text = ex.text_cel(values).replace(b"Rows=40", b"Rows=1500")
    assert len(text) > 2**20
    assert_array_equal(read_scan(text).intensities, values)
    with pytest.raises(ma.InputError, match="missing"):
        read_scan(text.replace(b"  1\t1400", b"  2\t1400"))


def test_arguments_outside_the_data():
    for size in (0, 1), (2**31 - 1, 2**31 - 1):
        with pytest.raises(ValueError, match="no chip"):
            text_cells(b"0 0 1\n", *size)
    for arguments in (0,), (2**62,), (1, 1, -1), (1, 1, 5):
        with pytest.raises(ValueError, match="too short"):
            layout_probes(bytes(8), *arguments)


def test_every_cut_of_the_last_record():
    """A read past the end is most likely here, and the sanitizers see it only at a buffer's end."""
    line = b"0\t0\t1.5e+1\t"
    for end in range(len(line)):
        assert text_cells(np.frombuffer(line[:end], np.uint8).copy(), 1, 1)[2] == 0
    text = ex.text_cdf().partition(b"[Unit2]")[0]
    for end in range(text.rindex(b"\tA\t0\t")):
        with pytest.raises(ValueError, match="units"):
            layout_probes(text[:end], 1)


def test_units_that_share_their_bytes_are_refused():
    data, n = ex.binary_cdf(), len(ex.NAMES)
    table = 24 + 64 * n
    largest = data[table + 16 : table + 20]
    with pytest.raises(ValueError, match="units"):
        layout_probes(data[:table] + largest * n + data[table + 4 * n :], n, 1, table)


@pytest.mark.parametrize("name", ex.CELS)
def test_damaged_scans(name):
    whole, n_read = ex.CELS[name](VALUES), 0
    assert_array_equal(read_scan(whole).intensities, VALUES.astype(np.float32))
    for data in damaged(whole):
        with contextlib.suppress(ma.InputError):
            scan = read_scan(data)
            n_read += 1
            # A slip may change what it hit, but never shift the other cells.
            assert np.count_nonzero(scan.intensities != VALUES.astype(np.float32)) <= 2
    assert 0 < n_read < ROUNDS


@pytest.mark.parametrize("name", ["text", "binary", "binary 3", "table"])
def test_damaged_layouts(tmp_path, name):
    path, n_read = tmp_path / "chip", 0
    true = {(i % ex.COLS, i // ex.COLS) for i in ex.PAIRS[:, 0]}
    for data in damaged(ex.LAYOUTS[name](), ROUNDS // 2):
        path.write_bytes(data)
        with contextlib.suppress(ma.InputError):
            found = layout.read(path)
            n_read += 1
            assert len(set(zip(found.x, found.y, strict=True)) - true) <= 2
            assert found.starts[-1] == len(found.x)
    assert 0 < n_read < ROUNDS // 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("pack", [ex.tar_of, ex.zip_of])
def test_damaged_archives(tmp_path, pack):
    path, cdf = tmp_path / "raw", tmp_path / "Tiny"
    cdf.write_bytes(ex.binary_cdf())
    whole = pack({f"{name}.CEL": ex.binary_cel(VALUES) for name in "ab"})
    for data in damaged(whole, ROUNDS // 3):
        path.write_bytes(data)
        with contextlib.suppress(ma.InputError):
            found = ma.rma(path, cdf, n_jobs=1).X
            assert found.shape == (2, len(ex.NAMES))
            assert np.isfinite(found).all(axis=None)
