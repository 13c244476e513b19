"""An output folder that changes whole or not at all, and only in files that are ours."""

import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, listed
from microarray.io.replacing import drafts_in, put_in_place
from microarray.io.table.rows import guarded

SUMMARY = "summary.json"
SUMMARY_FORMAT = "microarray-summary"
SUMMARY_VERSION = 1


class Results:
    """The files of one run, held in a hidden folder until all are written."""

    def __init__(self, staging: Path) -> None:
        self._staging = staging
        self.summary: dict[str, Any] = {}
        """What goes into ``summary.json``."""

    def path(self, name: str) -> Path:
        """Where to write the file `name`."""
        return self._staging / name

    def table(self, name: str, table: pd.DataFrame) -> None:
        """Write a TSV, with the index as its first column."""
        flat = table.reset_index(allow_duplicates=True)
        columns = [
            column if column.dtype.kind in "biuf" else column.astype(object).map(_as_text)
            for _, column in flat.items()
        ]
        pd.concat(columns, axis=1).to_csv(
            self.path(name),
            sep="\t",
            header=[_as_text(title) for title in flat.columns],
            index=False,
            na_rep="NA",
            float_format="%.10g",
            lineterminator="\n",
        )

    def draw(
        self, stem: str, size: tuple[float, float], plot: Callable[..., Any], *what: Any, **how: Any
    ) -> None:
        """Write ``plot(*what, **how)``, in a figure of `size` inches, as PNG and as PDF."""
        from matplotlib.figure import Figure

        figure = Figure(size, layout="constrained")
        plot(*what, ax=figure.add_subplot(), **how)
        figure.savefig(self.path(f"{stem}.png"), dpi=150)
        figure.set_layout_engine("none")  # Laying it out again would take as long as drawing it.
        figure.savefig(self.path(f"{stem}.pdf"), dpi=200, metadata={"CreationDate": None})


def check_folder(out: Path, command: str, patterns: Iterable[str] = ()) -> set[str]:
    """The files that an earlier run of `command` left in `out`. Call it before long work.

    A folder is refused if it can't be written, or if a file of the user's matches one of the
    `patterns` of the files to come.
    """
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"The output folder can't be made: {str(nearest)!r} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"There is no permission to write in {str(nearest)!r}.")
    earlier = _earlier_files(out, command)
    others = {path.name for path in out.glob("*")} - earlier
    if foreign := {name for pattern in patterns for name in others if fnmatch(name, pattern)}:
        raise _not_ours(out, sorted(foreign))
    return earlier


def file_patterns(tables: str = "", figures: str = "") -> list[str]:
    """The files of these tables and figures, each given as names with spaces between them."""
    pictures = [f"{stem}.{kind}" for stem in figures.split() for kind in ("png", "pdf")]
    return [*(f"{stem}.tsv" for stem in tables.split()), *pictures]


def _earlier_files(out: Path, command: str) -> set[str]:
    if not (out / SUMMARY).exists():
        return set()
    try:
        earlier = json.loads((out / SUMMARY).read_bytes())
        names = set(earlier["files"]) if earlier["format"] == SUMMARY_FORMAT else None
    except (ValueError, KeyError, TypeError):
        names = None
    if names is None:
        raise _not_ours(out, [SUMMARY])
    if earlier.get("command") != command:
        raise InputError(
            f"{str(out)!r} holds the results of `microarray {earlier.get('command')}`. "
            "Choose another output folder."
        )
    return {path.name for path in out.iterdir() if path.name in names} | {SUMMARY}


@contextmanager
def results_folder(out: Path, command: str) -> Iterator[Results]:
    """Collect a run's files, then put them in the place of the last run's, all at once."""
    check_folder(out, command)
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with drafts_in(out) as drafts:
            results = Results(drafts)
            yield results
            names = sorted(path.name for path in drafts.iterdir())
            summary = {
                "format": SUMMARY_FORMAT,
                "format_version": SUMMARY_VERSION,
                "microarray_version": version("microarray-core"),
                "command": command,
                **results.summary,
                "files": names,
            }
            text = json.dumps(as_json(summary), indent=2, ensure_ascii=False, allow_nan=False)
            results.path(SUMMARY).write_text(text + "\n", encoding="utf-8")
            earlier = check_folder(out, command)
            if foreign := [n for n in names if n not in earlier and os.path.lexists(out / n)]:
                raise _not_ours(out, foreign)
            put_in_place(drafts, [*names, SUMMARY], outdated=earlier)
    finally:
        if is_new and not any(out.iterdir()):
            out.rmdir()


def as_json(value: Any) -> Any:
    """`value` in JSON's own types, with null for what is missing or infinite."""
    if isinstance(value, Mapping | pd.Series):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Index):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value if value is None or isinstance(value, int | float) else str(value)


def _as_text(cell: Any) -> Any:
    return guarded(cell) if isinstance(cell, str) else cell


def _not_ours(out: Path, names: list[str]) -> InputError:
    return InputError(
        f"{str(out)!r} already holds {listed(names)}, which microarray did not write and will "
        "not replace. Choose another output folder."
    )
