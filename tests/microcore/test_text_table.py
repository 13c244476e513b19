from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from microcore.text_table import Table, number_lines


def parsed(cells, mark="."):
    out = np.empty((1, len(cells)))
    table = Table(out, len(cells), range(len(cells)), [], mark, {"", "NA"})
    return out[0], [column for column, _ in table.add("\t".join(cells), "\t")]


def check_bits(cells):
    """Against Python's own parser. Infinite values are the caller's to refuse."""
    values, left = parsed(cells)
    expected = np.array([float(cell) for cell in cells])
    assert left == np.flatnonzero(np.isinf(expected)).tolist()
    assert_array_equal(np.delete(values, left).view("u8"), np.delete(expected, left).view("u8"))


@pytest.mark.parametrize("layout", ["{!r}", "{:.5f}", "{:.15g}", "{:.18e}", "{:+.25E}", "{:.0f}"])
@pytest.mark.parametrize("most_power", [3, 250])
def test_numbers_are_rounded_correctly(layout, most_power):
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-most_power, most_power, 20_000)
    check_bits([layout.format(value) for value in values.tolist()])


@pytest.mark.parametrize("digits", [16, 17, 18, 19, 20, 22, 60])
def test_numbers_halfway_between_two_doubles(digits):
    rng = np.random.default_rng(digits)
    values = rng.uniform(1, 10, 3000) * 10.0 ** rng.integers(-30, 30, 3000)
    with localcontext(prec=digits):
        check_bits([str((Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2) for x in values])


def test_edges_of_integers_and_of_the_range():
    wholes = [f"{2**k + step}e{q}" for k in range(70) for step in (-1, 0, 1) for q in (0, 23, -40)]
    others = ["-0", "0e999", "1e-320", "1e309", "5.", ".5", " 7 "]
    check_bits([*wholes, *others, "9" * 400, "0." + "0" * 400 + "1", "0" * 30 + "12"])


def test_what_is_not_plain_is_handed_back():
    cells = [".", "-", "1e", "1e+", "e5", "1.2.3", "1,5", "1 000", "inf", "−1", "0x1", "1_0", "1\0"]
    cells += ["1.5µµµµµ", "1.23:5678901", "1e99999999999999999999"]
    values, left = parsed([*cells, "NA", ""])
    assert left == list(range(len(cells)))
    assert np.isnan(values).all()
    values, left = parsed(["1,5", "1.5"], ",")
    assert (values[0], left) == (1.5, [1])


def test_a_separator_is_never_a_decimal_mark():
    table = Table(out := np.empty((2, 2)), 4, [1, 3], [0], ",", set())
    assert table.add("é,1,5,2", ",") == []
    assert table.add("b;1,5;x;µ;9", ";") == [(1, "µ")]
    assert_array_equal(out, [[1, 2], [1.5, np.nan]])
    assert table.texts == (["é", "b"],)
    with pytest.raises(ValueError, match="full"):
        table.add("c,1,2,3", ",")


@pytest.mark.parametrize(
    "line",
    [
        *["", "a,1,x", "a,1,x,,", "a,1,x,y", ",1,x,", "!a,1,x,", "a,one,x,", "a,1e999,x,"],
        *['a,"1",x,', 'a,1,"x,', 'a,1,"x""y",', 'a,1,x"y,', 'a,1,"x"y,', "a,1,x\0,"],
    ],
)
def test_plain_lines_are_added_up_to_the_first_other(line):
    table = Table(out := np.zeros((9, 1)), 3, [1], [2, 0], ".", {"NA"})
    lines = enumerate(['"a",1.5,"x, é",', "7,NA,,", line, "z,1,x,"], start=1)
    assert table.add_plain(lines, ",", True, 1) == (3, line)
    assert (table.n_rows, table.last_line, table.texts) == (2, 2, (["x, é", ""], ["a", "7"]))
    assert_array_equal(out[:2, 0], [1.5, np.nan])
    assert table.add_plain(lines, ",", True, 1) is None
    assert table.n_rows == 3


def hard_doubles():
    """Any bits, short decimals, exact halves, and the neighbours of powers of 2 and of 10."""
    rng = np.random.default_rng(0)
    powers = np.r_[2.0 ** np.arange(-1074, 1024), [float(f"1e{k}") for k in range(-323, 309)]]
    values = np.r_[
        rng.integers(0x7FF << 52, size=10_000).view(float),
        rng.normal(8, 2, 10_000),
        *(rng.lognormal(0, 8, 500).round(decimals) for decimals in range(12)),
        rng.integers(10**6, size=5000) / 2.0 ** rng.integers(12, size=5000),
        rng.integers(2**52, 2**58, size=2000),
        powers,
        np.nextafter(powers, 0),
        np.nextafter(powers, np.inf),
        [0, np.inf, 9.5, 99.5, 999.5, 0.00009995],
    ]
    return np.r_[values, -values[::7], -0.0]


@pytest.mark.parametrize("digits", range(18))
def test_numbers_are_written_as_python_writes_them(digits):
    values = hard_doubles()
    expected = [
        f"{v:.{digits}g}" if digits else repr(v).removesuffix(".0") for v in values.tolist()
    ]
    assert number_lines(values[:, None], "\t", "", digits) == expected


def test_lines_have_separators_and_missing_values_in_any_memory_order():
    values = np.array([[1.5, np.nan, -2], [np.nan, 1e-5, np.nan]])
    assert number_lines(values, ",", "NA") == ["1.5,NA,-2", "NA,1e-05,NA"]
    assert number_lines(values.T, "\t", "") == ["1.5\t", "\t1e-05", "-2\t"]
    assert number_lines(values[:, :0], "\t", "") == ["", ""]
