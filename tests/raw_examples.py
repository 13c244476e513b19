"""Small made-up arrays in the formats of GenePix, Spot, Agilent, Illumina and Affymetrix's PGF."""

from pathlib import Path

import affymetrix_examples as chip
import numpy as np

PLACES = [(b, r, c) for b in range(1, 5) for r in range(1, 9) for c in range(1, 11)]
N = len(PLACES)
CHANGED = [5, 90, 170, 250]
CONTROLS = 20  # Agilent's first spots; each of its probes then has two
ILLUMINA = ["a1", "a2", "b1", "b2"]


def lines(rows):
    return "".join("\t".join(map(str, row)) + "\r\n" for row in rows)


def channels(seed, effect=0.0):
    """Red and green, and their backgrounds. `CHANGED` are redder by `effect`, in log2."""
    levels, rng = np.random.RandomState(0).exponential(800, N), np.random.RandomState(seed + 1)
    levels[::3], levels[CHANGED] = 1, 900
    bias = np.repeat([0.5, -0.3, 0, 0.8], N // 4) + 0.1 * np.log2(levels)
    M = bias + effect * np.isin(range(N), CHANGED) + rng.normal(0, 0.1, N)
    back = rng.normal(100, 5, (2, N))
    fore = back + levels * 2 ** (np.array([M, -M]) / 2) + rng.normal(10, 15, (2, N))
    return np.vstack([fore, back]).round().astype(int).T.tolist()


def gpr(seed, effect=0.0, flagged=(), waves=(635, 532)):
    titles = [f"F{w} Mean" for w in waves] + [f"B{w} Median" for w in waves]
    order = [{635: 0, 532: 1}[w] + part for part in (0, 2) for w in waves]
    rows = [["ATF", "1.0"], [1, 6 + len(titles)], ['"Type=GenePix Results 3"']]
    rows += [[f'"{t}"' for t in ["Block", "Column", "Row", "Name", "ID", *titles, "Flags"]]]
    for i, ((b, r, c), values) in enumerate(zip(PLACES, channels(seed, effect), strict=True)):
        cells = [values[k] for k in order]
        rows.append([b, c, r, f'"G{i}"', f'"p{i}"', *cells, -100 * (i in flagged)])
    return lines(rows)


def spot(seed):
    rows = [
        [
            "indexs",
            "grid.r",
            "grid.c",
            "spot.r",
            "spot.c",
            "Rmean",
            "Gmean",
            "morphR",
            "morphG",
            "badspot",
        ]
    ]
    for i, ((b, r, c), values) in enumerate(zip(PLACES, channels(seed), strict=True)):
        rows.append([i, (b + 1) // 2, 2 - b % 2, r, c, *values, 0])
    return lines(rows)


def gal(places=PLACES):
    rows = [["ATF", "1.0"], [1, 5], ['"Type=GenePix ArrayList V1.0"']]
    rows += [["Block", "Row", "Column", "ID", "Name"]]
    return lines(rows + [[*place, f"p{i}", f"G{i}"] for i, place in enumerate(places)])


def agilent(seed, dyes="rg"):
    titles = [f"{dye}{what}" for what in ("MedianSignal", "BGMedianSignal") for dye in dyes]
    order = ["rg".index(dye) + part for part in (0, 2) for dye in dyes]
    rows = [["TYPE", "text"], ["FEPARAMS", "Grid_Name"], ["DATA", "0123_D"], ["*"]]
    rows += [["TYPE", "integer"], ["STATS", "TotalNumFeatures"], ["DATA", N], ["*"], ["TYPE"]]
    rows += [
        ["FEATURES", "FeatureNum", "Row", "Col", "ControlType", "ProbeName", "GeneName", *titles]
    ]
    for i, values in enumerate(channels(seed)):
        names = [1, "Corner", "Corner"] if i < CONTROLS else [0, f"A_{i // 2}", f"G{i // 2}"]
        rows.append(["DATA", i + 1, i // 16 + 1, i % 16 + 1, *names, *(values[k] for k in order)])
    return lines(rows)


def beads():
    """The signals of the probes and of 200 negative controls, and the detection p-values."""
    rng = np.random.RandomState(5)
    levels = rng.exponential(500, (N, 1)) * (rng.uniform(size=(N, 1)) < 0.5)
    signals = (levels * [1, 1.4, 0.8, 1.1] + rng.normal(120, 15, (N, 4))).round(1)
    negatives = rng.normal(120, 15, (200, 4)).round(1)
    return signals, negatives, (negatives > signals[:, None]).mean(axis=1)


def profile(signal="{}.AVG_Signal", detection="{}.Detection Pval", change=lambda p: p):
    signals, _, p = beads()
    rows = [["ID_REF", *(form.format(name) for name in ILLUMINA for form in (signal, detection))]]
    pairs = np.stack([signals, np.round(change(p), 5)], axis=2).reshape(N, -1).tolist()
    return lines(rows + [[f"ILMN_{1000 + i}", *cells] for i, cells in enumerate(pairs)])


def control_profile(names=ILLUMINA):
    """With the samples in the opposite order."""
    rows = [["TargetID", "ProbeID", *(f"{name}.AVG_Signal" for name in names[::-1])]]
    rows += [["BIOTIN", 1, 4000.5, 4100.5, 4200.5, 4300.5]]
    return lines(rows + [["NEGATIVE", i + 2, *r[::-1]] for i, r in enumerate(beads()[1].tolist())])


def pgf(sets, name="Tiny"):
    """`sets` has each probe set's perfect-match probes. Each gets a mismatch too."""
    rows = [["#%pgf_format_version=1.0"], [f"#%chip_type={name}"]]
    rows += [["#%header0=probeset_id", "type"], ["#%header1=", "atom_id"]]
    rows += [["#%header2=", "", "probe_id", "type", "gc_count"]]
    for number, probes in sets.items():
        rows.append([number, "main"])
        for probe in probes:
            rows += [["", probe], ["", "", probe, "pm:st", 12], ["", "", 1, "mm:st", 12]]
    return lines(rows)


def clf(cols=chip.COLS, rows=chip.ROWS, name="Tiny", is_sequential=True):
    head = ["clf_format_version=1.0", f"chip_type={name}", f"rows={rows}", f"cols={cols}"]
    head += ["sequential=1", "order=col_major"] * is_sequential + ["header0=probe_id\tx\ty"]
    body = [] if is_sequential else [[i + 1, i % cols, i // cols] for i in range(cols * rows)][::-1]
    return lines([[f"#%{line}"] for line in head] + body)


def mps(clusters):
    rows = [["probeset_id", "transcript_cluster_id", "probeset_list", "probe_count"]]
    rows += [[i, name, " ".join(map(str, s)), 4] for i, (name, s) in enumerate(clusters.items())]
    return lines(rows)


def library():
    """The small chip of `affymetrix_examples`, with each of its sets as a cluster of two."""
    sets, clusters = {}, {}
    for i, probes in enumerate(np.split(chip.PAIRS[:, 0] + 1, chip.STARTS[1:-1])):
        sets[2 * i], sets[2 * i + 1] = probes[:2].tolist(), probes[2:].tolist()
        clusters[chip.NAMES[i]] = [2 * i, 2 * i + 1]
    return {"t.pgf": pgf(sets), "t.clf": clf(), "t.mps": mps(clusters)}


def clariom_library(table):
    """The PGF, CLF and MPS files for a table of Clariom S's clusters, sets and probes."""
    name, probes = "Clariom_S_Human", table.groupby("probeset_id")["probe_id"].agg(list)
    clusters = table.groupby("transcript_cluster_id")["probeset_id"].unique()
    return {
        f"{name}.pgf": pgf(probes.to_dict(), name),
        f"{name}.clf": clf(548, 548, name),
        f"{name}.mps": mps(clusters.to_dict()),
    }


def saved(folder, files):
    Path(folder).mkdir(exist_ok=True)
    for name, text in files.items():
        (Path(folder) / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return Path(folder)


def for_r():
    files = {f"{i}.gpr": gpr(i) for i in (0, 1)} | {"p.txt": profile(), "c.txt": control_profile()}
    return files | {f"{dyes}{i}.txt": agilent(i, dyes) for i in (0, 1) for dyes in ("g", "rg")}
