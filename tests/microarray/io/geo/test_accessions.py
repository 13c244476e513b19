import gzip
import hashlib
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from mirror import CAPTCHA, WEB, Reply
from public_data import public_file

import microarray as ma
from microarray.cli import main

VALUES = np.random.default_rng(0).normal(8, 1, (30, 6)).round(3)
SAMPLES = [f"GSM{n}" for n in range(1, 7)]
TISSUES = ["normal", "normal", "primary", "primary", "Metastatic, liver", "Metastatic, liver"]
PLATFORM = "ID\tGene symbol\n" + "".join(f"p{n}\tGENE{n}\n" for n in range(30))
ANNOTATION = f"^Annotation\n!platform_table_begin\n{PLATFORM}!platform_table_end\n"


def matrix(platform="GPL9", values=VALUES, extra="", **attributes):
    rows = {"geo_accession": SAMPLES, "characteristics_ch1": [f"tissue: {t}" for t in TISSUES]}
    same = {"platform_id": platform, "organism_ch1": "Homo sapiens", **attributes}
    rows |= {name: [value] * 6 for name, value in same.items()}
    lines = [
        *("\t".join([f"!Sample_{name}", *cells]) for name, cells in rows.items()),
        "!series_matrix_table_begin",
        "\t".join(["ID_REF", *SAMPLES]),
        *("\t".join([f"p{n}", *map(str, row)]) for n, row in enumerate(values)),
        "!series_matrix_table_end\n",
    ]
    return f'!Series_title\t"Liver \x1b[2J tumours"\n{extra}' + "\n".join(lines)


@pytest.fixture
def geo(mirror, tmp_path, monkeypatch):
    mirror.matrix = mirror.add("GSE12345", "matrix", "GSE12345_series_matrix.txt.gz", matrix())
    mirror.curated = mirror.add("GPL9", "annot", "GPL9.annot.gz", ANNOTATION)
    monkeypatch.chdir(tmp_path)
    return mirror


def run(words):
    return CliRunner().invoke(main, shlex.split(words), catch_exceptions=False)


def test_a_series_comes_with_its_symbols_and_then_from_the_cache(geo):
    data = ma.read("gse12345")
    np.testing.assert_array_equal(data.X.T, VALUES)
    assert data.genes["symbol"].iloc[3] == "GENE3" and list(data.samples["tissue"]) == TISSUES
    assert (data.origin.platform, data.origin.organism) == ("GPL9", "Homo sapiens")
    assert geo.requests == [
        "/ftp.ncbi.nlm.nih.gov/geo/series/GSE12nnn/GSE12345/matrix/GSE12345_series_matrix.txt.gz",
        "/ftp.ncbi.nlm.nih.gov/geo/platforms/GPLnnn/GPL9/annot/GPL9.annot.gz",
    ]
    assert ma.read("GSE12345").origin == data.origin and len(geo.requests) == 2
    ma.read("GSE12345", refresh=True)
    assert len(geo.requests) == 4


def test_symbols_come_from_the_submitter_or_are_done_without(geo):
    del geo.replies[geo.curated]
    with pytest.warns(UserWarning, match="No gene symbols were added from GPL9"):
        assert "symbol" not in ma.read("GSE12345").genes
    geo.add_query("GPL9", "data", ANNOTATION.replace("^Annotation", "^PLATFORM = GPL9"))
    assert ma.read("GSE12345").genes["symbol"].iloc[0] == "GENE0"
    geo.requests.clear()
    ma.read("GSE12345")
    assert not geo.requests


def test_files_win_and_touch_no_network(geo):
    Path("GSE12345").write_text(matrix(values=VALUES + 1))
    Path("GPL9").write_text(PLATFORM.replace("GENE", "OWN"))
    assert ma.read("GSE12345").X.iloc[0, 0] == VALUES[0, 0] + 1
    assert ma.read("GSE12345", platform="GPL9").genes["symbol"].iloc[0] == "OWN0"
    assert not geo.requests


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_record_is_described_with_any_line_ends(geo, end):
    Path("x.txt").write_bytes(matrix().replace("\n", end).encode())
    origin = ma.read("x.txt").origin
    assert origin.title.endswith("tumours") and origin.organism == "Homo sapiens"


def test_a_platforms_accession_serves_for_any_table(geo):
    pd.DataFrame(VALUES, columns=SAMPLES).add_prefix("p", axis=0).to_csv("x.csv")
    assert ma.read("x.csv", platform="GPL9").genes["symbol"].iloc[1] == "GENE1"


def test_several_platforms_are_listed_and_a_listing_names_no_path(geo, tmp_path):
    names = [f"GSE7-{p}_series_matrix.txt.gz" for p in ("GPL8", "GPL9", "GPL../../../x")]
    links = "".join(f'<a href="{n}">{n}</a>\n' for n in ["/geo/series/GSEnnn/GSE7/", *names])
    geo.add("GSE7", "matrix", "", f"<pre>{links}</pre>".encode())
    geo.add("GSE7", "matrix", names[1], matrix())
    geo.add_query("GSE7", "brief", "^SERIES = GSE7\n!Series_title = Two chips\n")
    said = run("info GSE7")
    assert said.exit_code == 0 and "Two chips" in said.output and "'GPL8', 'GPL9'." in said.output
    assert "--platform GPL8" in run("analyze GSE7 --out o").stderr
    assert ma.read("GSE7", platform="GPL9").X.shape == (6, 30)
    assert {path.parent for path in tmp_path.rglob("*.*")} == {tmp_path / "cache"}
    geo.requests.clear()
    ma.read("GSE7", platform="GPL9")
    assert not geo.requests


def test_a_superseries_lists_its_series(geo):
    parts = "".join(f'!Series_relation\t"SuperSeries of: GSE{n}"\n' for n in (5, 6))
    geo.add("GSE7", "matrix", "GSE7_series_matrix.txt.gz", matrix(extra=parts))
    with pytest.raises(ma.InputError, match=r"SuperSeries.*GSE5, GSE6"):
        ma.read("GSE7")
    assert len(ma.read("GSE7", platform="GPL9").X) == 6


@pytest.mark.parametrize("organism", ["Homo sapiens", "Mus musculus"])
def test_human_rna_seq_gets_ncbis_counts(geo, organism):
    empty = matrix(values=[], library_strategy="RNA-Seq", data_row_count="0", organism_ch1=organism)
    geo.add("GSE7", "matrix", "GSE7_series_matrix.txt.gz", empty)
    counts = np.random.default_rng(0).poisson(np.arange(300)[:, None], (300, 6))
    table = pd.DataFrame(counts, range(1, 301), ["GSM99", *SAMPLES[:0:-1]]).rename_axis("GeneID")
    name = "GSE7_raw_counts_GRCh38.p13_NCBI.tsv.gz"
    path = f"{WEB}/download/?type=rnaseq_counts&acc=GSE7&format=file&file={name}"
    geo.replies[path] = gzip.compress(table.to_csv(sep="\t").encode())
    if organism != "Homo sapiens":
        with pytest.raises(ma.InputError, match="supplementary files"):
            ma.read("GSE7")
        return
    with pytest.warns(UserWarning, match="no counts for 'GSM1'"):
        data = ma.read("GSE7")
    np.testing.assert_array_equal(data.X.T, table[SAMPLES[1:]])
    assert data.scale == "counts" and list(data.samples["tissue"]) == TISSUES[1:]


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (
            "Accession &quot;GSE7&quot; is currently private and is scheduled to be released on\n"
            "<b>Jun 01, 2031</b>.",
            "GSE7 is private until Jun 01, 2031",
        ),
        ('Accession "GSE7" was deleted by the GEO staff on May 02, 2020', "GSE7 was deleted"),
        ('Could not find a public or private accession "GSE7"', "GSE7 is unknown to GEO"),
        (CAPTCHA.decode(), "status 404"),
    ],
)
def test_a_record_that_is_not_public_says_why(geo, tmp_path, page, message):
    geo.add_query("GSE7", "brief", f"<html><body>{page}</body></html>")
    said = run("info GSE7")
    assert said.exit_code == 1 and message in said.stderr and "https://" in said.stderr
    assert not list((tmp_path / "cache").iterdir())


def test_a_busy_server_is_not_taken_for_an_unknown_record(geo):
    geo.replies[geo.matrix] = Reply(status=503)
    with pytest.raises(ma.InputError, match=r"status 503.*GSE12345_series_matrix"):
        ma.read("GSE12345")


def test_the_command_that_info_suggests_runs_and_records_its_downloads(geo):
    merge = "--group tissue --merge 'tumour=metastatic, liver,primary'"
    said = run(f"info GSE12345 {merge}").output
    assert "Title: Liver" in said and "\x1b" not in said and "tumour (4), normal (2)" in said
    assert run(said.partition("Next: microarray")[2] + " --only genes").exit_code == 0
    summary = json.loads(Path("results/summary.json").read_text("utf-8"))
    assert summary["design"]["sizes"] == {"normal": 2, "tumour": 4}
    page = Path("results/report.html").read_text("utf-8")
    for record, path in zip(summary["input"]["downloads"], (geo.matrix, geo.curated), strict=True):
        assert record["address"] == f"https:/{path}"
        assert record["sha256"] == hashlib.sha256(geo.replies[path]).hexdigest()
        assert f"{record['address']} on {record['date']} (SHA-256 {record['sha256']})" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--merge a=normal", "needs --group"),
        ("--group tissue --merge normal", "NEW=OLD"),
        ("--group tissue --merge a=norml", "No sample has 'norml'"),
        ("--group tissue --merge a=normal --merge b=normal", "twice"),
    ],
)
def test_a_faulty_merge_is_refused(geo, options, message):
    assert message in run(f"info GSE12345 {options}").stderr


def test_the_sample_sheet_is_written_and_read_back(geo):
    assert "--samples s.tsv" in run("info GSE12345 --write-samples s.tsv").output
    Path("s.tsv").write_text(Path("s.tsv").read_text().replace("primary", "normal"))
    assert "normal (4)" in run("info GSE12345 --samples s.tsv").output
    assert "exists" in run("info GSE12345 --write-samples s.tsv").stderr


def test_gds507_gives_the_tables_of_its_files(geo):
    files = [public_file(f"formats/{name}") for name in ("GDS507.soft.gz", "GPL97.annot.gz")]
    geo.add("GDS507", "soft", files[0].name, files[0].read_bytes())
    geo.add("GPL97", "annot", files[1].name, files[1].read_bytes())
    options = "--group 'disease state' --only genes --out"
    assert run(f"analyze '{files[0]}' --platform '{files[1]}' {options} files").exit_code == 0
    assert run(f"analyze GDS507 {options} GDS507").exit_code == 0
    tables = [{p.name: p.read_bytes() for p in Path(f).glob("*.tsv")} for f in ("files", "GDS507")]
    assert tables[0] == tables[1] and "genes.tsv" in tables[0]
    assert run("info GDS507").exit_code == 0 and len(geo.requests) == 2


@pytest.mark.parametrize("options", ["--merge tumour=primary", "--where tissue!=normal"])
def test_the_next_command_takes_the_sheet_that_was_written(geo, options):
    shown = run(f"info GSE12345 --group tissue {options} --write-samples s.tsv").output
    given = shown.split("Next: microarray analyze")[1].removesuffix("--out results\n")
    again = run("info" + given.replace("'", ""))
    assert again.exit_code == 0, again.stderr
    assert again.output.splitlines()[0] in shown
