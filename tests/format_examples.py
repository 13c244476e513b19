"""One small study, written by hand in every format that is read."""

import gzip
import io

import numpy as np
import openpyxl
import xlwt

GENES = ["01005", "1007", "NA", "SEPT2", "IFNγ", "SEPT2", "p7_at"]
SAMPLES = ["GSM1", "GSM2", "GSM3", "GSM4"]
CLASSES = ["tumor", "tumor", "normal", "normal"]
VALUES = np.array(
    [
        [7.125, 8.5, 6.25, 9.75],
        [-666, 0.5, 1234.5, 3.25],
        [1.5, np.nan, 2.5, 3.5],
        [4.25, 5.5, 6.75, 7.5],
        [10.5, 11.25, 12.5, np.nan],
        [2.75, 3.5, 4.25, 5.5],
        [-0.25, 0.75, -1.5, 2.25],
    ]
)


def cells(missing="NA"):
    return [[missing if np.isnan(v) else f"{v:g}" for v in row] for row in VALUES]


def grid(missing="NA"):
    return [["gene", *SAMPLES], *([g, *row] for g, row in zip(GENES, cells(missing), strict=True))]


def joined(rows, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in rows)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def old_workbook(rows):
    book, stream = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(stream)
    return stream.getvalue()


def typed_grid():
    rows = [[None if np.isnan(v) else v for v in row] for row in VALUES.tolist()]
    return [["gene", *SAMPLES], *([g, *row] for g, row in zip(GENES, rows, strict=True))]


def gct():
    rows = [[name, "about it", *rest] for name, *rest in grid("")[1:]]
    return joined([["#1.2"], ["7", "4"], ["Name", "Description", *SAMPLES], *rows])


def gct13():
    rows = [[name, "SYM", "12", *rest] for name, *rest in grid("NaN")[1:]]
    top = [["#1.3"], ["7", "4", "2", "1"], ["id", "gene_symbol", "chr", *SAMPLES]]
    return joined([*top, ["class", "na", "na", *CLASSES], *rows])


def with_calls(values, call="P"):
    return [cell for value in values for cell in (value, call)]


def res():
    rows = [["about it", name, *with_calls(rest)] for name, *rest in grid("")[1:]]
    header = ["Description", "Accession", *with_calls(SAMPLES, "")[:-1]]
    return joined([header, ["", *with_calls(["scale factor=1"] * 4, "")], ["7"], *rows])


def pcl():
    rows = [[name, "about it", "1", *rest] for name, *rest in grid("")[1:]]
    return joined([["YORF", "NAME", "GWEIGHT", *SAMPLES], ["EWEIGHT", "", "", *"1111"], *rows])


def cdt():
    rows = [[f"GENE{i}X", g, "about it", "1", *rest] for i, (g, *rest) in enumerate(grid("")[1:])]
    arrays = ["AID", "", "", "", *(f"ARRY{i}X" for i in range(4))]
    return joined([["GID", "UID", "NAME", "GWEIGHT", *SAMPLES], arrays, *rows])


def magetab(types=("Signal", "Call"), second="P"):
    names = ["Hybridization REF", *(name for name in SAMPLES for _ in types)]
    rows = [[name, *with_calls(rest, second)] for name, *rest in grid("null")[1:]]
    return joined([names, ["Reporter REF", *types * 4], *rows])


def series_matrix(characteristics=None, platforms=("GPL1",) * 4):
    def line(name, values):
        return [name, *(f'"{value}"' for value in values)]

    characteristics = characteristics or [[f"class: {label}" for label in CLASSES]]
    return joined(
        [
            line("!Series_title", ["A study"]),
            [],
            line("!Sample_title", "abcd"),
            line("!Sample_geo_accession", SAMPLES),
            *(line("!Sample_characteristics_ch1", row) for row in characteristics),
            line("!Sample_platform_id", platforms),
            ["!series_matrix_table_begin"],
            line('"ID_REF"', SAMPLES),
            *([f'"{name}"', *rest] for name, *rest in grid("")[1:]),
            ["!series_matrix_table_end"],
        ]
    )


def gds():
    subsets = "".join(
        f"^SUBSET = GDS1_{i}\n!subset_description = {label}\n!subset_sample_id = {members}\n"
        "!subset_type = class\n"
        for i, (label, members) in enumerate([("tumor", "GSM1,GSM2"), ("normal", "GSM4,GSM3")])
    )
    rows = [[name, "SYM", *rest] for name, *rest in grid("null")[1:]]
    return (
        "^DATABASE = Geo\n^DATASET = GDS1\n!dataset_platform = GPL1\n!dataset_sample_count = 4\n"
        f"!dataset_feature_count = 7\n{subsets}^DATASET = GDS1\n#ID_REF = probe\n"
        f"!dataset_table_begin\n{joined([['ID_REF', 'IDENTIFIER', *SAMPLES], *rows])}"
        "!dataset_table_end\n"
    )


PROBES = [f"p{i}" for i in range(7)]


def platform(accession="GPL1"):
    rows = [["ID", "Gene Title", "Gene Symbol"], *([p, '5" end', p.upper()] for p in PROBES)]
    return f"^PLATFORM = {accession}\n!platform_table_begin\n{joined(rows)}!platform_table_end\n"


def family(platforms=("GPL1",) * 4):
    """Its probes are `PROBES`, which do not repeat. Later samples list them backwards."""
    text = "^DATABASE = GeoMiame\n^SERIES = GSE1\n"
    text += "".join(f"!Series_sample_id = {name}\n" for name in SAMPLES)
    text += "".join(map(platform, dict.fromkeys(platforms)))
    for i, name in enumerate(SAMPLES):
        rows = [[p, "P", row[i]] for p, row in zip(PROBES, cells(""), strict=True)]
        text += (
            f"^SAMPLE = {name}\n!Sample_characteristics_ch1 = class: {CLASSES[i]}\n"
            f"!Sample_platform_id = {platforms[i]}\n!Sample_data_row_count = 7\n#VALUE = RMA\n"
            f"!sample_table_begin\nID_REF\tABS_CALL\tVALUE\n{joined(rows[:: -1 if i else 1])}"
            "!sample_table_end\n"
        )
    return text


def sdrf():
    header = ["Source Name", "Characteristics [class]", "Protocol REF", "Hybridization Name"]
    return joined([header, *([f"x{n}", c, "P1", n] for n, c in zip(SAMPLES, CLASSES, strict=True))])


def sheet():
    return [["sample", "class"], *map(list, zip(SAMPLES, CLASSES, strict=True))]


MATRICES = {
    "tsv": lambda: joined(grid()),
    "csv": lambda: joined(grid(), ","),
    "gzip": lambda: gzip.compress(joined(grid()).encode(), mtime=0),
    "utf16": lambda: joined(grid()).encode("utf-16"),
    "xlsx": lambda: workbook(data=typed_grid()),
    "xls": lambda: old_workbook(typed_grid()),
    "gct": gct,
    "gct13": gct13,
    "res": res,
    "pcl": pcl,
    "cdt": cdt,
    "magetab": magetab,
    "series_matrix": series_matrix,
    "gds": gds,
    "family": family,
}
LABELS = {
    "sheet": lambda: joined(sheet(), ","),
    "xlsx": lambda: workbook(samples=sheet()),
    "cls": lambda: "4 2 1\n# tumor normal\n0 0 1 1\n",
    "sdrf": sdrf,
    "series_matrix": series_matrix,
    "family": family,
}


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def saved(folder, content, name="data"):
    """The name has no ending, so the format has to be told from the content."""
    (folder / name).write_bytes(as_bytes(content))
    return folder / name
