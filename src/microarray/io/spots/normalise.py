"""From each array's spots to one matrix: of log ratios for two colours, of log2 values for one."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, counted, listed, note
from microarray.io import archives, limits
from microarray.io.normexp import check_range, fit_normexp, log_quantiles
from microarray.io.options import Found, Options
from microarray.io.spots import files
from microarray.io.spots.files import Spots
from microcore.lowess import lowess_points

_SPAN = 0.3
_LEAST_SPOTS = 50  # a curve through fewer would follow the genes' own changes
_MOST_SPOTS_PLOTTED = 10_000
_OFFSETS = {1: 16, 2: 50}  # by the number of colours
_NO_CONTROL = r"(0(\.0*)?|false)?"


@dataclass(frozen=True)
class Method:
    """The options of `read_spots`."""

    background: str = "normexp"
    offset: float | None = None
    scale_arrays: bool = False
    all_spots: bool = False
    options: Options = field(default_factory=Options)


@dataclass(frozen=True, eq=False)
class Normalised:
    found: Found
    files: list[str]
    methods: str
    ma_values: dict[str, Floats]  # empty for one colour


def normalised(paths: list[Path], gals: list[Path], method: Method) -> Normalised:
    first, layout = "", None
    arrays: list[tuple[str, Floats, Bools, Floats | None]] = []
    for member in archives.members(paths, files.SPOTS):
        with member.opened() as content:
            spots = files.read(content, method.options, only_ids=layout is not None)
            if layout is None:
                first, layout = member.name, spots
                if method.offset is None:
                    usual = _OFFSETS[len(spots.foreground)]
                    method = replace(method, offset=usual if method.background == "normexp" else 0)
            _check_same_design(spots, layout, first)
            flagged = spots.flagged & (not method.all_spots)
            values, plotted = _within_array(spots, flagged, method)
            arrays.append((member.name, values, flagged, plotted))
        limits.check_shape(len(flagged), len(arrays))
    assert layout is not None
    if not gals and "id" not in layout.texts:
        gals = [path for path in paths if archives.is_collection(path)]
    if len(lists := list(archives.members(gals, files.GALS))) > 1:
        raise InputError(f"Give one of {listed(gal.name for gal in lists)} as --platform.")
    for gal in lists:
        with gal.opened() as content:
            layout = files.with_gal(layout, content)
    names, rows, flags, plots = zip(*sorted(arrays, key=lambda array: array[0]), strict=True)
    samples, matrix = archives.sample_names(list(names), files.NAMED), np.array(rows)
    if len(layout.foreground) == 1:
        matrix = log_quantiles(matrix)
    matrix[np.array(flags)] = np.nan
    if method.scale_arrays and len(layout.foreground) == 2:
        spreads = np.nanmedian(np.abs(matrix), axis=1, keepdims=True)
        matrix *= np.exp(np.log(spreads).mean()) / spreads
    is_merged = "control" in layout.texts and "id" in layout.texts and not method.all_spots
    found = _as_found(matrix.T, layout, samples, is_merged)
    ma_values = {name: plot for name, plot in zip(samples, plots, strict=True) if plot is not None}
    methods = _methods(layout, method, int(np.sum(flags)), is_merged)
    return Normalised(found, list(names), methods, ma_values)


def _check_same_design(spots: Spots, layout: Spots, first: str) -> None:
    def described(array: Spots) -> str:
        colours = counted(len(array.foreground), "colour")
        return f"{files.described(array.places)} in {colours}, from {array.program}"

    if described(spots) != described(layout) or not np.array_equal(spots.places, layout.places):
        raise InputError(
            f"It has {described(spots)}, but {first} has {described(layout)}. One is cut off, or "
            "they are different array designs, which must be read separately."
        )
    own, usual = spots.texts.get("id", []), layout.texts.get("id", [])
    if own != usual:
        pair = next(((a, b) for a, b in zip(own, usual, strict=False) if a != b), ("", ""))
        raise InputError(
            f"Its probes are not those of {first}: it has {pair[0]!r} for {pair[1]!r}. Different "
            "array designs must be read separately."
        )


def _within_array(spots: Spots, flagged: Bools, method: Method) -> tuple[Floats, Floats | None]:
    """One colour's signals; or two colours' normalised M, and some spots' A, raw M and M."""
    signals = spots.foreground - spots.background
    check_range(signals)
    # Spots that were flagged as too faint are the best evidence of the background.
    if method.background == "normexp":
        signals = np.array([fit_normexp(channel).signal(channel) for channel in signals])
    signals += method.offset or 0
    signals[signals <= 0] = np.nan
    usable = np.flatnonzero(~flagged & ~np.isnan(signals).any(axis=0))
    if len(usable) < _LEAST_SPOTS:
        raise InputError(
            f"It has {counted(len(usable), 'usable spot')}; normalisation needs {_LEAST_SPOTS}."
        )
    if len(signals) == 1:
        return signals[0], None
    red, green = np.log2(signals[:, usable])
    A, M = (red + green) / 2, red - green
    blocks = np.split(np.arange(len(M)), np.flatnonzero(np.diff(spots.places[usable, 0])) + 1)
    trend = _loess(A, M) if min(map(len, blocks)) < _LEAST_SPOTS else np.empty(len(M))
    for block in blocks:
        if len(block) >= _LEAST_SPOTS:
            trend[block] = _loess(A[block], M[block])
    ratios = np.full(len(flagged), np.nan)
    ratios[usable] = M - trend
    some = slice(None, None, 1 + len(M) // _MOST_SPOTS_PLOTTED)
    return ratios, np.array([A[some], M[some], (M - trend)[some]], np.float32)


def _loess(A: Floats, M: Floats) -> Floats:
    return np.interp(A, *lowess_points(A, M, _SPAN))


def _as_found(values: Floats, layout: Spots, samples: list[str], is_merged: bool) -> Found:
    texts = pd.DataFrame(layout.texts, range(len(values)), dtype=object)
    if is_merged:
        is_gene = texts.pop("control").str.fullmatch(_NO_CONTROL, case=False).to_numpy(bool)
        is_gene = is_gene & (texts["id"] != "").to_numpy()
        if not is_gene.any():
            raise InputError("All the arrays' spots are controls, or have no probe name.")
        probes = texts.loc[is_gene, "id"].to_numpy()
        values = pd.DataFrame(values[is_gene]).groupby(probes, sort=False).mean().to_numpy()
        texts = texts[is_gene].drop_duplicates("id")
    else:
        texts["spot"] = [f"{b}.{r}.{c}" for b, r, c in layout.places.astype(int).tolist()]
    if "id" not in texts:
        note("The spots are named by block, row and column. For genes, give the GAL as --platform.")
    elif layout.program == files.AGILENT and "symbol" in texts:  # its word for no known gene
        texts["symbol"] = texts["symbol"].mask(texts["symbol"] == texts["id"], "")
    genes = texts.pop("id" if "id" in texts else "spot").tolist()
    columns = [(str(title), cells.tolist()) for title, cells in texts.items()]
    said = "log2 ratios" if len(layout.foreground) == 2 else "log2 intensities"
    return Found(np.array(values, order="C"), genes, samples, columns, processing=said)


def with_distinct_names(found: Found) -> Found:
    """Spots that share an ID, or have none, get their place after it."""
    if (places := dict(found.gene_columns).get("spot")) is None:
        return found
    shared = pd.Index(found.genes).duplicated(keep=False)
    names = [
        f"{name}:{place}".lstrip(":") if is_shared or not name else name
        for name, place, is_shared in zip(found.genes, places, shared, strict=True)
    ]
    return replace(found, genes=names)


def _methods(layout: Spots, method: Method, n_flagged: int, is_merged: bool) -> str:
    how = "by subtraction"
    if method.background == "normexp":
        how = "by normexp (Ritchie et al. 2007)"
    text = f"The spot intensities from {layout.program} were corrected for background {how}"
    text += f", with an offset of {method.offset:g}." if method.offset else "."
    if len(layout.foreground) == 1:
        text += " They were quantile-normalised and log2-transformed."
    else:
        loess = "print-tip loess" if np.ptp(layout.places[:, 0]) else "loess"
        text += f" Each array's log2 ratios were normalised by {loess} (Yang et al. 2002)"
        text += ", and scaled to one median absolute value." if method.scale_arrays else "."
    if n_flagged:
        text += f" {counted(n_flagged, 'flagged spot was', 'flagged spots were')} left out."
    if is_merged:
        text += " Control spots were then left out, and each probe's replicate spots averaged."
    return text
