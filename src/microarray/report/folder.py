"""An output folder that changes whole or not at all, and only in files that are ours."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, listed
from microarray.io.replacing import check_closed, drafts_in, put_in_place

PAGE, WORKBOOK, SUMMARY = "report.html", "tables.xlsx", "summary.json"
FIGURES = "figures"
SUMMARY_FORMAT = "microarray-summary"
SUMMARY_VERSION = 1


def check_folder(out: Path, command: str, patterns: Iterable[str] = ()) -> set[str]:
    """The files that an earlier run of `command` left in `out`. Call it before long work.

    A folder is refused if it can't be written, if one of those files is open, or if a file of the
    user's matches one of the `patterns` of the files to come, which are read only if there is one.
    """
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"The output folder can't be made: {str(nearest)!r} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"There is no permission to write in {str(nearest)!r}.")
    earlier = _earlier_files(out, command)
    others = _files_in(out) - earlier
    if others and (foreign := {n for pattern in patterns for n in others if fnmatch(n, pattern)}):
        raise _not_ours(out, sorted(foreign))
    check_closed(out / name for name in earlier)
    return earlier


def table_files(names: Iterable[str]) -> Iterator[str]:
    return (f"{name}.tsv" for name in names)


def free_name(out: Path, command: str, stem: str, suffixes: Sequence[str]) -> str:
    """`stem`, numbered if a file of the user's in `out` has that name with one of the suffixes."""
    earlier = _earlier_files(out, command)
    for name in chain([stem], (f"{stem} ({number})" for number in count(2))):
        files = {name + suffix for suffix in suffixes} - earlier
        if not any(os.path.lexists(out / file) for file in files):
            break
    return name


def _files_in(folder: Path) -> set[str]:
    """What a folder holds, with the figures in the place of their subfolder."""
    paths, figures = set(folder.glob("*")), folder / FIGURES
    if figures.is_dir() and not figures.is_symlink():
        paths = (paths - {figures}) | set(figures.iterdir())
    return {path.relative_to(folder).as_posix() for path in paths}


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
    return _files_in(out) & {*names, SUMMARY}


@contextmanager
def results_folder(out: Path, command: str, facts: Mapping[str, Any]) -> Iterator[Path]:
    """A folder for a run's files. They then take the place of the last run's, all at once."""
    check_folder(out, command)
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with drafts_in(out) as drafts:
            yield drafts
            names = sorted(_files_in(drafts))
            summary = {
                "format": SUMMARY_FORMAT,
                "format_version": SUMMARY_VERSION,
                "microarray_version": version("microarray-core"),
                "command": command,
                **facts,
                "files": names,
            }
            text = json.dumps(as_json(summary), indent=2, ensure_ascii=False, allow_nan=False)
            (drafts / SUMMARY).write_text(text + "\n", "utf-8", "replace")
            earlier = check_folder(out, command)
            if foreign := [n for n in names if n not in earlier and os.path.lexists(out / n)]:
                raise _not_ours(out, foreign)
            if any(name.startswith(f"{FIGURES}/") for name in names):
                (out / FIGURES).mkdir(exist_ok=True)
            put_in_place(drafts, [*names, SUMMARY], outdated=earlier)
    finally:
        with suppress(OSError):
            (out / FIGURES).rmdir()  # only if it is empty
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


def _not_ours(out: Path, names: list[str]) -> InputError:
    return InputError(
        f"{str(out)!r} already holds {listed(names)}, which microarray did not write and will "
        "not replace. Choose another output folder."
    )
