import gzip
import io
import os
import struct
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import affymetrix_examples as ex
import numpy as np
import pandas as pd
import pytest
from format_examples import saved, series_matrix
from numpy.testing import assert_allclose, assert_array_equal
from public_data import public_file

import microarray as ma
from microarray.io import limits

pytestmark = pytest.mark.filterwarnings("error")

REFERENCE = Path(__file__).parents[3] / "reference" / "affymetrix" / "rma.tsv"
SCANS = {f"GSM{i}_liver.CEL": ex.binary_cel(ex.intensities(i)) for i in range(5)}
ONE = ex.intensities(0)


def table_of(path):
    table = pd.read_csv(path, sep="\t", index_col=0)
    return table.rename(columns=lambda name: name.partition(".CEL")[0])


def assert_equal_to(data, path):
    expected = table_of(path)
    assert data.X.T.shape == expected.shape
    assert_allclose(data.X.T.loc[expected.index, expected.columns], expected, rtol=0, atol=1e-5)


@pytest.fixture
def cdf(tmp_path):
    return saved(tmp_path, ex.text_cdf(), "Tiny.CDF")


def folder_of(parent, files):
    (parent / "scans").mkdir()
    for name, content in files.items():
        saved(parent / "scans", content, name)
    return parent / "scans"


@pytest.mark.parametrize("name", ex.LAYOUTS)
def test_every_layout_gives_the_values_of_affy(tmp_path, name):
    layout = saved(tmp_path, gzip.compress(ex.LAYOUTS[name]()), "Tiny")
    data = ma.read(folder_of(tmp_path, SCANS), platform=layout)
    assert_equal_to(data, REFERENCE)
    assert data.X.columns.tolist() == ex.NAMES


def test_every_format_gives_the_same_values_whatever_its_name(tmp_path, cdf):
    files = {name: write(ONE) for name, write in ex.CELS.items()}
    files |= {"packed.cel": gzip.compress(files["console"]), "plain.CEL.gz": files["text"]}
    data = ma.rma(
        folder_of(tmp_path, files | {"notes.txt": "x", "._text.CEL": "x", "text.CEL.md5": "x"}), cdf
    )
    assert data.X.index.tolist() == ["binary", "console", "packed", "plain", "text"]
    assert len(data.X.drop_duplicates()) == 1
    assert set(data.samples["scan_date"]) == {"2000-02-25"}


@pytest.mark.parametrize("pack", [ex.tar_of, ex.zip_of, lambda files: ex.tar_of(files, "w:gz")])
def test_archives_are_read_in_place(tmp_path, cdf, pack):
    files = {f"../up/{name}.gz": gzip.compress(scan) for name, scan in reversed(SCANS.items())}
    (tmp_path / "in").mkdir()
    archive = saved(tmp_path / "in", pack({"GSM0.CHP.gz": gzip.compress(b"A"), **files}))
    data = ma.read(archive, platform=cdf)
    assert_equal_to(data, REFERENCE)
    assert data.X.index.is_monotonic_increasing
    assert {path.name for path in tmp_path.rglob("*")} == {"Tiny.CDF", "in", "data"}


def test_the_number_of_threads_changes_nothing(tmp_path, cdf):
    paths = list(folder_of(tmp_path, SCANS).iterdir())
    assert_array_equal(ma.rma(paths, cdf, n_jobs=1).X, ma.rma(paths[::-1], cdf, n_jobs=3).X)


@pytest.mark.parametrize("form", ["GSM{}", "gsm{}", "GSM{}_liver", "GSM{}_liver.CEL.gz"])
def test_a_sheet_names_files_or_accessions(tmp_path, cdf, form):
    sheet = pd.DataFrame({"id": [form.format(i) for i in range(6)], "age": range(6)})[::-1]
    data = ma.rma(folder_of(tmp_path, SCANS), cdf, samples=sheet)
    assert data.samples["age"].to_dict() == {f"GSM{i}_liver": i for i in range(5)}


def test_a_series_matrix_as_the_sheet_and_symbols_beside_the_layout(tmp_path, cdf):
    symbols = "ID\tGene Symbol\n" + "".join(f"{name}\tG{name[:3]}\n" for name in ex.NAMES)
    data = ma.read(
        saved(tmp_path, ex.tar_of(dict(list(SCANS.items())[1:]))),
        samples=saved(tmp_path, series_matrix(), "series"),
        platform=[saved(tmp_path, symbols, "symbols"), cdf],
    )
    assert data.samples["class"].tolist() == ["tumor", "tumor", "normal", "normal"]
    assert data.genes.loc["103_at", "symbol"] == "G103"


def test_an_earlier_fit_treats_one_scan_as_it_was_treated_then(tmp_path, cdf):
    folder = folder_of(tmp_path, SCANS)
    study, path = ma.rma(folder, cdf), folder / "GSM3_liver.CEL"
    assert_allclose(ma.rma(path, study.scans.fit).X, study.X.iloc[[3]], rtol=1e-12)
    assert not np.allclose(ma.rma(path, cdf).X, study.X.iloc[[3]], atol=0.05)


def test_a_layout_of_another_name_is_only_noted(tmp_path, cdf):
    with pytest.warns(UserWarning, match="call their chip 3101_a03"):
        ma.rma(saved(tmp_path, ex.text_cel(ONE, chip="3101_a03")), cdf)


@pytest.mark.parametrize(
    ("chip", "name", "outcome"),
    [
        ("MG_U74A", "MG_U74Av2", "refused"),
        ("MG_U74Av2", "MG_U74A", "refused"),
        ("HG-U133A", "HGU133B_Hs_ENTREZG", "refused"),
        ("HG-U133A", "HG-U133A_2", "noted"),
        ("Test", "Test3", "noted"),
        ("HG-U133_Plus_2", "HGU133Plus2_Hs_ENTREZG", "read"),
        ("HG-U133A", "GPL96_HG-U133A", "read"),
    ],
)
def test_a_layout_with_a_similar_name(tmp_path, chip, name, outcome):
    scan = saved(tmp_path, ex.text_cel(ONE, chip))
    layout = saved(tmp_path, ex.text_cdf().replace(b"Tiny", name.encode()), f"{name}.CDF")
    if outcome == "read":
        assert ma.rma(scan, layout).X.shape == (1, 55)
    else:
        with pytest.raises(ma.InputError if outcome == "refused" else UserWarning, match=name):
            ma.rma(scan, layout)


def test_a_probe_table_of_a_slightly_smaller_chip(tmp_path):
    rows = "".join(f"{y}_at\t{x}\t{y}\n" for x in range(44) for y in range(36))
    table = saved(tmp_path, f"Probe Set Name\tProbe X\tProbe Y\n{rows}", "Tiny_probe_tab")
    with pytest.raises(ma.InputError, match="another size, 44 × 36"):
        ma.rma(saved(tmp_path, ex.text_cel(ONE)), table)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zipped_layout_and_zipped_scans(tmp_path, method):
    files = {"desc.txt": "x", "Tiny_probe_tab": ex.probe_table(), "Tiny_Hs.cdf": ex.text_cdf()}
    layout = saved(tmp_path, ex.zip_of(files, method), "layout.zip")
    assert_equal_to(ma.read(saved(tmp_path, ex.zip_of(SCANS, method)), platform=layout), REFERENCE)


def test_a_bzip2_member_that_understates_its_size(tmp_path, cdf):
    archive = ex.zip_of({"a.CEL": bytes(30 << 20)}, zipfile.ZIP_BZIP2)
    path = saved(tmp_path, archive.replace(struct.pack("<I", 30 << 20), struct.pack("<I", 99)))
    tracemalloc.start()
    with pytest.raises(ma.InputError, match=r"a.CEL: .*size is not as stated"):
        ma.rma(path, cdf)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 15e6


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_dangling_link_is_named(tmp_path, cdf):
    folder = folder_of(tmp_path, SCANS)
    (folder / "notes.txt").symlink_to("gone")
    assert len(ma.read(folder, platform=cdf).X) == 5
    (folder / "c.CEL").symlink_to("gone")
    with pytest.raises(ma.InputError, match=r"c.CEL: It is a link"):
        ma.read(folder, platform=cdf)


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_a_link_in_a_tar_is_named(tmp_path, cdf, kind):
    stream, link = io.BytesIO(ex.tar_of(SCANS)), tarfile.TarInfo("c.CEL")
    link.type, link.linkname = kind, "GSM0_liver.CEL"
    with tarfile.open(fileobj=stream, mode="a") as archive:
        archive.addfile(link)
    with pytest.raises(ma.InputError, match=r"c.CEL: It is a link"):
        ma.read(saved(tmp_path, stream.getvalue()), platform=cdf)


BAD_FOLDERS = {
    r"b.CEL: .* of Other \(48 × 40 cells\), unlike a.CEL, of Tiny": ex.console_cel(ONE, "Other"),
    r"b.CEL: .* of Tiny \(40 × 48 cells\), unlike a.CEL": ex.text_cel(ONE, cols=40),
    "b.CEL: The scan is cut off.*1,920 cells, but": ex.text_cel(ONE)[:20_000],
    "b.CEL: The scan is cut off.*masked": ex.text_cel(ONE)[:-5],
    "b.CEL: The scan is cut off.*call for more": ex.binary_cel(ONE)[:-1],
    "b.CEL: The scan is cut off.* bytes": ex.console_cel(ONE)[:-1],
    "b.CEL: The packed file is truncated": gzip.compress(ex.text_cel(ONE))[:-9],
    "b.CEL: The scan is damaged": ex.binary_cel(np.r_[np.nan, ONE[1:]]),
    "b.CEL: The scan is unusable": ex.binary_cel(np.ones(len(ONE))),
    "b.CEL: It is not a CEL file": b"<html>Not found</html>",
    "b.CEL: The file is empty": b"",
}


@pytest.mark.parametrize("message", BAD_FOLDERS)
def test_a_bad_scan_is_named(tmp_path, cdf, message):
    folder = folder_of(tmp_path, {"a.CEL": ex.text_cel(ONE), "b.CEL": BAD_FOLDERS[message]})
    with pytest.raises(ma.InputError, match=message):
        ma.rma(folder, cdf, n_jobs=1)


BAD_ARCHIVES = {
    "It holds no CEL files.*series matrix": ex.tar_of({"GSM1.pdf": b"%PDF"}),
    "Illumina.s IDAT files are not read.*export": ex.tar_of({"GSM1.idat": b"IDAT"}),
    "It holds no CEL files": ex.zip_of({"values.txt": b"gene"}),
    "GSM1_liver.CEL: The archive is cut off": ex.tar_of(SCANS)[:30_000],
    "The archive is cut off.*no end mark": ex.tar_of(SCANS).partition(b"GSM2")[0],
    "The archive is cut off": ex.zip_of(SCANS)[:-30],
}


@pytest.mark.parametrize("message", BAD_ARCHIVES)
def test_a_bad_archive_is_named(tmp_path, cdf, message):
    with pytest.raises(ma.InputError, match=f"^raw: {message}"):
        ma.read(saved(tmp_path, BAD_ARCHIVES[message], "raw"), platform=cdf)


BAD_LAYOUTS = {
    "chip is a layout of another size, 50 × 40": ex.text_cdf().replace(b"Cols=48", b"Cols=50"),
    "chip is a layout of another size, 100 × ": ex.probe_table() + b"x_at\t99\t1\tACGT\n",
    "^chip: The layout is cut off.* but 54 can": ex.text_cdf().partition(b"[Unit55]")[0],
    "^chip: The layout is cut off.* 54 can be": ex.binary_cdf()[:-1],
    "^chip: Line .* The file is truncated": ex.probe_table()[:-6],
    "^chip: It is the layout of a chip for genotyping": ex.binary_cdf(unit_type=2),
    "^chip: .* measures no expression": ex.text_cdf().replace(b"UnitType=3", b"UnitType=2"),
    "chip holds the layouts 'a.cdf', 'b.cdf'": ex.zip_of(
        {"a.cdf": ex.text_cdf(), "b.cdf": ex.binary_cdf()}
    ),
    "^chip: It is neither a CDF": b"ID\tsymbol\n",
}


@pytest.mark.parametrize("message", BAD_LAYOUTS)
def test_a_bad_layout_is_named(tmp_path, message):
    with pytest.raises(ma.InputError, match=message):
        ma.rma(saved(tmp_path, ex.text_cel(ONE)), saved(tmp_path, BAD_LAYOUTS[message], "chip"))


@pytest.mark.parametrize("content", [ex.text_cel(ONE), ex.tar_of(SCANS)], ids=["scan", "tar"])
def test_without_a_layout_the_chip_is_named(tmp_path, content):
    with pytest.raises(
        ma.InputError, match=r"raw CEL scan.*--platform Tiny.CDF.*GEO.*series matrix"
    ):
        ma.read(saved(tmp_path, content))


def test_two_scans_of_one_name(tmp_path, cdf):
    archive = ex.zip_of({"a/1.CEL": ex.text_cel(ONE), "b/1.cel.gz": ex.text_cel(ONE)})
    with pytest.raises(ma.InputError, match=r"'1.CEL', '1.cel.gz' would share a name"):
        ma.rma(saved(tmp_path, archive), cdf)


def test_counts_are_checked_before_room_is_made(tmp_path, cdf):
    text = ex.text_cel(ONE).replace(b"Cols=48", b"Cols=20000000").replace(b"=1920", b"=800000000")
    binary = ex.binary_cel(ONE)
    binary = binary[:8] + np.array([40_000, 40_000, 40_000**2], "<i4").tobytes() + binary[20:]
    tracemalloc.start()
    for content in text, binary:
        with pytest.raises(ma.InputError, match=r"should have|call for more"):
            ma.rma(saved(tmp_path, content), cdf)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize(("limit", "most"), [("RAW_FILE_BYTES", 19_000), ("PROBE_VALUES", 2_000)])
def test_limits(tmp_path, monkeypatch, limit, most):
    monkeypatch.setattr(limits, f"MOST_{limit}", most)
    archive = ex.tar_of({name: gzip.compress(scan) for name, scan in SCANS.items()})
    with pytest.raises(ma.InputError, match=f"the limit is {most:,}"):
        ma.rma(saved(tmp_path, archive), saved(tmp_path, ex.probe_table(), "Tiny"))


def real(name):
    return public_file(f"affymetrix/{name}.gz")


@pytest.mark.parametrize("layout", ["text", "binary"])
def test_real_scans_of_all_formats(layout):
    expected, cdf = real("formats/Test3.rma.tsv"), real(f"formats/Test3.{layout}.CDF")
    assert_equal_to(ma.rma([real(f"formats/{n}.CEL") for n in table_of(expected)], cdf), expected)
    for pair in ("1.v3", "1.agcc"), ("2.v3", "2.agcc"), ("apt.v3", "apt.v4"):
        data = ma.rma([real(f"formats/Test3-{name}.CEL") for name in pair], cdf)
        assert_array_equal(*data.X.to_numpy())
        assert data.samples["scan_date"].nunique() == 1


def test_a_full_size_scan_from_command_console():
    data = ma.rma(real("formats/Hu6800-T1_r1.agcc.CEL"), real("formats/Hu6800.CDF"))
    assert_allclose(
        data.X.iloc[0].sort_index(),
        table_of(real("formats/Hu6800.rma.tsv")).iloc[:, 0].sort_index(),
        rtol=0,
        atol=1e-5,
    )


def test_the_spike_in_study():
    folder = public_file("affymetrix/spikein")
    data = ma.read(folder, platform=real("spikein/HG_U95A.derived.CDF"))
    assert_equal_to(data, real("spikein/rma.tsv"))
    with pytest.raises(ma.InputError, match=r"536 × 536 cells, but HG-U95Av2_probe_tab"):
        ma.rma(real("formats/Hu6800-T1_r1.agcc.CEL"), real("spikein/HG-U95Av2_probe_tab"))
