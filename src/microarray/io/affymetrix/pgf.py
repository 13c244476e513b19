"""The library files of Gene ST, Exon and Clariom chips.

A PGF lists each probe set's probes, a CLF has their places, and an MPS joins probe sets into
transcript clusters.
"""

import io
import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from microarray.core.arrays import Ints
from microarray.core.errors import InputError, listed, note
from microarray.io.affymetrix.cel import damage_reported, whole
from microarray.io.archives import Member

_HEADER_BYTES = 1 << 16
_SIGNS = {
    "PGF": rb"#%pgf_format_version|#%header2=\s*probe_id",
    "CLF": rb"#%clf_format_version|#%header0=probe_id\tx\ty|\nprobe_id\tx\ty\s*\n",
    "MPS": rb"probeset_id\t.*probeset_list",
}


def kind_of(start: bytes) -> str:
    """One of PGF, CLF and MPS, or empty."""
    return next((kind for kind, sign in _SIGNS.items() if re.search(sign, start)), "")


def sorted_out(members: list[Member]) -> dict[str, list[Member]]:
    """Those that are library files, by their kind."""
    files: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        with member.opened() as content:
            if kind := kind_of(content.start() + content.stream.read(_HEADER_BYTES)):
                files[kind].append(member)
            elif re.search(r"\.(pgf|clf|mps)\b", member.name, re.IGNORECASE):
                raise InputError("It is damaged: it lacks the header of a PGF, CLF or MPS file.")
    return files


def read(
    files: dict[str, list[Member]],
) -> tuple[str, list[str], tuple[int, int], list[str], NDArray[Any]]:
    """The PGF's name, the chip's names and size, the sets' names, and each probe's x, y and set."""
    for kind in _SIGNS:
        if len(files[kind]) > 1:
            raise InputError(f"Give one {kind} file, not {listed(m.name for m in files[kind])}.")
        if not files[kind] and kind != "MPS":
            raise InputError(f"The layout lacks its {kind} file. Give each file as --platform.")
    with files["PGF"][0].opened() as content, damage_reported("layout"):
        chips = _stated(data := whole(content), "chip_type")
        ids, names, starts, probes = _probe_sets(data)
    for member in files["MPS"]:
        with member.opened() as content, damage_reported("layout"):
            names, clusters, sets = _clusters(_of_chips(whole(content), chips), ids)
    if not files["MPS"]:
        clusters = sets = np.arange(len(ids))
        if sum(map(str.isdigit, names)) > len(names) / 2:
            note("The values are of probe sets. For genes, add the chip's MPS file as --platform.")
    sizes = np.diff(starts)[sets]
    chosen = np.repeat(starts[sets] - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
    with files["CLF"][0].opened() as content, damage_reported("layout"):
        size, places = _places(_of_chips(whole(content), chips), probes[chosen])
    cells = np.column_stack([places, np.repeat(clusters, sizes)])
    return files["PGF"][0].name, chips, size, names, cells


def _stated(data: bytes, key: str) -> list[str]:
    return re.findall(rf"#%{key}=(.*\S)", data[:_HEADER_BYTES].decode("latin-1"))


def _of_chips(data: bytes, chips: list[str]) -> bytes:
    own = _stated(data, "chip_type")
    if own and chips and not set(own) & set(chips):
        raise InputError(f"It is for the chip {own[0]}, but the PGF file is for {chips[0]}.")
    return data


def _probe_sets(data: bytes) -> tuple[Ints, list[str], Ints, Ints]:
    """The sets' numbers and names, and where each starts among the perfect-match probes."""
    set_titles, probe_titles = ("".join(_stated(data, f"header{n}")).split() for n in (0, 2))
    if "type" not in probe_titles:
        raise ValueError("its header does not say which column has the probes' types")
    # The depth of its indent says what a line is: a probe set, an atom or a probe.
    if stray := re.search(rb"\n(?!\t{0,2}\d{1,12}(?:\t|\r?\n)|#|\r?\n|\Z)(.{0,40})", data):
        raise ValueError(f"a line starts with {stray[1].decode('latin-1')!r}")
    first, *blocks = re.split(rb"\n(?=\d)", data)
    last = data[-1000:].rstrip(b"\r\n").rpartition(b"\n")[2]
    is_ended = data.endswith(b"\n") or last.count(b"\t") > len(probe_titles)
    if not blocks or b"\n\t" in first or not (last.startswith(b"\t\t") and is_ended):
        raise ValueError("it does not run from a probe set to a probe")
    is_perfect = re.compile(
        rb"\n\t\t(\d+)(?:\t[^\t\n]*){%d}\tpm" % (probe_titles.index("type") - 1)
    )
    ids, names, sizes = [], [], [0]
    probes: list[int] = []
    for block in blocks:
        cells = block.partition(b"\n")[0].decode("latin-1").rstrip("\r").split("\t")
        # Clariom's annotations go by these names, and those of older chips by the numbers.
        name = dict(zip(set_titles, cells, strict=False)).get("probeset_name", "")
        ids.append(int(cells[0]))
        names.append(name if name[:1].isalpha() else cells[0])
        probes += map(int, is_perfect.findall(block))
        sizes.append(len(probes))
    if len(set(ids)) < len(ids):
        raise ValueError("two probe sets have the same number")
    return np.array(ids), names, np.array(sizes), np.array(probes, np.intp)


def _clusters(data: bytes, ids: Ints) -> tuple[list[str], Ints, Ints]:
    """The clusters' names, and for each of their probe sets the cluster and its place in `ids`."""
    body = io.StringIO(data.decode("utf-8-sig", "replace"))
    table = pd.read_csv(body, sep="\t", comment="#", dtype=str, usecols=lambda _: True)
    if table.filter(["probeset_list", "probe_count"]).isna().any(axis=None):
        raise ValueError("a row lacks its probe sets or their count")
    if not {"probeset_id", "probeset_list"} <= set(table) or not table["probeset_id"].is_unique:
        raise ValueError("it must have one probeset_list for each probeset_id")
    names = table.get("transcript_cluster_id", table["probeset_id"]).fillna(table["probeset_id"])
    members = table["probeset_list"].str.split().explode()
    sets = pd.Index(ids).get_indexer(pd.Index(members.astype(np.int64)))
    if (sets < 0).any():
        raise InputError(
            f"It has probe sets that the PGF file lacks ({listed(members[sets < 0], 3)}). That is "
            "cut off, or the two are of different chips or releases."
        )
    return [name.strip() for name in names.fillna("")], members.index.to_numpy(), sets


def _places(data: bytes, probes: Ints) -> tuple[tuple[int, int], Ints]:
    """The chip's columns and rows, and the probes' x and y."""
    if not (_stated(data, "cols") and _stated(data, "rows")):
        raise ValueError("its header does not state the chip's rows and columns")
    cols, rows = (int(_stated(data, key)[0]) for key in ("cols", "rows"))
    if (first := _stated(data, "sequential")) and _stated(data, "order") == ["col_major"]:
        y, x = np.divmod(probes - int(first[0]), max(cols, 1))
    else:
        body = io.BytesIO(data.replace(b"\nprobe_id", b"\n#"))
        table = pd.read_csv(body, sep="\t", comment="#", names=range(3), dtype=float).dropna()
        table = table.clip(-1, 2**40).astype(np.int64)
        x, y = table.set_index(0).reindex(probes, fill_value=-1).to_numpy().T
    if len(lost := probes[(x < 0) | (x >= cols) | (y < 0) | (y >= rows)]):
        raise InputError(
            f"It has no place for probe {lost[0]} of the PGF file on its {cols} × {rows} cells. "
            "It is cut off, or the two are of different chips."
        )
    return (cols, rows), np.column_stack([x, y])
