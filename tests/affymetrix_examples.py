"""A small chip and its scans, written by hand in each of Affymetrix's formats."""

import io
import struct
import tarfile
import zipfile

import numpy as np

COLS, ROWS = 48, 40
SIZES = [1, 2, 3, 24, 45, *[11, 16] * 25]
NAMES = [f"{100 + i}_at" for i in range(len(SIZES))]
STARTS = np.cumsum([0, *SIZES])
# Each probe pair's perfect match and mismatch. RandomState's stream never changes.
PAIRS = np.random.RandomState(0).permutation(COLS * ROWS)[: 2 * STARTS[-1]].reshape(-1, 2)


def intensities(seed, effect=0.0):
    """The first ten sets change by `effect`, in log2."""
    chip, rng = np.random.RandomState(1), np.random.RandomState(100 + seed)
    levels = chip.normal(6, 2, len(SIZES)) + effect * (np.arange(len(SIZES)) < 10)
    logs = np.repeat(levels, SIZES) + chip.normal(0, 0.7, len(PAIRS))
    values = rng.normal(100, 10, COLS * ROWS)
    values[PAIRS[:, 0]] += 2 ** (logs + rng.normal(0, 0.2, len(PAIRS)))
    return (values * rng.uniform(0.7, 1.4)).round(1)


def _scanner(chip):
    return f"[1..9]  x:CLS=9 RWS=9  2.0 02/25/ 0 10:35:25   \x14  \x14 {chip}.1sq \x14 6"


def _header(chip, cols):
    corners = "".join(f"GridCorner{corner}=1 1\r\n" for corner in ("UL", "UR", "LR", "LL"))
    return (
        f"Cols={cols}\r\nRows={COLS * ROWS // cols}\r\n{corners}DatHeader={_scanner(chip)}\r\n"
        "Algorithm=Percentile\r\nAlgorithmParameters=Percentile:75\r\n"
    )


def text_cel(values, chip="Tiny", cols=COLS):
    cells = "".join(
        f"{i % cols:3}\t{i // cols:3}\t{value:.1f}\t1.0\t 16\r\n" for i, value in enumerate(values)
    )
    return (
        f"[CEL]\r\nVersion=3\r\n\r\n[HEADER]\r\n{_header(chip, cols)}\r\n[INTENSITY]\r\n"
        f"NumberCells={len(values)}\r\nCellHeader=X\tY\tMEAN\tSTDV\tNPIXELS\r\n{cells}\r\n"
        "[MASKS]\r\nNumberCells=0\r\nCellHeader=X\tY\r\n\r\n"
        "[OUTLIERS]\r\nNumberCells=2\r\nCellHeader=X\tY\r\n1\t1\r\n2\t2\r\n"
    ).encode()


def binary_cel(values, chip="Tiny"):
    texts = (text.encode() for text in (_header(chip, COLS), "Percentile", ""))
    return b"".join(
        [
            struct.pack("<5i", 64, 4, ROWS, COLS, len(values)),
            *(struct.pack("<i", len(text)) + text for text in texts),
            struct.pack("<4i", 2, 1, 0, 0),
            *(struct.pack("<ffh", value, 1, 16) for value in values),
            struct.pack("<hh", 1, 1),
        ]
    )


def console_cel(values, chip="Tiny"):
    def number(value):
        return struct.pack(">I", value)

    def wide(text):
        return number(len(text)) + text.encode("utf-16-be")

    def header(kind, fields, parents):
        named = (
            wide(f"affymetrix-{name}") + number(len(value)) + value + wide("text/plain")
            for name, value in fields.items()
        )
        start = number(len(kind)) + kind + number(0) + wide("") + wide("en-US")
        return b"".join([start, number(len(fields)), *named, number(len(parents)), *parents])

    parent = header(b"scan", {"scan-date": "2000-02-25T10:35".encode("utf-16-be")}, [])
    fields = {"array-type": chip.encode("utf-16-be") + bytes(8)}
    fields |= {"cel-cols": number(COLS) + bytes(12), "cel-rows": number(ROWS) + bytes(12)}
    headers = header(b"affymetrix-calvin-intensity", fields, [parent])
    data = b";\x01" + number(1) + number(10 + len(headers)) + headers
    data += number(0) + number(len(data) + 16) + number(2) + wide("")
    for name, column in ("Intensity", values), ("StdDev", np.ones(len(values))):
        about = wide(name) + number(0) + number(1) + wide(name) + b"\6" + number(4)
        start = len(data) + 12 + len(about)
        data += number(start) + number(start + 4 * len(column)) + about + number(len(column))
        data += np.asarray(column, ">f4").tobytes()
    return data


def _units():
    """Each set's name, and its cells as x, y, probe's base and target's, in changing order."""
    for name, first, last in zip(NAMES, STARTS, STARTS[1:], strict=False):
        cells = []
        for atom, (match, mismatch) in enumerate(PAIRS[first:last]):
            target, partner = "ACGT"[atom % 4], "TGCA"[atom % 4]
            pair = (match, partner), (mismatch, target)
            cells += [(atom, i % COLS, i // COLS, b, target) for i, b in pair[:: (-1) ** atom]]
        yield name, cells


def text_cdf():
    text = (
        f"[CDF]\nVersion=GC3.0\n\n[Chip]\nName=Tiny\nRows={ROWS}\nCols={COLS}\n"
        f"NumberOfUnits={len(NAMES)}\nMaxUnit={len(NAMES)}\nNumQCUnits=0\nChipReference=\n"
    )
    for unit, (name, cells) in enumerate(_units(), start=1):
        sizes = f"NumAtoms={len(cells) // 2}\nNumCells={len(cells)}"
        text += (
            f"\n[Unit{unit}]\nName=NONE\nDirection=2\n{sizes}\nUnitNumber={unit}\nUnitType=3\n"
            f"NumberBlocks=1\n\n[Unit{unit}_Block1]\nName={name}\nBlockNumber=1\n{sizes}\n"
            f"StartPosition=0\nStopPosition={len(cells) // 2 - 1}\n"
            "CellHeader=X\tY\tPROBE\tFEAT\tQUAL\tEXPOS\tPOS\tCBASE\tPBASE\tTBASE\tATOM\tINDEX\t"
            "CODONIND\tCODON\tREGIONTYPE\tREGION\n"
        )
        for i, (atom, x, y, probe, target) in enumerate(cells, start=1):
            text += (
                f"Cell{i}={x}\t{y}\tN\tcontrol\t{name}\t{atom}\t13\t{target}\t{probe}\t{target}\t"
                f"{atom}\t{y * COLS + x}\t-1\t-1\t99\t\n"
            )
    return text.encode()


def binary_cdf(version=1, unit_type=1):
    units = []
    for name, cells in _units():
        n = len(cells)
        unit = struct.pack("<HBiiiiB", unit_type, 2, n // 2, 1, n, 0, 2)
        unit += struct.pack("<iiBBii64s", n // 2, n, 2, 2, 0, 0, name.encode())
        unit += bytes([0, 4, 6, 6][version - 1])
        for atom, x, y, probe, target in cells:
            unit += struct.pack("<iHHi2s", atom, x, y, atom, (probe + target).lower().encode())
            unit += bytes(4 if version > 1 else 0)
        units.append(unit)
    top = struct.pack("<ii", 67, version)
    top += struct.pack("<i4s32xBi4s", 4, b"guid", 1, 4, b"Tiny") if version == 4 else b""
    top += struct.pack("<HHiii", COLS, ROWS, len(units), 0, 0)
    top += b"".join(name.encode().ljust(64, b"\0") for name in NAMES)
    places = len(top) + 4 * len(units) + np.cumsum([0, *map(len, units[:-1])])
    return top + places.astype("<i4").tobytes() + b"".join(units)


def probe_table():
    rows = zip(np.repeat(NAMES, SIZES), PAIRS[:, 0], strict=True)
    lines = [f"{name}\t{i % COLS}\t{i // COLS}\tACGT\n" for name, i in rows]
    return ("Probe Set Name\tProbe X\tProbe Y\tProbe Sequence\n" + "".join(lines[::-1])).encode()


def tar_of(files, mode="w"):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


CELS = {"text": text_cel, "binary": binary_cel, "console": console_cel}
LAYOUTS = {
    "text": text_cdf,
    "windows": lambda: text_cdf().replace(b"\n", b"\r\n"),
    "binary": binary_cdf,
    "binary 2": lambda: binary_cdf(2),
    "binary 3": lambda: binary_cdf(3),
    "binary 4": lambda: binary_cdf(4),
    "table": probe_table,
    "titled": lambda: b"Probes of Tiny\r\r" + probe_table().replace(b"\n", b"\r"),
    "csv": lambda: b"\xef\xbb\xbf" + probe_table().replace(b"\t", b",").replace(b"\n", b"\r\n"),
}
