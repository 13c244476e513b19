"""RMA (Irizarry et al. 2003): from scans to a log2 value for each probe set and array."""

from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, listed
from microarray.core.matrix import Expression
from microarray.core.parallel import Progress, map_slices, waiting, worker_count
from microarray.core.scale import RMA
from microarray.core.scans import PERCENTILES, RmaFit, Scans
from microarray.io import archives, limits
from microarray.io.affymetrix import cel
from microarray.io.affymetrix.cel import Intensities, Scan
from microarray.io.affymetrix.layout import ChipLayout, advice
from microarray.io.options import Found
from microcore import rma as kernels
from microcore.quantiles import add_quantiles, assign_quantiles

Array = tuple[str, str, Intensities]
"""A file's name, its scan date, and its probes' values."""

# Each thread holds a whole scan, and more than these would only wait for the disk.
_MOST_READERS = 8


def summarized(
    paths: tuple[Path, ...],
    chip: ChipLayout | RmaFit | None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> tuple[Found, Scans, list[str]]:
    """The expression in the scans, and the files' names.

    Given an earlier fit, each scan is treated on its own, as that study's scans were.
    """
    with waiting(progress, "Reading scans"), closing(archives.members(paths, cel.SCANS)) as members:
        read, (chip_name, size, cells) = _read_all(members, chip, n_jobs)
    assert chip is not None
    names, dates, arrays = map(list, zip(*sorted(read, key=lambda array: array[0]), strict=True))
    samples = pd.Index(archives.sample_names(names, cel.SCANS), name="sample")

    known = chip if isinstance(chip, RmaFit) else None
    with waiting(progress, "Normalising"):
        quantiles = _normalize(arrays, known, n_jobs)
    levels, effects, errors = _polished(arrays, chip.starts, known, n_jobs, progress)
    fit = known or RmaFit(chip_name, size, chip.probe_sets, chip.starts, cells, quantiles, effects)
    columns = [("scan_date", dates)] if any(dates) else []
    found = Found(levels, fit.probe_sets, list(samples), [], columns, processing="RMA, log2")
    typical = np.median(levels, axis=1)
    rle = _percentiles((level - typical for level in levels.T), samples)
    return found, Scans(paths, fit, rle, _percentiles(errors.T, samples)), names


def as_fitted(X: Expression, fit: RmaFit | None) -> Expression:
    """`X`, summarised again with `fit` if it came from scans that had an RMA of their own."""
    if fit is None or not isinstance(X, Dataset) or X.scans is None:
        return X
    if np.array_equal(X.scans.fit.effects, fit.effects):
        return X
    found, scans, _ = summarized(X.scans.paths, fit)
    table = pd.DataFrame(found.values.T, found.samples, found.genes)
    if len(lost := X.X.index.difference(table.index)):
        raise InputError(
            f"The scans of {listed(lost)} can't be found, to be treated as the training scans "
            "were. Read them with ma.rma(paths, model.recipe.rma)."
        )
    return Dataset(table.reindex(X.X.index), X.samples, None, found.processing, scans, RMA)


def _read_all(
    members: Generator[archives.Member, None, None],
    layout: ChipLayout | RmaFit | None,
    n_jobs: int | None,
) -> tuple[list[Array], tuple[str, tuple[int, int], Ints]]:
    """Each scan's corrected probes, and the chip: its name, its size and its probes' cells."""
    arrays: list[Array] = []
    turn, checking = Lock(), Lock()
    first, chip, size = "", "", (0, 0)  # from a model, or else the first scan
    cells: Ints = np.arange(0)
    if isinstance(layout, RmaFit):
        first = "the model's training scans"
        chip, size, cells = layout.chip, layout.size, layout.cells

    def check(name: str, scan: Scan) -> None:
        nonlocal first, chip, size, cells
        if layout is None:
            raise InputError(
                f"It is a raw CEL scan, which needs its chip's layout. {advice(scan.chip)} Or give "
                "the series matrix, which has the submitter's values, in place of the scans."
            )
        if not first and isinstance(layout, ChipLayout):
            first, size, cells = name, scan.size, layout.cells_in(scan)
        chip = chip or scan.chip
        if scan.size != size or scan.chip.casefold() not in ("", chip.casefold()):
            raise InputError(
                f"It is a scan of {_described(scan.chip, scan.size)}, unlike {first}, of "
                f"{_described(chip, size)}. Different chips must be read separately."
            )

    def take_turns(_: slice) -> None:
        try:
            while True:
                with turn:
                    if (member := next(members, None)) is None:
                        return
                with member.opened() as content:
                    scan = cel.read(content)
                    with checking:
                        check(member.name, scan)
                    arrays.append((member.name, scan.date, _corrected(scan.intensities[cells])))
                n_values = len(arrays) * len(cells)
                limits.check_limit(n_values, limits.MOST_PROBE_VALUES, "probe values or more")
        finally:
            with turn:  # so an error stops the other threads too
                members.close()

    threads = min(worker_count(n_jobs), _MOST_READERS)
    map_slices(take_turns, threads, limits.MOST_CELLS, threads, rows_per_slice=1)
    return arrays, (chip, size, cells)


def _described(chip: str, size: tuple[int, int]) -> str:
    return f"{chip or 'a chip'} ({size[0]} × {size[1]} cells)"


def _corrected(values: Intensities) -> Intensities:
    order = np.argsort(values)
    ascending = values[order]
    try:
        kernels.subtract_background(ascending, *kernels.background(ascending))
    except ValueError as error:
        raise InputError(f"The scan is unusable: {error}.") from error
    if not ascending.min() > 0:
        raise InputError("The scan is damaged: its intensities are out of range.")
    values[order] = ascending
    return values


def _normalize(arrays: list[Intensities], known: RmaFit | None, n_jobs: int | None) -> Floats:
    """Give each array the same quantiles, in place, and return those."""
    total = np.zeros(len(arrays[0]))
    for values in () if known else arrays:
        add_quantiles(np.sort(values), total)
    quantiles = known.quantiles if known else total / len(arrays)

    def assign(one: slice) -> None:
        assign_quantiles(arrays[one.start], np.argsort(arrays[one.start]), quantiles)

    map_slices(assign, len(arrays), len(quantiles), n_jobs, rows_per_slice=1)
    return quantiles


def _polished(
    arrays: list[Intensities],
    starts: Ints,
    known: RmaFit | None,
    n_jobs: int | None,
    progress: Progress,
) -> tuple[Floats, Floats, Intensities]:
    n_sets = len(starts) - 1
    levels, effects = np.empty((n_sets, len(arrays))), np.empty(starts[-1])
    errors = np.empty(levels.shape, np.float32)

    def polish(sets: slice) -> None:
        bounds = starts[sets.start : sets.stop + 1]
        probes = slice(bounds[0], bounds[-1])
        levels[sets], effects[probes], errors[sets] = kernels.summarize(
            np.array([values[probes] for values in arrays]),
            bounds - bounds[0],
            known.effects[probes] if known else None,
        )

    size, name = len(arrays) * len(effects) // n_sets, "Probe sets"
    map_slices(
        polish, n_sets, size, n_jobs, rows_per_slice=256, progress=progress, description=name
    )
    return levels, effects, errors


def _percentiles(arrays: Iterable[Floats | Intensities], samples: pd.Index) -> pd.DataFrame:
    rows = [np.percentile(array, list(PERCENTILES.values())) for array in arrays]
    return pd.DataFrame(rows, samples, list(PERCENTILES))
