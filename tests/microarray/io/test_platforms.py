import format_examples as ex
import pytest
from format_examples import saved
from numpy.testing import assert_array_equal

import microarray as ma

pytestmark = pytest.mark.filterwarnings("error")

SYMBOLS = [probe.upper() for probe in ex.PROBES]


def matrix_of(probes):
    return "ID_REF\tS1\n" + "".join(f"{probe}\t1.5\n" for probe in probes)


def test_probes_match_in_any_letter_case(tmp_path):
    probes = [*SYMBOLS[:3], *ex.PROBES[3:]]
    data = ma.read(saved(tmp_path, matrix_of(probes)), platform=saved(tmp_path, ex.platform(), "p"))
    assert data.genes["symbol"].to_dict() == dict(zip(probes, SYMBOLS, strict=True))

    family = ma.read(saved(tmp_path, ex.family().replace("p2\tP\t", "P2\tP\t", 1)))
    assert_array_equal(family.X.T, ex.VALUES)
    assert family.genes["symbol"].tolist() == SYMBOLS


def test_letter_case_that_tells_probes_apart(tmp_path):
    table = saved(tmp_path, "ID\tsymbol\nAb\tone\naB\ttwo\n", "p")
    data = ma.read(saved(tmp_path, matrix_of(["aB", "Ab"])), platform=table)
    assert data.genes["symbol"].tolist() == ["two", "one"]
    assert_array_equal(ma.read(saved(tmp_path, ex.family().replace("p2\t", "P1\t"))).X.T, ex.VALUES)


@pytest.mark.parametrize("title", ["Gene_Sym", "GeneSym", "Symbol v12", "UniGene symbol", "HGNC"])
def test_titles_of_the_symbol_column(tmp_path, title):
    data = ma.read(saved(tmp_path, ex.family().replace("Gene Symbol", title)))
    assert data.genes["symbol"].tolist() == SYMBOLS


def test_no_symbols_are_noted(tmp_path):
    with pytest.warns(UserWarning, match="none of the probes a gene symbol"):
        ma.read(saved(tmp_path, ex.family().replace("Gene Symbol", "GB_ACC")))
    with pytest.warns(UserWarning, match="No gene symbols were added from GPL1.*by hand"):
        ma.read(saved(tmp_path, ex.series_matrix()), platform="GPL1")
    table = saved(tmp_path, "ID\tGene Symbol\na\t---\nb\t---\n", "p")
    with pytest.warns(UserWarning, match="None of the 2 probes"):
        assert "symbol" not in ma.read(saved(tmp_path, matrix_of("ab")), platform=table).genes


def test_a_series_own_table_is_no_platform(tmp_path):
    own = "!series_table_begin = top\nID\tGene Symbol\tfold\np2\tX\t2\n!series_table_end\n"
    family = saved(tmp_path, ex.family().replace("^PLATFORM", own + "^PLATFORM"), "family")
    assert ma.read(family).genes["symbol"].tolist() == SYMBOLS
    data = ma.read(saved(tmp_path, matrix_of(ex.PROBES)), platform=family)
    assert data.genes["symbol"].tolist() == SYMBOLS
