"""Writing files so that they change whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from microarray.errors import InputError, listed


@contextmanager
def replaced_whole(paths: list[Path]) -> Iterator[list[Path]]:
    """Drafts of files of one folder, which take their places once all are written."""
    if folders := [path.name for path in paths if path.is_dir()]:
        raise InputError(f"{listed(folders)} is a folder. Give the name of a file.")
    if not paths[0].parent.is_dir():
        raise InputError(f"There is no folder {str(paths[0].parent)!r}.")
    with tempfile.TemporaryDirectory(prefix=".microarray-", dir=paths[0].parent) as staging:
        drafts = [Path(staging, path.name) for path in paths]
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
